"""Building designs, and holding them against what lme4 built."""

import numpy as np

from lmer2stan.runtime.data.design.build import build_design
from lmer2stan.transpiler import find_family


def design(formula, data, family="gaussian", **options):
    return build_design(formula, data, family=find_family(family), **options)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-9)


def assert_matrix(frame, expected):
    assert list(frame.columns) == expected["columns"]
    assert_close(frame.to_numpy().T, np.reshape(expected["values"], frame.shape[::-1]))


def assert_like_lme4(built, expected):
    """`expected` is laid out as conformance/README.md describes a result."""
    assert built.rows.tolist() == expected["rows"]
    assert_close(built.response, expected["response"])
    for name in ("trials", "weights", "offset"):
        if expected.get(name) is None:
            assert getattr(built, name) is None
        else:
            assert_close(getattr(built, name), expected[name])
    assert_matrix(built.X, expected["X"])
    assert list(built.dropped_columns) == expected["X"]["dropped"]
    assert [block.group for block in built.random] == [t["group"] for t in expected["random"]]
    for block, term in zip(built.random, expected["random"], strict=True):
        assert list(block.levels) == term["levels"]
        assert block.index.tolist() == term["index"]
        assert (block.structure, block.hom) == (term["structure"], term["hom"])
        assert_matrix(block.Z, term)
