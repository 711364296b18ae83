"""Where the posterior may lie, from the design alone. It serves the form that has no pilot."""

from dataclasses import dataclass

import numpy as np

from ...support.arrays import Floats
from ..problem.problem import Problem
from .variances import TermEstimate, first_estimate
from .working import Approximation


@dataclass(frozen=True)
class Guess:
    beta: Floats
    beta_factor: Floats  # This is a factor of beta's covariance.
    terms: dict[str, TermEstimate]
    auxiliary: dict[str, Floats | float]
    log_variances: dict[str, float]  # These are of the auxiliary parameters.


def rough_guess(problem: Problem) -> Guess:
    """Takes a constant linear predictor, which every link allows, and the priors' scales."""
    rows = Approximation(problem)
    levels = rows.eta.mean(axis=1, keepdims=True) - rows.offset + np.zeros(problem.n_rows)
    units = np.repeat(rows.unit, [len(p.coefficients) for p in problem.model.predictors])
    units = np.concatenate([[1], units]) if problem.model.thresholds else units
    return Guess(
        beta=problem.least_squares(np.ravel(levels.T)),
        beta_factor=units[:, None] * problem.to_beta / problem.n_rows**0.5,
        terms={stem: first_estimate(data) for stem, data in problem.terms.items()},
        auxiliary=rows.values(),
        log_variances=dict.fromkeys(rows.values(), 1 / problem.n_rows),
    )
