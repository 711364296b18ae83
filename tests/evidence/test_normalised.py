"""The normalised direct program's prior integrates to 1. The other forms are held to it."""

import numpy as np
import pytest
from evidence_data import table
from scipy import stats

import lmer2stan
from evaluating import Evaluator
from lmer2stan.api import make_job

N_POINTS = 6000
MODELS = {
    "defaults": ("y ~ x + (1 | g)", "gaussian", {}),
    "cut": ("y ~ x", "gaussian", {"x": "gamma(2, 3)", "sigma": "normal(1, 1)"}),
    "uniform": (
        "y ~ 0 + x + z",
        "gaussian",
        {"fixed": "uniform(-1, 3)", "sigma": "uniform(-1, 2)"},
    ),
    "degrees": ("y ~ 1", "student", {}),
    "shape": ("y ~ 1", "inverse_gaussian", {}),
    "unstructured": ("y ~ 0 + (x | g)", "poisson", {}),
    "compound": ("y ~ 0 + cs(0 + f | g, hom = TRUE)", "poisson", {}),
    "one_correlation": ("y ~ 0 + ar1(0 + f | g)", "poisson", {"cor": "normal(0.5, 0.5)"}),
    "thresholds": ("y ~ x", "cumulative", {}),
    "stated_thresholds": ("y ~ 1", "cumulative", {"thresholds": "normal(0, 1)"}),
}


def normalised(formula, data, **options):
    job = make_job(lmer2stan.design(formula, data, **options), options | {"form": "direct"})
    return Evaluator.of(job.normalised_program)


@pytest.mark.parametrize("name", MODELS)
def test_the_prior_integrates_to_one(name):
    formula, family, priors = MODELS[name]
    program = normalised(formula, table(family), family=family, priors=priors, prior_only=True)
    # The effects are standard normal whatever the rest is, so they are held at zero.
    n_effects = sum(name.startswith("z_") for name in program.model.constrained_names)
    size, rng = program.size - n_effects, np.random.default_rng(0)
    proposal = stats.multivariate_t(np.zeros(size), 4 * np.eye(size), df=3)
    for _ in range(3):
        points = proposal.rvs(N_POINTS, rng).reshape(N_POINTS, size).clip(-30, 30)
        padded = np.pad(points, [(0, 0), (0, n_effects)])
        logs = np.array([_density(program, point) for point in padded]) - proposal.logpdf(points)
        weights = np.exp(logs + n_effects * np.log(2 * np.pi) / 2)
        spread = np.atleast_2d(np.cov(points.T, aweights=weights))
        proposal = stats.multivariate_t(np.average(points, 0, weights), spread, df=3)
    error = weights.std() / np.sqrt(N_POINTS)
    assert error < 0.02
    assert weights.mean() == pytest.approx(1, abs=4 * error)


def _density(program, point):
    try:
        return program.density(point)
    except RuntimeError:  # Far out, a correlation rounds to 1.
        return -np.inf


@pytest.mark.parametrize("form", ["auto", "direct"])
def test_a_parameter_that_only_a_uniform_prior_mentions_is_still_sampled(form):
    priors = {"fixed": "uniform(-1, 3)", "sigma": "uniform(1, 2)"}
    fit = lmer2stan.fit("y ~ x", table(), priors=priors, prior_only=True, form=form, seed=1)
    summary = fit.summary()
    errors = summary["sd"] / np.sqrt(summary["ess_bulk"])
    assert (abs(summary["mean"] - [1, 1, 1.5]) < 4 * errors).all()


def test_a_flat_prior_cannot_be_normalised():
    with pytest.raises(lmer2stan.PriorError, match="'x' cannot be normalised"):
        normalised("y ~ x", table(), priors={"x": "flat"})
