"""Array types, and the chunking that keeps memory from growing with the rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_CHUNK_NUMBERS = 500_000  # These take a few megabytes, which stay in the processor's cache.

# glibc returns freed memory to the system until it has seen a larger block freed (mallopt(3)).
# Without this one, fetching pages anew for each chunk takes as long as the work on them.
np.empty(8 * _CHUNK_NUMBERS)


def chunk_length(numbers_each: int) -> int:
    return max(1, _CHUNK_NUMBERS // max(1, numbers_each))


def chunks(length: int, numbers_each: int) -> Iterator[slice]:
    step = chunk_length(numbers_each)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def lies_within(inner: Indices, outer: Indices | Floats) -> bool:
    """Whether the rows that share an inner level always share their outer level, or value."""
    by_level = np.empty((inner.max() + 1, *outer.shape[1:]), dtype=outer.dtype)
    by_level[inner] = outer
    return bool(np.array_equal(by_level[inner], outer))
