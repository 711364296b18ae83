"""The left of the formula as its family needs it, or a refusal that names the first bad row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmer2stan.grammar import Call, DataError, FormulaError
from lmer2stan.transpiler import Family, Formula, Support, Variable

from ...support.arrays import Floats
from .invocation import require_numbers, require_vector
from .labels import NUMBER, listed
from .order import category_scores, declared_places, is_merely_alphabetical
from .rows import Rows
from .suspect_text import refuse_placeholders
from .values import Factor, Numbers, Value, Vector, as_factor

# Stan's integers have 32 bits.
MAX_COUNT = 2**31 - 1
MAX_CATEGORIES = 200
# R's glm() lets this distance from a whole count pass.
_ROUNDED = 1.001e-3
_FLOAT_NOISE = 1e-7


@dataclass(frozen=True, eq=False)
class Response:
    values: Floats
    trials: Floats | None = None
    weights: Floats | None = None
    categories: tuple[str, ...] | None = None
    scores: tuple[float, ...] | None = None
    notes: tuple[str, ...] = ()


def response_variables(formula: Formula, family: Family) -> list[Variable]:
    """The response alone, or with cbind() its successes and its failures."""
    left = formula.response.expression
    if (trials := formula.additions.trials) and family.support is not Support.SUCCESSES:
        reason = f'trials() needs family="binomial", not "{family.name}".'
        raise FormulaError(reason, trials.expression.span)
    if not (formula.has_failures and isinstance(left, Call)):
        return [formula.response]
    if family.support is not Support.SUCCESSES:
        reason = f'cbind(successes, failures) needs family="binomial", not "{family.name}".'
        raise FormulaError(reason, left.span)
    return [Variable.of(argument.value) for argument in left.arguments]


def failures_of(
    successes: tuple[Variable, Value], trials: tuple[Variable, Value], rows: Rows
) -> tuple[Variable, Value]:
    """Make of `k | trials(n)` the second column of `cbind(k, n - k)`."""
    k, n = (
        whole_counts(
            v.name, _finite_numbers(v, value, rows), rows, "Successes and trials are counts"
        )
        for v, value in (successes, trials)
    )
    name, total = successes[0].name, trials[0].name
    rows.refuse(k > n, f"The response {name}", k, f"It cannot exceed the trials, {total}.")
    return replace(trials[0], name=f"{total} - {name}"), Numbers(n - k)


def _finite_numbers(variable: Variable, value: Value, rows: Rows) -> Floats:
    rows.refuse_infinite(variable.name, value)
    return require_numbers(value, variable.expression).values


def read_response(
    parts: Sequence[tuple[Variable, Value]], weights: Floats | None, family: Family, rows: Rows
) -> Response:
    for variable, value in parts:
        if isinstance(value, Factor) and value.objection:
            raise DataError(value.objection)
        refuse_placeholders(variable.name, value, rows, is_group=False)
        rows.refuse_infinite(f"The response {variable.name}", value)
    if family.support is Support.SUCCESSES:
        return _binomial(parts, weights, family, rows)
    [(variable, value)] = parts
    name = f"The response {variable.name}"
    if family.support in (Support.ORDINAL, Support.UNORDERED):
        vector = require_vector(value, variable.expression)
        return replace(_categories(name, vector, family.has_thresholds, rows), weights=weights)
    if isinstance(value, Factor) and value.unit != "codes":
        raise DataError(
            f"{name} holds labels, such as {value.levels[value.codes[0]]!r}, and the {family.name} "
            "family needs numbers. Labels suit the binomial family if there are two, the "
            "cumulative if they are ordered, and otherwise the categorical."
        )
    y = require_numbers(value, variable.expression).values
    if family.support is Support.COUNT:
        rule = f"The {family.name} family needs counts"
        return Response(whole_counts(name, y, rows, rule), weights=weights)
    _refuse_outside(name, y, family, rows)
    return Response(y.copy(), weights=weights)


def _refuse_outside(name: str, y: Floats, family: Family, rows: Rows) -> None:
    lower, upper = family.support.mean_range
    if lower is None:
        return
    is_inside = (y > lower) & (y < (upper or np.inf)) | np.isin(y, family.point_masses)
    ends = ["of at least 0" if 0 in family.point_masses else "above 0"]
    if upper is not None:
        ends.append("at most 1" if 1 in family.point_masses else "below 1")
    rule = f"The {family.name} family needs values {' and '.join(ends)}."
    if upper is not None and ((y >= 0) & (y <= 1)).all():
        rule += " For 0 and 1 themselves, use ordbeta or zero_one_inflated_beta."
    rows.refuse(~is_inside, name, y, rule)


def whole_counts(
    name: str, values: Floats, rows: Rows, rule: str, tolerance: float | Floats = _FLOAT_NOISE
) -> Floats:
    whole = np.rint(values)
    is_bad = (np.abs(values - whole) > tolerance) | (whole < 0) | (whole > MAX_COUNT)
    rows.refuse(is_bad, name, values, f"{rule}: whole numbers from 0 to {MAX_COUNT:,}.")
    return whole + 0.0


def _binomial(
    parts: Sequence[tuple[Variable, Value]], weights: Floats | None, family: Family, rows: Rows
) -> Response:
    variable, value = parts[0]
    name = f"The response {variable.name}"
    notes: tuple[str, ...] = ()
    if len(parts) == 2 and weights is not None and not family.splits_into_trials:
        raise DataError(
            f"In the {family.name} family, weights cannot multiply the counts in cbind(). To count "
            "a row several times, write successes | trials(n) + weights(w)."
        )
    if len(parts) == 2:
        successes, failures = (_weighted_counts(*part, weights, rows) for part in parts)
        trials = successes + failures
    else:
        if isinstance(value, Factor) and not (value.unit == "codes" and _spells_numbers(value)):
            share, notes = _success_by_level(variable.name, value.without_unused())
        else:
            share = require_numbers(value, variable.expression).values
        way_out = "Write cbind(successes, failures), or give a proportion its trials as weights."
        is_bad = (share != 0) & (share != 1) if weights is None else (share < 0) | (share > 1)
        rows.refuse(is_bad, name, share, f"A binomial response is 0 or 1. {way_out}")
        trials = np.ones(len(share)) if weights is None else weights
        trials = whole_counts("The weight", trials, rows, "Binomial weights are numbers of trials")
        rule, error = "That is the number of successes", _rounding_error(share, trials)
        successes = whole_counts(f"{name} times its weight", share * trials, rows, rule, error)
    most = family.most_trials or MAX_COUNT
    rule = 'For more than one, use family="binomial".' if most == 1 else f"The limit is {most:,}."
    rows.refuse(trials > most, "The number of trials", trials, rule)
    if most == 1:
        rows.refuse(trials == 0, "The number of trials", trials, "Remove such rows.")
    if not trials.any():
        raise DataError("No row has any trials.")
    if trials.max() == 1 and not family.splits_into_trials:
        raise DataError(
            f"No row has more than one trial, so the {family.name} family cannot tell its own "
            'parameter from the mean. Use family="bernoulli", or give the numbers of trials.'
        )
    return Response(successes, trials, notes=notes)


def _spells_numbers(factor: Factor) -> bool:
    return all(map(NUMBER.fullmatch, factor.levels))


def _rounding_error(share: Floats, trials: Floats) -> Floats:
    """How far from a count the successes may be, given how few decimals the proportions have."""
    decimals = next((d for d in range(2, 7) if np.allclose(share.round(d), share, 0, 1e-7)), 7)
    error = trials * 0.5001 * 10.0**-decimals
    # From half a success up, more than one count would round to the same proportion.
    return np.maximum(np.where(error < 0.5, error, 0), _ROUNDED)


def _weighted_counts(
    variable: Variable, value: Value, weights: Floats | None, rows: Rows
) -> Floats:
    rule = "cbind() takes counts of successes and of failures"
    values = require_numbers(value, variable.expression).values
    counts = whole_counts(variable.name, values, rows, rule)
    if weights is None:
        return counts
    rule = "Weights multiply the counts in cbind(), which must remain counts"
    return whole_counts(f"{variable.name} times its weight", counts * weights, rows, rule)


def _success_by_level(name: str, factor: Factor) -> tuple[Floats, tuple[str, ...]]:
    failure, *successes = map(repr, factor.levels)
    if not successes:
        raise DataError(
            f"The response {name} is {failure} in every row, so nothing says whether that is a "
            "success. Code it as 0 or 1."
        )
    if factor.is_text and len(successes) > 1:
        raise DataError(
            f"The response {name} has more than two values: {listed([failure, *successes])}. "
            f"Say which is a success, as in {name} == {successes[-1]} ~ ..."
        )
    note = f"In {name}, {listed(successes)} counts as success and {failure} as failure."
    return (factor.codes > 0).astype(float), (note,)


def _categories(name: str, vector: Vector, are_ordered: bool, rows: Rows) -> Response:
    factor = as_factor(vector).without_unused()
    if isinstance(vector, Numbers):
        rule = "Categories are whole numbers or a factor."
        rows.refuse(vector.values % 1 != 0, name, vector.values, rule)
    elif are_ordered and (
        (vector.is_text and len(factor.levels) > 2) or is_merely_alphabetical(factor)
    ):
        raise DataError(
            f"{name} has its labels in alphabetical order, {listed(factor.levels)}, which does not "
            "say how they are ordered. List them from the lowest, as in "
            'ordered(y, levels = c("low", "mid", "high")).'
        )
    if not 2 <= len(factor.levels) <= MAX_CATEGORIES:
        raise DataError(
            f"{name} must have 2 to {MAX_CATEGORIES} categories, and has {len(factor.levels):,}."
        )
    notes = (f"{name} is ordered {' < '.join(factor.levels)}.",)
    if not are_ordered:
        notes = (f"{name} has {factor.levels[0]!r} as its reference category.",)
    return Response(
        factor.codes.astype(float),
        categories=factor.levels,
        scores=tuple(category_scores(factor.levels, declared_places(factor)).tolist()),
        notes=notes if isinstance(vector, Factor) else (),
    )
