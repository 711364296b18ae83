"""Models beyond lme4 against live glmmTMB: through `compare`, and in their log likelihood."""

import json
import os
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lmer2stan
from evaluating import Evaluator
from lmer2stan.cli import main


@cache
def table():
    rng, n = np.random.default_rng(0), 600
    g, h, x = np.arange(n) % 20, rng.integers(15, size=n), rng.uniform(-1, 1, n)
    u, v, w = rng.normal(0, 0.6, (3, 20))
    eta = 0.5 * x + u[g]
    is_absent = rng.random(n) < expit(-1 + x)
    mean, p = np.exp(1.5 + eta), expit(eta)
    share, latent = rng.beta(8 * p, 8 * (1 - p)), eta + rng.logistic(size=n)
    columns = {
        "real": eta + (u + v)[g] * x + np.exp(0.4 * x + w[h]) * rng.normal(size=n),
        "heavy": eta + np.exp(0.4 * x) * rng.standard_t(4, n),
        "count": rng.negative_binomial(3, 3 / (3 + mean)),
        "plain": rng.poisson(mean),
        "time": rng.gamma(3, mean / 3),
        "share": share,
        "rated": np.where(latent < -2, 0, np.where(latent > 1.5, 1, share)),
        "k": rng.binomial(10, share),
    }
    columns |= {f"{y}0": np.where(is_absent, 0, columns[y]) for y in list(columns)}
    return pd.DataFrame(columns | {"x": x, "g": g, "h": h, "n": 10, "w": 1 + np.arange(n) % 2})


@pytest.fixture
def glmmtmb(rscript_beyond_lme4, monkeypatch):
    monkeypatch.setenv("PATH", str(rscript_beyond_lme4.parent), prepend=os.pathsep)


MODELS = {
    "gaussian": "bf(real ~ x + (x | g), sigma ~ x + (1 | h))",
    "student": "bf(heavy ~ x + (1 | g), sigma ~ x + offset(w / 9))",
    "nbinom1": "count | weights(w) ~ x + offset(x / 2) + (1 | g)",
    "beta_binomial": "k | trials(n) + weights(w) ~ x + (1 | g)",
    "ordbeta": "rated ~ x + (1 | g)",
    "zero_inflated_negbinomial": "bf(count0 ~ x + (x || g), zi ~ x + (1 | h))",
    "zero_inflated_binomial": "cbind(k0, n - k0) ~ x + (1 | g)",
    "zero_inflated_beta": "bf(share0 ~ x + (1 | g), zi ~ x, phi ~ x)",
    "hurdle_poisson": "bf(plain0 ~ x + (1 | g), hu ~ x)",
    "hurdle_gamma": "time0 ~ x + (1 | g)",
}


@cache
def fitted(family):
    return lmer2stan.fit(MODELS[family], table(), family=family, seed=1, progress=False)


@pytest.mark.parametrize("family", MODELS)
def test_default_fits_agree_with_glmmtmb(family, glmmtmb):
    comparison = lmer2stan.compare(fitted(family))
    assert comparison.ok, comparison
    assert "agrees with glmmTMB" in comparison.conclusion
    of_the_mean = comparison.table.loc[["(Intercept)", "x"]]
    assert (of_the_mean["verdict"] == "agrees").all()
    assert of_the_mean["glmmTMB_se"].to_numpy() == pytest.approx(of_the_mean["sd"], rel=0.25)


def test_needless_zero_inflation_is_an_expected_difference(glmmtmb):
    data = {"y": np.tile([0, 1, 1, 2, 2, 2, 3, 3, 4, 5], 10), "x": np.arange(100) / 100}
    comparison = lmer2stan.compare("y ~ x", data, family="poisson", ziformula="~1", seed=1)
    assert comparison.ok, comparison
    assert list(comparison.table["verdict"]) == ["agrees", "agrees", "singular"]


def test_faults_planted_in_the_posterior_are_caught_from_a_saved_reference(glmmtmb, tmp_path):
    fit, path = fitted("hurdle_poisson"), tmp_path / "reference.json"
    lmer2stan.compare(fit, save_reference=path)
    variables = fit.posterior.variables
    shifted = variables | {"beta": variables["beta"] + np.array([0, 0.05, 0, 0.7])}
    faulty = replace(fit, posterior=replace(fit.posterior, variables=shifted))
    comparison = lmer2stan.compare(faulty, reference=path)
    assert comparison.conclusion == "DISAGREEMENT with glmmTMB in x, hu_x."
    other = MODELS["hurdle_poisson"].replace("hu ~ x", "hu ~ 1")
    with pytest.raises(lmer2stan.DataError, match="another model"):
        lmer2stan.compare(other, table(), family="hurdle_poisson", reference=path)


def test_the_command_names_glmmtmb(glmmtmb, tmp_path, capsys):
    table().to_csv(tmp_path / "data.csv")
    model = ["share ~ x + (1 | g)", str(tmp_path / "data.csv"), "--family", "beta"]
    assert main(["compare", *model, "--seed", "1", "--format", "json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["glmmTMB_version"].startswith("1.")
    assert [row["parameter"] for row in result["parameters"]][-1] == "phi"


def test_without_glmmtmb_the_message_names_it(rscript):
    with pytest.raises(lmer2stan.OptionError, match="cannot load glmmTMB"):
        lmer2stan.compare(fitted("hurdle_poisson"))


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("time ~ x + (1 | g)", {"family": "weibull"}, "the weibull family"),
        ("bf(real ~ (1 | p | g), sigma ~ (1 | p | g))", {}, "joins several predictors"),
        ("bf(real ~ (1 | g), sigma = 2)", {}, "fixed value of sigma"),
        ("bf(real ~ (1 | g), nu ~ x)", {"family": "student"}, "formula for nu"),
        ("bf(real ~ (1 | g), sigma ~ x)", {"weights": "w"}, "precisions"),
        ("real | trunc(lb = -99) ~ (1 | g)", {}, "trunc"),
        ("share ~ cs(0 + factor(w) | h)", {"family": "beta"}, "covariance structure"),
    ],
)
def test_what_neither_package_has_is_refused(formula, options, reason):
    with pytest.raises(lmer2stan.OptionError, match=reason):
        lmer2stan.compare(formula, table(), **options)


# For each family that brms lacks, these are the response and glmmTMB's parameters from ours.
ONLY_IN_GLMMTMB = {
    "nbinom1": ("count", lambda own: [np.log(own["phi"])]),
    "ordbeta": (
        "rated",
        lambda own: [
            np.log(own["phi"]),
            *(np.log(own["lower_cutoff"] / (1 - own["lower_cutoff"])) + [0, 1] * own["cutoff_gap"]),
        ],
    ),
}
LOG_LIKELIHOODS = """
suppressMessages(library(glmmTMB))
given <- jsonlite::fromJSON(file("stdin"))
model <- glmmTMB(y ~ x + offset(o), as.data.frame(given$data), family = given$family)
cat(sprintf("%.17g", -apply(given$points, 1, model$obj$fn)))
"""


@pytest.mark.parametrize("family", ONLY_IN_GLMMTMB)
def test_the_log_likelihood_is_glmmtmb_s(family, rscript_beyond_lme4, tmp_path):
    y, as_theirs = ONLY_IN_GLMMTMB[family]
    data = table().assign(y=table()[y], o=table()["w"] / 5)[["y", "x", "o"]]
    whole, prior = (
        lmer2stan.transpile(
            "y ~ x + offset(o)", data, family=family, form="direct", prior_only=only
        )
        for only in (False, True)
    )
    auxiliary, whole, prior = whole.compiled.model.auxiliary, *map(Evaluator.of, (whole, prior))
    points = np.random.default_rng(0).uniform(-1.5, 1.5, (8, whole.size))
    ours = np.array([whole.density(point) - prior.density(point) for point in points])
    converted = [
        [*own["beta"], *as_theirs({q.name: np.array(own[q.variable]) for q in auxiliary})]
        for own in map(whole.outputs, points)
    ]
    given = json.dumps({"data": data.to_dict("list"), "family": family, "points": converted})
    (tmp_path / "script.R").write_text(LOG_LIKELIHOODS)
    command = [rscript_beyond_lme4, tmp_path / "script.R"]
    theirs = subprocess.run(command, input=given, text=True, stdout=subprocess.PIPE, check=True)
    assert np.ptp(ours - np.array(theirs.stdout.split(), dtype=float)) < 1e-6
