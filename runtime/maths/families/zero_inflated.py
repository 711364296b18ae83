"""Counts with more zeros than their base family gives."""

import numpy as np

from ...support.arrays import Floats
from .mixture import MixtureLaw


class ZeroInflatedLaw(MixtureLaw):
    def at_points(self, y: Floats, eta: Floats) -> Floats:
        from_base = self.log_share(eta) + self.base.log_kernel(np.zeros(1), eta)
        return np.asarray(np.logaddexp(self.log_of("zi"), from_base))

    def log_share(self, eta: Floats) -> Floats:
        return self.log_complement_of("zi")

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return np.where(rng.random(eta.shape) < self.values["zi"], 0, self.base.draw(rng, eta))

    def mean(self, eta: Floats) -> Floats:
        return np.asarray((1 - self.values["zi"]) * self.base.mean(eta))


ZeroInflatedPoissonLaw = ZeroInflatedNegativeBinomialLaw = ZeroInflatedLaw
ZeroInflatedBinomialLaw = ZeroInflatedLaw
