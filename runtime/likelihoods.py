"""The families in numpy: links, and the log density of each row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lmer2stan.transpiler import Family

from .arrays import Floats, Indices

Auxiliary = Mapping[str, Floats | float]  # sigma, shape, nu, thresholds


def _normal_cdf(x: Floats) -> Floats:
    from scipy.special import ndtr  # Importing scipy takes longer than a small fit.

    return np.asarray(ndtr(x))


def _log_normal_cdf(x: Floats) -> Floats:
    from scipy.special import log_ndtr

    return np.asarray(log_ndtr(x))


def _log_gamma(x: Floats | float) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(x))


def _log_logistic_cdf(x: Floats) -> Floats:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda mean: mean,
    "log": np.log,
    "logit": lambda mean: np.log(mean) - np.log1p(-mean),
    "probit": np.vectorize(NormalDist().inv_cdf, otypes=[float]),
    "cloglog": lambda mean: np.log(-np.log1p(-mean)),
    "inverse": np.reciprocal,
    "sqrt": np.sqrt,
}
INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": lambda eta: np.exp(_log_logistic_cdf(eta)),
    "probit": _normal_cdf,
    "cloglog": lambda eta: -np.expm1(-np.exp(np.minimum(eta, 40))),
    "inverse": np.reciprocal,
    "sqrt": np.square,
}


def predictor_range(family: Family) -> tuple[float, float]:
    """Outside it the linear predictor gives no valid mean."""
    if family.support == "successes":
        return {"log": (-np.inf, 0.0), "identity": (0.0, 1.0)}.get(family.link, (-np.inf, np.inf))
    is_positive = family.support in ("count", "positive") and not family.is_normal
    return (0.0 if is_positive and family.link != "log" else -np.inf), np.inf


@dataclass(frozen=True)
class Observed:
    """The response as the likelihood sees it: logged, if it is lognormal."""

    family: Family
    y: Floats
    trials: Floats | float
    weights: Floats | float

    def log_kernel(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        """Each row's log density, without the terms that depend on the data alone."""
        return _KERNELS[self.family.name](self, eta, auxiliary)

    def log_constant(self) -> Floats:
        """What the kernel leaves out of each row's log density of the response, as it was given."""
        y, weights = self.y, self.weights
        match self.family.name:
            case "gaussian" | "lognormal":
                jacobian = y * (self.family.name == "lognormal")
                return np.asarray(0.5 * np.log(weights / (2 * np.pi)) - jacobian)
            case "student":
                return np.zeros_like(y) + 0.5 * np.log(weights / np.pi)
            case "binomial" | "bernoulli":
                failures = self.trials - y
                return _log_gamma(self.trials + 1) - _log_gamma(y + 1) - _log_gamma(failures + 1)
            case "poisson" | "negative_binomial":
                return -weights * _log_gamma(y + 1)
            case "gamma":
                return -np.log(y)
            case "inverse_gaussian":
                return np.asarray(-0.5 * np.log(2 * np.pi) - 1.5 * np.log(y))
        return np.zeros_like(y)

    def take(self, rows: Indices | slice) -> "Observed":
        trials, weights = (
            x[rows] if isinstance(x, np.ndarray) else x for x in (self.trials, self.weights)
        )
        return Observed(self.family, self.y[rows], trials, weights)

    def log_mean(self, eta: Floats) -> Floats:
        powers = {"identity": 1, "sqrt": 2, "inverse": -1}
        return eta if self.family.link == "log" else powers[self.family.link] * np.log(eta)

    def standard_residual(self, eta: Floats, auxiliary: Auxiliary) -> Floats:
        mean = INVERSE_LINKS[self.family.link](eta)
        return (self.y - mean) * np.sqrt(self.weights) / auxiliary["sigma"]


def _normal(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    return -0.5 * data.standard_residual(eta, auxiliary) ** 2 - np.log(auxiliary["sigma"])


def _student(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    nu = auxiliary["nu"]
    scale = _log_gamma((nu + 1) / 2) - _log_gamma(nu / 2) - np.log(auxiliary["sigma"] * np.sqrt(nu))
    return np.asarray(
        scale - (nu + 1) / 2 * np.log1p(data.standard_residual(eta, auxiliary) ** 2 / nu)
    )


def _binomial(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    match data.family.link:
        case "logit":
            success = _log_logistic_cdf(eta)
            failure = success - eta
        case "probit":
            success, failure = _log_normal_cdf(eta), _log_normal_cdf(-eta)
        case "cloglog":
            capped = np.maximum(eta, -40)  # Below it, the log probability is eta itself.
            success = np.log(INVERSE_LINKS["cloglog"](capped)) + (eta - capped)
            failure = -np.exp(np.minimum(eta, 600))
        case "log":
            success, failure = eta, np.log(-np.expm1(eta))
        case _:
            success, failure = np.log(eta), np.log1p(-eta)
    return data.y * success + (data.trials - data.y) * failure


def _poisson(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    log_mean = data.log_mean(eta)
    return data.weights * (data.y * log_mean - np.exp(log_mean))


def _negative_binomial(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    shape = auxiliary["shape"]
    odds = data.log_mean(eta) - np.log(shape)
    ways = _log_gamma(data.y + shape) - _log_gamma(shape)
    return np.asarray(
        data.weights * (ways + data.y * odds + (data.y + shape) * _log_logistic_cdf(-odds))
    )


def _gamma(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    shape = auxiliary["shape"] * data.weights
    log_ratio = np.log(data.y) - data.log_mean(eta)
    return np.asarray(shape * (np.log(shape) + log_ratio - np.exp(log_ratio)) - _log_gamma(shape))


def _inverse_gaussian(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    shape = auxiliary["shape"] * data.weights
    misfit = (data.y * np.exp(-data.log_mean(eta)) - 1) ** 2
    return np.asarray(0.5 * (np.log(shape) - shape * misfit / data.y))


def _cumulative(data: Observed, eta: Floats, auxiliary: Auxiliary) -> Floats:
    """The thresholds' last axis runs over the thresholds, as eta's over the rows."""
    thresholds = np.asarray(auxiliary["thresholds"])
    edge = np.full((*thresholds.shape[:-1], 1), np.inf)
    cuts, category = np.concatenate([-edge, thresholds, edge], axis=-1), data.y.astype(np.intp)
    low, high = cuts[..., category] - eta, cuts[..., category + 1] - eta
    log_cdf = _log_logistic_cdf if data.family.link == "logit" else _log_normal_cdf
    # Mirrored into the left tail, where the difference does not cancel.
    upper, lower = log_cdf(np.minimum(high, -low)), log_cdf(np.minimum(low, -high))
    return data.weights * (upper + np.log(-np.expm1(lower - upper)))


_KERNELS: dict[str, Callable[[Observed, Floats, Auxiliary], Floats]] = {
    "gaussian": _normal,
    "lognormal": _normal,
    "student": _student,
    "binomial": _binomial,
    "bernoulli": _binomial,
    "poisson": _poisson,
    "negative_binomial": _negative_binomial,
    "gamma": _gamma,
    "inverse_gaussian": _inverse_gaussian,
    "cumulative": _cumulative,
}
