"""A small run of benchmarks/calibration.py, and proof that it can fail."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import lmer2stan
from tools import ROOT

calibration = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "calibration.py")))
# A suite that runs at every change needs rarer false alarms than the command's.
UNLIKELY = 1e-5
IN_THE_SLICE = [*calibration.OF_LME4, "sigma", "inflated", "censored"]
SLICE = [each for each in calibration.CONFIGURATIONS if each.model in IN_THE_SLICE]


@pytest.mark.slow
@pytest.mark.parametrize("configuration", SLICE, ids=str)
def test_ranks_are_uniform(configuration):
    p, _ = calibration.calibrate(configuration, replications=30)
    assert (p > UNLIKELY / len(p)).all(), p


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gaussian 30 crossed stand", "poisson 30 nested"])
def test_a_dropped_jacobian_is_caught(name, capsys):
    arguments = ["--drop-jacobian", "--only", name, "--replications", "30", "--processes", "1"]
    assert calibration.main(arguments) == 1
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "FAILED" in line)
    assert float(row.split()[-2]) < UNLIKELY


@pytest.mark.slow
def test_a_ridge_towards_a_sigma_of_zero_is_not_taken_for_modes():
    """The 72 effects can all but pass through the 90 rows, so the density keeps rising there."""
    configuration = calibration.Configuration("sigma", 30, "crossed", "auto")
    model, rng = calibration.MODELS["sigma"], np.random.default_rng(1)
    data = calibration.draw_design(configuration, rng)
    truth = calibration.draw_truth(model, data, rng)
    data["y"] = np.ravel(calibration.response_law(model, data, truth).draw(rng))
    options = {"chains": 1, "draws": 150, "seed": 1, "progress": False}
    diagnostics = lmer2stan.fit(model.formula, data, priors=model.priors, **options).diagnostics
    assert not diagnostics.rival_modes
    assert not any("mode" in rerun for rerun in diagnostics.reruns)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "number"), [("inflated", 9), ("censored", 14)])
def test_the_pilot_gives_the_chains_a_start(model, number):
    """These can drive it to a correlation of 1, and by one row's weight to infinite sds."""
    configuration = calibration.Configuration(model, 30, "crossed", "auto")
    _, has_diverged = calibration.replicate(configuration, 1, False, number)
    assert not has_diverged


def test_uniform_ranks_raise_false_alarms_at_the_stated_rate():
    runs = np.random.default_rng(0).integers(calibration.KEPT + 1, size=(2000, 500))
    alarms = np.mean([calibration.uniformity(ranks) < 0.05 for ranks in runs])
    assert alarms == pytest.approx(0.05, abs=4.5 * np.sqrt(0.05 * 0.95 / len(runs)))


@pytest.mark.parametrize(("shift", "width"), [(0.4, 1), (0, 0.7), (0, 1.45)])
def test_a_shifted_narrow_or_wide_posterior_is_caught_in_a_full_run(shift, width):
    rng = np.random.default_rng(0)
    draws = rng.normal(shift, width, (calibration.KEPT, 500))
    assert calibration.uniformity((draws < rng.normal(size=500)).sum(axis=0)) < UNLIKELY
