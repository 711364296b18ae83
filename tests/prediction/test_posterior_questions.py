"""Fit.draws, prob, describe, summary, ranef and coef, against numpy on the draws."""

import numpy as np
import pytest
from small_fits import all_effects, assert_summarises, fitted, pooled

import lmer2stan


@pytest.fixture
def fit():
    return fitted("shared_matrix")


def test_names_give_the_engines_draws(fit):
    variables = fit.posterior.variables
    assert fit.draws("a").shape == (2, 100)
    assert np.array_equal(fit.draws("a:b"), variables["beta"][..., 3])
    assert np.array_equal(fit.draws("sd_b|subj"), variables["sd_subj"][..., 2])
    cors = variables["cor_subj"].reshape(2, 100, 4, 4)
    np.testing.assert_allclose(fit.draws("cor_a:b.a|subj"), cors[..., 3, 1])
    fit.draws("a")[:] = 0
    assert fit.draws("a").all()


def test_arithmetic(fit):
    first, a, both, sd = map(fit.draws, ["(Intercept)", "a", "a:b", "sd_a|subj"])
    for text, expected in {
        "exp(`(Intercept)` + a)": np.exp(first + a),
        "(Intercept) - 2 * a:b": first - 2 * both,
        "-a^2 / `sd_a|subj`": -(a**2) / sd,
        "a - a:b - 1": a - both - 1,
        "pmax(a, `a:b`, 0.5)": np.maximum(np.maximum(a, both), 0.5),
        "plogis(abs(a))": 1 / (1 + np.exp(-abs(a))),
    }.items():
        np.testing.assert_allclose(fit.draws(text), expected, err_msg=text)


def test_probabilities(fit):
    a, b = fit.draws("a"), fit.draws("b")
    low, high = np.quantile(a, [0.2, 0.7])
    assert fit.prob(f"{low} < a < {high}") == 0.5
    assert fit.prob("b > 0") == (b > 0).mean()
    assert fit.prob(f"a > {high} | !(b >= 0)") == ((a > high) | (b < 0)).mean()
    assert fit.prob(f"a > {low} & b < 0") == ((a > low) & (b < 0)).mean()


@pytest.mark.parametrize("prob", [0.001, 0.5, 0.89, 0.95, 0.9999])
def test_summaries_at_any_width(fit, prob):
    table = fit.summary(prob)
    assert_summarises(table, np.column_stack([pooled(fit, name) for name in table.index]), prob)
    derived = fit.describe({"twice": "2 * a", "ratio": "a / sigma"}, prob)
    assert list(derived.index) == ["twice", "ratio"]
    a = pooled(fit, "a")
    assert_summarises(derived, np.column_stack([2 * a, a / pooled(fit, "sigma")]), prob)
    np.testing.assert_allclose(derived.loc["twice"].iloc[4:], table.loc["a"].iloc[4:], rtol=0.02)


@pytest.mark.parametrize("name", ["shared_matrix", "nested_thrice", "repeated_rows", "slope_alone"])
@pytest.mark.parametrize("method", ["ranef", "coef"])
def test_group_tables(name, method):
    fit, expected = fitted(name), {}
    for block, effects in zip(fit.design.random, all_effects(fit), strict=True):
        fixed = {c: pooled(fit, c) for c in fit.design.X} if method == "coef" else {}
        for level, own in zip(block.levels, effects.transpose(1, 2, 0), strict=True):
            deviations = dict(zip(block.Z, own, strict=True))
            for column in fixed | deviations:
                total = fixed.get(column, 0) + deviations.get(column, 0)
                expected[block.group, level, column] = total
    long, wide = getattr(fit, method)(intervals=True, prob=0.8), getattr(fit, method)()
    keys = list(long[["group", "level", "term"]].itertuples(index=False, name=None))
    assert sorted(keys) == sorted(expected)
    assert_summarises(long, np.column_stack([expected[key] for key in keys]), 0.8)
    np.testing.assert_allclose([wide[g].loc[level, c] for g, level, c in keys], long["mean"])


@pytest.mark.parametrize(
    ("method", "text", "message"),
    [
        ("draws", "sigam", "Did you mean 'sigma'"),
        ("draws", "print(a)", "no arithmetic"),
        ("prob", "a", "no condition"),
        ("prob", "a & b > 0", "needs a condition"),
        ("prob", "log(-sigma) > 0", "not a number"),
    ],
)
def test_refusals(fit, method, text, message):
    with pytest.raises(lmer2stan.Error, match=message):
        getattr(fit, method)(text)


@pytest.mark.parametrize(
    ("method", "given"), [("draws", ["a"]), ("prob", ["a > 0"]), ("describe", 3), ("describe", [])]
)
def test_what_is_no_expression_is_refused(fit, method, given):
    with pytest.raises(lmer2stan.Error, match="expression"):
        getattr(fit, method)(given)


def test_printed_tables_hide_no_column(fit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    for table in (fit.contrasts("a", by="b").round(3), fit.describe("a + b"), fit.varcorr()):
        assert "..." not in str(table)
        assert all(name in str(table) for name in table.columns)
    means = fit.means("a")
    assert str(means).splitlines()[0] == f"quantity: {means['quantity'][0]}"


@pytest.mark.parametrize(
    "condition",
    [
        "a == 0",
        "a != 0.3",
        "a == b",
        "!(exp(a) == 1)",
        "b > 0 & a - b == 0",
        "a >= 0 & a <= 0",
        "abs(a) > 0",
        "a^2 <= 0",
        "`sd_a|subj` > 0",
    ],
)
def test_the_probability_of_an_exact_value_is_refused(fit, condition):
    with pytest.raises(lmer2stan.FormulaError, match="exact value"):
        fit.prob(condition)


def test_equalities_that_can_hold_and_certainties_are_answered(fit):
    a, b = fit.draws("a"), fit.draws("b")
    assert fit.prob("(a > 0) == (b > 0)") == np.mean(a * b > 0)
    assert fit.prob("pmax(a, b) == a") == np.mean(a > b)
    assert fit.prob("(a > 99) == 1") == fit.prob("`sd_a|subj` > 99") == 0
    assert fit.prob("(Intercept) > 0") == fit.prob("log(`(Intercept)`) > -9") == 1


@pytest.mark.parametrize("arguments", [{"prob": 0.5}, {"intervals": 0.5}, {"intervals": "subj"}])
def test_group_tables_ignore_no_argument(fit, arguments):
    for table in (fit.ranef, fit.coef):
        with pytest.raises(lmer2stan.OptionError, match="intervals"):
            table(**arguments)
