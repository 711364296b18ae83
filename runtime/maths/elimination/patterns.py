"""Finds the levels whose rows have the same design, and so are eliminated alike."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...support.arrays import Floats, Indices
from .reduction import Reduction

_PATTERN_DIGITS = 12


def find_patterns(reduction: Reduction) -> tuple[Indices, Indices]:
    """Returns the first level with each pattern, and each level's pattern."""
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
