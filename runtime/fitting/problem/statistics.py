"""Evaluates the Stan expressions that define the default priors' numbers, in numpy."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lmer2stan.transpiler import LINKS, QUANTILE_LINKS, tree

from ...maths.families.links import link_functions
from ...support.arrays import Floats


def evaluate(expression: tree.Expr, look_up: Callable[[tree.Global], Any]) -> Any:
    def value(node: tree.Expr) -> Any:
        match node:
            case tree.Number(number):
                return number
            case tree.Global():
                return look_up(node)
            case tree.Binary(sign, left, right):
                return _OPERATORS[sign.lstrip(".")](value(left), value(right))
            case tree.Negation(operand):
                return -value(operand)
            case tree.Index(container, (tree.Number(position),)):
                return value(container)[int(position) - 1]
            case tree.Index(container, (tree.Global() as rows,)):
                return value(container)[value(rows) - 1]
            case tree.Transpose(tree.Row(elements)):
                return np.array([value(element) for element in elements], dtype=float)
            case tree.Call(function, arguments):
                return _FUNCTIONS[function](*map(value, arguments))
        raise TypeError(node)

    return value(expression)


def _mean_squares(matrix: Floats) -> Floats:
    return np.asarray(np.einsum("na,na->a", matrix, matrix) / len(matrix))


def _root_mean_squares(matrix: Floats) -> Floats:
    squares = _mean_squares(matrix)
    return np.sqrt(np.where(squares > 0, squares, 1))


def category_counts(codes: Floats, weights: Floats | None) -> Floats:
    """Half a count is added, so that no share is 0 or 1."""
    return np.asarray(np.bincount(codes.astype(np.intp), weights) + 0.5, dtype=float)


def _cumulative_shares(y: Floats, weights: Floats, n_categories: int) -> Floats:
    counts = category_counts(y - 1, weights)
    return np.asarray(counts.cumsum()[:-1] / counts.sum())


def _matching_intercept(successes: float, trials: Floats, offset: Floats, link: int) -> float:
    mean = link_functions(QUANTILE_LINKS[link - 1]).mean
    low, high = -40 - offset.max(), 40 - offset.min()
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if trials @ mean(middle + offset) < successes else (low, middle)
    return float(low)


_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_LINK_FUNCTIONS = {link.name: link_functions(link).of_mean for link in LINKS}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "columns_dot_self": lambda matrix: len(matrix) * _mean_squares(matrix),
    "cumulative_shares": _cumulative_shares,
    "dot_product": np.dot,
    "exp": np.exp,
    "fmax": np.maximum,
    "inv": lambda x: 1 / x,
    "inv_Phi": _LINK_FUNCTIONS["probit"],
    "log": np.log,
    "log1m": lambda x: np.log1p(-x),
    "logit": _LINK_FUNCTIONS["logit"],
    "matching_intercept": _matching_intercept,
    "mean": np.mean,
    "min": np.min,
    "ones_vector": np.ones,
    "other_rows": lambda x: np.flatnonzero(x) + 1,
    "pow": np.power,
    "root_mean_squares": _root_mean_squares,
    "sd": lambda x: x.std(ddof=1) if len(x) > 1 else 0.0,
    "size": len,
    "sqrt": np.sqrt,
    "sum": np.sum,
    "to_vector": np.asarray,
}
