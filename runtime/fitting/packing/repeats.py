"""Rows of X, and levels, that repeat one another and need be computed only once."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...maths.elimination.reduction import Reduction
from ...support.arrays import Floats, Indices
from ..problem.problem import Problem

_PATTERN_DIGITS = 12


def distinct_rows(problem: Problem) -> tuple[Indices, Indices]:
    """Where each distinct row of X first occurs, and which of them each row is."""
    return group_equal(problem.design.X.to_numpy(dtype=float).T, problem.n_rows)


def distinct_cells(problem: Problem) -> tuple[Indices, Indices]:
    """The same for rows with one linear predictor. Poisson rows may differ in their offset."""
    design = problem.design
    keys = [*design.X.to_numpy(dtype=float).T]
    keys += [key for data in problem.terms.values() for key in (data.index, *data.Z.T)]
    if design.offset is not None and design.trials is not None:
        keys.append(design.offset)
    return group_equal(keys, problem.n_rows)


def find_patterns(reduction: Reduction) -> tuple[Indices, Indices]:
    """The first level with each pattern, and each level's pattern."""
    lengths = np.sqrt((reduction.R**2).sum(axis=0)) + 1e-300
    shapes = (reduction.R / lengths)[np.tril_indices(len(lengths))]
    return group_equal(np.round([*shapes, *np.log(lengths)], _PATTERN_DIGITS), lengths.shape[1])


def group_equal(keys: Iterable[Floats | Indices], length: int) -> tuple[Indices, Indices]:
    """Group the positions where all keys agree: each group's first, and each one's group."""
    codes = np.zeros(length, dtype=np.intp)
    for key in keys:
        values, distinct = pd.factorize(key + 0.0)
        codes, groups = pd.factorize(codes * len(distinct) + values)
        if len(groups) == length:
            break
    return np.unique(codes, return_index=True)[1], codes
