"""Narrows X to what crossed factors' effects can mimic, which is all their elimination needs."""

from dataclasses import dataclass, replace

import numpy as np

from ...maths.elimination.reduction import Reduction
from ...maths.elimination.steps import eliminate
from ...support.arrays import Floats
from ..problem.problem import Problem
from .rounds import Pilot

_LARGEST_LIKELY_SD = 3  # An sd is unlikely to exceed this many times the pilot's.
_WORTH_ELIMINATING = (
    0.3  # A direction is kept if the group effects take this share of its precision.
)
_MOST_PIECES = 5_000_000


@dataclass(frozen=True)
class Sums:
    """The elimination reads these. The root ends with the bounded coefficients' columns and y."""

    reductions: tuple[Reduction, ...]
    prior_cross: Floats


def narrowed_sums(problem: Problem, pilot: Pilot, sampled: list[Reduction]) -> Sums:
    """Keeps the combinations of X's columns that the nests in `sampled` can mimic.

    The others are held at the pilot's estimate. The prior is in units of the pilot's sigma, which
    leaves the factorisations free of it.
    """
    n_free = problem.model.n_eliminated - len(problem.bounded)
    shared = _shared_directions(pilot, sampled, slice(n_free))
    basis = np.eye(len(pilot.prior_cross))[:, n_free - shared.shape[1] :]
    basis[:n_free, : shared.shape[1]] = shared
    basis[:n_free, -1] = -np.linalg.solve(problem.to_beta, pilot.beta - pilot.reference)[:n_free]

    def square(cross: Floats) -> Floats:
        narrowed = basis.T @ cross @ basis
        return (narrowed + narrowed.T) / 2

    def narrow(reduction: Reduction) -> Reduction:
        n_above = reduction.n_above
        D, inner = (
            np.concatenate([sums[:, :n_above], basis.T @ sums[:, n_above:]], axis=1)
            for sums in (reduction.D, reduction.inner)
        )
        return replace(reduction, D=D, inner=inner, within=square(reduction.within))

    return Sums(tuple(map(narrow, pilot.reductions)), pilot.sigma**2 * square(pilot.prior_cross))


def _shared_directions(pilot: Pilot, sampled: list[Reduction], free: slice) -> Floats:
    whole = sampled[0].whole_cross[free, free]
    precision = whole + pilot.sigma**2 * pilot.prior_cross[free, free]
    whitening = np.linalg.inv(np.linalg.cholesky(precision)).T
    taken = sum(
        whole - eliminate(r, pilot.factors(r, _LARGEST_LIKELY_SD)).cross[0, free, free]
        for r in sampled
    )
    shares, directions = np.linalg.eigh(whitening.T @ taken @ whitening)
    entries = sum(reduction.R.size for reduction in sampled)
    count = min((shares > _WORTH_ELIMINATING).sum(), int((2 * _MOST_PIECES / entries) ** 0.5))
    return np.asarray(whitening @ directions[:, -max(count, 1) :])
