"""The package works outside the checkout, installed from a wheel or from a git URL."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from tools import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="these tests know only POSIX's environments"),
]

FOLDERS = ["grammar", "transpiler", "runtime"]


def run(*command, cwd):
    # Git's variables would point it back at the checkout, for example inside a hook.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PYTHONPATH"))}
    result = subprocess.run(command, cwd=cwd, env=inherited, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_checkout(folder):
    """A fresh copy, because a stale build/ keeps deleted files in wheels."""
    ignore = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "venv")
    return shutil.copytree(ROOT, folder / "source", ignore=ignore)


def wheel(folder):
    # build makes the wheel from an sdist, so this covers the sdist too.
    run(sys.executable, "-m", "build", "--no-isolation", "-o", folder, "source", cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *step, cwd=folder / "source")
    return f"git+{(folder / 'source').as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def environment(request, tmp_path_factory):
    """A virtual environment that borrows every dependency from the one that runs the tests."""
    if request.param is git_url and not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path_factory.mktemp("packaging")
    source = copy_of_checkout(folder)
    venv = folder / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=folder)
    # A folder added by a .pth file has its own .pth files ignored, the editable install's too.
    (site_packages(venv) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    install = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(venv / "bin" / "python", *install, request.param(folder), cwd=folder)
    shutil.rmtree(source)
    return venv


def site_packages(venv):
    return next(venv.glob("lib/python*/site-packages"))


def files_under(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if path.suffix not in (".pyc", ".pyi")}


def test_the_only_top_level_name_is_ours(environment):
    names = {path.name for path in site_packages(environment).iterdir() if not path.suffix}
    assert names == {"lmer2stan"}


def test_every_source_file_is_installed(environment):
    expected = files_under(ROOT / "lmer2stan")
    expected |= {folder / path for folder in FOLDERS for path in files_under(ROOT / folder)}
    assert files_under(site_packages(environment) / "lmer2stan") == expected


def test_imports_come_from_the_installed_copy(environment, tmp_path):
    program = "import lmer2stan.runtime.data.tables as tables; print(tables.__file__)"
    found = run(environment / "bin" / "python", "-c", program, cwd=tmp_path)
    assert Path(found.strip()).is_relative_to(environment)


def test_the_command_compiles_and_fits(environment, tmp_path):
    command = environment / "bin" / "lmer2stan"
    assert "parameters {" in run(command, "y ~ x + (1|g)", cwd=tmp_path)
    data = shutil.copy(ROOT / "examples" / "sleepstudy.csv", tmp_path)
    assert "Days" in run(command, "fit", "Reaction ~ Days + (Days | Subject)", data, cwd=tmp_path)
