"""Proportions whose one predictor also gives the chances of 0 and 1."""

import numpy as np

from ...support.arrays import Floats
from .mixture import MixtureLaw


class OrderedBetaLaw(MixtureLaw):
    def at_points(self, y: Floats, eta: Floats) -> Floats:
        low, high = self._cuts(eta)
        return self.link.log_mean(np.where(y == 0, low, -high))

    def log_share(self, eta: Floats) -> Floats:
        low, high = self._cuts(eta)
        width = np.log(-np.expm1(-self.values["cutoff_gap"]))
        return np.asarray(width + self.link.log_mean(high) + self.link.log_complement(low))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        (low, high), noise = self._cuts(eta), rng.logistic(size=eta.shape)
        return np.where(noise < low, 0, np.where(noise > high, 1, self.base.draw(rng, eta)))

    def mean(self, eta: Floats) -> Floats:
        ones = self.link.mean(-self._cuts(eta)[1])
        return np.asarray(ones + np.exp(self.log_share(eta)) * self.base.mean(eta))

    @property
    def mean_follows_link(self) -> bool:
        return False

    def _cuts(self, eta: Floats) -> tuple[Floats, Floats]:
        """The log odds of a 0, and of anything but a 1."""
        low = self.log_of("lower_cutoff") - self.log_complement_of("lower_cutoff") - eta
        return low, low + self.values["cutoff_gap"]
