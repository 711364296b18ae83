"""What fits with weights(), se(), cens() and trunc() answer, against quadrature and scipy."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_follows, sampled
from scipy import stats

import lmer2stan
from catalogue import simulated

STUDIES = pd.DataFrame({
    "y": [0.62, -0.1, 0.35, 0.9, 0.18, -0.45, 0.4, 0.05, 0.71, 0.3],
    "s": [0.3, 0.12, 0.5, 0.25, 0.05, 0.4, 0.2, 0.15, 0.6, 0.1],
    "study": list("abcdefghij"),
})  # fmt: skip
META = "y | se(s) ~ 1 + (1 | study)"


def test_a_meta_analysis_against_quadrature():
    fit = sampled(META, STUDIES, priors={"(Intercept)": "normal(0, 1)", "sd": "normal(0, 0.5)"})
    assert fit.diagnostics.ok and fit.program.form == "standardised"
    assert "sigma" not in fit.summary().index and "sigma" not in str(fit)
    mean, sd = np.linspace(-2, 2, 801)[:, None], (np.arange(600) + 0.5) / 250
    each = np.array(
        [stats.norm.pdf(y, mean, np.hypot(sd, s)) for y, s in STUDIES[["y", "s"]].values]
    )
    joint = each.prod(axis=0) * stats.norm.pdf(mean) * stats.norm.pdf(sd, 0, 0.5)
    joint /= joint.sum()
    draws = np.ravel(fit.draws("`sd_(Intercept)|study`")).reshape(fit.posterior.shape)
    assert_follows(draws, lambda x: np.interp(x, sd + 0.002, joint.sum(axis=0).cumsum()))
    assert fit.loo().elpd == pytest.approx(
        -np.log((joint / np.maximum(each, 1e-300)).sum(axis=(1, 2))).sum(), abs=0.15
    )
    at_zero = joint[400].sum() / 0.005 / stats.norm.pdf(0)
    assert fit.bayes_factor("(Intercept)").bf10 == pytest.approx(1 / at_zero, rel=0.1)
    share = draws**2 / (draws**2 + np.mean(STUDIES["s"] ** 2))
    assert fit.icc()["mean"].item() == pytest.approx(share.mean())

    assert len(fit.predict({"study": ["a"]})) == 1
    with pytest.raises(lmer2stan.DataError, match="no column 's'"):
        fit.predict({"study": ["a"]}, "observation")
    assert fit.predict({"study": ["e"], "s": [40]}, "observation")["sd"].item() == pytest.approx(
        40, rel=0.05
    )
    with pytest.raises(lmer2stan.OptionError, match="beyond lme4"):
        lmer2stan.compare(fit)


@pytest.mark.parametrize(
    ("response", "family"), [("y |", "gaussian"), ("k | trials(n) +", "binomial")]
)
def test_weights_say_the_same_as_repeated_rows(response, family):
    table = simulated().iloc[:96].assign(times=np.arange(96) % 4)
    options = {"family": family, "priors": {"fixed": "normal(0, 20)", "sd": "normal(0, 3)"}}
    options["priors"] |= {"sigma": "normal(0, 3)"} if family == "gaussian" else {}
    counted = sampled(f"{response} weights(times) ~ x + (1 | subj)", table, **options)
    long = table.loc[table.index.repeat(table["times"])]
    repeated = sampled(f"{response[:-1]} ~ x + (1 | subj)", long, **options)
    first, second = counted.summary(), repeated.summary()
    error = first["sd"] * np.sqrt(1 / first["ess_bulk"] + 1 / second["ess_bulk"])
    assert (abs(first["mean"] - second["mean"]) < 4.5 * error).all()
    assert counted.loo().elpd == pytest.approx(repeated.loo().elpd, abs=0.5)
    assert counted.loo().se == pytest.approx(repeated.loo().se, rel=0.02)
    assert counted.r2()["mean"].tolist() == pytest.approx(repeated.r2()["mean"].tolist(), abs=0.01)
    spreads = (fit.predict(table, "observation")["sd"].mean() for fit in (counted, repeated))
    assert next(spreads) == pytest.approx(next(spreads), rel=0.02)
    assert counted.plot("predictive").axes


def test_a_truncated_response_is_predicted_within_its_bounds(tmp_path):
    formula, table = "y | trunc(lb = least) ~ a + (1 | subj)", simulated().assign(least=9.0)
    truth = {"(Intercept)": 10, "a": 0.5, "sd_(Intercept)|subj": 1, "sigma": 2}
    table = lmer2stan.simulate(formula, table.drop(columns="y"), truth, seed=1)
    assert table["y"].min() > 9
    sampled(formula, table, draws=250).save(tmp_path / "saved.fit")
    fit = lmer2stan.load(tmp_path / "saved.fit")

    def mean_above(least, eta):
        sigma = np.ravel(fit.draws("sigma"))[:, None]
        return eta + sigma * stats.norm.pdf((least - eta) / sigma) / stats.norm.sf(
            (least - eta) / sigma
        )

    new = pd.DataFrame({"a": [-1, 1], "least": [9.0, 20.0]})
    eta = fit.predict_draws(new[["a"]], "link", groups=False)
    wanted = mean_above(new["least"].to_numpy(), eta)
    assert fit.predict_draws(new, groups=False) == pytest.approx(wanted)
    assert (fit.predict_draws(new, "observation", groups=False) > new["least"].to_numpy()).all()
    with pytest.raises(lmer2stan.DataError, match="no column 'least'"):
        fit.predict(new[["a"]], groups=False)
    nodes, masses = np.polynomial.hermite_e.hermegauss(30)
    sd = np.ravel(fit.draws("`sd_(Intercept)|subj`"))[:, None]
    averaged = mean_above(9, eta[:, :1] + sd * nodes) @ masses / masses.sum()
    assert fit.means("a", groups="average")["mean"][0] == pytest.approx(averaged.mean())
    with pytest.raises(lmer2stan.OptionError, match="no median"):
        fit.means("a", statistic="median")


def test_censored_rows_count_as_ranges():
    table = simulated().iloc[:96].copy()
    table["is_late"], table["rt"] = table["rt"] > 450, table["rt"].clip(upper=450)
    formula = "rt | cens(is_late) ~ x + (1 | subj)"
    fit = sampled(formula, table, family="lognormal", draws=250)
    law = stats.lognorm(
        np.ravel(fit.draws("sigma")).reshape(-1, 1), scale=np.exp(fit.predict_draws(kind="link"))
    )
    wanted = np.where(table["is_late"], law.logsf(450), law.logpdf(table["rt"]))
    found = fit.to_arviz(log_likelihood=True)["log_likelihood"]["y"].to_numpy()
    assert found.reshape(wanted.shape) == pytest.approx(wanted)
    surely, maybe = (line.get_ydata()[-1] for line in fit.plot("predictive").axes[0].lines)
    assert surely == maybe == pytest.approx(1 - table["is_late"].mean())
    plain = sampled("rt ~ x + (1 | subj)", table, family="lognormal", draws=250)
    with pytest.raises(lmer2stan.Error, match="censored differently"):
        lmer2stan.compare_loo({"censored": fit, "plain": plain})
    with pytest.raises(lmer2stan.FormulaError, match="Simulate without cens"):
        lmer2stan.simulate(formula, table, fit.summary()["mean"], family="lognormal")

    chosen = np.flatnonzero(table["a"] == 1)
    part = lmer2stan.design(formula, table.iloc[chosen], family="lognormal")
    assert np.array_equal(fit.design.subset(chosen).terms.high, part.terms.high)
