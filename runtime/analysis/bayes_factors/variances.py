"""A normal model's sds, correlations and sigma as unconstrained coordinates, with their prior."""

import numpy as np

from lmer2stan.transpiler import GroupEffects, Parameter, priors

from ...fitting.problem.problem import Problem
from ...maths.correlations import (
    correlation_matrix,
    factor_of_partials,
    lkj_shapes,
    partials_of_factor,
)
from ...maths.priors import log_prior, log_prior_within
from ...maths.special import log_logistic_cdf
from ...maths.stacks import cholesky
from ...posterior.draws import Posterior
from ...support.arrays import Floats

Factors = dict[str, Floats]  # Each term's stem leads to its Lambda, as (draws, width, width).


def unconstrain(posterior: Posterior) -> Floats:
    """Each draw's row holds log sigma, then each term's log sds and its correlations' logits."""
    parts = [np.log(posterior.pooled("sigma"))]
    for term in posterior.model.terms:
        factor = posterior.factor(term)
        parts.append(np.log(np.linalg.norm(factor[:, : len(term.sds)], axis=2)))
        if term.cors:
            is_matrix, lowest = term.has_correlation_matrix, term.cors[0].range[0] or -1
            values = (
                partials_of_factor(factor) if is_matrix else posterior.pooled(term.output("cor"))
            )
            parts.append(np.log(values - lowest) - np.log1p(-values))
    return np.hstack(parts)


def constrain(problem: Problem, points: Floats) -> tuple[Floats, Factors, Floats]:
    """Returns sigma, the factors, and the points' log prior up to a constant."""
    coordinates, total = iter(points.T), np.zeros(len(points))

    def scale(parameter: Parameter) -> Floats:
        log, prior = next(coordinates), problem.evaluated(parameter.prior)
        total[:] += log + log_prior_within(prior, parameter.bounds, np.exp(log))
        return np.asarray(np.exp(log))

    sigma, factors = scale(problem.model.auxiliary[0]), {}
    for term in problem.model.terms:
        sds, factor = np.column_stack(list(map(scale, term.sds))), np.eye(term.width)
        if term.cors:
            logits = np.column_stack([next(coordinates) for _ in term.cors])
            factor, log_density = _correlation_factor(term, logits)
            total += log_density.sum(axis=1)
        factors[term.stem] = sds[:, :, None] * factor
    return sigma, factors, total


def _correlation_factor(term: GroupEffects, logits: Floats) -> tuple[Floats, Floats]:
    prior, lowest = term.correlation_prior, term.cors[0].range[0] or -1
    log_share = log_logistic_cdf(logits)
    values, log_slopes = lowest + (1 - lowest) * np.exp(log_share), 2 * log_share - logits
    if isinstance(prior, priors.Lkj):
        shapes = lkj_shapes(prior.numbers[0], term.width)
        return factor_of_partials(values, term.width), log_slopes * shapes
    factor = cholesky(correlation_matrix(term, values).transpose(1, 2, 0)).transpose(2, 0, 1)
    return factor, log_slopes + log_prior(prior, values)
