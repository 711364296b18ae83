"""Hands tasks to an executor, a bounded number at a time, and yields results as they arrive."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar
from weakref import WeakSet

from lmer2stan.grammar import OptionError

from .tasks import SubsetTask, TaskResult

Key = TypeVar("Key")
Submit = Callable[[Callable[[], TaskResult]], "Future[TaskResult]"]

# A caller's executor does not tell its size. This many tasks keep a large cluster busy.
_MOST_SUBMITTED = 2000


def submitter(executor: Any) -> Submit:
    if hasattr(executor, "get_executor"):  # The futures of Dask's Client are of another kind.
        executor = executor.get_executor(pure=False)
    if isinstance(executor, type) or not callable(submit := getattr(executor, "submit", None)):
        raise OptionError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}."
        )
    return submit  # type: ignore[no-any-return]


def run_on(
    submit: Submit, tasks: Iterable[tuple[Key, SubsetTask]]
) -> Generator[tuple[Key, TaskResult], None, None]:
    futures: WeakSet[Future[TaskResult]] = WeakSet()

    def remembered(work: Callable[[], TaskResult]) -> "Future[TaskResult]":
        futures.add(future := submit(work))
        return future

    try:
        for key, _, outcome in _completed(remembered, tasks, _MOST_SUBMITTED):
            yield key, _as_result(outcome)
    finally:  # The executor is the caller's, so after an interruption it lives on without us.
        for future in list(futures):
            future.cancel()


def run_locally(
    workers: int, tasks: Iterable[tuple[Key, SubsetTask]]
) -> Generator[tuple[Key, TaskResult], None, None]:
    # A daemon, such as a worker of another pool, may not start a pool of its own.
    if workers == 1 or multiprocessing.current_process().daemon:
        yield from ((key, task.run()) for key, task in tasks)
        return
    with tempfile.TemporaryDirectory(prefix="lmer2stan-", ignore_cleanup_errors=True) as scratch:
        pool, lost = _Pool(workers, scratch), []
        try:
            for key, task, outcome in _completed(pool.submit, tasks, 3 * workers):
                if isinstance(outcome, BrokenExecutor):
                    lost.append((key, task))
                else:
                    yield key, _as_result(outcome)
            # A dying process loses all pending tasks. Run one by one, only the cause fails again.
            for key, _, outcome in _completed(pool.submit, lost, 1):
                yield key, _as_result(outcome)
        except BaseException:
            pool.stop(at_once=True)
            raise
        pool.stop(at_once=False)


def _as_result(outcome: TaskResult | Exception) -> TaskResult:
    return outcome if isinstance(outcome, TaskResult) else TaskResult.of_failure(outcome)


def _completed(
    submit: Submit, tasks: Iterable[tuple[Key, SubsetTask]], most: int
) -> Iterator[tuple[Key, SubsetTask, TaskResult | Exception]]:
    pending: dict[Future[TaskResult], tuple[Key, SubsetTask]] = {}
    finished: SimpleQueue[Future[TaskResult]] = SimpleQueue()

    def next_finished() -> tuple[Key, SubsetTask, TaskResult | Exception]:
        future = finished.get()
        key, task = pending.pop(future)
        try:
            return key, task, future.result()
        except Exception as error:
            return key, task, error

    for key, task in tasks:
        try:
            future = submit(partial(SubsetTask.run, task))
        except Exception as error:
            yield key, task, error
            continue
        pending[future] = key, task
        future.add_done_callback(finished.put)
        while len(pending) >= most or not finished.empty():
            yield next_finished()
    while pending:
        yield next_finished()


class _Pool:
    """Local processes, started when first needed and again if one dies.

    They are loky's because the standard library's run the user's script again, and so need it to
    have a `__main__` guard.
    """

    def __init__(self, workers: int, scratch: str) -> None:
        self.workers, self.scratch = workers, scratch
        self.executor: Any = None

    def submit(self, work: Callable[[], TaskResult]) -> "Future[TaskResult]":
        try:
            future: Future[TaskResult] = (self.executor or self._start()).submit(work)
        except BrokenExecutor:
            self.stop(at_once=True)
            future = self._start().submit(work)
        return future

    def _start(self) -> Any:
        from loky import ProcessPoolExecutor

        parent = os.getpid()

        # A nested function is pickled by value, so it is in force before the slow imports.
        def follow_parent() -> None:
            def watch() -> None:
                while os.name != "posix" or os.getppid() == parent:
                    time.sleep(0.5)
                os._exit(1)

            signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
            threading.Thread(target=watch, daemon=True).start()

        environment = {"TMPDIR": self.scratch, "OPENBLAS_NUM_THREADS": "1"}
        self.executor = ProcessPoolExecutor(
            self.workers, initializer=follow_parent, env=environment
        )
        return self.executor

    def stop(self, at_once: bool) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=at_once)
