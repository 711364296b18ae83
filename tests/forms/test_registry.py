"""Walks every family, link, correlation structure and kind of prior, and misses no piece."""

from dataclasses import replace
from enum import Enum

import numpy as np
import pytest

import lmer2stan
from catalogue import CASES, simulated
from evaluating import Evaluator
from lmer2stan.api import make_job
from lmer2stan.runtime.analysis.prediction.predicted import predicted
from lmer2stan.runtime.fitting.job import Job
from lmer2stan.runtime.fitting.packing.data import pack
from lmer2stan.runtime.fitting.sampling.space import Space
from lmer2stan.runtime.maths.families.lookup import law_of
from lmer2stan.runtime.maths.priors import distribution, log_prior, stand_in
from lmer2stan.transpiler import FAMILIES, ResponseTerm, Support, compile_model, priors

FAMILY_LINKS = [(name, link.name) for name, kind in FAMILIES.items() for link in kind.links]
RESPONSES = {
    Support.REAL: "y",
    Support.POSITIVE: "I(rt / 400)",
    Support.PROPORTION: "share",
    Support.COUNT: "count",
    Support.SUCCESSES: "cbind(k, n - k)",
    Support.ORDINAL: "rating",
    Support.UNORDERED: "choice",
}
WITH_ZEROS = {
    Support.POSITIVE: "absent_rt",
    Support.PROPORTION: "absent_share",
    Support.COUNT: "absent_count",
    Support.SUCCESSES: "cbind(k, n - k)",
}
VALUES = {"sigma": 0.4, "nu": 9.0, "shape": 2.5, "phi": 7.0, "beta": 0.7, "ndt": 0.25}
VALUES |= {"zi": 0.2, "hu": 0.3, "zoi": 0.4, "coi": 0.7, "lower_cutoff": 0.2, "cutoff_gap": 3.0}
VALUES |= {"disc": 1.3, "mu3": -0.4, "mu4": 1.0}
STRUCTURES = [
    "(x | subj)",
    "(x || subj)",
    "diag(x | subj, hom = TRUE)",
    "cs(0 + f | subj)",
    "ar1(0 + factor(time) | subj)",
    "ar1(0 + factor(time^2) | subj, hom = FALSE)",
]
PRIORS = {
    "normal": ("x", "normal(1, 2)"),
    "student_t": ("x", "student_t(4, 1, 2)"),
    "cauchy": ("sd", "cauchy(0, 2)"),
    "double_exponential": ("x", "double_exponential(1, 2)"),
    "logistic": ("cor", "logistic(0, 0.5)"),
    "uniform": ("x", "uniform(-1, 4)"),
    "exponential": ("sd", "exponential(2)"),
    "gamma": ("sigma", "gamma(3, 2)"),
    "inv_gamma": ("sigma", "inv_gamma(3, 2)"),
    "lognormal": ("sd_x|subj", "lognormal(0.5, 2)"),
    "beta": ("x", "beta(2, 3)"),
    "constant": ("sd_x|subj", "constant(2)"),
    "lkj": ("cor", "lkj(3)"),
    "flat": ("x", "flat"),
}


def formula_for(family):
    kind = FAMILIES[family]
    response = "hit" if kind.most_trials else RESPONSES[kind.support]
    if kind.point_masses:
        response = "rated" if 1 in kind.point_masses else WITH_ZEROS[kind.support]
    return f"{response} ~ a + (1 | subj)"


def job_for(family, link, **options):
    options |= {"family": family, "link": link, "form": "direct"}
    return make_job(lmer2stan.design(formula_for(family), simulated(), **options), options)


def essentials(code):
    """The heading's model and the model block, which are what a family or a prior changes."""
    heading = code[code.index("// The model is:") : code.index("// beta holds")]
    return heading + code[code.index("model {") :].split("\n}\n")[0] + "\n}\n"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_and_link_against_its_golden_file(family, golden):
    programs = [job_for(family, link.name).program for link in FAMILIES[family].links]
    texts = [f"{essentials(p.code)}\n{p.equation()}\n\n{p.explain()}" for p in programs]
    golden(f"families/{family}.txt", "\n".join(texts))


def test_each_structure_against_its_golden_file(golden):
    programs = [lmer2stan.transpile(f"y ~ {t}", simulated(), form="direct") for t in STRUCTURES]
    texts = [f"{p.code[p.code.index('parameters {') :]}\n{p.equation()}\n" for p in programs]
    golden("structures.txt", "\n".join(texts))


def test_each_kind_of_prior_against_its_golden_file(golden):
    assert set(PRIORS) == {*priors.DISTRIBUTIONS, "flat"}
    programs = [
        lmer2stan.transpile("y ~ x + (x | subj)", simulated(), priors=dict([pair]), form="direct")
        for pair in PRIORS.values()
    ]
    golden("priors.txt", "\n".join(essentials(program.code) for program in programs))


def kinds_beneath(kind):
    return {kind, *(below for child in kind.__subclasses__() for below in kinds_beneath(child))}


def test_every_prior_on_one_number_has_a_numpy_side():
    not_scalar = {
        priors.ConstantPrior,
        priors.Flat,
        priors.Lkj,
        priors.JointNormal,
        priors.JointNormalAround,
    }
    for kind in (k for k in kinds_beneath(priors.Prior) - not_scalar if hasattr(k, "name")):
        prior = kind((3, 0.25, 0.5)[-len(kind.argument_names) :])
        law, rough = distribution(prior), stand_in(prior)
        x = law.ppf([0.2, 0.7])
        assert log_prior(prior, x) == pytest.approx(law.logpdf(x)), kind
        assert rough.scale > 0


def log_likelihoods(job, model, outputs_at):
    """The normalised program's, as the difference that `prior_only` makes."""
    found = []
    for prior_only in (False, True):
        compiled = compile_model(replace(model, prior_only=prior_only), job.plan, True)
        found.append(Evaluator(compiled.code, pack(compiled, job.problem, None)))
    return found[0].density(outputs_at) - found[1].density(outputs_at), found[0].outputs(outputs_at)


@pytest.mark.parametrize(("family", "link"), FAMILY_LINKS)
def test_stan_and_numpy_have_the_same_log_likelihood(family, link):
    """Both through Stan's own distribution and row by row, as frequency weights need it."""
    job = job_for(family, link)
    model, design = job.problem.model, job.problem.design
    point = Space(job.program.compiled.parameters, job.problem, job.pilot).centre
    ours, at = log_likelihoods(job, model, point)
    effects = (
        (term, block.Z.to_numpy(), at[term.output("b")].reshape(1, -1, 1), block.index)
        for term, block in zip(model.terms, design.random, strict=True)
    )
    scalars = {own.name: at[own.variable] for own in model.auxiliary}
    found = predicted(model, design.X.to_numpy(), at["beta"][None], effects, {}, at | scalars)
    observed = job.problem.observed
    each = observed.log_kernel(found.eta, found.values)[0] + observed.log_constant()
    assert ours == pytest.approx(each.sum(), rel=1e-10)

    weights = simulated()["w"].to_numpy()
    terms = model.likelihood.terms | {ResponseTerm.FREQUENCIES}
    counted = replace(model, likelihood=replace(model.likelihood, terms=terms))
    problem = replace(job.problem, design=replace(design, weights=weights))
    ours, _ = log_likelihoods(Job(problem, "direct"), counted, point)
    assert ours == pytest.approx(weights @ each, rel=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_density_draws_mean_and_variance_describe_one_distribution(family):
    job, size = job_for(family, None), 200_000
    kind, eta = job.problem.model.family, np.full((1, size), 0.3)
    given = VALUES | {"thresholds": np.array([[-1, 0.2, 1.5]])}
    trials = 5 if kind.support is Support.SUCCESSES else 1
    law = law_of(kind, given, trials=trials, scores=range(4))
    assert set(law.first_guesses(2, 1)) <= {own.name for own in kind.auxiliary}
    drawn = law.draw(np.random.default_rng(1), eta)[0]
    if kind.support.is_discrete:
        last = {Support.SUCCESSES: trials, Support.ORDINAL: 3, Support.UNORDERED: 3}.get(
            kind.support, 300
        )
        grid, step = np.arange(last + 1.0), 1
    else:
        step = 1e-3
        low, high = kind.support.mean_range
        grid = np.arange(-40 if low is None else low, high or 60, step) + step / 2
        grid = np.sort(np.append(grid, kind.point_masses))
        step = np.where(law.is_ordinary(grid), step, 1)
    y = np.log(grid) if kind.logs_response else grid
    masses = step * np.exp(law.log_kernel(y, eta[:, :1]) + law.log_constant(y))[0]
    assert masses.sum() == pytest.approx(1, abs=1e-5)
    if kind.support.has_mean:
        mean = law.mean(eta[:, :1]).item()
        assert masses @ grid == pytest.approx(trials * mean, abs=1e-5)
    if job.problem.design.categories:
        assert law.probabilities(eta[:, :1]).ravel() == pytest.approx(masses)
    elif not kind.point_masses:  # Around a base family, the variance is the base's.
        y = np.log(np.maximum(y - VALUES["ndt"], 1e-9)) if family == "shifted_lognormal" else y
        variance = law.variance(mean) * trials
        if family == "beta_binomial":  # The law gives the variance of the chance of success.
            variance = trials * mean * (1 - mean) + (trials - 1) * variance
        assert masses @ (y - masses @ y) ** 2 == pytest.approx(variance, abs=1e-4)
    # Kolmogorov's statistic passes 2.7 / sqrt(n) with a chance of 1e-6.
    shares = np.searchsorted(np.sort(drawn), grid + np.where(step == 1, 1e-12, step / 2)) / size
    assert np.abs(shares - masses.cumsum()).max() < 2.7 / np.sqrt(size)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_fits_and_answers(family, tmp_path):
    formula = formula_for(family)
    fit = lmer2stan.fit(formula, simulated(), family=family, seed=1, chains=2, draws=500)
    assert fit.diagnostics.ok and fit.program.form != "direct"
    assert np.isfinite(fit.loo().elpd)
    assert np.isfinite(fit.predict_draws(kind="observation", draws=50)).all()
    if FAMILIES[family].support.has_mean:
        assert 0 < fit.r2()["mean"]["conditional"] < 1
        assert len(fit.means("a", groups="average")) == 2
    again = lmer2stan.simulate(formula, simulated(), fit.summary()["mean"], family=family, seed=1)
    assert len(lmer2stan.design(formula, again, family=family).response) == len(again)
    fit.save(tmp_path / "saved.fit")
    assert lmer2stan.load(tmp_path / "saved.fit").summary().equals(fit.summary())


def test_each_family_has_an_equation_and_a_definition_of_its_own():
    lines = {name: job_for(name, None).program.equation().splitlines()[1] for name in FAMILIES}
    laws = {name: line.partition("&")[2] for name, line in lines.items() if name != "lognormal"}
    assert len(set(laws.values())) == len(laws)
    assert len({kind.definition for kind in FAMILIES.values()}) == len(FAMILIES)


class Unforeseen(Enum):
    TERM = "a term that no fast form has heard of"


@pytest.mark.parametrize("name", ["scalar", "rotated", "merged_binary", "merged_counts"])
def test_a_shortcut_is_neither_chosen_nor_accepted_for_an_unforeseen_likelihood(name):
    job = make_job(CASES[name].design(), CASES[name].options)
    model = job.problem.model
    terms = model.likelihood.terms | {Unforeseen.TERM}
    changed = replace(model, likelihood=replace(model.likelihood, terms=terms))
    plan = Job(replace(job.problem, model=changed), "auto").plan
    assert (plan.form, plan.rows, plan.integrated_terms) == ("standardised", "each", ())
    with pytest.raises(lmer2stan.OptionError, match=r"integrated|summed"):
        compile_model(changed, job.plan)
