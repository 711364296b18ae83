"""Student's t, for responses with outliers."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma
from .law import ResponseLaw
from .tails import Tails, beta_tails


class StudentLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        nu, sigma = self.values["nu"], self.values["sigma"]
        height = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - np.log(sigma * np.sqrt(nu))
        squares = ((y - self.link.mean(eta)) / sigma) ** 2
        return np.asarray(height - (nu + 1) / 2 * np.log1p(squares / nu))

    def log_constant(self, y: Floats) -> float:
        return float(-0.5 * np.log(np.pi))

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        nu, t = self.values["nu"], (y - self.link.mean(eta)) / self.values["sigma"]
        # The share (1 + t / sqrt(nu + t^2)) / 2 has a symmetric beta distribution.
        return beta_tails(2 * np.arcsinh(t / np.sqrt(nu)), nu / 2, nu / 2)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        nu, sigma = self.values["nu"], self.values["sigma"]
        spread = (nu * sigma**2 + (y - self.link.mean(eta)) ** 2) / (nu - 1)
        return np.asarray(np.log(spread) + self.log_density(y, eta))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        noise = rng.standard_t(self.values["nu"], eta.shape)
        return self.link.mean(eta) + self.values["sigma"] * noise

    def variance(self, mean: float) -> Floats:
        nu = self.values["nu"]
        with np.errstate(divide="ignore"):  # Up to nu = 2 the variance is infinite.
            return np.asarray(self.values["sigma"] ** 2 * nu / np.maximum(nu - 2, 0))

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"sigma": sd, "nu": 10.0}
