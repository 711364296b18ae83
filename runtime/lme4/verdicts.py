"""Whether each of lme4's estimates agrees with the posterior, and if not, whether we know why."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import Support

from ..data.design.design import Design
from ..fitting.engines.client import open_session
from ..posterior.fitted import Fitted
from ..posterior.obtaining import sample_posterior
from .reference import OPTIMA, Reference

AGREES, DISAGREES = "agrees", "disagrees"
SINGULAR, STOPPED_EARLY, LAPLACE = "singular", "stopped early", "laplace"

_FEW_EVENTS = 5  # A level needs this many events for each of its effects.
_REJECTED = 0.01  # Below this p-value, lme4's likelihood rules the posterior's centre out.
_MONTE_CARLO_ERRORS = 4.5


@dataclass(frozen=True)
class Thresholds:
    """The docstring of `compare` says what each of these means."""

    max_distance: float = 0.5
    interval: float = 0.99
    max_bias: float = 0.5

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            most = 1 if option.name == "interval" else math.inf
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (is_number and 0 <= value < most):
                span = "lie between 0 and 1" if most == 1 else "be a number from 0 up"
                raise OptionError(f"{option.name} must {span}, not {value!r}.")
            object.__setattr__(self, option.name, float(value))


class Judge:
    def __init__(self, fit: Fitted, reference: Reference, thresholds: Thresholds) -> None:
        self._fit, self._reference, self._thresholds = fit, reference, thresholds
        self._model = fit.posterior.model
        pairs = zip(self._model.parameters, fit.posterior.reported, strict=True)
        self.draws = {parameter.name: draws.ravel() for parameter, draws in pairs}
        self.coefficients = {quantity.name for quantity in self._model.coefficients}
        # Those of a dispersion or of zero inflation are as skewed as it is, and are judged like it.
        self._of_the_mean = {quantity.name for quantity in self._model.predictors[0].coefficients}
        self._optima = [kind for kind in OPTIMA if kind in reference.fits]
        self.best = self._optima[-1]

    def distance(self, name: str, value: float) -> float:
        draws = self.draws[name]
        return float((value - draws.mean()) / draws.std()) if np.ptp(draws) else math.nan

    def quantile(self, name: str, value: float) -> float:
        return math.nan if math.isnan(value) else float(np.mean(self.draws[name] < value))

    def estimate(self, kind: str, name: str) -> float:
        fit = self._reference.fits.get(kind)
        value = None if fit is None else fit.values.get(name)
        return math.nan if value is None else value

    def verdict(self, name: str) -> tuple[str, str]:
        """The verdict, and the fit of lme4's that it rests on."""
        if self._is_near(self.best, name):
            first = next(kind for kind in self._optima if self._is_near(kind, name))
            return {"default": AGREES, "refit": STOPPED_EARLY}.get(first, LAPLACE), first
        singular = self._reference.singular
        is_affected = name in singular or (bool(singular) and name in self.coefficients)
        if is_affected and self._admits_the_posterior and self._is_near("held", name):
            return SINGULAR, "held"
        if self.best != "quadrature" and self._is_sparse and self._is_laplace_bias(name):
            return LAPLACE, self.best
        return DISAGREES, self.best

    def _is_near(self, kind: str, name: str) -> bool:
        value = self.estimate(kind, name)
        if name in self._of_the_mean:
            return abs(self.distance(name, value)) <= self._thresholds.max_distance
        return abs(self.quantile(name, value) - 0.5) <= self._thresholds.interval / 2

    @cached_property
    def _admits_the_posterior(self) -> bool:
        """A likelihood-ratio test, in R, of the parameters held at the posterior's centre."""
        from scipy.special import chdtri

        fits = self._reference.fits
        at_centre = fits.get("held")
        # Quadrature's criterion has another constant, so it cannot be compared.
        best = fits[[kind for kind in self._optima if kind != "quadrature"][-1]]
        if at_centre is None or at_centre.criterion is None or best.criterion is None:
            return False
        held = {own.name for term in self._model.terms for own in term.sds + term.cors}
        n_parameters = len(held.union(self._reference.singular))
        return bool(at_centre.criterion - best.criterion <= chdtri(n_parameters, _REJECTED))

    @cached_property
    def _is_sparse(self) -> bool:
        return has_few_events(self._fit.design)

    def _is_laplace_bias(self, name: str) -> bool:
        """lme4 cannot settle this, so the gap must be moderate and the direct form on our side."""
        value, draws = self.estimate(self.best, name), self.draws[name]
        allowed = self._thresholds.max_bias * max(abs(value), abs(draws.mean()))
        if not abs(value - draws.mean()) <= allowed + self._thresholds.max_distance * draws.std():
            return False
        position = list(self.draws).index(name)
        fits = (self._fit, self._direct)
        error = draws.std() * math.sqrt(sum(1 / f.convergence["ess_bulk"][position] for f in fits))
        gap = abs(self._direct.posterior.reported[position].mean() - draws.mean())
        return self._direct.diagnostics.has_mixed and bool(gap <= _MONTE_CARLO_ERRORS * error)

    @cached_property
    def _direct(self) -> Fitted:
        settings = self._fit.settings
        with open_session(settings.engine) as session:
            return sample_posterior(replace(self._fit.job, form="direct"), settings, session)


def has_few_events(design: Design) -> bool:
    """Whether a typical level of some term holds too little for Laplace's approximation."""
    if design.family.support not in (Support.SUCCESSES, Support.COUNT):
        return False
    outcomes = [design.response]
    if design.trials is not None:
        outcomes.append(design.trials - design.response)
    for block in design.random:
        rarer = np.min([np.bincount(block.index, outcome) for outcome in outcomes], axis=0)
        if np.median(rarer) < _FEW_EVENTS * block.Z.shape[1]:
            return True
    return False
