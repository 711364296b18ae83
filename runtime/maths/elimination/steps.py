"""Eliminates a nest's blocks and substitutes back, for many covariance factors at once.

Stacks have the axes (rows, columns, draws, levels). Everything is in units of sigma.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from lmer2stan.transpiler import Block

from ...support.arrays import Floats, Indices
from ..stacks import cholesky, multiply, solve, transpose
from .reduction import Nesting, Reduction


@dataclass(frozen=True)
class BlockStep:
    """Within a level, A is Z'Z for the block's own columns, and C their products with the rest."""

    Lambda: Floats
    M: Floats  # This is the Cholesky factor of I + Lambda' A Lambda.
    G: Floats  # This solves M G = Lambda' C.


@dataclass(frozen=True)
class Elimination:
    nesting: Nesting
    steps: list[BlockStep]
    find_cross: Callable[[], Floats]  # Drawing effects does not need it.

    @property
    def cross(self) -> Floats:
        """Returns what is left of the cross-product of [X, y], as (draws, columns, columns)."""
        return self.find_cross()

    @property
    def half_log_determinant(self) -> Floats:
        """In each draw, it is that of the response's covariance relative to the residuals' own."""
        return np.asarray(sum(np.log(step.M.diagonal()).sum(axis=(1, 2)) for step in self.steps))

    def substitute(self, given: Floats, noise: list[Floats]) -> list[tuple[Floats, Floats]]:
        """Returns each block's standardised effects v and effects b, as (width, draws, levels).

        `given` is (-coefficients, 1), by draws. With standard normal noise, these are exact
        draws given the coefficients.
        """
        found: list[tuple[Floats, Floats]] = []
        above = np.empty((0, 1, 1))
        for depth, step in reversed(list(enumerate(self.steps))):
            n_above = len(above)
            fitted = np.einsum("ac...,c...->a...", step.G[:, n_above:], given[..., None])
            if n_above:
                above = above[..., self.nesting.parents[depth]]
                fitted -= np.einsum("ac...,c...->a...", step.G[:, :n_above], above)
            v = solve(step.M, (fitted + noise[depth])[:, None], transposed=True)
            b = multiply(step.Lambda, v)[:, 0]
            found.insert(0, (v[:, 0], b))
            above = np.concatenate([b, above]) if n_above and depth else b
        return found


def block_factor(
    block: Block, factors: Mapping[str, Floats], draws: slice | Indices = slice(None)
) -> Floats:
    """Joins the terms' Lambdas, (draws, width, width), into the block's (width, width, draws)."""
    joint = np.zeros((block.width, block.width, len(factors[block.terms[0].stem][draws])))
    for term, own in zip(block.terms, block.spans, strict=True):
        joint[own, own] = factors[term.stem][draws].transpose(1, 2, 0)
    return joint


def eliminate(
    reduction: Reduction, factors: list[Floats], given: Floats | None = None
) -> Elimination:
    """`factors` holds each block's Lambda as (width, width, draws).

    With `given`, (-coefficients, 1) by draws, the columns of [X, y] collapse into one residual.
    """
    nesting, n_above = reduction.nesting, reduction.n_above
    D = _collapse(reduction.D, n_above, given)
    Lambda, upper = factors[0][..., None], factors[1:]

    U = multiply(reduction.R[:, :, None], Lambda)
    M = cholesky(multiply(transpose(U), U), plus=1)
    steps = [BlockStep(Lambda, M, solve(M, multiply(transpose(U), D)))]
    whitened = cache(lambda: solve(cholesky(multiply(U, transpose(U)), plus=1), D))

    def find_cross() -> Floats:
        within = reduction.within[None]
        if given is not None:
            within = np.einsum("as,ab,bs->s", given, reduction.within, given)[:, None, None]
        fixed = slice(-within.shape[-1], None)
        taken = sum(_summed_squares(step.G[:, fixed]) for step in steps[1:])
        return within + _summed_squares(whitened()[:, fixed]) - taken

    if upper:
        F = whitened()
        products = nesting.sum_by_parent(multiply(transpose(F[:, :n_above]), F), 0)
        sums = _collapse(reduction.inner, n_above, given) + products
        steps += eliminate_sums(sums, upper, lambda rest, k: nesting.sum_by_parent(rest, k + 1))
    return Elimination(nesting, steps, cache(find_cross))


def eliminate_draws(
    reduction: Reduction, factors: Mapping[str, Floats], sigma: Floats, draws: slice
) -> Elimination:
    """`factors` holds each term's Lambda as (draws, width, width), in the response's units."""
    nest = reduction.nesting.nest
    return eliminate(reduction, [block_factor(b, factors, draws) / sigma[draws] for b in nest])


def eliminate_sums(
    sums: Floats, factors: list[Floats], sum_by_parent: Callable[[Floats, int], Floats]
) -> list[BlockStep]:
    """Eliminates blocks from the finest up, given the cross-products within its levels.

    `sums` has a row for each column of the blocks, and a column for these and for any others.
    """
    steps = []
    for depth, factor in enumerate(factors):
        Lambda, width = factor[..., None], len(factor)
        H = multiply(transpose(Lambda), sums[:width])
        M = cholesky(multiply(H[:, :width], Lambda), plus=1)
        G = solve(M, H[:, width:])
        steps.append(BlockStep(Lambda, M, G))
        if n_above := len(sums) - width:
            rest = sums[width:, width:] - multiply(transpose(G[:, :n_above]), G)
            sums = sum_by_parent(rest, depth)
    return steps


def _collapse(by_level: Floats, n_above: int, given: Floats | None) -> Floats:
    if given is None:
        return by_level[:, :, None]
    residual = given.T @ by_level[:, n_above:]
    shape = (len(by_level), n_above, *residual.shape[1:])
    above = np.broadcast_to(by_level[:, :n_above, None], shape)
    return np.concatenate([above, residual[:, None]], axis=1)


def _summed_squares(stack: Floats) -> Floats:
    by_draw = stack.transpose(0, 2, 1, 3)
    return np.asarray((by_draw @ by_draw.swapaxes(-1, -2)).sum(axis=0))
