"""One average level in place of a lone block's own, for the standardised form.

There the elimination is only a change of variables, so its sums may be rough. If all levels share
one Z'Z, a single small factorisation serves them, and the program is much shorter.
"""

from dataclasses import replace

import numpy as np

from ...maths.elimination.reduction import Reduction
from ...support.arrays import Floats
from .rounds import Pilot

_LARGE_LIKELY_SD = 2  # An sd may well be this many times the pilot's.
_LEAST_SHARE = 1e-8  # The other columns must leave this share of each column unexplained.


def averaging_slowdown(reduction: Reduction, pilot: Pilot) -> float:
    """Estimates by what factor averaging raises the gradients needed for an effective draw.

    The constants come from simulated designs.
    """
    squares = _squares(reduction)
    average = squares.mean(axis=0)
    sizes = np.sqrt(np.diag(average)) + 1e-150
    if np.linalg.eigvalsh(average / sizes / sizes[:, None])[0] < _LEAST_SHARE:
        return np.inf
    Lambda, identity = _LARGE_LIKELY_SD * _factor(reduction, pilot), np.eye(len(average))
    whitening = np.linalg.inv(np.linalg.cholesky(identity + Lambda.T @ average @ Lambda))
    # These are each level's precisions, relative to those of the average level.
    ratios = np.linalg.eigvalsh(whitening @ (identity + Lambda.T @ squares @ Lambda) @ whitening.T)
    # Many levels a little off tie the effects to the sds; one far off shortens every step.
    errors = np.abs(np.log(np.maximum(ratios, 1e-8)))
    return float(max(np.exp(1.6 * np.mean(errors**2)), 0.6 * np.exp(errors.max() / 2)))


def averaged(reduction: Reduction, pilot: Pilot) -> Reduction:
    """Gives all levels one R, and keeps each one's mean effect at the pilot's covariance."""
    squares, Lambda = _squares(reduction), _factor(reduction, pilot)
    average, covariance, identity = squares.mean(axis=0), Lambda @ Lambda.T, np.eye(len(Lambda))
    # It is lower triangular, and R'R is the average.
    R = np.linalg.cholesky(average[::-1, ::-1])[::-1, ::-1].T
    products = np.einsum("abj,acj->jbc", reduction.R, reduction.D)
    scores = np.linalg.solve(identity + squares @ covariance, products)
    D = np.linalg.solve(R.T, identity + average @ covariance) @ scores
    return replace(
        reduction, R=np.broadcast_to(R[..., None], reduction.R.shape), D=D.transpose(1, 2, 0)
    )


def _squares(reduction: Reduction) -> Floats:
    """Returns each level's Z'Z, as (levels, width, width)."""
    return np.asarray(np.einsum("abj,acj->jbc", reduction.R, reduction.R))


def _factor(reduction: Reduction, pilot: Pilot) -> Floats:
    return pilot.factors(reduction)[0][..., 0]
