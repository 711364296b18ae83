"""Counts whose variance grows with the square of their mean."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_logistic_cdf, log_multisets
from .law import CountLaw, first_event, poisson_draws
from .tails import Tails, beta_tails


class NegativeBinomialLaw(CountLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        shape = self.values["shape"]
        odds = self.link.log_mean(eta) - np.log(shape)
        ways = log_multisets(np.log(shape), y)
        return np.asarray(ways + y * odds + (y + shape) * log_logistic_cdf(-odds))

    def log_constant(self, y: Floats) -> float:
        return 0

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        shape = self.values["shape"]
        return beta_tails(np.log(shape) - self.link.log_mean(eta), shape, y + 1)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        log_spread = self.link.log_mean(eta) + np.log1p(y / self.values["shape"])
        return log_spread + self.log_density(y, eta)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        shape = self.values["shape"]
        return poisson_draws(rng, rng.gamma(shape, self.mean(eta) / shape))

    def draw_positive(self, rng: np.random.Generator, eta: Floats) -> Floats:
        """The first event and its time update the gamma distribution of the rate."""
        shape = self.values["shape"]
        hazard = shape * np.log1p(self.mean(eta) / shape)
        scale = np.expm1(np.maximum(hazard - first_event(rng, hazard), 0) / shape)
        return 1 + poisson_draws(rng, rng.gamma(shape + 1, scale))

    def variance(self, mean: float) -> Floats | float:
        return mean + mean**2 / self.values["shape"]

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"shape": 2.0}
