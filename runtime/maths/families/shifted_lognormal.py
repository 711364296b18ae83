"""Response times that are lognormal after a time in which no response is possible."""

import numpy as np

from ...support.arrays import Floats
from .gaussian import LognormalLaw


class ShiftedLognormalLaw(LognormalLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        rest = y - self.values["ndt"]
        logged = np.log(np.where(rest > 0, rest, 1))
        return np.where(rest > 0, super().log_kernel(logged, eta) - logged, -np.inf)

    def log_constant(self, y: Floats) -> Floats:
        return super().log_constant(np.zeros_like(y))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self.values["ndt"] + super().draw(rng, eta)

    def mean(self, eta: Floats) -> Floats:
        return self.values["ndt"] + super().mean(eta)
