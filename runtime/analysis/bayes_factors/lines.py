"""The joint density along a line through each draw, on which the tested coefficient moves.

The other coefficients and the group effects follow it as they would in the pilot's normal
approximation, so the density along the line is close to the coefficient's own given the variances.
The direction depends on the variances alone: the move has unit Jacobian, and a poor direction
costs only precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...fitting.problem.problem import Problem
from ...fitting.problem.reducing import whole_cross_product
from ...maths.elimination.steps import eliminate_draws
from ...maths.special import log_normal_density
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, chunks
from ..prediction.predicted import Predicted, offsets_at, predicted
from .hypothesis import Hypothesis
from .variances import Factors


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines through a few draws. A pair is the value at the draw and its slope on the line."""

    hypothesis: Hypothesis
    beta: tuple[Floats, Floats]
    predictors: tuple[Predicted, Predicted]
    threshold_slope: Floats
    # The effects' log prior changes by -(gradient * step + curvature * step ** 2 / 2).
    gradient: Floats
    curvature: Floats

    @property
    def drawn(self) -> Floats:
        return self.beta[0][:, self.hypothesis.position]

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats]:
        """Returns the gradient and curvature, which include the likelihood if that is normal."""
        observed, (eta, slope) = self.hypothesis.problem.observed, (p.eta for p in self.predictors)
        if not self.hypothesis.problem.model.likelihood.is_linear_normal:
            return self.gradient, self.curvature
        weighted, variance = (
            slope * observed.weights,
            self.predictors[0].scalars["sigma"][:, 0] ** 2,
        )
        return (
            self.gradient + np.einsum("sn,sn->s", weighted, eta - observed.y) / variance,
            self.curvature + np.einsum("sn,sn->s", weighted, slope) / variance,
        )

    def log_density(self, value: Floats | float, is_fixed: bool) -> Floats:
        """The coefficient is at `value`. A model that fixes it there has no prior on it."""
        hypothesis, step = self.hypothesis, (value - self.drawn)[:, None]
        start, slope = self.predictors
        beta, auxiliary = self.beta[0] + step * self.beta[1], dict(start.scalars)
        if "thresholds" in auxiliary:
            auxiliary["thresholds"] = auxiliary["thresholds"] + step * self.threshold_slope
        gradient, curvature = self._quadratic
        total = hypothesis.log_rest(beta, auxiliary.get("thresholds"))
        total -= step[:, 0] * (gradient + curvature * step[:, 0] / 2)
        if not hypothesis.problem.model.likelihood.is_linear_normal:
            observed = hypothesis.problem.observed
            with np.errstate(all="ignore"):  # The line may leave the link's range.
                at = replace(start, scalars=auxiliary).shifted(step * own for own in slope.etas)
                total += observed.log_kernel(at.eta, at.values).sum(1)
        if not is_fixed:
            total += hypothesis.log_tested(beta)
        return np.where(np.isnan(total), -np.inf, total)

    def normal_fit(self, centre: float, sd: float) -> tuple[Floats, Floats]:
        """Returns the full model's mean and sd on each line, which are exact if all is normal."""
        low, middle, high = (self.log_density(centre + k * sd, False) for k in (-1, 0, 1))
        with np.errstate(invalid="ignore"):
            precision, slope = 2 * middle - low - high, (high - low) / 2
        is_peaked = np.isfinite(precision) & (precision > 0)
        precision = np.where(is_peaked, precision, 1)
        return centre + sd * np.where(is_peaked, slope, 0) / precision, sd / np.sqrt(precision)


def lines_through(fit: Fitted, hypothesis: Hypothesis) -> Iterator[Lines]:
    problem, pilot, posterior = hypothesis.problem, hypothesis.job.pilot, fit.posterior
    factors, beta, auxiliary = posterior.factors, posterior.beta, posterior.auxiliary
    is_normal = problem.model.likelihood.is_linear_normal
    sigma = auxiliary["sigma"][:, 0] if is_normal else np.ones(len(beta))
    whole = whole_cross_product(problem, pilot.weights, pilot.y)
    first = bool(problem.model.thresholds)
    numbers = max(
        problem.n_rows * problem.n_predictors, whole.size, sum(r.D.size for r in pilot.reductions)
    )
    for many, all_effects in fit.effects.chunks():
        for part in chunks(many.stop - many.start, numbers):
            draws = slice(many.start + part.start, many.start + part.stop)
            effects = {stem: values[part] for stem, values in all_effects.items()}
            moves, standard = _direction(hypothesis, whole, factors, sigma, draws)
            gradient, curvature, slopes = np.zeros(len(moves)), np.zeros(len(moves)), {}
            for stem, slope in standard.items():
                factor = problem.terms[stem].basis @ factors[stem][draws]
                slopes[stem] = slope @ factor.swapaxes(1, 2)
                own = effects[stem] @ np.linalg.inv(factor).swapaxes(1, 2)
                gradient += np.einsum("sja,sja->s", own, slope)
                curvature += np.einsum("sja,sja->s", slope, slope)
            offsets = offsets_at(problem.model, problem.design)
            start = _predicted(
                problem, beta[draws], effects, offsets, posterior.auxiliary_at(draws)
            )
            yield Lines(
                hypothesis,
                (beta[draws], moves[:, first:]),
                (start, _predicted(problem, moves[:, first:], slopes, {}, {})),
                -moves[:, :first],
                gradient,
                curvature,
            )


def _predicted(
    problem: Problem,
    beta: Floats,
    effects: dict[str, Floats],
    offsets: dict[str, Floats],
    scalars: dict[str, Floats],
) -> Predicted:
    terms = ((data.term, data.Z, effects[stem], data.index) for stem, data in problem.terms.items())
    X = problem.X[:, bool(problem.model.thresholds) :]
    return predicted(problem.model, X, beta, terms, offsets, scalars)


def _direction(
    hypothesis: Hypothesis, whole: Floats, factors: Factors, sigma: Floats, draws: slice
) -> tuple[Floats, dict[str, Floats]]:
    """Regresses all the coefficients and the standardised effects on the tested coefficient.

    Crossed nests are taken to add their shares to the covariances, as they do when balanced.
    """
    problem, pilot = hypothesis.problem, hypothesis.job.pilot
    n = problem.model.n_eliminated
    position, scale = hypothesis.position + bool(problem.model.thresholds), sigma[draws, None, None]

    def covariances(cross: Floats) -> Floats:
        precision = cross[..., :n, :n] / scale**2 + pilot.prior_cross[:n, :n]
        return np.asarray(np.linalg.solve(precision, problem.to_beta[position]), dtype=float)

    total, standard = (1 - len(pilot.reductions)) * covariances(whole), {}
    for reduction in pilot.reductions:
        elimination = eliminate_draws(reduction, factors, sigma, draws)
        nest = reduction.nesting.nest
        total += (own := covariances(elimination.cross))
        given = np.vstack([-own.T, np.zeros(len(own))])
        found = elimination.substitute(given, [np.zeros(())] * len(nest))
        for block, (v, _) in zip(nest, found, strict=True):
            for term, span in zip(block.terms, block.spans, strict=True):
                standard[term.stem] = v[span].transpose(1, 2, 0) / scale
    moves = total @ problem.to_beta.T
    for k, coefficient in enumerate(problem.model.coefficients, bool(problem.model.thresholds)):
        if coefficient.is_constant:
            moves[:, k] = 0
    variance = moves[:, position, None]
    return moves / variance, {stem: v / variance[:, None] for stem, v in standard.items()}


def log_conditionals_at_zero(fit: Fitted, hypothesis: Hypothesis) -> Floats:
    """Returns the log density at zero on each line. The likelihood and priors must be normal."""
    drawn = fit.posterior.beta[:, hypothesis.position]
    centre, sd = drawn.mean(), drawn.std()
    fits = (lines.normal_fit(centre, sd) for lines in lines_through(fit, hypothesis))
    return np.concatenate([log_normal_density(mean, 0, line_sd) for mean, line_sd in fits])
