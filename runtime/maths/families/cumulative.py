"""Ordered categories, which thresholds cut from a hidden continuous variable."""

from collections.abc import Iterator

import numpy as np

from ...support.arrays import Floats
from .law import ResponseLaw


class CumulativeLaw(ResponseLaw):
    """The thresholds' last axis runs over the thresholds, as eta's runs over the rows."""

    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        edge = np.full((*self._thresholds.shape[:-1], 1), np.inf)
        cuts, category = np.concatenate([-edge, self._thresholds, edge], axis=-1), y.astype(np.intp)
        low, high = (self._disc * (cuts[..., category + k] - eta) for k in (0, 1))
        # The interval is mirrored into the left tail, where the difference does not cancel.
        upper = self.link.log_mean(np.minimum(high, -low))
        return upper + np.log(-np.expm1(self.link.log_mean(np.minimum(low, -high)) - upper))

    def log_constant(self, y: Floats) -> float:
        return 0

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        chance = rng.random(eta.shape)
        codes = sum(chance < above for above in self._chances_above(eta))
        return np.asarray(np.take(self._scores, codes))

    def variance(self, mean: float) -> Floats | float:
        """That of the hidden variable, since the categories' own has no unit."""
        assert self.link.latent_variance is not None
        return self.link.latent_variance / self._disc**2

    def variance_on_link(self, mean: float, dispersion: float) -> Floats:
        return np.ravel(self.variance(mean))

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {}

    def mean(self, eta: Floats) -> Floats:
        """That of the categories' scores."""
        steps = zip(np.diff(self._scores), self._chances_above(eta), strict=True)
        return np.asarray(self._scores[0] + sum(step * above for step, above in steps))

    def probabilities(self, eta: Floats) -> Floats:
        above = np.stack(list(self._chances_above(eta)), axis=-1)
        return np.asarray(np.abs(np.diff(above, prepend=1, append=0)))

    def _chances_above(self, eta: Floats) -> Iterator[Floats]:
        return (self.link.mean(self._disc * (eta - cut[..., None])) for cut in self._thresholds.T)

    @property
    def _disc(self) -> Floats | float:
        return self.values.get("disc", 1.0)

    @property
    def _thresholds(self) -> Floats:
        return np.asarray(self.values["thresholds"])

    @property
    def _scores(self) -> Floats:
        return np.asarray(self.scores, dtype=float)
