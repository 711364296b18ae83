"""Model matrices as R's model.matrix() builds them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import MEAN, Terms, prefixed

from ...support.arrays import Floats, Indices
from .coding import FactorCoding, MatrixCoding, NumericCoding, Part, VariableCoding
from .contrasts import contrast_matrix, contrast_suffixes
from .invocation import with_known_levels
from .values import Factor, Matrix, Numbers, Value, as_factor

MAX_COLUMNS = 2_000
MAX_BLOCK_WIDTH = 200
INTERCEPT = "(Intercept)"

T = TypeVar("T")


def code_matrix(terms: Terms, codings: Mapping[str, VariableCoding]) -> MatrixCoding:
    coded: list[tuple[Part, ...]] = [()] if terms.intercept else []
    # Without an intercept, the first factor met gets every level, even inside an interaction.
    lacks_baseline = not terms.intercept
    for term in terms.terms:
        parts = []
        for variable, has_margin in zip(term.variables, term.has_margin, strict=True):
            coding = codings[variable.name]
            is_factor = isinstance(coding, FactorCoding)
            parts.append(
                Part(variable.name, coding, is_factor and (lacks_baseline or not has_margin))
            )
            lacks_baseline &= not is_factor
        coded.append(tuple(parts))
    return MatrixCoding(tuple(coded))


def side_by_side(codings: Sequence[tuple[str, MatrixCoding]]) -> MatrixCoding:
    """Join the matrices of several predictors into one."""
    terms = tuple(parts for _, coding in codings for parts in coding.terms)
    predictors = tuple(predictor for predictor, coding in codings for _ in coding.terms)
    return MatrixCoding(terms, predictors=() if set(predictors) == {MEAN} else predictors)


def term_width(parts: Sequence[Part]) -> int:
    return math.prod(len(_suffixes(part)) for part in parts)


def check_size_and_names(coding: MatrixCoding, most: int, what: str) -> None:
    if (width := sum(map(term_width, coding.terms))) > most:
        widest = ":".join(part.variable for part in max(coding.terms, key=term_width))
        raise DataError(
            f"{what} has {width:,} columns and the limit is {most:,}. Its widest term is {widest}; "
            "if that is a grouping factor, it belongs after a bar."
        )
    for name, count in Counter(column_names(coding)).items():
        if count > 1:
            raise DataError(f"{what} has two columns called {name}. Rename a column or a level.")


def column_names(coding: MatrixCoding) -> list[str]:
    names = []
    for predictor, parts in coding.fed_terms:
        choices = [[part.variable + suffix for suffix in _suffixes(part)] for part in parts]
        names += [prefixed(predictor, ":".join(c) or INTERCEPT) for c in first_fastest(choices)]
    return coding.without_omitted(names)


def column_feeds(coding: MatrixCoding) -> tuple[str, ...]:
    """Name the predictor that each column feeds."""
    feeds = (predictor for predictor, parts in coding.fed_terms for _ in range(term_width(parts)))
    return tuple(coding.without_omitted(feeds))


def fill_matrix(coding: MatrixCoding, values: Mapping[str, Value], n_rows: int) -> Floats:
    omitted = set(coding.omitted)
    matrix = np.empty((n_rows, sum(map(term_width, coding.terms)) - len(omitted)), order="F")
    positions, targets = itertools.count(), iter(matrix.T)
    for parts in coding.terms:
        sources = [_lookup_table(part, values[part.variable]) for part in parts]
        for choice in first_fastest([range(table.shape[1]) for table, _ in sources]):
            if next(positions) in omitted:
                continue
            column = next(targets)
            column[:] = 1.0
            with np.errstate(over="ignore", invalid="ignore"):
                for (table, rows), j in zip(sources, choice, strict=True):
                    column *= table[:, j][rows]
            if len(parts) > 1 and not np.isfinite(column).all():
                label = ":".join(part.variable for part in parts)
                raise DataError(f"The product {label} overflows. Rescale its variables.")
    return matrix


def as_frame(matrix: Floats, coding: MatrixCoding) -> pd.DataFrame:
    # Frames share memory with each other, so none may be written to.
    matrix.flags.writeable = False
    return pd.DataFrame(matrix, columns=column_names(coding), copy=False)


def first_fastest(choices: Sequence[Sequence[T]]) -> Iterator[tuple[T, ...]]:
    """Every combination, in R's order: the first choice varies fastest."""
    return (choice[::-1] for choice in itertools.product(*choices[::-1]))


def _suffixes(part: Part) -> Sequence[str]:
    if isinstance(part.coding, NumericCoding):
        return part.coding.suffixes
    return part.coding.levels if part.every_level else contrast_suffixes(part.coding)


def _lookup_table(part: Part, value: Value) -> tuple[Floats, Indices | slice]:
    """A part's columns, as a table and the row of it that each observation takes."""
    coding = part.coding
    match value:
        case Factor() | Numbers() if isinstance(coding, FactorCoding):
            codes = with_known_levels(part.variable, as_factor(value), coding.levels).codes
            table = np.eye(len(coding.levels)) if part.every_level else contrast_matrix(coding)
            return table, codes
        case Numbers():
            return value.values[:, None], slice(None)
        case Matrix():
            return value.values, slice(None)
    reason = f"{part.variable} holds labels here, but numbers in the fitted data."
    raise DataError(value.objection or reason)
