"""The few sums per level that the elimination needs in place of the rows."""

from dataclasses import dataclass

import numpy as np

from lmer2stan.transpiler import Nest

from ...support.arrays import Floats, Indices


@dataclass(frozen=True)
class Nesting:
    """How a nest's rows and levels lie within each other."""

    nest: Nest
    rows: Indices  # They are sorted by their finest level.
    starts: Indices  # Each finest level begins here in `rows`, and the last entry is the end.
    parents: tuple[Indices, ...]  # Each block but the last has them.

    def children(self, depth: int) -> tuple[Indices, Indices]:
        """Sorts the levels of block `depth` by parent, and finds where each parent's run ends."""
        parents = self.parents[depth]
        return np.argsort(parents, kind="stable"), np.bincount(parents).cumsum()

    def sum_by_parent(self, values: Floats, depth: int) -> Floats:
        order, ends = self.children(depth)
        return np.add.reduceat(values[..., order], np.concatenate([[0], ends[:-1]]), axis=-1)


@dataclass(frozen=True)
class Reduction:
    """Each finest level's QR: its Z is QR, and W = [Z of the blocks above, X, y] is QD + E."""

    nesting: Nesting
    R: Floats  # It is (width, width, levels), and lower triangular.
    D: Floats  # It is (width, W's columns, levels).
    inner: Floats  # These rows of E'E are (columns of the blocks above, W's columns, parents).
    within: Floats  # This is E'E for [X, y].

    @property
    def n_above(self) -> int:
        return len(self.inner)

    @property
    def whole_cross(self) -> Floats:
        """Returns the cross-product of [X, y] before any elimination."""
        fixed = self.D[:, self.n_above :]
        return self.within + np.tensordot(fixed, fixed, ([0, 2], [0, 2]))
