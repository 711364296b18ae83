"""Simulated tables for every family and link."""

import numpy as np
import pandas as pd
from textbook import MIXTURES

FAMILY_LINKS = [
    (family, link)
    for families, links in [
        ("gaussian student gamma inverse_gaussian weibull", "identity log inverse"),
        ("lognormal", "identity"),
        ("binomial bernoulli", "logit probit cloglog log identity"),
        ("poisson negative_binomial", "log identity sqrt"),
        ("cumulative", "logit probit"),
    ]
    for family in families.split()
    for link in links.split()
]


def table(family="gaussian", n_levels=4, rows_each=9, signal=0.0, seed=0):
    """y; slopes x and z; a factor f; crossed groups g and h; weights w; a small offset o."""
    rng, n = np.random.default_rng(seed), n_levels * rows_each
    g, h = np.arange(n) // rows_each, rng.permutation(n) % (n_levels - 1)
    f = rng.permutation(n) % 3
    x = rng.normal(0.6, 0.8, n)
    intercepts, slopes, by_h = rng.normal(size=(3, n_levels))
    eta = signal * (0.5 * x + 0.4 * f - 0.7 + intercepts[g] + 0.7 * slopes[g] * x + by_h[h] / 2)
    return pd.DataFrame(
        {
            "y": _response(family, eta, rng),
            "x": x,
            "z": 0.5 * x + rng.normal(-1, 1.5, n),
            "f": np.array(list("abc"))[f],
            "g": g,
            "h": h,
            "w": rng.uniform(0.5, 4, n),
            "o": rng.uniform(-0.04, 0.1, n),
        }
    )


def _response(family, eta, rng):
    if family in MIXTURES:
        base, points = MIXTURES[family]
        drawn = _response(base, eta, rng)
        return np.where(rng.random(len(eta)) < 0.3, rng.choice(points, len(eta)), drawn)
    match family:
        case "beta":
            return rng.beta(2 * np.exp(eta), 3)
        case "gaussian" | "student" | "exgaussian":
            return 2 + eta + 0.7 * rng.standard_t(5, len(eta))
        case "binomial" | "bernoulli":
            return (eta + rng.logistic(size=len(eta)) > 0.3).astype(int)
        case "poisson" | "negative_binomial" | "nbinom1":
            return rng.poisson(3 * np.exp(eta) * rng.gamma(4, 0.25, len(eta)))
        case "inverse_gaussian":
            return rng.wald(1.8 * np.exp(eta), 40)
        case "cumulative":
            return 1 + np.searchsorted([-1, 0.2, 1.2], eta + rng.logistic(size=len(eta)))
    return np.exp(eta) * rng.gamma(6, 0.3, len(eta))
