"""Tail probabilities on the log scale, which keep their precision however small they are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma, log_logistic_cdf, log_normal_cdf

_ABOUT_TO_UNDERFLOW = 1e-280


class Tails(NamedTuple):
    """The log probabilities that a variable is at most a value, and that it is above it."""

    below: Floats
    above: Floats

    @property
    def mirrored(self) -> "Tails":
        return Tails(self.above, self.below)

    def moved(self, log_mass: Floats) -> "Tails":
        """Returns the tails once this mass has moved from above the value to below it."""
        above = self.above + log_one_minus_exp(log_mass - self.above)
        return Tails(np.logaddexp(self.below, log_mass), above)


def log_one_minus_exp(x: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.where(x < -1, np.log1p(-np.exp(np.minimum(x, 0))), np.log(-np.expm1(-np.abs(x))))


def log_between(low: Tails, high: Tails) -> Floats:
    """F(b) - F(a) is F(b) S(a) - F(a) S(b), and that cancels in neither tail."""
    larger = high.below + low.above
    return larger + log_one_minus_exp(low.below + high.above - larger)


def normal_tails(z: Floats) -> Tails:
    return Tails(log_normal_cdf(z), log_normal_cdf(-z))


def gamma_tails(x: Floats, shape: Floats | float) -> Tails:
    """Those of a gamma variable of rate 1. The far tails follow DLMF 8.5.1 and 8.5.3."""
    from scipy.special import gammainc, gammaincc, hyp1f1, hyperu

    def far_below(x: Floats, a: Floats) -> Floats:
        return np.asarray(a * np.log(x) - x - log_gamma(a + 1) + np.log(hyp1f1(1, a + 1, x)))

    def far_above(x: Floats, a: Floats) -> Floats:
        return np.asarray(a * np.log(x) - x - log_gamma(a) + np.log(hyperu(1, a + 1, x)))

    return Tails(
        _log(gammainc(shape, x), far_below, x, shape),
        _log(gammaincc(shape, x), far_above, x, shape),
    )


def beta_tails(logit: Floats, a: Floats | float, b: Floats | float) -> Tails:
    """Those of a beta variable at the value with this logit. The far tails follow DLMF 8.17.8."""
    from scipy.special import betainc, betaln, expit, hyp2f1

    def far(z: Floats, a: Floats, b: Floats) -> Floats:
        powers = a * log_logistic_cdf(z) + b * log_logistic_cdf(-z)
        return np.asarray(powers - betaln(a, b) + np.log(hyp2f1(a + b, 1, a + 1, expit(z)) / a))

    # Only the smaller tail is computed, since the value may round to 1 where its mirror does not.
    is_high = logit > np.log(a / b)
    z = np.where(is_high, -logit, logit)
    first, second = np.where(is_high, b, a), np.where(is_high, a, b)
    small = _log(betainc(first, second, expit(z)), far, z, first, second)
    large = log_one_minus_exp(small)
    return Tails(np.where(is_high, large, small), np.where(is_high, small, large))


def _log(probability: Any, far: Callable[..., Floats], *arguments: Floats | float) -> Floats:
    is_far = probability < _ABOUT_TO_UNDERFLOW
    result = np.log(np.where(is_far, 1, probability))
    if is_far.any():
        with np.errstate(divide="ignore"):
            result[is_far] = far(*(np.broadcast_to(x, is_far.shape)[is_far] for x in arguments))
    return np.asarray(result)
