"""What the families share that give 0, or 0 and 1, a chance of their own around a base family."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from lmer2stan.transpiler import Link, Mixture

from ...support.arrays import Floats
from .law import CountLaw, ResponseLaw
from .lookup import law_of
from .tails import Tails, log_one_minus_exp

_NEARLY_ONE = np.nextafter(1, 0)
_FIXED_POINT_STEPS = 500


class MixtureLaw(ResponseLaw):
    """Variances are the base family's, since that is what the linear predictor describes."""

    family: Mixture

    @abstractmethod
    def at_points(self, y: Floats, eta: Floats) -> Floats | float:
        """Each row's log probability, if its response is a point mass."""

    @abstractmethod
    def log_share(self, eta: Floats) -> Floats | float:
        """What the other rows' log density has besides the base family's."""

    @cached_property
    def base(self) -> ResponseLaw:
        return law_of(self.family.base, self.values, trials=self.trials)

    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        ordinary = self.log_share(eta) + self.base.log_kernel(self._for_base(y), eta)
        return np.where(self.is_ordinary(y), ordinary, self.at_points(y, eta))

    def log_constant(self, y: Floats) -> Floats:
        return np.where(self.is_ordinary(y), self.base.log_constant(self._for_base(y)), 0)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        above = self.log_share(eta) + self.base.log_tails(y, eta).above
        return Tails(log_one_minus_exp(above), above)

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        base, log_share = self.base, self.log_share(eta)
        above = base.log_tails(y, eta).above
        excess = np.exp(base.log_shortfall(y, eta) - above) - base.mean(eta) * np.expm1(log_share)
        return np.asarray(log_share + above + np.log(excess))

    def variance(self, mean: float) -> Floats | float:
        return self.base.variance(mean)

    def variance_on_link(self, mean: float, dispersion: float) -> Floats:
        """`mean` is that of the ordinary rows, and counts have lost their own zeros there too."""
        typical = {name: float(np.median(value)) for name, value in self.base.values.items()}
        base, own = replace(self.base, values=typical), np.array([mean])
        for _ in range(_FIXED_POINT_STEPS if isinstance(base, CountLaw) else 0):
            own = -mean * np.expm1(base.log_kernel(np.zeros(1), self.link.of_mean(own)))
        return self.base.variance_on_link(float(own[0]), dispersion)

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return self.base.first_guesses(mean, sd)

    @property
    def scale(self) -> Link:
        return self.base.scale

    def log_of(self, name: str) -> Floats:
        """A probability that was rounded to 0 or 1 still has finite logs."""
        return np.asarray(np.log(np.maximum(self.values[name], np.finfo(float).tiny)))

    def log_complement_of(self, name: str) -> Floats:
        return np.asarray(np.log1p(-np.minimum(self.values[name], _NEARLY_ONE)))

    def _for_base(self, y: Floats) -> Floats:
        """A continuous family gets a harmless value in the rows that it cannot take."""
        y = y if self.family.support.is_discrete else np.where(self.is_ordinary(y), y, 0.5)
        return np.log(y) if self.base.family.logs_response else y
