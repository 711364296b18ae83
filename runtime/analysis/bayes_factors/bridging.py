"""Averages of draws on the log scale, and bridge sampling, with their Monte Carlo errors."""

from dataclasses import dataclass

import numpy as np

from ...maths.special import log_mean_exp, log_sum_exp
from ...support.arrays import Floats

_BATCHES = 64
_FEWEST_SHARED = 100  # With fewer draws in the overlap, a bridge's error cannot be estimated.


@dataclass(frozen=True)
class Estimate:
    """A positive number as its log, with the Monte Carlo variance of that log."""

    log: float
    variance: float

    def __mul__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.log + other.log, self.variance + other.variance)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.log - other.log, self.variance + other.variance)

    @property
    def error(self) -> float:
        return float(self.variance**0.5)


def shares(logs: Floats) -> Floats:
    """A value over the mean of all is, to first order, its influence on the log of that mean."""
    return np.exp(logs - log_mean_exp(logs))


def variance_of_mean(series: Floats) -> float:
    """It comes from the means of consecutive batches, which allows for autocorrelation."""
    means = [batch.mean() for batch in np.array_split(series, min(_BATCHES, len(series)))]
    return float(np.var(means, ddof=1) / len(means))


def average(logs: Floats) -> Estimate:
    return Estimate(float(log_mean_exp(logs)), variance_of_mean(shares(logs)))


@dataclass(frozen=True)
class Bridge:
    """The optimal bridge of Meng and Wong (1996) between two unnormalised densities."""

    log_ratio: float  # It compares the first density's integral with the second's.
    # These are the influences on that ratio of the first density's draws, then of the second's.
    influences: tuple[Floats, Floats]
    overlap: float  # It is 1 for equal distributions and 0 for disjoint ones.

    @classmethod
    def of(cls, at_first: Floats, at_second: Floats) -> "Bridge":
        """Both are log(first density / second density), at the draws of each."""

        def chances(shift: float) -> tuple[Floats, Floats]:
            """Returns the log chance that each draw is taken for one from the other density."""
            return -np.logaddexp(0, at_first - shift), -np.logaddexp(0, shift - at_second)

        finite = [values[np.isfinite(values)] for values in (at_first, at_second)]
        if not all(map(len, finite)):
            return cls(0.0, (np.zeros_like(at_first), np.zeros_like(at_second)), 0.0)
        low, high = min(map(np.min, finite)) - 30, max(map(np.max, finite)) + 30
        while high - low > 1e-3 + 1e-12 * abs(low):
            middle = (low + high) / 2
            first, second = map(log_sum_exp, chances(middle))
            low, high = (middle, high) if first < second else (low, middle)
        # The identity holds at any shift; the one that balances the sides is only the best.
        first, second = chances(low)
        means = float(log_mean_exp(first)), float(log_mean_exp(second))
        influences = -shares(first), shares(second)
        return cls(float(low) + means[1] - means[0], influences, float(np.exp(means).sum()))

    @property
    def is_sound(self) -> bool:
        return self.overlap * min(map(len, self.influences)) >= _FEWEST_SHARED

    @property
    def estimate(self) -> Estimate:
        variance = sum(map(variance_of_mean, self.influences))
        return Estimate(self.log_ratio, variance if self.is_sound else np.inf)
