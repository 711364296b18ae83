"""Hypothesis strategies for small designs with their families, structures, priors and plans."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import assume
from hypothesis import strategies as st

import lmer2stan
from lmer2stan.runtime import Job
from lmer2stan.runtime.fitting.pilot.averaging import averaging_slowdown
from lmer2stan.runtime.fitting.problem.reducing import reduce_rows
from lmer2stan.runtime.maths.elimination.patterns import find_patterns

FIXED = ["1", "x", "0 + x", "x * a", "f + u", "0", "x + offset(z / 4)"]
TERMS = [
    "(1 | {})",
    "(x | {})",
    "(0 + x | {})",
    "(x + a || {})",
    "(x + a | {})",
    "(1 | {0}) + (0 + x + a | {0})",
    "(u | {})",
    "cs(0 + f | {})",
    "ar1(0 + f | {}, hom = FALSE)",
    "diag(0 + f | {}, hom = TRUE)",
]
NESTED = [["inner"], ["inner", "middle"], ["middle", "outer"], ["inner", "middle", "outer"], []]
CROSSED = [["middle", "across"], ["middle", "outer", "across"], ["outer", "across", "f"]]
NORMAL = [("y", "gaussian", None), ("positive", "lognormal", None)]
OTHER = [
    ("y", "student", None),
    ("positive", "gaussian", "log"),
    ("hit", "binomial", "logit"),
    ("hit", "binomial", "probit"),
    ("cbind(k, n - k)", "binomial", "cloglog"),
    ("cbind(k, n - k)", "binomial", "logit"),
    ("k", "poisson", None),
    ("k", "negative_binomial", None),
    ("positive", "gamma", None),
    ("positive", "inverse_gaussian", None),
    ("rating", "cumulative", "logit"),
    ("rating", "cumulative", "probit"),
]
KINDS = {
    "integrated": ("integrated", NORMAL, NESTED),
    "standardised": ("standardised", 3 * NORMAL + OTHER, NESTED + 2 * CROSSED),
    "partly integrated": ("standardised", NORMAL, [*CROSSED, ["inner", "across", "f"]]),
}
PRIORS = {
    "fixed": ["normal(1, 3)", "cauchy(0, 2.5)", "flat", "uniform(-20, 20)"],
    "x": ["normal(0.5, 0.3)", "student_t(4, 0, 1)", "gamma(2, 1)", "uniform(-1, 2)"],
    "sd": ["exponential(1)", "uniform(0, 4)"],
    "cor": ["lkj(3)", "normal(0.2, 0.4)", "flat"],
    "sigma": ["lognormal(0, 1)"],
}


def table(seed, is_balanced):
    rng = np.random.default_rng(seed)
    size = 36
    extra = np.arange(size - 12) % 12 if is_balanced else rng.integers(0, 12, size - 12)
    inner = np.concatenate([np.arange(12), extra])
    middle_of, outer_of = rng.permutation(np.arange(12) % 6), rng.permutation(np.arange(6) % 3)
    third = np.arange(size) // 12
    columns = {
        "inner": inner,
        "middle": middle_of[inner],
        "outer": outer_of[middle_of[inner]],
        "across": rng.permutation(np.arange(size) % 4),
        "f": np.array(["p", "q", "r"])[third if is_balanced else rng.permutation(third)],
        "x": third - 0.7 if is_balanced else rng.normal(0.5, 1, size),
        "a": np.where(third == 1, 1.0, -1.0) if is_balanced else rng.choice([-1.0, 1.0], size),
        "u": rng.normal(size=6)[middle_of[inner]],
        "z": rng.normal(size=size),
        "w": rng.uniform(0.5, 2, size),
        "n": rng.integers(1, 7, size),
        "y": rng.normal(3, 1, size) + rng.normal(size=12)[inner],
        "positive": rng.gamma(5, 0.5, size),
        "hit": rng.permutation(np.arange(size) % 2),
        "rating": rng.permutation(np.arange(size) % 4),
    }
    return pd.DataFrame(columns).assign(k=lambda frame: rng.binomial(frame["n"], 0.4))


@st.composite
def jobs(draw, kind):
    """The same model as a job in the direct form and as one of `kind`."""
    form, responses, layouts = KINDS[kind]
    response, family, link = draw(st.sampled_from(responses))
    groups = draw(st.sampled_from(layouts))
    terms = [draw(st.sampled_from(TERMS[:7] if g == "f" else TERMS)).format(g) for g in groups]
    formula = " + ".join([f"{response} ~ {draw(st.sampled_from(FIXED))}", *terms])
    weights = "w" if family != "binomial" and draw(st.booleans()) else None
    data = table(draw(st.integers(0, 1000)), draw(st.booleans()))
    priors = {}
    try:
        design = lmer2stan.design(formula, data, family=family, link=link, weights=weights)
        Job.of(design)
    except lmer2stan.DataError:
        assume(False)
    for key in draw(st.lists(st.sampled_from(list(PRIORS)), unique=True, max_size=3)):
        wider = priors | {key: draw(st.sampled_from(PRIORS[key]))}
        try:
            Job.of(design, wider)
            priors = wider
        except lmer2stan.PriorError:
            pass  # This model has no such parameter.
    fast = Job.of(design, priors, form)
    if kind == "partly integrated":
        fast.__dict__["plan"] = _with_largest_block_integrated(fast)
    elif kind == "standardised" and draw(st.booleans()):
        fast.__dict__["pilot"] = _bad_pilot(fast, np.random.default_rng(draw(st.integers(0, 1000))))
    if kind != "partly integrated":
        fast.__dict__["plan"] = _varied_plan(
            fast,
            by_matrix=draw(st.booleans()),
            is_averaged=kind == "standardised" and draw(st.booleans()),
            is_whitened=draw(st.integers(0, 3)) == 0,
            shrinks_rows=draw(st.booleans()),
        )
    return Job.of(design, priors, "direct"), fast


def _bad_pilot(job, rng):
    """Weights and a response that have nothing to do with the data."""
    problem, pilot = job.problem, job.pilot
    weights = np.exp(rng.normal(0, 1.5, problem.n_rows))
    y = rng.normal(0, 0.5, problem.n_rows)
    reductions = tuple(reduce_rows(problem, r.nesting, weights, y) for r in pilot.reductions)
    return replace(pilot, weights=weights, y=y, reductions=reductions)


def _with_largest_block_integrated(job):
    """Which the plan would choose only for more levels and rows."""
    plan, chains = job.plan, []
    for chain, reduction in zip(plan.nests, job.pilot.reductions, strict=True):
        if chain.blocks == (plan.largest_block,):
            n_patterns = len(find_patterns(reduction)[0])
            by_matrix = n_patterns == 1 and chain.finest.width > 2
            chain = replace(
                chain, n_patterns=n_patterns, by_matrix=by_matrix, treatment="integrated"
            )
        chains.append(chain)
    plan = replace(plan, nests=tuple(chains), rows="rotated")
    assume(plan.coefficients == "following" and plan.integrated_terms)
    return plan


def _varied_plan(job, by_matrix, is_averaged, is_whitened, shrinks_rows):
    """Also the strategies that the plan would choose only for far larger designs."""
    plan, chains = job.plan, []
    for chain, reduction in zip(plan.nests, job.pilot.reductions, strict=True):
        is_lone = len(chain.blocks) == 1 and chain.finest.width > 1
        if is_lone and is_averaged and averaging_slowdown(reduction, job.pilot) < np.inf:
            chain = replace(chain, by_matrix=by_matrix, n_patterns=1, treatment="averaged")
        elif is_lone and by_matrix and chain.treatment != "averaged":
            chain = replace(chain, by_matrix=True, n_patterns=len(find_patterns(reduction)[0]))
        chains.append(chain)
    root = "whitened" if is_whitened and chains else plan.coefficients
    family, rows = job.problem.model.family, plan.rows
    if shrinks_rows and plan.form == "standardised":
        if (
            job.problem.model.likelihood.is_linear_normal
            and sum(len(chain.blocks) for chain in chains) > 1
        ):
            rows = "rotated"
        elif family.name in ("binomial", "poisson") and job.problem.design.weights is None:
            rows = "merged"
    return replace(plan, nests=tuple(chains), coefficients=root, rows=rows)
