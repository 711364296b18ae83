"""Times to an event, with the mean as the parameter, as in brms."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma
from .law import ResponseLaw


class WeibullLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        shape = self.values["shape"]
        log_cumulative_hazard = shape * (np.log(y) - self._log_scale(eta))
        return np.asarray(np.log(shape) + log_cumulative_hazard - np.exp(log_cumulative_hazard))

    def log_constant(self, y: Floats) -> Floats:
        return -np.log(y)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        log_noise = np.log(rng.exponential(size=eta.shape)) / self.values["shape"]
        return np.asarray(np.exp(self._log_scale(eta) + log_noise))

    def variance(self, mean: float) -> Floats:
        inverse = 1 / self.values["shape"]
        return mean**2 * np.expm1(log_gamma(1 + 2 * inverse) - 2 * log_gamma(1 + inverse))

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {"shape": mean / sd}

    def _log_scale(self, eta: Floats) -> Floats:
        return self.link.log_mean(eta) - log_gamma(1 + 1 / self.values["shape"])
