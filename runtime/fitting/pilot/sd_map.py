"""The constants of the map from an unbounded parameter to an sd."""

from dataclasses import dataclass

import numpy as np

from ...support.arrays import Floats
from ..problem.problem import TermData
from .variances import TermEstimate

# The map gives `free` this posterior sd. Towards an sd of zero its tail is exponential with scale
# 1, and at this spread that tail is about as long as the other one.
_SPREAD = 2.5


@dataclass(frozen=True)
class SdMap:
    """An sd is scale * expm1(softplus(free) / width), so that `free` is close to normal."""

    scale: Floats
    width: float

    @classmethod
    def of(cls, data: TermData, estimate: TermEstimate) -> "SdMap":
        # With every level's effect known, this would be the information about the log sd.
        most = 2 * len(data.levels) + 1
        share = np.sqrt(most / estimate.sd_information) - 1
        pooled = data.term.width if data.term.source.hom else 1
        return cls(estimate.sds * np.maximum(share, 0.02), _SPREAD * (most * pooled) ** 0.5)

    def free(self, sds: Floats) -> Floats:
        grown = self.width * np.log1p(sds / self.scale)
        return np.asarray(grown + np.log(-np.expm1(-grown)))

    def variances(self, estimate: TermEstimate) -> Floats:
        """Returns those of `free`, which are smaller if the prior says more than the levels."""
        slopes = self.width * estimate.sds / (estimate.sds + self.scale)
        return np.minimum(slopes**2 / estimate.sd_information, _SPREAD**2)
