"""The response, and responses replicated by the model, for a predictive check."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...analysis.prediction.predicting import predict_draws
from ...analysis.prediction.predictor import predicted_everywhere
from ...analysis.prediction.responses import cases_by_row, observed_response, refuse_impossible
from ...maths.families.lookup import law_of
from ...maths.families.truncated import within_bounds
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
    if design.frequencies is None:
        replicated = predict_draws(_sample(fit, len(observed)), kind="observation")
        rows = np.flatnonzero(cases_by_row(design))
        cases = Replicates.of(observed[rows], replicated[:, rows], rows, np.ones(1))
    else:
        cases = _of_repeats(fit, observed, design.frequencies)
    if design.trials is None or not splits_trials:
        return cases
    return _single_trials(cases, design.trials[cases.rows])


def _of_repeats(fit: Fitted, observed: Floats, frequencies: Floats) -> Replicates:
    design = fit.design
    affordable = min(1, _MOST_NUMBERS / _FEWEST_REPLICATES / frequencies.sum())
    copies = np.ceil(affordable * frequencies).astype(np.intp) * (cases_by_row(design) > 0)
    rows = np.repeat(np.arange(len(observed)), copies)
    sample = _sample(fit, len(rows))
    found = predicted_everywhere(sample).take(rows)
    eta, values = found.eta, found.values
    refuse_impossible(design.family, eta, rows)
    terms, trials = design.terms.take(rows), 1.0 if design.trials is None else design.trials[rows]
    law = law_of(design.family, values, 1.0, trials, design.category_scores, terms.se)
    replicated = within_bounds(law, terms).draw(np.random.default_rng([fit.seed, _STREAM]), eta)
    return Replicates.of(observed[rows], replicated, rows, frequencies[rows] / copies[rows])


def _single_trials(successes: Replicates, trials: Floats) -> Replicates:
    """Each row becomes its number of zeros and its number of ones."""
    counts = np.hstack([trials - successes.values, successes.values]) * np.tile(successes.counts, 2)
    values = np.broadcast_to(np.repeat([0.0, 1.0], len(trials)), counts.shape)
    return Replicates(values, counts, np.tile(successes.rows, 2))


def _sample(fit: Fitted, n_cases: int) -> Fitted:
    return thinned(fit, min(max(_MOST_NUMBERS // n_cases, _FEWEST_REPLICATES), _MOST_REPLICATES))
