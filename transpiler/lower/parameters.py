"""Declares parameters within their priors' bounds, and states those priors."""

from collections.abc import Sequence
from dataclasses import replace

from ..model import Parameter, Predictor
from ..priors import JointNormal, Prior, ThresholdNormal
from ..roles import ModelData, Sampled
from ..stan.tree import (
    REAL,
    Array,
    Constant,
    Expr,
    Global,
    Number,
    Statement,
    Tilde,
    call,
    column,
    let,
    lift,
    typed,
)
from ..stan.variables import CATEGORIES, N, P, X, data, statistic
from .context import Context

N_THRESHOLDS = CATEGORIES - 1
_COLUMN_MEANS = statistic(
    "mean_X",
    typed("row_vector", P),
    "The means of X's columns.",
    call("rep_row_vector", 1.0 / N, N) * X,
    role=ModelData.COLUMN_MEANS,
)


def declare(
    name: str, source: Parameter, role: Sampled, comment: str, size: Expr | None = None
) -> Global:
    lower, upper = source.bounds
    base, sizes = ("real", ()) if size is None else ("vector", (size,))
    return Global(name, "parameters", typed(base, *sizes, lower=lower, upper=upper), comment, role)


def declare_element(name: str, source: Parameter, role: Sampled, position: int) -> Global:
    return replace(declare(name, source, role, f"This is {source.name}."), position=position)


def declare_vector(
    body: list[Statement], whole: Global, sources: Sequence[Parameter]
) -> tuple[Expr, list[Expr]]:
    """The vector and its elements. Elements with different bounds are declared one by one."""
    if len({source.bounds for source in sources}) == 1:
        return whole, [whole[k + 1] for k in range(len(sources))]
    assert isinstance(whole.role, Sampled)
    prefix, separator, stem = whole.name.partition("_")
    elements: list[Expr] = [
        replace(
            declare_element(f"{prefix}{k + 1}{separator}{stem}", source, whole.role, k),
            owner=whole.owner,
        )
        for k, source in enumerate(sources)
    ]
    return let(body, typed("vector", *whole.type.sizes), whole.name, column(elements)), elements


def state_prior(context: Context, value: Expr, prior: Prior) -> list[Statement]:
    """A fast form reads the user's numbers as data, so that CmdStan compiles once for all."""
    stated = list(dict.fromkeys(p.stated for p in context.model.parameters if p.stated))
    if context.is_direct or prior not in stated:
        return prior.statements(value, list(map(lift, prior.arguments)))
    name, type_ = f"prior{stated.index(prior) + 1}", typed("vector", len(prior.arguments))
    numbers = statistic(name, type_, f"The arguments of {prior}.", column(prior.arguments))
    return prior.statements(value, [numbers[k + 1] for k in range(len(prior.arguments))])


def state_priors(
    context: Context, whole: Expr, elements: Sequence[Expr], sources: Sequence[Parameter]
) -> list[Statement]:
    """One statement serves for the whole vector if all its elements agree."""
    if len({source.prior.whole for source in sources}) == 1:
        return state_prior(context, whole, sources[0].prior.whole)
    pairs = zip(elements, sources, strict=True)
    return [line for value, source in pairs for line in state_prior(context, value, source.prior)]


def coefficient_priors(context: Context, beta: Expr, elements: Sequence[Expr]) -> list[Statement]:
    coefficients = context.model.coefficients
    if context.model.outline.columns is None and len(coefficients) > 1:
        elements = [beta[1], beta[2:]]
    if all(coefficient.stated for coefficient in coefficients):
        return state_priors(context, beta, elements, coefficients)
    pairs = zip(elements, coefficients, strict=True)
    stated = [line for x, c in pairs if c.stated for line in state_prior(context, x, c.stated)]
    joint = (_joint_prior(context, predictor, beta) for predictor in context.model.predictors)
    return stated + [line for lines in joint for line in lines]


def _joint_prior(context: Context, predictor: Predictor, beta: Expr) -> list[Statement]:
    """The default of a predictor's coefficients, given those that have priors of their own."""
    own = enumerate(predictor.coefficients, predictor.first_column + 1)
    if not (priors := {k: c.prior for k, c in own if isinstance(c.prior, JointNormal)}):
        return []
    sd, *constant = next(iter(priors.values())).arguments
    is_all = len(priors) == len(context.model.coefficients)
    size = P if is_all else Number(len(priors))
    design = X if constant else X - call("rep_matrix", _COLUMN_MEANS, N)
    columns = design if is_all else design[:, Array(tuple(map(Number, priors)))]
    comment = "The columns under the default prior, made orthogonal with unit root mean square."
    axes = statistic(
        "axes", typed("matrix", N, size), comment, columns * call("orthogonal_basis", columns)
    )
    comment = "The coefficients' default prior is independent along these rows."
    type_, value = typed("matrix", size, P), axes.T * design / N
    rows = statistic("prior_rows", type_, comment, value, role=ModelData.PRIOR_ROWS)
    centre: Expr = Number(0)
    if constant:
        comment = "The centre of the coefficients' prior along prior_rows."
        type_, value = typed("vector", size), axes.T * call("rep_vector", constant[0] / N, N)
        centre = statistic("prior_centre", type_, comment, value, role=ModelData.PRIOR_CENTRE)
    comment = "The log determinant of prior_rows on the coefficients that it covers."
    log_determinant = data("prior_log_det", REAL, comment, ModelData.PRIOR_LOG_DETERMINANT)
    return [Tilde(rows * beta, call("normal", centre, sd)), Constant(log_determinant)]


def threshold_priors(context: Context, thresholds: Expr, beta: Expr | None) -> list[Statement]:
    def centred(value: Expr, source: Parameter) -> Expr:
        follows_beta = isinstance(source.prior, ThresholdNormal)
        return value - _COLUMN_MEANS * beta if follows_beta and beta is not None else value

    sources = context.model.thresholds
    elements = [centred(thresholds[k + 1], source) for k, source in enumerate(sources)]
    return state_priors(context, centred(thresholds, sources[0]), elements, sources)


def auxiliary(context: Context) -> dict[str, Global]:
    """Those of the family's parameters that are one number for all rows."""
    comments = {own.name: own.comment for own in context.model.family.auxiliary}
    return {
        source.name: declare(source.name, source, Sampled.AUXILIARY, comments[source.name])
        for source in context.model.auxiliary
    }


def auxiliary_priors(context: Context) -> list[Statement]:
    pairs = zip(auxiliary(context).values(), context.model.auxiliary, strict=True)
    return [line for value, source in pairs for line in state_prior(context, value, source.prior)]
