"""Fit.predict and Fit.predict_draws."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from small_fits import all_effects, assert_summarises, fitted, pooled, short_fit

import lmer2stan
from catalogue import CASES, simulated

slow = pytest.mark.slow
INVERSE_LINKS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: 1 - np.exp(-np.exp(eta)),
    "inverse": lambda eta: 1 / eta,
    "sqrt": np.square,
}
FAMILIES = [
    "slope_alone",
    "correlated",
    "student",
    "gaussian_log",
    "trials_probit",
    "cloglog",
    "binomial_log",
    "logit",
    "poisson",
    "poisson_sqrt",
    "weighted_counts",
    "gamma_inverse",
    "inverse_gaussian_identity",
]
SHAPES = [
    "no_groups",
    "no_fixed",
    "two_terms",
    "nested_thrice",
    "crossed_nests",
    "compound",
    "prior_only",
]


def predictor_by_hand(fit):
    design = fit.design
    eta = np.zeros((200, len(design.X))) + (0 if design.offset is None else design.offset)
    for name, column in design.X.items():
        eta += np.outer(pooled(fit, name), column)
    for block, effects in zip(design.random, all_effects(fit), strict=True):
        eta += (effects[:, block.index] * block.Z.to_numpy()).sum(axis=2)
    return eta


def distribution(fit, eta):
    """Each row's distribution in each draw, in scipy's terms."""
    design, mean = fit.design, INVERSE_LINKS[fit.design.family.link.name](eta)
    w = 1 if design.weights is None else design.weights

    def value(name):
        return pooled(fit, name)[:, None]

    return {
        "gaussian": lambda: stats.norm(mean, value("sigma") / np.sqrt(w)),
        "lognormal": lambda: stats.lognorm(value("sigma") / np.sqrt(w), scale=np.exp(eta)),
        "student": lambda: stats.t(value("nu"), mean, value("sigma") / np.sqrt(w)),
        "binomial": lambda: stats.binom(design.trials.astype(int), mean),
        "poisson": lambda: stats.poisson(mean),
        "negative_binomial": lambda: stats.nbinom(value("shape"), 1 / (1 + mean / value("shape"))),
        "gamma": lambda: stats.gamma(value("shape") * w, scale=mean / (value("shape") * w)),
        "inverse_gaussian": lambda: stats.invgauss(
            mean / (value("shape") * w), scale=value("shape") * w
        ),
    }[design.family.name]()


@slow
@pytest.mark.parametrize("name", FAMILIES + SHAPES)
def test_every_kind_follows_from_the_draws(name):
    fit = fitted(name)
    eta = predictor_by_hand(fit)
    np.testing.assert_allclose(fit.predict_draws(kind="link"), eta, atol=1e-9)
    np.testing.assert_allclose(fit.predict_draws(CASES[name].data, "link"), eta, atol=1e-9)
    expected, trials = distribution(fit, eta), fit.design.trials
    mean = expected.mean() / (1 if trials is None else trials)
    assert_summarises(fit.predict(prob=0.8), mean, 0.8)

    y = fit.predict_draws(kind="observation")
    assert_summarises(fit.predict(kind="observation"), y)
    uniform = expected.cdf(y)
    if hasattr(expected.dist, "pmf"):
        uniform -= expected.pmf(y) * np.random.default_rng(0).random(y.shape)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 1e-5


@slow
@pytest.mark.parametrize("name", ["cumulative", "cumulative_probit"])
def test_ordered_categories(name):
    fit = fitted(name)
    cuts = np.column_stack([pooled(fit, f"{k}|{k + 1}") for k in range(1, 5)])
    below = INVERSE_LINKS[fit.design.family.link.name](
        cuts[:, None] - predictor_by_hand(fit)[..., None]
    )
    expected = np.diff(below, prepend=0, append=1)
    np.testing.assert_allclose(fit.predict_draws(kind="category"), expected, atol=1e-12)
    table = fit.predict(kind="category")
    assert_summarises(table, expected)
    assert table.index[6] == (1, "2")
    assert_summarises(fit.predict(), expected @ [1, 2, 3, 4, 5])
    y = fit.predict_draws(kind="observation")
    shares = [(y == k).mean() for k in range(1, 6)]
    np.testing.assert_allclose(shares, expected.mean(axis=(0, 1)), atol=4.5 * 0.5 / y.size**0.5)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ f * scale(x) + (scale(x) | subj)",
        pytest.param("y ~ poly(x, 2) + f + (poly(x, 2) || subj) + (f | class)", marks=slow),
        pytest.param("y ~ ns(x, 3) + factor(time) + f + (ns(z, 2) | subj)", marks=slow),
    ],
)
def test_a_subset_is_predicted_as_in_the_sample(formula):
    data = simulated()
    fit = short_fit(formula, contrasts={"f": "contr.sum"})
    whole = fit.predict()
    for part in (data.iloc[[200, 3, 77]], data[data.f == "mid"], data.iloc[[5]], data.iloc[:0]):
        found = fit.predict(part.drop(columns="y"))
        assert found.index.equals(part.index)
        np.testing.assert_allclose(found, whole.loc[part.index], rtol=1e-9)


def test_unseen_groups_share_within_and_are_independent_between():
    fit = fitted("shared_matrix")
    new = pd.DataFrame({"a": 1, "b": -1, "subj": [900, 901, 900, *range(1000, 1400)]})
    effects = fit.predict_draws(new, new_groups=True) - fit.predict_draws(new, groups=False)
    np.testing.assert_allclose(effects[:, 0], effects[:, 2], atol=1e-12)
    alone, among = (fit.predict_draws(rows, new_groups=True) for rows in (new.iloc[[1]], new))
    np.testing.assert_allclose(alone, among[:, [1]])

    z, variance = {"(Intercept)": 1, "a": 1, "b": -1, "a:b": -1}, 0
    spread = {name: z[name] * pooled(fit, f"sd_{name}|subj") for name in z}
    for k, later in enumerate(z):
        variance += spread[later] ** 2
        for earlier in list(z)[:k]:
            cor = pooled(fit, f"cor_{later}.{earlier}|subj")
            variance += 2 * cor * spread[later] * spread[earlier]
    standard = effects[:, 3:] / np.sqrt(variance)[:, None]
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-5
    assert stats.kstest(standard.sum(axis=1) / np.sqrt(400), "norm").pvalue > 1e-5


def test_split_terms_give_one_table():
    fit = short_fit("y ~ x + (1 | subj) + (0 + x | subj)")
    assert list(fit.ranef()) == ["subj"]
    assert list(fit.ranef()["subj"].columns) == ["(Intercept)", "x"]
    lines = fit.predict({"subj": [4, 4], "x": [0, 1]})["mean"]
    np.testing.assert_allclose(fit.coef()["subj"].loc["4"], [lines[0], lines[1] - lines[0]])
    # The two terms of an unseen group are independent too.
    new = {"subj": np.repeat(np.arange(100, 300), 2), "x": [0, 1] * 200}
    effects = fit.predict_draws(new, new_groups=True) - fit.predict_draws(new, groups=False)
    agree = effects[:, ::2] * (effects[:, 1::2] - effects[:, ::2]) > 0
    assert abs(agree.mean() - 0.5) < 4.5 * 0.5 / agree.size**0.5


def test_groups_can_be_left_out_with_their_columns():
    fit = fitted("repeated_rows")
    new = {"a": [1], "f": ["hi"]}
    typical = pooled(fit, "`(Intercept)` + a")
    np.testing.assert_allclose(fit.predict_draws(new, groups=False)[:, 0], typical)
    with_item = fit.predict_draws(new | {"item": [2]}, groups="item")[:, 0]
    np.testing.assert_allclose(with_item, typical + all_effects(fit)[1][:, 2, 0])


def test_calls_repeat_and_draws_thin():
    fit, new = fitted("scalar"), {"x": [0, 1], "pupil": [1, 999]}
    first, second = (fit.predict(new, "observation", new_groups=True) for _ in range(2))
    assert first.equals(second)
    few, every = (fit.predict_draws(new, draws=count, new_groups=True) for count in (20, None))
    np.testing.assert_allclose(few, every[::10])


def test_a_series_goes_by_its_labels():
    fit, new = fitted("scalar"), pd.DataFrame({"x": 0, "pupil": 1}, ["p", "q"])
    shifted = fit.predict_draws(new, offset=pd.Series({"r": 9, "q": 2, "p": 1}))
    np.testing.assert_allclose(shifted, fit.predict_draws(new) + np.array([1, 2]))


def test_threads_change_no_number(monkeypatch):
    monkeypatch.setattr("lmer2stan.runtime.support.arrays._CHUNK_NUMBERS", 4000)
    alone, together = (short_fit("y ~ x + (x | subj)", cores=cores) for cores in (1, 3))
    assert together.predict(kind="observation").equals(alone.predict(kind="observation"))
    assert together.loo().pointwise.equals(alone.loo().pointwise)


def test_fitted_rows_are_indexed_by_position():
    data = simulated().assign(x=lambda d: d.x.where(d.index != 1))
    assert list(short_fit("y ~ x", data).predict().index[:3]) == [0, 2, 3]


def test_memory_does_not_hold_rows_times_draws():
    fit, n_rows = fitted("scalar"), 100_000
    new = {"x": np.zeros(n_rows), "pupil": np.arange(n_rows) % 60}
    tracemalloc.start()
    fit.predict(new)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * n_rows * 200 / 3


ROW = {"x": [0], "z": [0], "a": [1], "f": ["lo"], "subj": [1], "item": [1]}


@pytest.mark.parametrize(
    ("name", "new", "options", "message"),
    [
        ("slope_alone", {"x": [0], "subj": [1]}, {}, "no column 'z'"),
        ("slope_alone", ROW, {"kind": "observation"}, r"weights \(w\)"),
        ("slope_alone", ROW | {"w": [0]}, {"kind": "observation"}, "weight is 0 in row 1"),
        ("slope_alone", None, {"offset": "x"}, "belong to new data"),
        ("slope_alone", None, {"new_groups": True}, "belong to new data"),
        ("slope_alone", ROW, {"weights": [2]}, "would change nothing"),
        ("slope_alone", ROW, {"offset": pd.Series([1.0], [7])}, "does not match"),
        ("repeated_rows", ROW | {"item": [99]}, {}, "item is '99' in row 1.*new_groups=True"),
        ("repeated_rows", ROW, {"new_groups": "no"}, "True or False"),
        ("repeated_rows", ROW, {"new_groups": True, "groups": False}, "would change nothing"),
        ("repeated_rows", ROW | {"f": ["top"]}, {}, "f is 'top' in row 1"),
        ("repeated_rows", ROW, {"kind": "response"}, "kind cannot be 'response'"),
        ("repeated_rows", ROW, {"kind": "category"}, "no categories"),
        ("repeated_rows", ROW, {"groups": "items"}, "Did you mean 'item'"),
        ("repeated_rows", ROW, {"groups": None}, "True, False or names"),
        ("repeated_rows", ROW, {"prob": 95}, "between 0 and 1"),
        pytest.param("cloglog", {"x": [0], "subj": [1]}, {}, "no column 'z'", marks=slow),
        pytest.param("cloglog", ROW, {"weights": [9]}, "would change nothing", marks=slow),
        pytest.param("cloglog", ROW, {"kind": "observation"}, "trials", marks=slow),
        pytest.param("poisson_sqrt", ROW | {"x": [-99]}, {}, "row 1 .* sqrt link", marks=slow),
    ],
)
def test_refusals(name, new, options, message):
    with pytest.raises(lmer2stan.Error, match=message):
        fitted(name).predict(new, **options)


def test_a_cell_without_data_is_refused():
    data = simulated().query("not (f == 'mid' and b == 1)")
    fit = short_fit("y ~ f * factor(b)", data)
    np.testing.assert_allclose(fit.predict(data), fit.predict())
    with pytest.raises(lmer2stan.DataError, match="say nothing of the combination in row 2"):
        fit.predict({"f": ["mid", "mid"], "b": [-1, 1]})
