"""Undoing the left side of a formula: from values of log(rt) to values of rt."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from lmer2stan.grammar import Call, Chain, Name, Node, Parenthesis, Unary, names_in, walk
from lmer2stan.transpiler import match_arguments

from ...data.design.arithmetic import ARITHMETIC, MATHS
from ...data.design.evaluator import Evaluator
from ...data.design.table import Table
from ...support.arrays import Floats, Indices

Evaluate = Callable[[Node], Floats]  # It evaluates the parts that do not contain the column.


class Growth(IntEnum):
    """This says what an inverse does to a normal variable."""

    LINEAR = 0
    SMOOTH = 1  # It has a mean.
    WILD = 2  # It has none, or is undefined for some values.


Step = tuple[Callable[[Any], Any], Growth]

_INVERSES: dict[str, Step] = {
    "log": (np.exp, Growth.SMOOTH),
    "log2": (np.exp2, Growth.SMOOTH),
    "log10": (partial(np.power, 10.0), Growth.SMOOTH),
    "log1p": (np.expm1, Growth.SMOOTH),
    "sqrt": (np.square, Growth.SMOOTH),
    "qlogis": (MATHS["plogis"], Growth.SMOOTH),
    "logit": (MATHS["plogis"], Growth.SMOOTH),
    "qnorm": (MATHS["pnorm"], Growth.SMOOTH),
    "asin": (np.sin, Growth.SMOOTH),
    "asinh": (np.sinh, Growth.SMOOTH),
    "atanh": (np.tanh, Growth.SMOOTH),
    "exp": (np.log, Growth.WILD),
    "expm1": (np.log1p, Growth.WILD),
    "plogis": (MATHS["qlogis"], Growth.WILD),
    "inv_logit": (MATHS["qlogis"], Growth.WILD),
    "Phi": (MATHS["qnorm"], Growth.WILD),
    "pnorm": (MATHS["qnorm"], Growth.WILD),
}
_OPPOSITES = {"+": "-", "-": "+", "*": "/", "/": "*"}


@dataclass(frozen=True)
class Inverse:
    steps: tuple[Step, ...]

    @property
    def growth(self) -> Growth:
        return max((growth for _, growth in self.steps), default=Growth.LINEAR)

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            for undo, _ in self.steps:
                values = undo(values)
        return values


def evaluator_on(table: Table, rows: Indices) -> Evaluate:
    """Evaluates at these rows, be the expression a column or a constant."""

    def evaluate(node: Node) -> Floats:
        # Adding a column of zeros turns a constant into a value per row, as the evaluator wants.
        zero = Name(max(table.names, key=len) + "_", span=node.span)
        padded = Table(
            table.select(set(names_in(node)) & set(table.names)).assign(**{zero.name: 0})
        )
        total = Chain((node, zero), ("+",), span=node.span)
        return Evaluator(padded, padded.names).numbers_by_row(total).values[rows]

    return evaluate


def invert(left: Node, column: str, evaluate: Evaluate) -> Inverse | None:
    """Finds the function from the left side's values back to the column's, if there is one."""
    if sum(isinstance(part, Name) and part.name == column for part in walk(left)) != 1:
        return None
    steps: list[Step] = []
    while not isinstance(left, Name):
        if (peeled := _peel(left, column, evaluate)) is None:
            return None
        left = peeled[0]
        steps += peeled[1]
    return Inverse(tuple(steps))


def _peel(node: Node, column: str, evaluate: Evaluate) -> tuple[Node, list[Step]] | None:
    """Returns the part of the node that contains the column, and the steps that lead back to it."""
    match node:
        case Parenthesis(inner) | Unary("+", inner):
            return inner, []
        case Unary("-", inner):
            return inner, [(np.negative, Growth.LINEAR)]
        case Call(function) if function == "I" or function in _INVERSES:
            arguments, _ = match_arguments(node)
            steps = [] if function == "I" else [_INVERSES[function]]
            if "base" in arguments:
                steps = [(partial(np.power, evaluate(arguments["base"])), Growth.SMOOTH)]
            return (arguments["x"], steps) if column in names_in(arguments["x"]) else None
        case Chain((*others, last), (*earlier, operator)) if operator in (*_OPPOSITES, "^"):
            first = Chain(tuple(others), tuple(earlier), span=node.span) if earlier else others[0]
            if column in names_in(first):
                return first, [_undo_on_the_left(operator, evaluate(last))]
            if operator != "^":
                return last, [_undo_on_the_right(operator, evaluate(first))]
    return None


def _undo_on_the_left(operator: str, other: Floats) -> Step:
    if operator != "^":
        return lambda values: ARITHMETIC[_OPPOSITES[operator]](values, other), Growth.LINEAR
    is_root = ((other > 0) & (1 / other % 1 == 0)).all()
    return lambda values: values ** (1 / other), Growth.SMOOTH if is_root else Growth.WILD


def _undo_on_the_right(operator: str, other: Floats) -> Step:
    if operator in "+*":
        return _undo_on_the_left(operator, other)
    return partial(ARITHMETIC[operator], other), Growth.WILD if operator == "/" else Growth.LINEAR
