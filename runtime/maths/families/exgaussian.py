"""The sum of a normal and an exponential variable. As in brms, mu is the mean of the sum."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_scaled_normal_cdf
from .law import ResponseLaw
from .tails import Tails, normal_tails


class ExGaussianLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        sigma, beta = self.values["sigma"], self.values["beta"]
        z = (y - self.link.mean(eta) + beta) / sigma
        least = np.minimum(z, sigma / beta)
        tail = log_scaled_normal_cdf(z - sigma / beta)
        return np.asarray(tail - least * (z - least / 2) - np.log(beta))

    def log_constant(self, y: Floats) -> float:
        return 0

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        """The exponential part moves beta times the density from below the value to above it."""
        sigma, beta = self.values["sigma"], self.values["beta"]
        normal = normal_tails((y - self.link.mean(eta) + beta) / sigma)
        return normal.mirrored.moved(np.log(beta) + self.log_density(y, eta)).mirrored

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        from scipy.special import erfcx

        sigma, beta = self.values["sigma"], self.values["beta"]
        u = (y - self.link.mean(eta) + beta) / sigma - sigma / beta
        exponential_given_y = sigma * (u + np.sqrt(2 / np.pi) / erfcx(-u / np.sqrt(2)))
        return np.asarray(np.log(sigma**2 + beta * exponential_given_y) + self.log_density(y, eta))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        normal = self.link.mean(eta) + self.values["sigma"] * rng.normal(size=eta.shape)
        return normal + self.values["beta"] * (rng.exponential(size=eta.shape) - 1)

    def variance(self, mean: float) -> Floats | float:
        return self.values["sigma"] ** 2 + self.values["beta"] ** 2

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"sigma": 0.7 * sd, "beta": 0.7 * sd}
