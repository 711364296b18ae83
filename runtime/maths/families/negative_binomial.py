"""Counts whose variance grows with the square of their mean."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma, log_logistic_cdf
from .law import ResponseLaw, poisson_draws
from .tails import Tails, beta_tails


class NegativeBinomialLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        shape = self.values["shape"]
        odds = self.link.log_mean(eta) - np.log(shape)
        ways = log_gamma(y + shape) - log_gamma(shape)
        return np.asarray(ways + y * odds + (y + shape) * log_logistic_cdf(-odds))

    def log_constant(self, y: Floats) -> Floats:
        return -log_gamma(y + 1)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        shape = self.values["shape"]
        return beta_tails(np.log(shape) - self.link.log_mean(eta), shape, y + 1)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        log_spread = self.link.log_mean(eta) + np.log1p(y / self.values["shape"])
        return log_spread + self.log_density(y, eta)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        shape = self.values["shape"]
        return poisson_draws(rng, rng.gamma(shape, self.mean(eta) / shape))

    def variance(self, mean: float) -> Floats | float:
        return mean + mean**2 / self.values["shape"]

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"shape": 2.0}
