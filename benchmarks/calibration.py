"""Simulation-based calibration of the fast forms (Talts et al. 2018, arXiv:1804.06788).

Parameters are drawn from fixed priors and data from the parameters, here in plain numpy. If the
posterior is right, each true value's rank among the posterior's draws is uniform.

    python benchmarks/calibration.py                    exits 1 if any ranks are not uniform
    python benchmarks/calibration.py --drop-jacobian    plants an error, and so must exit 1
"""

import argparse
import os
import sys
import warnings
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from multiprocessing import get_context
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

import lmer2stan
from lmer2stan.runtime.fitting.engines.client import Session

KEPT, THINNING = 19, 8  # Ranks are uniform only among nearly independent draws.
FALSE_ALARMS = 0.01  # the chance that a run on a correct sampler fails, over all of its tests
DEGREE = 4  # of the test's polynomials: ranks that are shifted, narrow or wide, skewed, or in tails

INTERCEPT, SLOPE_SD, GROUP_SD, LKJ = (0.5, 0.8), 0.5, 0.8, 2
SECOND_SD = 0.4  # of a second predictor's coefficients, and of its sd
TRIALS, LAST_SEEN, LEAST_KEPT = 8, 4, -0.5
PRIORS = {
    "(Intercept)": f"normal{INTERCEPT}",
    "x": f"normal(0, {SLOPE_SD})",
    "sd": f"normal(0, {GROUP_SD})",
    "cor": f"lkj({LKJ})",
}


@dataclass(frozen=True)
class Plain:
    """One of scipy's distributions, whose arguments are (draws, rows)."""

    base: object

    def draw(self, rng):
        return self.base.rvs(random_state=rng)

    def log_density(self, y):
        return (self.base.logpmf if hasattr(self.base.dist, "pmf") else self.base.logpdf)(y)


@dataclass(frozen=True)
class WithZeros(Plain):
    """Zero inflation. Around a continuous distribution it is a hurdle."""

    chance: np.ndarray

    def draw(self, rng):
        y = super().draw(rng)
        return np.where(rng.random(y.shape) < self.chance, 0, y)

    def log_density(self, y):
        ordinary = np.log1p(-self.chance) + super().log_density(y)
        return np.where(y == 0, np.logaddexp(np.log(self.chance), ordinary), ordinary)


class Censored(Plain):
    def draw(self, rng):
        return np.minimum(super().draw(rng), LAST_SEEN)

    def log_density(self, y):
        return np.where(y == LAST_SEEN, self.base.logsf(y), super().log_density(y))


@dataclass(frozen=True)
class Model:
    family: str
    law: Callable  # from the mean's linear predictor, and the other parameters by name
    scalars: dict = field(default_factory=dict)  # the shape and rate of each one's gamma prior
    second: str | None = None  # a parameter with a predictor, which the law gets before its link
    left: str = "y"

    @property
    def formula(self):
        if self.second is None:
            return f"{self.left} ~ x + (x | g) + (1 | h)"
        return f"bf({self.left} ~ x + (x | g) + (1 | p | h), {self.second} ~ x + (1 | p | h))"

    @property
    def second_names(self):
        names = ("{}_(Intercept)", "{}_x", "sd_{}_(Intercept)|h")
        return [name.format(self.second) for name in names] if self.second else []

    @property
    def priors(self):
        scalars = {name: f"gamma{arguments}" for name, arguments in self.scalars.items()}
        return PRIORS | scalars | dict.fromkeys(self.second_names, f"normal(0, {SECOND_SD})")


def inflated_counts(eta, shape, zi):
    return WithZeros(stats.nbinom(shape, shape / (shape + np.exp(eta))), special.expit(zi))


def hurdled_times(eta, sigma, hu):
    return WithZeros(stats.lognorm(sigma, scale=np.exp(eta)), special.expit(hu))


def dependent_trials(eta, phi):
    a, b = (special.expit(side) * np.exp(phi) for side in (eta, -eta))
    return Plain(stats.betabinom(TRIALS, a, b))


def censored_times(eta, shape):
    return Censored(stats.weibull_min(shape, scale=np.exp(eta) / special.gamma(1 + 1 / shape)))


def truncated_normal(eta, sigma):
    return Plain(stats.truncnorm((LEAST_KEPT - eta) / sigma, np.inf, eta, sigma))


SIGMA, SHAPE = {"sigma": (6, 6)}, {"shape": (8, 4)}
OF_LME4 = {
    "gaussian": Model("gaussian", lambda eta, sigma: Plain(stats.norm(eta, sigma)), SIGMA),
    "bernoulli": Model("bernoulli", lambda eta: Plain(stats.bernoulli(special.expit(eta)))),
    "poisson": Model("poisson", lambda eta: Plain(stats.poisson(np.exp(eta)))),
}
BEYOND_LME4 = {
    "sigma": Model(
        "gaussian", lambda eta, sigma: Plain(stats.norm(eta, np.exp(sigma))), second="sigma"
    ),
    "inflated": Model("zero_inflated_negbinomial", inflated_counts, SHAPE, "zi"),
    "hurdle": Model("hurdle_lognormal", hurdled_times, SIGMA, "hu"),
    "beta-binomial": Model("beta_binomial", dependent_trials, {}, "phi", f"y | trials({TRIALS})"),
    "censored": Model("weibull", censored_times, SHAPE, left=f"y | cens(y == {LAST_SEEN})"),
    "truncated": Model("gaussian", truncated_normal, SIGMA, left=f"y | trunc(lb = {LEAST_KEPT})"),
    "known-se": Model("gaussian", lambda eta: Plain(stats.norm(eta, 0.7)), left="y | se(0.7)"),
}
MODELS = OF_LME4 | BEYOND_LME4


@dataclass(frozen=True)
class Configuration:
    model: str
    levels: int  # of g
    layout: str  # g is "nested" in h, or "crossed" with it
    form: str

    def __str__(self):
        return f"{self.model} {self.levels} {self.layout} {self.form}"


CONFIGURATIONS = [
    Configuration(model, levels, layout, form)
    for model, levels, layout, form in product(
        OF_LME4,
        [4, 30],
        ["nested", "crossed"],
        ["integrated", "standardised"],
    )
    if form == "standardised" or (model, layout) == ("gaussian", "nested")
] + [Configuration("gaussian", 30, "crossed", "auto")]  # which integrates g out, given h
CONFIGURATIONS += [Configuration(model, 30, "crossed", "auto") for model in BEYOND_LME4]


def draw_design(configuration, rng):
    """Unbalanced: each level has two rows, and the other rows fall at random."""
    levels, is_few = configuration.levels, configuration.levels < 10
    others = rng.integers(levels, size=levels * (6 if is_few else 1))
    g = np.concatenate([np.repeat(np.arange(levels), 2), others])
    if configuration.layout == "nested":
        h = g % (2 if is_few else 6)
    else:
        h = np.arange(len(g)) % (4 if is_few else 6)
    return pd.DataFrame({"x": rng.uniform(-1, 1.5, len(g)), "g": g, "h": h})


def draw_truth(model, data, rng):
    """Parameters by name, and each factor's effects, all with a leading axis of one draw."""
    first, second, outer = np.abs(rng.normal(0, GROUP_SD, 3))
    cor = 2 * rng.beta(LKJ, LKJ) - 1  # lkj for two columns
    u, v = rng.normal(size=(2, data.g.nunique()))
    truth = {
        "(Intercept)": rng.normal(*INTERCEPT),
        "x": rng.normal(0, SLOPE_SD),
        "sd_(Intercept)|g": first,
        "sd_x|g": second,
        "cor_x.(Intercept)|g": cor,
        "sd_(Intercept)|h": outer,
        "g": np.column_stack([first * u, second * (cor * u + np.sqrt(1 - cor**2) * v)]),
        "h": rng.normal(0, outer, (data.h.nunique(), 1)),
    }
    truth |= {name: rng.gamma(shape, 1 / rate) for name, (shape, rate) in model.scalars.items()}
    if model.second:
        intercept, slope, signed_sd = rng.normal(0, SECOND_SD, 3)
        truth |= zip(model.second_names, (intercept, slope, abs(signed_sd)), strict=True)
        cor = truth[f"cor_{model.second}_(Intercept).(Intercept)|h"] = 2 * rng.beta(LKJ, LKJ) - 1
        own = cor * truth["h"] / outer + np.sqrt(1 - cor**2) * rng.normal(size=truth["h"].shape)
        truth["h"] = np.hstack([truth["h"], abs(signed_sd) * own])
    return {name: np.asarray(value)[None] for name, value in truth.items()}


def response_law(model, data, draws):
    g, h, x = (data[name].to_numpy() for name in "ghx")
    intercepts = draws["(Intercept)"][:, None] + draws["g"][:, g, 0] + draws["h"][:, h, 0]
    eta = intercepts + (draws["x"][:, None] + draws["g"][:, g, 1]) * x
    others = {name: draws[name][:, None] for name in model.scalars}
    if model.second:
        intercept, slope, _ = (draws[name][:, None] for name in model.second_names)
        others[model.second] = intercept + slope * x + draws["h"][:, h, 1]
    return model.law(eta, **others)


def ranked_quantities(model, data, draws):
    """With the log likelihood, since a sampler that ignored the data would pass on the others."""
    law = response_law(model, data, draws)
    return {name: values for name, values in draws.items() if values.ndim == 1} | {
        "intercept of g 0": draws["g"][:, 0, 0],
        "slope of g 1": draws["g"][:, 1, 1],
        "intercept of h 0": draws["h"][:, 0, 0],
        "log likelihood": law.log_density(data.y.to_numpy()).sum(axis=1),
    }


def thinned_draws(fit):
    draws = {name: fit.draws(name).ravel() for name in fit.priors}
    chunks = [chunk for _, chunk in fit.effects.chunks()]
    draws |= {group: np.concatenate([chunk[group] for chunk in chunks]) for group in "gh"}
    return {name: values[THINNING - 1 :: THINNING] for name, values in draws.items()}


def without_jacobian():
    """While this is entered, programs lose the log Jacobian of their change of variables."""
    load = Session.load

    def load_spoiled(session, code, data):
        load(session, code.replace("\nmodel {", "\nmodel {\n  target += -log_jacobian;"), data)

    return mock.patch.object(Session, "load", load_spoiled)


def replicate(configuration, seed, drop_jacobian, number):
    """Each quantity's rank, from 0 to KEPT, and whether divergences remained."""
    model = MODELS[configuration.model]
    rng = np.random.default_rng([seed, zlib.crc32(str(configuration).encode()), number])
    data = draw_design(configuration, rng)
    truth = draw_truth(model, data, rng)
    data["y"] = np.ravel(response_law(model, data, truth).draw(rng))
    with without_jacobian() if drop_jacobian else nullcontext():
        fit = lmer2stan.fit(
            model.formula,
            data,
            family=model.family,
            priors=model.priors,
            form=configuration.form,
            chains=1,
            draws=KEPT * THINNING,
            cores=1,
            seed=int(rng.integers(2**32)),
            progress=False,
        )
    with warnings.catch_warnings():  # One short chain cannot pass the checks.
        warnings.filterwarnings("ignore", "SAMPLING FAILED ITS CHECKS")
        draws = thinned_draws(fit)
    true, drawn = (ranked_quantities(model, data, each) for each in (truth, draws))
    ranks = {name: int((drawn[name] < true[name]).sum()) for name in true}
    return ranks, fit.diagnostics.divergences > 0


def uniformity(ranks):
    """The p-value of Neyman's smooth test, with polynomials orthonormal over the possible ranks."""
    powers = np.vander(np.linspace(-1, 1, KEPT + 1), DEGREE + 1, increasing=True)
    polynomials = np.linalg.qr(powers)[0][:, 1:] * np.sqrt(KEPT + 1)
    scores = polynomials[np.asarray(ranks)].sum(axis=0) / np.sqrt(len(ranks))
    return stats.chi2.sf(scores @ scores, DEGREE)


def calibrate(configuration, replications, seed=1, drop_jacobian=False, apply=map):
    """Each quantity's p-value, and the number of fits with divergences. No fit is left out."""
    one = partial(replicate, configuration, seed, drop_jacobian)
    ranks, diverged = zip(*apply(one, range(replications)), strict=True)
    return pd.DataFrame(list(ranks)).apply(uniformity), sum(diverged)


def read_options(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--replications", type=int, default=500, help="for each configuration")
    parser.add_argument("--processes", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help='part of a name, such as "poisson 30"')
    parser.add_argument("--drop-jacobian", action="store_true")
    options = parser.parse_args(arguments)
    options.chosen = [
        each
        for each in CONFIGURATIONS
        if options.only in str(each) and not (options.drop_jacobian and each.form == "integrated")
    ]
    if not options.chosen:
        parser.error(f"--only {options.only!r} leaves no configuration to run")
    if options.replications < 20 or options.processes < 1 or options.seed < 0:
        parser.error("ask for 20 or more replications, 1 or more processes and a seed from 0 up")
    return options


def report(options, apply):
    """Prints a row for each configuration, and returns whether all are calibrated."""
    row = "{:<34} {:>8}  {:<20} {:>10} {:>9}  {}".format
    print(row("configuration", "diverged", "least uniform", "p", "corrected", "").rstrip())
    failures = 0
    for each in options.chosen:
        p, diverged = calibrate(
            each, options.replications, options.seed, options.drop_jacobian, apply
        )
        corrected = min(1, p.min() * len(p) * len(options.chosen))  # Bonferroni
        failures += (failed := corrected < FALSE_ALARMS)
        numbers = f"{p.min():.2g}", f"{corrected:.2g}"
        print(
            row(str(each), diverged, p.idxmin(), *numbers, "FAILED" if failed else "ok"), flush=True
        )
    print(
        f"{failures} of {len(options.chosen)} configurations failed at a corrected p of "
        f"{FALSE_ALARMS}, with {options.replications} replications each."
    )
    return failures == 0


def main(arguments=None):
    options = read_options(arguments)
    if options.processes == 1:
        return 0 if report(options, map) else 1
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The processes already fill the cores.
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        return 0 if report(options, pool.map) else 1


if __name__ == "__main__":
    sys.exit(main())
