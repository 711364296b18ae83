"""Contrast matrices with R's column names, and the user's choice among them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmer2stan.grammar import Call, DataError, Name, OptionError, suggest
from lmer2stan.transpiler import Variable, match_arguments

from ...support.arrays import Floats
from .coding import CustomContrast, FactorCoding
from .labels import label_of, listed
from .polynomials import orthonormal_polynomials
from .values import Factor

Contrasts = Mapping[str, str | pd.DataFrame | ArrayLike]

_NAMES = ("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.sdif")
_FACTOR_WRAPPERS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "droplevels")


def contrast_suffixes(coding: FactorCoding) -> Sequence[str]:
    levels = coding.levels
    match coding.contrast:
        case CustomContrast(suffixes=suffixes):
            return suffixes
        case "contr.treatment":
            return levels[1:]
        case "contr.poly":
            return [(".L", ".Q", ".C")[d - 1] if d < 4 else f"^{d}" for d in range(1, len(levels))]
        case "contr.sdif":
            return [f"{levels[i]}-{levels[i - 1]}" for i in range(1, len(levels))]
    return [str(i) for i in range(1, len(levels))]


def contrast_matrix(coding: FactorCoding) -> Floats:
    k = len(coding.levels)
    level, column = np.arange(k, dtype=float)[:, None], np.arange(1, k, dtype=float)
    match coding.contrast:
        case CustomContrast(rows=rows):
            return np.array(rows)
        case "contr.treatment":
            return np.eye(k)[:, 1:]
        case "contr.sum":
            return np.vstack([np.eye(k - 1), np.full(k - 1, -1.0)])
        case "contr.helmert":
            return np.where(level < column, -1.0, np.where(level == column, column, 0.0))
        case "contr.poly":
            return _with_exact_zeros(orthonormal_polynomials(level[:, 0], k - 1)[0])
    return np.where(level < column, column - k, column) / k


def _with_exact_zeros(unit_columns: Floats) -> Floats:
    """In an interaction, rounding left in place of a zero would pass for a column of its own."""
    return np.where(np.abs(unit_columns) < 1e-14, 0.0, unit_columns)


def contrast_keys(variable: Variable) -> list[str]:
    """The keys of the contrasts option that reach a variable: `factor(dose)`, then `dose`."""
    node = variable.expression
    while isinstance(node, Call) and node.function in _FACTOR_WRAPPERS:
        node = match_arguments(node)[0]["x"]
    return [variable.name, *([node.name] if isinstance(node, Name) else [])]


def code_factor(
    variable: Variable, factor: Factor, contrasts: Contrasts, declared: Mapping[str, Any]
) -> FactorCoding:
    """`contrasts` is the user's option, which overrides what a file has `declared`."""
    levels = factor.levels
    key = next((key for key in contrast_keys(variable) if key in contrasts), None)
    if key is not None:
        return FactorCoding(levels, _chosen(key, contrasts[key], factor))
    name = variable.plain_name
    if name not in declared:
        return FactorCoding(levels, "contr.poly" if factor.ordered else "contr.treatment")
    try:
        if isinstance(own := declared[name], str):
            return FactorCoding(levels, _chosen(name, own, factor))
        # R completes contrasts when they are set, so too few columns mean that how.many asked so.
        whole, width = _custom(name, pd.DataFrame(**own), levels), len(own["data"][0])
        rows = tuple(row[:width] for row in whole.rows)
        return FactorCoding(levels, CustomContrast(whole.suffixes[:width], rows))
    except (DataError, OptionError) as error:
        raise DataError(
            f"{error} Those set in the R file do not serve: replace them with the contrasts option."
        ) from None


def _chosen(key: str, chosen: Any, factor: Factor) -> str | CustomContrast:
    if isinstance(chosen, str):
        if chosen in _NAMES:
            return chosen
        raise OptionError(
            f"The contrasts of {key!r} must be numbers with a row per level, or one of "
            f"{', '.join(_NAMES)}.{suggest(chosen, _NAMES)}"
        )
    try:
        is_by_level = isinstance(chosen, Mapping) and all(map(np.isscalar, chosen.values()))
        table = pd.DataFrame(pd.Series(chosen) if is_by_level else chosen)
    except (TypeError, ValueError) as error:
        raise OptionError(f"The contrasts of {key!r} must be numbers or a name.") from error
    if not (is_by_level or isinstance(chosen, pd.DataFrame | pd.Series)):
        # Plain numbers follow the order of the levels, whatever those are called.
        for levels in (factor.declared, factor.levels):
            if len(table) == len(levels):
                table = table.set_axis(list(levels))
    return _custom(key, table, factor.levels)


def _custom(key: str, table: pd.DataFrame, levels: tuple[str, ...]) -> CustomContrast:
    k = len(levels)
    try:
        values = table.to_numpy(dtype=float)[_rows_for_levels(key, table, levels)]
    except (TypeError, ValueError) as error:
        raise OptionError(f"The contrasts of {key!r} must be numbers.") from error
    given = values.shape[1]
    with_intercept = np.column_stack([np.ones(k), values])
    if not (given and np.isfinite(values).all() and np.linalg.matrix_rank(with_intercept) > given):
        raise DataError(
            f"The contrasts of {key!r} must be 1 to {k - 1} columns that are independent of each "
            f"other and of the intercept over the levels in use: {listed(levels)}."
        )
    # R completes too few contrasts with columns orthogonal to them, and leaves those unnamed.
    filler = _with_exact_zeros(np.linalg.qr(with_intercept, mode="complete").Q[:, given + 1 :])
    suffixes = [str(j) for j in range(1, k)]
    if not isinstance(table.columns, pd.RangeIndex):
        suffixes[:given] = map(str, table.columns)
        if filler.shape[1] == 1:
            suffixes[-1] = ""
    rows = np.column_stack([values, filler]).tolist()
    return CustomContrast(tuple(suffixes), tuple(map(tuple, rows)))


def _rows_for_levels(key: str, table: pd.DataFrame, levels: tuple[str, ...]) -> list[int]:
    labels = [label_of(label) for label in table.index]
    if set(levels) <= set(labels) and len(set(labels)) == len(labels):
        return [labels.index(level) for level in levels]
    if table.index.equals(pd.RangeIndex(len(levels))):
        return list(range(len(levels)))
    raise DataError(
        f"The contrasts of {key!r} need one row for each of the levels {listed(levels)}, "
        f"but they have {len(labels)}: {listed(labels)}."
    )
