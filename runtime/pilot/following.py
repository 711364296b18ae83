"""Where the pilot puts the coefficients of a crossed design, given the sampled group effects."""

import numpy as np

from ..arrays import Floats
from ..problem import Problem, TermData
from ..sweep import Reduction, eliminate
from .fitting import Pilot


class Following:
    def __init__(self, problem: Problem, pilot: Pilot, integrated: list[Reduction]) -> None:
        self.problem, self.anchor = problem, pilot.anchor
        self.n_free = problem.model.n_swept - len(problem.held)
        free = slice(self.n_free)
        X = problem.fixed_columns(slice(None))
        left = X[free] - sum(_fitted(problem, pilot, reduction)[free] for reduction in integrated)
        # The free columns times the response's precision.
        self.weighted = left * pilot.weights / pilot.sigma**2
        cross = np.column_stack([self.weighted @ X.T, self.weighted @ pilot.y])
        self.precision = cross + pilot.prior_cross[free]
        whitening = np.linalg.inv(np.linalg.cholesky(self.precision[:, free])).T
        self.spread = problem.to_beta[:, free] @ whitening
        self.gain = self.spread @ whitening.T

    def follows(self) -> Floats:
        """The slope of beta's conditional mean in the held coefficients."""
        held = slice(self.n_free, self.problem.model.n_swept)
        return np.asarray(self.problem.to_beta[:, held] - self.gain @ self.precision[:, held])

    def centre(self) -> Floats:
        fitted = self.gain @ self.precision[:, -1]
        return np.asarray(self.anchor + fitted - self.follows() @ self.anchor[self.problem.held])

    def pull(self, term: TermData) -> Floats:
        sums = [
            np.hstack([np.bincount(term.index, x * z) for z in term.Z.T]) for x in self.weighted
        ]
        return np.asarray(self.gain @ np.array(sums))


def _fitted(problem: Problem, pilot: Pilot, reduction: Reduction) -> Floats:
    """What a lone block's effects would take of each of X's columns, if that were the response."""
    (block,), n_swept = reduction.layout.nest, problem.model.n_swept
    elimination = eliminate(reduction, pilot.factors(reduction))
    ((_, effects),) = elimination.substitute(np.eye(n_swept + 1, n_swept), [np.zeros(1)])
    return problem.on_rows(block, effects)
