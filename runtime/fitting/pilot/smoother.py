"""A round of the pilot eliminates each nest given the others, and improves its covariances."""

import numpy as np

from lmer2stan.transpiler import Block

from ...maths.elimination.reduction import Reduction
from ...maths.elimination.steps import eliminate
from ...maths.stacks import cholesky
from ...support.arrays import Floats
from ..problem.problem import Problem
from ..problem.reducing import nesting_of, reduce_rows, whole_cross_product
from .prior_rows import prior_cross_product
from .variances import first_estimate, improve, nest_factors

# If the coefficients shrink y'y by more than this factor, their fit is taken out of y anew.
_MOST_CANCELLATION = 1e3


class Smoother:
    """A normal mixed model for a response and weights that may change between rounds."""

    def __init__(self, problem: Problem, response: Floats, wants_rows: bool) -> None:
        self.problem, self.n, self.sigma = problem, problem.model.n_eliminated, 1.0
        self.nestings = [nesting_of(problem, nest) for nest in problem.nests]
        self.wants_rows, self.is_crossed = wants_rows, len(self.nestings) > 1
        self.reference = self.beta = problem.least_squares(response)
        self.beta_factor = np.zeros((self.n, self.n))
        self.terms = {stem: first_estimate(data) for stem, data in problem.terms.items()}
        self.fitted: list[Floats | float] = [0.0] * len(self.nestings)

    def observe(self, weights: Floats | float, response: Floats) -> None:
        self.weights, self.y = weights, response - self.problem.fixed_part(self.reference)
        self.reductions: dict[int, Reduction] = {}

    def round(self) -> float:
        """Returns the largest change, in standard errors."""
        problem, before = self.problem, self.beta
        variances = (self.beta_factor**2).sum(axis=1)
        self.prior_cross = prior_cross_product(problem, self.reference, self.beta, variances)
        self.row_variance: Floats | float = 0.0
        self.df = float(self.n)
        for position in range(len(self.nestings)):
            self._eliminate(position)
        if not self.nestings:
            given = self._solve_root(whole_cross_product(problem, self.weights, self.y), 0)
            self._add_row_variance(given, [])
        moves = np.abs(self.beta - before) / np.linalg.norm(self.beta_factor, axis=1)
        return max([*(term.change for term in self.terms.values()), *moves], default=0.0)

    def rows(self) -> tuple[Floats, Floats]:
        """Returns the mean and the sd of each working row's predictor, without the offset."""
        eta = self.problem.fixed_part(self.beta) + sum(self.fitted)
        return eta, np.sqrt(self.row_variance + np.zeros_like(eta))

    def _eliminate(self, position: int) -> None:
        problem, nesting = self.problem, self.nestings[position]
        if self.is_crossed or not self.reductions:
            others = [fitted for k, fitted in enumerate(self.fitted) if k != position]
            y = self.y - sum(others) if others else self.y
            self.reductions[position] = reduce_rows(problem, nesting, self.weights, y)
        factors = nest_factors(nesting.nest, self.terms, 1 / self.sigma)
        elimination = eliminate(self.reductions[position], factors)

        # Substitution is linear, so unit vectors as noise give each effect's whole spread.
        # The first "draw" has no noise and is the mean.
        widths = [block.width for block in nesting.nest]
        given = self._solve_root(elimination.cross[0], sum(widths))
        units = self.sigma * np.eye(sum(widths), given.shape[1], k=1 + self.n)[..., None]
        found = elimination.substitute(given, np.split(units, np.cumsum(widths)[:-1]))
        effects = [(block, b) for block, (_, b) in zip(nesting.nest, found, strict=True)]
        if self.is_crossed or self.wants_rows:
            self.fitted[position] = sum(
                self.problem.on_rows(block, b[:, :1])[0] for block, b in effects
            )
        self._add_row_variance(given, effects)
        for block, (v, _) in zip(nesting.nest, found, strict=True):
            self.squares -= float((v[:, 0] ** 2).sum())
            for term, own in zip(block.terms, block.spans, strict=True):
                means, spread = v[own, 0] / self.sigma, v[own, 1:] / self.sigma
                factor = self.terms[term.stem].factor
                self.terms[term.stem] = improve(problem.terms[term.stem], factor, means, spread)
                self.df += means.size - float((spread**2).sum())

    def _solve_root(self, cross: Floats, n_more: int) -> Floats:
        """Solves for the coefficients, given the cross-product that the elimination has left.

        The first column is (-coefficients, 1) at their mean. The others are its changes for one
        unit of each source of noise.
        """
        n, problem = self.n, self.problem
        self.factor = cholesky(cross / self.sigma**2 + self.prior_cross)
        sides = np.column_stack([self.factor[n, :n], np.eye(n)])
        solved = np.linalg.solve(self.factor[:n, :n].T, sides)
        given = np.zeros((n + 1, 1 + n + n_more))
        given[:n, : n + 1], given[n, 0] = -solved, 1
        self.beta = self.reference + problem.to_beta @ solved[:, 0]
        self.beta_factor = problem.to_beta @ solved[:, 1:]
        self.squares = float(given[:, 0] @ cross @ given[:, 0])
        self.is_cancelling = cross[n, n] > _MOST_CANCELLATION * self.squares
        return given

    def _add_row_variance(self, given: Floats, effects: list[tuple[Block, Floats]]) -> None:
        if self.wants_rows:
            spread = -given[: self.n, 1:].T @ self.problem.fixed_columns(slice(None))
            spread += sum(self.problem.on_rows(block, b[:, 1:]) for block, b in effects)
            self.row_variance += np.einsum("sn,sn->n", spread, spread)
