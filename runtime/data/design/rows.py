"""Which rows a design keeps, and checks that name the first bad one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np

from lmer2stan.grammar import DataError

from ...support.arrays import Floats, Indices
from .labels import counted, listed, row_name
from .values import Factor, Mask, Value

_ON_INFINITY = "Correct it. If it is the log of a real zero, removing the row would bias the fit."

V = TypeVar("V", bound=Value)


@dataclass(frozen=True, eq=False)
class Rows:
    n_given: int
    # This is None when all are kept, which saves a copy of every column.
    kept: Indices | None = None

    def __len__(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    @property
    def positions(self) -> Indices:
        return np.arange(self.n_given) if self.kept is None else self.kept

    def of(self, value: V) -> V:
        return value if self.kept is None else cast(V, value.take(self.kept))

    def refuse(self, is_bad: Mask, name: str, values: Floats, rule: str) -> None:
        if is_bad.any():
            first = int(is_bad.argmax())
            where = row_name(self.positions[first])
            raise DataError(f"{name} is {values[first]:.10g} in {where}. {rule}")

    def refuse_infinite(self, name: str, value: Value) -> None:
        if not isinstance(value, Factor):
            for column in np.atleast_2d(value.values.T):
                self.refuse(np.isinf(column), name, column, _ON_INFINITY)


def complete_rows(
    n_rows: int, values: Mapping[str, Value], weightless: Mask | None
) -> tuple[Rows, list[str]]:
    """The rows with no missing value and some weight, and sentences about the others."""
    dropped = np.zeros(n_rows, dtype=bool)
    causes = []
    for name, value in values.items():
        if (missing := value.missing()).any():
            dropped |= missing
            causes.append(f"{name} ({missing.sum():,})")
    notes = []
    if causes:
        count = counted(int(dropped.sum()), "row")
        notes.append(f"Dropped {count} of {n_rows:,} for missing or undefined {listed(causes)}.")
    if weightless is not None and (weightless & ~dropped).any():
        notes.append(f"Dropped {counted(int((weightless & ~dropped).sum()), 'row')} of weight 0.")
        dropped |= weightless
    if dropped.all():
        raise DataError(f"No rows are left. {' '.join(notes)}")
    return Rows(n_rows, np.flatnonzero(~dropped) if notes else None), notes
