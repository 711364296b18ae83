"""Posteriors with several modes, and pilots that fail."""

import importlib

import numpy as np
import pytest

import lmer2stan
from lmer2stan.runtime.fitting import job
from lmer2stan.runtime.fitting.engines.client import open_session
from lmer2stan.runtime.fitting.sampling.modes import Landscape, Surveyor
from tools import ROOT

SLEEPSTUDY = ("Reaction ~ Days + (Days | Subject)", ROOT / "examples" / "sleepstudy.csv")


@pytest.fixture
def awkward(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("awkward")


def verdict(awkward, number):
    model = awkward.design(number)
    return awkward.judge(awkward.fit(model, seed=number), awkward.marginals(model)).verdict


@pytest.mark.parametrize("number", [0, 1, 2, 4, 5, 7])
def test_an_awkward_design_matches_quadrature(awkward, number):
    assert verdict(awkward, number) == "right"


@pytest.mark.slow
@pytest.mark.parametrize("number, form", [(289, "auto"), (6, "direct")])
def test_a_heavy_mode_behind_two_outlying_groups_is_not_lost(awkward, number, form):
    model = awkward.design(number)
    fit = awkward.fit(model, seed=number, form=form)
    assert awkward.judge(fit, awkward.marginals(model)).verdict in ("right", "several modes")


@pytest.mark.slow
def test_the_benchmark_sees_a_mode_that_is_missed(awkward, monkeypatch):
    monkeypatch.setattr(Surveyor, "survey", lambda _, ends, spread: Landscape(ends[:1], spread))
    assert verdict(awkward, 1) == "wrong"


@pytest.mark.parametrize("chains", [1, 4])
def test_a_mode_without_mass_is_left(awkward, chains):
    rng = np.random.default_rng(31)
    y = 600 + rng.normal(0, 100, (100, 1)) + rng.normal(0, 150, (100, 10))
    priors = {
        "(Intercept)": ("normal", (0, 10)),
        "sd_(Intercept)|g": ("exponential", (1,)),
        "sigma": ("student_t", (3, 0, 180)),
    }
    model = awkward.OneWay("gaussian", y, priors)
    fit = awkward.fit(model, seed=1, chains=chains, draws=4000 // chains)
    assert awkward.judge(fit, awkward.marginals(model)).verdict == "right"


def test_modes_of_equal_mass_are_reported_by_name():
    """With only every other occasion observed, the sign of the correlation is open."""
    rng = np.random.default_rng(1)
    effects = rng.normal(size=(60, 8))
    for t in range(1, 8):
        effects[:, t] = 0.9 * effects[:, t - 1] + 0.44 * effects[:, t]
    g, t = np.repeat(np.nonzero(np.indices((60, 8)).sum(0) % 2 == 0), 2, axis=1)
    data = {"g": g, "t": t, "y": effects[g, t] + rng.normal(0, 0.4, len(g))}
    fit = lmer2stan.fit("y ~ ar1(0 + factor(t) | g)", data, seed=1, draws=250)
    assert not fit.diagnostics.ok
    assert "separate modes, in which cor_rho|g is near" in str(fit.diagnostics)


def break_down(*_):
    raise np.linalg.LinAlgError("Matrix is not positive definite")


@pytest.mark.parametrize("step", ["run_pilot", "find_patterns"])
def test_a_failed_pilot_falls_back_to_the_direct_form(monkeypatch, step):
    arguments = ("Reaction ~ Days + (1 | Subject)", SLEEPSTUDY[1])
    expected = lmer2stan.fit(*arguments, seed=1).summary()
    monkeypatch.setattr(job, step, break_down)
    fit = lmer2stan.fit(*arguments, seed=1)
    assert (fit.program.form, fit.diagnostics.ok) == ("direct", True)
    errors = expected["sd"] * np.sqrt(1 / expected["ess_bulk"] + 1 / fit.summary()["ess_bulk"])
    assert (abs(fit.summary()["mean"] - expected["mean"]) < 4.5 * errors).all()
    with pytest.raises(lmer2stan.DataError, match='form="direct"'):
        lmer2stan.transpile(*arguments, form="integrated")


@pytest.mark.slow
def test_the_engines_evaluate_alike_around_a_rejected_point(cmdstan):
    program, found = lmer2stan.transpile(*SLEEPSTUDY), []
    points = np.array([[3, 5, 5, 0.1], [-800, 5, 5, 0], [np.nan, 0, 0, 0], [3.2, 6, 4, -0.3]])
    for engine in ("stanli", "cmdstan"):
        with open_session(engine) as session:
            session.load(program.code, program.data)
            found.append(session.log_density(points))
    (ours, our_slopes), (theirs, their_slopes) = found
    assert np.isfinite(theirs).tolist() == np.isfinite(ours).tolist() == [True, False, False, True]
    assert theirs[3] - theirs[0] == pytest.approx(ours[3] - ours[0])
    assert their_slopes == pytest.approx(our_slopes)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [4, 6])
def test_a_saturated_design_is_not_taken_for_an_exact_fit(groups):
    rng = np.random.default_rng(0)
    g, k = np.indices((groups, 8)).reshape(2, -1)
    data = {"g": g, "k": k, "y": rng.normal(size=groups)[g] + rng.normal(size=len(g))}
    fit = lmer2stan.fit("y ~ factor(k) + (factor(k) | g)", data, seed=1, draws=100)
    assert 0.2 < fit.draws("sigma").mean() < 2  # The noise has an sd of 1.
