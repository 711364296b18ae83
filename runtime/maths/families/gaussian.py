"""Normal responses, and those whose log is normal."""

import numpy as np

from lmer2stan.transpiler import LOG, Link

from ...support.arrays import Floats
from .law import ResponseLaw
from .tails import Tails, log_between, normal_tails


class GaussianLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        sigma = self.values["sigma"]
        return np.asarray(-0.5 * ((y - self.link.mean(eta)) / sigma) ** 2 - np.log(sigma))

    def log_constant(self, y: Floats) -> Floats | float:
        return float(-0.5 * np.log(2 * np.pi))

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        return normal_tails((y - self.link.mean(eta)) / self.values["sigma"])

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(2 * np.log(self.values["sigma"]) + self.log_density(y, eta))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self.link.mean(eta) + self.values["sigma"] * rng.normal(size=eta.shape)

    def variance(self, mean: float) -> Floats | float:
        return self.values["sigma"] ** 2

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"sigma": sd}


class LognormalLaw(GaussianLaw):
    def log_constant(self, y: Floats) -> Floats:
        return super().log_constant(y) - y

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        return super().log_tails(np.log(y), eta)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        sigma = self.values["sigma"]
        z = (np.log(y) - eta) / sigma
        return eta + sigma**2 / 2 + log_between(normal_tails(z - sigma), normal_tails(z))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return np.exp(super().draw(rng, eta))

    @property
    def scale(self) -> Link:
        return LOG

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta + self.values["sigma"] ** 2 / 2)
