"""The linear predictor, and each family's likelihood given it."""

from collections.abc import Callable
from dataclasses import replace

from ..model import GroupTerm
from ..stan.tree import (
    AddToTarget,
    Assign,
    Expr,
    Name,
    Statement,
    Step,
    Tilde,
    call,
    let,
    total,
    typed,
)
from .context import OFFSET, TRIALS, WEIGHTS, Context, N, P, X, count, data, derived, indexes
from .parameters import auxiliary

_WIDEST_UNROLLED = 4
_BEYOND_ANY_THRESHOLD = 1e10


def lower_likelihood(context: Context, beta: Expr | None, thresholds: Expr | None) -> Step:
    if context.model.prior_only:
        return Step("Likelihood", ())
    comment = "Likelihood"
    if context.plan.rows == "merged":
        comment += ". Observations with the same predictors and levels are summed into one"
        context = _as_counts(context)
    model = context.model
    addends = [] if beta is None else [_fixed_part(context, beta)]
    addends += [OFFSET] if model.outline.has_offset else []
    addends += [random_part(context, term) for term in model.terms]
    first, *others = addends or [call("zeros_vector", N)]
    body: list[Statement] = []
    eta = let(body, typed("vector", N), "eta", first)
    body += [Assign(eta, addend, "+=") for addend in others]
    if thresholds is None:
        body.append(_FAMILIES[model.family.name](context, eta, body))
    else:
        body.append(_cumulative(context, eta, thresholds, body))
    return Step(comment, tuple(body))


def _as_counts(context: Context) -> Context:
    """Merged binary rows have trials, and merged Poisson rows an exposure."""
    model, outline = context.model, context.model.outline
    if model.family.support == "successes":
        outline = replace(outline, has_trials=True)
    else:
        outline = replace(outline, has_offset=True)
    return replace(context, model=replace(model, outline=outline))


def _fixed_part(context: Context, beta: Expr) -> Expr:
    if context.plan.rows != "repeated":
        return X * beta
    n_distinct = count("distinct", "distinct rows of the fixed-effects design", "n_distinct_rows")
    distinct = data("X", typed("matrix", n_distinct, P), "those rows", "distinct_rows")
    row = data("row_of_X", indexes(N, n_distinct), "each observation's row of X", "row_of_X")
    return (distinct * beta)[row]


def random_part(context: Context, term: GroupTerm, has_ones: bool = True) -> Expr:
    b, level, Z = Name(term.output("b")), context.level(term), context.Z(term)
    if context.is_scalar(term):
        return b[level] if has_ones and term.source.intercept_only else Z[:, 1].times(b[level])
    if context.is_direct or term.width > _WIDEST_UNROLLED:
        return call("rows_dot_product", Z, b[level])
    columns = [Z[:, a].times(b[level, a]) for a in range(1, term.width + 1)]
    starts_with_ones = has_ones and term.source.effects.intercept
    return total([b[level, 1], *columns[1:]] if starts_with_ones else columns)


def _rows(body: list[Statement], name: str, value: Expr) -> Expr:
    """stanli evaluates a helper's argument anew at each use, unless it is a variable."""
    return let(body, typed("vector", N), name, value)


def _mean(context: Context, eta: Expr) -> Expr:
    link = context.model.family.link
    return eta if link == "identity" else call("exp" if link == "log" else "inv", eta)


def _log_mean(context: Context, eta: Expr) -> Expr:
    """Not a number where eta leaves the link's range, which makes the sampler turn back."""
    log = call("log", eta)
    by_link = {"log": eta, "identity": log, "sqrt": 2 * log, "inverse": -log}
    return by_link[context.model.family.link]


def _residual_sd(context: Context) -> Expr:
    sigma = auxiliary(context, "sigma")
    return sigma * call("inv_sqrt", WEIGHTS) if context.model.outline.has_weights else sigma


def _weighted_shape(context: Context) -> Expr:
    shape = auxiliary(context, "shape")
    return shape * WEIGHTS if context.model.outline.has_weights else shape


def _gaussian(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    return Tilde(context.y, call("normal", _mean(context, eta), _residual_sd(context)))


def _lognormal(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    if context.is_direct:
        return Tilde(context.y, call("lognormal", eta, _residual_sd(context)))
    log_y = derived("log_y", typed("vector", N), "", call("log", context.y))
    return Tilde(log_y, call("normal", eta, _residual_sd(context)))


def _student(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    nu = auxiliary(context, "nu")
    return Tilde(context.y, call("student_t", nu, _mean(context, eta), _residual_sd(context)))


def _binomial(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    link, has_trials = context.model.family.link, context.model.outline.has_trials
    if link in ("logit", "identity"):
        suffix = "_logit" if link == "logit" else ""
        if has_trials:
            return Tilde(context.y, call(f"binomial{suffix}", TRIALS, eta))
        return Tilde(context.y, call(f"bernoulli{suffix}", eta))
    y = context.real_y
    if link == "probit" and not has_trials:
        return AddToTarget(
            call("sum", call("log_Phi", _rows(body, "signed", (2 * y - 1).times(eta))))
        )
    log_success, log_failure = {
        "probit": (call("log_Phi", eta), call("log_Phi", _rows(body, "negated", -eta))),
        # The cap keeps 0 failures times an overflow from being NaN; any failure there is fatal.
        "cloglog": (call("log_inv_cloglog", eta), -call("exp", call("fmin", eta, 600))),
        "log": (eta, call("log1m_exp", eta)),
    }[link]
    failures = call("to_vector", TRIALS) - y if has_trials else 1 - y
    return AddToTarget(
        call("dot_product", y, log_success) + call("dot_product", failures, log_failure)
    )


def _poisson(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    log_mean = _log_mean(context, eta)
    if context.model.outline.has_weights:
        each = context.real_y.times(log_mean) - call("exp", log_mean)
        return AddToTarget(call("dot_product", WEIGHTS, each))
    return Tilde(context.y, call("poisson_log", log_mean))


def _negative_binomial(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    log_mean, shape = _log_mean(context, eta), auxiliary(context, "shape")
    if context.model.outline.has_weights:
        each = call("log_negative_binomial", context.real_y, log_mean, shape)
        return AddToTarget(call("dot_product", WEIGHTS, each))
    return Tilde(context.y, call("neg_binomial_2_log", log_mean, shape))


def _gamma(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    shape, inverse_mean = _weighted_shape(context), call("exp", -_log_mean(context, eta))
    is_vector = context.model.outline.has_weights
    rate = shape.times(inverse_mean) if is_vector else shape * inverse_mean
    return Tilde(context.y, call("gamma", shape, rate))


def _inverse_gaussian(context: Context, eta: Expr, body: list[Statement]) -> Statement:
    y, shape = context.y, auxiliary(context, "shape")
    misfit = call("square", y.times(call("exp", -_log_mean(context, eta))) - 1)
    precision = WEIGHTS.over(y) if context.model.outline.has_weights else call("inv", y)
    deviance = call("dot_product", precision, misfit)
    return AddToTarget(0.5 * (N * call("log", shape) - shape * deviance))


def _cumulative(context: Context, eta: Expr, thresholds: Expr, body: list[Statement]) -> Statement:
    is_logit, has_weights = context.model.family.link == "logit", context.model.outline.has_weights
    if is_logit and not has_weights:
        return Tilde(context.y, call("ordered_logistic", eta, thresholds))
    low = _rows(
        body, "low", call("append_row", -_BEYOND_ANY_THRESHOLD, thresholds)[context.y] - eta
    )
    high = _rows(
        body, "high", call("append_row", thresholds, _BEYOND_ANY_THRESHOLD)[context.y] - eta
    )
    each = call("log_logistic_between" if is_logit else "log_normal_between", low, high)
    return AddToTarget(call("dot_product", WEIGHTS, each) if has_weights else call("sum", each))


_FAMILIES: dict[str, Callable[[Context, Expr, list[Statement]], Statement]] = {
    "gaussian": _gaussian,
    "lognormal": _lognormal,
    "student": _student,
    "binomial": _binomial,
    "bernoulli": _binomial,
    "poisson": _poisson,
    "negative_binomial": _negative_binomial,
    "gamma": _gamma,
    "inverse_gaussian": _inverse_gaussian,
}
