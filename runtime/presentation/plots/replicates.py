"""The response, and responses replicated by the model, for a predictive check."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Indices
from ...prediction.responses import Responses, refuse_impossible, weights_matter
from ..observed import observed_response
from .canvas import thinned

if TYPE_CHECKING:
    from ...results import Fit

_MOST_REPLICATES, _FEWEST_REPLICATES, _MOST_NUMBERS = 400, 20, 8_000_000
_STREAM = 1_000_081  # keeps these random numbers apart from all others of the fit


@dataclass(frozen=True)
class Cases:
    """A case is a row, but a row whose weight is a frequency stands for that many cases."""

    observed: Floats  # (cases,)
    replicated: Floats  # (replicates, cases)
    weights: Floats | None  # how much each case counts; None if all count alike

    def subset(self, chosen: Indices | slice) -> Cases:
        weights = None if self.weights is None else self.weights[chosen]
        return Cases(self.observed[chosen], self.replicated[:, chosen], weights)


def replicate(fit: Fit) -> tuple[Cases, Indices | slice]:
    """The cases, and the row of each."""
    design, observed = fit.design, observed_response(fit.design)
    if design.weights is None or weights_matter(design.family):
        replicated = _sample(fit, len(observed)).predict_draws(kind="observation")
        return Cases(observed, replicated, None), slice(None)
    affordable = min(1, _MOST_NUMBERS / _FEWEST_REPLICATES / design.weights.sum())
    copies = np.ceil(affordable * design.weights).astype(np.intp)
    rows = np.repeat(np.arange(len(observed)), copies)
    sample = _sample(fit, len(rows))
    eta = sample.predict_draws(kind="link")[:, rows]
    refuse_impossible(design.family, eta, rows)
    responses = Responses(design.family, sample.posterior.auxiliary, design.category_scores)
    replicated = responses.draw(np.random.default_rng([fit.seed, _STREAM]), eta, 1.0, 1.0)
    return Cases(observed[rows], replicated, (design.weights / copies)[rows]), rows


def _sample(fit: Fit, n_cases: int) -> Fit:
    return thinned(fit, min(max(_MOST_NUMBERS // n_cases, _FEWEST_REPLICATES), _MOST_REPLICATES))
