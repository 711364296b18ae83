"""Special functions. scipy is imported when they are used, since that outlasts a small fit."""

import numpy as np

from ..support.arrays import Floats


def normal_cdf(x: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(x))


def log_normal_cdf(x: Floats) -> Floats:
    from scipy.special import log_ndtr

    return np.asarray(log_ndtr(x))


def log_scaled_normal_cdf(x: Floats) -> Floats:
    """The log of the normal CDF, without the term -x² / 2 of its left tail."""
    from scipy.special import erfcx

    return np.where(x < 0, np.log(erfcx(np.abs(x) / np.sqrt(2)) / 2), log_normal_cdf(np.abs(x)))


def log_gamma(x: Floats | float) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(x))


def log_multisets(log_size: Floats | float, count: Floats | float) -> Floats:
    """The log of choose(size + count - 1, count), with the floor on the size that Stan has."""
    from scipy.special import betaln

    size = np.exp(np.maximum(log_size, -600))
    return np.asarray(-betaln(size, count + 1) - np.log(size + count))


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
