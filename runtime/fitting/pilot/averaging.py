"""One average level in place of a lone block's own, for the standardised form.

There the sweep is only a change of variables, so its sums may be rough. If all levels share one
Z'Z, a single small factorisation serves them, and the program is much shorter.
"""

from dataclasses import replace

import numpy as np

from ...maths.elimination.reduction import Reduction
from ...support.arrays import Floats
from .rounds import Pilot

_LARGE_LIKELY_SD = 2  # times the pilot's
_LEAST_SHARE = 1e-8  # of a column, that the others must not explain


def averaging_slowdown(reduction: Reduction, pilot: Pilot) -> float:
    """How many times as many gradients an effective draw will take, as simulated designs show."""
    squares = _squares(reduction)
    average = squares.mean(axis=0)
    sizes = np.sqrt(np.diag(average)) + 1e-150
    if np.linalg.eigvalsh(average / sizes / sizes[:, None])[0] < _LEAST_SHARE:
        return np.inf
    Lambda, identity = _LARGE_LIKELY_SD * _factor(reduction, pilot), np.eye(len(average))
    whitening = np.linalg.inv(np.linalg.cholesky(identity + Lambda.T @ average @ Lambda))
    # Each level's precisions, over those that the average level would give it.
    ratios = np.linalg.eigvalsh(whitening @ (identity + Lambda.T @ squares @ Lambda) @ whitening.T)
    # Many levels a little off tie the effects to the sds; one far off shortens every step.
    errors = np.abs(np.log(np.maximum(ratios, 1e-8)))
    return float(max(np.exp(1.6 * np.mean(errors**2)), 0.6 * np.exp(errors.max() / 2)))


def averaged(reduction: Reduction, pilot: Pilot) -> Reduction:
    """Sums with one R, which at the pilot's covariance give each level its own mean effect."""
    squares, Lambda = _squares(reduction), _factor(reduction, pilot)
    average, covariance, identity = squares.mean(axis=0), Lambda @ Lambda.T, np.eye(len(Lambda))
    R = np.linalg.cholesky(average[::-1, ::-1])[::-1, ::-1].T  # lower, with R'R the average
    products = np.einsum("abj,acj->jbc", reduction.R, reduction.D)
    scores = np.linalg.solve(identity + squares @ covariance, products)
    D = np.linalg.solve(R.T, identity + average @ covariance) @ scores
    return replace(
        reduction, R=np.broadcast_to(R[..., None], reduction.R.shape), D=D.transpose(1, 2, 0)
    )


def _squares(reduction: Reduction) -> Floats:
    """Each level's Z'Z, as (levels, width, width)."""
    return np.asarray(np.einsum("abj,acj->jbc", reduction.R, reduction.R))


def _factor(reduction: Reduction, pilot: Pilot) -> Floats:
    return pilot.factors(reduction)[0][..., 0]
