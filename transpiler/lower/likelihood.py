"""The linear predictors, and the likelihood given them."""

from dataclasses import replace

from ..families import ResponseData, StanArguments, Support
from ..model import GroupEffects, Predictor, ResponseTerm
from ..roles import ModelData, RowData
from ..stan.names import of_family
from ..stan.tree import (
    REAL,
    Assign,
    Constant,
    Expr,
    Statement,
    Step,
    call,
    let,
    total,
    typed,
)
from ..stan.variables import (
    OFFSET,
    ROW_VALUES,
    TRIALS,
    WEIGHTS,
    N,
    P,
    X,
    count,
    data,
    indexes,
    offset_of,
)
from .context import Context
from .parameters import auxiliary
from .rows import add_rows

_WIDEST_WRITTEN_OUT = 4
LOG_CONSTANT = data(
    "log_constant",
    REAL,
    "The terms of the log likelihood that were lost in reducing the rows.",
    ModelData.LOST_LOG_LIKELIHOOD,
)


def lower_likelihood(
    context: Context, beta: Expr | None, thresholds: Expr | None
) -> tuple[Statement, ...]:
    if context.model.prior_only:
        return ()
    likelihood, comment = context.model.likelihood, "This is the likelihood."
    response, (mean, *others) = likelihood.response, likelihood.predictors
    body: list[Statement] = []
    if context.plan.rows == "merged":
        comment += " Observations with the same predictors and levels are summed into one row."
        response, mean = _summed(context, response, mean)
        body.append(Constant(LOG_CONSTANT))
    eta = _linear_predictor(context, mean, "eta", beta, body)
    values: dict[str, Expr] = {**auxiliary(context)}
    linear = {}
    for other in others:
        linear[other.name] = _linear_predictor(context, other, f"eta_{other.name}", beta, body)
        value = other.link.mean(linear[other.name])
        values[other.name] = let(body, ROW_VALUES, of_family(other.name), value)
    if ResponseTerm.PRECISIONS in likelihood.terms:
        for own in likelihood.family.auxiliary:
            values[own.name] = _with_precisions(values[own.name], own.weight_power)
    if ResponseTerm.STANDARD_ERRORS in likelihood.terms:
        values["sigma"] = _with_standard_errors(values.get("sigma"), body)
    if thresholds is not None:
        values["thresholds"] = thresholds
    given = StanArguments(response, eta, values, body, linear)
    add_rows(likelihood, given)
    return (Step(comment, tuple(body)),)


def _with_precisions(value: Expr, power: float) -> Expr:
    factors = {0: None, 1: WEIGHTS, -0.5: call("inv_sqrt", WEIGHTS)}
    return value if (factor := factors[power]) is None else value.times(factor)


def _with_standard_errors(sigma: Expr | None, body: list[Statement]) -> Expr:
    comment = "Each row's known standard error."
    se = data("se", typed("vector", N, lower=0), comment, RowData.STANDARD_ERRORS)
    if sigma is None:
        return se
    return let(
        body, ROW_VALUES, "total_sd", call("sqrt", call("square", sigma) + call("square", se))
    )


def _summed(
    context: Context, response: ResponseData, mean: Predictor
) -> tuple[ResponseData, Predictor]:
    """Summed successes have trials, and summed counts have an exposure."""
    if context.model.family.support is not Support.SUCCESSES:
        return response, replace(mean, has_offset=True)
    y = data("y", TRIALS.type, "Each row's number of successes.", RowData.RESPONSE)
    return replace(response, y=y, real_y=call("to_vector", y), trials=TRIALS), mean


def _linear_predictor(
    context: Context, predictor: Predictor, name: str, beta: Expr | None, body: list[Statement]
) -> Expr:
    addends = [_fixed_part(context, predictor, beta)] if beta and predictor.coefficients else []
    if predictor.has_offset:
        addends.append(OFFSET if name == "eta" else offset_of(predictor.name))
    feeding = (term for term in context.model.terms if predictor.name in term.feeds)
    addends += [random_part(context, term, predictor) for term in feeding]
    first, *others = addends or [call("zeros_vector", N)]
    eta = let(body, ROW_VALUES, name, first)
    body += [Assign(eta, addend, "+=") for addend in others]
    return eta


def _fixed_part(context: Context, predictor: Predictor, beta: Expr) -> Expr:
    def product(matrix: Expr) -> Expr:
        if len(context.model.predictors) == 1:
            return matrix * beta
        first, last = predictor.columns.start + 1, predictor.columns.stop
        return matrix[:, first:last] * beta[first:last]

    if context.plan.rows != "repeated":
        return product(X)
    n_distinct = count("distinct", "The number of distinct rows in X.", RowData.N_DISTINCT_ROWS)
    comment = "The distinct rows of the fixed effects' columns."
    distinct = data("X", typed("matrix", n_distinct, P), comment, RowData.DISTINCT_ROWS)
    row = data("row_of_X", indexes(N, n_distinct), "Each observation's row of X.", RowData.ROW_OF_X)
    return product(distinct)[row]


def random_part(
    context: Context, term: GroupEffects, predictor: Predictor, has_ones: bool = True
) -> Expr:
    """What a term adds to each row of a predictor. In rotated rows, no column is all ones."""
    b, level, Z = context.effects(term), context.level(term), context.Z(term)
    if context.is_scalar(term):
        return b[level] if has_ones and term.source.intercept_only else Z[:, 1].times(b[level])
    own = [a for a, name in enumerate(term.feeds, 1) if name == predictor.name]
    if len(own) == len(term.feeds) and (context.is_direct or len(own) > _WIDEST_WRITTEN_OUT):
        return call("rows_dot_product", Z, b[level])
    starts_with_ones = has_ones and term.source.effects.intercept
    return total([
        b[level, a] if a == 1 and starts_with_ones else Z[:, a].times(b[level, a]) for a in own
    ])  # fmt: skip
