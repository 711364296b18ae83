"""Prior distributions as users spell them."""

import math
import operator
import re

from lmer2stan.grammar import (
    Argument,
    Call,
    Chain,
    FormulaError,
    Name,
    Node,
    Number,
    Parenthesis,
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
        kinds.ConstantPrior,
    )
}
_ALIASES = {"lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}
_FUNCTIONS = {"log": math.log, "exp": math.exp, "sqrt": math.sqrt}
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
_ANY_SIGN = ("value", "location", "lower", "upper")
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
    if (node.function, node.arguments) == ("std_normal", ()):
        return kinds.Normal((0, 1))
    if (kind := DISTRIBUTIONS.get(_ALIASES.get(node.function, node.function))) is None:
        raise PriorError(
            f"{refusal} names no known distribution.{suggest(node.function, DISTRIBUTIONS)} "
            f"Choose from {', '.join(DISTRIBUTIONS)} and flat."
        )
    wanted = kind.argument_names
    try:
        values = [read_number(a.value) for a in node.arguments if a.name is None]
        if not len(values) == len(wanted) == len(node.arguments):
            raise ValueError
    except (ValueError, ArithmeticError) as error:
        hint = f" {error}" if str(error).startswith("Write") else ""
        raise PriorError(
            f"{refusal} needs plain finite numbers in this order: "
            f"{node.function}({', '.join(wanted)}).{hint}"
        ) from None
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


def read_number(node: Node) -> float:
    """A finite number, which may be written with arithmetic, as in log(300) or 0.5 / 3."""
    match node:
        case Number():
            value = float(node.value)
        case Parenthesis(inner):
            value = read_number(inner)
        case Unary("-" | "+" as sign, operand):
            value = read_number(operand) * (-1 if sign == "-" else 1)
        case Call(function, (Argument(None, operand),), None) if function in _FUNCTIONS:
            value = _FUNCTIONS[function](read_number(operand))
        case Chain(operands, operators) if set(operators) <= _OPERATORS.keys():
            value = read_number(operands[0])
            for symbol, operand in node.steps:
                value = _OPERATORS[symbol](value, read_number(operand))
            # Stan would round such a quotient towards zero, so a brms script may mean either.
            if "/" in operators and value % 1 and not re.search(r"[.a-z]", node.span.text):
                raise ValueError("Write a quotient as a decimal number, as 0.5 for 1 / 2.")
        case _:
            value = math.nan
    if not math.isfinite(value):
        raise ValueError
    return value
