"""The pilot's estimates of the covariance factors, by MacKay's fixed-point iteration."""

from dataclasses import dataclass

import numpy as np

from lmer2stan.transpiler import Nest, Parameter, Prior, priors

from ...maths.elimination.steps import block_factor
from ...maths.priors import stand_in
from ...support.arrays import Floats
from ..problem.problem import TermData


@dataclass(frozen=True)
class TermEstimate:
    factor: Floats  # This is Lambda, on the elimination's columns.
    sd_information: Floats  # This is the inverse variance of each log sd.
    cor_information: Floats  # This is the same for each correlation, as a matrix.
    change: float = np.inf  # The last round moved an sd by at most this many standard errors.

    @property
    def sds(self) -> Floats:
        return np.asarray(np.linalg.norm(self.factor, axis=1))


def nest_factors(nest: Nest, estimates: dict[str, TermEstimate], scale: float) -> list[Floats]:
    """Returns each block's Lambda times `scale`, as the elimination takes them."""
    factors = {stem: scale * estimate.factor[None] for stem, estimate in estimates.items()}
    return [block_factor(block, factors) for block in nest]


def first_estimate(data: TermData) -> TermEstimate:
    width = data.term.width
    sds = [heed_prior(q, s / 2, 1)[0] for q, s in zip(_sds(data), prior_scales(data), strict=True)]
    return TermEstimate(np.diag(sds), np.ones(width), np.ones((width, width)))


def improve(data: TermData, factor: Floats, means: Floats, spread: Floats) -> TermEstimate:
    """Updates a term's Lambda from the conditional distribution of its standardised effects.

    `means` is (width, levels), and `spread` is (width, sources of noise, levels).
    The update aims at the mode on the log scale, so the prior and the Jacobian each count as
    about one level, which keeps an sd away from zero and from infinity.
    """
    identity, sds = np.eye(len(factor)), np.linalg.norm(factor, axis=1)
    reliability = 1 - np.einsum("anj,anj->aj", spread, spread)
    explained = means.shape[1] * identity - np.tensordot(spread, spread, ([1, 2], [1, 2]))
    # An sd's prior pulls on the standardised effects in the direction of that sd's own row.
    directions = factor / sds[:, None]
    explained += directions.T * prior_pull(sds, prior_scales(data)) @ directions
    squares = means @ means.T + identity
    if data.term.has_correlation_matrix:
        values, vectors = np.linalg.eigh(explained)
        half = vectors / np.sqrt(np.maximum(values, 1e-2)) @ vectors.T
        ratio = half @ squares @ half
    else:
        pooled = np.mean if data.term.source.hom else np.asarray
        ratio = identity * pooled(np.diag(squares)) / np.maximum(pooled(np.diag(explained)), 1e-2)
    improved = factor @ np.linalg.cholesky(ratio)
    found = np.linalg.norm(improved, axis=1)
    information = reliability @ reliability.T
    each = zip(_sds(data), found, 2 * np.diag(information) + 1, strict=True)
    allowed, sd_information = np.array([heed_prior(*values) for values in each]).T
    change = np.abs(np.log(allowed / sds)) * np.sqrt(sd_information)
    return TermEstimate(
        improved * (allowed / found)[:, None],
        sd_information,
        information + 2 * _lkj_shape(data),
        change.max(),
    )


def prior_pull(sd: Floats, scale: Floats | float) -> Floats:
    """Returns how fast the log density of a half-t(3) prior falls as the log sd grows."""
    return np.asarray(4 * sd**2 / (3 * scale**2 + sd**2))


def prior_scales(data: TermData) -> Floats:
    return np.array([prior_scale(prior) for prior in data.sd_priors])


def prior_scale(prior: Prior) -> float:
    rough = stand_in(prior)
    return float(np.hypot(rough.centre, rough.scale))


def _sds(data: TermData) -> tuple[Parameter, ...]:
    return data.term.sds * (data.term.width // len(data.term.sds))


def _lkj_shape(data: TermData) -> float:
    prior = data.term.cors[0].prior if data.term.cors else None
    return max(2, *prior.numbers) if isinstance(prior, priors.Lkj) else 2


def heed_prior(parameter: Parameter, scale: float, information: float) -> tuple[float, float]:
    """Moves a scale to where a firm prior or bounds hold it, and updates its log's information."""
    if parameter.stated and not isinstance(parameter.stated, priors.Flat | priors.Uniform):
        rough = stand_in(parameter.stated)
        if (centre := rough.centre) > 2 * rough.scale:
            firmness = (centre / rough.scale) ** 2
            information += firmness
            scale *= (centre / scale) ** (firmness / information)
    lower, upper = parameter.bounds
    return min(max(scale, lower or 0), upper or np.inf), information
