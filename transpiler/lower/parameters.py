"""Declares parameters within their priors' bounds, and states those priors."""

from collections.abc import Callable
from dataclasses import dataclass

from ..distributions import Prior
from ..model import Quantity
from ..stan.tree import (
    AddToTarget,
    Call,
    Expr,
    Global,
    Number,
    Row,
    Source,
    Statement,
    Tilde,
    call,
    let,
    typed,
)
from . import defaults
from .context import CATEGORIES, Context


@dataclass(frozen=True)
class Parts:
    """What one piece of the model adds to each block of the program."""

    transformed: tuple[Statement, ...] = ()
    priors: tuple[Statement, ...] = ()
    generated: tuple[Statement, ...] = ()

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(
            self.transformed + other.transformed,
            self.priors + other.priors,
            self.generated + other.generated,
        )


def parameter(
    name: str,
    quantity: Quantity,
    source: Source,
    size: Expr | None = None,
    comment: str = "",
) -> Global:
    lower, upper = quantity.bounds
    shape = ("real", ()) if size is None else ("vector", (size,))
    type_ = typed(shape[0], *shape[1], lower=lower, upper=upper)
    bounded = Source(source.role, source.owner, source.position, lower, upper)
    return Global(name, "parameters", type_, comment, bounded)


def vector_parameter(
    body: list[Statement],
    prefix: str,
    quantities: tuple[Quantity, ...],
    source: Source,
    size: Expr,
    comment: str,
    stem: str = "",
) -> tuple[Expr, list[Expr]]:
    """A vector and its elements. Elements with different bounds are declared one by one."""
    suffix = f"_{stem}" if stem else ""
    if len({quantity.bounds for quantity in quantities}) == 1:
        whole: Expr = parameter(prefix + suffix, quantities[0], source, size, comment)
        return whole, [whole[k + 1] for k in range(len(quantities))]
    elements: list[Expr] = [
        parameter(f"{prefix}{k + 1}{suffix}", q, Source(source.role, source.owner, k), None, q.name)
        for k, q in enumerate(quantities)
    ]
    return let(body, typed("vector", size), prefix + suffix, Row(tuple(elements)).T), elements


def follows(context: Context, value: Expr, prior: Prior) -> list[Statement]:
    """Flat and uniform priors need no statement: the declared bounds are all there is to them."""
    if prior.name in ("flat", "uniform"):
        return []
    return [Tilde(value, call(prior.name, *prior_arguments(context, prior)))]


def prior_arguments(context: Context, prior: Prior) -> list[Expr]:
    """In a fast form they are data, so that CmdStan need not compile again for other numbers."""
    if context.is_direct:
        return [Number(value) for value in prior.arguments]
    priors = list(dict.fromkeys(q.prior for q in context.model.quantities if q.prior is not None))
    type_ = typed("vector", len(prior.arguments))
    source = Source("numbers", numbers=prior.arguments)
    numbers = Global(f"prior{priors.index(prior) + 1}", "data", type_, str(prior), source)
    return [numbers[k + 1] for k in range(len(prior.arguments))]


def vector_priors(
    context: Context,
    whole: Expr,
    elements: list[Expr],
    quantities: tuple[Quantity, ...],
    default: Callable[[Expr, int | None], list[Statement]],
) -> list[Statement]:
    """One statement if all agree. `default` gets a position, or None for the whole vector."""
    is_shared = len({quantity.prior for quantity in quantities}) == 1
    places: list[tuple[Expr, int | None]] = [(element, k) for k, element in enumerate(elements)]
    statements = []
    for value, position in [(whole, None)] if is_shared else places:
        prior = quantities[position or 0].prior
        statements += default(value, position) if prior is None else follows(context, value, prior)
    return statements


def coefficient_priors(context: Context, beta: Expr, elements: list[Expr]) -> list[Statement]:
    coefficients = context.model.coefficients
    statements = vector_priors(context, beta, elements, coefficients, lambda value, position: [])
    if positions := [k for k, c in enumerate(coefficients) if c.prior is None]:
        rows, centre, sd = defaults.coefficient_prior(context, positions)
        statements.append(Tilde(rows * beta, call("normal", centre, sd)))
    return statements


def threshold_priors(context: Context, thresholds: Expr, beta: Expr | None) -> list[Statement]:
    def default(value: Expr, position: int | None) -> list[Statement]:
        centres = defaults.threshold_centres(context)
        centre = centres if position is None else centres[position + 1]
        centred = value if beta is None else value - defaults.column_means(context) * beta
        return [Tilde(centred, call("normal", centre, defaults.SPREAD))]

    quantities = context.model.thresholds
    elements = [thresholds[k + 1] for k in range(len(quantities))]
    return vector_priors(context, thresholds, elements, quantities, default)


N_THRESHOLDS = CATEGORIES - 1
_AUXILIARY_COMMENTS = {"sigma": "residual sd", "shape": "", "nu": "degrees of freedom"}


def auxiliary(context: Context, name: str) -> Global:
    (quantity,) = (quantity for quantity in context.model.auxiliary if quantity.name == name)
    return parameter(name, quantity, Source(name), comment=_AUXILIARY_COMMENTS[name])


def auxiliary_priors(context: Context) -> list[Statement]:
    statements: list[Statement] = []
    for quantity in context.model.auxiliary:
        value = auxiliary(context, quantity.name)
        if quantity.prior is not None:
            statements += follows(context, value, quantity.prior)
        elif quantity.name == "sigma":
            statements.append(Tilde(value, half_t(defaults.sigma_scale(context))))
        elif quantity.name == "nu":
            statements.append(Tilde(value, call("gamma", 2, 0.1)))
        else:
            is_scaled = context.model.family.name == "inverse_gaussian"
            relative = value / defaults.mean_response(context) if is_scaled else value
            dispersion = call("exponential_lupdf", call("inv_sqrt", relative), 1)
            statements.append(AddToTarget(dispersion - 1.5 * call("log", value)))
    return statements


def half_t(scale: Expr) -> Call:
    return call("student_t", 3, 0, scale)
