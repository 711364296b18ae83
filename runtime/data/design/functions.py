"""R's functions on numbers, and the table of all functions."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from lmer2stan.grammar import DataError, deparse

from ...support.arrays import Floats
from .arithmetic import MATHS, round_like_r
from .bases import BASES
from .coding import Constants
from .dates import as_date
from .factors import FACTOR_FUNCTIONS
from .invocation import Invocation, is_per_row
from .labels import NUMBER, row_name
from .suspect_text import is_quantity
from .values import (
    MISSING,
    Factor,
    Numbers,
    Value,
    Vector,
    as_factor,
    as_numbers,
    as_text,
    recode,
    text,
    uncoded,
)

_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1),
    "var": lambda x: np.var(x, ddof=1),
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "range": lambda x: [x.min(), x.max()],
}


def _maths(call: Invocation) -> Numbers:
    x = call.numbers("x")
    name = call.call.function
    if call.has("base"):
        base = float(call.scalar("base").values[0])
        if base not in (2, 10):
            return Numbers(np.log(x.values) / np.log(base), x.per_row)
        name = f"log{base:.0f}"
    return Numbers(MATHS[name](x.values), x.per_row)


def _round(call: Invocation) -> Numbers:
    x = call.numbers("x")
    return Numbers(round_like_r(x.values, call.whole("digits", 0, -15, 15)), x.per_row)


def _summary(call: Invocation) -> Numbers:
    def learn() -> Constants:
        x = call.numbers("x")
        if (missing := x.missing()).any() and not call.flag("na.rm"):
            raise DataError(
                f"{deparse(call.call)} meets a missing value in {row_name(missing.argmax())}. "
                "Add na.rm = TRUE to it."
            )
        values = x.values[~missing]
        if len(values) < 2:
            raise call.refusal("x", "at least two numbers")
        if call.call.function != "quantile":
            return Constants(tuple(np.ravel(_SUMMARIES[call.call.function](values)).tolist()))
        probabilities = call.constants("probs") if call.has("probs") else np.linspace(0, 1, 5)
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise call.refusal("probs", "between 0 and 1")
        return Constants(tuple(np.quantile(values, probabilities).tolist()))

    return Numbers(np.array(call.remember(learn).values), per_row=False)


def _extreme(call: Invocation) -> Numbers:
    operands = call.rest_as_numbers()
    per_row = is_per_row(call.call, *operands)
    choose = np.minimum if call.call.function == "pmin" else np.maximum
    return Numbers(reduce(choose, (operand.values for operand in operands)), per_row)


def _combine(call: Invocation) -> Vector:
    parts = call.rest()
    if len(parts) == 1:  # R users write c(scale(x)) to turn a matrix of one column into a vector.
        return parts[0]
    if any(part.per_row for part in parts):
        raise call.refusal("every argument", "a fixed value and not a column")
    numbers = [part for part in parts if isinstance(part, Numbers)]
    if len(numbers) == len(parts):
        values = np.concatenate([part.values for part in numbers])
        return Numbers(values, per_row=False, logical=all(part.logical for part in numbers))
    labels: list[str] = []
    codes = []
    for factor in map(as_factor, parts):
        codes.append(recode(factor.codes, range(len(labels), len(labels) + len(factor.levels))))
        labels += factor.levels
    return text(np.concatenate(codes), labels, per_row=False)


def _ifelse(call: Invocation) -> Vector:
    test, yes, no = call.numbers("test"), call.vector("yes"), call.vector("no")
    per_row = is_per_row(call.call, test, yes, no)
    if per_row and not test.per_row:
        raise call.refusal("test", "a condition on a column")
    if isinstance(yes, Numbers) and isinstance(no, Numbers):
        values = np.where(test.missing(), np.nan, np.where(test.values, yes.values, no.values))
        return Numbers(values, per_row, logical=yes.logical and no.logical)
    for parameter, branch in (("yes", yes), ("no", no)):
        if isinstance(branch, Factor) and branch.objection:
            raise DataError(branch.objection)
        if isinstance(branch, Factor) and not branch.is_text:
            # R would quietly use the factor's integer codes.
            raise call.refusal(parameter, "numbers or text: put as.character() around a factor")
    first = as_factor(yes)
    second = as_factor(no).with_first(first.levels)
    codes = np.where(test.missing(), MISSING, np.where(test.values, first.codes, second.codes))
    return text(codes, second.levels, per_row).without_unused()


def _as_numeric(call: Invocation) -> Numbers:
    x = call.vector("x")
    labels = x.labels if isinstance(x, Numbers) else x
    unit = labels.unit if labels and labels.unit != "codes" else None
    # Midnights without a zone are dates, unless the fitted data had other times of day too.
    is_date = isinstance(x, Numbers) and unit == "times"
    if fitted_unit := call.fitted_unit(None if is_date else unit):
        if labels is None or unit != fitted_unit:
            name = deparse(call.node("x"))
            raise DataError(f"{name} must hold {fitted_unit}, just as in the fitted data.")
        values = as_numbers(labels).values
    elif isinstance(x, Numbers):
        values = x.values
    elif x.is_text or x.unit == "codes":
        values = as_numbers(x).values
        for code, label in enumerate(x.levels if x.is_text else ()):
            if is_quantity(label) and not NUMBER.fullmatch(label):
                raise DataError(
                    f"{deparse(call.call)} would lose {label!r} in "
                    f"{row_name(np.argmax(x.codes == code))}. Make the column plain numbers first."
                )
    elif x.objection:
        raise DataError(x.objection)
    else:
        values = np.where(x.missing(), np.nan, call.with_fitted_levels("x", x).codes + 1.0)
    return Numbers(np.trunc(values) if call.call.function == "as.integer" else values, x.per_row)


def _as_vector(call: Invocation) -> Vector:
    x = uncoded(call.vector("x"))
    return x if isinstance(x, Numbers) else as_text(x)


def _is_na(call: Invocation) -> Numbers:
    x = call.vector("x")
    return Numbers(x.missing().astype(float), x.per_row, logical=True)


FUNCTIONS: dict[str, Callable[[Invocation], Value]] = {
    **dict.fromkeys(MATHS, _maths),
    **dict.fromkeys([*_SUMMARIES, "quantile"], _summary),
    **dict.fromkeys(["as.numeric", "as.double", "as.integer"], _as_numeric),
    **dict.fromkeys(["pmin", "pmax"], _extreme),
    **FACTOR_FUNCTIONS,
    **BASES,
    "I": lambda call: call.value("x"),
    "offset": lambda call: call.numbers("object"),
    "as.vector": _as_vector,
    "as.Date": as_date,
    "round": _round,
    "c": _combine,
    "ifelse": _ifelse,
    "is.na": _is_na,
}
