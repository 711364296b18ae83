"""Two numbers for each column of a design, by which to tell whether another design is the same.

Unlike a hash they survive the last bits in which R, numpy and other machines differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.design.blocks import RandomBlock
from ..data.design.design import Design
from ..support.arrays import Floats

_ROUNDING = 1e-13


@dataclass(frozen=True)
class Checksum:
    mean: float
    wave: float  # Unlike the mean, this depends on the order of the rows.
    sd: float

    @classmethod
    def of(cls, column: Floats) -> "Checksum":
        """This must match checksum() in describe.R."""
        centred = column - column.mean()
        wave = np.mean(centred * np.sin(np.arange(1, len(column) + 1)))
        return cls(float(column.mean()), float(wave), float(centred.std()))

    def matches(self, other: Sequence[float | None], tolerance: float) -> bool:
        gaps = np.abs(np.array(other, dtype=float) - (self.mean, self.wave))
        return bool((gaps <= tolerance * self.sd + _ROUNDING * abs(self.mean)).all())


def of_outcome(design: Design) -> dict[str, Checksum]:
    weights = design.weights if design.trials is None else design.trials
    y = np.log(design.response) if design.family.logs_response else design.response
    return {
        "response": Checksum.of(y),
        "weights": Checksum.of(np.ones(1) if weights is None else weights),
        "offset": Checksum.of(np.zeros(1) if design.offset is None else design.offset),
    }


def of_columns(matrix: pd.DataFrame) -> list[Checksum]:
    return [Checksum.of(column) for column in matrix.to_numpy(dtype=float).T]


def of_groups(block: RandomBlock) -> Checksum:
    """Levels are numbered as they appear, so their labels and their sorting do not matter."""
    return Checksum.of(pd.factorize(block.index)[0].astype(float) + 1)


def of_design(design: Design) -> dict[str, Checksum]:
    found = {f"the {name}": checksum for name, checksum in of_outcome(design).items()}
    found |= zip((f"the column {name}" for name in design.X), of_columns(design.X), strict=True)
    others = {f"the offset of {name}": own for name, own in design.other_offsets.items()}
    others |= {f"the rows' {name}": own for name, own in design.terms.arrays.items()}
    found |= {name: Checksum.of(column) for name, column in others.items()}
    for block in design.random:
        found[f"the groups of {block.group}"] = of_groups(block)
        names = (f"the column {name} of {block.term.label}" for name in block.Z)
        found |= zip(names, of_columns(block.Z), strict=True)
    return found
