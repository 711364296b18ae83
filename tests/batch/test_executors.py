"""The same table from every executor, whatever befalls its processes."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import lmer2stan
from batch.batches import FORMULA, QUICK, recordings
from batch.processes import PATIENCE, is_running, wait_for
from lmer2stan.runtime.batch import executors
from lmer2stan.runtime.batch.tasks import TaskResult

pytestmark = pytest.mark.slow

DATA = recordings({site: site / 10 for site in range(30)})


def many(n_sites=6, **options):
    return lmer2stan.fit_many(FORMULA, DATA[DATA["site"] < n_sites], by="site", **QUICK | options)


@cache
def in_this_process(n_sites):
    return many(n_sites, cores=1)


def assert_usual(table):
    assert table["error"].isna().all(), table["error"].dropna().tolist()
    assert_frame_equal(table, in_this_process(table["site"].nunique()), check_exact=True)


def kill_in_mid_run(run, folder, victim):
    """Kills `victim()` once the first result is stored, and returns the finished table."""
    with ThreadPoolExecutor(1) as thread:
        table = thread.submit(run)
        wait_for(lambda: list(folder.glob("[!.]*.json")) or table.done())
        victim().kill()
        assert len(list(folder.glob("*.json"))) < 30
        return table.result(PATIENCE)


def local_workers():
    return [psutil.Process(child.pid) for child in multiprocessing.active_children()]


def test_local_processes_called_from_a_thread_survive_the_death_of_one(tmp_path):
    before = set(local_workers())
    table = kill_in_mid_run(
        lambda: many(30, cores=2, output=tmp_path),
        tmp_path,
        lambda: (set(local_workers()) - before).pop(),
    )
    assert_usual(table)
    assert set(local_workers()) == before


def test_a_task_that_kills_its_process_fails_alone():
    class Stub:  # Being local, it reaches the workers by value.
        def __init__(self, number):
            self.number = number

        def _fitted(self):
            return os._exit(1) if self.number == 2 else TaskResult(rows=self.number)

    results = dict(executors.run_locally(2, ((n, Stub(n)) for n in range(12))))
    assert "terminated" in results.pop(2).error
    assert {n: result.rows for n, result in results.items()} == {n: n for n in range(12) if n != 2}


def test_an_interruption_cancels_what_the_callers_executor_has_not_begun():
    futures = []

    class Interrupted(Executor):
        def submit(self, work):
            if len(futures) == 3:
                raise KeyboardInterrupt
            futures.append(Future())
            return futures[-1]

    with pytest.raises(KeyboardInterrupt):
        many(executor=Interrupted())
    assert [future.cancelled() for future in futures] == [True] * 3


def test_threads():
    with ThreadPoolExecutor(3) as threads:
        assert_usual(many(executor=threads))
        assert threads.submit(int).result() == 0  # It is the caller's to shut down.


def test_the_standard_process_pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_usual(many(executor=pool))


class Backwards(Executor):
    """Waits for a number of tasks, then does the last first. The very first one fails."""

    def __init__(self, size):
        self.size, self.bounded, self.has_failed = size, [], False

    def submit(self, work):
        self.bounded.append((future := Future(), work))
        if len(self.bounded) == self.size:
            while self.bounded:
                waiting, work = self.bounded.pop()
                if self.bounded or self.has_failed:
                    waiting.set_result(work())
                else:
                    self.has_failed = True
                    waiting.set_exception(ConnectionError("the node went away"))
        return future


def test_results_in_any_order_and_a_task_that_the_executor_loses():
    table = many(executor=Backwards(3))
    assert table["error"].dropna().tolist() == ["ConnectionError: the node went away"]
    rest = [t[t["site"] > 0].reset_index(drop=True) for t in (table, in_this_process(6))]
    assert_frame_equal(*rest, check_exact=True)


def test_only_a_bounded_number_of_tasks_wait(monkeypatch):
    monkeypatch.setattr(executors, "_MOST_SUBMITTED", 2)
    futures, waiting = [], []

    class Counting(ThreadPoolExecutor):
        def submit(self, work):
            futures.append(super().submit(work))
            waiting.append(sum(not future.done() for future in futures))
            return futures[-1]

    with Counting(1) as thread:
        assert_usual(many(executor=thread))
    assert max(waiting) <= 2


def test_a_large_fit_is_the_same_whatever_the_threads_of_the_linear_algebra():
    from threadpoolctl import threadpool_info, threadpool_limits

    data, tables = recordings({site: site / 1000 for site in range(500)}), []
    wide = [f"z{k}" for k in range(40)]
    data[wide] = np.random.default_rng(1).normal(size=(len(data), 40))
    formula = f"y ~ {' + '.join(wide)} + (1 | subj)"
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            tables.append(lmer2stan.fit_many(formula, data, **QUICK))
            assert threadpool_info()[: len(before)] == before
    assert tables[0]["error"].isna().all()
    assert_frame_equal(*tables, check_exact=True)


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    place = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    place["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **place) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_as_an_executor(client):
    assert_usual(many(executor=client.get_executor()))


def test_dask_from_the_command_line(client, tmp_path):
    DATA[DATA["site"] < 3].to_csv(tmp_path / "data.csv", index=False)
    command = [sys.executable, "-m", "lmer2stan", "fit", FORMULA, tmp_path / "data.csv"]
    command += ["--by", "site", "--format", "csv", "--scheduler", client.scheduler.address]

    def n_executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = n_executed()
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stderr
    assert pd.read_csv(io.StringIO(result.stdout))["ok"].tolist() == [True] * 12
    assert n_executed() == before + 3


def test_killing_a_dask_worker_loses_nothing(client, tmp_path):
    pid = next(iter(client.run(os.getpid).values()))
    table = kill_in_mid_run(
        lambda: many(30, executor=client, output=tmp_path), tmp_path, lambda: psutil.Process(pid)
    )
    assert_usual(table)


UNGUARDED = f"""
import sys, lmer2stan
print("started", file=sys.stderr)
table = lmer2stan.fit_many({FORMULA!r}, "data.csv", by="site", cores=2, **{QUICK!r})
table.to_pickle("table.pickle")
"""


@pytest.mark.parametrize("source", ["my script.py", "-"], ids=["file", "typed_in"])
def test_code_without_a_main_guard_runs_once(source, tmp_path):
    DATA[DATA["site"] < 6].to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "my script.py").write_text(UNGUARDED)
    pipes = {"input": UNGUARDED, "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, source], cwd=tmp_path, timeout=PATIENCE, **pipes)
    assert (result.returncode, result.stderr) == (0, "started\n")
    table = pd.read_pickle(tmp_path / "table.pickle")
    assert_frame_equal(table, in_this_process(6), check_dtype=False)


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
@pytest.mark.parametrize("is_ctrl_c", [True, False], ids=["ctrl_c", "killed"])
def test_no_process_outlives_the_command(is_ctrl_c, tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "temporary").mkdir()
    arguments = [sys.executable, "-m", "lmer2stan", "fit", FORMULA, "data.csv", "--by", "site"]
    command = psutil.Popen(
        [*arguments, "--cores", "2", "--warmup", "100000000"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def engines():
        return [engine for worker in command.children() for engine in worker.children()]

    family = []
    try:
        wait_for(lambda: sum(engine.cpu_times().user > 0.5 for engine in engines()) == 2)
        family, chains = command.children(recursive=True), engines()
        if is_ctrl_c:
            os.killpg(command.pid, signal.SIGINT)  # as a terminal does
            wait_for(lambda: not any(map(is_running, chains)), seconds=2)
            assert command.communicate(timeout=PATIENCE)[1] == b""
            assert command.returncode == 130
            assert not list((tmp_path / "temporary").iterdir())
        else:
            command.kill()
        wait_for(lambda: not any(map(is_running, family)), seconds=20)
    finally:
        for process in filter(is_running, [command, *family]):
            process.kill()
        command.wait()
