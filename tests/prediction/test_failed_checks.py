"""Whatever is derived from a fit that failed its checks says so, and a sound fit stays quiet."""

import warnings
from functools import cache

import pytest
from small_fits import short_fit

import lmer2stan

TABLES = {
    "summary": lambda fit: fit.summary(),
    "fixef": lambda fit: fit.fixef(),
    "varcorr": lambda fit: fit.varcorr(),
    "describe": lambda fit: fit.describe("2 * x"),
    "ranef": lambda fit: fit.ranef()["subj"],
    "coef": lambda fit: fit.coef(intervals=True),
    "predict": lambda fit: fit.predict().head(),
    "means": lambda fit: fit.means("f"),
    "contrasts": lambda fit: fit.contrasts("f"),
    "icc": lambda fit: fit.icc(),
    "r2": lambda fit: fit.r2(),
    "loo": lambda fit: fit.loo(),
    "pointwise": lambda fit: fit.loo().pointwise,
    "compare_loo": lambda fit: lmer2stan.compare_loo({"own": fit, "other": sound()}),
}
NUMBERS = {
    "prob": lambda fit: fit.prob("x > 0"),
    "draws": lambda fit: fit.draws("x"),
    "predict_draws": lambda fit: fit.predict_draws(),
}


@cache
def failed():
    return short_fit("y ~ x + f + (1 | subj)", draws=50)


@cache
def sound():
    return short_fit("y ~ x + f + (1 | subj)", chains=4, draws=1000, warmup=None)


@pytest.mark.filterwarnings("error::lmer2stan.UnreliableFitWarning")
@pytest.mark.parametrize("name", TABLES)
def test_a_table_says_so_once(name):
    assert repr(TABLES[name](failed())).count("FAILED ITS CHECKS") == 1
    assert "FAILED" not in repr(TABLES[name](sound()))


@pytest.mark.parametrize("name", NUMBERS)
def test_plain_numbers_warn_once_at_the_line_that_asked(name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", lmer2stan.UnreliableFitWarning)
        NUMBERS[name](sound())
        NUMBERS[name](failed())
    assert [(w.category, w.filename) for w in caught] == [
        (lmer2stan.UnreliableFitWarning, __file__)
    ]
    assert "bulk ESS" in str(caught[0].message)


def test_a_refusal_does_not_silence_later_answers():
    with pytest.raises(lmer2stan.Error):
        failed().describe("nothing")
    assert failed().summary().notes
