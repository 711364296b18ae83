"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for many sets of weights at once.

ArviZ has it, but goes through the sets one by one, and takes longer to import than a fit.
"""

import numpy as np

from ...maths.special import log_mean_exp, log_sum_exp
from ...support.arrays import Floats

FEWEST_DRAWS = 100


def largest_reliable_k(n_draws: int) -> float:
    return float(min(1 - 1 / np.log10(n_draws), 0.7))


def pareto_k(log_ratios: Floats) -> float:
    return float(leave_out(-log_ratios[None])[0, 2])


def leave_out(log_likelihood: Floats) -> Floats:
    """Turns (units, draws) into each unit's elpd, p_loo and Pareto k.

    A draw's weight is one over its likelihood, so outside the smoothed tail their product is
    the same in every draw, and the draws' order does not matter.
    """
    n_draws = log_likelihood.shape[1]
    n_tail = int(np.ceil(min(n_draws / 5, 3 * n_draws**0.5)))
    log_mean = log_mean_exp(log_likelihood)
    logs = np.negative(log_likelihood, order="C")
    logs.partition(-n_tail - 1)
    tail = np.sort(logs[:, -n_tail - 1 :])
    largest = tail[:, -1:]
    body, tail = logs[:, :-n_tail], tail - largest
    smoothed, k = _smoothed(tail)
    body -= largest
    weights = np.exp(body, out=body).sum(axis=1) + np.exp(smoothed).sum(axis=1)
    weighted = np.logaddexp(np.log(n_draws - n_tail), log_sum_exp(smoothed - tail[:, 1:]))
    elpd = weighted - largest[:, 0] - np.log(weights)
    return np.column_stack([elpd, log_mean - elpd, k])


def _smoothed(tail: Floats) -> tuple[Floats, Floats]:
    """Returns log weights and Pareto k. The log ratios rise from just below the tail to 0."""
    n_tail, cutoff = tail.shape[1] - 1, np.exp(tail[:, :1])
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(np.exp(tail[:, 1:]) - cutoff)
        log_survival = np.log1p(-(np.arange(n_tail) + 0.5) / n_tail)
        smoothed = np.log(cutoff + scale * np.expm1(-k * log_survival) / k)
    is_fitted = np.isfinite(smoothed).all(axis=1, keepdims=True)
    # The fit fails if the weights have no tail at all, or one beyond the range of numbers.
    k = np.where(is_fitted, k, np.where(cutoff > 0.5, -np.inf, np.inf))
    return np.where(is_fitted, np.minimum(smoothed, 0), tail[:, 1:]), k[:, 0]


def _fit_pareto(excesses: Floats) -> tuple[Floats, Floats]:
    """Fits k and a scale to sorted rows (Zhang and Stephens 2009), and shrinks k towards 0.5."""
    n = excesses.shape[1]
    n_grid = 30 + int(n**0.5)
    shares = np.full(n, 1 / n)
    offsets = 1 - np.sqrt(n_grid / (np.arange(n_grid) + 0.5))
    grid = 1 / excesses[:, -1:] + offsets / (3 * excesses[:, int(n / 4 + 0.5) - 1, None])

    def shape(theta: Floats) -> Floats:
        terms = np.einsum("u,ut->ut", -theta, excesses)
        return np.asarray(np.log1p(terms, out=terms) @ shares)

    shapes = np.column_stack([shape(theta) for theta in grid.T])
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    theta = (grid * np.exp(profile - log_sum_exp(profile)[:, None])).sum(axis=1)
    k = shape(theta)
    return ((n * k + 5) / (n + 10))[:, None], (-k / theta)[:, None]
