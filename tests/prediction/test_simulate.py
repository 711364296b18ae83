"""lmer2stan.simulate."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

import lmer2stan
from lmer2stan import simulate

LINE = {"(Intercept)": 0.5, "x": 0.25}
EXACT = LINE | {"sigma": 0}
N = 20_000
MANY = pd.DataFrame({"x": np.tile([0.0, 1], N // 2), "n": 7, "w": 4.0})
FEW = pd.DataFrame(
    {"x": [0.0, 1, np.nan, 1.5], "base": [1, 2, 3, 4], "g": [1, 1, 2, 2]}, list("dcba")
)


@pytest.mark.parametrize(
    "left",
    ["y", "log(y)", "log10(y / 1000)", "log(y + 1, base = 3)", "-1000/y", "sqrt(y)", "qlogis(y)",
     "I(2 - y^3 * 4)", "log(y / base)", "asin(sqrt(y))", "`y`"],
)  # fmt: skip
def test_the_formula_reads_back_what_was_drawn(left):
    before = FEW.copy()
    found = simulate(f"{left} ~ x", FEW, EXACT)
    np.testing.assert_allclose(lmer2stan.design(f"{left} ~ x", found).response, [0.5, 0.75, 0.875])
    assert found["y"].isna().tolist() == [False, False, True, False]
    assert found.drop(columns="y").equals(before) and FEW.equals(before)


def test_offsets_contrasts_and_the_dot():
    data = {"f": ["a", "b"], "y": ["old", None]}
    values = {"(Intercept)": 1, "f1": 2, "sigma": 0}
    found = simulate(
        "y ~ .", data, pd.Series(values), contrasts={"f": "contr.sum"}, offset=[10, 20]
    )
    assert found["y"].tolist() == [13, 19]


@pytest.mark.parametrize(
    ("left", "options", "more", "expected"),
    [
        ("y", {"weights": "w"}, {"sigma": 3}, stats.norm(0.75, 1.5)),
        ("y", {"family": "lognormal"}, {"sigma": 0.5}, stats.lognorm(0.5, scale=np.exp(0.75))),
        ("y", {"family": "student"}, {"sigma": 2, "nu": 3}, stats.t(3, 0.75, 2)),
        ("y", {"family": "gamma", "link": "inverse"}, {"shape": 2}, stats.gamma(2, scale=2 / 3)),
        ("y", {"family": "poisson"}, {}, stats.poisson(np.exp(0.75))),
        ("y", {"family": "bernoulli", "link": "probit"}, {}, stats.bernoulli(special.ndtr(0.75))),
        ("cbind(y, n - y)", {"family": "binomial"}, {}, stats.binom(7, special.expit(0.75))),
        ("y / n", {"family": "binomial", "weights": "n"}, {}, stats.binom(7, special.expit(0.75))),
    ],
)
def test_families(left, options, more, expected):
    found = simulate(f"{left} ~ x", MANY, LINE | more, seed=1, **options)
    y, cuts = found["y"].to_numpy()[1::2], expected.ppf([0.05, 0.3, 0.5, 0.7, 0.95])
    shares = (y[:, None] <= cuts).mean(axis=0)
    np.testing.assert_allclose(shares, expected.cdf(cuts), atol=4.5 * 0.5 / np.sqrt(len(y)))
    assert (y.dtype.kind == "i") == hasattr(expected.dist, "pmf")
    assert len(lmer2stan.design(f"{left} ~ x", found, **options).response) == N


def test_successes_and_failures_keep_their_sum():
    data = MANY.assign(s=2, f=3)
    found = simulate("cbind(s, f) ~ x", data, LINE, family="binomial", seed=1)
    assert (found.s + found.f == 5).all()
    assert abs(found.s[::2].mean() / 5 - special.expit(0.5)) < 4.5 * 0.5 / np.sqrt(5 * N / 2)


@pytest.mark.parametrize("labels", [("0", "5", "10"), ("low", "mid", "high"), ("3", "2", "1")])
def test_thresholds_name_the_categories(labels):
    low, mid, high = labels
    values = {f"{mid}|{high}": 1.5, "x": 1, f"{low}|{mid}": -0.5}
    found = simulate("y ~ x", MANY, values, family="cumulative", seed=1)
    design = lmer2stan.design("y ~ x", found, family="cumulative")
    assert design.categories == labels
    shares = [(design.response[1::2] <= code).mean() for code in (0, 1)]
    np.testing.assert_allclose(shares, special.expit([-1.5, 0.5]), atol=4.5 * 0.5 / np.sqrt(N / 2))


SDS = {"sd_ta|g": 1, "sd_tb|g": 2, "sd_tc|g": 3}
CORS = {"cor_tb.ta|g": 0.5, "cor_tc.ta|g": -0.3, "cor_tc.tb|g": 0.1}


@pytest.mark.parametrize(
    ("term", "values", "sds", "cors"),
    [
        ("us", SDS | CORS, [1, 2, 3], [[1, 0.5, -0.3], [0.5, 1, 0.1], [-0.3, 0.1, 1]]),
        ("diag", SDS, [1, 2, 3], np.eye(3)),
        ("cs", SDS | {"cor_rho|g": -0.4}, [1, 2, 3], linalg.toeplitz([1, -0.4, -0.4])),
        ("cs", SDS | {"cor_rho|g": 1}, [1, 2, 3], np.ones((3, 3))),
        ("ar1", {"sd_*|g": 2, "cor_rho|g": -0.6}, [2, 2, 2], linalg.toeplitz([1, -0.6, 0.36])),
    ],
)
def test_covariance_structures(term, values, sds, cors):
    data = {"g": np.arange(N).repeat(3), "t": ["a", "b", "c"] * N}
    y = simulate(f"y ~ 0 + {term}(0 + t | g)", data, values | {"sigma": 0}, seed=1)["y"]
    standard = y.to_numpy().reshape(N, 3) / sds
    np.testing.assert_allclose(standard.T @ standard / N, cors, atol=4.5 * np.sqrt(2 / N))


def test_the_seed_fixes_the_result():
    one, same, other = (simulate("y ~ x", FEW, LINE | {"sigma": 1}, seed=s) for s in (1, 1, 2))
    assert one.equals(same) and not one.equals(other)


BINOMIAL, ORDINAL = {"family": "binomial"}, {"family": "cumulative"}


@pytest.mark.parametrize(
    ("formula", "values", "options", "message"),
    [
        ("y ~ x + (1 | g)", LINE, {}, r"need values: 'sd_\(Intercept\)\|g', 'sigma'"),
        ("y ~ x", LINE | {"sgima": 1, "z": 2}, {}, "not in the model: 'sgima', 'z'. Did you mean"),
        ("y ~ x", LINE | {"sigma": -1}, {}, "'sigma' must be at least 0"),
        ("y ~ x", LINE | {"shape": 0}, {"family": "gamma"}, "'shape' must be above 0"),
        ("y ~ x", LINE | {"sigma": "1"}, {}, "finite number"),
        ("y ~ x", [1, 2, 3], {}, "must map names"),
        ("y ~ x", EXACT, {"seed": -1}, "seed"),
        ("y ~ x", EXACT, {"chains": 1}, "no option 'chains'"),
        ("y ~ x", EXACT, {"priors": {"x": "normal(0, 1)"}}, "no use for priors"),
        ("y ~ x", LINE, {"family": "poisson", "weights": "x + 1"}, "Give each case a row"),
        ("y ~ x", EXACT, {"offset": pd.Series(1.0, range(len(FEW)))}, "does not match"),
        ("y ~ x", pd.concat([pd.Series(EXACT)] * 2), {}, "more than once"),
        ("log(x) ~ x", EXACT, {}, "cannot be used here too"),
        ("scale(y) ~ x", EXACT, {}, "cannot be undone"),
        ("y == 'yes' ~ x", LINE, BINOMIAL, "cannot be undone"),
        ("sqrt(y) ~ x", EXACT | {"x": -1}, {}, "drawn as -0.5 in row 2"),
        ("log(y) ~ x", EXACT | {"x": 800}, {}, "scale of the left side"),
        ("y ~ x", LINE | {"x": 1}, BINOMIAL | {"link": "identity"}, "In row 2 .* cannot have"),
        ("cbind(k, n - k) ~ x", LINE, BINOMIAL, "no column 'n'"),
        ("cbind(k, base) ~ x", LINE, BINOMIAL, "how many trials"),
        ("y ~ x", {"x": 1}, ORDINAL, "rising threshold"),
        ("y ~ x", {"x": 1, "1|2": 1, "2|3": 0}, ORDINAL, "rising threshold"),
    ],
)
def test_refusals(formula, values, options, message):
    with pytest.raises(lmer2stan.Error, match=message):
        simulate(formula, FEW, values, **options)


def test_impossible_correlations_are_refused():
    values = SDS | {"cor_tb.ta|g": 0.9, "cor_tc.ta|g": 0.9, "cor_tc.tb|g": -0.9, "sigma": 1}
    with pytest.raises(lmer2stan.OptionError, match="cannot all hold"):
        simulate("y ~ 0 + (0 + t | g)", {"g": [1, 1, 2], "t": list("abc")}, values)


@pytest.mark.slow
def test_a_fit_recovers_the_parameters():
    formula = "log(rt) ~ x + (x | g)"
    values = LINE | {"sd_(Intercept)|g": 0.4, "sd_x|g": 0.2, "cor_x.(Intercept)|g": -0.6}
    values["sigma"] = 0.3
    data = {"g": np.arange(400).repeat(8), "x": np.tile(np.arange(8.0), 400)}
    found = simulate(formula, data, values, seed=1)
    table = lmer2stan.fit(formula, found, seed=1, draws=250, progress=False).summary()
    assert ((table["mean"] - pd.Series(values)).abs() < 4.5 * table["sd"]).all()
