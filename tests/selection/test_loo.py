"""Cross-validation against closed forms, scipy's densities, quadrature and ArviZ."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmer2stan
from catalogue import CASES, simulated
from lmer2stan.runtime import Job
from lmer2stan.runtime.analysis.loo import leaving_out
from lmer2stan.runtime.analysis.loo.cases import Cases
from lmer2stan.runtime.analysis.loo.integration import CaseSets
from lmer2stan.runtime.analysis.loo.psis import leave_out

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
    exact = exactly_left_out(covariance, unit)
    misses = pointwise["elpd"] - exact
    assert (misses.abs() < 4.5 * errors + 0.01).all()
    assert abs(misses.sum()) < 4.5 * np.linalg.norm(errors) * 2  # The units share their draws.
    # The standard error is a norm of the centred values, so the misses' norm bounds its own miss.
    assert abs(result.se - stats.sem(exact) * len(exact)) < 4.5 * np.linalg.norm(errors)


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
            p = special.expit(mean)
            return (table["k"].to_numpy() * np.log(p / (1 - p))) + table["n"].to_numpy() * np.log1p(
                -p
            )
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
    rows = found.loo(by=table.index).pointwise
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
def test_quadrature_of_a_correlated_block_agrees_with_a_dense_normal_density():
    found, table = fit("y ~ x + (z | subj) + (0 + x | subj)", draws=25, weights="w"), simulated()
    (block,), unit = found.job.problem.nests[0], table["subj"].to_numpy()
    sets = CaseSets(
        found, found.effects.reader(), (block,), Cases.whole_rows(found.job.problem), unit
    )
    value = {
        name: found.posterior.reported[k, 0, 0] for k, name in enumerate(found.summary().index)
    }
    sds = np.array([value[f"sd_{name}|subj"] for name in ("(Intercept)", "z", "x")])
    between = np.diag(sds**2)
    between[[0, 1], [1, 0]] = sds[0] * sds[1] * value["cor_z.(Intercept)|subj"]
    expected = []
    for _, rows in table.groupby("subj"):
        Z = np.column_stack([np.ones(12), rows["z"], rows["x"]])
        covariance = Z @ between @ Z.T + np.diag(value["sigma"] ** 2 / rows["w"])
        mean = value["(Intercept)"] + value["x"] * rows["x"]
        constant = -len(rows) * np.log(2 * np.pi) / 2  # The kernel includes the weights.
        expected.append(stats.multivariate_normal.logpdf(rows["y"], mean, covariance) - constant)
    for logs in (sets._by_nodes(np.arange(1), 3), sets._exact(np.arange(1))):
        assert np.allclose(logs[0], expected, rtol=0, atol=1e-4)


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


@pytest.mark.parametrize("by", [None, "subj"])
def test_the_comparison_table_against_exact_leaving_out(by):
    models = {"pupils": {"pupil": "1"}, "subjects": {"subj": "1"}}
    if by:
        models = {"slopes": {"subj": "x"}, "subjects": {"subj": "1"}}
    known = {name: known_variances(groups) for name, groups in models.items()}
    unit = simulated()[by] if by else np.arange(288)
    exact = pd.DataFrame({name: exactly_left_out(pair[1], unit) for name, pair in known.items()})
    exact = exact[exact.sum().sort_values(ascending=False).index]
    differences = exact.sub(exact.iloc[:, 0], axis=0)
    table = lmer2stan.compare_loo({name: pair[0] for name, pair in known.items()}, by)
    # As above, with the errors of both fits.
    tolerance = 4.5 * 2 * np.sqrt(2 * table["p_loo"].sum() * 3 / 4000)
    assert list(table.index) == list(exact)
    assert np.allclose(table["elpd"], exact.sum(), rtol=0, atol=tolerance)
    assert np.allclose(table["elpd_diff"], differences.sum(), rtol=0, atol=tolerance)
    assert np.allclose(table["se_diff"], differences.sem() * len(exact), rtol=0, atol=tolerance / 2)
    assert table.notes == (f"Leaving out each of {'24 levels of subj' if by else '288 rows'}.",)


def test_one_trial_is_left_out_of_a_summed_row():
    """With a flat prior on a probability, Laplace's rule of succession gives each prediction."""
    table = pd.DataFrame({"k": [30, 0, 0, 12], "misses": [10, 25, 0, 0]})
    priors = {"fixed": "logistic(0, 1)"}
    result = fit("cbind(k, misses) ~ 1", table, family="binomial", priors=priors).loo()
    hit, miss = np.log(np.array([42, 35]) / 78)
    each = np.repeat([hit, miss], [42, 35])
    expected = [30 * hit + 10 * miss, 25 * miss, 12 * hit]
    # A trial's log probability has a posterior sd of 0.12, and a third of the draws count.
    error = 4.5 * 0.12 * np.sqrt(3 / 4000)
    assert list(result.pointwise.index) == [0, 1, 3]
    assert np.allclose(result.pointwise["elpd"], expected, rtol=0, atol=25 * error)
    assert result.se == pytest.approx(stats.sem(each) * 77, abs=77**0.5 * error)
    assert "each of the 77 cases in 4 rows" in repr(result.pointwise)


@cache
def single_and_counted(response, family):
    """Fits with the same draws, to single rows and to rows that stand for several."""
    rng, g = np.random.default_rng(3), np.repeat(np.arange(24), [1, 2, 3, 18] * 6)
    x, effect = rng.integers(0, 2, len(g)), rng.normal(0, 1.5, 24)[g]
    y = np.digitize(x + effect + rng.logistic(size=len(g)), [0] if family == "binomial" else [0, 2])
    single = pd.DataFrame({"g": g, "x": x, "y": y})
    counted = single.value_counts().rename("n").reset_index()
    options = {"weights": "n"}
    if response != "y":
        counted = single.groupby(["g", "x"])["y"].agg(k="sum", n="size").reset_index()
        options = {}
    pairs = {}
    for name, right in {"full": "x + (1 | g)", "null": "(1 | g)"}.items():
        found = fit(f"y ~ {right}", single, family=family, draws=50)
        design = lmer2stan.design(f"{response} ~ {right}", counted, family=family, **options)
        pairs[name] = found, replace(found, job=Job.of(design))
    return pairs


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("cbind(k, n - k)", "binomial"),
        ("y", "poisson"),
        pytest.param("y", "binomial", marks=slow),
        pytest.param("y", "negative_binomial", marks=slow),
        pytest.param("y", "cumulative", marks=slow),
    ],
)
def test_single_summed_and_counted_rows_score_alike(response, family, by):
    pairs = single_and_counted(response, family)
    single, counted = (
        lmer2stan.compare_loo({name: pair[k] for name, pair in pairs.items()}, by) for k in (0, 1)
    )
    numbers = ["elpd", "se", "p_loo", "elpd_diff", "se_diff"]
    assert np.allclose(single[numbers], counted[numbers], rtol=0, atol=0.02)  # Quadrature's error.
    assert ("24 levels of g" if by else "144 cases") in counted.notes[0]


def test_a_series_is_matched_by_its_index():
    table = simulated().assign(x=simulated()["x"].mask(lambda x: x > 2))
    found = fit("y ~ x + (1 | subj)", table.sort_values("z"), draws=50)
    longer = pd.concat([table["subj"], pd.Series([0], [999], name="subj")])
    for labels in (table["subj"], longer, table["subj"][table["x"].notna()]):
        assert found.loo(labels).elpd == pytest.approx(found.loo("subj").elpd)
    for labels in (table["subj"].head(100), table["subj"].set_axis(table["item"])):
        with pytest.raises(lmer2stan.DataError, match="index of the Series"):
            found.loo(labels)


def test_a_repeated_index_matches_only_in_its_own_order():
    table = simulated().set_index("item", drop=False)
    found = fit("y ~ (1 | subj)", table, draws=50)
    assert found.loo(table["subj"]).elpd == pytest.approx(found.loo("subj").elpd)
    with pytest.raises(lmer2stan.DataError, match="index of the Series"):
        found.loo(simulated()["subj"])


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
