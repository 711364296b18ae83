"""Where the pilot puts the coefficients of a crossed design, given the sampled group effects."""

import numpy as np

from ...maths.elimination.reduction import Reduction
from ...maths.elimination.steps import eliminate
from ...support.arrays import Floats
from ..problem.problem import Problem, TermData
from .rounds import Pilot


class Following:
    def __init__(self, problem: Problem, pilot: Pilot, integrated: list[Reduction]) -> None:
        self.problem, self.reference = problem, pilot.reference
        self.n_free = problem.model.n_eliminated - len(problem.bounded)
        free = slice(self.n_free)
        X = problem.fixed_columns(slice(None))
        left = X[free] - sum(_fitted(problem, pilot, reduction)[free] for reduction in integrated)
        # The columns of the unbounded coefficients are multiplied by the response's precision.
        if np.ndim(pilot.weights) == 3:
            by_observation = left.reshape(len(left), problem.n_rows, -1)
            self.weighted = np.einsum("cnp,npk->cnk", by_observation, pilot.weights).reshape(
                left.shape
            )
        else:
            self.weighted = left * pilot.weights / pilot.sigma**2
        cross = np.column_stack([self.weighted @ X.T, self.weighted @ pilot.y])
        self.precision = cross + pilot.prior_cross[free]
        whitening = np.linalg.inv(np.linalg.cholesky(self.precision[:, free])).T
        self.factor = problem.to_beta[:, free] @ whitening
        self.gain = self.factor @ whitening.T

    def by_bounded(self) -> Floats:
        """Returns the slope of beta's conditional mean in the bounded coefficients."""
        bounded = slice(self.n_free, self.problem.model.n_eliminated)
        return np.asarray(self.problem.to_beta[:, bounded] - self.gain @ self.precision[:, bounded])

    def centre(self) -> Floats:
        fitted = self.gain @ self.precision[:, -1]
        return np.asarray(
            self.reference + fitted - self.by_bounded() @ self.reference[self.problem.bounded]
        )

    def by_effects(self, term: TermData) -> Floats:
        index = self.problem.working_index(term.index)
        columns = self.problem.working_columns(term.Z, term.term.feeds, slice(None))
        sums = [np.hstack([np.bincount(index, x * z) for z in columns]) for x in self.weighted]
        return np.asarray(self.gain @ np.array(sums))


def _fitted(problem: Problem, pilot: Pilot, reduction: Reduction) -> Floats:
    """Fits a lone block's effects to each column of X, as if that were the response."""
    (block,), n_eliminated = reduction.nesting.nest, problem.model.n_eliminated
    elimination = eliminate(reduction, pilot.factors(reduction))
    ((_, effects),) = elimination.substitute(np.eye(n_eliminated + 1, n_eliminated), [np.zeros(1)])
    return problem.on_rows(block, effects)
