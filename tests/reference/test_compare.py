"""compare: what passes, what fails, and what it refuses."""

import json
import shutil
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from catalogue import CASES, case
from lmer2stan.cli import main
from tools import ROOT

FORMULA, DATA = "Reaction ~ Days + (Days | Subject)", ROOT / "examples/sleepstudy.csv"
# Written by: lmer2stan compare FORMULA DATA --seed 1 --save-reference
SAVED = Path(__file__).with_name("sleepstudy.json")
SLOPE_SD = "sd_Days|Subject"


@cache
def sleepstudy():
    return lmer2stan.fit(FORMULA, DATA, seed=1)


def with_fault(fit, **changes):
    """The fit as a faulty compiler might have made it: each variable through a function."""
    variables = fit.posterior.variables
    faulty = {name: change(variables[name]) for name, change in changes.items()}
    return replace(fit, posterior=replace(fit.posterior, variables=variables | faulty))


def edited(folder, change):
    content = json.loads(SAVED.read_text())
    change(content)
    (folder / "edited.json").write_text(json.dumps(content))
    return folder / "edited.json"


def command(*words):
    return main(["compare", FORMULA, *map(str, words), "--seed", "1"])


@pytest.fixture
def without_r(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def test_a_saved_reference_needs_no_r(without_r, capsys):
    assert command(DATA, "--reference", SAVED, "--format", "json") == 0
    result = json.loads(capsys.readouterr().out)
    assert result["ok"]
    days = result["parameters"][1]
    assert (days["parameter"], days["verdict"]) == ("Days", "agrees")
    assert days["lme4"] == pytest.approx(10.46728596)
    assert days["distance"] == pytest.approx((days["lme4"] - days["mean"]) / days["sd"])
    assert command(DATA) == 2
    assert "no Rscript" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "value"), [("Days", 12.0), (SLOPE_SD, 15.0), (SLOPE_SD, 0.0)])
def test_an_error_planted_in_the_reference(name, value, tmp_path, capsys):
    path = edited(tmp_path, lambda file: file["fits"]["default"]["values"].update({name: value}))
    assert command(DATA, "--reference", path) == 1
    assert f"DISAGREEMENT with lme4 in {name}." in capsys.readouterr().out


def test_thresholds_can_be_set():
    def disagreements(fit=None, **thresholds):
        return lmer2stan.compare(fit or sleepstudy(), reference=SAVED, **thresholds).disagreements

    shifted = with_fault(sleepstudy(), beta=lambda beta: beta + np.array([0, 1.6]))
    assert disagreements(shifted) == ["Days"]
    assert disagreements(shifted, max_distance=1.5) == []
    assert "sd_(Intercept)|Subject" in disagreements(interval=0.2)
    assert command(DATA, "--reference", SAVED, "--max-distance", "1e-9") == 1


def test_failed_sampling_fails_the_comparison():
    fit = sleepstudy()
    diverged = replace(fit, diagnostics=replace(fit.diagnostics, divergences=3))
    result = lmer2stan.compare(diverged, reference=SAVED)
    assert not result
    assert "diverged" in str(result)


def one_value_changed(table):
    table.loc[17, "Reaction"] += 0.001
    return table


@pytest.mark.parametrize(
    ("formula", "change", "options", "reason"),
    [
        ("Reaction ~ Days + (Days || Subject)", None, {}, "another model: its formula"),
        (FORMULA, None, {"family": "lognormal"}, "another model: its family"),
        (FORMULA, None, {"weights": "Days + 1"}, "the weights"),
        (FORMULA, None, {"offset": "Days"}, "the offset"),
        (FORMULA, lambda table: table[1:], {}, "180 rows, not 179"),
        (FORMULA, one_value_changed, {}, "the response"),
        (FORMULA, lambda table: table.assign(Days=9 - table.Days), {}, "the column Days"),
        (FORMULA, lambda table: table.assign(Subject=np.roll(table.Subject, 1)), {}, "the groups"),
    ],
)
def test_a_reference_for_something_else_is_refused(formula, change, options, reason):
    table = pd.read_csv(DATA)
    with pytest.raises(lmer2stan.DataError, match=reason):
        lmer2stan.compare(formula, change(table) if change else table, reference=SAVED, **options)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.clear(),
        lambda file: file["fits"].clear(),
        lambda file: file["fits"]["default"]["values"].update(Days="10"),
        lambda file: [fit["values"].pop("Days") for fit in file["fits"].values()],
        lambda file: file["checksums"].update({"the response": "x"}),
    ],
)
def test_a_damaged_reference_is_refused(damage, tmp_path):
    with pytest.raises(lmer2stan.DataError, match="damaged"):
        lmer2stan.compare(sleepstudy(), reference=edited(tmp_path, damage))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"family": "exgaussian"}, "the exgaussian family"),
        ({"prior_only": True}, "prior_only"),
        ({"interval": 99}, "between 0 and 1"),
        ({"max_distance": float("nan")}, "from 0 up"),
        ({"reference": "absent.json"}, "Cannot read"),
        ({"reference": DATA}, "not a reference"),
        ({"save_reference": "absent/lme4.json"}, "Cannot write"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(lmer2stan.Error, match=reason):
        lmer2stan.compare(FORMULA, DATA, **options)


def test_the_data_are_never_overwritten(tmp_path):
    copy = shutil.copy(DATA, tmp_path)
    with pytest.raises(lmer2stan.OptionError, match="holds the data"):
        lmer2stan.compare(FORMULA, copy, save_reference=copy)
    assert command(copy, "--save-reference", copy) == 2


def test_a_live_reference_is_the_saved_one(rscript, tmp_path):
    assert command(DATA, "--save-reference", tmp_path / "lme4.json") == 0
    tables = [
        lmer2stan.compare(sleepstudy(), reference=path).table
        for path in (SAVED, tmp_path / "lme4.json")
    ]
    pd.testing.assert_frame_equal(*tables, rtol=1e-3)


def test_faults_planted_in_the_posterior(rscript):
    faulty = with_fault(
        sleepstudy(),
        beta=lambda beta: beta * [1, 1.15],
        sd_Subject=lambda sd: sd * [1, 2],
        Lambda_Subject=lambda factor: factor * [[1], [2]],
    )
    assert lmer2stan.compare(faulty).disagreements == ["Days", SLOPE_SD]


def test_a_fault_planted_in_the_design(rscript):
    fit = lmer2stan.fit(FORMULA, DATA, seed=1)
    fit.design.frame["Days"] = fit.design.frame["Days"] + 1  # as if X had been built wrongly
    result = lmer2stan.compare(fit)
    assert not result.ok
    assert "another design. It differs in the column Days" in str(result)


def test_a_singular_fit_is_expected_but_excuses_no_fault(rscript, tmp_path):
    rng, group = np.random.default_rng(1), np.repeat(np.arange(30), 6)
    noise = rng.normal(size=(30, 6))
    y = (noise - 0.5 * noise.mean(axis=1, keepdims=True)).ravel()
    fit = lmer2stan.fit("y ~ (1 | g)", {"y": y, "g": group}, seed=1)
    result = lmer2stan.compare(fit, save_reference=tmp_path / "lme4.json")
    assert result.ok
    assert result.table["verdict"].tolist() == ["agrees", "singular", "agrees"]
    faulty = with_fault(fit, beta=lambda beta: beta + beta.std(), sd_g=lambda sd: sd + 1)
    for reference in (None, tmp_path / "lme4.json"):
        found = lmer2stan.compare(faulty, reference=reference).disagreements
        assert found == ["(Intercept)", "sd_(Intercept)|g"]


def test_an_optimiser_that_stops_early(rscript):
    """On calendar years lme4's default ends far from its own optimum."""
    table = pd.read_csv(DATA).eval("Year = Days + 2000")
    result = lmer2stan.compare("Reaction ~ Year + (Year | Subject)", table, seed=1)
    assert result.ok, result
    slope = result.table.loc["sd_Year|Subject"]
    assert slope.verdict == "stopped early"
    assert slope.judged == pytest.approx(5.922, rel=0.02)  # as for Days


def test_laplace_without_quadrature_needs_the_direct_form(rscript, tmp_path):
    rng, pair, item = np.random.default_rng(3), np.repeat(np.arange(600), 2), np.arange(1200) % 7
    eta = rng.normal(0, 2, 600)[pair] + rng.normal(0, 0.7, 7)[item]
    table = {"y": eta + rng.logistic(size=1200) > 0, "pair": pair, "item": item}
    fit = lmer2stan.fit("y ~ (1 | pair) + (1 | item)", table, family="binomial", seed=1)
    saved, name = tmp_path / "lme4.json", "sd_(Intercept)|pair"
    compare = partial(lmer2stan.compare, interval=0.9)
    result = compare(fit, save_reference=saved)
    assert result.ok, result
    assert result.table.loc[name, "verdict"] == "laplace", result
    assert name in compare(fit, reference=saved, max_bias=0).disagreements
    faulty = with_fault(fit, sd_pair=lambda sd: sd * 1.1)
    assert compare(faulty, reference=saved).disagreements == [name]


FAMILIES = {
    name: CASES[name]
    for name in (
        *("no_fixed", "compound", "wide_patterns", "cloglog", "poisson_sqrt", "weighted_counts"),
        *("negative_binomial", "gaussian_log", "gamma", "gamma_inverse", "inverse_gaussian"),
    )
} | {
    "gamma_glm": case("rt ~ x", family="gamma", weights="w"),
    "inverse_gaussian_glm": case("rt ~ x", family="inverse_gaussian"),
    "negative_binomial_glm": case("count ~ x", family="negative_binomial", link="sqrt"),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_families_and_structures(name, rscript):
    result = lmer2stan.compare(FAMILIES[name].fit())
    assert result.ok, result
    # The default priors of sigma and shape leave them where the likelihood puts them.
    best = result.reference.fits.get("rescaled", result.reference.fits["default"])
    for parameter in {"sigma", "shape"} & set(result.table.index):
        row = result.table.loc[parameter]
        distance = (best.values[parameter] - row["mean"]) / row["sd"]
        print(f"\n{name}: {parameter} lies {distance:+.2f} posterior sds from lme4's")
        assert abs(distance) < 0.75


def test_a_failed_save_keeps_the_comparison(monkeypatch, tmp_path, capsys):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full_disk)
    target = tmp_path / "lme4.json"
    with pytest.warns(UserWarning, match="No space left"):
        assert lmer2stan.compare(sleepstudy(), reference=SAVED, save_reference=target).ok
    assert command(DATA, "--reference", SAVED, "--save-reference", target) == 2
    printed = capsys.readouterr()
    assert "agrees with lme4" in printed.out
    assert "No space left" in printed.err
    assert not target.exists()


def test_an_ar1_that_skips_times_is_another_model_in_lme4(without_r):
    data = pd.read_csv(DATA)
    formula = "Reaction ~ Days + ar1(0 + factor(Days) | Subject)"
    with pytest.raises(lmer2stan.OptionError, match="would fit another model"):
        lmer2stan.compare(formula, data[data["Days"] != 4])
    with pytest.raises(lmer2stan.OptionError, match="no Rscript"):
        lmer2stan.compare(formula, data[data["Days"] != 0])
