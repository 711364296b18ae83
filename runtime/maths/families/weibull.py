"""Times to an event, with the mean as the parameter, as in brms."""

import numpy as np

from ...support.arrays import Floats
from ..special import log_gamma
from .law import ResponseLaw
from .tails import Tails, gamma_tails, log_between, log_one_minus_exp


class WeibullLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        shape = self.values["shape"]
        log_cumulative_hazard = shape * (np.log(y) - self._log_scale(eta))
        return np.asarray(np.log(shape) + log_cumulative_hazard - np.exp(log_cumulative_hazard))

    def log_constant(self, y: Floats) -> Floats:
        return -np.log(y)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        log_hazard = self.values["shape"] * (np.log(y) - self._log_scale(eta))
        above = -np.exp(log_hazard)
        return Tails(np.where(log_hazard < -40, log_hazard, log_one_minus_exp(above)), above)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        tails = self.log_tails(y, eta)
        by_size = gamma_tails(-tails.above, 1 + 1 / self.values["shape"])
        return self.link.log_mean(eta) + log_between(by_size, tails)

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
