"""Full disks, open files, redirections, and what differs between operating systems."""

import errno
import os
import re
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement

import lmer2stan
from batch.processes import wait_for
from lmer2stan.cli import main
from lmer2stan.runtime.fitting.engines import client, worker
from lmer2stan.runtime.lme4.rscript import find_rscript
from lmer2stan.runtime.support import threads
from tools import ROOT

FORMULA = "Reaction ~ Days + (1 | Subject)"
DATA = ROOT / "examples" / "sleepstudy.csv"
COMMAND = [sys.executable, "-m", "lmer2stan"]
only_posix = pytest.mark.skipif(os.name != "posix", reason="Windows has no such file or limit")


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [Requirement(line) for line in project["dependencies"]]


def run(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([*COMMAND, *words], **options)


@only_posix
def test_a_fit_that_cannot_be_saved_is_still_printed(tmp_path):
    def limit_the_size_of_files():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    saved = tmp_path / "a.fit"
    saved.write_text("yesterday's")
    done = run("fit", FORMULA, DATA, "--seed", "1", "-o", saved, preexec_fn=limit_the_size_of_files)
    assert done.returncode == 2
    assert done.stderr == f"lmer2stan: Cannot write {saved}: File too large.\n"
    assert "Sampling passed its checks" in done.stdout
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday's"]


@pytest.mark.parametrize("write", ["program", "report"])
def test_a_full_disk_is_a_refusal_that_keeps_the_old_file(write, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    fit = lmer2stan.fit(FORMULA, DATA, draws=10, seed=1)
    (old := tmp_path / "old").write_text("yesterday's")
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(lmer2stan.OptionError, match=r"Cannot write .*old: No space left"):
        fit.program.write(old) if write == "program" else fit.report(old, plots=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday's"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_full_disk_behind_stdout_gets_one_line():
    with Path("/dev/full").open("w") as full:
        done = run(FORMULA, stdout=full)
    assert done.returncode == 2
    assert done.stderr == "lmer2stan: The output is incomplete. No space left on device.\n"


@pytest.mark.parametrize(
    "name",
    ["log", *(pytest.param(name, marks=only_posix) for name in ("/dev/stdout", "/dev/fd/1"))],
)
def test_a_file_that_stdout_is_appended_to_is_not_replaced(name, tmp_path):
    (log := tmp_path / "log").write_text("yesterday's")
    with log.open("a") as appended:
        done = run(FORMULA, "-o", tmp_path / name, stdout=appended)
    assert (done.returncode, log.read_text()) == (2, "yesterday's")
    assert "open stream" in done.stderr


@only_posix
def test_a_name_that_is_too_long_is_refused(tmp_path):
    with pytest.raises(lmer2stan.OptionError, match="name too long"):
        lmer2stan.transpile(FORMULA).write(tmp_path / ("n" * 300))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's streams")
def test_the_worker_lends_its_children_no_pipe():
    """On Windows a child would hang on the pipe that the worker is reading."""
    lmer2stan.fit(FORMULA, DATA, draws=10, seed=1)
    streams = Path(f"/proc/{client._idle[-1].process.pid}/fd")
    assert (streams / "0").readlink() == Path(os.devnull)
    assert not any((streams / number).is_fifo() for number in "12")


PARENT = """
import runpy, subprocess, sys
runpy.run_path(sys.argv[1])["_tie_children_to_us"]()
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid, flush=True)
input()
"""


@pytest.mark.skipif(os.name != "nt", reason="elsewhere the worker's process group does this")
def test_the_workers_children_end_with_it_on_windows():
    command = [sys.executable, "-P", "-c", PARENT, worker.__file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert child.is_running()
        parent.kill()
    wait_for(lambda: not child.is_running(), seconds=30)


def test_the_data_are_safe_under_another_name(tmp_path, capsys):
    (data := tmp_path / "data.csv").write_bytes(DATA.read_bytes())
    (tmp_path / "same.csv").hardlink_to(data)
    assert main([FORMULA, str(data), "-o", str(tmp_path / "same.csv")]) == 2
    assert "holds the data" in capsys.readouterr().err


def test_a_file_that_is_open_is_refused_first_or_its_successor_is_kept(
    tmp_path, monkeypatch, capsys
):
    def as_windows_does(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    if os.name != "nt":
        monkeypatch.setattr(Path, "replace", as_windows_does)
    program, old = lmer2stan.transpile(FORMULA), tmp_path / "model.stan"
    old.write_text("yesterday's")
    with old.open():
        assert main(["fit", FORMULA, "never read.csv", "-o", str(old)]) == 2
        assert "close it" in capsys.readouterr().err
        with pytest.raises(lmer2stan.OptionError, match="close it") as refusal:
            program.write(old)
    kept = Path(str(refusal.value).partition("The new file is ")[2])
    assert (old.read_text(), kept.read_text()) == ("yesterday's", program.code)


def test_the_newest_r_is_found_where_windows_installs_it(tmp_path, monkeypatch):
    for folder in ("R/R-4.9.1", "Programs/R/R-4.10.0", "R/R-3.6.3"):
        (tmp_path / folder / "bin").mkdir(parents=True)
        (tmp_path / folder / "bin" / "Rscript.exe").touch()
    for variable in ("PATH", "PROGRAMFILES", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert find_rscript() == tmp_path / "Programs/R/R-4.10.0/bin/Rscript.exe"


def test_accelerate_is_switched_in_each_thread_and_back(monkeypatch):
    class Accelerate(threading.local):
        mode = 0

        def BLASGetThreading(self):
            return self.mode

        def BLASSetThreading(self, mode):
            self.mode = mode

    library = Accelerate()
    monkeypatch.setattr(threads, "_accelerate", lambda: library)
    with threads.one_blas_thread():
        assert library.mode == 1
        assert list(threads.map_in_threads(lambda _: library.mode, [("a", 0)], 2)) == [("a", 1)]
    assert library.mode == 0


@pytest.mark.parametrize(
    "system, machine, has_wheel",
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("darwin", "x86_64", True),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("linux", "ppc64le", False),
        ("freebsd14", "amd64", False),
    ],
)
def test_stanli_is_required_only_where_it_has_a_wheel(system, machine, has_wheel):
    (stanli,) = (r for r in requirements() if r.name == "stanli")
    platform = {"sys_platform": system, "platform_machine": machine}
    assert stanli.marker.evaluate(platform) == has_wheel


def test_the_manual_lists_all_else_that_an_install_without_stanli_needs():
    others = " ".join(r.name for r in requirements() if r.name != "stanli")
    assert f"pip install {others}\n" in (ROOT / "docs" / "fitting.md").read_text(encoding="utf-8")


def test_the_readmes_commands_use_only_what_bash_powershell_and_cmd_share():
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert blocks
    for block in blocks:
        assert re.fullmatch(r'([\w\s./-]|"[^"$`%!\\]*")*', block), block
