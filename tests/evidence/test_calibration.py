"""A small run of benchmarks/calibration.py, and proof that it can fail."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from tools import ROOT

calibration = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "calibration.py")))
# A suite that runs at every change needs rarer false alarms than the command's.
UNLIKELY = 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("configuration", calibration.CONFIGURATIONS, ids=str)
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


def test_uniform_ranks_raise_false_alarms_at_the_stated_rate():
    runs = np.random.default_rng(0).integers(calibration.KEPT + 1, size=(2000, 500))
    alarms = np.mean([calibration.uniformity(ranks) < 0.05 for ranks in runs])
    assert alarms == pytest.approx(0.05, abs=4.5 * np.sqrt(0.05 * 0.95 / len(runs)))


@pytest.mark.parametrize(("shift", "width"), [(0.4, 1), (0, 0.7), (0, 1.45)])
def test_a_shifted_narrow_or_wide_posterior_is_caught_in_a_full_run(shift, width):
    rng = np.random.default_rng(0)
    draws = rng.normal(shift, width, (calibration.KEPT, 500))
    assert calibration.uniformity((draws < rng.normal(size=500)).sum(axis=0)) < UNLIKELY
