"""The warm-up, the checks on a run, and the runs that follow a failed check."""

import errno
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stanli

import lmer2stan
from catalogue import CASES
from lmer2stan.api import make_job
from lmer2stan.cli import main
from lmer2stan.runtime.fitting.engines import client
from lmer2stan.runtime.fitting.engines.client import Run, Session, open_session
from lmer2stan.runtime.fitting.sampling import progress
from lmer2stan.runtime.fitting.sampling.space import Space
from lmer2stan.runtime.maths.convergence import convergence_table
from tools import ROOT

SLEEPSTUDY = ROOT / "examples" / "sleepstudy.csv"
FORMULA = "Reaction ~ Days + (Days | Subject)"


@pytest.fixture
def runs(monkeypatch):
    """Records each final run. The first `runs.spoiled` come back changed by `runs.spoil`.

    `runs.calls` has every call of the engine, with its draws.
    """

    class Recorder(list):
        spoiled, spoil = 0, staticmethod(diverging(3))

    recorded, sample = Recorder(), Session.sample
    recorded.calls = []

    def recording(session, run, report):
        draws = sample(session, run, report)
        if "beta" in run.wanted:
            if run.warmup:  # The later pieces of a thinned run have none.
                recorded.append(run)
            if len(recorded) <= recorded.spoiled:
                draws = recorded.spoil(draws)
        recorded.calls.append((run, draws))
        return draws

    monkeypatch.setattr(Session, "sample", recording)
    return recorded


def with_statistics(draws, **changed):
    return replace(draws, statistics=draws.statistics | changed)


def diverging(count):
    def spoil(draws):
        marks = np.zeros_like(draws.statistics["diverging"])
        marks[0, :count] = 1
        return with_statistics(draws, diverging=marks)

    return spoil


def one_chain_apart(draws):
    beta = draws.variables["beta"].copy()
    beta[0, :, 1] += 10
    return replace(draws, variables=draws.variables | {"beta": beta})


def sticky_tail(draws):
    """Each half chain visits its lowest 5% in one stretch, which the bulk hardly shows."""
    beta = draws.variables["beta"].copy()
    for half in (half for chain in beta[:, :, 1] for half in np.split(chain, 2)):
        is_low = half <= np.quantile(half, 0.05)
        half[:] = np.insert(half[~is_low], 200, half[is_low])
    return replace(draws, variables=draws.variables | {"beta": beta})


def drifting_energy(draws):
    energy = draws.statistics["energy"]
    return with_statistics(draws, energy=energy + np.arange(energy.shape[1]))


def deepest_trees(draws):
    return with_statistics(draws, tree_depth=draws.statistics["tree_depth"] + 30)


def test_a_sound_run_is_not_repeated(runs):
    fit = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1)
    assert (fit.diagnostics.ok, len(runs), fit.diagnostics.reruns) == (True, 1, ())


def test_divergences_bring_a_safer_run_and_a_notice(runs, capsys):
    runs.spoiled = 1
    fit = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1)
    assert fit.diagnostics.ok
    assert runs[1].adapt_delta > runs[0].adapt_delta
    assert "3 of 4000 transitions diverged" in capsys.readouterr().err
    assert "Sampled again" in str(fit)


def test_poor_mixing_brings_a_longer_run_of_the_same_shape(runs):
    runs.spoiled, runs.spoil = 1, one_chain_apart
    fit = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, progress=False)
    assert fit.diagnostics.ok
    assert fit.diagnostics.thin == 3
    assert fit.draws("Days").shape == (4, 1000)
    assert "R-hat" in fit.diagnostics.reruns[0]


def test_a_lasting_failure_opens_the_summary_and_exits_1(runs, capsys):
    runs.spoiled = 100
    assert main(["fit", FORMULA, str(SLEEPSTUDY), "--seed", "1"]) == 1
    assert len(runs) == 4
    assert capsys.readouterr().out.startswith("SAMPLING FAILED ITS CHECKS")


@pytest.mark.parametrize("spoil, fault", [(sticky_tail, "tail ESS"), (drifting_energy, "E-BFMI")])
def test_the_tails_and_the_energy_are_checked(runs, spoil, fault):
    runs.spoiled, runs.spoil = 1, spoil
    fit = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, progress=False)
    (notice,) = fit.diagnostics.reruns
    assert f"because the {fault}" in notice
    assert fit.diagnostics.ok


@pytest.mark.parametrize("setting", [{"adapt_delta": 0.97}, {"warmup": 200}, {"max_treedepth": 13}])
def test_the_users_settings_are_floors(runs, setting):
    runs.spoiled = 2
    fit = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, draws=300, **setting)
    ((name, floor),) = setting.items()
    assert fit.diagnostics.ok
    assert getattr(runs[0], name) == floor == min(getattr(run, name) for run in runs)
    assert runs[0].adapt_delta < runs[1].adapt_delta < runs[2].adapt_delta


def test_real_divergences_are_counted_and_cured():
    fit = CASES["scalar"].fit(form="direct", adapt_delta=0.05)
    assert "transitions diverged" in fit.diagnostics.reruns[0]
    assert fit.diagnostics.adapt_delta >= 0.95
    assert fit.diagnostics.ok


def test_shallow_trees_are_noticed_and_deepened():
    checks = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, max_treedepth=1).diagnostics
    assert "reached the tree depth of 1" in checks.reruns[0]
    assert (checks.ok, checks.max_treedepth, checks.thin) == (True, 12, 1)


def check_a_thinned_rerun(runs, engine):
    """Only the first transition of each piece diverges, and thinning drops that one."""
    runs.spoiled, runs.spoil = 100, lambda draws: diverging(1)(one_chain_apart(draws))
    fit = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, draws=200, engine=engine, progress=False)
    checks = fit.diagnostics
    assert (checks.thin, checks.divergences, checks.sample_stats["diverging"].sum()) == (3, 3, 3)
    assert "3 of 2400 transitions diverged" in checks.faults
    assert {values.shape for values in checks.sample_stats.values()} == {(4, 200)}
    rerun = [run for run, _ in runs.calls[2:]]
    assert checks.warmup == sum(run.warmup + run.draws for run in rerun) - 600
    for (_, before), (run, _) in pairwise(runs.calls):
        for name, ends in before.last.items():
            assert np.array([init[name] for init in run.inits]) == pytest.approx(ends)
    last = runs.calls[-1][1]
    assert last.last["sigma"] == pytest.approx(fit.draws("sigma")[:, -1])
    assert (last.step_sizes == rerun[-1].step_size).all()


def test_a_rerun_goes_on_from_each_chains_end_and_counts_every_divergence(runs):
    check_a_thinned_rerun(runs, "stanli")


@pytest.mark.parametrize(
    "spoil, reason",
    [
        (diverging(100), "smaller steps"),
        (one_chain_apart, "apart in Days"),
        (deepest_trees, "trees"),
    ],
)
def test_a_hopeless_model_stops_early_with_its_reason(runs, spoil, reason):
    runs.spoiled, runs.spoil = 100, spoil
    checks = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, draws=200, progress=False).diagnostics
    assert (checks.ok, len(runs)) == (False, 2)
    assert reason in checks.messages[-1]


def test_a_path_object_in_sys_path_is_passed_over(monkeypatch):
    client.stop_idle_workers()
    monkeypatch.setattr(sys, "path", [*sys.path, Path("..")])
    assert lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1).diagnostics.ok


def test_a_full_disk_stops_the_engine_with_a_message(monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client.stop_idle_workers()
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(lmer2stan.EngineError, match="could not start: No space left"):
        lmer2stan.fit(FORMULA, SLEEPSTUDY)


def test_without_stanli_the_engine_is_cmdstan(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "stanli", None)
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    monkeypatch.setenv("LMER2STAN_CACHE", str(tmp_path))
    with pytest.raises(lmer2stan.EngineError, match="CmdStan was not found"):
        lmer2stan.fit(FORMULA, SLEEPSTUDY)
    with pytest.raises(lmer2stan.EngineError, match="stanli is not installed"):
        lmer2stan.fit(FORMULA, SLEEPSTUDY, engine="stanli")


def test_an_old_cmdstan_is_refused_before_compiling(monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("stanc", "stanc.exe"):
        (tmp_path / "bin" / name).touch()
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.36.0\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    monkeypatch.setenv("LMER2STAN_CACHE", str(tmp_path))
    with pytest.raises(lmer2stan.EngineError, match=r"too old\. Install version 2\.37"):
        lmer2stan.fit(FORMULA, SLEEPSTUDY, engine="cmdstan")


def test_the_seed_is_recorded_and_repeats_the_fit():
    first = lmer2stan.fit(FORMULA, SLEEPSTUDY)
    again = lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=first.seed)
    assert first.summary().equals(again.summary())
    assert first.ranef()["Subject"].equals(again.ranef()["Subject"])


@pytest.mark.parametrize(
    "option", [{"chains": 0}, {"draws": 2.5}, {"seed": -1}, {"adapt_delta": 1}, {"engine": "jags"}]
)
def test_bad_settings_are_refused(option):
    with pytest.raises(lmer2stan.OptionError, match=next(iter(option))):
        lmer2stan.fit(FORMULA, SLEEPSTUDY, **option)


def test_rhat_and_ess_are_arviz():
    arviz = pytest.importorskip("arviz")
    funnel = (
        "parameters { real a; vector[4] b; } model { a ~ normal(0, 2); b ~ normal(0, exp(a)); }"
    )
    run = stanli.Model(stan_code=funnel).sample(warmup=200, samples=500, refresh=0)
    draws = run.draws().transpose(2, 0, 1)
    ours = convergence_table(draws)
    assert ours["rhat"] == pytest.approx([float(arviz.rhat(x)) for x in draws], rel=1e-6)
    for kind, options in {"bulk": {}, "tail": {"prob": (0.05, 0.95)}}.items():
        expected = [float(arviz.ess(x, method=kind, **options)) for x in draws]
        assert ours[f"ess_{kind}"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("name", ["shared_matrix", "bounded_priors", "compound", "cumulative"])
@pytest.mark.parametrize("form", ["auto", "direct"])
def test_our_coordinates_are_stans(name, form):
    job = make_job(CASES[name].design(), CASES[name].options | {"form": form})
    space = Space(job.program.compiled.parameters, job.problem, job.pilot)
    point = np.random.default_rng(0).normal(size=len(space.centre))
    values = space.constrain(point)
    model = stanli.Model(stan_code=job.program.code, data=job.program.data)
    assert model.unconstrain(values) == pytest.approx(point)
    assert space.unconstrain({k: np.asarray(v) for k, v in values.items()}) == pytest.approx(point)


def check_a_short_warm_up_keeps_the_metric(engine):
    program = lmer2stan.transpile(FORMULA, SLEEPSTUDY)
    job = make_job(lmer2stan.design(FORMULA, SLEEPSTUDY), {})
    space = Space(program.compiled.parameters, job.problem, job.pilot)
    metric = 3 * space.variance
    run = Run([space.constrain(space.centre)], [metric], 0.5, 140, 10, 0.8, 10, 1, 1, ["beta"])
    with open_session(engine) as session:
        session.load(program.code, program.data)
        assert session.sample(run, None).inverse_metrics[0] == pytest.approx(metric, rel=1e-5)
        longer = session.sample(replace(run, warmup=150, seed=2), None)
        assert longer.inverse_metrics[0] != pytest.approx(metric, rel=0.1)


def test_stanli_keeps_the_metric_in_a_short_warm_up():
    check_a_short_warm_up_keeps_the_metric("stanli")


def test_cmdstan(cmdstan, tmp_path, monkeypatch, runs):
    """One compile serves all: the metric, the posterior, the cache, and the emitted files."""
    monkeypatch.setenv("LMER2STAN_CACHE", str(tmp_path))
    check_a_short_warm_up_keeps_the_metric("cmdstan")
    (executable,) = (path for path in tmp_path.iterdir() if not path.suffix)
    built = executable.stat().st_mtime_ns

    ours, theirs = (
        lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1, engine=e) for e in ("stanli", "cmdstan")
    )
    assert theirs.diagnostics.ok
    assert_same_means(ours.summary(), theirs.summary()["mean"], theirs.summary()["ess_bulk"])
    assert executable.stat().st_mtime_ns == built

    assert main([FORMULA, str(SLEEPSTUDY), "-o", str(tmp_path / "model.stan")]) == 0
    assert (tmp_path / "model.stan").read_text() == theirs.program.code
    command = [executable, "sample", "random", "seed=1", "data", "file=model.data.json"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    plain = pd.read_csv(tmp_path / "output.csv", comment="#")
    names = ["beta.1", "beta.2", "sd_Subject.1", "sd_Subject.2", "cor_Subject.2.1", "sigma"]
    sizes = convergence_table(plain[names].to_numpy().T[:, None])["ess_bulk"]
    assert_same_means(ours.summary(), plain[names].mean().to_numpy(), sizes)
    effects = plain[[f"b_Subject.{j + 1}.2" for j in range(18)]]
    distances = (
        effects.mean().to_numpy() - ours.ranef()["Subject"]["Days"]
    ) / effects.std().to_numpy()
    assert np.abs(distances).max() < 4.5 * (1 / sizes.min() + 1 / 3000) ** 0.5

    runs.calls.clear()
    check_a_thinned_rerun(runs, "cmdstan")


def assert_same_means(summary, means, sizes):
    errors = summary["sd"] * np.sqrt(1 / summary["ess_bulk"] + 1 / sizes)
    assert (np.abs(summary["mean"] - means) < 4.5 * errors).all()


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_a_long_fit_shows_a_bar_where_someone_is_watching(place, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    lmer2stan.fit(FORMULA, SLEEPSTUDY, seed=1)
    printed = capsys.readouterr()
    assert ("Sampling" in printed.err, printed.out) == (place != "pipe", "")


def test_a_prior_that_all_but_fixes_a_scale(runs):
    priors = {"sigma": "normal(2, 1e-4)", "sd": "normal(1.5, 1e-4)", "cor": "normal(0.6, 1e-4)"}
    fit = CASES["nested"].fit(priors=priors, draws=250, max_treedepth=5)
    scales = fit.varcorr()
    assert fit.diagnostics.min_ess > 400
    assert not any("tree depth" in notice for notice in fit.diagnostics.reruns)
    assert scales["mean"].round(3).tolist() == [1.5, 1.5, 0.6, 1.5, 1.5, 0.6, 2]
    assert scales["sd"].to_numpy() == pytest.approx(1e-4, rel=0.2)


def test_other_numbers_in_a_prior_change_only_the_data_and_the_comments():
    def statements(scale):
        priors = {"x": f"cauchy(0, {scale})", "sd": f"normal(0, {scale})", "cor": f"lkj({scale})"}
        code = CASES["correlated"].transpile(priors=priors).code
        return [line.split("//")[0].strip() for line in code.splitlines()]

    assert statements(2) == statements(3)
