"""stanli against CmdStan, on programs that between them use every function that we emit."""

import re
import subprocess

import numpy as np
import pytest

import lmer2stan
from catalogue import CASES, case
from evaluating import Evaluator
from lmer2stan.api import make_job
from lmer2stan.runtime.fitting.sampling.space import Space
from tools import ROOT

EVERY_PRIOR = {
    "(Intercept)": "cauchy(0, 2.5)",
    "x": "double_exponential(0, 1)",
    "a": "logistic(0, 1)",
    "z": "uniform(-1, 1)",
    "sd|school": "inv_gamma(3, 2)",
    "sd_x|class": "uniform(0, 5)",
    "sd_(Intercept)|class": "exponential(1)",
    "cor": "normal(0, 0.5)",
    "sigma": "lognormal(0, 1)",
}
WIDE = "(1 | subj) + ar1(0 + factor(time) | subj)"
TRIALS = "cbind(k, n - k)"
RAGGED = slice(5, -2)
HELPERS = ROOT / "transpiler" / "stan" / "helpers"
QUICK_BUILD = {"CXXFLAGS_PROGRAM": "-Og"}

# A compile is slow, so each pairs a family with a strategy that no other one has.
PROGRAMS = {
    "integrated_nests": CASES["nested_thrice"],
    "integrated_matrices": CASES["wide_patterns"],
    "integrated_sampled": case("y ~ x + a + z + (x | class) + (1 | school)", priors=EVERY_PRIOR),
    "crossed_matrices": case("rt ~ a * f + (a * b || subj) + (a * b | time)", family="lognormal"),
    "partly_integrated": CASES["rotated"],
    "logit": case("hit ~ x + (x | class) + (1 | school) + (1 | item)", family="binomial"),
    "direct_logit": case(f"{TRIALS} ~ x + offset(z / 5)", family="binomial", form="direct"),
    "poisson": case("count ~ 0 + (1 | pupil)", family="poisson", offset="log(w)"),
    "negative_binomial": case("count ~ x + cs(0 + f | item)", family="negative_binomial"),
    "weighted_counts": case(
        "count | cens(time %% 4 - 1, count + 2) ~ x", family="negative_binomial", weights="w"
    ),
    "student": case(
        f"y | trunc(lb = 0) ~ x + {WIDE} + (1 | item)", RAGGED, family="student", weights="w"
    ),
    "inverse_gaussian": CASES["inverse_gaussian_identity"],
    "direct_cumulative": case("rating ~ x", family="cumulative", form="direct"),
    "cumulative_weighted": CASES["cumulative_weighted"],
    "direct_lognormal": case(
        "rt ~ x + (x | subj) + (a || item) + diag(0 + f | time, hom = TRUE)",
        family="lognormal",
        form="direct",
        weights="w",
    ),
    "direct_cloglog": case(f"{TRIALS} ~ x", family="binomial", link="cloglog", form="direct"),
    "direct_probit": case("rating ~ x", family="cumulative", link="probit", form="direct"),
    "direct_identity": case(f"{TRIALS} ~ a", family="binomial", link="identity", form="direct"),
    "direct_bernoulli": case("hit ~ a", family="binomial", link="identity", form="direct"),
    "hurdle": case(
        "bf(absent_count ~ x, hu ~ a)", family="hurdle_negbinomial", weights="w", form="direct"
    ),
    "exgaussian": case("y ~ x", family="exgaussian"),
    "direct_shifted": case("rt ~ x", family="shifted_lognormal", form="direct"),
    "direct_gamma": case(
        "rt | trunc(rt / 2, 3 * rt) ~ a", family="gamma", link="inverse", form="direct"
    ),
}
# All of them would add ten minutes to every run of the suite.
ALWAYS_COMPILED = ["integrated_matrices", "partly_integrated", "poisson", "hurdle", "exgaussian"]
ALWAYS_COMPILED += ["direct_logit", "direct_lognormal", "direct_cumulative"]


def functions_in(code):
    """Stan's functions and our helpers, but not those that are written for one program."""
    bare = re.sub("//.*", "", code)
    defined = re.findall(r"(?m)^  (?:vector|matrix) (\w+)\(", bare)
    written = {name for name in defined if not (HELPERS / f"{name}.stan").exists()}
    return set(re.findall(r"(\w+)\(", bare)) - written


def test_every_function_that_we_emit_is_covered():
    covered = set().union(*(functions_in(c.transpile().code) for c in PROGRAMS.values()))
    emitted = set()
    for entry in CASES.values():
        for form in ("auto", "direct"):
            emitted |= functions_in(entry.transpile(form=form).code)
    for source in (ROOT / "transpiler").rglob("*.py"):
        emitted |= set(re.findall(r'(?:call|_stan)\(\s*"(\w+)"', source.read_text()))
    for helper in HELPERS.glob("*.stan"):
        emitted |= functions_in(helper.read_text())
    assert emitted - covered == set()


def test_every_program_passes_stanc_without_warnings(cmdstan, tmp_path):
    programs = [c.transpile(form=f) for c in CASES.values() for f in ("auto", "direct")]
    programs += [lmer2stan.transpile("y ~ x + (x | g) + cs(f | h) + ar1(0 + f | k) + (x || l)")]
    for program in programs:
        (tmp_path / "model.stan").write_text(program.code)
        command = [cmdstan / "bin" / "stanc", tmp_path / "model.stan"]
        checked = subprocess.run(command, capture_output=True, text=True)
        assert (checked.returncode, checked.stderr) == (0, ""), program.code


@pytest.mark.parametrize("name", PROGRAMS)
def test_density_gradient_and_generated_quantities(name, cmdstan, tmp_path, request):
    import cmdstanpy

    if name not in ALWAYS_COMPILED and not request.config.getoption("--every-compile"):
        pytest.skip("compiled only with --every-compile")
    job = make_job(PROGRAMS[name].design(), PROGRAMS[name].options)
    job.program.write(tmp_path / "model.stan")
    # The engines' random streams differ, so both get the same fixed numbers as their noise.
    noise = r"normal_rng(linspaced_vector(\1, -1, 2), 1e-300)"
    code = re.sub(r"normal_rng\(zeros_vector\(([^()]*)\),\s+1\)", noise, job.program.code)
    assert code.count("normal_rng") == code.count("1e-300")
    (tmp_path / "model.stan").write_text(code)
    data = str(tmp_path / "model.data.json")
    compiled = cmdstanpy.CmdStanModel(tmp_path / "model.stan", cpp_options=QUICK_BUILD)
    embedded = Evaluator(code, job.program.arrays)
    space = Space(job.program.compiled.parameters, job.problem, job.pilot)
    moves = np.random.default_rng(0).normal(0, 0.5, (3, embedded.size))
    for point in space.centre + moves * np.sqrt(space.variance):
        values = space.constrain(point)
        density, *gradient = compiled.log_prob(values, data, sig_figs=17).iloc[0]
        assert embedded.density(point) == pytest.approx(density, rel=1e-10)
        size = np.abs(gradient).max()
        assert embedded.gradient(point) == pytest.approx(gradient, rel=1e-8, abs=1e-10 * size)

    # With steps too small to move, both run their generated quantities at the last point.
    fixed = {"chains": 1, "seed": 7, "adapt_engaged": False, "step_size": 1e-30}
    ours = embedded.model.sample(inits=point, warmup=0, samples=3, max_depth=1, refresh=0, **fixed)
    theirs = compiled.sample(
        data, inits=values, iter_warmup=0, iter_sampling=3, max_treedepth=1, sig_figs=17, **fixed
    ).stan_variables()
    assert set(ours.variables) == set(theirs)
    for variable, expected in theirs.items():
        assert ours[variable] == pytest.approx(expected, rel=1e-8, abs=1e-10), variable
