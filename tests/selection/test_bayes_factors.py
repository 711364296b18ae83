"""Bayes factors against quadrature, and their errors against repetition."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from quadratures import Gaussian, default_prior, grouped, savage_dickey
from scipy import integrate, special, stats

import lmer2stan
from catalogue import CASES
from lmer2stan.runtime.analysis.bayes_factors.refitting import Refitter
from lmer2stan.runtime.analysis.bayes_factors.simple_effects import simple_effect
from lmer2stan.runtime.analysis.bayes_factors.variances import constrain, unconstrain

slow = pytest.mark.slow
NESTED, CROSSED = "y ~ x + z + (1 | g)", "y ~ x + z + (1 | g) + (1 | item)"


def fit(formula, table, seed=1, **options):
    return lmer2stan.fit(formula, table, seed=seed, progress=False, **options)


def assert_agrees(factor, expected, largest_error=0.0125):
    __tracebackhide__ = True
    assert factor.error <= largest_error
    assert abs(factor.log_bf10 - expected) < 4.5 * factor.error + 0.003  # the grid's own error


@pytest.mark.parametrize(
    ("effect", "sd", "about", "method"),
    [
        (0.8, 60, 0.01, "conditional density"),
        pytest.param(2.5, 5, 10, None, marks=slow),
        pytest.param(5, 5, 1e3, "bridge sampling", marks=slow),
        (11, 10, 1e6, "bridge sampling"),
    ],
)
def test_gaussian_factors_from_a_hundredth_to_a_million(effect, sd, about, method):
    table = grouped(effect)
    expected = Gaussian(table, ["g"]).log_bf10(stats.norm(0, sd))
    assert abs(expected - np.log(about)) < np.log(10)
    factor = fit(NESTED, table, priors={"x": f"normal(0, {sd})"}).bayes_factor("x")
    assert_agrees(factor, expected)
    assert factor.bf10 == pytest.approx(np.exp(factor.log_bf10)) == 1 / factor.bf01
    assert (factor.prior, factor.method) == (f"normal(0, {sd})", method or factor.method)


@slow
@pytest.mark.parametrize("form", ["integrated", "standardised", "direct"])
def test_the_default_prior_in_every_form(form):
    reference = Gaussian(table := grouped(4), ["g"])
    factor = fit(NESTED, table, form=form).bayes_factor("x", "default")
    assert_agrees(factor, reference.log_bf10())
    assert factor.prior == f"normal(0, {reference.default.std():.4g}) (default)"


@slow
@pytest.mark.parametrize("groups", [["g"], ["g", "item"]])
@pytest.mark.parametrize("effect", [0.8, 4])
def test_conditioning_on_zero_moves_the_other_priors(groups, effect):
    table = grouped(effect)
    reference = Gaussian(table, groups, others=[(0, -10, 30)])
    formula, priors = [NESTED, CROSSED][len(groups) - 1], {"(Intercept)": "normal(-10, 30)"}
    assert_agrees(
        fit(formula, table, priors=priors).bayes_factor("x", "default", 0.025),
        reference.log_bf10(),
        0.025,
    )


@slow
@pytest.mark.parametrize(("effect", "error"), [(0.8, 0.0125), (11, 0.04)])
def test_crossed_factors(effect, error):
    table = grouped(effect)
    expected = Gaussian(table, ["g", "item"]).log_bf10(stats.norm(0, 10))
    assert_agrees(fit(CROSSED, table).bayes_factor("x", "normal(0, 10)", error), expected, error)


@slow
@pytest.mark.parametrize(("groups", "error"), [(["g"], 0.0125), (["g", "item"], 0.03)])
def test_a_list_of_priors_gives_the_table_and_the_plot(groups, error):
    priors = {
        "normal(1, 0.5)": stats.norm(1, 0.5),
        "cauchy(0, 0.7)": stats.cauchy(0, 0.7),
        "double_exponential(0, 2)": stats.laplace(0, 2),
        "exponential(0.5)": stats.expon(0, 2),
        "gamma(3, 2)": stats.gamma(3, 0, 0.5),
        "uniform(-1, 2)": stats.uniform(-1, 3),
    }
    reference = Gaussian(table := grouped(2.5), groups)
    flat = fit([NESTED, CROSSED][len(groups) - 1], table, priors={"x": "flat"})
    found = flat.bayes_factor("x", priors=list(priors), max_error=error)
    for factor, prior in zip(found.factors, priors.values(), strict=True):
        assert_agrees(factor, reference.log_bf10(prior), error)
    assert list(found.table.index) == list(priors)
    assert list(found.table["bf10"]) == [factor.bf10 for factor in found.factors]
    (axes,) = found.plot().axes
    assert [label.get_text() for label in axes.get_yticklabels()] == list(priors)
    assert 10 ** np.array(axes.lines[0].get_xdata(), float) == pytest.approx(found.table["bf10"])


@slow
@pytest.mark.parametrize(("effect", "link"), [(0, "logit"), (2, "logit"), (2, "probit")])
def test_binary_responses(effect, link):
    rng, x = np.random.default_rng(3), np.arange(20) % 2 - 0.5
    inverse = special.expit if link == "logit" else special.ndtr
    hits = rng.binomial(8, inverse(0.3 + effect * x + rng.normal(0, 0.7, 20)))
    table = pd.DataFrame({"g": np.arange(20), "x": x}).loc[np.repeat(np.arange(20), 8)]
    table["y"] = (np.arange(8) < hits[:, None]).ravel().astype(int)
    eta = np.linspace(-40, 40, 1601)
    counts = inverse(eta) ** hits[:, None] * inverse(-eta) ** (8 - hits[:, None])
    log_sds = np.linspace(-6, 2.5, 40)

    def log_joint(slope, intercept, log_sd):
        total = stats.cauchy.logpdf(slope, 0, 2.5) + stats.cauchy.logpdf(intercept, 0, 2.5)
        total += stats.norm.logpdf(np.exp(log_sd), 0, 2) + log_sd
        for side in (-0.5, 0.5):
            means = intercept[:, 0] + slope * side
            each = [[np.interp(means, eta, own) for own in by_sd] for by_sd in smoothed]
            total += np.log(each)[:, x == side].sum(axis=1).T
        return total

    kernels = stats.norm.pdf(eta, 0, np.exp(log_sds)[:, None])
    smoothed = [[np.convolve(c, k / k.sum(), "same") + 1e-300 for c in counts] for k in kernels]
    grids = np.linspace(-4, 10, 57), np.linspace(-4, 4, 65), log_sds
    expected = savage_dickey(stats.cauchy.logpdf(0, 0, 2.5), log_joint, *grids)
    priors = {"fixed": "cauchy(0, 2.5)", "sd": "normal(0, 2)"}
    found = fit("y ~ x + (1 | g)", table, family="binomial", link=link, priors=priors)
    assert_agrees(found.bayes_factor("x", max_error=0.04), expected, 0.04)


@slow
def test_a_default_prior_that_moves_with_a_heavy_tailed_one():
    rng = np.random.default_rng(4)
    x = rng.normal(3, 1, 40)
    y = rng.poisson(np.exp(0.2 + 0.3 * x))
    X = np.column_stack([np.ones(40), x])
    mean, covariance = default_prior(X, np.log((y.sum() + 0.5) / 40), 1)
    pull = covariance[0, 1] / covariance[0, 0]
    sd = np.sqrt(covariance[1, 1] - pull * covariance[0, 1])

    def log_prior(slope, intercept):
        given = stats.norm.logpdf(slope, pull * (intercept - mean[0]), sd)
        return given + stats.cauchy.logpdf(intercept, -3, 5)

    def log_joint(slope, intercept):
        means = np.exp(intercept[:, None] + slope * x)
        return log_prior(slope, intercept) + stats.poisson.logpmf(y, means).sum(axis=1)

    at_zero = np.log(integrate.quad(lambda b: np.exp(log_prior(0, b)), -50, 50)[0])
    grids = np.linspace(-0.5, 1, 151), np.linspace(-3, 3, 301)
    priors = {"(Intercept)": "cauchy(-3, 5)"}
    found = fit("y ~ x", {"x": x, "y": y}, family="poisson", priors=priors)
    found = found.bayes_factor("x", "default")
    assert_agrees(found, savage_dickey(at_zero, log_joint, *grids), 0.03)
    assert "(Intercept)" in found.prior


@slow
def test_thresholds_move_with_the_coefficient():
    rng = np.random.default_rng(5)
    x = 4 + np.arange(60) % 2
    y = np.digitize(1.2 * (x - 4.5) + rng.logistic(size=60), [-1, 1])
    counts = np.bincount(y) + 0.5
    centres = special.logit(counts.cumsum()[:2] / counts.sum())
    prior = stats.norm(0, 2.5 / x.std())

    def log_joint(slope, first, gap):
        total = prior.logpdf(slope) + stats.norm.logpdf(first, centres[0], 2.5)
        total += stats.norm.logpdf(first + gap, centres[1], 2.5)
        cuts = [-np.inf, first, first + gap, np.inf]
        for eta, k in zip(slope * (x - x.mean()), y, strict=True):
            total += np.log(special.expit(cuts[k + 1] - eta) - special.expit(cuts[k] - eta))
        return total

    grids = np.linspace(-3, 5, 41), np.linspace(-4, 2, 41), np.linspace(0.3, 5, 41)
    found = fit("y ~ x", {"x": x, "y": y + 1}, family="cumulative").bayes_factor("x", "default")
    assert_agrees(found, savage_dickey(prior.logpdf(0), log_joint, *grids), 0.03)


@slow
@pytest.mark.parametrize("case", ["student", "nested_thrice"])
def test_the_factor_agrees_with_the_share_of_draws_near_zero(case):
    """Under a prior this narrow zero lies in the bulk, where draws can simply be counted."""
    found = CASES[case].fit(priors={"x": "normal(0, 0.02)"}, draws=2500, progress=False)
    draws, width = found.draws("x"), 0.004
    share = np.mean(np.abs(draws) < width)
    counted = stats.norm.pdf(0, 0, 0.02) / (share / (2 * width))
    tolerance = 4.5 * np.sqrt(1.5 / (share * draws.size))
    assert found.bayes_factor("x").log_bf10 == pytest.approx(np.log(counted), abs=tolerance)


@slow
@pytest.mark.parametrize(("formula", "effect"), [(NESTED, 0.8), (NESTED, 6), (CROSSED, 5)])
def test_the_error_is_the_spread_over_seeds(formula, effect):
    table, n = grouped(effect), 14
    found = [fit(formula, table, seed).bayes_factor("x", "default", 0.1) for seed in range(n)]
    logs, errors = np.array([[factor.log_bf10, factor.error] for factor in found]).T
    ratio = logs.var(ddof=1) / np.mean(errors**2) * (n - 1)
    assert stats.chi2.ppf(1e-5, n - 1) < ratio < stats.chi2.isf(1e-5, n - 1)


@slow
def test_the_variances_prior_is_the_one_that_stan_samples():
    """Stein's identity: under a density p, the mean of (x - c) d log p / dx is -1."""
    formula = (
        "y ~ x + (x + a | subj) + cs(0 + f | item) + ar1(0 + factor(time) | school) + (a | class)"
        "+ diag(0 + f | pupil, hom = TRUE)"
    )
    priors = {"cor|class": "normal(0.3, 0.4)", "sd|class": "gamma(3, 1)", "sigma": "normal(0, 2)"}
    drawn = fit(formula, CASES["scalar"].data, priors=priors, prior_only=True, draws=500)
    problem, posterior = drawn.job.problem, drawn.posterior
    factors = {term.stem: posterior.factor(term) for term in problem.model.terms}
    points = unconstrain(posterior)
    for stem, factor in constrain(problem, points)[1].items():
        assert np.allclose(factor, factors[stem])
    for step, centred in zip(1e-5 * np.eye(points.shape[1]), (points - points.mean(0)).T, strict=1):
        slope = (constrain(problem, points + step)[2] - constrain(problem, points - step)[2]) / 2e-5
        for values in (slope, centred * slope + 1):
            assert abs(values.mean()) < 4.5 * values.std() / np.sqrt(len(values) / 3)


@slow
def test_the_other_engine(cmdstan):
    factor = fit(NESTED, table := grouped(5), engine="cmdstan").bayes_factor("x", "default")
    assert_agrees(factor, Gaussian(table, ["g"]).log_bf10())


@cache
def small_fit(**priors):
    return fit(NESTED, grouped(3), priors=priors, draws=50)


def test_a_short_fit_is_sampled_again_and_the_result_repeats():
    factor = small_fit().bayes_factor("x", "default")
    assert_agrees(factor, Gaussian(grouped(3), ["g"]).log_bf10())
    assert factor == small_fit().bayes_factor("x", "default")
    assert f"BF10 = {factor.bf10:.3g}" in repr(factor)
    assert factor.ok
    assert "The fit failed its checks, so this comes from new draws" in repr(factor)


def test_default_replaces_a_stated_prior_and_can_stand_in_a_list():
    reference = Gaussian(grouped(3), ["g"])
    found = small_fit(x="normal(0, 1)").bayes_factor("x", ["default", "normal(0, 1)"])
    assert_agrees(found.factors[0], reference.log_bf10())
    assert_agrees(found.factors[1], reference.log_bf10(stats.norm(0, 1)))


@pytest.mark.parametrize(
    ("right", "coding", "name", "place"),
    [
        ("x * f", "contr.treatment", "x", "where f is 'hi'"),
        ("x * f", "contr.sum", "x", "averaged equally over the levels of f"),
        ("x * f", "contr.poly", "x", "averaged equally over the levels of f"),
        ("x * f", "contr.treatment", "fmid", "where x is 0"),
        ("0 + f + f:x", "contr.treatment", "flo", "where x is 0"),
        ("x * z * f", "contr.treatment", "x", "where z is 0 and where f is 'hi'"),
        ("x * z * f", "contr.treatment", "x:z", "where f is 'hi'"),
        (
            "f + x * poly(z, 2)",
            "contr.sum",
            "x",
            "where the model's columns for poly(z, 2) are all 0",
        ),
        ("x * f + z", "contr.treatment", "z", None),
        ("x * f", "contr.treatment", "x:flo", None),
    ],
)
def test_which_simple_effect_is_tested(right, coding, name, place):
    design = lmer2stan.design(f"y ~ {right}", CASES["scalar"].data, contrasts={"f": coding})
    said = simple_effect(design.coding.fixed, list(design.X).index(name))
    assert [text.partition("only the effect ")[2] for text in said] == (
        [f"{place}."] if place else []
    )


def test_the_factor_and_the_table_name_the_simple_effect():
    found = fit("y ~ x * z + (1 | g)", grouped(0), priors={"x": "normal(0, 1)"})
    sentence = "With x:z in the model, this tests only the effect where z is 0."
    assert sentence in repr(found.bayes_factor("x"))
    assert sentence in repr(found.bayes_factor("x", ["normal(0, 1)"]).table)


@pytest.mark.parametrize(
    ("priors", "arguments", "message"),
    [
        ({"fixed": "flat"}, ["x"], "flat prior on 'x'"),
        ({}, ["x", ["normal(0, 1)", "flat"]], "flat prior on 'x'"),
        ({"(Intercept)": "flat"}, ["x", "default"], r"moves with \(Intercept\)"),
        ({}, ["x"], "you stated none"),
        ({"z": "normal(0, 1)"}, ["x"], "you stated none"),
        ({}, ["X"], "Did you mean 'x'"),
        ({}, ["sigma"], "one fixed coefficient"),
        ({}, ["x", []], "lists priors"),
        ({}, ["x", {"x": "normal(0, 1)"}], "lists priors"),
        ({}, ["x", ["lkj(2)"]], "for correlations"),
        ({}, ["x", None, 5], "max_error"),
    ],
)
def test_refusals(priors, arguments, message):
    with pytest.raises(lmer2stan.Error, match=message):
        small_fit(**priors).bayes_factor(*arguments)


def test_refusals_of_whole_fits():
    with pytest.raises(lmer2stan.OptionError, match="needs the data"):
        fit(NESTED, grouped(0), prior_only=True, draws=10).bayes_factor("x")
    ordinal = CASES["cumulative"].fit(priors={"2|3": "normal(0, 1)"}, draws=10, progress=False)
    with pytest.raises(lmer2stan.PriorError, match="only some thresholds"):
        ordinal.bayes_factor("x", "default")


def test_a_flat_intercept_does_not_flatten_a_centred_predictor():
    table = grouped(1).eval("x = x - 0.5")
    factor = fit("y ~ x + (1 | g)", table, priors={"(Intercept)": "flat"})
    factor = factor.bayes_factor("x", "default")
    assert factor.prior == f"normal(0, {2.5 * table['y'].std() / 0.5:.4g}) (default)"


def test_a_fit_made_on_an_engine_that_is_missing_here_is_refitted_on_the_default(monkeypatch):
    here = fit(NESTED, grouped(0.8))
    elsewhere = replace(here, settings=replace(here.settings, engine="cmdstan"))
    monkeypatch.setitem(sys.modules, "cmdstanpy", None)
    refitted = Refitter(elsewhere.settings, np.random.default_rng(1)).fit(here.job, 1000)
    assert refitted.settings.engine == here.settings.engine
