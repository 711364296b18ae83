"""R's operators on values, missing ones included."""

import numpy as np

from lmer2stan.grammar import FormulaError, Node

from ...support.arrays import Indices
from .arithmetic import ARITHMETIC, RELATIONS
from .factors import crossed
from .invocation import is_per_row, require_numbers
from .values import Factor, Mask, Numbers, Vector, as_factor, uncoded

_LONGEST_SEQUENCE = 10_000


def apply_unary(operator: str, operand: Numbers) -> Numbers:
    if operator == "!":
        return _logical(operand.values == 0, operand.missing(), operand.per_row)
    return Numbers(-operand.values if operator == "-" else operand.values, operand.per_row)


def apply_binary(operator: str, left: Vector, right: Vector, nodes: tuple[Node, Node]) -> Vector:
    if isinstance(left, Numbers) or isinstance(right, Numbers):
        left, right = uncoded(left), uncoded(right)
    if operator == "%in%":
        return _membership(left, right, nodes[1])
    per_row = is_per_row(nodes[1], left, right)
    if operator == ":":
        return _colon(left, right, nodes[1])
    if operator in RELATIONS and (_by_label(left) or _by_label(right)):
        codes = _comparable_codes(operator, left, right, nodes)
        if codes is not None:
            return _logical(RELATIONS[operator](*codes), left.missing() | right.missing(), per_row)
    x, y = require_numbers(left, nodes[0]).values, require_numbers(right, nodes[1]).values
    if operator in ARITHMETIC:
        return Numbers(ARITHMETIC[operator](x, y), per_row)
    unknown = np.isnan(x) | np.isnan(y)
    if operator in RELATIONS:
        return _logical(RELATIONS[operator](x, y), unknown, per_row)
    # One known side can settle the answer: NA & FALSE is FALSE, and NA | TRUE is TRUE.
    if operator == "&":
        false = (x == 0) | (y == 0)
        return _logical(~false, unknown & ~false, per_row)
    true = (np.abs(x) > 0) | (np.abs(y) > 0)
    return _logical(true, unknown & ~true, per_row)


def _logical(truth: Mask, unknown: Mask, per_row: bool) -> Numbers:
    return Numbers(np.where(unknown, np.nan, truth), per_row, logical=True)


def _by_label(vector: Vector) -> bool:
    return isinstance(vector, Factor) and vector.objection is None


def _comparable_codes(
    operator: str, left: Vector, right: Vector, nodes: tuple[Node, Node]
) -> tuple[Indices, Indices] | None:
    """Code both sides by the same levels, or give None if one is text that should be numbers."""
    first, second = as_factor(left), as_factor(right)
    if operator in ("==", "!="):
        return first.codes, second.with_first(first.levels).codes
    if any(isinstance(side, Factor) and side.objection for side in (left, right)):
        return None
    if not (first.ordered or second.ordered):
        raise FormulaError(
            f"{operator} needs numbers or an ordered factor, and these are plain labels.",
            nodes[0].span.through(nodes[1].span),
        )
    scale, other, node = (first, second, nodes[1]) if first.ordered else (second, first, nodes[0])
    if not set(other.levels) <= set(scale.levels):
        raise FormulaError("This is not a level of the ordered factor.", node.span)
    return first.with_levels(scale.levels).codes, second.with_levels(scale.levels).codes


def _membership(left: Vector, right: Vector, node: Node) -> Numbers:
    if right.per_row:
        raise FormulaError('%in% needs fixed values on its right, such as c("a", "b").', node.span)
    if isinstance(left, Numbers) and isinstance(right, Numbers):
        found = np.isin(left.values, right.values)
    else:
        found = ~as_factor(left).with_levels(as_factor(right).levels).missing()
    found |= left.missing() & right.missing().any()
    return Numbers(found.astype(float), left.per_row, logical=True)


def _colon(left: Vector, right: Vector, node: Node) -> Vector:
    if isinstance(left, Factor) and isinstance(right, Factor) and left.per_row and right.per_row:
        return crossed([left, right], node, separator=":", first_slowest=True, drop=False)
    if isinstance(left, Numbers) and isinstance(right, Numbers):
        is_scalar = not (left.per_row or right.per_row) and len(left) == len(right) == 1
        if is_scalar and abs(distance := right.values[0] - left.values[0]) < _LONGEST_SEQUENCE:
            steps = np.arange(int(abs(distance) + 1e-10) + 1)
            return Numbers(left.values[0] + np.sign(distance) * steps, per_row=False)
    raise FormulaError(
        "Inside a call, : joins two factors or makes a short sequence such as 1:3. "
        "Write * for a product.",
        node.span,
    )
