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
        """The levels of block `depth` sorted by parent, and where each parent's run ends."""
        parents = self.parents[depth]
        return np.argsort(parents, kind="stable"), np.bincount(parents).cumsum()

    def sum_by_parent(self, values: Floats, depth: int) -> Floats:
        order, ends = self.children(depth)
        return np.add.reduceat(values[..., order], np.concatenate([[0], ends[:-1]]), axis=-1)


@dataclass(frozen=True)
class Reduction:
    """Each finest level's QR: its Z is QR, and W = [Z of the blocks above, X, y] is QD + E."""

    nesting: Nesting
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
