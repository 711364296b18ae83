"""Imports run one way: grammar, transpiler, runtime, and the public package on top."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from tools import ROOT

FOLDERS = ["runtime", "transpiler", "grammar"]
# Each imports only from the lines below it. Those on one line do not import each other.
LAYERS = {
    "runtime": "lme4 | batch, fit, reporting, analysis, posterior, fitting, data, maths, support",
    "runtime.fitting": "job | sampling, engines | packing | intercept_prior, pilot, problem",
    "runtime.data": "composition, design, tables",
    "transpiler": "explain, driver | equation, lower, plan, model, "
    "families | correlations, priors | formula, stan | notation, roles",
}
CONTRACTS = """
[importlinter]
root_package = lmer2stan
include_external_packages = True

[importlinter:contract:top]
name = Each folder imports only those below it
type = layers
containers = lmer2stan
layers =
    {public}
    runtime
    program
    files | transpiler
    grammar

[importlinter:contract:circles]
name = No modules import each other in a circle
type = acyclic_siblings
ancestors = lmer2stan.runtime, lmer2stan.transpiler, lmer2stan.grammar

[importlinter:contract:pure]
name = The compiler knows nothing of data or engines
type = forbidden
source_modules =
    lmer2stan.grammar
    lmer2stan.transpiler
    lmer2stan.program
    lmer2stan.files
forbidden_modules =
    cmdstanpy
    numpy
    pandas
    scipy
    stanli
""".replace(", lmer2stan.", "\n    lmer2stan.")
for package, layers in LAYERS.items():
    CONTRACTS += f"""
[importlinter:contract:{package}]
name = The layers of {package}
type = layers
containers = lmer2stan.{package}
exhaustive = true
layers =
""" + "".join(f"    {layer}\n" for layer in layers.split(", "))


@pytest.fixture
def installed(tmp_path):
    """A copy in the installed layout, which is the only one that import-linter can follow."""
    package = tmp_path / "lmer2stan"
    sources_only = shutil.ignore_patterns("*.pyi", "__pycache__")
    shutil.copytree(ROOT / "lmer2stan", package, ignore=sources_only)
    (package / "top.py").touch()  # so that the top layer is never empty
    public = [path.stem for path in package.iterdir() if path.suffix == ".py" or path.is_dir()]
    public = sorted(set(public) - {"__init__", "program", "files"})
    (tmp_path / ".importlinter").write_text(CONTRACTS.format(public=" : ".join(public)))
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, package / folder, ignore=sources_only)
    return package


def lint(package):
    program = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    return subprocess.run(
        [sys.executable, "-c", program, "--no-cache"],
        cwd=package.parent,
        env={**os.environ, "PYTHONPATH": str(package.parent)},
        capture_output=True,
        text=True,
    )


def test_the_layers_hold(installed):
    result = lint(installed)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_breach_would_be_seen(installed):
    (installed / "transpiler" / "breach.py").write_text("import numpy\nimport lmer2stan.top\n")
    report = lint(installed).stdout
    assert "lmer2stan.transpiler.breach -> numpy" in report
    assert "lmer2stan.transpiler.breach -> lmer2stan.top" in report


def test_a_breach_inside_a_folder_would_be_seen(installed):
    (installed / "runtime" / "maths" / "breach.py").write_text("from ..posterior import draws\n")
    assert "maths.breach -> lmer2stan.runtime.posterior.draws" in lint(installed).stdout


def test_folders_meet_only_through_their_interfaces():
    inside = re.compile(r"from (?:lmer2stan|\.+)\.?(grammar|transpiler)\.\w+")
    for folder in [*FOLDERS, "lmer2stan"]:
        for path in (ROOT / folder).rglob("*.py"):
            assert not inside.search(path.read_text(encoding="utf-8")), path


def test_no_class_name_is_used_twice():
    texts = (p.read_text(encoding="utf-8") for f in FOLDERS[:2] for p in (ROOT / f).rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    assert [name for name, count in names.items() if count > 1] == []
