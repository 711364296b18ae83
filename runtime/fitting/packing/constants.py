"""The constants that a normalised program needs and cannot work out for itself."""

import numpy as np

from lmer2stan.grammar import PriorError
from lmer2stan.transpiler import Plan, priors

from ...maths.families.links import link_functions
from ...maths.families.observed import Observed
from ...maths.priors import distribution, tail_masses
from ..problem.likelihood_rows import LikelihoodRows
from ..problem.problem import Problem
from .repeats import distinct_cells

_QUANTILES = 4000  # The chance that thresholds are in order uses this many quantiles of each.


def prior_log_determinant(problem: Problem) -> float:
    default = problem.default_prior
    return float(np.linalg.slogdet(default.rows[:, default.positions]).logabsdet)


def prior_log_mass(problem: Problem) -> float:
    """The program states each prior whole, although a parameter's range may cut it."""
    model = problem.model
    stated = [(p, p.prior) for p in (*model.coefficients, *model.auxiliary, *model.thresholds)]
    for term in model.terms:
        stated += [(sd, sd.prior) for sd in term.sds]
        stated += [(cor, term.correlation_prior) for cor in term.cors[:1]]
    total = 0.0
    for parameter, prior in stated:
        if isinstance(prior, priors.Flat):
            raise PriorError(f"The flat prior on {parameter.name!r} cannot be normalised.")
        if not isinstance(prior, priors.JointNormal | priors.Lkj | priors.ConstantPrior):
            above, from_below = tail_masses(problem.evaluated(prior), parameter.bounds)
            total += np.log(from_below - above)
    return total + (_log_chance_of_order(problem) if model.thresholds else 0)


def _log_chance_of_order(problem: Problem) -> float:
    """Integrates the chance that independent draws from the thresholds' priors are in order."""
    thresholds = problem.model.thresholds
    if len({t.is_centred for t in thresholds}) > 1 and (problem.model.coefficients):
        raise PriorError(
            "With your priors on only some thresholds, keeping them in order alters the prior of "
            "the coefficients. Give all thresholds priors, or none."
        )
    laws = [distribution(problem.evaluated(threshold.prior)) for threshold in thresholds]
    levels = np.linspace(0, 1, _QUANTILES + 1)
    grid = np.unique([law.ppf(levels) for law in laws])
    chance = np.ones(len(grid))  # This is the chance that all so far are in order and below.
    for law in laws:
        steps = np.diff(law.cdf(grid)) * (chance[1:] + chance[:-1]) / 2
        chance = np.concatenate([[0], steps.cumsum()])
    return float(np.log(chance[-1]))


def lost_log_likelihood(problem: Problem, plan: Plan, rows: LikelihoodRows) -> float:
    """Returns the constant by which the observations' log likelihood exceeds the program's."""
    observed = problem.observed
    if problem.model.prior_only:
        return 0
    if plan.rows != "merged":
        return float((observed.log_constant() + 0.5 * np.log(observed.weights)).sum())
    # The difference is the same at any linear predictor, so a valid one is chosen for each sum.
    eta = np.full(len(rows.response), link_functions(observed.family.link).of_mean(np.array(0.5)))
    cell, offset = distinct_cells(problem)[1], problem.design.offset
    shifts = (0 if offset is None else offset) - (0 if rows.offset is None else rows.offset[cell])
    summed = Observed(observed.family, rows.response, 1 if rows.trials is None else rows.trials, 1)
    whole, stated = (
        (own.log_kernel(at, {}) + own.log_constant()).sum()
        for own, at in ((observed, eta[cell] + shifts), (summed, eta))
    )
    return float(whole - stated)
