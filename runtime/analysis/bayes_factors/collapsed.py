"""Normal models without crossed factors, where the group effects can be integrated out.

Few dimensions are left, so each model's marginal likelihood is bridged to a normal distribution
of its own. That works however far apart the full model and the null lie.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...fitting.job import Job
from ...fitting.problem.reducing import whole_cross_product
from ...maths.elimination.merged_levels import MergedLevels
from ...maths.elimination.steps import eliminate_draws
from ...maths.special import log_normal_density
from ...maths.stacks import cholesky, solve
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, chunks
from .bridging import Bridge, Estimate, average
from .hypothesis import Hypothesis
from .refitting import ModelFits
from .variances import Factors, constrain, unconstrain


@dataclass(frozen=True)
class _Conditional:
    """What the data say of the orthogonalised coefficients c, given some draws of the variances.

    With r = (-c, 1), the log likelihood is log_scale - r' cross r / 2. Under a normal stand-in for
    the prior, factor' c - location is standard normal. The last axis runs over the draws.
    """

    draws: slice
    cross: Floats
    log_scale: Floats
    factor: Floats
    location: Floats


def _conditionals(job: Job, sigma: Floats, factors: Factors) -> Iterator[_Conditional]:
    problem, pilot, n = job.problem, job.pilot, job.problem.model.n_eliminated
    if pilot.reductions:
        merged = MergedLevels.of(pilot.reductions[0])
        size = merged.reduction.D.size
    else:
        whole, size = whole_cross_product(problem, pilot.weights, pilot.y), 0
    for draws in chunks(len(sigma), (n + 1) ** 2 + size):
        log_scale = -problem.n_rows * np.log(sigma[draws])
        if pilot.reductions:
            elimination = eliminate_draws(merged.reduction, factors, sigma, draws)
            cross = elimination.cross.transpose(1, 2, 0) / sigma[draws] ** 2
            log_scale -= merged.half_log_determinant(elimination)
        else:
            cross = whole[..., None] / sigma[draws] ** 2
        factor = cholesky(cross + pilot.prior_cross[..., None])
        yield _Conditional(draws, cross, log_scale, factor[:n, :n], factor[n, :n])


def log_conditionals_at_zero(fit: Fitted, hypothesis: Hypothesis) -> Floats:
    """Returns the log density at zero given each draw's variances. The prior must be normal."""
    job, position, found = fit.job, hypothesis.position, []
    row, reference = job.problem.to_beta[position], job.pilot.reference[position]
    for given in _conditionals(job, fit.posterior.pooled("sigma")[:, 0], fit.posterior.factors):
        loadings = solve(given.factor, row[:, None, None])[:, 0]
        mean = reference + (loadings * given.location).sum(axis=0)
        found.append(log_normal_density(mean, 0, np.linalg.norm(loadings, axis=0)))
    return np.concatenate(found)


def _log_joint(
    job: Job, position: int, variances: Floats, given: Floats, is_standard: bool
) -> Floats:
    """Returns the standardised coefficients, and their log density as a last column.

    `given` holds the coefficients, as reported or already standardised.
    """
    problem, reference, hypothesis = job.problem, job.pilot.reference, Hypothesis(job, position)
    sigma, factors, total = constrain(problem, variances)
    standard, beta = given.copy(), given.copy()
    for part in _conditionals(job, sigma, factors):
        draws = part.draws
        if is_standard:
            coef = solve(part.factor, (part.location + given[draws].T)[:, None], True)[:, 0]
            beta[draws] = reference + coef.T @ problem.to_beta.T
        else:
            coef = np.asarray(np.linalg.solve(problem.to_beta, (given[draws] - reference).T), float)
            standard[draws] = np.einsum("abs,as->sb", part.factor, coef) - part.location.T
        residual = np.vstack([-coef, np.ones(coef.shape[1])])
        squares = np.einsum("as,abs,bs->s", residual, part.cross, residual)
        total[draws] += part.log_scale - squares / 2 - np.log(part.factor.diagonal()).sum(axis=1)
    total += hypothesis.log_tested(beta) + hypothesis.log_rest(beta)
    total += np.linalg.slogdet(problem.to_beta)[1]  # Bounds on a prior change that map.
    return np.column_stack([standard, np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)])


def marginal_likelihood(samples: ModelFits, position: int) -> Estimate:
    """It leaves out a constant that does not depend on the tested coefficient's prior."""
    job, rng = samples.job, samples.refitter.rng

    def evaluate(fit: Fitted) -> Floats:
        variances = unconstrain(fit.posterior)
        joint = _log_joint(job, position, variances, fit.posterior.beta, False)
        return np.hstack([variances, joint])

    table = samples.by_draw("joint", evaluate)
    # A proposal is biased in favour of the draws that shaped it, so those are set aside.
    shaping, points = np.split(table[:, :-1], [len(table) // 3])
    log_joint = table[len(shaping) :, -1]
    n_variances = points.shape[1] - job.problem.model.n_eliminated
    centre, factor = shaping.mean(axis=0), np.diag(shaping.std(axis=0))
    covariance = np.atleast_2d(np.cov(shaping[:, :n_variances].T))
    factor[:n_variances, :n_variances] = np.linalg.cholesky(covariance)
    if job.problem.model.has_normal_coefficients:
        centre[n_variances:] = 0
        factor[n_variances:, n_variances:] = np.eye(job.problem.model.n_eliminated)

    def log_proposal(scores: Floats) -> Floats:
        log_determinant = np.log(factor.diagonal()).sum()
        return np.asarray(log_normal_density(scores, 0, 1).sum(axis=1) - log_determinant)

    scores = rng.standard_normal((2 * len(points), len(centre)))
    variances, standard = np.split(centre + scores @ factor.T, [n_variances], axis=1)
    with np.errstate(all="ignore"):  # Some proposals lie outside a prior's bounds.
        proposed = _log_joint(job, position, variances, standard, True)[:, -1]
    own_scores = np.linalg.solve(factor, (points - centre).T).T
    bridge = Bridge.of(log_joint - log_proposal(own_scores), proposed - log_proposal(scores))
    return bridge.estimate


class TwoBridges:
    """The full model's marginal likelihood over the null's."""

    def __init__(self, hypothesis: Hypothesis, full: ModelFits, null: ModelFits) -> None:
        self.hypothesis, self.samples = hypothesis, [full, null]
        self.parts = [self._measure(samples) for samples in self.samples]

    def _measure(self, samples: ModelFits) -> Estimate:
        estimate = marginal_likelihood(samples, self.hypothesis.position)
        if samples is self.samples[0]:
            return estimate
        return estimate * average(self.hypothesis.log_null_weights(samples.beta))

    def estimate(self) -> Estimate:
        return self.parts[0] / self.parts[1]

    def improve(self) -> None:
        gains = [p.variance / s.n_draws for p, s in zip(self.parts, self.samples, strict=True)]
        worse = int(np.argmax(gains))
        self.samples[worse].grow()
        self.parts[worse] = self._measure(self.samples[worse])
