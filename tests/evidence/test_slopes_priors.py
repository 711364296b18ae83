"""The class `slopes`, and a `fixed` prior that the intercept's data contradict."""

import numpy as np
import pytest

import lmer2stan
from catalogue import simulated
from evaluating import Evaluator

FORMULA = "y ~ x + a + (1 | subj)"


def shifted(by):
    return simulated().assign(y=lambda frame: frame["y"] - 10 + by)


def priors_of(priors, formula=FORMULA, data=None, **options):
    data = shifted(0) if data is None else data
    return lmer2stan.transpile(formula, data, priors=priors, **options).priors


def test_slopes_leaves_out_the_intercept_and_yields_to_a_name():
    found = priors_of({"slopes": "normal(0, 1)", "a": "normal(0, 2)"})
    assert (found["x"], found["a"]) == ("normal(0, 1)", "normal(0, 2)")
    assert found["(Intercept)"].endswith("(default)")
    found = priors_of({"slopes": "normal(0, 1)", "fixed": "normal(0, 50)"})
    assert (found["(Intercept)"], found["x"]) == ("normal(0, 50)", "normal(0, 1)")


def test_a_column_called_slopes_keeps_its_key():
    data = shifted(0).rename(columns={"x": "slopes"})
    found = priors_of({"slopes": "normal(0, 1)"}, "y ~ slopes + a", data)
    assert found["slopes"] == "normal(0, 1)"
    assert found["a"].endswith("(default)")


@pytest.mark.parametrize("more", [{}, {"fixed": "cauchy(0, 3)"}])
def test_without_data_the_program_has_the_same_density(more):
    priors = {"slopes": "normal(0, 0.5)", **more}
    known = lmer2stan.transpile(FORMULA, shifted(0), priors=priors, form="direct")
    general = Evaluator(lmer2stan.transpile(FORMULA, priors=priors).code, known.arrays)
    point = np.random.default_rng(0).normal(size=general.size)
    assert general.gradient(point) == pytest.approx(Evaluator.of(known).gradient(point))


@pytest.mark.parametrize(
    ("level", "prior"),
    [(250, "normal(0, 1)"), (-40, "normal(0, 5)"), (30, "uniform(-5, 5)"), (-9, "exponential(1)")],
)
@pytest.mark.parametrize("form", ["auto", "direct"])
def test_a_fixed_prior_that_the_intercept_contradicts_is_refused(level, prior, form):
    with pytest.raises(lmer2stan.PriorError, match="'slopes'"):
        priors_of({"fixed": prior}, data=shifted(level), form=form)


def test_the_same_in_another_predictor():
    formula, data = "bf(y ~ x, sigma ~ x)", shifted(0).assign(y=lambda frame: 100 * frame["y"])
    with pytest.raises(lmer2stan.PriorError, match=r"'sigma_slopes'.*'sigma_\(Intercept\)'"):
        priors_of({"sigma_fixed": "normal(0, 0.5)"}, formula, data)
    assert priors_of({"sigma_fixed": "normal(0, 5)"}, formula, data)["sigma_x"] == "normal(0, 5)"


def test_the_same_under_a_link():
    with pytest.raises(lmer2stan.PriorError, match="'slopes'"):
        priors_of({"fixed": "normal(0, 0.5)"}, "rt ~ x + (1 | subj)", family="gamma")


@pytest.mark.parametrize(
    "priors",
    [
        {"fixed": "normal(0, 100)"},
        {"fixed": "cauchy(0, 2.5)"},  # Its heavy tail lets the data win.
        {"fixed": "normal(0, 1)", "(Intercept)": "normal(0, 1)"},
    ],
)
def test_a_harmless_or_a_deliberate_prior_is_kept(priors):
    assert priors_of(priors, data=shifted(250))["(Intercept)"] == priors["fixed"]
