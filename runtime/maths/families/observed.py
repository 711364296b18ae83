"""The rows of a response, and their log likelihood."""

from dataclasses import dataclass

import numpy as np

from lmer2stan.transpiler import Family

from ...support.arrays import Floats, Indices
from .law import Values
from .lookup import law_of


@dataclass(frozen=True)
class Observed:
    family: Family
    y: Floats  # This is the modelled response, which is logged if the family says so.
    trials: Floats | float
    weights: Floats | float

    def log_kernel(self, eta: Floats, values: Values) -> Floats:
        """Each row's log likelihood, without the terms that depend on the data alone."""
        law = law_of(self.family, values, self.weights, self.trials)
        return self._counted(law.log_kernel(self.y, eta))

    def log_constant(self) -> Floats:
        """What the kernel leaves out of each row's log likelihood."""
        constant = law_of(self.family, {}, trials=self.trials).log_constant(self.y)
        return self._counted(np.zeros_like(self.y) + constant)

    def take(self, rows: Indices | slice) -> "Observed":
        trials, weights = (
            x[rows] if isinstance(x, np.ndarray) else x for x in (self.trials, self.weights)
        )
        return Observed(self.family, self.y[rows], trials, weights)

    def _counted(self, each: Floats) -> Floats:
        is_once = self.family.weights_are_precisions or np.array_equal(self.weights, 1)
        return each if is_once else self.weights * each
