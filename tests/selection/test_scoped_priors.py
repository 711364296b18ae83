"""Bayes factors and prior draws under priors that are centred, bounded or constant."""

import numpy as np
import pytest
from quadratures import grouped, savage_dickey
from scipy import stats

import lmer2stan
from lmer2stan.runtime.reporting.prior_draws import PriorDraws

TABLE = grouped(1.0, n_groups=6).assign(x=lambda table: table["x"] + 2)
X, Y = TABLE["x"].to_numpy(), TABLE["y"].to_numpy()
INTERCEPT = "prior(normal(3, 0.5), class = Intercept)"
SIGMA = "prior(normal(0, 2), class = sigma, lb = 1.2)"
LEVELS, SIGMAS = np.linspace(1, 7, 61), np.linspace(1.205, 4.195, 300)


def fit(formula, *priors):
    return lmer2stan.fit(formula, TABLE, priors=" + ".join(priors), seed=1, progress=False)


def assert_agrees(factor, expected):
    assert factor.error <= 0.033
    assert abs(factor.log_bf10 - expected) < 4.5 * factor.error + 0.003  # the grid's own error


def log_joint(slope, level, sigma):
    """The slope's prior is normal(0, 1), before any bounds."""
    mean = level[..., None] + slope * (X - X.mean())
    priors = stats.norm.logpdf(slope) + stats.norm.logpdf(level, 3, 0.5) - sigma**2 / 8
    return priors + stats.norm.logpdf(Y, mean, sigma[..., None]).sum(axis=-1)


@pytest.mark.parametrize(
    ("bounds", "sigma", "sigmas"),
    [
        ((-5, 5), SIGMA, SIGMAS),
        pytest.param((0, 5), SIGMA, SIGMAS, marks=pytest.mark.slow),
        pytest.param(
            (-0.5, 1), "prior(constant(1.5), class = sigma)", [1.5], marks=pytest.mark.slow
        ),
    ],
)
def test_a_slope_beside_an_intercept_at_the_means(bounds, sigma, sigmas):
    cut = "" if bounds == (-5, 5) else ", lb = {}, ub = {}".format(*bounds)
    edges = np.linspace(*bounds, 101)
    at_zero = stats.truncnorm.logpdf(0, *bounds)
    expected = savage_dickey(at_zero, log_joint, (edges[1:] + edges[:-1]) / 2, LEVELS, sigmas)
    found = fit("y ~ x", f"prior(normal(0, 1), class = b{cut})", INTERCEPT, sigma)
    assert_agrees(found.bayes_factor("x"), expected)
    with pytest.raises(lmer2stan.PriorError, match="predictors' means"):
        found.bayes_factor("(Intercept)")


@pytest.mark.slow
def test_a_slope_of_sigma_beside_a_constant_coefficient():
    def log_joint(slope, level, log_sigma):
        sigma = np.exp(log_sigma[..., None] + slope * (X - X.mean()))
        priors = stats.norm.logpdf(slope) + stats.norm.logpdf(level, 3, 0.5) - log_sigma**2 / 2
        return priors + stats.norm.logpdf(Y, level[..., None] + X - X.mean(), sigma).sum(axis=-1)

    grids = np.linspace(-3, 3, 61), LEVELS, np.linspace(-1.5, 2, 51)
    of_sigma = [f"prior(normal(0, 1), class = {kind}, dpar = sigma)" for kind in ("b", "Intercept")]
    found = fit("bf(y ~ x, sigma ~ x)", "prior(constant(1), class = b)", INTERCEPT, *of_sigma)
    assert_agrees(
        found.bayes_factor("sigma_x"), savage_dickey(stats.norm.logpdf(0), log_joint, *grids)
    )
    assert "nan" not in repr(found)
    with pytest.raises(lmer2stan.PriorError, match="held constant"):
        found.bayes_factor("x")


def test_prior_draws_of_an_intercept_move_with_the_slopes():
    problem = fit("y ~ x", "prior(normal(1, 2), class = b)", INTERCEPT).job.problem
    drawn = PriorDraws(problem, 1).of(problem.model.coefficients[0])
    expected = stats.norm(3 - X.mean(), np.hypot(0.5, 2 * X.mean()))
    assert stats.kstest(drawn, expected.cdf).pvalue > 1e-3
