"""Any name works: the program loads, the numbers are the same, and the spelling is the user's."""

from functools import cache

import numpy as np
import pytest

import lmer2stan
from catalogue import simulated

SHORT = {"chains": 2, "draws": 150, "seed": 1, "progress": False}
# Each stands for a response, two predictors and two grouping factors.
NAMES = {
    "reserved": ["real", "int", "target", "vector", "data"],
    "reserved_in_cpp": ["double", "class", "template", "namespace", "lp__"],
    "function_endings": ["y", "x", "z", "study_lpdf", "rng"],
    "ours": ["y", "X", "N", "beta", "Z"],
    "our_prefixes": ["b", "sd_g", "g", "g_ortho", "g_2"],
    "parameters": ["nu", "sigma", "sd", "shape", "cor"],
    "spaces": ["reaction time", "dose (mg)", " x", "subject id", "item  no."],
    "quotes": ['say "a"', "it's", "back`tick", "back\\slash\\", "%s {0} $x"],
    "line_breaks": ["a\nb", "c\r\nd", "e\tf", "g\nreal h;", "i\u2028j\x0ck"],
    "comments": ["*/", "/*", "//", "*/ model { /*", "#include <x>"],
    "scripts": ["время", "剂量", "μ", "被试", "מילה"],
    "punctuation": ["a+b", "a.b", "a_b", "g.1", "g_1"],
    "formula_syntax": ["a~b", "x|g", "x:z", "(g)", "1"],
    "long": ["y" * 300, "x" * 300, "x" * 299 + "z", "g" * 300, "g" * 299 + "h"],
}
PLAIN = ["out", "p", "q", "first", "second"]
MODELS = {
    "direct": ("y", {"form": "direct"}),
    "integrated": ("y", {"form": "integrated"}),
    "standardised": ("count", {"form": "standardised", "family": "poisson"}),
}


def quoted(name):
    escaped = name.replace("\\", "\\\\").replace("`", "\\`")
    return "`" + escaped.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t") + "`"


def fitted(names, form):
    response, options = MODELS[form]
    table = simulated().iloc[:96].assign(pair=lambda d: d["subj"] // 2)
    second = "pair" if form == "integrated" else "item"  # nested, or crossed
    data = table[[response, "x", "a", "subj", second]].set_axis(names, axis=1)
    formula = "{0} ~ {1} + {2} + ({1} | {3}) + (1 | {4})".format(*map(quoted, names))
    return lmer2stan.fit(formula, data, **SHORT, **options)


@cache
def plain_summary(form):
    return fitted(PLAIN, form).summary()


def spellings(name):
    """As in R, a name that is not syntactic may appear in backticks."""
    return name, quoted(name)


@pytest.mark.slow
@pytest.mark.parametrize("form", MODELS)
@pytest.mark.parametrize("kind", NAMES)
def test_names_change_nothing_but_the_labels(kind, form):
    _, slope, other, group, second_group = NAMES[kind]
    fit = fitted(NAMES[kind], form)
    summary = fit.summary()
    assert fit.program.form == form
    assert summary.index.is_unique
    np.testing.assert_array_equal(summary.to_numpy(), plain_summary(form).to_numpy())

    labels = dict(zip(plain_summary(form).index, summary.index, strict=True))
    assert labels["p"] in spellings(slope)
    assert labels["q"] in spellings(other)
    pairs = [(x, g) for x in spellings(slope) for g in spellings(group)]
    assert labels["sd_p|first"] in [f"sd_{x}|{g}" for x, g in pairs]
    assert labels["sd_(Intercept)|second"].removeprefix("sd_(Intercept)|") in spellings(
        second_group
    )
    for label in summary.index:
        assert fit.draws(label).mean() == pytest.approx(summary.loc[label, "mean"])
    assert len(fit.ranef()) == 2
    for name in (slope, other, group, second_group):
        if name.isprintable() and len(name) < 50:
            for text in (str(fit), fit.program.explain()):
                assert any(spelling in text for spelling in spellings(name))


@pytest.mark.parametrize("kind", NAMES)
def test_the_program_without_data_is_valid_stan(kind):
    import stanli

    formula = "{0} ~ {1} + {2} + ({1} | {3}) + (1 | {4})".format(*map(quoted, NAMES[kind]))
    assert stanli.stan_to_mir(lmer2stan.transpile(formula).code)


LABELS = ["=1+1", "a\nb", "*/", 'say "a"', "被试", "a:b", "a|b", "`", "NULL", "a.b", "a_b", "<b>"]


@pytest.mark.parametrize("form", MODELS)
@pytest.mark.slow
def test_awkward_levels(form):
    response, options = MODELS[form]
    data = simulated().iloc[:96].assign(label=lambda d: np.array(LABELS)[d["item"]])
    fit = lmer2stan.fit(f"{response} ~ 0 + label + (1 | subj)", data, **SHORT, **options)
    assert set(fit.fixef().index) == {f"label{label}" for label in LABELS}
    fit = lmer2stan.fit(f"{response} ~ x + (1 | label)", data, **SHORT, **options)
    assert set(fit.ranef()["label"].index) == set(LABELS)


def test_two_coefficients_that_r_would_spell_alike_are_refused():
    data = simulated().assign(fmid=lambda d: d["x"])
    with pytest.raises(lmer2stan.DataError, match="two columns called fmid"):
        lmer2stan.fit("y ~ f + fmid + (1 | subj)", data, **SHORT)


def test_a_prior_reaches_an_awkward_name():
    data = simulated().rename(columns={"x": "dose (mg)", "subj": "int"})
    priors = {"`dose (mg)`": "normal(50, 0.001)", "sd|int": "uniform(7, 7.01)"}
    fit = lmer2stan.fit("y ~ `dose (mg)` + (1 | int)", data, priors=priors, **SHORT)
    means = fit.summary()["mean"]
    assert means["`dose (mg)`"] == pytest.approx(50, abs=0.01)
    assert means["sd_(Intercept)|int"] == pytest.approx(7, abs=0.01)
