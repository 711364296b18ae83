"""Proportions strictly between 0 and 1, and successes whose chance varies like them."""

import numpy as np

from lmer2stan.grammar import OptionError

from ...support.arrays import Floats
from ..special import log_gamma, log_logistic_cdf, log_multisets
from .law import ResponseLaw, log_gamma_draws
from .tails import Tails, beta_tails


class BetaLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        log_a, log_b = self._log_shapes(eta)
        a, b = np.exp(log_a), np.exp(log_b)
        height = log_gamma(self.values["phi"]) - log_gamma(1 + a) - log_gamma(1 + b) + log_a + log_b
        return np.asarray(height + a * np.log(y) + b * np.log1p(-y))

    def log_constant(self, y: Floats) -> Floats:
        return np.asarray(-np.log(y) - np.log1p(-y))

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        log_a, log_b = self._log_shapes(eta)
        return beta_tails(np.log(y) - np.log1p(-y), np.exp(log_a), np.exp(log_b))

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(self.log_kernel(y, eta) - np.log(self.values["phi"]))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        """A draw that would round to 0 or 1 stays just inside, where the family has its support."""
        log_a, log_b = self._log_shapes(eta)
        odds = log_gamma_draws(rng, np.exp(log_a)) - log_gamma_draws(rng, np.exp(log_b))
        return np.clip(np.exp(log_logistic_cdf(odds)), np.finfo(float).tiny, np.nextafter(1, 0))

    def variance(self, mean: float) -> Floats | float:
        return mean * (1 - mean) / (1 + self.values["phi"])

    def variance_on_link(self, mean: float, dispersion: float) -> Floats:
        """It is carried there by the link's slope at the mean."""
        step = 1e-4 * min(mean, 1 - mean)
        slope = np.diff(self.link.of_mean(np.array([mean - step, mean + step]))) / (2 * step)
        return np.asarray(np.ravel(self.variance(mean)) * slope**2)

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {}

    def _log_shapes(self, eta: Floats) -> tuple[Floats, Floats]:
        log_phi = np.log(self.values["phi"])
        return log_phi + self.link.log_mean(eta), log_phi + self.link.log_complement(eta)


class BetaBinomialLaw(BetaLaw):
    """Its variance is that of the chance of success. On the link's scale a trial adds its own."""

    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        log_a, log_b = self._log_shapes(eta)
        ways = log_multisets(log_a, y) + log_multisets(log_b, self.trials - y)
        return ways - log_multisets(np.log(self.values["phi"]), self.trials)

    def log_constant(self, y: Floats) -> Floats:
        return np.zeros_like(y)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        trials = np.asarray(self.trials, dtype=np.int64)
        return np.asarray(rng.binomial(trials, super().draw(rng, eta)), dtype=float)

    def variance_on_link(self, mean: float, dispersion: float) -> Floats:
        assert self.link.latent_variance is not None
        if mean in (0, 1):
            raise OptionError("All trials have the same outcome, so there is no variance to share.")
        return super().variance_on_link(mean, dispersion) + self.link.latent_variance
