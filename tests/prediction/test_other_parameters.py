"""After a fit with several predictors, everything is held to plain numpy on the draws."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from small_fits import all_effects, assert_summarises, pooled, short_fit

import lmer2stan
from catalogue import simulated
from lmer2stan import DataError, OptionError

DATA = simulated()
SUBJ, X, A, Z = (DATA[name].to_numpy() for name in ("subj", "x", "a", "z"))


@cache
def linked(left="y", family="gaussian"):
    sigma = "sigma ~ a + offset(z / 9) + (1 | p | subj)"
    return short_fit(f"bf({left} ~ x + (1 | p | subj), {sigma})", family=family)


def column(fit, name):
    return pooled(fit, name)[:, None]


def fixed_parts(fit, x=X, a=A, z=Z):
    mean = column(fit, "(Intercept)") + column(fit, "x") * x
    return mean, column(fit, "sigma_(Intercept)") + column(fit, "sigma_a") * a + z / 9


def by_hand(fit):
    (mean, log_sigma), (effects,) = fixed_parts(fit), all_effects(fit)
    return mean + effects[:, SUBJ, 0], np.exp(log_sigma + effects[:, SUBJ, 1])


def test_predictions_of_each_parameter_and_of_the_response():
    fit = linked("rt", "lognormal")
    mean, sigma = by_hand(fit)
    assert_summarises(fit.predict(parameter="sigma"), sigma)
    assert_summarises(fit.predict(DATA[:5], "link", parameter="sigma"), np.log(sigma[:, :5]))
    assert_summarises(fit.predict(parameter="mu"), mean)
    assert_summarises(fit.predict(), np.exp(mean + sigma**2 / 2))
    assert_summarises(fit.predict(groups=False, parameter="sigma"), np.exp(fixed_parts(fit)[1]))
    scores = (np.log(fit.predict_draws(kind="observation")) - mean) / sigma
    assert stats.kstest(scores.ravel(), "norm").pvalue > 1e-3


def test_a_scalar_parameter_and_bad_requests():
    fit = short_fit("y ~ x")
    assert_summarises(fit.predict(DATA[:1], parameter="sigma"), pooled(fit, "sigma"))
    assert_summarises(fit.means(parameter="sigma", scale="link"), np.log(pooled(fit, "sigma")))
    for options in ({"parameter": "nu"}, {"parameter": "sigma", "kind": "observation"}):
        with pytest.raises(OptionError, match="cannot be"):
            fit.predict(**options)


def test_new_groups_have_correlated_effects():
    fit, new = linked(), pd.DataFrame({"subj": np.arange(100, 400), "x": 0, "a": 0, "z": 0})
    scores = [
        (fit.predict_draws(new, "link", parameter=name, new_groups=True) - centre)
        / column(fit, f"sd_{prefix}(Intercept)|subj")
        for name, prefix, centre in zip(
            ["mu", "sigma"], ["", "sigma_"], fixed_parts(fit, 0, 0, 0), strict=True
        )
    ]
    cor = column(fit, "cor_sigma_(Intercept).(Intercept)|subj")
    rest = (scores[1] - cor * scores[0]) / np.sqrt(1 - cor**2)
    assert stats.kstest(rest.ravel(), "norm").pvalue > 1e-3


def test_means_and_contrasts_of_sigma():
    fit = linked()
    sigma = np.exp(fixed_parts(fit, 0, np.array([-1, 1]), Z.mean())[1])
    assert_summarises(fit.means("a", parameter="sigma"), sigma)
    assert_summarises(fit.contrasts("a", parameter="sigma", method={"d": [1, -1]}), -np.diff(sigma))
    wider = np.exp(column(fit, "sd_sigma_(Intercept)|subj") ** 2 / 2)
    assert_summarises(fit.means("a", parameter="sigma", groups="average"), sigma * wider)
    assert_summarises(fit.means(groups="average"), fixed_parts(fit, X.mean())[0])


@pytest.mark.parametrize(("left", "family"), [("rt", "lognormal"), ("log(rt)", "gaussian")])
def test_a_lognormal_mean_uses_sigma_and_has_no_average_over_its_effects(left, family):
    fit = linked(left, family)
    mean, log_sigma = fixed_parts(fit, X.mean(), np.array([-1, 1]), Z.mean())
    assert_summarises(fit.means("a"), np.exp(mean + np.exp(2 * log_sigma) / 2))
    with pytest.raises(OptionError, match="not finite"):
        fit.means("a", groups="average")


def test_each_predictor_has_its_own_inestimable_rows():
    table = DATA[(DATA["a"] < 0) | (DATA["b"] < 0)]
    fit = short_fit("bf(y ~ factor(a) * factor(b), sigma ~ factor(a) + factor(b))", table)
    new = pd.DataFrame({"a": [1], "b": [1]})
    assert np.isfinite(fit.predict(new, parameter="sigma")).all(axis=None)
    with pytest.raises(DataError, match="say nothing"):
        fit.predict(new)


def test_the_likelihood_by_row_and_with_a_group_integrated_out():
    from lmer2stan.runtime.analysis.loo.psis import leave_out

    fit, y = linked(), DATA["y"].to_numpy()
    logs = stats.norm.logpdf(y, *by_hand(fit))
    found = fit.loo().pointwise
    plain = leave_out(logs.T)
    is_sure = plain[:, 2] <= 0.5
    np.testing.assert_allclose(found["elpd"][is_sure], plain[is_sure, 0])

    # Given a subject's effect on sigma, its effect on the mean integrates out in closed form.
    mean, log_sigma = (part[:, SUBJ == 0] for part in fixed_parts(fit))
    sd, other = (column(fit, f"sd_{name}(Intercept)|subj") for name in ("", "sigma_"))
    cor, nodes = column(fit, "cor_sigma_(Intercept).(Intercept)|subj"), np.linspace(-7, 7, 141)
    u, between = nodes[:, None, None], (sd**2 * (1 - cor**2))[:, 0]
    residual, precision = y[SUBJ == 0] - mean - cor * sd * u, np.exp(-2 * (log_sigma + other * u))
    spread = 1 + between * precision.sum(-1)
    each = stats.norm.logpdf(residual, 0, precision**-0.5).sum(-1) - np.log(spread) / 2
    each += between * (precision * residual).sum(-1) ** 2 / spread / 2
    whole = special.logsumexp(each, axis=0, b=0.1 * stats.norm.pdf(nodes)[:, None])
    elpd = fit.loo("subj").pointwise["elpd"].iloc[0]
    assert elpd == pytest.approx(leave_out(whole[None])[0, 0], abs=5e-3)

    pytest.importorskip("arviz")
    stored = fit.to_arviz(log_likelihood=True)["log_likelihood"]["y"].to_numpy()
    np.testing.assert_allclose(stored.reshape(logs.shape), logs)


def test_simulation_follows_the_model_for_sigma():
    table = pd.DataFrame({"a": np.arange(4000) % 2})
    values = {"(Intercept)": 5, "sigma_(Intercept)": 1, "sigma_a": -2}
    y = lmer2stan.simulate("bf(y ~ 1, sigma ~ a)", table, values, seed=1)["y"]
    assert stats.kstest((y - 5) / np.exp(1 - 2 * table["a"]), "norm").pvalue > 1e-3


def test_a_saved_fit_predicts_and_prints_the_same(tmp_path):
    fit = linked()
    fit.save(tmp_path / "saved.fit")
    loaded = lmer2stan.load(tmp_path / "saved.fit")
    assert_summarises(loaded.predict(parameter="sigma"), by_hand(fit)[1])
    assert "Fixed effects of sigma (log link):" in repr(loaded) == repr(fit)
    own = by_hand(fit)[1][:, :1] / np.exp(column(fit, "sigma_a") * A[0] + Z[0] / 9)
    assert loaded.coef()["subj"]["sigma_(Intercept)"].iloc[0] == pytest.approx(np.log(own).mean())


def test_shares_of_variance_use_the_mean_and_the_average_residual():
    fit = linked()
    fixed, between = pooled(fit, "x") ** 2 * X.var(ddof=1), pooled(fit, "sd_(Intercept)|subj") ** 2
    residual = (by_hand(fit)[1] ** 2).mean(axis=1)
    assert_summarises(fit.icc(), between / (between + residual))
    total = (fixed + between + residual)[:, None]
    assert_summarises(fit.r2(), np.column_stack([fixed, fixed + between]) / total)


def test_a_zero_inflated_mean_averages_over_correlated_effects():
    table = DATA.assign(count=DATA["count"] * DATA["hit"])
    formula = "bf(count ~ 1 + (1 | p | subj), zi ~ a + (1 | p | subj))"
    fit = short_fit(formula, table, family="zero_inflated_poisson")
    sd, other = (column(fit, f"sd_{name}(Intercept)|subj") for name in ("", "zi_"))
    # Weighting the groups by their rates shifts the log odds of a zero by the covariance.
    shift = column(fit, "cor_zi_(Intercept).(Intercept)|subj") * sd * other
    nodes, masses = np.polynomial.hermite_e.hermegauss(60)
    odds = column(fit, "zi_(Intercept)") + column(fit, "zi_a") + shift + other * nodes
    rate = np.exp(column(fit, "(Intercept)") + sd**2 / 2)[:, 0]
    expected = rate * (special.expit(-odds) @ masses) / masses.sum()
    assert_summarises(fit.means(at={"a": 1}, groups="average"), expected)


def test_the_probability_of_an_unordered_category():
    fit = short_fit("f ~ x", family="categorical")
    lo, mid = (column(fit, f"mu{c}_(Intercept)") + column(fit, f"mu{c}_x") for c in ("lo", "mid"))
    expected = np.exp(mid) / (1 + np.exp(lo) + np.exp(mid))
    assert_summarises(fit.means(at={"x": 1}, category="mid"), expected)
    assert_summarises(fit.means(at={"x": 1}, parameter="mulo"), lo)
