"""The pilot's estimates of the family's own parameters, each on an unbounded scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lmer2stan.transpiler import Bounds, Parameter

from ...maths.priors import stand_in

_STEP = 0.1  # Derivatives on the unbounded scale are differences over this step.
_WIDE = 2.0  # A prior of this width there only keeps an estimate from running away.


@dataclass
class Scalar:
    bounds: Bounds
    free: float
    prior_centre: float
    prior_width: float = _WIDE
    precision: float = 1.0

    @classmethod
    def of(cls, parameter: Parameter, first_guess: float) -> "Scalar":
        bounds = parameter.bounds
        found = cls(bounds, start := _unbounded(first_guess, bounds), start)
        if parameter.stated and not parameter.is_flat and not parameter.is_constant:
            rough = stand_in(parameter.prior)
            centre = rough.centre if bounds[0] is None else max(rough.centre, rough.scale)
            found.prior_centre = _unbounded(centre, bounds)
            width = rough.scale / found._slope(found.prior_centre)
            found.prior_width = width if width < 1 else _WIDE
        return found

    @property
    def value(self) -> float:
        return self._at(self.free)

    @property
    def variance(self) -> float:
        """It is that of the value's log if there is a lower bound, and else of the value."""
        return (
            self._slope(self.free) / (1 if self.bounds[0] is None else self.value)
        ) ** 2 / self.precision

    def improve(self, log_likelihood: Callable[[float], float]) -> None:
        """Takes one Newton step."""
        low, middle, high = (
            log_likelihood(self._at(free))
            - ((free - self.prior_centre) / self.prior_width) ** 2 / 2
            for free in self.free + _STEP * np.array([-1, 0, 1])
        )
        self.precision = max((2 * middle - low - high) / _STEP**2, 1.0)
        self.free += float(np.clip((high - low) / (2 * _STEP) / self.precision, -1, 1))

    def _at(self, free: float) -> float:
        lower, upper = self.bounds
        if lower is None:
            return free if upper is None else upper - float(np.exp(-free))
        return lower + float(
            np.exp(free) if upper is None else (upper - lower) / (1 + np.exp(-free))
        )

    def _slope(self, free: float) -> float:
        return (self._at(free + _STEP) - self._at(free - _STEP)) / (2 * _STEP)


def _unbounded(value: float, bounds: Bounds) -> float:
    """A value outside the bounds is first moved inside them."""
    lower, upper = bounds
    if lower is not None and upper is not None:
        share = float(np.clip((value - lower) / ((upper - lower) or 1), 0.02, 0.98))
        return float(np.log(share / (1 - share)))
    if lower is not None:
        return float(np.log(value - lower if value > lower else max(abs(lower), 1) / 10))
    if upper is not None:
        return -float(np.log(upper - value if value < upper else max(abs(upper), 1) / 10))
    return value
