"""Chooses the method for a coefficient's Bayes factor, and samples until it is precise."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import overload

import numpy as np

from lmer2stan.grammar import EngineError, OptionError

from ...fitting.problem.problem import Problem
from ...posterior.fitted import Fitted
from ...support.arrays import Floats
from ...support.threads import one_blas_thread
from ..loo.psis import pareto_k
from . import collapsed, lines
from .bridging import Estimate, average
from .hypothesis import Hypothesis
from .ladder import Ladder
from .refitting import CHAINS, DRAWS, ModelFits, Refitter
from .results import BayesFactor, Sensitivity
from .simple_effects import simple_effect

_STREAM = 2_000_003  # It keeps these random numbers apart from the fit's others.
_NORMAL_ERROR, _OTHER_ERROR = 0.0125, 0.03
_WORST_AVERAGE = 0.02
_HEAVIEST_TAIL = 0.5  # Beyond this Pareto k, an average has no variance to estimate.
_DECISIVE = np.log(1e7)
_FEWEST_DRAWS, _MOST_DRAWS, _MOST_ROW_DRAWS = 60_000, 500_000, 200_000_000


@overload
def bayes_factor(
    fit: Fitted, name: str, priors: str | None = None, max_error: float | None = None
) -> BayesFactor: ...
@overload
def bayes_factor(
    fit: Fitted, name: str, priors: list[str] | tuple[str, ...], max_error: float | None = None
) -> Sensitivity: ...
def bayes_factor(
    fit: Fitted,
    name: str,
    priors: str | Iterable[str] | None = None,
    max_error: float | None = None,
) -> BayesFactor | Sensitivity:
    """The evidence that the coefficient `name` is not zero.

    It needs a prior that you stated, in the fit or as `priors`: one gives a Bayes factor, and a
    list the sensitivity table. "default" accepts our wide default.
    Sampling goes on until the relative Monte Carlo error is below `max_error`.
    """
    if max_error is not None and not (isinstance(max_error, Real) and 0 < max_error < 1):
        raise OptionError(f"max_error is a share between 0 and 1, such as 0.01, not {max_error!r}.")
    own = Hypothesis.of(fit.job, name)
    hypotheses = [own] if priors is None else [own.under(text) for text in _listed(priors)]
    for hypothesis in hypotheses:
        hypothesis.refuse_undefined(accepts_default=priors is not None)
    refitter = Refitter(fit.settings, np.random.default_rng([fit.seed, _STREAM, own.position]))
    is_usable = fit.diagnostics.ok and 2 * fit.posterior.n_draws >= CHAINS * DRAWS
    remarks = simple_effect(fit.design.coding.fixed, own.position)
    if not fit.diagnostics.ok:
        remarks += ("The fit failed its checks, so this comes from new draws of its model.",)
    found = []
    for hypothesis in hypotheses:
        if hypothesis.has_prior_of(own) and is_usable:
            hypothesis, full = own, ModelFits(fit.job, refitter, fit)
        else:
            full = ModelFits(hypothesis.job, refitter)
        found.append(replace(_weigh(hypothesis, full, max_error), remarks=remarks))
    return found[0] if priors is None or isinstance(priors, str) else Sensitivity(tuple(found))


def _listed(priors: str | Iterable[str]) -> list[str]:
    if isinstance(priors, str):
        return [priors]
    if isinstance(priors, dict) or not isinstance(priors, Iterable) or not (texts := list(priors)):
        raise OptionError(
            "priors lists priors for the tested coefficient: ['normal(0, 1)', 'normal(0, 5)']."
        )
    return texts


@one_blas_thread()
def _weigh(hypothesis: Hypothesis, full: ModelFits, max_error: float | None) -> BayesFactor:
    problem, refitter = hypothesis.problem, full.refitter
    is_normal = problem.model.likelihood.is_linear_normal
    # A constant has no density, which the bridge over all the parameters would need.
    has_constants = any(parameter.is_constant for parameter in problem.model.parameters)
    is_collapsed = is_normal and len(problem.nests) <= 1 and not has_constants

    def target(estimate: Estimate) -> float:
        # Once the evidence is overwhelming, only its order of magnitude matters.
        leeway = np.clip(abs(estimate.log) / _DECISIVE, 1, 4) ** 2
        return max_error or float(leeway * (_NORMAL_ERROR if is_normal else _OTHER_ERROR))

    def result(estimate: Estimate, method: str, samples: list[ModelFits]) -> BayesFactor:
        notes = _notes(estimate, target(estimate), samples)
        prior = hypothesis.describe()
        return BayesFactor(hypothesis.name, estimate.log, estimate.error, prior, method, notes)

    if is_normal and problem.model.has_normal_coefficients:
        method = collapsed if is_collapsed else lines
        logs = method.log_conditionals_at_zero(full.fits[0], hypothesis)
        estimate = hypothesis.density_at_zero(refitter.rng) / average(logs)
        if estimate.error <= min(target(estimate), _WORST_AVERAGE) and _has_variance(logs):
            return result(estimate, "conditional density", [full])

    most_draws = refitter.n_draws + _budget(problem, max_error)
    null = refitter.fixed_at(hypothesis, 0.0, float(full.beta[:, hypothesis.position].std()))
    bridging = (
        collapsed.TwoBridges(hypothesis, full, null) if is_collapsed else Ladder(hypothesis, full)
    )
    normaliser = hypothesis.null_normaliser(refitter.rng)
    while bridging.estimate().error > target(bridging.estimate()) and refitter.n_draws < most_draws:
        bridging.improve()
    if not np.isfinite(bridging.estimate().error):
        raise EngineError(
            f"The Bayes factor for {hypothesis.name!r} cannot be measured: the draws with and "
            "without it have too little in common. If its interval lies very far from zero, "
            "report that interval instead."
        )
    return result(bridging.estimate() * normaliser, "bridge sampling", bridging.samples)


def _has_variance(logs: Floats) -> bool:
    """A tail that ends within a small multiple of the mean is harmless, whatever its shape."""
    is_bounded = logs.max() - average(logs).log < np.log(10)
    return bool(is_bounded or pareto_k(logs) < _HEAVIEST_TAIL)


def _budget(problem: Problem, max_error: float | None) -> float:
    """Work is limited in draws, not in time, so that a seed gives one result on any machine."""
    draws = np.clip(_MOST_ROW_DRAWS / problem.n_rows, _FEWEST_DRAWS, _MOST_DRAWS)
    return float(draws if max_error is None else 10 * draws)


def _notes(estimate: Estimate, target: float, samples: list[ModelFits]) -> tuple[str, ...]:
    notes = []
    if estimate.error > 1.1 * target:
        notes.append(f"Sampling stopped before the error was down to {target:.1%}.")
    fits = [fit for own in samples for fit in own.fits]
    if failed := [fit.diagnostics for fit in fits if not fit.diagnostics.ok]:
        notes.append(
            f"Of the {len(fits)} fits behind this, {len(failed)} failed their checks: in one, "
            f"{'; '.join(failed[0].faults)}. Do not rely on this number or its error."
        )
    return tuple(notes)
