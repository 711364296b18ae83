"""Positive responses whose variance grows with the cube of their mean."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_normal_cdf
from .law import ResponseLaw
from .tails import Tails, normal_tails


class InverseGaussianLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        shape, misfit = self.values["shape"], (y * np.exp(-self.link.log_mean(eta)) - 1) ** 2
        return np.asarray(0.5 * (np.log(shape) - shape * misfit / y))

    def log_constant(self, y: Floats) -> Floats:
        return np.asarray(-0.5 * np.log(2 * np.pi) - 1.5 * np.log(y))

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        normal = normal_tails(np.sqrt(self.values["shape"] / y) * (y / self.mean(eta) - 1))
        return normal.moved(self._log_reflected(y, eta))

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        return np.log(2 * self.mean(eta)) + self._log_reflected(y, eta)

    def _log_reflected(self, y: Floats, eta: Floats) -> Floats:
        """The CDF is a normal one, plus this term."""
        shape, mean = self.values["shape"], self.mean(eta)
        return 2 * shape / mean + log_normal_cdf(-np.sqrt(shape / y) * (y / mean + 1))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return rng.wald(np.maximum(self.mean(eta), np.finfo(float).tiny), self.values["shape"])

    def variance(self, mean: float) -> Floats | float:
        return mean**3 / self.values["shape"]

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"shape": mean**3 / sd**2}
