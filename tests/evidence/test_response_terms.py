"""brms's weights(), se(), cens() and trunc(), against scipy's distributions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmer2stan
from catalogue import simulated
from evaluating import Evaluator, jacobian
from lmer2stan.api import make_job
from lmer2stan.runtime.fitting.packing.data import pack
from lmer2stan.runtime.fitting.sampling.space import Space
from lmer2stan.runtime.maths.families.lookup import law_of
from lmer2stan.runtime.maths.families.truncated import Truncated
from lmer2stan.transpiler import FAMILIES, compile_model, find_family

# Each family has a column, and its distribution at a linear predictor, parameters and trials.
REFERENCES = {
    "gaussian": ("y", lambda eta, p, n: stats.norm(eta, p["sigma"])),
    "student": ("y", lambda eta, p, n: stats.t(p["nu"], eta, p["sigma"])),
    "lognormal": ("rt", lambda eta, p, n: stats.lognorm(p["sigma"], scale=np.exp(eta))),
    "gamma": ("rt", lambda eta, p, n: stats.gamma(p["shape"], scale=np.exp(eta) / p["shape"])),
    "inverse_gaussian": (
        "rt",
        lambda eta, p, n: stats.invgauss(np.exp(eta) / p["shape"], scale=p["shape"]),
    ),
    "weibull": (
        "rt",
        lambda eta, p, n: stats.weibull_min(
            p["shape"], scale=np.exp(eta) / special.gamma(1 + 1 / p["shape"])
        ),
    ),
    "poisson": ("count", lambda eta, p, n: stats.poisson(np.exp(eta))),
    "negative_binomial": (
        "count",
        lambda eta, p, n: stats.nbinom(p["shape"], p["shape"] / (p["shape"] + np.exp(eta))),
    ),
    "binomial": ("k", lambda eta, p, n: stats.binom(n, special.expit(eta))),
    "beta": ("share", lambda eta, p, n: stats.beta(*p["phi"] * special.expit([eta, -eta]))),
    "shifted_lognormal": ("rt", lambda eta, p, n: stats.lognorm(p["sigma"], p["ndt"], np.exp(eta))),
    "exgaussian": (
        "y",
        lambda eta, p, n: stats.exponnorm(p["beta"] / p["sigma"], eta - p["beta"], p["sigma"]),
    ),
}
VALUES = {
    "sigma": 0.6,
    "nu": 5.0,
    "shape": 2.5,
    "phi": 7.0,
    "ndt": 0.4,
    "beta": 0.9,
    "zi": 0.2,
    "hu": 0.2,
}


class WithZeros:
    """A distribution that is another, times `share`, above 0. The rest of its mass is at 0."""

    def __init__(self, base, share):
        self.base, self.share, self.support = base, share, base.support

    def sf(self, y):
        return np.where(y < 0, 1, self.share * self.base.sf(y))

    def cdf(self, y):
        return 1 - self.sf(y)

    def ppf(self, shares):
        return self.base.isf(np.minimum((1 - np.array(shares)) / self.share, 0.99))

    def expect(self, lb, ub, conditional):
        above = self.base.expect(lb=lb, ub=ub) * self.share
        return above / (self.cdf(ub) - (self.cdf(lb - is_count(self.base)) if lb > 0 else 0))


def is_count(law):
    return hasattr(getattr(law, "base", law), "pmf")


def log_density(law, y):
    if isinstance(law, WithZeros):
        return np.where(y == 0, np.log(law.cdf(0)), np.log(law.share) + log_density(law.base, y))
    return law.logpmf(y) if is_count(law) else law.logpdf(y)


def with_zeros(family, chance):
    column, base_at = REFERENCES[family]

    def law(eta, p, n):
        base = base_at(eta, p, n)
        return WithZeros(base, (1 - p[chance]) / (base.sf(0) if chance == "hu" else 1))

    return column, law


REFERENCES |= {
    f"{prefix}_{family.replace('ative_', '')}": with_zeros(family, chance)
    for prefix, chance, families in [
        ("zero_inflated", "zi", ["poisson", "negative_binomial", "binomial", "beta"]),
        ("hurdle", "hu", ["poisson", "negative_binomial", "gamma", "lognormal"]),
    ]
    for family in families
}


def test_every_family_with_tails_has_a_reference():
    assert set(REFERENCES) == {name for name in FAMILIES if find_family(name).has_tails}


def with_ranges(family):
    """The rows take every code of censoring in turn, and every kind of bounds that suits it."""
    table = simulated().iloc[:96].copy()
    table["share"] = special.expit(table["y"] / 10 - 1)
    y, row = table[REFERENCES[family][0]], np.arange(96)
    step = 1 if find_family(family).support.is_discrete else 0.1 * y.min()
    table["n"] += 5
    table["r"], table["end"], table["c"] = y, y + 2 * step, row % 4 - 1
    table["lb"] = np.where((row // 4 % 2 == 0) & (table["c"] != -1), y - step, -np.inf)
    if find_family(family).point_masses:
        table["r"] = y.mask((row % 16 == 13), 0)
        table["lb"] = table["lb"].where(table["lb"] > 0, -np.inf)
    table["ub"] = np.where((row // 8 % 2 == 0) & (table["c"] != 1), y + 3 * step, np.inf)
    return table


def expected(law, table, terms):
    y, is_discrete = table["r"], is_count(law)
    each = log_density(law, y)
    if "cens" in terms:
        inside = np.log(
            np.maximum(law.cdf(table["end"]) - law.cdf(y), law.sf(y) - law.sf(table["end"]))
        )
        each = np.choose(table["c"] + 1, [np.log(law.cdf(y)), each, np.log(law.sf(y)), inside])
    if "trunc" in terms:
        each = each - np.log(law.cdf(table["ub"]) - law.cdf(table["lb"] - is_discrete))
    return each * table["w"].to_numpy() if "weights" in terms else each


def check_likelihood(family, terms):
    table = with_ranges(family)
    left = f"r | {'trials(n) + ' if REFERENCES[family][0] == 'k' else ''}{terms}"
    options = {"family": family, "form": "direct"}
    job = make_job(lmer2stan.design(f"{left} ~ a + x", table, **options), options)
    programs = (
        compile_model(replace(job.problem.model, prior_only=prior_only), job.plan, True)
        for prior_only in (False, True)
    )
    whole, prior = (Evaluator(p.code, pack(p, job.problem, None)) for p in programs)
    point = Space(job.program.compiled.parameters, job.problem, job.pilot).centre
    at = whole.outputs(point)
    eta = job.problem.design.X.to_numpy() @ at["beta"]
    at = {own.name: at[own.variable] for own in job.problem.model.auxiliary}
    values = dict(at)
    if "se(" in terms:
        assert ("sigma" in at) == ("sigma" in terms)
        values["sigma"] = np.sqrt(at.get("sigma", 0) ** 2 + table["w"].to_numpy() ** 2)
    wanted = expected(REFERENCES[family][1](eta, values, table["n"]), table, terms)
    observed = job.problem.observed
    assert observed.log_kernel(eta, at) + observed.log_constant() == pytest.approx(wanted, abs=1e-7)
    assert whole.density(point) - prior.density(point) == pytest.approx(wanted.sum(), rel=1e-8)
    slopes = jacobian(lambda p: np.array([whole.density(p)]), point)[0]
    assert whole.gradient(point) == pytest.approx(slopes, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("family", REFERENCES)
def test_censored_and_truncated_likelihood(family):
    check_likelihood(family, "cens(c, end) + trunc(lb = lb, ub = ub)")


@pytest.mark.parametrize(
    ("family", "terms"),
    [
        ("gaussian", "se(w)"),
        ("gaussian", "weights(w)"),
        ("gaussian", "weights(w) + se(w) + cens(c, end)"),
        ("student", "se(w, sigma = TRUE) + trunc(lb, ub)"),
        ("lognormal", "trunc(lb, ub) + weights(w)"),
        ("gamma", "weights(w)"),
        ("binomial", "weights(w)"),
        ("poisson", "cens(c, end) + weights(w)"),
    ],
)
def test_likelihood_with_other_terms(family, terms):
    check_likelihood(family, terms)


@pytest.mark.parametrize("family", REFERENCES)
@pytest.mark.parametrize("shares", [(0.3, 1), (0, 0.6), (0.1, 0.8), (1 - 1e-4, 1), (0, 1e-3)])
def test_truncated_means_and_draws(family, shares):
    trials, size = 12.0 if REFERENCES[family][0] == "k" else 1.0, 4000
    eta = 2.2 if REFERENCES[family][0] == "count" else -0.3
    reference = REFERENCES[family][1](eta, VALUES, int(trials))
    low, high = np.where(np.isin(shares, [0, 1]), [-np.inf, np.inf], reference.ppf(shares))
    is_discrete = is_count(reference)
    low = -np.inf if is_discrete and low == 0 else low - is_discrete
    law = law_of(find_family(family), VALUES, trials=trials)
    truncated = Truncated(law, np.array([low]), np.array([high]))
    bottom, top = reference.support()
    ends = {"lb": max(low + is_discrete, bottom), "ub": min(high, top, 400 if is_discrete else top)}
    mean = reference.expect(conditional=True, **ends)
    assert trials * truncated.mean(np.array([eta])) == pytest.approx(mean, rel=1e-5)
    drawn = np.sort(truncated.draw(np.random.default_rng(1), np.full((size, 1), eta))[:, 0])
    assert low < drawn[0] and drawn[-1] <= high
    cdf = (reference.sf(low) - reference.sf(drawn)) / (reference.sf(low) - reference.sf(high))
    # Kolmogorov's statistic passes 2.7 / sqrt(n) with a chance of 1e-6.
    assert np.abs(np.searchsorted(drawn, drawn, "right") / size - cdf).max() < 2.7 / size**0.5


@pytest.mark.parametrize(
    ("family", "eta", "y", "side"),
    [
        ("poisson", -6, 200, "above"),
        ("poisson", 7, 3, "below"),
        ("negative_binomial", -6, 200, "above"),
        ("binomial", 70, 1, "below"),
    ],
)
def test_tails_beyond_the_smallest_number(family, eta, y, side):
    counts = np.arange(y + 1) if side == "below" else np.arange(y + 1, y + 200)
    law, at = law_of(find_family(family), VALUES, trials=20.0), np.array([float(eta)])
    wanted = special.logsumexp(law.log_density(counts.astype(float), at))
    assert wanted < -750
    assert getattr(law.log_tails(np.array([float(y)]), at), side) == pytest.approx(wanted, rel=1e-9)


def test_every_coding_of_censoring_says_the_same():
    table = with_ranges("gaussian")
    table["end"] = table["end"].where(table["c"] == 2)
    table["word"] = table["c"].map({-1: "left", 0: "none", 1: "right", 2: "interval"})
    table["short"], table["factor"] = table["word"].str[0], pd.Categorical(table["c"])
    table["flag"], table["right"] = table["c"] == 1, (table["c"] == 1).astype(int)

    def ranges(arguments):
        terms = lmer2stan.design(f"r | cens({arguments}) ~ x", table).terms
        return terms.low.tolist(), terms.high.tolist()

    assert ranges("c, end") == ranges("word, end") == ranges("short, end") == ranges("factor, end")
    assert ranges("right") == ranges("flag") == ranges("c == 1") == ranges("1 - (c != 1)")


@pytest.mark.parametrize(
    ("left", "options", "message"),
    [
        ("y | se(s - 2)", {}, "-1 in row 2.*not negative"),
        ("y | se(s - 1)", {}, "0 in row 2.*above 0"),
        ("y | weights(s - 2)", {}, "-1 in row 2.*not negative"),
        ("y | weights(0 * s)", {}, "0 in every row"),
        ("y | trunc(lb = 2)", {}, "1 in row 1.*outside the bounds"),
        ("y | trunc(ub = 3)", {"family": "poisson"}, "4 in row 4.*outside the bounds"),
        ("y | trunc(lb = 0.5)", {"family": "poisson"}, "whole number"),
        ("y | trunc(lb = 0, ub = s - 1)", {}, "row 2.*below the upper"),
        ("y | cens(s)", {}, "3 in row 1.*left, none, right"),
        ("y | cens(word)", {}, "'dead' in row 3"),
        ("y | cens(c)", {}, "row 3.*needs an end"),
        ("y | cens(c, s)", {}, "2 in row 3.*above its start"),
        ("y | cens(c == 1) + trunc(ub = 9)", {}, "row 2.*interval that ends at the bound"),
        ("y | trials(4) + cens(1)", {"family": "binomial"}, "row 4.*no values beyond"),
        ("y | cens(c == 1)", {"family": "cumulative"}, r"cens\(\) is not available"),
        ("y | se(s)", {"family": "lognormal"}, "gaussian or the student"),
        ("y | weights(s) + cens(0) + trunc(lb = 0)", {}, "no likelihood"),
        ("y | trunc(lb = 0)", {"family": "hurdle_gamma"}, "Leave that bound out"),
        ("y | weights(s)", {"weights": "s"}, "Keep one"),
        ("y | se(s)", {"weights": "s"}, "Keep one"),
        ("y | cens(c == 1)", {"priors": {"sigma": "flat"}}, "cannot be shown"),
        ("y | trunc(lb = 0)", {"priors": {"fixed": "flat"}}, "cannot be shown"),
        ("y | se(s)", {"form": "integrated"}, "integrated"),
    ],
)
def test_refusals(left, options, message):
    table = {"y": [1, 2, 3, 4], "s": [3, 1, 2, 2], "c": [0, 1, 2, 0]}
    table["word"] = ["none", "right", "dead", "none"]
    with pytest.raises(lmer2stan.Error, match=message):
        lmer2stan.transpile(f"{left} ~ 1", pd.DataFrame(table), **options)
