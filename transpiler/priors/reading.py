"""Prior distributions as users spell them."""

import math

from lmer2stan.grammar import (
    Call,
    FormulaError,
    Name,
    Node,
    Number,
    PriorError,
    Unary,
    parse_expression,
    suggest,
)

from . import kinds
from .kinds import Prior

DISTRIBUTIONS: dict[str, type[Prior]] = {
    kind.name: kind
    for kind in (
        kinds.Normal,
        kinds.StudentT,
        kinds.Cauchy,
        kinds.DoubleExponential,
        kinds.Logistic,
        kinds.Uniform,
        kinds.Exponential,
        kinds.GammaPrior,
        kinds.InverseGamma,
        kinds.LognormalPrior,
        kinds.BetaPrior,
        kinds.Lkj,
    )
}
_ANY_SIGN = ("location", "lower", "upper")
_LARGEST_INTEGER = 2**31 - 1
# Squares of ratios of the arguments must not overflow.
_SMALLEST, _LARGEST = 1e-50, 1e50


def read_prior(key: str, text: object) -> Prior:
    refusal = f"The prior {text!r} for {key!r}"
    example = "Write a distribution with numbers, such as 'normal(0, 10)', or 'flat'."
    try:
        node = parse_expression(text) if isinstance(text, str) else None
    except FormulaError:
        node = None
    if isinstance(node, Name) and node.name == "flat":
        return kinds.Flat()
    if not isinstance(node, Call) or node.package:
        raise PriorError(f"{refusal} cannot be read. {example}")
    if node.function not in DISTRIBUTIONS:
        raise PriorError(
            f"{refusal} names no known distribution.{suggest(node.function, DISTRIBUTIONS)} "
            f"Choose from {', '.join(DISTRIBUTIONS)} and flat."
        )
    kind = DISTRIBUTIONS[node.function]
    wanted = kind.argument_names
    values = [_number(argument.value) for argument in node.arguments if argument.name is None]
    if not len(values) == len(wanted) == len(node.arguments) or not all(map(math.isfinite, values)):
        raise PriorError(
            f"{refusal} needs plain finite numbers in this order: "
            f"{node.function}({', '.join(wanted)})."
        )
    for role, value in zip(wanted, values, strict=True):
        if role not in _ANY_SIGN and value <= 0:
            raise PriorError(f"{refusal} needs a positive {role}.")
        if value and not _SMALLEST <= abs(value) <= _LARGEST:
            raise PriorError(
                f"{refusal} is too extreme to compute with: the size of its {role} must lie "
                f"between {_SMALLEST:g} and {_LARGEST:g}. For no information, write 'flat'."
            )
    if kind is kinds.Uniform and values[0] >= values[1]:
        raise PriorError(f"{refusal} needs its lower end below its upper end.")
    whole = (int(v) if v.is_integer() and abs(v) <= _LARGEST_INTEGER else v for v in values)
    return kind(tuple(whole))


def _number(node: Node) -> float:
    match node:
        case Number():
            return float(node.value)
        case Unary("-" | "+" as sign, operand):
            return _number(operand) * (-1 if sign == "-" else 1)
    return math.nan
