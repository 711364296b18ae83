"""Fit.means, Fit.contrasts, Fit.icc and Fit.r2, against closed forms and adaptive quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from small_fits import assert_summarises, fitted, pooled, short_fit

import lmer2stan
from catalogue import simulated

slow = pytest.mark.slow
DATA = simulated()


def columns(fit, *expressions):
    return np.column_stack([pooled(fit, text) for text in expressions])


def line(fit, x, name="x"):
    return columns(fit, "(Intercept)") + columns(fit, name) * x


def between(fit, group, x, name="x"):
    """The variance of intercept + slope * x."""
    first, slope = columns(fit, f"sd_(Intercept)|{group}"), columns(fit, f"sd_{name}|{group}") * x
    return first**2 + slope**2 + 2 * columns(fit, f"cor_{name}.(Intercept)|{group}") * first * slope


def averaged(function, centre, variance):
    def integrand(z):
        return function(centre + np.sqrt(variance) * z) * stats.norm.pdf(z)

    return integrate.quad_vec(integrand, -12, 12, epsrel=1e-10)[0]


def test_other_factors_are_averaged_equally_and_numbers_held_at_their_mean():
    data = DATA.query("f != 'lo' or subj < 8")
    fit = short_fit("y ~ f + factor(time > 2) + x + a", data.assign(time=data.time // 3 * 3))
    centre = line(fit, data.x.mean()) + columns(fit, "factor(time > 2)TRUE") / 2
    table = fit.means("f", prob=0.5)
    assert table["f"].tolist() == ["hi", "lo", "mid"]
    assert_summarises(table, centre + columns(fit, "0", "flo", "fmid"), 0.5)
    assert_summarises(fit.means(at={"f": "lo", "a": 1}), centre + columns(fit, "flo + a"))
    assert fit.means("x")["x"].tolist() == list(np.sort(data.x)[[55, 111, 167]])


def test_contrasts():
    fit = fitted("repeated_rows")
    table = fit.contrasts("f", by="a")
    assert table["a"].tolist() == [-1, -1, -1, 1, 1, 1]
    assert table["contrast"].tolist() == ["lo - hi", "mid - hi", "mid - lo"] * 2
    pairs = [(f"(flo {sign} `a:flo`)", f"(fmid {sign} `a:fmid`)") for sign in "-+"]
    expected = columns(fit, *(text for lo, mid in pairs for text in (lo, mid, f"{mid} - {lo}")))
    assert_summarises(table, expected)
    np.testing.assert_allclose(table["p_positive"], (expected > 0).mean(axis=0))
    assert_summarises(fit.contrasts("f", method="reference"), columns(fit, "flo", "fmid"))
    assert_summarises(fit.contrasts("f", method="consecutive"), columns(fit, "flo", "fmid - flo"))
    interaction = fit.contrasts(["a", "f"], method={"a by lo": [1, -1, 0, -1, 1, 0]})
    assert_summarises(interaction, columns(fit, "2 * `a:flo`"))
    labelled = {"own": pd.Series({"mid": 1, "hi": 0, "lo": -1})}
    assert_summarises(fit.contrasts("f", method=labelled), columns(fit, "fmid - flo"))


@pytest.mark.parametrize(
    ("left", "family"), [("log(rt)", "gaussian"), pytest.param("rt", "lognormal", marks=slow)]
)
def test_milliseconds(left, family):
    fit, x = short_fit(f"{left} ~ x + (x | subj)", family=family), np.array([-1, 0.5, 6])
    eta, noise = line(fit, x), columns(fit, "sigma^2")
    for options, label, expected in [
        ({}, "mean of rt, typical group", eta + noise / 2),
        ({"statistic": "median"}, "median of rt, typical group", eta),
        (
            {"groups": "average"},
            "mean of rt, averaged over groups",
            eta + (noise + between(fit, "subj", x)) / 2,
        ),
    ]:
        table = fit.means("x", at={"x": x}, **options)
        assert set(table["quantity"]) == {label}
        assert_summarises(table, np.exp(expected))
    assert_summarises(fit.means("x", at={"x": x}, scale="link"), eta)


@slow
@pytest.mark.parametrize(
    ("left", "label", "expected"),
    [
        ("sqrt(rt)", "mean of rt", lambda eta, variance: eta**2 + variance),
        ("I(rt / 1000)", "mean of rt", lambda eta, _: 1000 * eta),
        ("-1000/rt", "median of rt", lambda eta, _: -1000 / eta),
        ("scale(rt)", "mean of scale(rt)", lambda eta, _: eta),
        ("I((rt - 400)^2)", "mean of I((rt - 400)^2)", lambda eta, _: eta),
    ],
)
def test_other_left_sides(left, label, expected):
    fit = short_fit(f"{left} ~ a")
    table = fit.means("a")
    assert set(table["quantity"]) == {label}
    assert_summarises(table, expected(line(fit, np.array([-1, 1]), "a"), columns(fit, "sigma^2")))


@slow
def test_probabilities():
    fit, a = fitted("logit"), np.array([-1, 1, 40])
    eta = line(fit, a, "a") + columns(fit, "x") * DATA.x.mean()
    variance = between(fit, "subj", a, "a") + columns(fit, "sd_(Intercept)|item") ** 2
    assert_summarises(fit.means("a", at={"a": a}), special.expit(eta))
    table = fit.means("a", at={"a": a}, groups="average")
    assert_summarises(table, averaged(special.expit, eta, variance))
    assert table["quantity"][0] == "probability of hit, averaged over groups"


@slow
@pytest.mark.parametrize(
    ("name", "offset", "inverse_link"),
    [
        ("probit", DATA.z.mean() / 5, special.ndtr),
        ("cloglog", DATA.z.mean() / 5, lambda eta: -np.expm1(-np.exp(eta))),
        ("poisson_sqrt", 0, np.square),
        ("weighted_counts", 0, np.exp),
    ],
)
def test_averages_over_groups(name, offset, inverse_link):
    fit, x = fitted(name), np.array([-1, 2])
    variance = columns(fit, "sd_(Intercept)|subj") ** 2
    expected = averaged(inverse_link, line(fit, x) + offset, variance)
    assert_summarises(fit.means("x", at={"x": x}, groups="average"), expected)


@slow
def test_mean_scores():
    fit = fitted("cumulative_probit")
    spread = np.sqrt(1 + between(fit, "subj", 1))
    above = special.ndtr((columns(fit, "x") - columns(fit, "1|2", "2|3", "3|4", "4|5")) / spread)
    assert_summarises(fit.means(at={"x": 1}, groups="average"), 1 + above.sum(axis=1))


def test_a_column_that_codes_an_interaction_follows_its_factors():
    fit = short_fit("y ~ ab + a + b", DATA.assign(ab=DATA.a * DATA.b))
    assert_summarises(fit.contrasts("a", by="b"), 2 * columns(fit, "a - ab", "a + ab"))
    assert_summarises(fit.contrasts("a", at={"b": 1.0}), 2 * columns(fit, "a + ab"))
    assert_summarises(fit.contrasts("b", at={"a": 0.5}), columns(fit, "2 * b + ab"))
    assert "ab follows a * b" in str(fit.means(["a", "b"]))


def test_only_products_follow():
    x, a, b, z = DATA.x + 9, DATA.a, DATA.b, DATA.z
    data = DATA.assign(x=x, ax=a * x, xx=(x * x / 7).round(5), ab=a * b, abz=a * b * z)
    fit = short_fit(
        "y ~ ax + a + b + x + xx + z + ab + abz + near", data.assign(near=a * z + DATA.w / 20)
    )
    found = fit.contrasts("a", at={"b": 1})
    assert_summarises(found, 2 * columns(fit, f"a + ab + {x.mean()} * ax + {z.mean()} * abz"))
    found = fit.contrasts("x", at={"x": [8, 10], "a": -1})
    assert_summarises(found, columns(fit, "2 * x - 2 * ax + 36 / 7 * xx"))


def test_a_code_in_the_random_slopes_goes_with_its_factor():
    data = DATA.assign(side=np.where(DATA.a > 0, "right", "left"))
    fit = short_fit("log(rt) ~ side + (a | subj)", data)
    spread = columns(fit, "sigma^2") + between(fit, "subj", np.array([-1, 1]), "a")
    expected = np.exp(line(fit, np.array([0, 1]), "sideright") + spread / 2)
    assert_summarises(fit.means("side", groups="average"), expected)


def test_a_difference_that_the_model_rules_out_is_exactly_zero():
    fit = short_fit("y ~ f + a * year + (0 + b | subj)", DATA.assign(year=2000 + DATA.x))
    for table in (
        fit.contrasts(["a", "f"], method={"none": [1, -1, 0, -1, 1, 0]}),
        fit.contrasts("year", at={"year": [1999.9, 2000, 2000.1]}, method={"bend": [1, -2, 1]}),
        fit.contrasts("b"),
    ):
        assert not table[["mean", "sd", "lower", "upper", "p_positive"]].to_numpy().any()
        assert "exactly 0" in str(table)
    tiny = fit.contrasts("year", at={"year": [2000, 2000 + 2**-20]})
    assert_summarises(tiny[["mean", "sd", "lower", "upper"]] * 2**10, columns(fit, "year") / 2**10)


def test_weights_of_a_contrast_go_by_their_labels():
    fit = fitted("repeated_rows")
    found = fit.contrasts("a", at={"f": "hi"}, method={"d": pd.Series({1: 1, -1: -1})})
    assert_summarises(found, columns(fit, "2 * a"))
    index = pd.MultiIndex.from_product([["lo", "mid", "hi"], [1, -1]], names=["f", "a"])
    weights = pd.Series([1, -1, 0, 0, -1, 1], index)
    assert_summarises(fit.contrasts(["a", "f"], method={"d": weights}), columns(fit, "2 * `a:flo`"))


def test_an_empty_cell_has_no_mean():
    fit = short_fit("y ~ f * factor(b)", DATA.query("not (f == 'mid' and b == 1)"))
    assert fit.means(["f", "factor(b)"])["mean"].isna().tolist() == [False] * 5 + [True]
    assert fit.means("f")["mean"].isna().tolist() == [False, False, True]
    assert fit.contrasts("f")["p_positive"].isna().tolist() == [False, True, True]


def test_column_types_and_an_offset_given_as_an_array():
    data = DATA.assign(
        mean=pd.Categorical(DATA.f, ["mid", "unused", "lo", "hi"]),
        flag=DATA.a > 0,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.subj, "D"),
    )
    fit = short_fit("y ~ mean + flag + day + offset(z)", data, offset=DATA.w.to_numpy())
    table = fit.means("mean", at={"flag": True})
    assert table["`mean`"].tolist() == ["mid", "lo", "hi"]
    rest = line(fit, 18262 + 11, "day") + DATA.z.mean() + DATA.w.mean() + columns(fit, "flagTRUE")
    assert_summarises(table, rest + columns(fit, "0", "meanlo", "meanhi"))


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ("F", {}, "Did you mean 'f'"),
        ("subj", {}, "use predict"),
        ("f", {"by": "f"}, "named twice"),
        ("f", {"at": {"x": 1}}, "'x' is not among"),
        ("f", {"at": {"f": ["lo", "top"]}}, "'top'"),
        ("f", {"at": {"a": []}}, "one or more values"),
        ("f", {"at": {"f": "lo"}}, "nothing to compare"),
        ("f", {"scale": "ms"}, "scale cannot be"),
        ("f", {"groups": True}, "'typical', 'average'"),
        ("f", {"method": {"mine": [1, -1]}}, "needs 3 weights, for hi, lo, mid"),
        ("f", {"method": {"mine": pd.Series([1, -1, 0])}}, "labelled 0, 1, 2"),
        ("f", {"method": {"mine": pd.Series({"hi": 1, "low": -1, "mid": 0})}}, "labelled hi, low"),
        ("f", {"scale": "link", "statistic": "median"}, "Leave out scale"),
        ([], {}, "Name the predictor"),
    ],
)
def test_refusals(factors, options, message):
    with pytest.raises(lmer2stan.Error, match=message):
        fitted("repeated_rows").contrasts(factors, **options)


@slow
def test_averages_that_do_not_exist_are_refused():
    with pytest.raises(lmer2stan.OptionError, match="not finite"):
        fitted("gamma_inverse").means("a", groups="average")
    with pytest.raises(lmer2stan.OptionError, match="no mean of rt"):
        short_fit("log(rt) ~ a", family="student").means("a", statistic="mean")


def test_shares_of_variance_with_slopes_and_weights():
    fit, x = fitted("nested_thrice"), DATA.x.to_numpy()
    parts = np.column_stack(
        [
            pooled(fit, "sd_(Intercept)|pupil") ** 2,
            between(fit, "class", x).mean(axis=1),
            pooled(fit, f"`sd_(Intercept)|school`^2 + `sd_x|school`^2 * {np.mean(x**2)}"),
        ]
    )
    groups, fixed = parts.sum(axis=1, keepdims=True), columns(fit, "x^2") * x.var(ddof=1)
    noise = columns(fit, "sigma^2") * np.mean(1 / DATA.w)
    assert list(fit.icc().index) == ["pupil", "class", "school", "(all)"]
    assert_summarises(fit.icc(0.9), np.hstack([parts, groups]) / (groups + noise), 0.9)
    assert list(fit.r2().index) == ["marginal", "conditional"]
    assert_summarises(fit.r2(), np.hstack([fixed, fixed + groups]) / (fixed + groups + noise))


PRECISION = np.mean(1 / DATA.w)
COUNT, RT = (np.average(DATA[name], weights=DATA.w) for name in ("count", "rt"))


@slow
@pytest.mark.parametrize(
    ("name", "residual"),
    [
        ("trials_probit", "1"),
        ("cloglog", f"{np.pi**2 / 6}"),
        ("cumulative_weighted", f"{np.pi**2 / 3}"),
        ("poisson_sqrt", "0.25"),
        ("weighted_counts", f"log(1 + 1 / {COUNT} + 1 / shape)"),
        ("inverse_gaussian", f"log(1 + {DATA.rt.mean()} / shape)"),
        ("gamma_inverse", f"{PRECISION} / shape / {RT}^2"),
    ],
)
def test_residual_variances(name, residual):
    fit, variance = fitted(name), "`sd_(Intercept)|subj`^2"
    assert_summarises(fit.icc(), pooled(fit, f"{variance} / ({variance} + {residual})"))


@slow
@pytest.mark.parametrize(
    ("family", "link", "left"),
    [
        ("binomial", "logit", "cbind(k, n - k)"),
        ("binomial", "logit", "hit"),
        ("poisson", "log", "hit"),
    ],
)
def test_summing_or_counting_the_rows_changes_no_share(family, link, left):
    single = DATA.assign(rare=(DATA.x > 1) * 1)[["subj", "rare", "hit"]]
    summed = single.groupby(["subj", "rare"]).hit.agg(k="sum", n="size").reset_index()
    counted, right = single.value_counts().rename("n").reset_index(), "~ rare + (1 | subj)"
    table, weights = (counted, "n") if left == "hit" else (summed, None)
    fit = short_fit(f"{left} {right} + (0 + rare | subj)", table, family=family, weights=weights)
    fixed = columns(fit, "rare^2") * single.rare.var()
    groups = columns(fit, f"`sd_(Intercept)|subj`^2 + `sd_rare|subj`^2 * {single.rare.mean()}")
    noise = np.pi**2 / 3 if link == "logit" else np.log1p(1 / single.hit.mean())
    assert_summarises(fit.icc(), groups / (groups + noise))
    assert_summarises(fit.r2(), np.hstack([fixed, fixed + groups]) / (fixed + groups + noise))


def test_without_groups():
    fit = fitted("no_groups")
    assert fit.r2().loc["marginal"].equals(fit.r2().loc["conditional"])
    with pytest.raises(lmer2stan.OptionError, match="needs groups"):
        fit.icc()
