"""Arithmetic and conditions on the parameters, evaluated draw by draw."""

from collections.abc import Callable, Collection, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from lmer2stan.grammar import (
    COMPARISONS,
    Call,
    Chain,
    FormulaError,
    Name,
    Node,
    Number,
    Parenthesis,
    Unary,
    deparse,
    parse_expression,
    suggest,
)

from ..data.design.arithmetic import ARITHMETIC, MATHS, RELATIONS

_LOGIC: dict[str, Callable[[Any, Any], Any]] = {
    "&": np.logical_and,
    "&&": np.logical_and,
    "|": np.logical_or,
    "||": np.logical_or,
}
_OF_SEVERAL: dict[str, Callable[[Any, Any], Any]] = {"pmin": np.minimum, "pmax": np.maximum}
_BESIDE_ZERO = 1e-100  # Its square is still above zero.
_NO_POINT_MASS = (
    "The model gives any exact value a probability of 0, whatever the data say. Ask about a "
    "range, as in 'abs(x) < 0.1', or weigh a coefficient against zero with bayes_factor()."
)


def evaluate(expression: str, parameters: Mapping[str, Any]) -> Any:
    """Returns (chains, draws), of booleans for a condition and otherwise of numbers."""
    if isinstance(expression, str) and expression in parameters:
        return parameters[expression].copy()
    node = parse_expression(expression)
    with np.errstate(all="ignore"):
        value = _value(node, parameters)
    return np.broadcast_to(value, next(iter(parameters.values())).shape).copy()


def probability(condition: str, parameters: Mapping[str, Any], sds: Collection[str]) -> float:
    """Returns the share of the draws in which the condition holds."""
    holds = evaluate(condition, parameters)
    if holds.dtype != bool:
        raise FormulaError(f"{condition!r} is no condition. Compare it, as in 'Days > 0'.")
    if holds.all() or not holds.any():
        one_draw = {name: np.full(3, draws.flat[0]) for name, draws in parameters.items()}
        for name in parameters:
            # Conditions such as `abs(x) > 0` and `sd > 0` single out zero without saying `==`.
            values = [0, _BESIDE_ZERO, _BESIDE_ZERO if name in sds else -_BESIDE_ZERO]
            try:
                at_zero, *beside = evaluate(condition, one_draw | {name: np.array(values)})
            except FormulaError:  # The condition is undefined there.
                continue
            if at_zero not in beside and at_zero != holds.flat[0]:
                raise FormulaError(f"This asks whether {name} is exactly 0. {_NO_POINT_MASS}")
    return float(holds.mean())


def _value(node: Node, parameters: Mapping[str, Any]) -> Any:
    # `(Intercept)`, `factor(period)2` and `a:b` are names even where they parse as something else.
    for spelling in (node.name, f"`{node.name}`") if isinstance(node, Name) else (deparse(node),):
        if spelling in parameters and not isinstance(node, Number):
            if isinstance(node, Name) and {node.name, f"`{node.name}`"} <= parameters.keys():
                spelling = node.span.text if node.span.text in parameters else spelling
            return parameters[spelling]
    match node:
        case Number():
            return np.float64(node.value)
        case Name(name):
            raise FormulaError(
                f"There is no parameter {name!r}.{suggest(name, parameters)} Inside arithmetic, "
                "a name with punctuation needs backticks.",
                node.span,
            )
        case Parenthesis(inner):
            return _value(inner, parameters)
        case Unary("!", operand):
            return ~_condition(operand, parameters)
        case Unary("-" | "+" as sign, operand):
            return (-1 if sign == "-" else 1) * _number(operand, parameters)
        case Chain():
            return _chain(node, parameters)
        case Call(function, arguments) if all(argument.name is None for argument in arguments):
            values = [_number(argument.value, parameters) for argument in arguments]
            if function in MATHS and len(values) == 1:
                return MATHS[function](values[0])
            if function in _OF_SEVERAL and values:
                return reduce(_OF_SEVERAL[function], values)
    raise FormulaError(
        "This is no parameter, and no arithmetic on parameters. A name with punctuation needs "
        f"backticks.{suggest(deparse(node), parameters)}",
        node.span,
    )


def _chain(node: Chain, parameters: Mapping[str, Any]) -> Any:
    first = node.operators[0]
    if first in COMPARISONS:
        values = [_number(operand, parameters) for operand in node.operands]
        if any(np.isnan(value).any() for value in values):
            raise FormulaError(
                "In some draws this compares something that is not a number.", node.span
            )
        pairs = list(zip(node.operators, pairwise(values), strict=True))
        if any(operator in ("==", "!=") and _never_meet(*pair) for operator, pair in pairs):
            raise FormulaError(_NO_POINT_MASS, node.span)
        return reduce(np.logical_and, (RELATIONS[operator](*pair) for operator, pair in pairs))
    table, operand_value = (_LOGIC, _condition) if first in _LOGIC else (ARITHMETIC, _number)
    if unknown := [operator for operator in node.operators if operator not in table]:
        raise FormulaError(
            f"{unknown[0]} is no arithmetic, and this is no parameter's name."
            f"{suggest(deparse(node), parameters)}",
            node.span,
        )
    value = operand_value(node.operands[0], parameters)
    for operator, operand in node.steps:
        value = table[operator](value, operand_value(operand, parameters))
    return value


def _never_meet(left: Any, right: Any) -> bool:
    """They never do if their gap is continuous. Signs, rounded numbers and maxima can be equal."""
    gaps = left - right
    return bool(np.all(gaps != 0) and len(np.unique(gaps)) > gaps.size / 2)


def _number(node: Node, parameters: Mapping[str, Any]) -> Any:
    return np.asarray(_value(node, parameters), dtype=float)


def _condition(node: Node, parameters: Mapping[str, Any]) -> Any:
    value = _value(node, parameters)
    if value.dtype != bool:
        raise FormulaError("This needs a condition, such as Days > 0.", node.span)
    return value
