"""Response times that are lognormal after a time in which no response is possible."""

import numpy as np

from ...support.arrays import Floats
from .gaussian import LognormalLaw
from .tails import Tails


class ShiftedLognormalLaw(LognormalLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        rest = y - self.values["ndt"]
        logged = np.log(np.where(rest > 0, rest, 1))
        return np.where(rest > 0, super().log_kernel(logged, eta) - logged, -np.inf)

    def log_constant(self, y: Floats) -> Floats:
        return super().log_constant(np.zeros_like(y))

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        return super().log_tails(np.maximum(y - self.values["ndt"], 1e-300), eta)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        return super().log_shortfall(np.maximum(y - self.values["ndt"], 1e-300), eta)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self.values["ndt"] + super().draw(rng, eta)

    def mean(self, eta: Floats) -> Floats:
        return self.values["ndt"] + super().mean(eta)
