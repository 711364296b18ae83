"""Runs the pilot's rounds until they settle."""

from dataclasses import dataclass

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import IDENTITY

from ...maths.elimination.reduction import Reduction
from ...maths.families.links import link_functions
from ...support.arrays import Floats
from ..problem.problem import Problem
from .guess import Guess
from .smoother import Smoother
from .variances import heed_prior, nest_factors, prior_pull, prior_scale
from .working import Approximation

_MOST_ROUNDS = 40
_SETTLED = 0.1  # The pilot stops when a round moves nothing by this many standard errors.
_EXACT_FIT = 1e-10  # The fit is exact if sigma is this share of what the fixed effects leave.
_LEAST_NOISE = 0.1  # In a saturated design, sigma is kept above this share of the same.
_ROUNDING = 1e-13  # A sigma under this share of the largest response is only rounding error.
_SUSPICIOUSLY_CLOSE = 0.05  # Residuals under this share of the response's sd may mean an exact fit.


@dataclass(frozen=True)
class Pilot(Guess):
    reference: Floats  # These coefficients lie near the estimate, and their fit is taken out of y.
    weights: Floats | float
    y: Floats  # This is the working response, less the offset and the reference's fit.
    reductions: tuple[Reduction, ...]  # In each, the other nests' effects are taken out of y.
    prior_cross: Floats
    # This is the Cholesky factor of the last root's cross-product, with the prior's.
    factor: Floats
    sigma: float  # The elimination works in this unit. It is 1 unless the response is normal.

    @property
    def largest_relative_sd(self) -> float:
        largest = max((float(term.sds.max()) for term in self.terms.values()), default=0.0)
        return largest / self.sigma

    def factors(self, reduction: Reduction, times: float = 1) -> list[Floats]:
        """Returns the estimated Lambda of each block of a nest, as its elimination takes them."""
        return nest_factors(reduction.nesting.nest, self.terms, times / self.sigma)


def run_pilot(problem: Problem) -> Pilot:
    auxiliary: dict[str, Floats | float]
    if problem.model.likelihood.is_linear_normal:
        found = _fit_normal(problem, problem.observed.y)
        auxiliary = {"sigma": found.sigma}
        df = 0 if problem.model.prior_only else max(problem.n_rows - found.df, 0)
        _, information = heed_prior(problem.model.auxiliary[0], found.sigma, 2 * df + 1)
        log_variances = {"sigma": 1 / information}
    else:
        rows = Approximation(problem)
        found = _fit_working(problem, rows)
        auxiliary, log_variances = rows.values(), rows.log_variances
    return Pilot(
        reference=found.reference,
        weights=found.weights,
        y=found.y,
        reductions=tuple(found.reductions.values()),
        prior_cross=found.prior_cross,
        factor=found.factor,
        beta=found.beta,
        beta_factor=found.beta_factor,
        terms=found.terms,
        auxiliary=auxiliary,
        log_variances=log_variances,
        sigma=found.sigma,
    )


def _fit_normal(problem: Problem, y: Floats) -> Smoother:
    model, offset, weights = problem.model, problem.design.offset, problem.observed.weights
    response = y if offset is None else y - offset
    found = Smoother(problem, response, wants_rows=False)
    found.observe(0.0 if model.prior_only else weights, response)
    unit = float(np.mean(weights)) ** 0.5
    scale = unit * float(y.std())
    if model.likelihood.is_linear_normal:
        scale = prior_scale(problem.guide(model.auxiliary[0]))
    left = unit * float(found.y @ found.y / len(y)) ** 0.5
    least = max(_EXACT_FIT * left, _ROUNDING * unit * max(y.max(), -y.min()))
    found.sigma = scale if model.prior_only else left
    # With an effect for every row any response can be fitted exactly, so that proves nothing.
    is_saturated = problem.n_effects + model.n_eliminated >= problem.n_rows
    floor = _LEAST_NOISE * left if is_saturated else 0
    for number in range(_MOST_ROUNDS):
        if found.sigma <= least and not model.prior_only:
            raise DataError(
                f"The model fits {model.outline.formula.response_name} exactly, so its noise has "
                "no posterior. Is the response computed from the predictors, or constant within "
                "a group?"
            )
        change, before = found.round(), found.sigma
        if not model.prior_only:
            df = max(problem.n_rows - found.df + float(prior_pull(np.asarray(before), scale)), 0.5)
            found.sigma = max(((max(found.squares, 0) + before**2) / df) ** 0.5, floor)
            if model.likelihood.is_linear_normal:
                found.sigma, _ = heed_prior(model.auxiliary[0], found.sigma, 2 * df)
            change = max(change, abs(np.log(found.sigma / before)) * (2 * df) ** 0.5)
        if found.is_cancelling and not model.prior_only and number + 1 < _MOST_ROUNDS:
            found.reference = found.beta
            found.observe(weights, response)
        elif change < _SETTLED:
            break
    return found


def _fit_working(problem: Problem, rows: Approximation) -> Smoother:
    start = np.ravel((rows.eta - rows.offset).T)
    found = Smoother(problem, start, wants_rows=True)
    is_informed = not problem.model.prior_only
    for _ in range(_MOST_ROUNDS):
        found.observe(*(rows.weights_and_response() if is_informed else (0.0, start)))
        change = found.round()
        if max(change, rows.move_to(*found.rows()) if is_informed else 0) < _SETTLED:
            break
    family, y = problem.model.family, problem.observed.y
    is_plain = not (family.support.is_discrete or family.point_masses) and problem.n_predictors == 1
    # Known standard errors leave noise even where the model fits exactly.
    if is_plain and problem.design.terms.se is None and (family.link is IDENTITY or y.min() > 0):
        linked = link_functions(family.link).of_mean(y)
        if is_informed and np.std(linked - rows.eta[0]) < _SUSPICIOUSLY_CLOSE * linked.std():
            _fit_normal(problem, linked)  # It refuses an exact fit.
    return found
