"""Positive responses whose sd grows with their mean."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma
from .law import ResponseLaw
from .tails import Tails, gamma_tails


class GammaLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        shape, ratio = self.values["shape"], np.log(y) - self.link.log_mean(eta)
        return np.asarray(shape * (np.log(shape) + ratio - np.exp(ratio)) - log_gamma(shape))

    def log_constant(self, y: Floats) -> Floats:
        return -np.log(y)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        return gamma_tails(self.values["shape"] * y / self.mean(eta), self.values["shape"])

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        return np.log(y * self.mean(eta) / self.values["shape"]) + self.log_density(y, eta)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return rng.gamma(self.values["shape"], self.mean(eta) / self.values["shape"])

    def variance(self, mean: float) -> Floats | float:
        return mean**2 / self.values["shape"]

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"shape": (mean / sd) ** 2}
