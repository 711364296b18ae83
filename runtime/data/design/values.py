"""What an expression evaluates to: numbers, a factor or a matrix, with R's conversions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lmer2stan.grammar import DataError

from ...support.arrays import Floats, Indices
from .labels import NUMBER, english_order, label_of

Mask = NDArray[np.bool_]

MISSING = -1
Unit = Literal["codes", "times", "times with a zone", "durations"]


@dataclass(frozen=True, eq=False)
class Factor:
    codes: Indices
    levels: tuple[str, ...]
    per_row: bool = True
    ordered: bool = False
    # Nobody has said that plain text is a factor, and its order is only alphabetical.
    is_text: bool = False
    # This says why the column must not be a predictor or a response as it stands.
    objection: str | None = None
    # The summary prints this if the column is a predictor.
    remark: str | None = None
    # Nobody chose the order of the levels: they are only sorted.
    is_alphabetical: bool = False
    # These were the levels before the unused ones were dropped.
    before_dropping: tuple[str, ...] | None = None
    # A label may have been declared to stand at a number, such as its code in an SPSS file.
    numbers: Mapping[str, float] | None = None
    # This says what those numbers are, if the column stands for them. Times are in seconds.
    unit: Unit | None = None

    @property
    def declared(self) -> tuple[str, ...]:
        return self.before_dropping or self.levels

    def __len__(self) -> int:
        return len(self.codes)

    def missing(self) -> Mask:
        return np.equal(self.codes, MISSING)

    def take(self, rows: Indices) -> "Factor":
        return replace(self, codes=self.codes[rows])

    def with_levels(self, levels: Sequence[str]) -> "Factor":
        """The same labels coded by other levels. Labels outside them become missing."""
        position = {level: code for code, level in enumerate(levels)}
        codes = recode(self.codes, [position.get(level, MISSING) for level in self.levels])
        return Factor(codes, tuple(levels), self.per_row, self.ordered)

    def with_first(self, levels: Sequence[str]) -> "Factor":
        """The same labels, with these levels ahead of any others."""
        return self.with_levels(list(dict.fromkeys([*levels, *self.levels])))

    def without_unused(self) -> "Factor":
        used = np.zeros(len(self.levels) + 1, dtype=bool)
        used[self.codes] = True
        if used[:-1].all():
            return self
        kept = self.with_levels([self.levels[code] for code in np.flatnonzero(used[:-1])])
        return replace(self, codes=kept.codes, levels=kept.levels, before_dropping=self.declared)


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Floats  # A missing value is NaN.
    per_row: bool = True
    logical: bool = False
    # Dates and very long ids keep their labels, since the floats would not give them back.
    labels: Factor | None = None
    remark: str | None = None
    # This says why the numbers must not serve as labels.
    objection_as_labels: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> Mask:
        return np.isnan(self.values)

    def take(self, rows: Indices) -> "Numbers":
        labels = None if self.labels is None else self.labels.take(rows)
        return replace(self, values=self.values[rows], labels=labels)


@dataclass(frozen=True, eq=False)
class Matrix:
    values: Floats
    suffixes: tuple[str, ...]
    per_row: bool = True

    def missing(self) -> Mask:
        return np.asarray(np.isnan(self.values).any(axis=1))

    def take(self, rows: Indices) -> "Matrix":
        return replace(self, values=self.values[rows])


Vector = Numbers | Factor
Value = Numbers | Factor | Matrix


def recode(codes: Indices, new_codes: Sequence[int] | Indices) -> Indices:
    # The entry at the end is the one that MISSING indexes.
    return np.append(np.asarray(new_codes, dtype=np.intp), MISSING)[codes]


def columns_of(values: Floats, suffixes: Sequence[str] | None = None) -> Value:
    """A single column becomes plain numbers, since R adds no suffix to its name."""
    width = values.shape[1]
    if width == 1:
        return Numbers(values[:, 0])
    return Matrix(values, tuple(suffixes or (str(j + 1) for j in range(width))))


def labelled(codes: Indices, labels: Sequence[str], per_row: bool = True) -> Factor:
    """A factor in which equal labels are one level."""
    return Factor(codes, tuple(labels), per_row).with_levels(list(dict.fromkeys(labels)))


def text(codes: Indices, labels: Sequence[str], per_row: bool = True) -> Factor:
    levels = sorted(set(labels), key=english_order)
    factor = Factor(codes, tuple(labels), per_row).with_levels(levels)
    return replace(factor, is_text=True, is_alphabetical=True)


def as_factor(vector: Vector) -> Factor:
    if isinstance(vector, Factor):
        numbers = vector.numbers if vector.unit in (None, "codes") else None
        return replace(
            vector, is_text=False, objection=None, remark=None, numbers=numbers, unit=None
        )
    if vector.labels is not None:
        return as_factor(vector.labels)
    if vector.objection_as_labels:
        raise DataError(vector.objection_as_labels)
    codes, distinct = pd.factorize(vector.values, sort=True)
    values = (distinct.astype(bool) if vector.logical else distinct).tolist()
    return labelled(codes, [label_of(value) for value in values], vector.per_row)


def as_numbers(factor: Factor) -> Numbers:
    """The number that each label stands for or spells. Any other label is missing."""
    spelled = {label: float(label) for label in factor.levels if NUMBER.fullmatch(label)}
    known = {**spelled, **(factor.numbers or {})}
    table = np.array([*(known.get(label, np.nan) for label in factor.levels), np.nan], dtype=float)
    return Numbers(table[factor.codes], factor.per_row)


def uncoded(vector: Vector) -> Vector:
    """A labelled column counts as its codes wherever it meets numbers, as with R's haven."""
    return as_numbers(vector) if isinstance(vector, Factor) and vector.unit == "codes" else vector


def as_text(vector: Vector) -> Factor:
    factor = as_factor(vector)
    return text(factor.codes, factor.levels, factor.per_row)


def cross(factors: Sequence[Factor]) -> tuple[Indices, list[tuple[str, ...]]]:
    """Each row's combination of levels, and those that occur, the first factor varying slowest."""
    first = factors[0].without_unused()
    codes = first.codes
    cells: list[tuple[str, ...]] = [(level,) for level in first.levels]
    for factor in factors[1:]:
        width = len(factor.levels)
        complete = (codes != MISSING) & ~factor.missing()
        found, pairs = pd.factorize((codes * width + factor.codes)[complete], sort=True)
        codes = np.full(len(complete), MISSING, dtype=np.intp)
        codes[complete] = found
        cells = [(*cells[pair // width], factor.levels[pair % width]) for pair in pairs.tolist()]
    return codes, cells
