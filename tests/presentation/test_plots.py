"""The plots hold the fit's numbers."""

import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from presented import MATHTEXT, SHORT, oddly_labelled, short, sleep
from scipy import stats

import lmer2stan
from catalogue import simulated
from lmer2stan.runtime.reporting.plots import KINDS
from lmer2stan.runtime.reporting.prior_draws import PriorDraws
from tools import ROOT

SLEEP = pd.read_csv(ROOT / "examples" / "sleepstudy.csv")


def spans(lines):
    return np.array(lines.get_segments())[:, :, 0]


def labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_coefficients():
    (axes,) = sleep().plot("coefficients", ["sigma", "Days"], prob=0.8).axes
    table = sleep().summary(0.8).loc[["sigma", "Days"]]
    assert labels(axes) == ["sigma", "Days"]
    np.testing.assert_allclose(spans(axes.collections[0]), table[["lower", "upper"]])
    assert labels(sleep().plot().axes[0]) == ["Days"]


def test_caterpillar():
    slopes = sleep().plot("caterpillar").axes[1]
    expected = sleep().ranef()["Subject"]["Days"].sort_values()
    assert labels(slopes) == list(expected.index)
    np.testing.assert_allclose(slopes.lines[-1].get_xdata(), expected)


def test_trace():
    (axes,) = sleep().plot("trace", "Days").axes
    np.testing.assert_array_equal([x.get_ydata() for x in axes.lines], sleep().draws("Days"))


def test_predictive_checks_by_condition():
    grid = sleep().plot("predictive", by="Days").axes
    assert [axes.get_title() for axes in grid] == [f"Days: {day}" for day in range(10)]
    shares, edges, _ = grid[9].patches[1].get_data()
    counts, _ = np.histogram(SLEEP.query("Days == 9")["Reaction"], edges)
    np.testing.assert_allclose(shares, counts / 18)

    (axes,) = sleep().plot("predictive", by="Subject").axes
    means = SLEEP.groupby("Subject")["Reaction"].mean().sort_values()
    assert labels(axes) == [f"Subject: {subject}" for subject in means.index]
    low, high = spans(axes.collections[0]).T
    assert ((low < means) & (means < high)).all()


def test_zeros_have_a_bin_of_their_own_among_large_counts():
    table = pd.DataFrame({"y": [0] * 30 + [1] * 20 + list(range(2, 152, 3))})
    (axes,) = lmer2stan.fit("y ~ 1", table, family="poisson", **SHORT).plot("predictive").axes
    shares, edges, _ = axes.patches[1].get_data()
    assert (shares[0], shares.sum()) == pytest.approx((0.3, 1))
    assert np.diff(edges)[1] > 1


def heights(axes):
    return [bar.get_height() for bar in axes.patches]


@pytest.mark.slow
@pytest.mark.parametrize("times", [1, 1.01])
def test_a_frequency_table_is_checked_as_its_cases_in_a_bar_for_each_category(times):
    counts = np.array([100, 600, 200, 100])
    table = pd.DataFrame({"grade": [1, 1.3, 1.7, 4], "n": counts * times})
    options = {"family": "cumulative", "weights": "n", "seed": 1, "progress": False}
    (axes,) = lmer2stan.fit("factor(grade) ~ 1", table, **options).plot("predictive").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "1.3", "1.7", "4"]
    np.testing.assert_allclose(heights(axes), counts / 1000)
    # The model is saturated, so a category's replicated count is beta-binomial.
    law = stats.betabinom(1000, counts, 1000 - counts)
    bands = 1000 * np.array(axes.collections[0].get_segments())[:, :, 1].T
    error = law.std() * np.sqrt(0.05 * 0.95 / 400) / stats.norm.pdf(stats.norm.ppf(0.05))
    assert (np.abs(bands - law.ppf([[0.05], [0.95]])) < 4 * error + 1).all()


@pytest.mark.slow
def test_the_means_of_many_conditions_heed_frequencies():
    table = pd.DataFrame({"site": np.arange(42) // 3, "y": [0, 1, 2] * 14, "n": np.arange(42) + 1})
    fit = lmer2stan.fit("y ~ (1 | site)", table, family="poisson", weights="n", **SHORT)
    (axes,) = fit.plot("predictive", by="site").axes
    means = table.loc[table.index.repeat(table["n"])].groupby("site")["y"].mean()
    np.testing.assert_allclose(axes.lines[0].get_xdata(), means.sort_values())


@pytest.mark.slow
def test_single_summed_and_counted_trials_give_one_check():
    rng = np.random.default_rng(1)
    site = rng.choice(16, 900, p=np.arange(1, 17) / 136)
    single = pd.DataFrame({"site": site, "x": site / 8, "y": rng.binomial(1, 0.2 + site / 30)})
    summed = single.groupby(["site", "x"]).y.agg(k="sum", n="size").reset_index()
    summed.loc[len(summed)] = [99, 9, 0, 0]
    counted = single.value_counts().rename("n").reset_index()
    quarters = np.searchsorted(np.sort(single.x)[[224, 449, 674]], single.x)
    for left, table, weights in (
        ("y", single, None),
        ("y", counted, "n"),
        ("cbind(k, n - k)", summed, None),
    ):
        options = {"family": "binomial", "weights": weights, **SHORT}
        fit = lmer2stan.fit(f"{left} ~ x + (1 | site)", table, **options)
        (axes,) = fit.plot("predictive").axes
        np.testing.assert_allclose(heights(axes), [1 - single.y.mean(), single.y.mean()])
        # The replicated share varies as much again as the observed one, whose sd is about 0.016.
        low, high = axes.collections[0].get_segments()[1][:, 1]
        assert high - low == pytest.approx(2 * 1.645 * 2**0.5 * 0.016, rel=0.3)
        ones = [heights(axes)[1] for axes in fit.plot("predictive", by="x").axes]
        np.testing.assert_allclose(ones, single.groupby(quarters).y.mean())
        means = fit.plot("predictive", by="site").axes[0].lines[0].get_xdata()
        np.testing.assert_allclose(means, single.groupby("site").y.mean().sort_values())
    (axes,) = fit.plot("predictive", successes=True).axes
    shares, edges, _ = axes.patches[1].get_data()
    np.testing.assert_allclose(shares, np.histogram(summed.k[:16], edges)[0] / 16)


def test_a_nested_factor_is_drawn_at_its_own_levels():
    data = simulated().assign(kind=lambda table: np.where(table.f == "lo", "B", "A"))
    fit = lmer2stan.fit("y ~ kind/f", data, **SHORT)
    figure = fit.plot("conditional", "f", by="kind")
    names = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    drawn = {names[round(x)]: y for line in figure.axes[0].lines for x, y in line.get_xydata()}
    assert drawn == pytest.approx(dict(fit.means("f")[["f", "mean"]].to_numpy()))
    assert "f is nested in kind" in figure.get_suptitle().replace("\n", " ")


def test_conditional_effects_at_values_in_any_order_or_at_one():
    (axes,) = sleep().plot("conditional", at={"Days": [9, 0, 4]}, scale="link").axes
    assert list(axes.lines[0].get_xdata()) == [0, 4, 9]
    (axes,) = sleep().plot("conditional", at={"Days": 0}, prob=0.8).axes
    (interval,) = axes.collections[0].get_segments()
    expected = np.quantile(sleep().draws("`(Intercept)`"), [0.1, 0.9])
    np.testing.assert_allclose(interval[:, 1], expected)


def test_showing_a_figure_does_not_change_how_it_is_saved(tmp_path):
    figure = sleep().plot()
    figure._repr_png_()
    figure.savefig(tmp_path / "a.png")
    assert imread(tmp_path / "a.png").shape[1] == 100 * figure.get_figwidth()


def test_conditional_effects():
    days, means = sleep().plot("conditional", "Days").axes[0].lines[0].get_data()
    intercept, slope = sleep().fixef()["mean"]
    np.testing.assert_allclose(means, intercept + slope * np.asarray(days))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "family", "priors"),
    [
        ("y ~ I(x + 2) + w + (I(z + 1) + w | subj)", "student", {"w": "uniform(0, 30)"}),
        ("rt ~ x + cs(0 + f | subj) + (x | item)", "inverse_gaussian", {"sd|item": "normal(1, 2)"}),
        ("rating ~ w", "cumulative", {}),
    ],
)
def test_prior_draws_agree_with_stan_sampling_the_prior(formula, family, priors):
    options = {"family": family, "priors": priors, "prior_only": True, "form": "direct"}
    fit = lmer2stan.fit(formula, simulated().head(48), seed=1, progress=False, **options)
    draws = PriorDraws(fit.job.problem, 0)
    for quantity in fit.posterior.model.parameters:
        own = draws.of(quantity)
        ess = min(fit.summary().loc[quantity.name, ["ess_bulk", "ess_tail"]])
        for share in (0.1, 0.5, 0.9):
            below = (fit.draws(quantity.name) < np.quantile(own, share)).mean()
            error = np.sqrt(share * (1 - share) * (1 / ess + 1 / len(own)))
            assert abs(below - share) < 4.5 * error, quantity.name


@pytest.mark.slow
def test_a_flat_prior_is_named_and_not_drawn():
    (axes,) = short("flat_priors", "direct").plot("prior", "x").axes
    assert "flat prior" in axes.get_title() and not axes.lines


@pytest.mark.slow
def test_labels_are_not_mathtext():
    fit = oddly_labelled()
    figure = fit.plot("conditional", "x & <b>", by="f")
    assert MATHTEXT.replace("$", r"\$") in [text.get_text() for text in figure.legends[0].texts]
    for drawn in (figure, fit.plot("predictive", by="f"), *map(fit.plot, KINDS)):
        assert drawn._repr_png_().startswith(b"\x89PNG")
        assert "FAILED ITS CHECKS" in drawn.get_suptitle()  # 200 draws are too few


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["catterpillar"], {}, "Did you mean 'caterpillar'"),
        (["trace", "days"], {}, "Did you mean 'Days'"),
        (["trace"], {"by": "Days"}, "takes parameters"),
        (["caterpillar"], {"group": "subject"}, "Did you mean 'Subject'"),
        (["predictive"], {"by": "age"}, "columns that the model uses"),
        (["predictive"], {"successes": True}, "Only a binomial"),
        (["conditional"], {"group": "average"}, "Did you mean 'groups'"),
        (["coefficients"], {"prob": 95}, "between 0 and 1"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(lmer2stan.OptionError, match=message):
        sleep().plot(*arguments, **options)


def test_without_matplotlib(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for call in (sleep().plot, lambda: sleep().report(tmp_path / "a.html")):
        with pytest.raises(lmer2stan.Error, match=r"lmer2stan\[plot\]"):
            call()
    sleep().report(tmp_path / "a.html", plots=False)
    assert "sd_Days|Subject" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "sd_Days|Subject" in sleep()._repr_html_()
