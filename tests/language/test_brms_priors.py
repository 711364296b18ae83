"""Priors written as brms's calls: which parameters they reach, and what is refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lmer2stan
from catalogue import simulated
from lmer2stan.api import make_job
from lmer2stan.cli import main
from lmer2stan.transpiler.priors.brms import read_brms_priors

FORMULA = "bf(y ~ x + z + (x | subj), sigma ~ x + (1 | item))"


def stated(priors, formula=FORMULA):
    job = make_job(lmer2stan.design(formula, simulated()), {"priors": priors})
    return {p.name: p.stated.arguments for p in job.problem.model.parameters if p.stated}


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("class = b", ["x", "z"]),
        ("coef = z", ["z"]),
        ("Intercept", ["(Intercept)"]),
        ("class = b, dpar = sigma", ["sigma_x"]),
        ("class = Intercept, dpar = sigma", ["sigma_(Intercept)"]),
        ("class = sd", ["sd_(Intercept)|subj", "sd_x|subj"]),
        ("class = sd, group = subj, coef = x", ["sd_x|subj"]),
        ("class = sd, dpar = sigma", ["sd_sigma_(Intercept)|item"]),
    ],
)
def test_a_prior_reaches_what_it_reaches_in_brms(target, names):
    assert stated(f"prior(normal(0, 7), {target})") == dict.fromkeys(names, (0, 7))


def test_the_most_specific_prior_wins_in_any_order():
    general, specific = "prior(normal(0, 1))", "prior(normal(2, 3), coef = x)"
    expected = {"x": (2, 3), "z": (0, 1)}
    assert stated(f"{general} + {specific}") == stated(f"c({specific}, {general})") == expected


def test_the_spellings_agree():
    texts = [
        "prior(normal(0, 0.5), class = b)",
        'set_prior("normal(0, 1.0 / 2)", class = "b")',
        "brms::prior_string('normal(0, .5)', 'b', lb = NA)",
    ]
    assert len({tuple(read_brms_priors(text).items()) for text in texts}) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prior(normal(0, 1), coef = absent)", "absent"),
        ("prior(normal(0, 1), dpar = nu)", "nu"),
        ("prior(normal(0, 1), class = sigma)", "sigma"),
        ("prior(normal(0, 1)) + prior(cauchy(0, 1))", "two priors"),
        ("prior(normal(0, 1), coef = x, lb = 0)", "whole class"),
        ("prior(normal(0, 1), nlpar = a)", "nlpar"),
        ("prior(normal(0, 1), tag = a)", "tag"),
        ("prior(normal(0, 1), lb = low)", "plain numbers"),
        ("prior(normal(0, 1/2))", "1/2"),
        ("prior(horseshoe(1))", "horseshoe"),
        ("prior(normal(0, system('ls')))", "system"),
    ],
)
def test_what_is_refused_is_named(text, words):
    with pytest.raises(lmer2stan.PriorError, match=words):
        stated(text)


PIECES = ["prior(", "set_prior(", "c(", "normal(", "constant(", "lkj(", ")", ")", ",", ",", "+"]
PIECES += ["0", "1", "1e999", "-", "/", "^", '"', "class=", "coef=", "lb=", "b", "sd", "NA", "log("]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_finite_priors_or_a_prior_error(middle):
    for text in (middle, f"prior(normal(0, {middle}))", f"prior(normal(0, 1), {middle})"):
        try:
            found = read_brms_priors(text)
        except lmer2stan.PriorError:
            continue
        for prior, bounds in found.values():
            assert np.isfinite([*prior.arguments, *(b for b in bounds if b is not None)]).all()


def test_the_command_line_takes_them(capsys):
    assert main(["y ~ x + (1 | g)", "--prior", "prior(cauchy(0, 7), class = sd)"]) == 0
    assert "cauchy(0, 7)" in capsys.readouterr().out


@pytest.mark.parametrize("form", ["auto", "direct"])
def test_a_centred_intercept_and_a_constant_sigma_give_the_closed_form(form):
    table = simulated().head(30).assign(x=lambda t: t["x"] + 5)
    priors = "prior(normal(1, 0.2), Intercept) + prior(normal(0, 1)) + prior(constant(2), sigma)"
    fit = lmer2stan.fit("y ~ x", table, priors=priors, form=form, seed=1)
    X = np.column_stack([np.ones(30), table["x"]])
    root = np.array([[1 / 0.2, table["x"].mean() / 0.2], [0, 1]])
    covariance = np.linalg.inv(X.T @ X / 4 + root.T @ root)
    mean = covariance @ (X.T @ table["y"] / 4 + root.T @ [1 / 0.2, 0])
    summary, sds = fit.summary().loc[["(Intercept)", "x"]], np.sqrt(np.diag(covariance))
    allowed = stats.norm.isf(1e-4) * sds / np.sqrt(summary["ess_bulk"])
    assert (abs(summary["mean"] - mean) < allowed).all()
    assert (abs(summary["sd"] - sds) < allowed).all()
