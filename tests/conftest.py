"""Fixtures and options for the whole suite."""

import difflib
import os

import hypothesis
import pytest

import tools

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None)
hypothesis.settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--promote", action="store_true", help="rewrite the expected files in golden/")
    parser.addoption("--every-compile", action="store_true", help="hold all programs to CmdStan")


@pytest.hookimpl(tryfirst=True)  # The marks must be there before -m selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if {"rscript", "rscript_beyond_lme4", "cmdstan"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def _activate_or_skip(activate, name):
    try:
        return activate()
    except Exception as error:
        if os.environ.get("CI", "").lower() == "true":
            raise
        pytest.skip(f"{name} could not be installed: {error}")


@pytest.fixture(scope="session")
def rscript():
    """The path of an Rscript with lme4 and jsonlite. It is also on PATH."""
    return _activate_or_skip(tools.activate_r, "R")


@pytest.fixture(scope="session")
def rscript_beyond_lme4():
    """The path of an Rscript that also has brms and glmmTMB. It is not on PATH."""
    return _activate_or_skip(tools.install_r_beyond_lme4, "R with brms and glmmTMB")


@pytest.fixture(scope="session")
def cmdstan():
    """CmdStan's folder, with os.environ set for cmdstanpy."""
    return _activate_or_skip(tools.activate_cmdstan, "CmdStan")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data sets, which the repository does not hold."""
    if not tools.SHARED.is_dir():
        pytest.skip("../shared, with the public data sets, is not beside the checkout")
    return tools.SHARED


@pytest.fixture
def golden(request):
    """golden("programs/x.stan", text) holds text to that file of golden/."""

    def check(name, text):
        __tracebackhide__ = True
        path = tools.ROOT / "golden" / name
        if request.config.getoption("--promote"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="\n")
        if not path.exists():
            pytest.fail(f"golden/{name} is missing; `pytest --promote` writes it")
        expected = path.read_text(encoding="utf-8")
        if text != expected:
            lines = expected.splitlines(keepends=True), text.splitlines(keepends=True)
            difference = "".join(difflib.unified_diff(*lines, f"golden/{name}", "now"))
            pytest.fail(f"{difference}\nIf this change is right, run `pytest --promote`.")

    return check
