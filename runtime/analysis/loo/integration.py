"""The likelihood of sets of cases, with the effects that belong to one set alone integrated out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from lmer2stan.transpiler import Nest

from ...maths.elimination.steps import block_factor, eliminate_sums
from ...maths.stacks import cholesky, solve, transpose
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices, chunks
from ..prediction.predicted import Predicted, TermOnRows, offsets_at, predicted
from .cases import Cases

WIDEST_BLOCK = 3  # Quadrature over more effects a level takes too long.
_ORDERS = (3, 5, 7, 11, 17, 27, 41, 65, 101)
_MOST_NODES = 2000
_LOG_TOLERANCE = 2e-3
_TRIAL_DRAWS = 16
_NEWTON_STEPS = 4


class UnsettledError(Exception):
    """More nodes keep changing the integral."""


@dataclass(frozen=True, eq=False)
class CaseSets:
    """The cases are sorted by set, and within it by the levels of the nest, coarsest first."""

    fit: Fitted
    read: Callable[[str, Indices], Floats]  # It gives the fit's effects.
    nest: Nest  # These blocks are integrated out. Only a normal response can have several.
    cases: Cases
    owner: Indices  # This gives each case's set, ascending from 0.

    def log_likelihood(self) -> Floats:
        """The result is (sets, draws), and leaves out the likelihood's constants."""
        n_draws, width = self.fit.posterior.n_draws, sum(block.width for block in self.nest)
        n_predictors = self.fit.job.problem.n_predictors
        is_exact = self.fit.posterior.model.likelihood.is_linear_normal
        order = 0 if is_exact else self._enough_nodes()
        found = np.empty((self.owner[-1] + 1, n_draws))
        for part in chunks(n_draws, len(self.cases.row) * (n_predictors + width) ** 2):
            draws = np.arange(part.start, part.stop)
            found[:, part] = (self._exact(draws) if is_exact else self._by_nodes(draws, order)).T
        return found

    @cached_property
    def _starts(self) -> list[Indices]:
        """Finds where each level begins, block by block from the finest, and then each set."""
        problem = self.fit.job.problem
        keys = [*(problem.index(block)[self.cases.row] for block in self.nest), self.owner]
        changes = np.logical_or.accumulate(np.diff(keys[::-1], prepend=-1) != 0)
        return [np.flatnonzero(change) for change in changes[::-1]]

    @cached_property
    def _columns(self) -> Floats:
        """Returns the nest's columns as (predictors, width, cases)."""
        problem, n = self.fit.job.problem, self.fit.job.problem.n_predictors
        turns = (self.cases.row * n + turn for turn in range(n))
        return np.array(
            [np.vstack([problem.block_columns(b, r) for b in self.nest]) for r in turns]
        )

    @cached_property
    def _given(self) -> tuple[Floats, list[TermOnRows], dict[str, Floats]]:
        """Returns X, the terms that are not integrated out, and the offsets."""
        design, own = self.fit.design, {term.stem for block in self.nest for term in block.terms}
        terms = []
        for stem, data in self.fit.job.problem.terms.items():
            if stem not in own:
                levels, index = np.unique(data.index[self.cases.row], return_inverse=True)
                terms.append((data.term, data.Z[self.cases.row], self.read(stem, levels), index))
        offsets = offsets_at(self.fit.posterior.model, design, self.cases.row)
        return design.X.to_numpy(dtype=float)[self.cases.row], terms, offsets

    def _predicted(self, draws: Indices) -> Predicted:
        (X, terms, offsets), posterior = self._given, self.fit.posterior
        terms = [(term, Z, effects[draws], index) for term, Z, effects, index in terms]
        scalars = posterior.auxiliary_at(draws)
        return predicted(posterior.model, X, posterior.beta[draws], terms, offsets, scalars)

    def _kernel(self, at: Predicted) -> Floats:
        with np.errstate(all="ignore"):  # A node may lie outside the link's range.
            values = np.fmax(self.cases.observed.log_kernel(at.eta, at.values), -np.inf)
            return np.where(self.cases.count > 0, self.cases.count * values, 0)

    def _derivatives(self, at: Predicted) -> tuple[Floats, Floats]:
        """Returns the score and the curvature in each predictor. They only place the nodes."""
        problem, middle = self.fit.job.problem, self._kernel(at)
        score, weight = np.zeros((2, problem.n_predictors, *middle.shape))
        for k in np.flatnonzero(self._columns.any(axis=(1, 2))):
            h = problem.value(problem.model.predictors[k].unit) / 1000
            low, high = (self._kernel(at.shifted(np.eye(len(score))[k] * x)) for x in (-h, h))
            with np.errstate(invalid="ignore"):
                score[k], weight[k] = (high - low) / (2 * h), (2 * middle - low - high) / h**2
        is_finite = np.isfinite(weight)
        return np.where(is_finite, score, 0), np.where(is_finite, np.maximum(weight, 0), 0)

    def _factors(self, draws: Indices) -> list[Floats]:
        return [block_factor(block, self.fit.posterior.factors, draws) for block in self.nest]

    def _sum(self, by_row: Floats) -> Floats:
        return np.add.reduceat(by_row, self._starts[0], axis=-1)

    def _sum_levels(self, by_level: Floats, depth: int, into: int) -> Floats:
        return np.add.reduceat(by_level, self._starts[depth].searchsorted(self._starts[into]), -1)

    def _exact(self, draws: Indices) -> Floats:
        """Runs the elimination with a residual for each draw, and stops it at the sets."""
        observed, count, (Z,) = self.cases.observed, self.cases.count, self._columns
        variance = self.fit.posterior.pooled("sigma")[draws] ** 2
        weights, residual = observed.weights * count, observed.y - self._predicted(draws).eta
        weighted = residual * weights
        misfit = self._sum(weighted * residual) / variance + self._sum(count) * np.log(variance)
        misfit -= self._sum(count * np.log(observed.weights))
        A = self._sum((Z * weights)[:, None] * Z)[:, :, None] / variance
        sums = np.concatenate([A, self._sum(Z[:, None] * weighted)[:, None] / variance], axis=1)
        steps = eliminate_sums(
            sums, self._factors(draws), lambda rest, depth: self._sum_levels(rest, depth, depth + 1)
        )
        total = self._sum_levels(-misfit / 2, 0, -1)
        for depth, step in enumerate(steps):
            gain = (step.G[:, -1] ** 2).sum(axis=0) / 2 - np.log(step.M.diagonal()).sum(axis=-1)
            total += self._sum_levels(gain, depth, -1)
        return total

    @cached_property
    def _drawn(self) -> Floats:
        """Returns the block's effects in the elimination's basis, as (width, draws, levels)."""
        problem, (block,) = self.fit.job.problem, self.nest
        levels = problem.index(block)[self.cases.row[self._starts[0]]]
        parts = [
            self.read(term.stem, levels) @ np.linalg.inv(problem.terms[term.stem].basis).T
            for term in block.terms
        ]
        return np.concatenate(parts, axis=-1).transpose(2, 0, 1)

    def _by_nodes(self, draws: Indices, order: int) -> Floats:
        """Integrates by Gauss-Hermite quadrature around each level's mode in each draw."""
        given, Lambda = self._predicted(draws), self._factors(draws)[0][..., None]
        U = np.einsum("abs,pan->bpsn", Lambda[..., 0], self._columns)
        sizes = np.diff(self._starts[0], append=len(self.cases.row))

        def shift(v: Floats) -> Floats:
            return np.asarray((U * np.repeat(v, sizes, axis=-1)[:, None]).sum(axis=0))

        v = solve(Lambda, self._drawn[:, None, draws])[:, 0]
        for _ in range(_NEWTON_STEPS):
            score, weight = self._derivatives(given.shifted(shift(v)))
            M = cholesky(self._sum((U[:, None] * U * weight).sum(axis=2)), plus=1)
            step = solve(M, (self._sum((U * score).sum(axis=1)) - v)[:, None])
            # Where the likelihood is nearly flat, a whole step could overshoot.
            step /= np.maximum(np.linalg.norm(step, axis=0) / 2, 1)
            v = v + solve(M, step, transposed=True)[:, 0]

        axes = transpose(solve(M, np.eye(len(v))[..., None, None], transposed=True))
        at_mode, shifts = given.shifted(shift(v)), np.array([shift(axis) for axis in axes])
        nodes, masses = hermegauss(order)
        log_masses = np.log(masses / masses.sum()) + nodes**2 / 2
        total = np.full(v.shape[1:], -np.inf)
        for places in map(list, product(range(order), repeat=len(v))):
            point = v + np.tensordot(nodes[places], axes, 1)
            values = self._sum(
                self._kernel(at_mode.shifted(np.tensordot(nodes[places], shifts, 1)))
            )
            total = np.logaddexp(total, values + log_masses[places].sum() - (point**2).sum(0) / 2)
        total -= np.log(M.diagonal()).sum(axis=-1)
        return self._sum_levels(total, 0, -1)

    def _enough_nodes(self) -> int:
        draws = np.linspace(0, self.fit.posterior.n_draws - 1, _TRIAL_DRAWS).astype(np.intp)
        order, *finer = (n for n in _ORDERS if n ** self.nest[0].width <= _MOST_NODES)
        values = self._by_nodes(draws, order)
        for more in finer:
            better = self._by_nodes(draws, more)
            if np.abs(better - values).mean(axis=0).max() < _LOG_TOLERANCE:
                return order
            order, values = more, better
        raise UnsettledError
