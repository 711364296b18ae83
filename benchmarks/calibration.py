"""Simulation-based calibration of the fast forms (Talts et al. 2018, arXiv:1804.06788).

Parameters are drawn from fixed priors and data from the parameters, here in plain numpy. If the
posterior is right, each true value's rank among the posterior's draws is uniform.

    python benchmarks/calibration.py                    exits 1 if any ranks are not uniform
    python benchmarks/calibration.py --drop-jacobian    plants an error, and so must exit 1
"""

import argparse
import os
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product
from multiprocessing import get_context
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

import lmer2stan
from lmer2stan.runtime.fitting.engines.client import Session

FORMULA = "y ~ x + (x | g) + (1 | h)"
KEPT, THINNING = 19, 8  # Ranks are uniform only among nearly independent draws.
FALSE_ALARMS = 0.01  # the chance that a run on a correct sampler fails, over all of its tests
DEGREE = 4  # of the test's polynomials: ranks that are shifted, narrow or wide, skewed, or in tails

INTERCEPT, SLOPE_SD, GROUP_SD, LKJ, SIGMA = (0.5, 0.8), 0.5, 0.8, 2, (6, 6)
PRIORS = {
    "(Intercept)": f"normal{INTERCEPT}",
    "x": f"normal(0, {SLOPE_SD})",
    "sd": f"normal(0, {GROUP_SD})",
    "cor": f"lkj({LKJ})",
}
SIGMA_PRIOR = {"sigma": f"gamma{SIGMA}"}


@dataclass(frozen=True)
class Configuration:
    family: str
    levels: int  # of g
    layout: str  # g is "nested" in h, or "crossed" with it
    form: str

    def __str__(self):
        return f"{self.family} {self.levels} {self.layout} {self.form}"


CONFIGURATIONS = [
    Configuration(family, levels, layout, form)
    for family, levels, layout, form in product(
        ["gaussian", "bernoulli", "poisson"],
        [4, 30],
        ["nested", "crossed"],
        ["integrated", "standardised"],
    )
    if form == "standardised" or (family, layout) == ("gaussian", "nested")
] + [Configuration("gaussian", 30, "crossed", "auto")]  # which integrates g out, given h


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


def draw_truth(family, data, rng):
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
    if family == "gaussian":
        truth["sigma"] = rng.gamma(SIGMA[0], 1 / SIGMA[1])
    return {name: np.asarray(value)[None] for name, value in truth.items()}


def response_model(family, data, draws):
    """scipy's distribution of the response, and its arguments as (draws, rows)."""
    g, h, x = (data[name].to_numpy() for name in "ghx")
    intercepts = draws["(Intercept)"][:, None] + draws["g"][:, g, 0] + draws["h"][:, h, 0]
    eta = intercepts + (draws["x"][:, None] + draws["g"][:, g, 1]) * x
    if family == "gaussian":
        return stats.norm, (eta, draws["sigma"][:, None])
    if family == "bernoulli":
        return stats.bernoulli, (special.expit(eta),)
    return stats.poisson, (np.exp(eta),)


def ranked_quantities(family, data, draws):
    """With the log likelihood, since a sampler that ignored the data would pass on the others."""
    model, arguments = response_model(family, data, draws)
    log_density = model.logpdf if family == "gaussian" else model.logpmf
    return {name: values for name, values in draws.items() if values.ndim == 1} | {
        "intercept of g 0": draws["g"][:, 0, 0],
        "slope of g 1": draws["g"][:, 1, 1],
        "intercept of h 0": draws["h"][:, 0, 0],
        "log likelihood": log_density(data.y.to_numpy(), *arguments).sum(axis=1),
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
    family = configuration.family
    rng = np.random.default_rng([seed, zlib.crc32(str(configuration).encode()), number])
    data = draw_design(configuration, rng)
    truth = draw_truth(family, data, rng)
    model, arguments = response_model(family, data, truth)
    data["y"] = np.ravel(model.rvs(*arguments, random_state=rng))
    with without_jacobian() if drop_jacobian else nullcontext():
        fit = lmer2stan.fit(
            FORMULA,
            data,
            family=family,
            priors=PRIORS | (SIGMA_PRIOR if family == "gaussian" else {}),
            form=configuration.form,
            chains=1,
            draws=KEPT * THINNING,
            cores=1,
            seed=int(rng.integers(2**32)),
            progress=False,
        )
    true, drawn = (ranked_quantities(family, data, each) for each in (truth, thinned_draws(fit)))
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
