"""From rows to the few sums per level that the elimination needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lmer2stan.transpiler import Nest

from ..arrays import Floats, Indices, chunk_length, chunks
from ..problem import Problem

_NOTHING_NEW = 1e-12  # A smaller share of a column's length within a level is rounding.


@dataclass(frozen=True)
class Layout:
    """How a nest's rows and levels lie within each other."""

    nest: Nest
    rows: Indices  # They are sorted by their finest level.
    starts: Indices  # Each finest level begins here in `rows`, and the last entry is the end.
    parents: tuple[Indices, ...]  # Each block but the last has them.

    @classmethod
    def of(cls, problem: Problem, nest: Nest) -> "Layout":
        index, n_levels = problem.index(nest[0]), nest[0].n_levels
        # Narrow integers get numpy's radix sort.
        rows = np.argsort(index.astype(np.min_scalar_type(n_levels)), kind="stable")
        starts = np.concatenate([[0], np.bincount(index, minlength=n_levels).cumsum()])
        return cls(nest, rows, starts, tuple(problem.parents(*pair) for pair in pairwise(nest)))

    def children(self, depth: int) -> tuple[Indices, Indices]:
        """The levels of block `depth` sorted by parent, and where each parent's run ends."""
        parents = self.parents[depth]
        return np.argsort(parents, kind="stable"), np.bincount(parents).cumsum()

    def sum_by_parent(self, values: Floats, depth: int) -> Floats:
        order, ends = self.children(depth)
        return np.add.reduceat(values[..., order], np.concatenate([[0], ends[:-1]]), axis=-1)


@dataclass(frozen=True)
class Reduction:
    """Each finest level's QR: its Z is QR, and W = [Z of the blocks above, X, y] is QD + E."""

    layout: Layout
    R: Floats  # (width, width, levels), lower-triangular
    D: Floats  # (width, W's columns, levels)
    inner: Floats  # (columns above, W's columns, parent levels): those rows of E'E, per parent
    within: Floats  # E'E for [X, y]

    @property
    def n_above(self) -> int:
        return len(self.inner)

    @property
    def whole_cross(self) -> Floats:
        """The cross-product of [X, y] before any elimination."""
        root = self.D[:, self.n_above :]
        return self.within + np.tensordot(root, root, ([0, 2], [0, 2]))


def reduce_rows(
    problem: Problem,
    layout: Layout,
    weights: Floats | float,
    y: Floats,
    more_columns: Callable[[Indices], Floats] = lambda rows: np.empty((0, len(rows))),
) -> Reduction:
    """Modified Gram-Schmidt in all levels at once, so that no sum cancels.

    `more_columns` gives, for some rows, columns to put before X's, a row per column.
    """
    nest, n_root = layout.nest, len(more_columns(layout.rows[:0])) + problem.model.n_swept + 1
    width, n_above, n_levels = nest[0].width, sum(b.width for b in nest[1:]), nest[0].n_levels
    factors = np.zeros((width, width + n_above + n_root, n_levels))
    inner, within = np.empty((n_above, n_above + n_root, n_levels)), np.zeros((n_root, n_root))
    for levels in _runs_of_levels(layout.starts, factors.shape[1]):
        bounds = layout.starts[levels.start : levels.stop + 1]
        rows, firsts, sizes = (
            layout.rows[bounds[0] : bounds[-1]],
            bounds[:-1] - bounds[0],
            np.diff(bounds),
        )
        blocks = [problem.block_columns(block, rows) for block in nest]
        columns = np.vstack([*blocks, more_columns(rows), problem.fixed_columns(rows), y[rows]])
        columns *= np.sqrt(weights[rows] if isinstance(weights, np.ndarray) else weights)
        whole = np.sqrt(np.add.reduceat(columns[:width] ** 2, firsts, axis=1))
        # From the last column to the first, so that R is lower-triangular, as Lambda is.
        for a in reversed(range(width)):
            left = np.sqrt(np.add.reduceat(columns[a] ** 2, firsts))
            is_new = left > _NOTHING_NEW * whole[a]
            direction = columns[a] * np.repeat(is_new / np.where(is_new, left, 1), sizes)
            overlaps = np.add.reduceat(columns * direction, firsts, axis=1)
            overlaps[a + 1 : width] = 0
            columns -= np.repeat(overlaps, sizes, axis=1) * direction
            factors[a, :, levels] = overlaps
        for c in range(n_above):
            inner[c, :, levels] = np.add.reduceat(
                columns[width:] * columns[width + c], firsts, axis=1
            )
        within += columns[-n_root:] @ columns[-n_root:].T
    inner = layout.sum_by_parent(inner, 0) if n_above else inner
    return Reduction(layout, factors[:, :width], factors[:, width:], inner, within)


def _runs_of_levels(starts: Indices, n_columns: int) -> Iterator[slice]:
    targets = np.arange(0, starts[-1], chunk_length(n_columns))
    cuts = np.unique([*np.searchsorted(starts, targets), len(starts) - 1])
    return (slice(first, last) for first, last in pairwise(cuts))


def whole_cross_product(problem: Problem, weights: Floats | float, y: Floats) -> Floats:
    n_root = problem.model.n_swept + 1
    cross = np.zeros((n_root, n_root))
    for rows in chunks(len(y), n_root):
        columns = np.vstack([problem.fixed_columns(rows), y[rows]])
        columns *= np.sqrt(weights[rows] if isinstance(weights, np.ndarray) else weights)
        cross += columns @ columns.T
    return cross
