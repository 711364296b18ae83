"""Each link in numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lmer2stan.transpiler import Link

from ...support.arrays import Floats
from ..special import log_logistic_cdf, log_normal_cdf, normal_cdf

Curve = Callable[[Floats], Floats]


@dataclass(frozen=True)
class LinkFunctions:
    of_mean: Curve
    mean: Curve
    log_mean: Curve
    log_complement: Curve  # This is log(1 - mean).
    # A quantile link is that of a hidden variable's distribution, which has this variance.
    latent_variance: float | None = None


def _log_inverse_cloglog(eta: Floats) -> Floats:
    capped = np.maximum(eta, -40)  # Below it, the log probability is eta itself.
    return np.asarray(np.log(_inverse_cloglog(capped)) + (eta - capped))


def _inverse_cloglog(eta: Floats) -> Floats:
    return -np.expm1(-np.exp(np.minimum(eta, 40)))


def _power(exponent: float, of_mean: Curve, mean: Curve) -> LinkFunctions:
    return LinkFunctions(
        of_mean, mean, lambda eta: np.log(eta) / exponent, lambda eta: np.log1p(-mean(eta))
    )


_FUNCTIONS = {
    "identity": _power(1, lambda mean: mean, lambda eta: eta),
    "inverse": _power(-1, np.reciprocal, np.reciprocal),
    "1/mu^2": _power(-2, lambda mean: mean**-2.0, lambda eta: eta**-0.5),
    "sqrt": _power(0.5, np.sqrt, np.square),
    "log": LinkFunctions(np.log, np.exp, lambda eta: eta, lambda eta: np.log(-np.expm1(eta))),
    "logm1": LinkFunctions(
        of_mean=lambda mean: np.log(mean - 1),
        mean=lambda eta: 1 + np.exp(eta),
        log_mean=lambda eta: -log_logistic_cdf(-eta),
        log_complement=lambda eta: np.full_like(eta, np.nan),
    ),
    "logit": LinkFunctions(
        of_mean=lambda mean: np.log(mean) - np.log1p(-mean),
        mean=lambda eta: np.exp(log_logistic_cdf(eta)),
        log_mean=log_logistic_cdf,
        log_complement=lambda eta: log_logistic_cdf(-eta),
        latent_variance=np.pi**2 / 3,
    ),
    "probit": LinkFunctions(
        of_mean=np.vectorize(NormalDist().inv_cdf, otypes=[float]),
        mean=normal_cdf,
        log_mean=log_normal_cdf,
        log_complement=lambda eta: log_normal_cdf(-eta),
        latent_variance=1.0,
    ),
    "cloglog": LinkFunctions(
        of_mean=lambda mean: np.log(-np.log1p(-mean)),
        mean=_inverse_cloglog,
        log_mean=_log_inverse_cloglog,
        log_complement=lambda eta: -np.exp(np.minimum(eta, 600)),
        latent_variance=np.pi**2 / 6,
    ),
}


def link_functions(link: Link) -> LinkFunctions:
    return _FUNCTIONS[link.name]
