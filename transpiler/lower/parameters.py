"""Declares parameters within their priors' bounds, and states those priors."""

from collections.abc import Sequence
from dataclasses import replace

from ..families import Auxiliary
from ..model import Parameter, Predictor
from ..priors import Prior
from ..roles import ModelData, Sampled
from ..stan.tree import (
    REAL,
    Array,
    Constant,
    Expr,
    Global,
    Name,
    Number,
    Statement,
    Step,
    Tilde,
    call,
    column,
    let,
    lift,
    typed,
)
from ..stan.variables import CATEGORIES, N, P, X, data, statistic
from .context import Context, Parts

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


def known_value(source: Parameter) -> Expr | None:
    return Number(float(source.prior.numbers[0])) if source.is_constant else None


def declare_element(
    name: str, source: Parameter, role: Sampled, position: int, owner: str = ""
) -> Expr:
    declared = declare(name, source, role, f"This is {source.name}.")
    return known_value(source) or replace(declared, position=position, owner=owner)


def declare_whole(
    body: list[Statement], whole: Global, sources: Sequence[Parameter]
) -> tuple[Expr, list[Expr]]:
    """A number or a vector, and its elements. Those that differ in bounds are declared singly."""
    if len({source.bounds for source in sources}) == 1 and not sources[0].is_constant:
        return whole, [whole[k + 1] for k in range(len(sources))]
    assert isinstance(whole.role, Sampled)
    prefix, separator, stem = whole.name.partition("_")
    elements = [
        declare_element(f"{prefix}{k + 1}{separator}{stem}", source, whole.role, k, whole.owner)
        for k, source in enumerate(sources)
    ]
    type_ = replace(whole.type, lower=None, upper=None)
    if len(sources) == 1 and type_.sizes:
        return let(body, type_, whole.name, call("rep_vector", elements[0], *type_.sizes)), elements
    return let(body, type_, whole.name, column(elements) if type_.sizes else elements[0]), elements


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
    model, coefficients = context.model, context.model.coefficients
    if model.outline.columns is None and len(coefficients) > 1:
        elements = [beta[1], beta[2:]]
    if len({c.prior for c in coefficients}) == 1 and not any(c.is_centred for c in coefficients):
        shared = coefficients[0].stated
        return state_prior(context, beta, shared) if shared else _joint_prior(context, beta)
    statements = []
    for value, source in zip(elements, coefficients, strict=True):
        if source.is_centred:
            value = _at_means(context, model.predictor_of(source), beta)
        statements += state_prior(context, value, source.stated) if source.stated else []
    return statements + _joint_prior(context, beta)


def _at_means(context: Context, predictor: Predictor, beta: Expr) -> Expr:
    """The fixed part of a predictor at the means of its columns."""
    if len(context.model.predictors) == 1:
        return _COLUMN_MEANS * beta
    own = slice(predictor.columns.start + 1, predictor.columns.stop)
    return _COLUMN_MEANS[own] * beta[own]


def _joint_prior(context: Context, beta: Expr) -> list[Statement]:
    """The default of the coefficients, given those that have priors of their own."""
    model = context.model
    positions = [k for k, c in enumerate(model.coefficients, 1) if not c.stated]
    if not positions:
        return []
    sd, *constant = model.coefficients[0].default.arguments
    is_all = len(positions) == len(model.coefficients)
    size = P if is_all else Number(len(positions))
    design = X if constant else X - call("rep_matrix", _COLUMN_MEANS, N)
    columns = design if is_all else design[:, Array(tuple(map(Number, positions)))]
    comment = "The columns under the default prior, made orthogonal with unit root mean square."
    axes = statistic(
        "axes", typed("matrix", N, size), comment, columns * call("orthogonal_basis", columns)
    )
    comment = "The coefficients' default prior is independent along these rows."
    type_, value = typed("matrix", size, P), axes.T * design / N
    rows = statistic("prior_rows", type_, comment, value, role=ModelData.PRIOR_ROWS)
    comment = "The centre of the coefficients' prior along prior_rows."
    type_, value = (
        typed("vector", size),
        axes.T * call("rep_vector", lift(constant[0] if constant else 0) / N, N),
    )
    centre = statistic("prior_centre", type_, comment, value, role=ModelData.PRIOR_CENTRE)
    if len(model.predictors) > 1 or any(c.is_centred for c in model.coefficients):
        # The runtime then works them out, predictor by predictor.
        rows, centre = (replace(item, home="data") for item in (rows, centre))
    mean = centre if constant or len(model.predictors) > 1 else Number(0)
    comment = "The log determinant of prior_rows on the coefficients that it covers."
    log_determinant = data("prior_log_det", REAL, comment, ModelData.PRIOR_LOG_DETERMINANT)
    return [Tilde(rows * beta, call("normal", mean, sd)), Constant(log_determinant)]


def threshold_priors(context: Context, thresholds: Expr, beta: Expr | None) -> list[Statement]:
    mean, sources = context.model.predictors[0], context.model.thresholds

    def centred(value: Expr, source: Parameter) -> Expr:
        if beta is None or not (source.is_centred and mean.coefficients):
            return value
        return value - _at_means(context, mean, beta)

    elements = [centred(thresholds[k + 1], source) for k, source in enumerate(sources)]
    return state_priors(context, centred(thresholds, sources[0]), elements, sources)


def auxiliary(context: Context) -> dict[str, Expr]:
    """Those of the family's parameters that are one number for all rows."""
    kinds = {own.name: own for own in context.model.family.auxiliary}
    return {p.name: _declare_scalar(context, p, kinds[p.name]) for p in context.model.auxiliary}


def _declare_scalar(context: Context, source: Parameter, kind: Auxiliary) -> Expr:
    if source.is_constant:
        return Name(source.variable, REAL)
    declared = declare(source.variable, source, Sampled.AUXILIARY, kind.comment)
    if not kind.is_below_response:
        return declared
    # The bound stays out of a fast form's text, so that CmdStan compiles once for all data.
    value: Expr = call("min", context.model.likelihood.response.y)
    if (upper := declared.type.upper) is not None:
        value = call("fmin", value, upper) if context.model.outline.columns is None else upper
    comment = f"The upper bound of {source.name}, which is at most the smallest response."
    highest = statistic(f"highest_{source.name}", REAL, comment, value)
    return replace(declared, type=replace(declared.type, upper=highest))


def auxiliary_parts(context: Context) -> Parts:
    constants: list[Statement] = []
    priors: list[Statement] = []
    for value, source in zip(auxiliary(context).values(), context.model.auxiliary, strict=True):
        priors += state_prior(context, value, source.prior)
        if source.is_constant:
            let(constants, REAL, source.variable, known_value(source))
    return Parts((Step("These are held constant.", tuple(constants)),), tuple(priors))
