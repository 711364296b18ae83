"""Responses whose zeros all come from a process of their own."""

import numpy as np

from ...support.arrays import Floats
from .law import CountLaw
from .mixture import MixtureLaw


class HurdleLaw(MixtureLaw):
    def at_points(self, y: Floats, eta: Floats) -> Floats:
        return self.log_of(self._name)

    def log_share(self, eta: Floats) -> Floats:
        share = self.log_complement_of(self._name)
        return share - np.log(self._above_zero(eta)) if self.family.is_cut_at_zero else share

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        base = self.base
        drawn = base.draw_positive(rng, eta) if isinstance(base, CountLaw) else base.draw(rng, eta)
        return np.where(rng.random(eta.shape) < self.values[self._name], 0, drawn)

    def mean(self, eta: Floats) -> Floats:
        mean = self.base.mean(eta)
        if self.family.is_cut_at_zero:
            mean = np.maximum(mean / self._above_zero(eta), 1)
        return np.asarray((1 - self.values[self._name]) * mean)

    @property
    def mean_follows_link(self) -> bool:
        return not self.family.is_cut_at_zero

    @property
    def _name(self) -> str:
        return self.family.added[0].name

    def _above_zero(self, eta: Floats) -> Floats:
        return np.maximum(-np.expm1(self.base.log_kernel(np.zeros(1), eta)), 1e-290)


class ZeroOneInflatedBetaLaw(HurdleLaw):
    def at_points(self, y: Floats, eta: Floats) -> Floats:
        which = np.where(y == 1, self.log_of("coi"), self.log_complement_of("coi"))
        return np.asarray(super().at_points(y, eta) + which)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        drawn = super().draw(rng, eta)
        return np.where(drawn == 0, rng.random(eta.shape) < self.values["coi"], drawn)

    def mean(self, eta: Floats) -> Floats:
        return super().mean(eta) + self.values["zoi"] * self.values["coi"]


HurdlePoissonLaw = HurdleNegativeBinomialLaw = HurdleGammaLaw = HurdleLognormalLaw = HurdleLaw
ZeroInflatedBetaLaw = HurdleLaw
