"""Cross-validation against closed forms, scipy's densities, quadrature and ArviZ."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmer2stan
from catalogue import CASES, simulated
from lmer2stan.runtime.selection import leaving_out
from lmer2stan.runtime.selection.collapsed import drawn_factors
from lmer2stan.runtime.selection.integration import Sets
from lmer2stan.runtime.selection.psis import leave_out

slow = pytest.mark.slow


def fit(formula, table=None, **options):
    table = simulated() if table is None else table
    return lmer2stan.fit(formula, table, **{"seed": 1, "progress": False} | options)


@cache
def cached_fit(formula, **options):
    return fit(formula, draws=250, **options)


@slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_smoothing_agrees_with_arviz():
    import arviz

    logs = np.random.default_rng(0).standard_t([[3], [5], [10], [100]], (4, 4000))
    weights, k = arviz.psislw(logs.copy())
    elpd = special.logsumexp(weights - logs, axis=1)
    expected = np.column_stack([elpd, special.logsumexp(-logs, 1, 1 / 4000) - elpd, k])
    assert np.allclose(leave_out(-logs), expected, rtol=0, atol=1e-8)


def test_weights_without_a_tail_are_reliable_and_one_huge_weight_is_not():
    elpd, _, k = leave_out(np.array([np.full(1000, -2.0), -1e4 * np.eye(1000)[0]])).T
    assert np.allclose(elpd, [-2, np.log(1000) - 1e4])
    assert k[0] < 0 < 1 < k[1]


def known_variances(groups, **options):
    """A fit whose priors all but fix the variances, and the covariance of its response."""
    table = simulated()
    priors = {"fixed": "normal(0, 10)", "sigma": "normal(3, 0.01)", "sd": "normal(1.5, 0.01)"}
    terms = " + ".join(f"({columns} || {group})" for group, columns in groups.items())
    found = fit(f"y ~ x + {terms}", priors=priors, weights="w", offset="z", **options)
    x = table["x"].to_numpy()
    covariance = np.diag(found.draws("sigma").mean() ** 2 / table["w"]) + 100 * (1 + np.outer(x, x))
    for group, columns in groups.items():
        same = np.equal.outer(*[table[group].to_numpy()] * 2)
        covariance += 1.5**2 * same * (1 + np.outer(x, x) * (columns == "x"))
    return found, covariance


def exactly_left_out(covariance, unit):
    precision, table = np.linalg.inv(covariance), simulated()
    scores = precision @ (table["y"] - table["z"])
    found = []
    for rows in (np.flatnonzero(unit == value) for value in np.unique(unit)):
        spread = np.linalg.inv(precision[np.ix_(rows, rows)])
        found.append(stats.multivariate_normal(cov=spread).logpdf(spread @ scores[rows]))
    return np.array(found)


@pytest.mark.parametrize(
    ("groups", "by", "form"),
    [
        ({"pupil": "x"}, None, "auto"),
        pytest.param({"subj": "x", "item": "1"}, "subj", "auto", marks=slow),
        pytest.param({"pupil": "1"}, "pupil", "direct", marks=slow),
        pytest.param({"pupil": "x", "class": "x", "school": "1"}, "pupil", "auto", marks=slow),
        ({"pupil": "x", "class": "x", "school": "1"}, "class", "auto"),
        pytest.param({"pupil": "x"}, simulated()["class"], "auto", marks=slow),
    ],
)
def test_against_exact_leaving_out(groups, by, form):
    found, covariance = known_variances(groups, form=form)
    result = found.loo(by)
    unit = np.arange(288) if by is None else simulated()[by] if isinstance(by, str) else by
    pointwise = result.pointwise.rename(index=int).sort_index()
    # The weights' relative variance is about exp(p_loo) - 1; a third of the draws count.
    errors = np.sqrt(np.expm1(2 * pointwise["p_loo"].abs()) * 3 / 4000)
    misses = pointwise["elpd"] - exactly_left_out(covariance, unit)
    assert (misses.abs() < 4.5 * errors + 0.01).all()
    assert abs(misses.sum()) < 4.5 * np.linalg.norm(errors) * 2  # The units share their draws.
    assert result.se == pytest.approx(pointwise["elpd"].std() * len(pointwise) ** 0.5)


def densities(name, mean, parameters):
    table = simulated()
    w, (y, rt, count) = table["w"].to_numpy(), table[["y", "rt", "count"]].to_numpy().T
    sd, shape = parameters.get("sigma", 1) / np.sqrt(w), parameters.get("shape")
    match name:
        case "gaussian":
            return stats.norm.logpdf(y, mean, sd)
        case "lognormal":
            return stats.lognorm.logpdf(rt, sd, scale=np.exp(mean))
        case "student":
            return stats.t.logpdf(y, parameters["nu"], mean, sd)
        case "binomial":
            return stats.binom.logpmf(table["k"], table["n"], special.expit(mean))
        case "poisson":
            return w * stats.poisson.logpmf(count, np.exp(mean))
        case "negative_binomial":
            return w * stats.nbinom.logpmf(count, shape, shape / (shape + np.exp(mean)))
        case "gamma":
            return stats.gamma.logpdf(rt, shape * w, scale=np.exp(mean) / (shape * w))
        case "inverse_gaussian":
            return stats.invgauss.logpdf(rt, np.exp(mean) / (shape * w), scale=shape * w)
    cuts = np.array([-np.inf, *parameters["thresholds"], np.inf])
    rating = table["rating"].to_numpy()
    return w * np.log(special.expit(cuts[rating] - mean) - special.expit(cuts[rating - 1] - mean))


RESPONSES = {
    "gaussian": "y",
    "lognormal": "rt",
    "student": "y",
    "binomial": "cbind(k, n - k)",
    "poisson": "count",
    "negative_binomial": "count",
    "gamma": "rt",
    "inverse_gaussian": "rt",
    "cumulative": "rating",
}


@slow
@pytest.mark.parametrize("family", RESPONSES)
def test_every_family_by_row_and_by_group(family):
    weights = None if family == "binomial" else "w"
    found = fit(f"{RESPONSES[family]} ~ x + (1 | pupil)", family=family, weights=weights, draws=25)
    table, posterior = simulated(), found.posterior
    fixed = posterior.beta @ found.design.X.to_numpy().T
    each = [{k: v[s].squeeze() for k, v in posterior.auxiliary.items()} for s in range(100)]
    eta = found.predict_draws(kind="link")
    by_row = np.array([densities(family, *pair) for pair in zip(eta, each, strict=True)])
    # elpd + p_loo is the log of the mean likelihood, in which no smoothing has a part.
    rows = found.loo().pointwise
    assert np.allclose(rows["elpd"] + rows["p_loo"], special.logsumexp(by_row, 0, 1 / 100))

    v, members = np.linspace(-8, 8, 161)[:, None], pd.get_dummies(table["pupil"]).to_numpy()
    sds = found.draws("`sd_(Intercept)|pupil`").ravel()
    by_group = [
        special.logsumexp(
            densities(family, mean + sd * v, own) @ members, 0, stats.norm.pdf(v) / 10
        )
        for mean, sd, own in zip(fixed, sds, each, strict=True)
    ]
    groups = found.loo("pupil").pointwise
    expected = special.logsumexp(by_group, 0, 1 / 100)
    assert np.allclose(groups["elpd"] + groups["p_loo"], expected, rtol=0, atol=0.005)


@slow
def test_quadrature_of_a_correlated_block_agrees_with_the_exact_integral():
    found = fit("y ~ x + (z | subj) + (0 + x | subj) + (1 | item)", draws=25, weights="w")
    (block,), unit = found.job.problem.nests[0], simulated()["subj"].to_numpy()
    given = found, drawn_factors(found), found.effects.reader(), (block,)
    sets, draws = Sets(*given, np.arange(288), unit, np.ones(288)), np.arange(100)
    assert np.allclose(sets._by_nodes(draws, 3), sets._exact(draws), rtol=0, atol=1e-4)


@slow
def test_rows_with_an_effect_of_their_own_are_mended():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"row": range(80), "y": rng.poisson(np.exp(rng.normal(3, 1, 80)))})
    priors = {"fixed": "normal(3, 0.001)", "sd": "normal(1, 0.005)"}
    result = fit("y ~ (1 | row)", table, family="poisson", priors=priors).loo()
    eta = np.linspace(-3, 9, 2401)[:, None]
    exact = np.log(stats.norm.pdf(eta.T, 3) @ stats.poisson.pmf(table["y"], np.exp(eta)) / 200)
    assert result.ok
    assert np.allclose(result.pointwise["elpd"], exact[0], atol=0.01)


def test_groups_that_hold_no_level_sum_their_rows(monkeypatch):
    monkeypatch.setattr(leaving_out, "_MOST_SUMS", 3000)  # three of the seven in a pass
    found, folds = cached_fit("y ~ x + (1 | subj)"), np.arange(288) % 7
    sigma = found.draws("sigma").reshape(-1, 1)
    by_row = stats.norm.logpdf(simulated()["y"], found.predict_draws(), sigma)
    expected = special.logsumexp(by_row @ np.eye(7)[folds], 0, 1 / 1000)
    groups = found.loo(folds).pointwise
    assert np.allclose(groups["elpd"] + groups["p_loo"], expected, rtol=0, atol=1e-8)


def test_an_outlier_is_named():
    table = simulated().head(30).copy()
    table.loc[0, "x"], table.loc[7, ["x", "y"]] = np.nan, [8, -100]
    result = fit("y ~ x", table).loo()
    assert not result.ok
    assert list(result.unreliable.index) == [7]
    assert "highest for 7 (" in " ".join(repr(result).split())


def test_the_comparison_table():
    fits = {"pooled": cached_fit("y ~ x"), "mixed": cached_fit("y ~ x + (1 | subj)")}
    table = lmer2stan.compare_loo(fits | {"pooled": fits["pooled"].loo()})
    differences = fits["pooled"].loo().pointwise["elpd"] - fits["mixed"].loo().pointwise["elpd"]
    assert list(table.index) == ["mixed", "pooled"]
    assert list(table["elpd_diff"]) == pytest.approx([0, differences.sum()])
    assert list(table["se_diff"]) == pytest.approx([0, differences.std() * 288**0.5])
    by_group = lmer2stan.compare_loo(fits, by=simulated()["subj"])
    assert by_group.loc["mixed", "elpd"] == pytest.approx(fits["mixed"].loo("subj").elpd)


@pytest.mark.parametrize("by", [None, "subj"])
def test_a_logged_response_is_put_on_the_scale_of_the_unlogged(by):
    fits = {
        "logged": cached_fit("log(rt) ~ x + (1 | subj)"),
        "lognormal": cached_fit("rt ~ x + (1 | subj)", family="lognormal"),
    }
    table = lmer2stan.compare_loo(fits, by)
    assert table["elpd_diff"].min() > -2  # One model, so only Monte Carlo error is left.
    assert table.loc["lognormal", "elpd"] == pytest.approx(fits["lognormal"].loo(by).elpd)


def test_unlike_fits_are_not_compared():
    counts, mixed = cached_fit("count ~ x", family="poisson"), cached_fit("y ~ x + (1 | subj)")
    pairs = {
        "different rows": (mixed, fit("y ~ x", simulated().head(200), draws=50)),
        "responses differ": (mixed, cached_fit("I(y / 2) ~ x")),
        "densities": (counts, cached_fit("count ~ x")),
        "weights": (counts, cached_fit("count ~ x", family="poisson", weights="n")),
        "different units": (mixed.loo(), mixed.loo("subj")),
        "two or more": (mixed, "y ~ x"),
    }
    for message, pair in pairs.items():
        with pytest.raises(lmer2stan.Error, match=message):
            lmer2stan.compare_loo(dict(zip("ab", pair, strict=True)))


@slow
@pytest.mark.parametrize(
    ("formula", "options", "by", "message"),
    [
        ("y ~ (1 | subj)", {}, "Subj", "Did you mean 'subj'"),
        ("y ~ (1 | subj)", {}, [1, 2], "a label for each"),
        ("y ~ (1 | subj)", {}, [1] * 288, "at least two groups"),
        ("y ~ (1 | subj)", {"prior_only": True}, None, "needs the data"),
        ("y ~ (1 | subj)", {"draws": 5}, None, "at least 100 draws"),
        ("y ~ (1 | subj:f) + (1 | item)", {}, simulated()["f"], "crossed within"),
        ("hit ~ (a * b | subj)", {"family": "binomial"}, "subj", "up to 3"),
        (CASES["trials_logit"].formula, {"family": "binomial"}, "school", "not class and school"),
    ],
)
def test_refusals(formula, options, by, message):
    with pytest.raises(lmer2stan.OptionError, match=message):
        fit(formula, **{"draws": 25} | options).loo(by)
