"""Student's t, for responses with outliers."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma
from .law import ResponseLaw


class StudentLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        nu, sigma = self.values["nu"], self.values["sigma"]
        height = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - np.log(sigma * np.sqrt(nu))
        squares = ((y - self.link.mean(eta)) / sigma) ** 2
        return np.asarray(height - (nu + 1) / 2 * np.log1p(squares / nu))

    def log_constant(self, y: Floats) -> float:
        return float(-0.5 * np.log(np.pi))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        noise = rng.standard_t(self.values["nu"], eta.shape)
        return self.link.mean(eta) + self.values["sigma"] * noise

    def variance(self, mean: float) -> Floats:
        nu = self.values["nu"]
        with np.errstate(divide="ignore"):  # Up to nu = 2 the variance is infinite.
            return np.asarray(self.values["sigma"] ** 2 * nu / np.maximum(nu - 2, 0))

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"sigma": sd, "nu": 10.0}
