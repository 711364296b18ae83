"""The families of proportions, zeros, response times and unordered categories."""

import numpy as np
import pandas as pd
import pytest
from evidence_data import table
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from test_densities import TOLERANCE, family_case, mismatch
from textbook import MIXTURES, log_likelihood

import lmer2stan
from catalogue import simulated
from evaluating import Evaluator
from lmer2stan.api import make_job
from lmer2stan.runtime.analysis.prediction.responses import mean_over_groups
from lmer2stan.runtime.fitting.sampling.space import Space
from lmer2stan.runtime.maths.families.lookup import law_of
from lmer2stan.transpiler import FAMILIES, find_family

FURTHER = [*MIXTURES, "beta", "beta_binomial", "nbinom1", "shifted_lognormal", "exgaussian"]
WITH_TRIALS = ("beta_binomial", "zero_inflated_binomial")


@pytest.mark.parametrize("family", FURTHER)
@pytest.mark.parametrize("extras", [(), ("weights", "offset")])
def test_the_posterior_under_default_priors_is_the_textbooks(family, extras):
    extras = extras or (("weights",) if family in WITH_TRIALS else ())
    case, options = family_case(family, FAMILIES[family].links[0].name, extras)
    assert mismatch(*case, **options) < TOLERANCE


def test_the_densities_that_only_glmmtmb_has():
    """The figures are glmmTMB 1.1.14's objective at these values."""
    eta = 0.2 + 0.7 * np.array([-1, 0, 0.5, 1, 2, -2])
    at = {"phi": 7.0, "lower_cutoff": special.expit(-1.2), "cutoff_gap": 1.5 + 1.2}
    for family, y, recorded in [
        ("ordbeta", [0, 0.3, 1, 0.85, 0.6, 0.05], -4.07380859238),
        ("nbinom1", [0, 3, 1, 7, 12, 0], -13.6125582689),
    ]:
        kind, y = find_family(family), np.array(y, dtype=float)
        assert law_of(kind, at).log_density(y, eta).sum() == pytest.approx(recorded, abs=1e-9)
        textbook = log_likelihood(family, kind.link.name, y, 1, eta, at)
        assert textbook.sum() == pytest.approx(recorded, abs=1e-9)


def test_categories_and_discrimination_against_their_definitions():
    rng = np.random.default_rng(0)
    y, (eta, other, log_disc) = np.arange(9.0) % 3, rng.normal(size=(3, 9))
    family = find_family("categorical").with_categories("abc")
    expected = special.log_softmax([0 * eta, eta, other], axis=0)[y.astype(int), np.arange(9)]
    assert law_of(family, {"muc": other}).log_density(y, eta) == pytest.approx(expected)

    cuts = np.array([-np.inf, -0.5, 1, np.inf])
    hidden = stats.norm(eta, np.exp(-log_disc))
    expected = hidden.cdf(cuts[y.astype(int) + 1]) - hidden.cdf(cuts[y.astype(int)])
    law = law_of(
        find_family("cumulative(probit)"), {"thresholds": cuts[1:3], "disc": np.exp(log_disc)}
    )
    assert np.exp(law.log_density(y, eta)) == pytest.approx(expected)


@pytest.mark.parametrize("family", [*FURTHER, "categorical", "cumulative"])
def test_far_out_predictors_leave_the_density_and_its_gradient_finite(family):
    """Every parameter has a predictor, and each in turn and all together go far out."""
    data = table("cumulative" if family == "categorical" else family)
    left = "y"
    if family in WITH_TRIALS:
        data["y"], left = np.arange(len(data)) % 4, "y | trials(3)"
    others = [f"{own.name} ~ 1" for own in find_family(family).auxiliary]
    formula = f"bf({', '.join([f'{left} ~ 1', *others])})"
    engine = Evaluator.of(lmer2stan.transpile(formula, data, family=family, form="direct"))
    names = engine.model.constrained_names
    axes = np.eye(engine.size)[[name.startswith("beta[") for name in names[: engine.size]]]
    for direction in [*axes, axes.sum(axis=0), axes[0] - axes[1:].sum(axis=0)]:
        for distance in (-100, -40, 40, 100):
            point = distance * direction
            if family == "shifted_lognormal":  # Above the smallest response, ndt has no density.
                point[-1] = min(point[-1], -5)
            assert np.isfinite([engine.density(point), *engine.gradient(point)]).all(), point


@pytest.mark.parametrize(
    ("family", "values", "limit"),
    [
        ("nbinom1", {"phi": 1e-18}, stats.poisson(np.e)),
        ("negative_binomial", {"shape": 1e18}, stats.poisson(np.e)),
        ("beta_binomial", {"phi": 1e18}, stats.binom(5, special.expit(1))),
        ("exgaussian", {"sigma": 2.0, "beta": 1e-12}, stats.norm(1, 2)),
        ("exgaussian", {"sigma": 1e-12, "beta": 2.0}, stats.expon(-1, 2)),
    ],
)
def test_a_family_meets_its_limit_without_cancellation(family, values, limit):
    """Rounding errors out there would be false modes, which chains do not leave."""
    y, is_binomial = np.arange(5.0), family == "beta_binomial"
    expected = limit.logpdf(y) if family == "exgaussian" else limit.logpmf(y)
    law = law_of(find_family(family), values, trials=5.0)
    assert law.log_density(y, np.ones(5)) == pytest.approx(expected, abs=1e-8)

    constants = {name: f"constant({value})" for name, value in values.items()}
    formula, data = "y | trials(5) ~ 1" if is_binomial else "y ~ 1", pd.DataFrame({"y": y})
    priors = constants | {"fixed": "uniform(0, 2)"}
    program = lmer2stan.transpile(formula, data, family=family, priors=priors, form="direct")
    engine, moved = Evaluator.of(program), 2 * special.expit(-0.1)
    change = law.log_density(y, np.full(5, moved)).sum() - expected.sum()
    change += np.log(moved * (2 - moved))  # This is the Jacobian of the bounds.
    assert engine.density([-0.1]) - engine.density([0.0]) == pytest.approx(change, abs=1e-6)


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "hurdle_poisson", "ordbeta"])
def test_a_response_may_lack_a_point_mass(family):
    data = table(family).query("y > 0")
    engine = Evaluator.of(lmer2stan.transpile("y ~ x + (1 | g)", data, family=family))
    assert np.isfinite(engine.gradient(np.zeros(engine.size))).all()


@pytest.mark.parametrize(
    ("family", "value", "rule"),
    [
        ("beta", 0, "above 0 and below 1. For 0 and 1 themselves, use ordbeta"),
        ("zero_inflated_beta", 1, "of at least 0 and below 1"),
        ("ordbeta", 1.5, "of at least 0 and at most 1"),
        ("hurdle_gamma", -1, "of at least 0"),
        ("shifted_lognormal", 0, "above 0"),
        ("hurdle_poisson", 0.5, "counts"),
    ],
)
def test_a_response_outside_the_support_is_refused_with_its_row(family, value, rule):
    data = table(family).astype({"y": float})
    data.loc[6, "y"] = value
    with pytest.raises(lmer2stan.DataError, match=f"row 7.*{rule}"):
        lmer2stan.design("y ~ x", data, family=family)


@pytest.mark.parametrize(
    ("formula", "family", "options", "reason"),
    [
        ("0 * k ~ x", "hurdle_poisson", {}, "0 in every row"),
        ("2 * hit ~ x", "hurdle_gamma", {}, "2 in every row in which it is not 0"),
        ("hit ~ x", "beta_binomial", {}, "more than one trial"),
        ("k ~ x", "zero_inflated_poisson", {"priors": {"fixed": "flat"}}, "improper"),
        ("rt ~ x", "shifted_lognormal", {"priors": {"ndt": "constant(900)"}}, "none of the values"),
        ("f ~ x", "categorical", {"offset": "z"}, "Each category has a predictor"),
    ],
)
def test_what_leaves_nothing_sound_to_fit_is_refused(formula, family, options, reason):
    with pytest.raises(lmer2stan.Error, match=reason):
        lmer2stan.transpile(formula, simulated(), family=family, **options)


def test_the_shift_is_bounded_by_the_data_but_the_fast_program_is_not_written_for_them():
    first, second = (
        lmer2stan.transpile("rt ~ x", simulated().assign(rt=rt), family="shifted_lognormal")
        for rt in (simulated().rt, simulated().rt + 100)
    )
    assert first.code == second.code
    assert second.arrays["highest_ndt"] == simulated().rt.min() + 100
    assert "highest_ndt = min(y)" in lmer2stan.transpile("rt ~ x", family="shifted_lognormal").code


def test_with_a_predictor_for_the_shift_the_chains_start_below_every_response():
    data = simulated().assign(rt=simulated().rt / 2 + 250 + 50 * simulated().a)
    options = {"family": "shifted_lognormal"}
    job = make_job(lmer2stan.design("bf(rt ~ x + (1 | subj), ndt ~ a)", data, **options), options)
    centre = Space(job.program.compiled.parameters, job.problem, job.pilot).centre
    assert np.isfinite(Evaluator.of(job.program).density(centre))


@pytest.mark.parametrize("family", ["hurdle_poisson", "hurdle_lognormal", "ordbeta"])
def test_the_mean_over_groups_is_the_integral(family):
    values = {"hu": 0.3, "sigma": 0.5, "phi": 4.0, "lower_cutoff": 0.2, "cutoff_gap": 3.0}
    law, groups = law_of(find_family(family), values), stats.norm(-0.5, 2)
    exact, _ = integrate.quad(lambda eta: law.mean(np.array([eta]))[0] * groups.pdf(eta), -25, 30)
    found = mean_over_groups(law, np.array([[-0.5]]), np.array([[4.0]]))
    assert found.item() == pytest.approx(exact, rel=1e-6)


SPELLINGS = {
    "Beta()": "beta logit",
    "glmmTMB::beta_family(link = 'probit')": "beta probit",
    'cumulative("probit", threshold = "flexible")': "cumulative probit",
    "binomial(link = cloglog)": "binomial cloglog",
    "Gaussian": "gaussian identity",
    "normal": "gaussian identity",
    "Gamma": "gamma inverse",
    "Gamma(log)": "gamma log",
    "gamma": "gamma log",
    'brmsfamily("Gamma")': "gamma log",
    "inverse.gaussian()": "inverse_gaussian 1/mu^2",
    "inverse.gaussian(link = 1/mu^2)": "inverse_gaussian 1/mu^2",
    "inverse_gaussian": "inverse_gaussian log",
    'c("poisson", "sqrt")': "poisson sqrt",
    "nbinom2": "negative_binomial log",
    "t_family()": "student identity",
    'brmsfamily("student", link_nu = "logm1")': "student identity",
}


@pytest.mark.parametrize("text", SPELLINGS)
def test_spellings(text):
    family = find_family(text)
    assert f"{family.name} {family.link}" == SPELLINGS[text]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("cratio()", "no family 'cratio'"),
        ("binomial(cauchit)", "no 'cauchit' link"),
        ('gaussian(link_sigma = "identity")', "link_sigma can only be log"),
        ('cumulative(threshold = "equidistant")', "threshold can only be flexible"),
        ('categorical(refcat = "b")', "refcat can only be NULL"),
        ('poisson(link_sigma = "log")', "no argument 'link_sigma'"),
        ("poisson(log, 2)", "name each argument"),
        ("glmmTMB::lognormal()", "the log of the mean"),
        ('"Gamma"', "Say which"),
        ("poisson(", "neither"),
        ("poisson + 1", "neither"),
    ],
)
def test_what_we_lack_is_refused_by_name(text, reason):
    with pytest.raises(lmer2stan.OptionError, match=reason):
        find_family(text)


# These are glmmTMB 1.1.14's estimates and standard errors of the intercept and of x.
GLMMTMB = {
    "beta": ("share", [-0.0863, 0.2912], [0.134, 0.0529]),
    "ordbeta": ("rated", [0.0082, 0.2788], [0.12, 0.0589]),
    "nbinom1": ("count", [1.923, 0.0143], [0.0607, 0.0358]),
    "zero_inflated_negbinomial": ("absent_count", [1.923, 0.0525], [0.0694, 0.0464]),
    "zero_inflated_binomial": ("cbind(k, n - k)", [-0.4988, 0.1812], [0.1, 0.0644]),
    "hurdle_poisson": ("absent_count", [1.929, 0.0496], [0.0665, 0.0281]),
    "hurdle_gamma": ("absent_rt", [5.986, 0.0902], [0.0459, 0.0219]),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", GLMMTMB)
def test_default_fits_lie_close_to_glmmtmb(family):
    left, estimates, errors = GLMMTMB[family]
    fit = lmer2stan.fit(f"{left} ~ x + (1 | subj)", simulated(), family=family, seed=1)
    assert fit.diagnostics.ok
    assert (np.abs(fit.summary()["mean"].iloc[:2] - estimates) < 0.25 * np.array(errors)).all()
    assert len(fit.loo().pointwise) == len(simulated())  # A row is one case, whatever its trials.


@pytest.mark.slow
def test_unordered_categories_have_probabilities_and_no_mean(tmp_path):
    data = pd.DataFrame({"y": ["no"] * 60 + ["not sure"] * 30 + ["yes"] * 110})
    fit = lmer2stan.fit("y ~ 1", data, family="categorical", seed=1)
    assert list(fit.summary().index) == ["munotsure_(Intercept)", "muyes_(Intercept)"]
    chances = fit.predict(data.head(1), kind="category")["mean"].droplevel(0)
    assert dict(chances) == pytest.approx({"no": 0.3, "not sure": 0.15, "yes": 0.55}, abs=0.005)
    for question in (
        fit.predict,
        fit.r2,
        fit.predict_draws,
        lambda: fit.predict_draws(kind="link"),
    ):
        with pytest.raises(lmer2stan.OptionError, match="Unordered categories have no"):
            question()


def test_an_unknown_family_is_named_whatever_its_arguments():
    with pytest.raises(lmer2stan.OptionError, match="no family 'mixture'"):
        find_family("mixture(gaussian, gaussian)")


PIECES = ["binomial", "Gamma", "brmsfamily", "c", "brms::", "(", ")", ",", "link=", "log", '"', "1"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_gives_a_family_with_one_of_its_links_or_an_option_error(text):
    try:
        family = find_family(text)
    except lmer2stan.OptionError:
        return
    assert family.link in family.links
