"""Degenerate data get a sound fit or a refusal in the user's terms."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import lmer2stan

# These runs are too short to pass the sampler's checks, but nothing else may warn.
pytestmark = pytest.mark.filterwarnings("error", "ignore:SAMPLING FAILED ITS CHECKS")

FORMULA = "score ~ dose + (1 | site)"
FAMILIES = [
    "gaussian",
    "lognormal",
    "student",
    "binomial",
    "poisson",
    "negative_binomial",
    "gamma",
    "inverse_gaussian",
    "cumulative",
]
CONTINUOUS = ["gaussian", "lognormal", "student", "gamma", "inverse_gaussian"]
SHORT = {"chains": 2, "draws": 100, "seed": 1, "progress": False}


def each(families):
    """The Gaussian case runs in the quick subset, the others only in the whole suite."""
    marked = [pytest.param(f, marks=() if f == "gaussian" else pytest.mark.slow) for f in families]
    return pytest.mark.parametrize("family", marked)


def ordinary(family, n_rows=48, n_sites=8):
    rng = np.random.default_rng(3)
    site, dose = np.arange(n_rows) % n_sites, rng.normal(size=n_rows)
    latent = 0.5 * dose + rng.normal(0, 0.4, n_sites)[site] + rng.normal(0, 0.6, n_rows)
    score = {
        "binomial": latent > 0,
        "poisson": rng.poisson(np.exp(1 + latent / 2)),
        "negative_binomial": rng.poisson(np.exp(1 + latent)),
        "cumulative": 1 + np.digitize(latent, [-0.4, 0.4]),
    }.get(family, np.exp(1 + latent / 2))
    return pd.DataFrame({"score": score.astype(float), "dose": dose, "site": site})


def sound_fit(formula, data, **options):
    fit = lmer2stan.fit(formula, data, **SHORT | options)
    summary = fit.summary()
    assert np.isfinite(summary.to_numpy()).all(), summary
    assert (summary["lower"] < summary["upper"]).all(), summary
    assert all(np.isfinite(table.to_numpy()).all() for table in fit.ranef().values())
    assert not re.search(r"\b(nan|inf)\b", str(fit))
    return fit


def refusal(formula, data, **options):
    with pytest.raises((lmer2stan.DataError, lmer2stan.PriorError)) as caught:
        lmer2stan.fit(formula, data, **SHORT | options)
    return str(caught.value)


def prose(fit):
    return " ".join(str(fit).split())


@pytest.mark.parametrize("family", FAMILIES)
def test_no_rows(family):
    data = ordinary(family)
    assert "no rows" in refusal(FORMULA, data.iloc[:0], family=family)
    message = refusal(FORMULA, data.assign(dose=np.nan), family=family)
    assert "No rows are left" in message
    assert "dose" in message


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("column", ["score", "dose"])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinities(family, column, value):
    data = ordinary(family)
    data.loc[4, column] = value
    message = refusal(FORMULA, data, family=family)
    assert column in message
    assert "row 5" in message


def test_an_infinity_that_the_formula_makes():
    data = ordinary("gaussian").assign(dose=np.arange(48))
    assert "log(dose) is -inf in row 1" in refusal("score ~ log(dose) + (1 | site)", data)


@pytest.mark.parametrize("family", [*CONTINUOUS, "cumulative"])
@pytest.mark.parametrize("value", [1, 7])
def test_a_constant_response_is_refused_where_it_leaves_no_scale(family, value):
    assert "score" in refusal(FORMULA, ordinary(family).assign(score=value), family=family)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "value"),
    [("binomial", 0), ("binomial", 1), ("poisson", 0), ("negative_binomial", 0)],
)
def test_a_response_that_never_leaves_its_bound(family, value):
    fit = sound_fit(FORMULA, ordinary(family).assign(score=value), family=family)
    assert fit.prob("`(Intercept)` > 0") == pytest.approx(value, abs=0.02)
    assert re.search(r"only the prior bounds [^.]*\(Intercept\)", prose(fit))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_constant_count(family):
    fit = sound_fit(FORMULA, ordinary(family).assign(score=7), family=family)
    assert fit.summary().loc["(Intercept)", "mean"] == pytest.approx(np.log(7), abs=0.06)


@each(CONTINUOUS)
@pytest.mark.parametrize("by_site", [0, 0.1], ids=["fixed", "with_groups"])
def test_a_perfect_fit(family, by_site):
    data = ordinary(family)
    exact = 2 + 0.3 * data["dose"] + by_site * data["site"]
    data["score"] = exact if family in ("gaussian", "student") else np.exp(exact)
    assert "score" in refusal(FORMULA, data, family=family)


@each(FAMILIES)
@pytest.mark.parametrize("value", [0, 3])
def test_a_constant_predictor(family, value):
    fit = sound_fit(FORMULA, ordinary(family).assign(dose=value), family=family)
    assert "dose" not in fit.summary().index
    assert "Dropped 1 fixed column that the others determine: dose" in prose(fit)


@each(["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("value", [0, 3])
@pytest.mark.parametrize("bar", ["|", "||"])
@pytest.mark.slow
def test_a_constant_slope(family, value, bar):
    data = ordinary(family).assign(extra=value)
    try:
        said = prose(sound_fit(f"score ~ dose + (extra {bar} site)", data, family=family))
    except lmer2stan.DataError as error:
        assert "extra" in str(error)
    else:
        assert "extra never varies" in said


def test_a_factor_with_one_level():
    assert "arm" in refusal("score ~ arm + (1 | site)", ordinary("gaussian").assign(arm="only"))


def wide(family):
    data = ordinary(family, n_rows=12, n_sites=4)
    names = [f"x{k}" for k in range(20)]
    data[names] = np.random.default_rng(4).normal(size=(12, 20))
    return f"score ~ {' + '.join(names)} + (1 | site)", data


@each(CONTINUOUS)
def test_more_columns_than_rows_leave_no_residual(family):
    assert "score" in refusal(*wide(family), family=family)


@each(["binomial", "poisson", "negative_binomial", "cumulative"])
def test_more_columns_than_rows_of_counts(family):
    assert "Dropped 9 fixed columns" in prose(sound_fit(*wide(family), family=family))


@each(FAMILIES)
def test_one_row_per_group(family):
    data = ordinary(family, n_rows=24, n_sites=24)
    if family in ("gaussian", "lognormal", "student"):
        assert "site has a level for every row" in refusal(FORMULA, data, family=family)
    else:
        assert len(sound_fit(FORMULA, data, family=family).ranef()["site"]) == 24


@each(FAMILIES)
def test_two_groups(family):
    fit = sound_fit(FORMULA, ordinary(family, n_sites=2), family=family)
    assert "site has only 2 levels" in prose(fit)


@pytest.mark.parametrize("family", FAMILIES)
def test_one_group(family):
    assert "site has only one level" in refusal(FORMULA, ordinary(family, n_sites=1), family=family)


@each(FAMILIES)
def test_a_single_row(family):
    data = ordinary(family).iloc[:1]
    if family in ("binomial", "poisson", "negative_binomial"):
        assert "(Intercept)" in sound_fit("score ~ 1", data, family=family).summary().index
    else:
        assert "score" in refusal("score ~ 1", data, family=family)


def separated(family):
    """Outcomes that `arm` settles; `dose` has nothing to do with them."""
    data = ordinary(family, n_rows=96).assign(arm=np.repeat(["control", "drug"], 48))
    extreme = 3 if family == "cumulative" else 0
    data.loc[data["arm"] == "drug", "score"] = extreme
    return data


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("binomial", "logit"),
        ("binomial", "probit"),
        ("binomial", "cloglog"),
        ("poisson", "log"),
        ("negative_binomial", "log"),
        ("cumulative", "logit"),
    ],
)
def test_the_summary_names_what_separation_leaves_to_the_prior(family, link):
    formula = "score ~ dose + arm + (1 | site)"
    fit = sound_fit(formula, separated(family), family=family, link=link)
    assert "only the prior bounds armdrug." in prose(fit)
    assert fit.prob("armdrug > 0") == pytest.approx(float(family == "cumulative"), abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["auto", "direct"])
def test_complete_separation(form):
    data = ordinary("binomial").assign(score=lambda d: d["dose"] > 0)
    fit = sound_fit(FORMULA, data, family="binomial", form=form)
    assert re.search(r"only the prior bounds [^.]*dose", prose(fit))
    assert fit.prob("dose > 0") == 1


@pytest.mark.parametrize("family", ["binomial", "poisson", "cumulative"])
def test_separation_under_a_flat_prior_is_refused(family):
    formula, flat = "score ~ dose + arm + (1 | site)", {"fixed": "flat"}
    flat |= {"1|2": "flat", "2|3": "flat"} if family == "cumulative" else {}
    assert "armdrug" in refusal(formula, separated(family), family=family, priors=flat)


FLAT = {"fixed": "flat", "sd": "flat"}


def is_called_improper(formula, data, priors, **options):
    try:
        lmer2stan.transpile(formula, data, priors=priors, form="direct", **options)
    except lmer2stan.PriorError as error:
        assert "improper" in str(error)
        return True
    return False


def fall_of_likelihood(X, covariance_at):
    """The power of 1/t at which the normal likelihood falls, flat coefficients integrated out."""

    def log_likelihood(V):
        return -(np.linalg.slogdet(V)[1] + np.linalg.slogdet(X.T @ np.linalg.solve(V, X))[1]) / 2

    near, far = (log_likelihood(covariance_at(t)) for t in (1e3, 1e4))
    return round((near - far) / np.log(10))


@pytest.mark.parametrize(
    ("right", "n_rows", "n_sites", "expected"),
    [
        ("dose + (dose || site)", 24, 3, False),  # Intercepts and slopes are bound separately.
        ("dose + (size || site)", 24, 3, True),  # Both sds rest on the same two contrasts.
        ("dose + (size || site)", 24, 4, False),
        ("dose + size + (size || site)", 24, 4, True),
        ("dose + (size + I(size^2) || site)", 24, 4, True),
        ("dose + (size + I(size^2) || site)", 24, 5, False),
        ("dose + (size + dose || site) + (1 | batch)", 24, 3, True),  # Two of the five sds.
        ("dose + (1 | site) + (1 | batch)", 24, 3, False),
        ("dose + (1 | site)", 4, 3, True),  # With sigma.
        ("dose + (1 | site)", 5, 3, False),
    ],
)
def test_flat_sds_that_are_improper_only_together(right, n_rows, n_sites, expected):
    formula, data = f"score ~ {right}", ordinary("gaussian", n_rows, n_sites)
    data = data.assign(size=np.sqrt(data["site"]) - 0.7, batch=np.arange(n_rows) % 7)
    design = lmer2stan.design(formula, data)
    parts = [np.eye(n_rows)] + [
        np.outer(column, column) * (block.index[:, None] == block.index)
        for block in design.random
        for column in block.Z.to_numpy().T
    ]

    def diverges(some):
        """The prior mass of k sds up to t grows as t to the power of k."""
        grown = sum(some)
        return fall_of_likelihood(design.X.to_numpy(), lambda t: sum(parts) + t**2 * grown) <= len(
            some
        )

    assert not any(diverges([part]) for part in parts)
    sets = (some for k in range(2, len(parts) + 1) for some in combinations(parts, k))
    assert any(map(diverges, sets)) == expected
    assert is_called_improper(formula, data, FLAT | {"sigma": "flat"}) == expected


@pytest.mark.parametrize(
    ("n_sites", "cor", "expected"),
    [(5, "flat", True), (6, "flat", False), (3, None, True), (4, None, False)],
)
def test_flat_sds_whose_one_correlation_can_reach_1(n_sites, cor, expected):
    data = ordinary("gaussian", 12 * n_sites, n_sites)
    data["day"] = (day := np.arange(len(data)) // n_sites % 6).astype(str)
    same_site = data["site"].to_numpy()[:, None] == data["site"].to_numpy()
    rest = np.eye(len(data)) + same_site * (day[:, None] == day)
    # Six sds of size t with ρ = 1 - 1/t², beyond which a uniform has t^-2 and beta(2, 2) t^-4.
    fall = fall_of_likelihood(np.eye(6)[day], lambda t: rest + t**2 * same_site)
    assert (fall <= 6 - (2 if cor else 4)) == expected
    formula, priors = "score ~ day + cs(0 + day | site)", FLAT | ({"cor": cor} if cor else {})
    assert is_called_improper(formula, data, priors) == expected
    assert not is_called_improper(formula, data, FLAT | {"cor": "uniform(0, 0.9)"})


@pytest.mark.parametrize("n_sites", [20, 600])
def test_flat_sds_whose_effects_can_reproduce_every_binary_outcome(n_sites):
    """With two rows a site, the likelihood tends to a product of orthant probabilities."""
    data = ordinary("binomial", 4 * n_sites, n_sites)
    data["arm"] = np.arange(len(data)) // n_sites % 2 - 0.5
    formula, options = "score ~ arm + (arm | site)", {"family": "binomial"}
    assert is_called_improper(formula, data[: 2 * n_sites], {"sd": "flat"}, **options)
    assert not is_called_improper(formula, data[: 2 * n_sites], {"sd_arm|site": "flat"}, **options)
    assert not is_called_improper(formula, data, FLAT, **options)


def test_a_flat_coefficient_that_separates_the_outcomes_within_each_level():
    """It can grow with the sd, each site's effect making up for that site's own threshold."""
    data = ordinary("binomial", n_rows=96)
    data["score"] = data["dose"] > data.groupby("site")["dose"].transform("median")
    assert is_called_improper(FORMULA, data, FLAT, family="binomial")
    for key in FLAT:
        assert not is_called_improper(FORMULA, data, {key: "flat"}, family="binomial")


def test_separation_is_judged_along_the_line_that_the_priors_leave_free():
    """The default prior holds the predictor at the mean dose; a user's holds it at a dose of 0."""
    dose, flat = np.arange(1.0, 21), {"dose": "flat"}
    at_mean = pd.DataFrame({"dose": dose, "score": 1 * (dose > 10)})
    at_zero = pd.DataFrame({"dose": dose - 4.5, "score": 1 * (dose > 4)})
    for family, key in [("binomial", "(Intercept)"), ("cumulative", "thresholds")]:
        for priors, free in [(flat, at_mean), (flat | {key: "normal(0, 5)"}, at_zero)]:
            for data in (at_mean, at_zero):
                is_refused = is_called_improper("score ~ dose", data, priors, family=family)
                assert is_refused == (data is free)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cumulative"])
def test_ordinary_data_are_not_called_separated(family):
    assert "separate" not in lmer2stan.transpile(FORMULA, ordinary(family), family=family).explain()


@each(["gaussian", "student", "gamma"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.slow
def test_extreme_units_only_rescale_the_answer(family, unit):
    data = ordinary(family)
    plain = sound_fit(FORMULA, data, family=family).summary().loc["dose"]
    data[["score", "dose"]] *= [unit, 1 / unit]
    scaled = sound_fit(FORMULA, data, family=family).summary().loc["dose"]
    factor = unit if family == "gamma" else unit**2
    error = plain["sd"] * np.sqrt(1 / plain["ess_bulk"] + 1 / scaled["ess_bulk"])
    assert scaled["mean"] / factor == pytest.approx(plain["mean"], abs=4.5 * error)


@pytest.mark.parametrize("column", ["score", "dose"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_numbers_whose_squares_do_not_fit_a_float(column, unit):
    data = ordinary("gaussian")
    data[column] *= unit
    assert column in refusal(FORMULA, data)


def test_an_offset_that_was_not_logged():
    data = ordinary("poisson").assign(days=np.linspace(30, 3000, 48))
    assert "offset" in refusal(f"{FORMULA} + offset(days)", data, family="poisson")


@pytest.mark.parametrize("form", ["integrated", "direct"])
def test_too_many_draws_are_refused_before_sampling(form):
    with pytest.raises(lmer2stan.OptionError, match=r"over the limit of \d+ GB. Ask for fewer"):
        lmer2stan.fit(FORMULA, ordinary("gaussian"), draws=10**8, form=form)
