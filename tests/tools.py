"""CmdStan and R with its packages, fetched from conda-forge when a test or benchmark needs them."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import platformdirs

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
TOOLS = platformdirs.user_cache_path("lmer2stan-tools")

CMDSTAN_PACKAGES = ["cmdstan=2.39"]
R_PACKAGES = ["r-base", "r-lme4=2.0", "r-jsonlite"]
# These bring a gigabyte of their own, which the many tests that need only lme4 do not wait for.
BEYOND_LME4_PACKAGES = [*R_PACKAGES, "r-brms=2.23", "r-glmmtmb=1.1"]


def activate_r():
    """Put an Rscript that has lme4 and jsonlite first on PATH, and return its path."""
    prefix = install("r", R_PACKAGES, _link_rscript)
    os.environ["PATH"] = f"{prefix / 'exposed'}{os.pathsep}{os.environ['PATH']}"
    return prefix / "bin" / "Rscript"


def install_r_beyond_lme4():
    """Return the path of an Rscript that also has brms and glmmTMB, alone in its folder."""
    return install("r-beyond-lme4", BEYOND_LME4_PACKAGES, _link_rscript) / "exposed" / "Rscript"


def activate_cmdstan():
    """Set os.environ so that cmdstanpy compiles and runs, and return CmdStan's folder."""
    prefix = install("cmdstan", CMDSTAN_PACKAGES, _precompile_headers)
    os.environ.update(_activated_environment(prefix))
    return Path(os.environ["CMDSTAN"])


def install(name, packages, finish=lambda prefix: None):
    """Return the prefix called `name`, installing it unless a finished one is there."""
    prefix = TOOLS / name
    # Written last, so that an interrupted install is done again from nothing.
    receipt = prefix / "finished.json"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(TOOLS / f"{name}.lock"):
        if not receipt.exists() or receipt.read_text() != json.dumps(packages):
            receipt.unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_fetch(packages, prefix))
            finish(prefix)
            receipt.write_text(json.dumps(packages))
    return prefix


async def _fetch(packages, prefix):
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


def _activated_environment(prefix):
    from rattler import shell

    script = shell.activate(prefix, shell.ActivationVariables(), shell.Shell.bash).script
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    command = ["bash", "-c", f'{script}\n"$0" -c "$1"', sys.executable, dump]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1])


def _link_rscript(prefix):
    # R's own bin/ holds a second C++ compiler, which must not shadow CmdStan's.
    (prefix / "exposed").mkdir()
    (prefix / "exposed" / "Rscript").symlink_to(prefix / "bin" / "Rscript")


def _precompile_headers(prefix):
    """Build now, under the lock, what parallel first compiles would otherwise race to build."""
    environment = _activated_environment(prefix)
    home = Path(environment["CMDSTAN"])
    options = home / "make" / "local"
    text = options.read_text().replace("PRECOMPILED_HEADERS=false", "PRECOMPILED_HEADERS=true")
    options.unlink()  # It may be a hard link into the package cache.
    options.write_text(text)
    example = ["make", "examples/bernoulli/bernoulli"]
    subprocess.run(example, cwd=home, env=environment, check=True, stdout=subprocess.DEVNULL)
