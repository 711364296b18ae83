"""brms's formulas, from their text to the stacked design."""

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from lmer2stan.runtime.posterior.storage.designs import pack_design, unpack_design

LINKED = (
    "bf(y ~ x + (x | p | g), sigma ~ f + I(2 * (f == 'b')) + offset(o) + (1 | p | g) + (1 | h))"
)


@pytest.fixture
def data():
    rng, rows = np.random.default_rng(1), np.arange(60)
    numbers = {name: rng.normal(size=60) for name in ("y", "x", "o")}
    labels = {"f": np.array(["a", "b"])[rows % 2], "g": rows // 6, "h": rows % 5}
    return pd.DataFrame({**numbers, **labels, "k": rows % 4, "n": 4 + rows % 3})


def test_the_predictors_stand_side_by_side(data):
    design = lmer2stan.design(LINKED, data)
    assert list(design.X) == ["(Intercept)", "x", "sigma_(Intercept)", "sigma_fb"]
    assert design.feeds == ("mu", "mu", "sigma", "sigma")
    assert design.dropped_columns == ('sigma_I(2 * (f == "b"))',)
    ones = np.ones(60)
    np.testing.assert_array_equal(design.X.T, [ones, data.x, ones, data.f == "b"])
    linked, alone = design.random
    assert list(linked.Z) == ["(Intercept)", "x", "sigma_(Intercept)"]
    assert (linked.feeds, alone.feeds) == (("mu", "mu", "sigma"), ("sigma",))
    np.testing.assert_array_equal(linked.Z.T, [ones, data.x, ones])
    assert design.offset is None
    np.testing.assert_array_equal(design.other_offsets["sigma"], data.o)


def test_subsets_new_data_and_saving_keep_every_predictor(data):
    design = lmer2stan.design(LINKED, data)
    saved = unpack_design(pack_design(design))
    for copy in (design.subset(range(30)), design.replay(data[:30]), saved.subset(range(30))):
        pd.testing.assert_frame_equal(copy.X, design.X[:30])
        np.testing.assert_array_equal(copy.other_offsets["sigma"], data.o[:30])
        for block, whole in zip(copy.random, design.random, strict=True):
            pd.testing.assert_frame_equal(block.Z, whole.Z[:30])
            assert block.feeds == whole.feeds


@pytest.mark.parametrize("trials", ["n", "7"])
def test_trials_are_the_same_as_cbind(data, trials):
    ours, theirs = (
        lmer2stan.design(f"{left} ~ x + (1 | g)", data, family="binomial")
        for left in (f"k | trials({trials})", f"cbind(k, {trials} - k)")
    )
    np.testing.assert_array_equal([ours.response, ours.trials], [theirs.response, theirs.trials])
    np.testing.assert_array_equal(ours.replay(data.drop(columns="k")).trials, theirs.trials)
    with pytest.raises(lmer2stan.DataError, match=r"row 4.*cannot exceed the trials"):
        lmer2stan.design("k | trials(2) ~ x", data, family="binomial")
