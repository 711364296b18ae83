"""Our programs against the tutorial's hand-written models, kept in golden/tutorial/."""

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from evaluating import Evaluator
from lmer2stan.runtime.maths.convergence import convergence_table
from tools import ROOT

PREDICTORS = ["RCType", "dist", "int"]
RIGHT = "1+RCType+dist+int+(1+RCType+dist+int|subj) + (1+RCType+dist+int|item)"
FLAT = {"fixed": "flat", "sd": "flat", "sigma": "flat", "cor": "lkj(2)"}
CAUCHY = {"fixed": "cauchy(0, 2.5)", "sd": "cauchy(0, 2.5)", "cor": "lkj(2)"}
MODELS = {
    "lognormal": ("lognormal", "rt", {"family": "lognormal", "priors": FLAT}),
    "log_rt": ("lognormal", "log(rt)", {"priors": FLAT}),
    "normal": ("normal", "rt", {"priors": FLAT}),
    "bernoulli": ("bernoulli", "response", {"family": "binomial", "priors": CAUCHY}),
}
THEIR_NAMES = {"beta": "beta", "sigma": "sigma_e"} | {
    f"{ours}_{group}": f"{theirs}_{letter}"
    for group, letter in (("subj", "u"), ("item", "w"))
    for ours, theirs in (("sd", "sigma"), ("L", "L"), ("z", "z"))
}


@pytest.fixture
def table():
    """In seconds, where the normal model's parameters are of a size that Stan starts near."""
    table = pd.read_csv(ROOT / "examples" / "reading_times.csv")
    return table.assign(rt=table["rt"] / 1000).query("subj <= 32")


def hand_written(name, table):
    """The model, with its data prepared as the tutorial prepares them."""
    X = np.column_stack([np.ones(len(table)), table[PREDICTORS]])
    subj, item = (pd.factorize(table[group], sort=True)[0] + 1 for group in ("subj", "item"))
    data = {"N": len(X), "P": 4, "n_u": 4, "n_w": 4, "X": X, "Z_u": X, "Z_w": X}
    data |= {"J": subj.max(), "K": item.max(), "subj": subj, "item": item}
    data |= {column: table[column].to_numpy() for column in ("rt", "response")}
    return Evaluator((ROOT / "golden" / "tutorial" / f"{name}.stan").read_text(), data)


@pytest.mark.parametrize("model", MODELS)
def test_the_direct_form_has_the_same_density_and_gradient(model, table):
    file, response, options = MODELS[model]
    program = lmer2stan.transpile(f"{response} ~ {RIGHT}", table, form="direct", **options)
    ours, theirs = Evaluator.of(program), hand_written(file, table)

    def as_theirs(point):
        outputs = ours.outputs(point)
        values = {THEIR_NAMES[p.name]: outputs[p.name] for p in program.compiled.parameters}
        return theirs.model.unconstrain(values)

    # The two differ only in the order of their parameters.
    order = np.rint(as_theirs(np.arange(ours.size) / 1000) * 1000).astype(int)
    assert sorted(order) == list(range(theirs.size))
    points = np.random.default_rng(0).uniform(-1, 1, (5, ours.size))
    gaps = [ours.density(point) - theirs.density(point[order]) for point in points]
    size = max(abs(ours.density(point)) for point in points)
    assert np.ptp(gaps) < 1e-8 + 1e-14 * size
    for point in points:
        expected = theirs.gradient(point[order])
        assert ours.gradient(point)[order] == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_the_program_without_data_is_the_direct_one(table):
    formula, options = f"rt ~ {RIGHT}", MODELS["lognormal"][2]
    direct = lmer2stan.transpile(formula, table, form="direct", **options)
    emitted = Evaluator(lmer2stan.transpile(formula, **options).code, direct.data)
    point = np.random.default_rng(0).uniform(-1, 1, emitted.size)
    assert emitted.density(point) == Evaluator.of(direct).density(point)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lognormal", "normal", "bernoulli"])
def test_the_default_form_has_the_same_posterior(model, table):
    file, response, options = MODELS[model]
    ours = lmer2stan.fit(f"{response} ~ {RIGHT}", table, seed=1, **options)
    assert ours.diagnostics.ok
    assert ours.program.form == "standardised"
    run = hand_written(file, table).model.sample(chains=2, warmup=500, delta=0.9, refresh=0)
    columns = ["(Intercept)", *PREDICTORS]
    theirs = {name: run.draws("beta")[..., k] for k, name in enumerate(columns)}
    for group, letter in (("subj", "u"), ("item", "w")):
        L = run.draws(f"L_{letter}")
        for a, name in enumerate(columns):
            theirs[f"sd_{name}|{group}"] = run.draws(f"sigma_{letter}")[..., a]
            for b, earlier in enumerate(columns[:a]):
                theirs[f"cor_{name}.{earlier}|{group}"] = (L[..., a, :] * L[..., b, :]).sum(axis=-1)
    theirs |= {} if model == "bernoulli" else {"sigma": run.draws("sigma_e")}
    assert set(theirs) == set(ours.summary().index)

    for name, reference in theirs.items():
        centre = reference.mean()
        for power in (1, 2):  # the mean, and the variance
            moments = [(draws - centre) ** power for draws in (ours.draws(name), reference)]
            errors = [x.var() / convergence_table(x[None])["ess_bulk"][0] for x in moments]
            assert abs(moments[0].mean() - moments[1].mean()) < 4.5 * sum(errors) ** 0.5, name
