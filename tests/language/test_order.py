"""Ordered categories and the times of an ar1 term stand where the data declare them."""

import json

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from lmer2stan import DataError
from lmer2stan.runtime.posterior.storage.archive import reading, write_document
from lmer2stan.runtime.posterior.storage.designs import pack_design, unpack_design
from lmer2stan.runtime.posterior.storage.migration import add_scores_and_times

SCALE = ["never", "rarely", "sometimes", "often", "always"]


def table(values):
    column = pd.concat([pd.Series(values)] * 12, ignore_index=True)
    rows = np.arange(len(column))
    return pd.DataFrame({"t": column, "g": rows // (2 * len(values)), "y": np.sin(rows)})


def reloaded(design, folder, change=lambda stored: None):
    write_document(folder / "design", pack_design(design))
    with reading(folder / "design") as stored:
        change(stored)
        return unpack_design(stored)


TIMES = [
    ("factor(t)", [3, 1, 2], (0, 1, 2)),
    ("factor(t)", [0, 0.5, 1], (0, 1, 2)),
    ("factor(t)", [2001, 2002, 2005], (0, 1, 4)),
    ("factor(t)", pd.to_datetime(["2021-03-01", "2021-03-08", "2021-03-22"]), (0, 1, 3)),
    ("factor(t)", ["2021-01-01", "2021-02-01", "2021-03-01", "2021-06-01"], (0, 1, 2, 5)),
    ("factor(t, levels = 1:8)", [2, 4, 8], (0, 2, 6)),
    ("factor(t, levels = c(0, 7, 30))", [0, 7, 30], (0, 1, 2)),
    ("factor(t, levels = c(11, 12, 1))", [11, 12, 1], (0, 1, 2)),
    ('factor(t, labels = "t")', [0, 7, 30], (0, 1, 2)),
    ("t", ["V1", "V2", "V4"], (0, 1, 3)),
    ("t", ["2020Q3", "2020Q4", "2021Q1"], (0, 1, 2)),
    ("t", pd.Categorical(["pre", "post", "late"], ["pre", "mid", "post", "late"]), (0, 2, 3)),
    ("t", pd.Categorical([1, 3, 5], range(1, 6)), (0, 2, 4)),
]


@pytest.mark.parametrize(("term", "values", "times"), TIMES)
def test_times_keep_their_distance(term, values, times, tmp_path):
    design = lmer2stan.design(f"y ~ ar1(0 + {term} | g)", table(values))
    part = design.subset(np.arange(len(design.rows) // 2))
    for kept in (design, part, design.replay(design.frame), reloaded(design, tmp_path)):
        assert (kept.random[0].times, kept.random[0].objection) == (times, None)


@pytest.mark.parametrize(
    ("term", "values", "message"),
    [
        ("0 + t", [1, 2, 3], "not times"),
        ("factor(t)", [1, 2, 3], "no intercept"),
        ("1", [1, 2, 3], "not times"),
        ("0 + t:cos(y)", ["a", "b", "c"], "not times"),
        ("0 + t", ["V1", "V2", "V10"], "time order"),
        ("0 + ordered(t)", ["V1", "V2", "V10"], "time order"),
        ("0 + t", pd.Categorical(["V1", "V2", "V10"], ordered=True), "time order"),
        ("0 + t", ["pre", "post", "late"], "time order"),
        ("0 + t", pd.Categorical(["pre", "post", "late"]), "time order"),
        ("0 + t", ["1 year", "2 weeks", "3 months"], "time order"),
        ("0 + factor(t)", ["01/03/2021", "02/01/2021", "03/02/2021"], "time order"),
        ("0 + relevel(factor(t), 2)", [1, 2, 3], "time order"),
        ("0 + factor(t)", [0, 7, 30], "whole steps"),
    ],
)
def test_an_ar1_term_over_anything_else_is_built_but_not_fitted(term, values, message):
    formula = f"y ~ ar1({term} | g)"
    assert len(lmer2stan.design(formula, table(values)).random) == 1
    with pytest.raises(DataError, match=message):
        lmer2stan.transpile(formula, table(values))


@pytest.mark.parametrize(
    ("left", "values", "scores"),
    [
        ("t", pd.Categorical(["rarely", "often", "always"], SCALE), (2, 4, 5)),
        ("ordered(t)", pd.Categorical(["rarely", "often", "always"], SCALE), (2, 4, 5)),
        (f"ordered(t, c({json.dumps(SCALE)[1:-1]}))", ["never", "often", "always"], (1, 4, 5)),
        ("t", [0, 5, 20], (0, 5, 20)),
        ("t", pd.Categorical(["1 low", "2 mid", "3 high"]), (1, 2, 3)),
        ("t", pd.Categorical(["bad", "fair", "good"], ordered=True), (1, 2, 3)),
    ],
)
def test_categories_keep_their_place_on_the_scale(left, values, scores, tmp_path):
    design = lmer2stan.design(f"{left} ~ y", table(values), family="cumulative")
    assert design.category_scores == reloaded(design, tmp_path).category_scores == scores


@pytest.mark.parametrize("left", ["t", "factor(t)", "ordered(t)", "as.ordered(t)"])
@pytest.mark.parametrize("dtype", [str, "category"])
def test_an_alphabetical_order_is_no_scale(left, dtype):
    data = table(["low", "mid", "high"]).astype({"t": dtype})
    with pytest.raises(DataError, match="alphabetical order, high, low, mid"):
        lmer2stan.design(f"{left} ~ y", data, family="cumulative")


def test_an_older_file_counts_only_the_levels_with_rows(tmp_path):
    def as_first_saved(stored):
        del stored["category_scores"], stored["coding"]["random"][0]["times"]
        add_scores_and_times(stored)

    data = table(pd.Categorical(["rarely", "often", "always"], SCALE))
    design = lmer2stan.design("t ~ ar1(0 + factor(2^g) | t)", data, family="cumulative")
    assert design.random[0].times == (0, 1, 3, 7, 15, 31)
    old = reloaded(design, tmp_path, as_first_saved)
    assert (old.category_scores, old.random[0].times) == ((1, 2, 3), (0, 1, 2, 3, 4, 5))
