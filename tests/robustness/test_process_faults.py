"""Interruptions, crashes, threads and awkward folders, on both engines.

All use one program, so that CmdStan compiles once.
"""

import io
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
import pytest

import lmer2stan
from batch.processes import PATIENCE, is_running, wait_for
from tools import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="these tests send POSIX signals"),
]

FORMULA = "Reaction ~ Days + (1 | Subject)"
DATA = ROOT / "examples" / "sleepstudy.csv"
COMMAND = [sys.executable, "-m", "lmer2stan", "fit", FORMULA, str(DATA)]
ENDLESS = ["--warmup", "100000000", "--chains", "2"]


@pytest.fixture(scope="session")
def raced_cache(cmdstan, tmp_path_factory):
    """A cache that three processes have raced to fill, and what each of them printed."""
    base = tmp_path_factory.mktemp("shared by three")
    cache, temporary = base / "my cache", base / "my temporary files"
    temporary.mkdir()
    environment = os.environ | {"LMER2STAN_CACHE": str(cache), "TMPDIR": str(temporary)}
    # The program's comments name a column that this locale's encoding cannot hold.
    environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    data = base / "data.csv"
    pd.read_csv(DATA).rename(columns={"Days": "Days_č"}).to_csv(data, index=False)
    model = ["fit", FORMULA.replace("Days", ". - Subject"), data]
    command = [
        sys.executable,
        "-m",
        "lmer2stan",
        *model,
        "--engine",
        "cmdstan",
        "--seed",
        "1",
        "--format",
        "csv",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    racers = [subprocess.Popen(command, env=environment, **pipes) for _ in range(3)]
    return cache, temporary, [racer.communicate() for racer in racers]


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """An empty temporary folder for the commands that a test starts."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture(params=["stanli", "cmdstan"])
def engine(request, monkeypatch):
    if request.param == "cmdstan":
        monkeypatch.setenv("LMER2STAN_CACHE", str(request.getfixturevalue("raced_cache")[0]))
    return request.param


def busy(process):
    with suppress(psutil.NoSuchProcess):
        return process.cpu_times().user > 1
    return False


@contextmanager
def at_work(arguments, is_working=busy):
    """Yields the command once a descendant is hard at work, that one, and all its descendants."""
    command = subprocess.Popen(
        arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background passes on a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    family = set()

    def find_worker():
        assert command.poll() is None, command.communicate()
        family.update(psutil.Process(command.pid).children(recursive=True))
        return next((p for p in sorted(family, key=lambda p: -p.pid) if is_working(p)), None)

    try:
        yield command, wait_for(find_worker), family
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        command.kill()
        command.communicate()


def test_processes_share_a_cache_in_folders_with_spaces(raced_cache):
    cache, temporary, printed = raced_cache
    tables = {output for output, _ in printed}
    assert len(tables) == 1, printed
    assert "Days" in tables.copy().pop(), printed
    summary = pd.read_csv(io.StringIO(tables.pop()), index_col=0)
    assert summary.loc["Days_č", "mean"] == pytest.approx(10.467, abs=0.1)  # lme4's estimate
    assert len([path for path in cache.iterdir() if path.suffix != ".lock"]) == 1
    assert not list(temporary.iterdir())


def test_ctrl_c_stops_every_chain_and_leaves_nothing(engine, temporary, tmp_path):
    results = tmp_path / "results"
    results.mkdir()
    (results / "old.fit").write_text("yesterday's")
    outputs = ["-o", results / "old.fit", "--report", results / "new.html"]
    with at_work([*COMMAND, *ENDLESS, "--engine", engine, *outputs]) as (command, _, family):
        command.send_signal(signal.SIGINT)
        wait_for(lambda: not any(map(is_running, family)), seconds=2)
        assert command.communicate(timeout=PATIENCE) == ("", "")
        assert command.returncode == 130
    assert not list(temporary.iterdir())
    assert {path.name: path.read_text() for path in results.iterdir()} == {"old.fit": "yesterday's"}


def test_ctrl_c_stops_the_compiler_and_caches_nothing(cmdstan, temporary, tmp_path, monkeypatch):
    monkeypatch.setenv("LMER2STAN_CACHE", str(tmp_path / "cache"))
    with at_work([*COMMAND, "--engine", "cmdstan"], is_compiler) as (command, _, family):
        command.send_signal(signal.SIGINT)
        wait_for(lambda: not any(map(is_running, family)), seconds=2)
        assert command.wait(PATIENCE) == 130
    assert not list(temporary.iterdir())
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} <= {".lock"}


def is_compiler(process):
    with suppress(psutil.NoSuchProcess):
        return process.name().startswith(("cc1plus", "clang"))
    return False


@pytest.mark.parametrize("end", ["SIGTERM", "SIGKILL"])
def test_chains_do_not_outlive_a_killed_command(engine, temporary, end):
    with at_work([*COMMAND, *ENDLESS, "--engine", engine]) as (command, _, family):
        command.send_signal(signal.Signals[end])
        wait_for(lambda: not any(map(is_running, family)), seconds=10)
    assert not list(temporary.iterdir())


def test_a_crashed_engine_is_reported_and_damages_no_output(engine, temporary, tmp_path):
    saved = tmp_path / "old.fit"
    saved.write_text("yesterday's")
    with at_work([*COMMAND, *ENDLESS, "--engine", engine, "-o", saved]) as (command, chain, family):
        chain.kill()
        if engine == "cmdstan":  # It lets the other chain finish before it reports.
            for other in family:
                with suppress(psutil.NoSuchProcess):
                    if not other.children():
                        other.kill()
        output, said = command.communicate(timeout=PATIENCE)
        assert (command.returncode, output) == (1, "")
        assert said.startswith(f"lmer2stan: The {engine} engine")
        assert "Traceback" not in said
        wait_for(lambda: not any(map(is_running, family)), seconds=10)
    assert saved.read_text() == "yesterday's"
    assert not list(temporary.iterdir())


RECOVERS = """
import sys, lmer2stan
try:
    lmer2stan.fit(*sys.argv[1:], warmup=10**8, chains=2)
except (lmer2stan.EngineError, KeyboardInterrupt) as error:
    print(type(error).__name__)
print(lmer2stan.fit(*sys.argv[1:], seed=1).summary().loc["Days", "mean"])
"""


@pytest.mark.parametrize("fault", ["EngineError", "KeyboardInterrupt"])
def test_a_script_without_a_guard_fits_again_after_a_fault(fault, tmp_path):
    folder = tmp_path / "my study (2)"
    folder.mkdir()
    script, data = folder / "fit it.py", shutil.copy(DATA, folder / "sleep study.csv")
    script.write_text(RECOVERS)
    with at_work([sys.executable, script, FORMULA, data]) as (command, worker, _):
        worker.kill() if fault == "EngineError" else command.send_signal(signal.SIGINT)
        output, said = command.communicate(timeout=PATIENCE)
    assert command.returncode == 0, said
    caught, slope = output.split()
    assert caught == fault
    assert float(slope) == pytest.approx(10.467, abs=0.1)


def slopes(**options):
    return lmer2stan.fit(FORMULA, DATA, progress=False, **options).draws("Days")


def test_threads_get_what_they_would_get_alone(engine):
    alone = [slopes(seed=seed, engine=engine, draws=150) for seed in (0, 1)]
    with ThreadPoolExecutor(4) as threads:
        seeds = [0, 1, 0, 1]
        together = list(threads.map(lambda n: slopes(seed=n, engine=engine, draws=150), seeds))
    assert not np.array_equal(*alone)
    np.testing.assert_array_equal(together, alone * 2)


def test_the_draws_do_not_depend_on_the_cores(engine):
    one, *others = (slopes(seed=5, engine=engine, draws=150, cores=n) for n in (1, 3, 16))
    assert len({chain.tobytes() for chain in one}) == 4
    np.testing.assert_array_equal(others, [one, one])


@pytest.mark.parametrize(
    "options", [{"form": "direct"}, {"form": "standardised"}], ids=lambda options: options["form"]
)
def test_nor_do_they_in_the_other_forms(options):
    one, many = (slopes(seed=5, draws=150, cores=n, **options) for n in (1, 16))
    np.testing.assert_array_equal(one, many)


FORKS = """
import multiprocessing, sys, lmer2stan
def slope(seed):
    return lmer2stan.fit(*sys.argv[1:], seed=seed, draws=150).draws("Days").mean()
before = slope(1)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(len({before, *pool.map(slope, [1, 1]), slope(1)}))
"""


def test_forked_children_do_not_take_the_parents_engine():
    arguments = [sys.executable, "-c", FORKS, FORMULA, DATA]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE)
    assert result.stdout == "1\n", result.stderr


def test_without_cmdstan_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CMDSTAN", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(lmer2stan.EngineError, match=r"CmdStan was not found.*install.*stanli"):
        slopes(engine="cmdstan")


def test_a_cache_that_cannot_be_used_is_named(cmdstan, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("LMER2STAN_CACHE", str(tmp_path / "a file" / "cache"))
    with pytest.raises(lmer2stan.Error, match="LMER2STAN_CACHE"):
        slopes(engine="cmdstan")
