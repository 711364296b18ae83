"""Counts whose variance is a multiple of their mean, as in glmmTMB."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_multisets
from .law import ResponseLaw, poisson_draws


class LinearNegativeBinomialLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        phi = self.values["phi"]
        log_size = self.link.log_mean(eta) - np.log(phi)
        odds = y * np.log(phi) - (y + np.exp(log_size)) * np.log1p(phi)
        return np.asarray(log_multisets(log_size, y) + odds)

    def log_constant(self, y: Floats) -> float:
        return 0

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        phi = self.values["phi"]
        return poisson_draws(rng, rng.gamma(self.mean(eta) / phi, phi))

    def variance(self, mean: float) -> Floats | float:
        return mean * (1 + self.values["phi"])

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {}
