"""Priors as the pilot sees them: normal ones exactly, the others through a normal stand-in."""

from dataclasses import replace

import numpy as np

from lmer2stan.transpiler import PRIOR_SD

from ...maths.priors import stand_in
from ...support.arrays import Floats
from ..problem.problem import Problem


def prior_cross_product(
    problem: Problem, reference: Floats, beta: Floats, variances: Floats
) -> Floats:
    """Writes the coefficients' prior as more rows of [X, y], and returns their cross-product.

    The rows are in the elimination's coordinates. A heavy-tailed prior widens as `beta`, the
    current estimate, moves away from its centre.
    """
    model = problem.model
    first = bool(model.thresholds)
    default = problem.default_prior
    rows = [np.hstack([np.zeros((len(default.rows), int(first))), default.rows]) / default.sd]
    centres = [default.centre / default.sd]
    identity = np.eye(model.n_eliminated)
    for k, coefficient in enumerate(model.coefficients, start=first):
        if coefficient.stated and not coefficient.is_flat:
            rough = stand_in(coefficient.prior)
            row = identity[k] + np.pad(problem.centring(coefficient), (int(first), 0))
            squares = (row @ beta - rough.centre) ** 2 + variances[k]
            sd = ((rough.scale**2 + squares / rough.df) / (1 + 1 / rough.df)) ** 0.5
            rows.append(row[None] / sd)
            centres.append(np.array([rough.centre / sd]))
    if model.thresholds:
        means = -problem.centring(replace(model.thresholds[0], stated=None))
        rows.append(np.concatenate([[1], means])[None] / PRIOR_SD)
        centres.append(-problem.threshold_centres.mean(keepdims=True) / PRIOR_SD)
    stacked = np.vstack(rows)
    whole = np.column_stack(
        [stacked @ problem.to_beta, np.concatenate(centres) - stacked @ reference]
    )
    cross = whole.T @ whole
    cross[-1, -1] += 1  # This only adds a constant to the log density, and keeps it definite.
    return np.asarray((cross + cross.T) / 2)
