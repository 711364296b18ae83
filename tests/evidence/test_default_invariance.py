"""Under the default priors, units, origins and contrasts change neither posterior nor effort."""

from functools import cache
from unittest import mock

import numpy as np
import pytest
from evidence_data import table
from monte_carlo import assert_same_distribution, sampled

from lmer2stan.runtime.fitting.engines.client import Session

pytestmark = pytest.mark.slow

FORMULA = "y ~ x * f + (x | g)"
ONE, SD_ONE, SD_X, COR = "(Intercept)", "sd_(Intercept)|g", "sd_x|g", "cor_x.(Intercept)|g"


def data_for(family):
    data = table(family, n_levels=16, rows_each=12, signal=0.6, seed=3)
    return data.assign(b=data.x > 1)


def run(formula, data, family, seed, **options):
    """The fit, and the gradients that it took: a measure of time that no machine's load changes."""
    gradients, sample = [], Session.sample

    def counted(*arguments):
        draws = sample(*arguments)
        gradients.append(draws.statistics["n_steps"].sum())
        return draws

    with mock.patch.object(Session, "sample", counted):
        return sampled(formula, data, seed, family=family, **options), sum(gradients)


@cache
def original(formula, family, link):
    return run(formula, data_for(family), family, 1, link=link)


def assert_unchanged(formula, family, data, restore, link=None, **options):
    """`restore` takes the draws on the changed data back to the original scale, in place."""
    first, first_effort = original(formula, family, link)
    second, second_effort = run(formula, data, family, 3, link=link, **options)
    draws = {name: second.draws(name).copy() for name in second.priors}
    restore(draws)
    assert set(draws) == set(first.priors)
    for name, values in draws.items():
        assert_same_distribution(first.draws(name), values, name)

    assert second.diagnostics.min_ess > first.diagnostics.min_ess / 2
    assert second.diagnostics.reruns == first.diagnostics.reruns == ()
    assert second_effort < 2 * first_effort


@pytest.mark.parametrize("factor", [1e6, 1e-6])
@pytest.mark.parametrize(
    ("formula", "family"),
    [(FORMULA, "gaussian"), (FORMULA + " + (1 | h)", "gaussian"), (FORMULA, "student")],
)
def test_the_responses_unit(formula, family, factor):
    def restore(draws):
        for name in draws.keys() - {COR, "nu"}:
            draws[name] /= factor

    data = data_for(family)
    assert_unchanged(formula, family, data.assign(y=data.y * factor), restore)


@pytest.mark.parametrize("factor", [1e6, 1e-6])
@pytest.mark.parametrize("family", ["lognormal", "gamma", "inverse_gaussian"])
def test_the_responses_unit_on_a_log_scale(family, factor):
    def restore(draws):
        draws[ONE] -= np.log(factor)
        if family == "inverse_gaussian":
            draws["shape"] /= factor

    data = data_for(family)
    assert_unchanged(FORMULA, family, data.assign(y=data.y * factor), restore)


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_the_responses_unit_under_an_inverse_link(factor):
    def restore(draws):
        for name in draws.keys() - {"shape"}:
            draws[name] *= factor

    data = data_for("gamma")
    assert_unchanged("y ~ 1 + (1 | h)", "gamma", data.assign(y=data.y * factor), restore, "inverse")


@pytest.mark.parametrize("factor", [1e5, 1e-5])
@pytest.mark.parametrize(
    ("formula", "family"),
    [(FORMULA, "gaussian"), ("y ~ x * f + (x || g)", "gaussian"), (FORMULA, "negative_binomial")],
)
def test_a_predictors_unit(formula, family, factor):
    def restore(draws):
        for name in ("x", "x:fb", "x:fc", SD_X):
            draws[name] *= factor

    data = data_for(family)
    assert_unchanged(formula, family, data.assign(x=data.x * factor), restore)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        (FORMULA, "gaussian"),
        (FORMULA + " + (1 | h)", "gaussian"),
        (FORMULA, "binomial"),
        (FORMULA, "negative_binomial"),
        (FORMULA, "cumulative"),
    ],
)
def test_a_predictors_origin(formula, family):
    def restore(draws):
        for name in draws.keys() & {ONE, "fb", "fc"}:
            draws[name] += 2000 * draws["x" if name == ONE else f"x:{name}"]
        for name in draws.keys() & {"1|2", "2|3", "3|4"}:
            draws[name] -= 2000 * draws["x"]
        far, slope, cor = draws[SD_ONE], draws[SD_X], draws[COR]
        along, across = far * cor + 2000 * slope, far * np.sqrt(1 - cor**2)
        draws[SD_ONE] = np.hypot(along, across)
        draws[COR] = along / draws[SD_ONE]

    data = data_for(family)
    assert_unchanged(formula, family, data.assign(x=data.x + 2000), restore)


CODINGS = {
    "contr.sum": {"f1": [1, 0, -1], "f2": [0, 1, -1]},
    "contr.helmert": {"f1": [-1, 1, 0], "f2": [-1, -1, 2]},
    "contr.poly": {"f.L": np.array([-1, 0, 1]) / 2**0.5, "f.Q": np.array([1, -2, 1]) / 6**0.5},
}


@pytest.mark.parametrize(
    ("family", "contrast"),
    [("gaussian", "contr.sum"), ("gaussian", "contr.poly"), ("binomial", "contr.helmert")],
)
def test_a_fixed_factors_contrasts(family, contrast):
    def restore(draws):
        for base, prefix in [(ONE, ""), ("x", "x:")]:
            codes = CODINGS[contrast].items()
            a, b, c = sum(np.multiply.outer(code, draws.pop(prefix + name)) for name, code in codes)
            draws |= {base: draws[base] + a, f"{prefix}fb": b - a, f"{prefix}fc": c - a}

    assert_unchanged(FORMULA, family, data_for(family), restore, contrasts={"f": contrast})


def test_a_two_level_factor_recoded_in_a_random_term():
    def restore(draws):
        """With b coded as 0 and 1, the intercept moves from the middle to the first level."""
        half, sd_half, cor = (draws.pop(k) for k in ("b1", "sd_b1|g", f"cor_b1.{ONE}|g"))
        along, across = draws[SD_ONE] * cor + sd_half, draws[SD_ONE] * np.sqrt(1 - cor**2)
        draws |= {ONE: draws[ONE] + half, "bTRUE": -2 * half, "sd_bTRUE|g": 2 * sd_half}
        draws[SD_ONE] = np.hypot(along, across)
        draws[f"cor_bTRUE.{ONE}|g"] = -along / draws[SD_ONE]

    data, contrasts = data_for("gaussian"), {"b": "contr.sum"}
    assert_unchanged("y ~ b + (b | g)", "gaussian", data, restore, contrasts=contrasts)


def test_a_prior_that_depends_on_the_unit_is_noticed():
    def restore(draws):
        for name in draws.keys() - {COR}:
            draws[name] /= 100

    data = data_for("gaussian")
    with pytest.raises(AssertionError, match=r"\d and 0\.\d"):
        scaled, priors = data.assign(y=data.y * 100), {"fixed": "normal(0, 100)"}
        assert_unchanged(FORMULA, "gaussian", scaled, restore, priors=priors)
