"""Special functions. scipy is imported when they are used, since that outlasts a small fit."""

import numpy as np

from ..support.arrays import Floats


def normal_cdf(x: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(x))


def log_normal_cdf(x: Floats) -> Floats:
    from scipy.special import log_ndtr

    return np.asarray(log_ndtr(x))


def log_gamma(x: Floats | float) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(x))


def log_logistic_cdf(x: Floats) -> Floats:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def log_normal_density(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi))


def log_sum_exp(values: Floats) -> Floats:
    top = np.nan_to_num(values.max(axis=-1), neginf=0)
    terms = values - top[..., None]
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(terms, out=terms).sum(axis=-1)) + top)


def log_mean_exp(values: Floats) -> Floats:
    return np.asarray(log_sum_exp(values) - np.log(values.shape[-1]))
