"""Normal responses, and those whose log is normal."""

import numpy as np

from lmer2stan.transpiler import LOG, Link

from ...support.arrays import Floats
from .law import ResponseLaw


class GaussianLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        sigma = self.values["sigma"]
        return np.asarray(-0.5 * ((y - self.link.mean(eta)) / sigma) ** 2 - np.log(sigma))

    def log_constant(self, y: Floats) -> Floats | float:
        return float(-0.5 * np.log(2 * np.pi))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self.link.mean(eta) + self.values["sigma"] * rng.normal(size=eta.shape)

    def variance(self, mean: float) -> Floats | float:
        return self.values["sigma"] ** 2

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"sigma": sd}


class LognormalLaw(GaussianLaw):
    def log_constant(self, y: Floats) -> Floats:
        return super().log_constant(y) - y

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return np.exp(super().draw(rng, eta))

    @property
    def scale(self) -> Link:
        return LOG

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta + self.values["sigma"] ** 2 / 2)
