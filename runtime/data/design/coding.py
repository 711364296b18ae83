"""All that a design learns from its data, so that new data can be coded the same way.

These hold only strings, numbers, tuples, dicts and each other.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from lmer2stan.transpiler import MEAN

T = TypeVar("T")


@dataclass(frozen=True)
class Constants:
    """The result of a summary such as mean(x), or the breaks of cut()."""

    values: tuple[float, ...]


@dataclass(frozen=True)
class Levels:
    labels: tuple[str, ...]
    ordered: bool = False
    # Each label is paired with its code, if the column came from a file that had both.
    codes: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Scaling:
    center: float
    scale: float


@dataclass(frozen=True)
class Polynomials:
    """The three-term recurrence of polynomials that are orthonormal over the data."""

    center: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]


@dataclass(frozen=True)
class Knots:
    interior: tuple[float, ...]
    lower: float
    upper: float


Learned = Constants | Levels | Scaling | Polynomials | Knots


@dataclass(frozen=True)
class CustomContrast:
    suffixes: tuple[str, ...]
    rows: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class FactorCoding:
    levels: tuple[str, ...]
    contrast: str | CustomContrast


@dataclass(frozen=True)
class NumericCoding:
    suffixes: tuple[str, ...] = ("",)


VariableCoding = FactorCoding | NumericCoding


@dataclass(frozen=True)
class Part:
    """One variable within a term."""

    variable: str
    coding: VariableCoding
    every_level: bool


@dataclass(frozen=True)
class MatrixCoding:
    """The terms of a model matrix. The intercept is the term with no parts."""

    terms: tuple[tuple[Part, ...], ...]
    # These are positions among the columns of all the terms.
    omitted: tuple[int, ...] = ()
    # This names the predictor that each term feeds. It is empty if they all feed the mean's.
    predictors: tuple[str, ...] = ()

    @property
    def fed_terms(self) -> list[tuple[str, tuple[Part, ...]]]:
        """Each term, after the predictor that it feeds."""
        return list(zip(self.predictors or [MEAN] * len(self.terms), self.terms, strict=True))

    def without_omitted(self, columns: Iterable[T]) -> list[T]:
        omitted = set(self.omitted)
        return [column for position, column in enumerate(columns) if position not in omitted]


@dataclass(frozen=True)
class BlockCoding:
    position: int  # This is the term's position in Formula.random.
    matrix: MatrixCoding
    # Each level has a label in each of the grouping variables.
    cells: tuple[tuple[str, ...], ...]
    times: tuple[int, ...] | None = None  # See RandomBlock.times.


@dataclass(frozen=True)
class RowOption:
    """How weights or an offset were given: as an expression, or (None) as an array."""

    expression: str | None


@dataclass(frozen=True)
class Coding:
    columns: tuple[str, ...]
    # The key is the text of a call, or the name of a categorical column.
    learned: Mapping[str, Learned]
    fixed: MatrixCoding
    random: tuple[BlockCoding, ...]
    weights: RowOption | None
    offset: RowOption | None
