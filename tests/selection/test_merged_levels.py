"""Alike levels, counted once, against dense linear algebra on all the rows."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import lmer2stan
from lmer2stan.runtime.maths.elimination.merged_levels import MergedLevels
from lmer2stan.runtime.maths.elimination.steps import eliminate_draws
from lmer2stan.runtime.posterior import effects

FORMULAS = ["y ~ x + (1 | pupil)", "y ~ x + (time | pupil) + (x | school)"]
N_DRAWS = 8


@cache
def fitted(formula):
    """Each school has 30 pupils seen three times, and a few seen once or twice."""
    rng = np.random.default_rng(0)
    sizes = np.tile([3] * 30 + [1, 2, 2], 3)
    pupil = np.repeat(np.arange(len(sizes)), sizes)
    time = np.concatenate([np.arange(size) for size in sizes])
    x, noise = rng.normal(size=(2, len(pupil)))
    y = x + noise + rng.normal(size=len(sizes))[pupil] * (1 + time) + pupil // 33
    table = pd.DataFrame({"y": y, "x": x, "time": time, "pupil": pupil, "school": pupil // 33})
    return lmer2stan.fit(formula, table, chains=1, draws=N_DRAWS, seed=1, progress=False)


def dense(fit, draw):
    """Z, the effects' covariance, the response's, and the residuals in one draw."""
    value = {name: fit.draws(name)[0, draw] for name in fit.summary().index}
    columns, blocks = [], []
    for block in fit.design.random:
        members = np.eye(len(block.levels))[block.index]
        columns.append((members[..., None] * block.Z.to_numpy()[:, None]).reshape(len(members), -1))
        sds = [value[f"sd_{name}|{block.group}"] for name in block.Z]
        own = np.outer(sds, sds)
        if len(sds) == 2:
            own[[0, 1], [1, 0]] *= value[f"cor_{block.Z.columns[1]}.(Intercept)|{block.group}"]
        blocks.append(np.kron(np.eye(len(block.levels)), own))
    Z, prior = np.hstack(columns), linalg.block_diag(*blocks)
    covariance = Z @ prior @ Z.T + value["sigma"] ** 2 * np.eye(len(Z))
    residual = fit.design.response - fit.design.X.to_numpy() @ [value["(Intercept)"], value["x"]]
    return Z, prior, covariance, residual


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_likelihood_is_unchanged(formula):
    fit = fitted(formula)
    problem, pilot, sigma = fit.job.problem, fit.job.pilot, fit.draws("sigma")[0]
    merged = MergedLevels.of(pilot.reductions[0])
    assert len(merged.counts) < 50
    elimination = eliminate_draws(merged.reduction, fit.posterior.factors, sigma, slice(None))
    W = np.vstack([problem.fixed_columns(slice(None)), pilot.y])
    for draw, half in enumerate(merged.half_log_determinant(elimination)):
        relative = dense(fit, draw)[2] / sigma[draw] ** 2
        assert 2 * half == pytest.approx(np.linalg.slogdet(relative)[1])
        expected = W @ np.linalg.solve(relative, W.T)
        np.testing.assert_allclose(elimination.cross[draw], expected, atol=1e-7)


@pytest.mark.parametrize("formula", FORMULAS)
def test_effects_too_many_to_keep_average_their_conditional_means(formula, monkeypatch):
    monkeypatch.setattr(effects, "_MOST_KEPT", 10 * N_DRAWS)
    fit = fitted(formula)
    means = [
        prior @ Z.T @ np.linalg.solve(covariance, residual)
        for Z, prior, covariance, residual in (dense(fit, draw) for draw in range(N_DRAWS))
    ]
    found = np.concatenate([table.to_numpy().ravel() for table in fit.ranef().values()])
    np.testing.assert_allclose(found, np.mean(means, axis=0), atol=1e-8)
