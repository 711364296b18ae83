"""R's arithmetic on arrays of floats. Callers silence numpy's warnings and look at the result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...support.arrays import Floats


def _plogis(x: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -x))


def _qlogis(p: Floats) -> Floats:
    return np.log(p) - np.log1p(-p)


def _pnorm(x: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(x)


def _qnorm(p: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(p)


def _whole_quotient(x: Floats, y: Floats) -> Floats:
    return np.where(np.isfinite(x) & (y != 0), np.floor_divide(x, y), x / y)


def round_like_r(x: Floats, digits: int) -> Floats:
    """The nearer candidate as floats measure it, and the even one on a tie: 0.15 gives 0.1."""
    scale = 10.0**digits
    below = np.floor(x * scale)
    down, up = below / scale, np.ceil(x * scale) / scale
    return np.where((x - down < up - x) | ((x - down == up - x) & (below % 2 == 0)), down, up)


ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": _whole_quotient,
}
RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
MATHS: dict[str, Callable[[Any], Any]] = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "plogis": _plogis,
    "qlogis": _qlogis,
    "pnorm": _pnorm,
    "qnorm": _qnorm,
    "inv_logit": _plogis,
    "logit": _qlogis,
    "Phi": _pnorm,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}
