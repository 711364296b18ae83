"""Inputs with which fuzzing got a traceback, a numpy warning or NaN."""

import pytest

import lmer2stan
from tools import ROOT

FORMULA, DATA = "Reaction ~ Days + (Days | Subject)", ROOT / "examples/sleepstudy.csv"

pytestmark = pytest.mark.filterwarnings("error", "ignore:SAMPLING FAILED ITS CHECKS")


@pytest.mark.parametrize(
    ("key", "prior"),
    [
        ("Days", "logistic(1e308, 20)"),
        ("Days", "gamma(2.5, 1e-320)"),
        ("(Intercept)", "normal(0, 1e-320)"),
        ("fixed", "uniform(1, 1e308)"),
        ("sd", "inv_gamma(1e-320, 1)"),
        ("sd|Subject", "gamma(4, 1e308)"),
        ("sd_Days|Subject", "normal(0.5, 1e308)"),
        ("sigma", "uniform(0, 1e308)"),
    ],
)
def test_priors_that_would_overflow_are_refused(key, prior):
    with pytest.raises(lmer2stan.PriorError, match="too extreme"):
        lmer2stan.transpile(FORMULA, DATA, priors={key: prior})


def test_what_is_not_finite_is_not_summarised():
    fit = lmer2stan.fit(FORMULA, DATA, chains=1, draws=50, seed=1, progress=False)
    for expression in ["2 / -0", "log(-sigma)", "Days ^ `(Intercept)`"]:
        with pytest.raises(lmer2stan.FormulaError, match=r"in \d+ of 50 draws"):
            fit.describe(expression)
        assert fit.draws(expression).shape == (1, 50)
