"""The integrated form's group effects, kept whole or drawn by tiles."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats
from small_fits import all_effects, assert_summarises, fitted, pooled

from lmer2stan.runtime.posterior import effects
from lmer2stan.runtime.support import arrays

# The blocks of nested_thrice hold 60, 40 and 14 effects, and there are 200 draws.
BUDGETS = {"all kept": 114, "two kept": 54, "one kept": 14, "none kept": 0}


@pytest.fixture(params=BUDGETS.values(), ids=BUDGETS)
def fresh(request, monkeypatch):
    """Gives copies of one fit that have drawn nothing yet."""
    fit = fitted("nested_thrice")
    assert fit.program.form == "integrated"
    monkeypatch.setattr(effects, "_MOST_KEPT", 200 * request.param)
    monkeypatch.setattr(effects, "_TILE_LEVELS", 8)
    monkeypatch.setattr(arrays, "_CHUNK_NUMBERS", 3000)
    return lambda: replace(fit)


def test_they_follow_the_dense_conditional_normal(fresh):
    fit = fresh()
    design = fit.design
    Z = np.hstack(
        [
            (np.eye(len(b.levels))[b.index, :, None] * b.Z.to_numpy()[:, None]).reshape(288, -1)
            for b in design.random
        ]
    )
    drawn = np.hstack([values.reshape(200, -1) for values in all_effects(fit)])
    values = {name: pooled(fit, name) for name in fit.summary().index}
    standard, cross = [], Z.T * design.weights @ Z
    for s, b in enumerate(drawn):
        v = {name: column[s] for name, column in values.items()}
        sds, cor = [v["sd_(Intercept)|class"], v["sd_x|class"]], v["cor_x.(Intercept)|class"]
        prior_precision = linalg.block_diag(
            np.eye(60) / v["sd_(Intercept)|pupil"] ** 2,
            np.kron(np.eye(20), np.linalg.inv(np.outer(sds, sds) * [[1, cor], [cor, 1]])),
            np.diag(np.tile([v["sd_(Intercept)|school"], v["sd_x|school"]], 7) ** -2),
        )
        root = np.linalg.cholesky(cross / v["sigma"] ** 2 + prior_precision)
        residual = design.response - design.X.to_numpy() @ [v["(Intercept)"], v["x"]]
        score = Z.T @ (design.weights * residual) / v["sigma"] ** 2
        standard.append(root.T @ b - linalg.solve_triangular(root, score, lower=True))
    standard = np.array(standard)
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-5
    assert np.abs(standard.mean(axis=0)).max() < 5.5 / np.sqrt(200)
    assert np.abs(standard.T @ standard / 200 - np.eye(114)).max() < 7 / np.sqrt(200)


def test_it_makes_no_difference_who_asks_first(fresh):
    first, second = fresh(), fresh()
    design = first.design
    rows = [250, 7, 130]
    some = first.predict_draws(design.frame.iloc[rows])
    whole = second.predict_draws(groups=False)
    for block, values in zip(design.random, all_effects(second), strict=True):
        whole += (values[:, block.index] * block.Z.to_numpy()).sum(axis=2)
    np.testing.assert_allclose(some, whole[:, rows])
    np.testing.assert_allclose(first.predict_draws(), whole)
    assert all(first.ranef()[g].equals(table) for g, table in second.ranef().items())


def test_intervals_are_those_of_the_draws(fresh):
    fit = fresh()
    columns = [values.swapaxes(1, 2).reshape(200, -1) for values in all_effects(fit)]
    assert_summarises(fit.ranef(intervals=True), np.hstack(columns))


def test_prediction_draws_each_piece_once(fresh, monkeypatch):
    fit, pieces, draw = fresh(), [], effects._Integrated._draw

    def counting(self, number, run):
        pieces.append((number, run.start))
        return draw(self, number, run)

    monkeypatch.setattr(effects._Integrated, "_draw", counting)
    fit.predict(fit.design.frame.sample(frac=1, random_state=0))
    assert len(pieces) == len(set(pieces))
    assert bool(pieces) == (effects._MOST_KEPT < 200 * 114)
