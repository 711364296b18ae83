"""From rows to the few sums per level that the elimination needs."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from lmer2stan.transpiler import Nest

from ...maths.elimination.reduction import Nesting, Reduction
from ...maths.stacks import cholesky
from ...support.arrays import Floats, Indices, chunk_length, chunks
from .problem import Problem

# A column is determined by the others in a level if less than this share of its length is left.
_NOTHING_NEW = 1e-12


def nesting_of(problem: Problem, nest: Nest) -> Nesting:
    index, n_levels = problem.working_index(problem.index(nest[0])), nest[0].n_levels
    # Narrow integers get numpy's radix sort.
    rows = np.argsort(index.astype(np.min_scalar_type(n_levels)), kind="stable")
    starts = np.concatenate([[0], np.bincount(index, minlength=n_levels).cumsum()])
    return Nesting(nest, rows, starts, tuple(problem.parents(*pair) for pair in pairwise(nest)))


def reduce_rows(
    problem: Problem,
    nesting: Nesting,
    weights: Floats | float,
    y: Floats,
    more_columns: Callable[[Indices], Floats] = lambda rows: np.empty((0, len(rows))),
) -> Reduction:
    """Runs modified Gram-Schmidt in all levels at once, so that no sum cancels.

    `more_columns` takes some rows and returns, transposed, further columns to put before X's.
    """
    nest, n_root = (
        nesting.nest,
        len(more_columns(nesting.rows[:0])) + problem.model.n_eliminated + 1,
    )
    width, n_above, n_levels = nest[0].width, sum(b.width for b in nest[1:]), nest[0].n_levels
    factors = np.zeros((width, width + n_above + n_root, n_levels))
    inner, within = np.empty((n_above, n_above + n_root, n_levels)), np.zeros((n_root, n_root))
    for levels in _runs_of_levels(nesting.starts, factors.shape[1]):
        bounds = nesting.starts[levels.start : levels.stop + 1]
        rows, firsts, sizes = (
            nesting.rows[bounds[0] : bounds[-1]],
            bounds[:-1] - bounds[0],
            np.diff(bounds),
        )
        blocks = [problem.block_columns(block, rows) for block in nest]
        columns = np.vstack([*blocks, more_columns(rows), problem.fixed_columns(rows), y[rows]])
        columns = weighted(columns, weights, rows)
        whole = np.sqrt(np.add.reduceat(columns[:width] ** 2, firsts, axis=1))
        # Going from the last column to the first makes R lower triangular, as Lambda is.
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
    inner = nesting.sum_by_parent(inner, 0) if n_above else inner
    return Reduction(nesting, factors[:, :width], factors[:, width:], inner, within)


def weighted(columns: Floats, weights: Floats | float, rows: Indices | slice) -> Floats:
    """Multiplies transposed working rows by their weights' roots. It may overwrite `columns`.

    With several predictors, an observation's weight is a matrix that mixes its working rows.
    """
    if not isinstance(weights, np.ndarray) or weights.ndim == 1:
        return np.multiply(
            columns,
            np.sqrt(weights[rows] if isinstance(weights, np.ndarray) else weights),
            out=columns,
        )
    size = weights.shape[1]
    if isinstance(rows, slice):
        rows = np.arange(*rows.indices(len(weights) * size))
    roots = cholesky(weights[rows[::size] // size].transpose(1, 2, 0))
    mixed = np.einsum("cnp,pkn->cnk", columns.reshape(len(columns), -1, size), roots)
    return np.asarray(mixed.reshape(columns.shape))


def _runs_of_levels(starts: Indices, n_columns: int) -> Iterator[slice]:
    targets = np.arange(0, starts[-1], chunk_length(n_columns))
    cuts = np.unique([*np.searchsorted(starts, targets), len(starts) - 1])
    return (slice(first, last) for first, last in pairwise(cuts))


def whole_cross_product(problem: Problem, weights: Floats | float, y: Floats) -> Floats:
    n_root = problem.model.n_eliminated + 1
    cross = np.zeros((n_root, n_root))
    for some in chunks(problem.n_rows, n_root * problem.n_predictors):
        rows = slice(some.start * problem.n_predictors, some.stop * problem.n_predictors)
        columns = np.vstack([problem.fixed_columns(rows), y[rows]])
        columns = weighted(columns, weights, rows)
        cross += columns @ columns.T
    return cross
