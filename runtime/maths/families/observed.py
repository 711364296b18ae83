"""The rows of a response, and their log likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmer2stan.transpiler import Family

from ...support.arrays import Floats, Indices
from .law import ResponseLaw, Values
from .lookup import law_of


@dataclass(frozen=True)
class Observed:
    family: Family
    y: Floats  # This is the modelled response, which is logged if the family says so.
    trials: Floats | float
    weights: Floats | float

    def log_kernel(self, eta: Floats, values: Values) -> Floats:
        """Each row's log likelihood, without the terms that depend on the data alone."""
        return self._counted(self.law(values).log_kernel(self.y, eta))

    def law(self, values: Values, scores: Sequence[float] | None = None) -> ResponseLaw:
        """The distribution of one case in each row."""
        return law_of(self.family, values, self.weights, self.trials, scores)

    @property
    def frequencies(self) -> Floats | float:
        return 1.0 if self.family.weights_are_precisions else self.weights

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
        return each if np.array_equal(self.frequencies, 1) else self.frequencies * each
