"""The plots. Importing this imports matplotlib."""

from collections.abc import Callable

from .canvas import Plot
from .chains import trace
from .checks import predictive
from .conditional import conditional, fixed_predictors
from .estimates import caterpillar, coefficients
from .updating import prior

__all__ = ["KINDS", "Plot", "fixed_predictors"]

KINDS: dict[str, Callable[..., Plot]] = {
    draw.__name__: draw
    for draw in (coefficients, caterpillar, trace, predictive, prior, conditional)
}
