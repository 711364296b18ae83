"""The response, and responses replicated by the model, for a predictive check."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...analysis.prediction.predicting import predict_draws
from ...analysis.prediction.responses import cases_by_row, observed_response, refuse_impossible
from ...maths.families.lookup import law_of
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices
from .canvas import thinned

_MOST_REPLICATES, _FEWEST_REPLICATES, _MOST_NUMBERS = 400, 20, 8_000_000
_STREAM = 1_000_081  # It keeps these random numbers apart from the fit's others.


@dataclass(frozen=True)
class Replicates:
    """Values of the response, and how often each occurs: first in the data, then in replicates."""

    values: Floats  # It is (1 + replicates, entries), and so is `counts`.
    counts: Floats
    rows: Indices  # Each entry belongs to this row of the design.

    @classmethod
    def of(cls, observed: Floats, replicated: Floats, rows: Indices, counts: Floats) -> Replicates:
        values = np.vstack([observed, replicated])
        return cls(values, np.broadcast_to(counts, values.shape), rows)

    def subset(self, chosen: Indices) -> Replicates:
        return Replicates(self.values[:, chosen], self.counts[:, chosen], self.rows[chosen])


def replicate(fit: Fitted, splits_trials: bool) -> Replicates:
    """A row whose weight is a frequency stands for so many cases, each with its own replicates."""
    design, observed = fit.design, observed_response(fit.design)
    if design.weights is None or design.family.weights_are_precisions:
        replicated = predict_draws(_sample(fit, len(observed)), kind="observation")
        rows = np.flatnonzero(cases_by_row(design))
        cases = Replicates.of(observed[rows], replicated[:, rows], rows, np.ones(1))
        return _single_trials(cases, cases_by_row(design)[rows]) if splits_trials else cases
    affordable = min(1, _MOST_NUMBERS / _FEWEST_REPLICATES / design.weights.sum())
    copies = np.ceil(affordable * design.weights).astype(np.intp)
    rows = np.repeat(np.arange(len(observed)), copies)
    sample = _sample(fit, len(rows))
    eta = predict_draws(sample, kind="link")[:, rows]
    refuse_impossible(design.family, eta, rows)
    law = law_of(design.family, sample.posterior.auxiliary, scores=design.category_scores)
    replicated = law.draw(np.random.default_rng([fit.seed, _STREAM]), eta)
    return Replicates.of(observed[rows], replicated, rows, (design.weights / copies)[rows])


def _single_trials(successes: Replicates, trials: Floats) -> Replicates:
    """Each row becomes its number of zeros and its number of ones."""
    counts = np.hstack([trials - successes.values, successes.values])
    values = np.broadcast_to(np.repeat([0.0, 1.0], len(trials)), counts.shape)
    return Replicates(values, counts, np.tile(successes.rows, 2))


def _sample(fit: Fitted, n_cases: int) -> Fitted:
    return thinned(fit, min(max(_MOST_NUMBERS // n_cases, _FEWEST_REPLICATES), _MOST_REPLICATES))
