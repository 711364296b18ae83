"""A progress bar that appears only on long fits, and only where a person is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# The bar waits this many seconds, because importing tqdm would be a large share of a quick fit.
_PATIENCE = 1.0


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class _Bar:
    def __init__(self, total: int) -> None:
        self.total, self.done, self.started = total, 0, time.monotonic()
        self.latest: dict[int, int] = {}
        self.shown: Any = None

    def advance(self, chain: int, iteration: int) -> None:
        # Each call of the engine counts its iterations from 1 again.
        before = self.latest.get(chain, 0)
        self.done += iteration - before if iteration > before else iteration
        self.latest[chain] = iteration
        if self.shown is not None:
            self.shown.update(self.done - self.shown.n)
        elif time.monotonic() - self.started > _PATIENCE:
            from tqdm import tqdm

            self.shown = tqdm(total=self.total, initial=self.done, desc="Sampling", leave=False)


@contextmanager
def progress_bar(total: int, is_wanted: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Yields the function to tell each chain's number and iteration, if anyone is watching."""
    bar = _Bar(total)
    try:
        yield bar.advance if is_wanted and is_watched() else None
    finally:
        if bar.shown is not None:
            bar.shown.close()
