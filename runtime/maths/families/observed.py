"""The rows of a response, and their log likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmer2stan.transpiler import CENSORED, TRUNCATED, Family, ResponseTerm

from ...support.arrays import Floats, Indices
from .law import ResponseLaw, Values
from .lookup import law_of
from .row_terms import NO_TERMS, RowTerms
from .truncated import Truncated, part_of


@dataclass(frozen=True)
class Observed:
    family: Family
    y: Floats  # This is the modelled response, which is logged if the family says so.
    trials: Floats | float
    weights: Floats | float  # These are precisions. Frequencies are among the terms.
    terms: RowTerms = NO_TERMS

    def log_kernel(self, eta: Floats, values: Values) -> Floats:
        """Each row's log likelihood, without the terms that depend on the data alone."""
        law = self.law(values)
        each = law.log_kernel(self.y, eta)
        for term, (rows, low, high) in self._ranges.items():
            chance = Truncated(_at_rows(law, rows), low, high).log_probability(eta[..., rows])
            each[..., rows] = chance if term in CENSORED else each[..., rows] - chance
        return self._counted(each)

    def law(self, values: Values, scores: Sequence[float] | None = None) -> ResponseLaw:
        """The distribution of one case in each row, before any truncation."""
        return law_of(self.family, values, self.weights, self.trials, scores, self.terms.se)

    @property
    def frequencies(self) -> Floats | float:
        return 1.0 if self.terms.frequencies is None else self.terms.frequencies

    def log_constant(self) -> Floats:
        """What the kernel leaves out of each row's log likelihood."""
        law = law_of(self.family, {}, trials=self.trials)
        constant = np.zeros_like(self.y) + law.log_constant(self.y)
        constant[self.terms.censored] = 0
        return self._counted(constant)

    def take(self, rows: Indices | slice) -> "Observed":
        trials, weights = (
            x[rows] if isinstance(x, np.ndarray) else x for x in (self.trials, self.weights)
        )
        terms = self.terms.take(rows)
        return replace(self, y=self.y[rows], trials=trials, weights=weights, terms=terms)

    @cached_property
    def _ranges(self) -> dict[ResponseTerm, tuple[Indices, Floats, Floats]]:
        """Censoring comes first, since it replaces the density that truncation divides."""
        found = {term: self.terms.ranges(term) for term in CENSORED | TRUNCATED}
        return {term: ranges for term, ranges in found.items() if len(ranges[0])}

    def _counted(self, each: Floats) -> Floats:
        return each if self.terms.frequencies is None else self.terms.frequencies * each


def _at_rows(law: ResponseLaw, rows: Indices) -> ResponseLaw:
    return part_of(law, lambda values: values[..., rows] if values.shape[-1] > 1 else values)
