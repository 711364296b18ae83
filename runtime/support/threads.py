"""Threads take whole chunks of work, and numpy's linear algebra is limited to one.

Our matrices are narrow, so more threads gain nothing, and on a busy machine their waiting for each
other can cost twenty times the work. Sums split over threads also round differently, which would
make the draws depend on the number of cores.
"""

import ctypes
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # More would only wait for the one that makes the items.
_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_SINGLE_THREADED = 1  # This is Accelerate's name for the mode, not a count.
_controller = cache(ThreadpoolController)
# The limit is the whole process's, so the first user sets it and the last one lifts it.
_limit, _lock = ExitStack(), threading.Lock()
_users: list[None] = []


@cache
def _accelerate() -> ctypes.CDLL | None:
    """threadpoolctl cannot limit Apple's library. From macOS 15 it has a switch of its own."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


def _switch_accelerate(mode: int = _SINGLE_THREADED) -> int:
    """This holds for the calling thread alone. It returns the mode that was in force."""
    if (library := _accelerate()) is None:
        return mode
    before: int = library.BLASGetThreading()
    library.BLASSetThreading(mode)
    return before


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users.append(None)
    before = _switch_accelerate()
    try:
        yield
    finally:
        _switch_accelerate(before)
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[tuple[Key, Item]], cores: int
) -> Iterator[tuple[Key, Result]]:
    """The results come in order. An executor's own map would first take all items into memory."""
    n_threads, pending = min(cores, _MOST_THREADS), deque[tuple[Key, Future[Result]]]()
    with ThreadPoolExecutor(n_threads, initializer=_switch_accelerate) as pool:
        for key, item in items:
            pending.append((key, pool.submit(function, item)))
            if len(pending) >= 2 * n_threads - 1:
                done, future = pending.popleft()
                yield done, future.result()
        yield from ((key, future.result()) for key, future in pending)
