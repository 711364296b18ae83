"""The report, the notebook's table, and ArviZ."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from presented import MARKUP, oddly_labelled, short, sleep
from scipy import stats

import lmer2stan
from lmer2stan.runtime.reporting.paragraph import methods_paragraph
from tools import ROOT


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def reported(fit, folder):
    fit.report(folder / "report.html")
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_the_report_is_whole_and_self_contained(tmp_path):
    fit = sleep()
    page = reported(fit, tmp_path)
    text = "".join(page.texts)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert len(page.links) == 6 and all(link.startswith("data:image/png") for link in page.links)
    assert "math" in page.tags and "url(" not in text and "@import" not in text
    wanted = [fit.program.code, fit.equation(), *fit.priors.values(), *fit.summary().index]
    wanted += ["seed 1 ", f"lmer2stan {lmer2stan.__version__}", "stanli 0.", "passed its checks"]
    assert [words for words in wanted if words not in text] == []


@pytest.mark.slow
def test_labels_stay_text_and_a_failure_comes_first(tmp_path):
    for page in (reported(oddly_labelled(), tmp_path), Page(oddly_labelled()._repr_html_())):
        assert not {"script", "b"} & set(page.tags)
        assert f"f{MARKUP}" in page.texts
        text = "".join(page.texts)
        assert text.index("FAILED ITS CHECKS") < text.index("97.5%")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["no_groups", "no_fixed", "cloglog", "cumulative_probit"])
def test_other_models_are_reported(name, tmp_path):
    page = reported(short(name), tmp_path)
    assert len(page.links) == (5 if name.startswith("no_") else 6)


def test_the_methods_paragraph_says_what_happened():
    table = pd.read_csv(ROOT / "examples" / "sleepstudy.csv")
    table.loc[:4, "Days"] = np.nan
    fit = lmer2stan.fit("Reaction ~ Days + I(2 * Days) + (1 | Subject)", table, warmup=170, seed=1)
    text = methods_paragraph(fit)
    assert "Of the 180 rows in the data, we left out 5 for a missing" in text
    assert "1 column that the others determine: I(2 * Days)" in text
    assert "4 chains of 1,000 iterations after 170 warm-up iterations" in text
    assert not any(words in text for words in ("discarded", "We kept", "failed"))
    checks = replace(fit.diagnostics, thin=3, reruns=("first", "second"), divergences=7)
    text = methods_paragraph(replace(fit, diagnostics=checks))
    wanted = ["of 3,000 iterations", "one iteration in 3", "discarded 2 earlier runs"]
    wanted.append("failed its checks (7 of 12000 transitions diverged)")
    assert [words for words in wanted if words not in text] == []


@pytest.mark.slow
def test_arviz_sees_the_samplers_statistics_after_a_save_too(tmp_path):
    import arviz

    fit = sleep()
    fit.save(tmp_path / "a.fit")
    data = lmer2stan.load(tmp_path / "a.fit").to_arviz(effects=False)
    statistics = data.sample_stats
    assert statistics["diverging"].dtype == bool and statistics["diverging"].shape == (4, 1000)
    assert (statistics["n_steps"] >= 2 ** statistics["tree_depth"] - 1).all()
    assert (statistics["energy"] > -statistics["lp"]).all()  # The rest is kinetic energy.
    np.testing.assert_array_equal(statistics["lp"], fit.diagnostics.sample_stats["lp"])
    assert np.min(arviz.bfmi(statistics["energy"].to_numpy())) == pytest.approx(
        fit.diagnostics.min_ebfmi, rel=0.01
    )
    old = lmer2stan.load(ROOT / "tests" / "presentation" / "saved" / "format1.fit").to_arviz()
    assert hasattr(old, "posterior") and not hasattr(old, "sample_stats")


def test_the_notebook_shows_the_summary():
    cells = Page(sleep()._repr_html_()).texts
    for name, row in sleep().summary().iterrows():
        shown = [float(cell) for cell in cells[cells.index(name) + 1 :][:4]]
        np.testing.assert_allclose(shown, row.iloc[:4], atol=row["sd"] / 100)


@pytest.mark.slow
def test_arviz_has_named_coordinates():
    import arviz

    fit = sleep()
    data = fit.to_arviz(posterior_predictive=True, log_likelihood=True)
    posterior = data.posterior
    for name, found in {
        "Days": posterior["beta"].sel(coefficient="Days"),
        "sd_Days|Subject": posterior["sd_Subject"].sel(Subject_column="Days"),
        "cor_Days.(Intercept)|Subject": posterior["cor_Subject"].sel(
            Subject_pair="Days.(Intercept)"
        ),
        "sigma": posterior["sigma"],
    }.items():
        np.testing.assert_array_equal(found, fit.draws(name))
    slope = posterior["b_Subject"].sel(Subject="337", Subject_column="Days")
    assert float(slope.mean()) == pytest.approx(fit.ranef()["Subject"].loc["337", "Days"])
    assert data.posterior_predictive["y"].shape == (4, 1000, 180)
    first = posterior.isel(chain=2, draw=7)
    intercept, slope = first["beta"].values + first["b_Subject"].sel(Subject="308").values
    expected = stats.norm.logpdf(258.7047, intercept + slope, float(first["sigma"]))  # day 1
    assert float(data.log_likelihood["y"][2, 7, 1]) == pytest.approx(expected)
    assert data.observed_data["y"].dims == ("row",)
    assert float(arviz.ess(data, var_names="sigma")["sigma"]) == pytest.approx(
        fit.summary().loc["sigma", "ess_bulk"], rel=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wide_patterns", "cumulative_probit", "student", "no_groups"])
def test_arviz_holds_each_parameter_once(name):
    fit = short(name)
    variables = fit.to_arviz(effects=False).posterior.data_vars.values()
    means = np.concatenate([np.ravel(x.mean(["chain", "draw"])) for x in variables])
    np.testing.assert_allclose(np.sort(means), np.sort(fit.summary()["mean"]))
