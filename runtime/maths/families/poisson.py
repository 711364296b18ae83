"""Counts whose variance is their mean."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma
from .law import CountLaw, first_event, poisson_draws
from .tails import Tails, gamma_tails


class PoissonLaw(CountLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        log_mean = self.link.log_mean(eta)
        return y * log_mean - np.exp(log_mean)

    def log_constant(self, y: Floats) -> Floats:
        return -log_gamma(y + 1)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        return gamma_tails(np.exp(self.link.log_mean(eta)), y + 1).mirrored

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        return self.link.log_mean(eta) + self.log_density(y, eta)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return poisson_draws(rng, self.mean(eta))

    def draw_positive(self, rng: np.random.Generator, eta: Floats) -> Floats:
        spent = first_event(rng, mean := self.mean(eta))
        return 1 + poisson_draws(rng, np.maximum(mean - spent, 0))

    def variance(self, mean: float) -> float:
        return mean

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {}
