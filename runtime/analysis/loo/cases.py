"""The observations that cross-validation can leave out one at a time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...fitting.problem.problem import Problem
from ...maths.families.observed import Observed
from ...support.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Cases:
    """Observations that are independent given the parameters. Equal ones in a row are counted."""

    row: Indices
    count: Floats
    response: Floats  # Unlike the likelihood's own, it is never logged.
    observed: Observed  # It describes a single case of each kind.

    @classmethod
    def whole_rows(cls, problem: Problem) -> "Cases":
        rows = np.arange(problem.n_rows)
        return cls(rows, np.ones(len(rows)), problem.design.response, problem.observed)

    @classmethod
    def single(cls, problem: Problem) -> "Cases":
        """Returns the smallest cases, which are the same however the table sums or counts them."""
        rows, observed = cls.whole_rows(problem), problem.observed
        if observed.family.splits_into_trials and not observed.terms.kinds_of_range:
            counts = np.column_stack([observed.trials - observed.y, observed.y])
            row, outcome = np.nonzero(counts)
            y = outcome.astype(float)
            rows = cls(row, counts[row, outcome], y, replace(observed.take(row), y=y, trials=1.0))
        return rows if observed.terms.frequencies is None else rows._split_repeats()

    def _split_repeats(self) -> "Cases":
        """A row that counts less than once has no whole case to give, so it is one case itself."""
        count = np.maximum(self.frequency, 1)
        terms = replace(self.observed.terms, frequencies=self.frequency / count)
        cases = replace(self, count=count, observed=replace(self.observed, terms=terms))
        return cases.take(np.flatnonzero(self.frequency))

    @property
    def is_continuous(self) -> bool:
        return not self.observed.family.support.is_discrete

    @property
    def has_density(self) -> NDArray[np.bool_]:
        """Which cases' likelihood is a density, rather than a probability."""
        return self.is_continuous & ~np.isin(self.response, self.observed.family.point_masses)

    @property
    def frequency(self) -> Floats:
        own = self.observed.terms.frequencies
        return self.count if own is None else self.count * own

    def take(self, some: Indices) -> "Cases":
        return Cases(
            self.row[some], self.count[some], self.response[some], self.observed.take(some)
        )
