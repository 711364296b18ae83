"""Each kind of prior on one number, in numpy. A default's arguments must have been evaluated."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmer2stan.transpiler import Bounds, Prior, priors

from ..support.arrays import Floats
from .special import log_normal_density

_ASSUMED_DF = 4
_NEARLY_FIXED = 1e-4


@dataclass(frozen=True)
class StandIn:
    """A Student-t that is roughly like a prior, for the pilot."""

    centre: float
    scale: float
    df: float = _ASSUMED_DF


@dataclass(frozen=True)
class _Kind:
    """Both functions take the prior's arguments."""

    scipy_name: str
    scipy_arguments: Callable[..., tuple[float, ...]]
    stand_in: Callable[..., StandIn]


def _as_given(*arguments: float) -> tuple[float, ...]:
    return arguments


def _lognormal_stand_in(location: float, scale: float) -> StandIn:
    median = math.exp(min(max(location, -200), 200))
    return StandIn(median, median * scale)


_NORMAL = _Kind("norm", _as_given, lambda centre, sd: StandIn(centre, sd, math.inf))
_STUDENT = _Kind("t", _as_given, lambda df, centre, scale: StandIn(centre, scale, df))
_KINDS: dict[type[Prior], _Kind] = {
    priors.Normal: _NORMAL,
    priors.ThresholdNormal: _NORMAL,
    priors.StudentT: _STUDENT,
    priors.HalfStudentT: _STUDENT,
    priors.Cauchy: _Kind("cauchy", _as_given, lambda centre, scale: StandIn(centre, scale, 1)),
    priors.DoubleExponential: _Kind("laplace", _as_given, StandIn),
    priors.Logistic: _Kind("logistic", _as_given, StandIn),
    priors.Uniform: _Kind(
        "uniform", lambda a, b: (a, b - a), lambda a, b: StandIn((a + b) / 2, (b - a) / 3)
    ),
    priors.Exponential: _Kind("expon", lambda b: (0, 1 / b), lambda b: StandIn(1 / b, 1 / b)),
    priors.GammaPrior: _Kind(
        "gamma", lambda a, b: (a, 0, 1 / b), lambda a, b: StandIn(a / b, a**0.5 / b)
    ),
    priors.InverseGamma: _Kind(
        "invgamma", lambda a, b: (a, 0, b), lambda a, b: StandIn(b / a, b / a**1.5)
    ),
    priors.LognormalPrior: _Kind(
        "lognorm", lambda location, scale: (scale, 0, np.exp(location)), _lognormal_stand_in
    ),
    priors.BetaPrior: _Kind(
        "beta", _as_given, lambda a, b: StandIn(a / (a + b), (a * b / (a + b + 1)) ** 0.5 / (a + b))
    ),
    priors.BetaOverRange: _Kind(
        "beta",
        lambda eta, lowest: (eta, eta, lowest, 1 - lowest),
        lambda eta, lowest: StandIn((1 + lowest) / 2, (1 - lowest) / (8 * eta + 4) ** 0.5),
    ),
    priors.ExponentialOnPower: _Kind(
        "invweibull", lambda unit, power: (power, 0, unit), lambda unit, _: StandIn(0, unit)
    ),
}


def stand_in(prior: Prior) -> StandIn:
    if isinstance(prior, priors.ConstantPrior):
        return StandIn(prior.numbers[0], _NEARLY_FIXED * (abs(prior.numbers[0]) or 1), math.inf)
    return _KINDS[type(prior)].stand_in(*prior.numbers)


def distribution(prior: Prior) -> Any:
    """scipy's, which is not cut to any parameter's range."""
    from scipy import stats

    kind = _KINDS[type(prior)]
    return getattr(stats, kind.scipy_name)(*kind.scipy_arguments(*prior.numbers))


def log_prior(prior: Prior, x: Floats) -> Floats:
    """The log density of `distribution`, or zero under a flat prior."""
    if isinstance(prior, priors.Flat):
        return np.zeros_like(x)
    # These two spare the usual cases from importing scipy.
    if isinstance(prior, priors.Normal):
        return log_normal_density(x, *prior.numbers)
    if isinstance(prior, priors.StudentT):
        df, centre, scale = prior.numbers
        height = (
            math.lgamma((df + 1) / 2)
            - math.lgamma(df / 2)
            - math.log(scale * (df * math.pi) ** 0.5)
        )
        return np.asarray(height - (df + 1) / 2 * np.log1p(((x - centre) / scale) ** 2 / df))
    return np.asarray(distribution(prior).logpdf(x))


def log_prior_within(prior: Prior, bounds: Bounds, x: Floats) -> Floats:
    """It leaves out the constant that cutting the prior to these bounds brings."""
    lower, upper = bounds
    is_outside = (x < (-np.inf if lower is None else lower)) | (
        x > (np.inf if upper is None else upper)
    )
    return np.where(is_outside, -np.inf, log_prior(prior, x))


def tail_masses(prior: Prior, bounds: Bounds) -> tuple[float, float]:
    """The mass above the upper bound, and the mass above the lower one."""
    law, (lower, upper) = distribution(prior), bounds
    return 0 if upper is None else law.sf(upper), 1 if lower is None else law.sf(lower)
