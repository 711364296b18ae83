"""The direct program has the log density of the one that live brms writes, up to a constant."""

import json
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from evaluating import Evaluator

RIGHT = "x + (1 | g)"
# Each family has its response, its further parameters, and whether cens() and trunc() apply.
FAMILIES = {
    "gaussian()": ("real", ["sigma"], True),
    "student()": ("real", ["sigma", "nu"], True),
    "lognormal()": ("time", ["sigma"], True),
    "shifted_lognormal()": ("time", ["sigma", "ndt"], True),
    "exgaussian()": ("real", ["sigma", "beta"], True),
    "weibull()": ("time", ["shape"], True),
    'Gamma("log")': ("time", ["shape"], True),
    'inverse.gaussian("log")': ("time", ["shape"], True),
    "poisson()": ("count", [], True),
    "negbinomial()": ("count", ["shape"], True),
    "binomial()": ("count | trials(n)", [], True),
    "Beta()": ("share", ["phi"], True),
    "beta_binomial()": ("count | trials(n)", ["phi"], False),
    "zero_inflated_poisson()": ("count", ["zi"], True),
    "zero_inflated_negbinomial()": ("count", ["shape", "zi"], True),
    "zero_inflated_binomial()": ("count | trials(n)", ["zi"], True),
    "zero_inflated_beta()": ("share0", ["phi", "zi"], True),
    "zero_one_inflated_beta()": ("share01", ["phi", "zoi", "coi"], False),
    "hurdle_poisson()": ("count", ["hu"], True),
    "hurdle_negbinomial()": ("count", ["shape", "hu"], True),
    "hurdle_gamma()": ("time0", ["shape", "hu"], True),
    "hurdle_lognormal()": ("time0", ["sigma", "hu"], True),
}
PROBABILITIES = ("zi", "hu", "zoi", "coi")


def with_term(left, term):
    return f"{left} {'+' if '|' in left else '|'} {term}"


def models_of(family, left, parameters, has_tails):
    yield f"{with_term(left, 'weights(w)')} ~ {RIGHT}", family
    if parameters:
        others = ", ".join(f"{name} ~ u + offset(-w / 2) + (1 | p | g)" for name in parameters)
        yield f"bf({left} ~ x + (x | p | g), {others})", family
    if has_tails:
        y = left.split()[0]
        # brms's right tail of the inverse Gaussian is not one less its left tail.
        side = "not_right" if "inverse" in family else "side"
        yield f"{with_term(left, f'cens({side}, {y}_end)')} ~ {RIGHT}", family
        kept = with_term(left.replace(y, f"{y}_cut"), f"trunc(lb = {y}_low, ub = {y}_end)")
        yield f"{kept} ~ {RIGHT}", family


MODELS = [
    *(model for family, facts in FAMILIES.items() for model in models_of(family, *facts)),
    ("real | se(s) ~ x + (1 | g) + (1 | row)", "gaussian()"),
    ("real | se(s, sigma = TRUE) + weights(w) ~ x + (1 | g)", "gaussian()"),
    ("bf(real | se(s, sigma = TRUE) + cens(side, real_end) ~ x + (1 | g), sigma ~ u)", "student()"),
    ("real | se(s) + trunc(lb = -4) ~ x + (1 | g)", "gaussian()"),
    ("time | cens(ended) + weights(w) ~ f + (1 | g)", "weibull()"),
    ("time | trunc(ub = 9) + weights(w) ~ x + (1 | g)", "lognormal()"),
    ("count | trunc(ub = 9) ~ x + offset(log(w)) + (1 | g)", "zero_inflated_poisson()"),
    ("bf(real ~ f * x + (x || g), sigma ~ 0 + f + offset(u) + (u | h))", "gaussian()"),
    (
        "bf(real ~ x + (1 | p | g) + (1 | q | h), sigma ~ (1 | q | h) + (1 | g), nu = 4)",
        "student()",
    ),
    ("share ~ x + (1 | g)", 'Beta("cloglog")'),
    ("count | trials(n) ~ x + (1 | g)", 'zero_inflated_binomial("probit")'),
    ("rating | weights(w) ~ x + (1 | g)", "cumulative()"),
    ("bf(rating ~ x + (1 | p | g), disc ~ 0 + u + (1 | p | g))", "cumulative()"),
    ("bf(rating ~ f + (1 | g), disc ~ u)", 'cumulative("probit")'),
    ("f | weights(w) ~ x + (1 | p | g) + (1 | h)", "categorical()"),
    ("bf(f ~ x + (1 | g), muc ~ u + (1 | h))", "categorical()"),
]


@cache
def table():
    rng, n = np.random.default_rng(0), 36
    rows = np.arange(n)
    columns = {
        "x": rng.uniform(-0.5, 1, n),
        "u": rng.uniform(-0.3, 0.6, n),
        "f": rng.choice(list("abc"), n),
        "g": [f"g{row % 4}" for row in rows],
        "h": [f"h{row % 3}" for row in rows],
        "row": rows,
        "w": rng.uniform(1, 3, n),
        "s": rng.uniform(0.5, 2, n),
        "n": rng.integers(8, 12, n),
        "side": rng.choice(["left", "none", "right", "interval"], n),
        "ended": rng.integers(2, size=n),
        "rating": rng.integers(1, 5, n),
        "real": rng.uniform(-2, 2, n),
        "time": rng.uniform(1.5, 4, n),
        "count": rng.integers(0, 4, n),
        "share": rng.uniform(0.2, 0.7, n),
    }
    columns["side"][rows % 5 == 0] = "none"  # A hurdle's zeros cannot be censored.
    columns["not_right"] = np.where(columns["side"] == "right", "left", columns["side"])
    columns["time0"] = np.where(rows % 5, columns["time"], 0)
    columns["share0"] = np.where(rows % 5, columns["share"], 0)
    columns["share01"] = np.where(rows % 7, columns["share0"], 1)
    steps = {"real": 0.8, "time": 0.2, "time0": 0.3, "count": 1, "share": 0.1, "share0": 0.1}
    for y, step in steps.items():
        # A lower bound must lie above the zeros of a hurdle.
        columns[f"{y}_cut"] = np.where(columns[y] == 0, 2 * step, columns[y])
        columns[f"{y}_low"] = np.where(columns[f"{y}_cut"] == 1, 1, columns[f"{y}_cut"] - step)
        columns[f"{y}_end"] = columns[f"{y}_cut"] + 2 * step
    return pd.DataFrame(columns).round(3)


def priors_for(formula, family):
    """State every prior, and make each predictor's differ, so that one in a wrong place shows."""
    model = lmer2stan.transpile(formula, table(), family=family, form="direct").compiled.model
    priors = ["prior(lkj(3), class = cor)"] if any(term.cors for term in model.terms) else []
    for k, predictor in enumerate(model.predictors, 1):
        names = [coefficient.name for coefficient in predictor.coefficients]
        n_intercepts = sum(name.endswith("(Intercept)") for name in names)
        present = {
            "Intercept": n_intercepts or (k == 1 and model.thresholds),
            "b": len(names) > n_intercepts,
            "sd": any(predictor.name in term.feeds for term in model.terms),
        }
        dpar = "" if predictor.name == "mu" else f", dpar = {predictor.name}"
        priors += [
            f"prior(normal({k / 10}, {j + k / 4}), class = {kind}{dpar})"
            for j, (kind, is_present) in enumerate(present.items())
            if is_present
        ]
    for own in (own for own in model.auxiliary if not own.is_constant):
        prior = "beta(2, 3)" if own.name in PROBABILITIES else "gamma(3, 2)"
        priors.append(f"prior({prior}, class = {own.name})")
    return " + ".join(priors)


@pytest.fixture(scope="module")
def written_by_brms(rscript_beyond_lme4, tmp_path_factory):
    folder = tmp_path_factory.mktemp("brms")
    files = [folder / name for name in ("models.json", "data.csv", "answer.json")]
    asked = [
        {"formula": f, "family": family, "priors": priors_for(f, family)} for f, family in MODELS
    ]
    files[0].write_text(json.dumps(asked))
    table().to_csv(files[1], index=False)
    script = Path(__file__).with_name("brms_programs.R")
    subprocess.run([rscript_beyond_lme4, script, *files], check=True)
    return dict(zip(MODELS, json.loads(files[2].read_text()), strict=True))


def our_name(dpar, column):
    column = "(Intercept)" if column == "Intercept" else column
    return column if dpar in ("", "mu") else f"{dpar}_{column}"


def in_their_terms(model, outputs, brms):
    """The values of brms's parameters, whose intercepts hold at the means of the columns."""
    values = {own.name: outputs[own.variable] for own in model.auxiliary if not own.is_constant}
    beta = dict(zip((c.name for c in model.coefficients), outputs["beta"], strict=True))
    for matrix, columns in brms["columns"].items():
        suffix = matrix.removeprefix("X")
        own = np.array([beta[our_name(suffix[1:], column)] for column in columns])
        at_means = np.mean(brms["data"][matrix], axis=0) @ own
        values[f"b{suffix}"] = own[np.array(columns) != "Intercept"]
        is_ordinal = model.thresholds and not suffix
        values[f"Intercept{suffix}"] = outputs["thresholds"] - at_means if is_ordinal else at_means
    for number, effects in pd.DataFrame(brms["effects"]).groupby("id"):
        columns = tuple(map(our_name, effects["dpar"], effects["coef"]))
        group = effects["group"].iloc[0]
        (term,) = (t for t in model.terms if (t.source.group, t.columns) == (group, columns))
        values[f"sd_{number}"] = np.atleast_1d(outputs[f"sd_{term.stem}"])
        values[f"z_{number}"] = outputs[f"z_{term.stem}"].reshape(-1, len(columns)).T
        if term.cors:
            values[f"L_{number}"] = outputs[f"L_{term.stem}"]
    declared = brms["code"][0].split("\nparameters {")[1].split("}")[0]
    return {name: value for name, value in values.items() if f" {name};" in declared}


def gaps(formula, family, brms, **options):
    """Our log density less brms's, at random points."""
    assert "error" not in brms, brms["error"]
    options = {"family": family, "priors": priors_for(formula, family)} | options
    program = lmer2stan.transpile(formula, table(), form="direct", **options)
    ours, theirs = Evaluator.of(program), Evaluator(brms["code"][0], brms["data"])
    assert ours.size == theirs.size
    found = []
    for point in np.random.default_rng(1).uniform(-0.5, 0.5, (8, ours.size)):
        values = in_their_terms(program.compiled.model, ours.outputs(point), brms)
        found.append(ours.density(point) - theirs.density(theirs.model.unconstrain(values)))
    return np.array(found)


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_the_densities_differ_by_a_constant(formula, family, written_by_brms):
    assert np.ptp(gaps(formula, family, written_by_brms[formula, family])) < 1e-7


def test_another_link_or_prior_is_caught(written_by_brms):
    formula, family = model = ("share ~ x + (1 | g)", 'Beta("cloglog")')
    wider = priors_for(*model).replace("gamma(3, 2)", "gamma(3, 1.9)")
    assert np.ptp(gaps(formula, "Beta()", written_by_brms[model])) > 1e-3
    assert np.ptp(gaps(formula, family, written_by_brms[model], priors=wider)) > 1e-3
