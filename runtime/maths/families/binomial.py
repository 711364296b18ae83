"""Successes in one trial or in several."""

import numpy as np

from lmer2stan.transpiler import LOGIT

from ...support.arrays import Floats
from ..special import log_gamma
from .law import ResponseLaw
from .tails import Tails, beta_tails


class BinomialLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        success = self.link.log_mean(eta)
        # The log odds spare a second pass through the exponential and the logarithm.
        failure = success - eta if self.family.link is LOGIT else self.link.log_complement(eta)
        return y * success + (self.trials - y) * failure

    def log_constant(self, y: Floats) -> Floats:
        return log_gamma(self.trials + 1) - log_gamma(y + 1) - log_gamma(self.trials - y + 1)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        failure = self.link.log_complement(eta) - self.link.log_mean(eta)
        return beta_tails(failure, self.trials - y, y + 1)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        """Like the mean, it is that of one trial."""
        return self.link.log_mean(eta) + np.log1p(-y / self.trials) + self.log_density(y, eta)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        trials = np.asarray(self.trials, dtype=np.int64)
        return np.asarray(rng.binomial(trials, self.mean(eta)), dtype=float)

    def variance(self, mean: float) -> float:
        return mean * (1 - mean)

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {}


BernoulliLaw = BinomialLaw
