"""What crossed factors share with the fixed effects, for the program of a crossed design."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..problem import Problem, TermData
from ..sweep import Reduction, eliminate, whole_cross_product
from .fitting import Pilot
from .variances import nest_factors

_LARGEST_LIKELY_SD = 3  # times the pilot's
_WORTH_SWEEPING = 0.3  # the share of a direction's precision that the group effects take
_MOST_PIECES = 5_000_000


@dataclass(frozen=True)
class Sums:
    """What a sweep reads. Its root's columns end with the held ones and y."""

    reductions: tuple[Reduction, ...]
    prior_cross: Floats


class Sharing:
    def __init__(self, problem: Problem, pilot: Pilot) -> None:
        self.problem, self.pilot = problem, pilot
        self.n_free = problem.model.n_swept - len(problem.held)
        self.sigma = pilot.sigma
        self.whole_cross = whole_cross_product(problem, pilot.weights, pilot.y)
        self.precision = self.whole_cross / self.sigma**2 + pilot.prior_cross
        free = slice(self.n_free)
        self.whitening = np.linalg.inv(np.linalg.cholesky(self.precision[free, free])).T
        self.spread = problem.to_beta[:, free] @ self.whitening

    def narrowed_sums(self) -> Sums:
        """With only the combinations of X's columns that matter; the others stay at the pilot's.

        The prior is in units of the pilot's sigma, which leaves the factorisations free of it.
        """
        problem, pilot, free = self.problem, self.pilot, slice(self.n_free)
        shared = self._shared_directions()
        basis = np.eye(len(self.precision))[:, self.n_free - shared.shape[1] :]
        basis[free, : shared.shape[1]] = self.sigma * shared
        basis[free, -1] = -np.linalg.solve(problem.to_beta, pilot.beta - pilot.anchor)[free]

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

        reductions = tuple(map(narrow, pilot.reductions))
        return Sums(reductions, self.sigma**2 * square(pilot.prior_cross))

    def _shared_directions(self) -> Floats:
        free, taken = slice(self.n_free), np.zeros_like(self.whole_cross)
        for reduction in self.pilot.reductions:
            widened = nest_factors(
                reduction.layout.nest, self.pilot.terms, _LARGEST_LIKELY_SD / self.sigma
            )
            taken += (self.whole_cross - eliminate(reduction, widened).cross[0]) / self.sigma**2
        shares, directions = np.linalg.eigh(self.whitening.T @ taken[free, free] @ self.whitening)
        entries = sum(reduction.R.size for reduction in self.pilot.reductions)
        count = min((shares > _WORTH_SWEEPING).sum(), int((2 * _MOST_PIECES / entries) ** 0.5))
        return np.asarray(self.whitening @ directions[:, -max(count, 1) :])

    def follows(self) -> Floats:
        """The slope of beta's conditional mean in the held coefficients."""
        held = slice(self.n_free, self.problem.model.n_swept)
        pulled = self.spread @ self.whitening.T @ self.precision[: self.n_free, held]
        return np.asarray(self.problem.to_beta[:, held] - pulled)

    def centre(self) -> Floats:
        anchor = self.pilot.anchor
        fitted = self.spread @ self.whitening.T @ self.precision[: self.n_free, -1]
        return np.asarray(anchor + fitted - self.follows() @ anchor[self.problem.held])

    def pull(self, term: TermData) -> Floats:
        X = self.problem.fixed_columns(slice(None))[: self.n_free] * self.pilot.weights
        sums = np.array([np.hstack([np.bincount(term.index, x * z) for z in term.Z.T]) for x in X])
        return np.asarray(self.spread @ self.whitening.T @ sums / self.sigma**2)
