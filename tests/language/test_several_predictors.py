"""brms's formulas, from their text to the stacked design."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lmer2stan
from lmer2stan.grammar import FormulaError
from lmer2stan.runtime.analysis.prediction.estimable import is_inestimable
from lmer2stan.runtime.posterior.storage.designs import pack_design, unpack_design
from lmer2stan.transpiler import read_formula

LINKED = (
    "bf(y ~ x + (x | p | g), sigma ~ f + I(2 * (f == 'b')) + offset(o) + (1 | p | g) + (1 | h))"
)


@pytest.fixture
def data():
    rng, rows = np.random.default_rng(1), np.arange(60)
    numbers = {name: rng.normal(size=60) for name in ("y", "x", "o")}
    labels = {"f": np.array(["a", "b"])[rows % 2], "g": rows // 6, "h": rows % 5}
    return pd.DataFrame({**numbers, **labels, "k": rows % 4, "n": 4 + rows % 3})


def test_the_predictors_stand_side_by_side(data):
    design = lmer2stan.design(LINKED, data)
    assert list(design.X) == ["(Intercept)", "x", "sigma_(Intercept)", "sigma_fb"]
    assert design.feeds == ("mu", "mu", "sigma", "sigma")
    assert design.dropped_columns == ('sigma_I(2 * (f == "b"))',)
    ones = np.ones(60)
    np.testing.assert_array_equal(design.X.T, [ones, data.x, ones, data.f == "b"])
    linked, alone = design.random
    assert list(linked.Z) == ["(Intercept)", "x", "sigma_(Intercept)"]
    assert (linked.feeds, alone.feeds) == (("mu", "mu", "sigma"), ("sigma",))
    np.testing.assert_array_equal(linked.Z.T, [ones, data.x, ones])
    assert design.offset is None
    np.testing.assert_array_equal(design.other_offsets["sigma"], data.o)


def test_subsets_new_data_and_saving_keep_every_predictor(data):
    design = lmer2stan.design(LINKED, data)
    saved = unpack_design(pack_design(design))
    for copy in (design.subset(range(30)), design.replay(data[:30]), saved.subset(range(30))):
        pd.testing.assert_frame_equal(copy.X, design.X[:30])
        np.testing.assert_array_equal(copy.other_offsets["sigma"], data.o[:30])
        for block, whole in zip(copy.random, design.random, strict=True):
            pd.testing.assert_frame_equal(block.Z, whole.Z[:30])
            assert block.feeds == whole.feeds


@pytest.mark.parametrize("trials", ["n", "7"])
def test_trials_are_the_same_as_cbind(data, trials):
    ours, theirs = (
        lmer2stan.design(f"{left} ~ x + (1 | g)", data, family="binomial")
        for left in (f"k | trials({trials})", f"cbind(k, {trials} - k)")
    )
    np.testing.assert_array_equal([ours.response, ours.trials], [theirs.response, theirs.trials])
    np.testing.assert_array_equal(ours.replay(data.drop(columns="k")).trials, theirs.trials)
    with pytest.raises(lmer2stan.DataError, match=r"row 4.*cannot exceed the trials"):
        lmer2stan.design("k | trials(2) ~ x", data, family="binomial")


def test_a_dropped_column_is_judged_within_its_own_predictor(data):
    design = lmer2stan.design("bf(y ~ x, sigma ~ a + b)", data.assign(a=data.x, b=2 * data.x))
    new = {"x": [5, 5], "a": [1, 1], "b": [2, 3]}
    assert is_inestimable(design, new).tolist() == [False, True]


def test_brms_priors_are_refused_where_brms_would_keep_a_dropped_column(data):
    with pytest.raises(lmer2stan.DataError, match="brms keeps"):
        lmer2stan.transpile("y ~ x + I(2 * x)", data, priors="prior(normal(0, 1), class = b)")


def test_only_the_end_of_an_interval_may_be_missing(data):
    gaps = data.assign(end=np.nan, w=data.n.where(data.index > 2), o=data.o.where(data.index < 59))
    design = lmer2stan.design("bf(y | cens(0, end) + weights(w) ~ 1, sigma ~ o)", gaps)
    assert design.rows.tolist() == list(range(3, 59))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("brms::brmsformula(formula = y ~ x, nl = FALSE, family = NULL)", "bf(y ~ x)"),
        ("bf(y ~ x) + lf(sigma ~ x) + student()", "bf(y ~ x, sigma ~ x, family = student())"),
        ("bf(y ~ x, sigma + nu ~ (1 | p | g))", "bf(y ~ x, sigma ~ (1 | 2 | g), nu ~ (1 | 2 | g))"),
        ("bf(y ~ 0 + x + Intercept, sigma ~ x)", "bf(y ~ x, sigma ~ x, center = FALSE)"),
        ("bf(y ~ x, sigma ~ 0 + Intercept)", "bf(y ~ x) + lf(sigma ~ 1, center = F)"),
        ("y | resp_se(s, TRUE) + resp_trunc(0) ~ x", "y | trunc(lb = 0) + se(s, sigma = TRUE) ~ x"),
        ("y ~ (x | gr(g:h, cor = FALSE, by = NULL))", "bf(y ~ (x || g:h))"),
        (
            "bf(y ~ (x | gr(g, id = 'p')), nu ~ (1 | p | g))",
            "bf(y ~ (x | q | g), nu ~ (1 | q | g))",
        ),
    ],
)
def test_brms_spellings_agree(text, meaning):
    assert replace(read_formula(text), text=meaning) == read_formula(meaning)


def test_what_the_calls_state():
    formula = read_formula("bf(y | cens(c, e) + trunc(ub = -1) ~ x, nu = 4) + student('log')")
    assert (formula.constants, formula.family) == ((("nu", 4),), 'student("log")')
    assert [v.name for v in formula.additions.variables] == ["c", "e", "-1"]
    assert (formula.additions.lower, formula.additions.upper.name) == (None, "-1")
    [term] = read_formula("bf(y ~ (1 || gr(g, id = 1)), nu ~ (1 || gr(g, id = 1)))").random
    assert (term.structure, term.label, term.intercept_only) == ("diag", "(1; nu: 1 || g)", False)


def test_the_reserved_intercept_keeps_contrasts_and_yields_to_a_column(data):
    # brms 2.23's standata() gives the columns Intercept and fb.
    design = lmer2stan.design("y ~ 0 + Intercept + f + (0 + Intercept + x | g)", data)
    assert (list(design.X), design.formula.fixed.is_centred) == (["(Intercept)", "fb"], False)
    assert list(design.random[0].Z) == ["(Intercept)", "x"]
    own = lmer2stan.design("y ~ 0 + Intercept", data.assign(Intercept=data.x))
    np.testing.assert_array_equal(unpack_design(pack_design(own)).replay({"Intercept": [3]}).X, 3)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("bf(y ~ a * x, a ~ 1, nl = TRUE)", "Non-linear"),
        ("bf(y ~ x, sigma ~ s(x))", r"s\(\) is not available"),
        ("mvbind(y, x) ~ f", "mvbind"),
        ("bf(y ~ f) + bf(x ~ f)", "several responses"),
        ("bf(y ~ f) + set_rescor(FALSE)", "set_rescor"),
        ("bf(y ~ x, decomp = 'QR')", "decomp"),
        ("bf(y ~ 0 + f, cmc = FALSE)", "cmc"),
        ("bf(y ~ x, centre = FALSE)", "centre"),
        ("bf(y ~ x, sigma ~ x, sigma = 2)", "twice"),
        ("bf(y ~ x, zi ~ x)", "no parameter 'zi'"),
        ("bf(y ~ x) + poisson()", "poisson.*gaussian"),
        ("y ~ (1 | gr(g, cov = A))", "cov"),
        ("y ~ (1 | gr(g, dist = 'student'))", "dist"),
        ("y ~ x + ar(o, g)", r"ar\(\)"),
        ("y | mi() ~ x", r"mi\(\)"),
        ("y | se(n) + rate(n) ~ x", r"rate\(\)"),
        ("y | weights(n, scale = TRUE) ~ x", "scale"),
        ("y | trials(n) ~ x", "binomial"),
        ("y ~ (1 | p | g/h)", "one grouping factor"),
        ("y ~ (x | p || g)", "single bars"),
        ("bf(y ~ (x | p | g), sigma ~ (1 || gr(g, id = 'p')))", "correlations, or none"),
        ("bf(y ~ (1 | g/h) + (1 | g))", "twice"),
        ("y ~ 0 + Intercept + (0 + Intercept + f | g)", "every level"),
        ("y ~ I(y ~ x)", "formula cannot stand"),
    ],
)
def test_what_we_lack_is_refused_by_name(data, text, named):
    with pytest.raises(lmer2stan.Error, match=named):
        lmer2stan.transpile(text, data, family="gaussian", form="direct")


ZI, DISP = "ziformula", "dispformula"


@pytest.mark.parametrize(
    ("family", "options", "added", "ours"),
    [
        ("gaussian", {ZI: "~0", DISP: "~1"}, None, "gaussian"),
        ("gaussian", {DISP: "~ f + (1|g)"}, "sigma ~ f + (1 | g)", "gaussian"),
        ("negative_binomial", {DISP: "~0 + f"}, "shape ~ 0 + f", "negative_binomial"),
        ("poisson", {ZI: "~."}, "zi ~ x + 1 + (1 | g)", "zero_inflated_poisson"),
        ("nbinom1", {DISP: "~f"}, "phi ~ f", "nbinom1"),
        ("truncated_nbinom2", {ZI: "~1", DISP: "~f"}, "hu ~ 1, shape ~ f", "hurdle_negbinomial"),
        ("glmmTMB::ziGamma(link = 'log')", {ZI: "~f"}, "hu ~ f", "hurdle_gamma"),
    ],
)
def test_glmmtmb_options_become_part_of_the_formula(data, family, options, added, ours):
    formula = "k ~ x + offset(o) + (1 | g)"
    design = lmer2stan.design(formula, data.assign(k=data.n), family=family, **options)
    assert design.formula.text == (f"bf({formula}, {added})" if added else formula)
    assert design.family.name == ours


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({ZI: "~x"}, "ziformula.*gaussian"),
        ({ZI: "~1", "family": "lognormal"}, "mean and sd of y"),
        ({DISP: "~x", "family": "lognormal"}, "mean and sd of y"),
        ({DISP: "~x", "family": "poisson"}, "dispformula.*poisson"),
        ({ZI: "~0 + (1 | g)", "family": "poisson"}, "ignores"),
        ({ZI: "~0", "family": "truncated_poisson"}, "needs a ziformula"),
        ({DISP: "~0"}, "without fixed terms"),
        ({DISP: "x"}, "starts with ~"),
        ({DISP: "~x, nu = 4"}, "cannot stand here"),
        ({DISP: "~x", "weights": "n"}, r"weights\(w\)"),
    ],
)
def test_glmmtmb_options_without_a_counterpart_are_refused(options, named):
    with pytest.raises(lmer2stan.Error, match=named):
        lmer2stan.transpile("k ~ x", **options)


def calls(names, arguments):
    return st.builds("{}({})".format, names, st.lists(arguments, max_size=3).map(", ".join))


def sums(parts):
    return st.lists(parts, min_size=1, max_size=3).map(" + ".join)


def words(text):
    return st.sampled_from(text.split())


values = words("x g 0 1 -2 TRUE NULL NA 'p' Intercept . g/h") | st.just("a ~ b")
labels = words("id cor by y2 sigma lb scale center family formula nl nu mu")
arguments = values | st.builds("{} = {}".format, labels, values)
groups = values | calls(words("gr brms::gr"), arguments)
bars = st.builds(
    "{}({} {} {})".format, words("+ diag"), sums(values), words("| || |p| |1||"), groups
)
additions = sums(calls(words("trials se resp_cens trunc weights mi"), arguments))
lefts = sums(words("y sigma mu")) | additions.map("y | {}".format)
formulas = st.builds("{} ~ {}".format, lefts, sums(values | bars))
inside = formulas | arguments
first = st.builds("bf({}, {})".format, formulas, inside)
models = st.builds("{} + {}".format, first, sums(calls(words("bf lf student"), inside)))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(formulas | first | models)
def test_any_brms_text_is_read_or_refused_at_a_place(text):
    try:
        formula = read_formula(text)
    except FormulaError as error:
        assert 0 <= error.span.start <= error.span.end <= len(text)
    else:
        assert formula.text == text
