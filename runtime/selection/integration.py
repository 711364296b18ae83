"""The likelihood of sets of rows, with the effects that belong to one set alone integrated out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from lmer2stan.transpiler import Nest

from ..arrays import Floats, Indices, chunks
from ..likelihoods import Observed
from ..prediction.predictor import TermOnRows, linear_predictor
from ..sweep import block_factor
from ..sweep.stacks import cholesky, multiply, solve, transpose
from .variances import Factors

if TYPE_CHECKING:
    from ..results import Fit

WIDEST_BLOCK = 3  # for quadrature
_ORDERS = (3, 5, 7, 11, 17, 27, 41, 65, 101)
_MOST_NODES = 2000
_TOLERANCE = 2e-3  # of a set's log likelihood
_TRIAL_DRAWS = 16
_NEWTON_STEPS = 4


class UnsettledError(Exception):
    """More nodes keep changing the integral."""


@dataclass(frozen=True, eq=False)
class Sets:
    """The rows are sorted by set, and within it by the levels of the nest, coarsest first."""

    fit: "Fit"
    factors: Factors
    read: Callable[[str, Indices], Floats]  # the fit's effects
    nest: Nest  # the blocks to integrate out; only a normal response can have several
    rows: Indices
    owner: Indices  # each row's set, ascending from 0
    counted: Floats  # 1, or 0 for a row that is left out of its set

    def log_likelihood(self) -> Floats:
        """(sets, draws), without the likelihood's constants."""
        n_draws, width = self.fit.posterior.n_draws, sum(block.width for block in self.nest)
        is_exact = self.fit.design.family.is_normal
        order = 0 if is_exact else self._enough_nodes()
        found = np.empty((self.owner[-1] + 1, n_draws))
        for part in chunks(n_draws, len(self.rows) * (1 + width) ** 2):
            draws = np.arange(part.start, part.stop)
            found[:, part] = (self._exact(draws) if is_exact else self._by_nodes(draws, order)).T
        return found

    @cached_property
    def _starts(self) -> list[Indices]:
        """Where each level begins, block by block from the finest, and then each set."""
        keys = [*(self.fit.job.problem.index(block)[self.rows] for block in self.nest), self.owner]
        changes = np.logical_or.accumulate(np.diff(keys[::-1], prepend=-1) != 0)
        return [np.flatnonzero(change) for change in changes[::-1]]

    @cached_property
    def _columns(self) -> Floats:
        return np.vstack([self.fit.job.problem.block_columns(b, self.rows) for b in self.nest])

    @cached_property
    def _observed(self) -> Observed:
        return self.fit.job.problem.observed.take(self.rows)

    @cached_property
    def _given(self) -> tuple[Floats, list[TermOnRows], Floats | None]:
        """X, the terms that stay, and the offset."""
        design, own = self.fit.design, {term.stem for block in self.nest for term in block.terms}
        terms = []
        for stem, data in self.fit.job.problem.terms.items():
            if stem not in own:
                levels, index = np.unique(data.index[self.rows], return_inverse=True)
                terms.append((data.Z[self.rows], self.read(stem, levels), index))
        offset = None if design.offset is None else design.offset[self.rows]
        return design.X.to_numpy(dtype=float)[self.rows], terms, offset

    def _eta(self, draws: Indices) -> Floats:
        X, terms, offset = self._given
        terms = [(Z, effects[draws], index) for Z, effects, index in terms]
        return linear_predictor(X, self.fit.posterior.beta[draws], terms, offset)

    def _kernel(self, draws: Indices) -> Callable[[Floats], Floats]:
        auxiliary = {name: values[draws] for name, values in self.fit.posterior.auxiliary.items()}

        def kernel(eta: Floats) -> Floats:
            with np.errstate(all="ignore"):  # A node may lie outside the link's range.
                values = self._observed.log_kernel(eta, auxiliary)
            return np.where(self.counted > 0, np.fmax(values, -np.inf), 0)

        return kernel

    def _factor(self, depth: int, draws: Indices) -> Floats:
        own = {term.stem: self.factors[term.stem][draws] for term in self.nest[depth].terms}
        return block_factor(self.nest[depth], own)[..., None]

    def _sum(self, by_row: Floats) -> Floats:
        return np.add.reduceat(by_row, self._starts[0], axis=-1)

    def _exact(self, draws: Indices) -> Floats:
        """The elimination, with a residual for each draw, and stopped at the sets."""
        eta, starts, Z = self._eta(draws), self._starts, self._columns
        variance = self.fit.posterior.pooled("sigma")[draws] ** 2
        weights, residual = self._observed.weights * self.counted, self._observed.y - eta
        weighted = residual * weights
        squares = self._sum(weighted * residual) / variance
        total = -(squares + self._sum(self.counted) * np.log(variance)) / 2
        A = self._sum((Z * weights)[:, None] * Z)[:, :, None] / variance
        c = self._sum(Z[:, None] * weighted)[:, None] / variance
        sums = np.concatenate([A, c], axis=1)
        for depth, block in enumerate(self.nest):
            Lambda, width = self._factor(depth, draws), block.width
            H = multiply(transpose(Lambda), sums[:width])
            M = cholesky(multiply(H[:, :width], Lambda), plus=1)
            G = solve(M, H[:, width:])
            total += (G[:, -1] ** 2).sum(axis=0) / 2 - np.log(M.diagonal()).sum(axis=-1)
            sums = sums[width:, width:] - multiply(transpose(G[:, :-1]), G)
            parents = np.searchsorted(starts[depth], starts[depth + 1])
            total, sums = (np.add.reduceat(x, parents, axis=-1) for x in (total, sums))
        return total

    @cached_property
    def _drawn(self) -> Floats:
        """The block's own effects on the sweep's columns, as (width, draws, levels)."""
        problem, (block,) = self.fit.job.problem, self.nest
        levels = problem.index(block)[self.rows[self._starts[0]]]
        parts = [
            self.read(term.stem, levels) @ np.linalg.inv(problem.terms[term.stem].basis).T
            for term in block.terms
        ]
        return np.concatenate(parts, axis=-1).transpose(2, 0, 1)

    def _by_nodes(self, draws: Indices, order: int) -> Floats:
        """Gauss-Hermite quadrature around each level's mode in each draw."""
        eta, kernel, Lambda = self._eta(draws), self._kernel(draws), self._factor(0, draws)
        U = np.einsum("abs,an->bsn", Lambda[..., 0], self._columns)
        sizes = np.diff(self._starts[0], append=len(self.rows))

        def shift(v: Floats) -> Floats:
            return np.asarray((U * np.repeat(v, sizes, axis=-1)).sum(axis=0))

        v, h = solve(Lambda, self._drawn[:, None, draws])[:, 0], self.fit.job.problem.scales.spread
        for _ in range(_NEWTON_STEPS):
            at_mode = eta + shift(v)
            low, middle, high = (kernel(at_mode + k * h / 1000) for k in (-1, 0, 1))
            with np.errstate(invalid="ignore"):
                score, weight = (high - low) * 500 / h, (2 * middle - low - high) * (1000 / h) ** 2
            score, weight = (np.where(np.isfinite(weight), x, 0) for x in (score, weight))
            M = cholesky(self._sum(U[:, None] * U * np.maximum(weight, 0)), plus=1)
            step = solve(M, (self._sum(U * score) - v)[:, None])
            # Where the likelihood is nearly flat, a whole step could overshoot.
            step /= np.maximum(np.linalg.norm(step, axis=0) / 2, 1)
            v = v + solve(M, step, transposed=True)[:, 0]

        axes = transpose(solve(M, np.eye(len(v))[..., None, None], transposed=True))
        at_mode, shifts = eta + shift(v), np.array([shift(axis) for axis in axes])
        nodes, masses = hermegauss(order)
        log_masses = np.log(masses / masses.sum()) + nodes**2 / 2
        total = np.full(v.shape[1:], -np.inf)
        for places in map(list, product(range(order), repeat=len(v))):
            point = v + np.tensordot(nodes[places], axes, 1)
            values = self._sum(kernel(at_mode + np.tensordot(nodes[places], shifts, 1)))
            total = np.logaddexp(total, values + log_masses[places].sum() - (point**2).sum(0) / 2)
        total -= np.log(M.diagonal()).sum(axis=-1)
        return np.add.reduceat(total, self._starts[0].searchsorted(self._starts[1]), axis=-1)

    def _enough_nodes(self) -> int:
        draws = np.linspace(0, self.fit.posterior.n_draws - 1, _TRIAL_DRAWS).astype(np.intp)
        order, *finer = (n for n in _ORDERS if n ** self.nest[0].width <= _MOST_NODES)
        values = self._by_nodes(draws, order)
        for more in finer:
            better = self._by_nodes(draws, more)
            if np.abs(better - values).mean(axis=0).max() < _TOLERANCE:
                return order
            order, values = more, better
        raise UnsettledError
