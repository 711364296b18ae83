"""The plots. Importing this imports matplotlib."""

from collections.abc import Callable

from .canvas import Plot
from .conditional import conditional
from .estimates import caterpillar, coefficients
from .predictive_check import predictive
from .prior_and_posterior import prior
from .traces import trace

KINDS: dict[str, Callable[..., Plot]] = {
    draw.__name__: draw
    for draw in (coefficients, caterpillar, trace, predictive, prior, conditional)
}
