"""The sums of one nest, in the arrangement that its part of the program reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, assert_never

import numpy as np

from lmer2stan.transpiler import NestData, NestPlan

from ...maths.elimination.patterns import find_patterns
from ...maths.elimination.reduction import Reduction
from ...support.arrays import Floats, Indices
from ..problem.problem import Problem


@dataclass(frozen=True)
class NestPacker:
    problem: Problem
    nest: NestPlan
    reduction: Reduction

    @cached_property
    def patterns(self) -> tuple[Indices, Indices]:
        each = np.arange(self.nest.finest.n_levels)
        return find_patterns(self.reduction) if self.nest.shares_patterns else (each, each)

    @cached_property
    def entries(self) -> list[tuple[int, int]]:
        """Lists the entries of a pattern's inverse of I + UU', in the program's order."""
        columns = range(self.nest.finest.width)
        return [(a, b) for a in columns for b in columns if b <= a or self.nest.by_matrix]

    def value(self, owner: str, role: NestData) -> Any:
        reduction, nesting, (firsts, pattern) = (
            self.reduction,
            self.reduction.nesting,
            self.patterns,
        )
        depth = [block.stem for block in self.nest.blocks].index(owner)
        order = np.argsort(pattern, kind="stable") if self.nest.by_matrix else slice(None)
        match role:
            case NestData.N_PATTERNS:
                return len(firsts)
            case NestData.PATTERN:
                return pattern + 1
            case NestData.PATTERN_SIZES:
                return np.bincount(pattern)
            case NestData.PATTERN_ENDS:
                return np.bincount(pattern).cumsum()
            case NestData.PLACE:
                return np.argsort(np.arange(len(pattern))[order]) + 1
            case NestData.R_ENTRIES:
                R = reduction.R[..., firsts]
                return R[0, 0] if len(R) == 1 else R[..., 0] if len(firsts) == 1 else R
            case NestData.R_MATRICES:
                R = reduction.R[..., firsts].transpose(2, 0, 1)
                return R[0] if len(firsts) == 1 else R
            case NestData.PROJECTIONS:
                return np.hstack(list(reduction.D[:, reduction.n_above :, order])).T
            case NestData.OUTER_PROJECTIONS:
                return reduction.D[:, : reduction.n_above]
            case NestData.WITHIN:
                return reduction.within
            case NestData.CROSS_TERMS:
                return self._cross_terms()
            case NestData.INNER_SUMS:
                return reduction.inner.reshape(-1, reduction.inner.shape[-1]).T
            case NestData.N_LINKS:
                return len(self._links[0]) * len(self.entries)
            case NestData.LINK_ENTRIES:
                size = len(self.entries)
                return (
                    (self._links[0] % len(firsts))[:, None] * size + np.arange(size)
                ).ravel() + 1
            case NestData.LINK_SHARES:
                rows, columns = np.indices(reduction.inner.shape[:2]).reshape(2, -1)
                return self._products(reduction.D[:, rows], reduction.D[:, columns], self._links[1])
            case NestData.LINK_ENDS:
                return np.bincount(self._links[0] // len(firsts)).cumsum() * len(self.entries)
            case NestData.PARENT:
                return nesting.parents[depth] + 1
            case NestData.CHILDREN:
                return nesting.children(depth - 1)[0] + 1
            case NestData.CHILDREN_ENDS:
                return nesting.children(depth - 1)[1]
            case _:
                assert_never(role)

    def _products(self, left: Floats, right: Floats, groups: Indices) -> Floats:
        """Sums what each entry of the inverse multiplies in left' inverse right, over each group.

        Both are (width, pairs of columns, levels); the result is (pairs, groups * entries).
        """
        order = np.argsort(groups, kind="stable")
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        sums = []
        for a, b in self.entries:
            product = left[a] * right[b]
            if a != b and not self.nest.by_matrix:
                product += left[b] * right[a]
            sums.append(np.add.reduceat(product[:, order], starts, axis=1))
        return np.stack(sums, axis=-1).reshape(left.shape[1], -1)

    def _cross_terms(self) -> Floats:
        D, (_, pattern) = self.reduction.D[:, self.reduction.n_above :], self.patterns
        rows = [self._products(D[:, : c + 1], D[:, c : c + 1], pattern) for c in range(D.shape[1])]
        return np.vstack(rows)

    @cached_property
    def _links(self) -> tuple[Indices, Indices]:
        """Numbers the pairs of a parent and a pattern that occur, and finds each level's pair."""
        firsts, pattern = self.patterns
        return np.unique(
            self.reduction.nesting.parents[0] * len(firsts) + pattern, return_inverse=True
        )
