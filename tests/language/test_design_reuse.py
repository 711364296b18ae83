"""A design replayed on new data, cut to some of its rows, and checked for likely mistakes."""

import dataclasses
import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from designs import assert_close, design

from lmer2stan.grammar import DataError
from lmer2stan.runtime.data.design.checks import check_design


def test_rows_of_one_unseen_group_share_a_code(data):
    built = design("y ~ x + (x | subj) + (1 | school:class)", data)
    new = {"x": [1, 2, 3, 4], "subj": [777, 2.0, 888, 777], "school": "east", "class": list("abqa")}
    blocks = {block.group: block for block in built.replay(new).random}
    assert blocks["subj"].index.tolist() == [12, 1, 13, 12]
    assert blocks["subj"].new_levels == ("777", "888")
    assert blocks["school:class"].index.tolist() == [0, 1, 12, 0]


def test_without_groups_their_columns_are_not_needed(data):
    replayed = design("y ~ f + (x | subj)", data).replay({"f": ["mid"]}, groups=False)
    assert replayed.X.to_numpy().tolist() == [[1, 0, 1]]
    assert replayed.random == []


def test_the_fitted_data_decide_what_is_a_factor(data):
    data["dose"] = pd.Categorical(data["dose"], [10, 2, 0.5], ordered=True)
    built = design("y ~ 0 + as.numeric(dose):I(dose > 10) + I(x * pi)", data)
    replayed = built.replay({"dose": [0.5], "x": [1], "pi": [3]})
    assert_close(replayed.X, [[np.pi, 0, 3]])


@pytest.mark.parametrize(
    ("formula", "new", "message"),
    [
        ("y ~ f", {"f": ["lo", "top"]}, "f is 'top' in row 2"),
        ("y ~ dummy(f)", {"f": ["top"]}, "f is 'top'"),
        ("y ~ as.numeric(factor(day))", {"day": [9]}, r"factor\(day\) is '9'"),
        ("y ~ x + offset(log(expo))", {"x": [1]}, "no column 'expo'"),
        ("y ~ x + (1 | subj)", {"x": [1], "Subj": [1]}, "no column 'subj'. Did you mean 'Subj'"),
        ("y ~ x", {"x": [1, np.nan]}, "x is missing.* row 2"),
        ("y ~ log(w)", {"w": [0]}, "-inf"),
        ("y ~ x", {"x": ["a"]}, "labels here"),
    ],
)
def test_new_data_that_cannot_be_coded(formula, new, message, data):
    with pytest.raises(DataError, match=message):
        design(formula, data).replay(new)


def test_an_offset_given_as_an_array_must_be_given_again(data):
    built = design("y ~ offset(x)", data, offset=data["z"].to_numpy())
    assert built.replay({"x": [1]}, offset=[2]).offset.tolist() == [3]
    with pytest.raises(DataError, match="need an offset"):
        built.replay({"x": [1]})


def test_trials_are_replayed_where_new_data_have_them(data):
    built = design("cbind(succ, trials - succ) ~ x", data, "binomial")
    assert built.replay({"x": [0], "trials": [7]}).trials.tolist() == [7]
    assert built.replay({"x": [0]}).trials is None


def test_a_subset_keeps_the_coding_and_drops_vanished_groups(data):
    built = design("y_na ~ scale(x) + f + (poly(z, 2) | subj)", data, weights="w")
    chosen = np.flatnonzero(built.frame["subj"] > 3)
    part = built.subset(chosen)
    assert part.rows.tolist() == data.index[(data["subj"] > 3) & data["y_na"].notna()].tolist()
    assert_close(part.X, built.X.iloc[chosen])
    assert_close(part.weights, data["w"][part.rows])
    [block] = part.random
    assert block.levels == built.random[0].levels[3:]
    assert [block.levels[i] for i in block.index] == part.frame["subj"].astype(str).tolist()
    assert_close(block.Z, built.random[0].Z.iloc[chosen])
    assert part.replay(part.frame).random[0].index.tolist() == block.index.tolist()


@pytest.mark.parametrize(
    ("formula", "family", "query", "message"),
    [
        ("y ~ f", "gaussian", "f != 'lo'", "flo cannot be estimated"),
        ("y ~ (1 | subj)", "gaussian", "subj == 1", "only one level"),
        ("y ~ x", "gaussian", "x > 99", "No rows"),
        ("day ~ f", "cumulative", "f != 'hi'", "fmid cannot be estimated"),
        ("day ~ x", "cumulative", "day != 2", "never 2"),
    ],
)
def test_subsets_that_cannot_be_fitted(formula, family, query, message, data):
    with pytest.raises(DataError, match=message):
        design(formula, data, family).subset(data.eval(query))


def test_a_design_is_plain_data(data):
    formula = "y ~ ns(x, 3) + scale(z) + f + I(w - mean(w)) + (poly(w, 2) | subj)"
    built = design(formula, data, contrasts={"f": pd.DataFrame([1, 0, -1])})
    saved = json.loads(json.dumps(dataclasses.asdict(built.coding), allow_nan=False))
    assert_close(saved["learned"]["scale(z)"]["scale"], data["z"].std())
    assert_close(pickle.loads(pickle.dumps(built)).replay(data).X, built.X)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("x + (x | subj) + (1 | item)", []),
        ("(cond | item)", ["cond never varies within a level of item"]),
        ("(1 | class) + (1 | subj:cond)", ["class has only 3 levels"]),
        ("(1 | subj) + (1 | pupil)", ["only 2 levels"]),
        ("(1 | school) + (1 | class)", ["only 4", "only 3"]),
        ("(1 | school * class)", ["only 4", "only 3"]),
        ("(x | subj) + (z | subj)", ["(Intercept) varies by subj in 2 terms"]),
        ('(1 | ifelse(subj == 1, "NA", item))', ["level 'NA'"]),
    ],
)
def test_design_checks(right, expected, data):
    # In the corpus a subject is half a class, so pupils are numbered afresh here.
    data["pupil"] = data["day"] % 2 + 1
    found = check_design(design(f"y ~ {right}", data))
    assert len(found) == len(expected)
    assert all(part in sentence for part, sentence in zip(expected, found, strict=True))


@pytest.mark.parametrize(
    ("by_age", "by_cell", "is_advised"), [(0, 0, False), (1, 0, False), (3, 1, False), (0, 1, True)]
)
def test_nesting_is_advised_only_where_the_response_shows_it(by_age, by_cell, is_advised):
    rng = np.random.default_rng(1)
    state, age = np.divmod(np.repeat(np.arange(150), 4), 5)
    y = by_age * np.sin(age) + by_cell * rng.normal(size=(30, 5))[state, age] + rng.normal(size=600)
    table = {"y": y, "age": age + 1, "state": state}
    found = check_design(design("y ~ (1 | age) + (1 | state)", table))
    assert ["write state/age" in sentence for sentence in found] == [True] * is_advised


def test_single_levels_of_a_factor_are_not_called_constant():
    table = {"y": np.sin(np.arange(24)), "year": [1, 1, 1, 1, 2, 3, 2, 3] * 3}
    table["site"] = np.arange(24) // 4
    assert check_design(design("y ~ ar1(0 + factor(year) | site)", table)) == ()


def test_a_large_design_takes_little_more_memory_than_its_matrix():
    random, n = np.random.default_rng(1), 400_000
    frame = pd.DataFrame(random.normal(size=(n, 3)), columns=["y", "x", "w"])
    frame["g"] = random.integers(1_000, size=n)
    design("y ~ x", frame[:9])
    tracemalloc.start()
    design("y ~ x + w + (x | g)", frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    allowed = 2 if int(pd.__version__[0]) >= 3 else 3  # Before pandas 3, .frame is a copy.
    assert peak < allowed * frame.memory_usage().sum()


def test_reading_a_formula_needs_no_numerical_library():
    code = (
        "import sys; from lmer2stan.transpiler import read_formula; read_formula('y ~ (1 | g)');"
        "print({'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
