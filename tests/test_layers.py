"""Imports run one way: grammar, transpiler, runtime, and the public package on top."""

import os
import shutil
import subprocess
import sys

import pytest

from tools import ROOT

FOLDERS = ["runtime", "transpiler", "grammar"]
CONTRACTS = """
[importlinter]
root_package = lmer2stan
include_external_packages = True

[importlinter:contract:layers]
name = Each folder imports only those below it
type = layers
containers = lmer2stan
layers =
    {public}
    runtime
    program
    files | transpiler
    grammar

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
"""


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
