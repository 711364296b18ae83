"""Counts alike levels once, so that the work for each draw need not grow with their number."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...support.arrays import Floats, Indices
from .patterns import find_patterns, group_equal
from .reduction import Reduction
from .steps import Elimination

_FEWEST_SAVED = 16  # Saving fewer levels does not repay a QR.


@dataclass(frozen=True)
class MergedLevels:
    """Finest levels with one R and one parent differ only in D, and are eliminated alike.

    What they leave is quadratic in their Ds, and their effects' means are linear in them. So with
    those Ds as the rows of a matrix QT, the few rows of T can stand in for all of them.
    """

    reduction: Reduction  # Its nesting's rows no longer apply.
    counts: Floats  # Each of its finest levels stands for this many.
    _kept: Indices  # These levels are not merged, and come first.
    _sets: list[tuple[Indices, Floats]]  # The others come in sets, each with its Q.

    @classmethod
    def of(cls, whole: Reduction) -> "MergedLevels":
        n_levels, parents = whole.R.shape[-1], whole.nesting.parents
        _, kinds = group_equal([find_patterns(whole)[1], *parents[:1]], n_levels)
        D = whole.D.reshape(-1, n_levels)
        is_merged = np.bincount(kinds)[kinds] >= len(D) + _FEWEST_SAVED
        kept, merged = np.flatnonzero(~is_merged), np.flatnonzero(is_merged)
        models, parts, counts, sets = [kept], [D[:, kept]], [np.ones(len(kept))], []
        for places in pd.Series(merged).groupby(kinds[merged]).indices.values():
            levels = merged[places]
            Q, T = np.linalg.qr(D[:, levels].T)
            models.append(levels[: len(T)])
            parts.append(T.T)
            counts.append(np.full(len(T), len(levels) / len(T)))
            sets.append((levels, Q))
        like = np.concatenate(models)
        if parents:
            parents = (parents[0][like], *parents[1:])
        reduction = replace(
            whole,
            nesting=replace(whole.nesting, parents=parents),
            R=whole.R.take(like, axis=-1),
            D=np.hstack(parts).reshape(*whole.D.shape[:2], -1).copy(),
        )
        return cls(reduction, np.concatenate(counts), kept, sets)

    def half_log_determinant(self, elimination: Elimination) -> Floats:
        """Returns that of the whole reduction, from an elimination of the merged one."""
        finest = np.log(elimination.steps[0].M.diagonal()).sum(axis=-1)
        return np.asarray(elimination.half_log_determinant + finest @ (self.counts - 1))

    def expand(self, means: Floats) -> Floats:
        """Turns the stand-ins' mean effects, (width, levels), into the real levels'."""
        found = np.empty((len(means), round(self.counts.sum())))
        start = len(self._kept)
        found[:, self._kept] = means[:, :start]
        for levels, Q in self._sets:
            found[:, levels] = means[:, start : start + Q.shape[1]] @ Q.T
            start += Q.shape[1]
        return found
