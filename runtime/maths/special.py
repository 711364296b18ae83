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
