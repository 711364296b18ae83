"""A normal model's sds, correlations and sigma as unconstrained coordinates, with their prior."""

import numpy as np

from lmer2stan.transpiler import GroupTerm, Quantity

from ..arrays import Floats
from ..problem import Problem
from .densities import log_prior

Factors = dict[str, Floats]  # Each term's stem gives its Lambda, as (draws, width, width).


def unconstrain(problem: Problem, sigma: Floats, factors: Factors) -> Floats:
    """(draws, coordinates): log sigma, then each term's log sds and its correlations."""
    parts = [np.log(sigma)[:, None]]
    for term in problem.model.terms:
        factor = factors[term.stem]
        to_the_right = np.sqrt(np.cumsum(factor[..., ::-1] ** 2, axis=-1)[..., ::-1])
        rows, columns = (index[: len(term.cors)] for index in np.tril_indices(term.width, -1))
        partial = factor[:, rows, columns] / to_the_right[:, rows, columns]
        lowest = _lowest(term)
        share = np.clip((partial - lowest) / (1 - lowest), 1e-15, 1 - 1e-15)
        parts += [np.log(to_the_right[:, : len(term.sds), 0]), np.log(share / (1 - share))]
    return np.hstack(parts)


def constrain(problem: Problem, points: Floats) -> tuple[Floats, Factors, Floats]:
    """Sigma, the factors, and the points' log prior up to a constant."""
    (residual,), coordinates = problem.model.auxiliary, iter(points.T)
    log_sigma = next(coordinates)
    total = _log_scale_prior(residual, log_sigma, problem.scales.residual_scale)
    factors = {}
    for stem, data in problem.terms.items():
        term = data.term
        log_sds = [next(coordinates) for _ in term.sds]
        total += sum(map(_log_scale_prior, term.sds, log_sds, data.sd_scales))
        root = np.eye(term.width)
        if term.cors:
            logits = np.column_stack([next(coordinates) for _ in term.cors])
            root, log_density = _correlation_factor(term, logits)
            total += log_density
        factors[stem] = np.exp(log_sds).T[:, :, None] * root
    return np.exp(log_sigma), factors, total


def _lowest(term: GroupTerm) -> float:
    return -1 / (term.width - 1) if term.correlation == "cs" else -1


def _log_scale_prior(quantity: Quantity, log: Floats, default_scale: float) -> Floats:
    if quantity.prior is None:
        return np.asarray(log - 2 * np.log1p((np.exp(log) / default_scale) ** 2 / 3))
    return log + log_prior(quantity.prior, np.exp(log))


def _correlation_factor(term: GroupTerm, logits: Floats) -> tuple[Floats, Floats]:
    """Every structure is a triangle of partial correlations (Lewandowski et al. 2009)."""
    prior, width, lowest = term.cors[0].prior, term.width, _lowest(term)
    rows, columns = np.tril_indices(width, -1)
    log_share = -np.logaddexp(0, -logits)
    values, log_slopes = lowest + (1 - lowest) * np.exp(log_share), 2 * log_share - logits
    if prior is not None and prior.name not in ("lkj", "flat"):
        log_density = log_slopes + log_prior(prior, values)
    else:
        eta = 2 if prior is None else 1 if prior.is_flat else prior.arguments[0]
        is_free = term.correlation == "free"
        log_density = log_slopes * (eta + (width - 2 - columns) / 2 if is_free else eta)
    if term.correlation == "ar1":
        steps = np.subtract.outer(np.arange(width), np.arange(width))
        root = np.tril(values[:, :, None] ** np.abs(steps))
        root[:, :, 1:] *= np.sqrt(1 - values**2)[:, :, None]
        return root, log_density[:, 0]
    partial = np.tile(np.eye(width), (len(logits), 1, 1))
    is_compound = term.correlation == "cs"
    partial[:, rows, columns] = values / (1 + columns * values) if is_compound else values
    left = np.cumprod(np.sqrt(1 - partial[..., :-1] ** 2), axis=-1)
    partial[..., 1:] *= left
    return partial, log_density.sum(axis=1)
