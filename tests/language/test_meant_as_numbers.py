"""Numbers and dates in disguise are refused by row, and everyday R converts them."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lmer2stan
from lmer2stan import DataError, Error, OptionError, design
from lmer2stan.runtime.posterior.storage.frames import pack_frame, unpack_frame


def table(values):
    return pd.DataFrame({"v": list(values) * 2, "y": np.sin(np.arange(2 * len(values)))})


@pytest.mark.parametrize("count", [3, 25])
@pytest.mark.parametrize(
    "spelling",
    [
        *("{}%", "{} %", "${}.50", "-€{}", "{},50 €", "USD {}", "{} kg", "{}kg", "{} °C", "({})"),
        *("{}-", "<{}", "{} mg/dl", "1 0{:02}", "2021-03-{:02}", "{}/03/2021", "{}.3.21"),
        *("{} Mar 2021", "March {}, 2021", "{:02}-Mar-21", "8:{:02}", "2021-03-01T08:{:02}:00Z"),
    ],
)
def test_a_quantity_does_not_become_a_factor(spelling, count):
    data = table([spelling.format(k + 1) for k in range(count)])
    for formula in ("y ~ v", "v ~ y", "y ~ as.numeric(v)"):
        with pytest.raises(DataError, match="row"):
            design(formula, data)
    assert design("y ~ factor(v)", data).X.shape[1] == count
    assert len(design("y ~ (1 | v)", data).random[0].levels) == count


@pytest.mark.parametrize(
    "labels",
    [
        ["1st", "2nd", "3rd", "4th", "5th"],
        [f"{k}{letter}" for k in range(1, 9) for letter in "ab"],
        ["1 never", "2 rarely", "3 often"],
        ["18-24", "25-34", "65+"],
        ["1-back", "2-back"],
        ["10 mg", "20 mg", "placebo"],
        [f"S{k}" for k in range(30)],
        [f"{k:03}" for k in range(30)],
        ["+", "-"],
        ["#1", "#2"],
    ],
)
def test_labels_with_digits_stay_labels(labels):
    assert design("y ~ v", table(labels)).X.shape[1] == len(labels)


@pytest.mark.parametrize(
    "values", [["(1)", "1"], ["1-", "1"], ["900 g", *(f"{k} kg" for k in range(20))], range(20)]
)
def test_numbers_in_mixed_dress_or_as_many_texts_are_refused(values):
    with pytest.raises(DataError, match=r"'v'.* numbers"):
        design("y ~ v", table([str(value) for value in values]))


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#WERT!", "#NAME?", "Err:502", "n/a", "?", ""])
@pytest.mark.parametrize("ids", ["123", "abc"])
def test_a_placeholder_is_no_group(cell, ids):
    with pytest.raises(DataError, match=r"v is .* in row 4"):
        design("y ~ (1 | v)", table([*ids, cell]))


def test_an_error_cell_is_no_level_and_no_response():
    with pytest.raises(DataError, match="'#REF!' in row 3"):
        design("y ~ v", table(["ctl", "trt", "#REF!"]))
    with pytest.raises(DataError, match="'#REF!' in row 2"):
        design("v ~ y", table(["yes", "#REF!"]), family="binomial")


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.text("019 .,-/:%$#(kMar!", max_size=9), min_size=2, max_size=5))
def test_any_text_gives_a_design_or_a_refusal(values):
    for term in ("v", "as.Date(v)", "as.numeric(v)", "ar1(0 + factor(v) | y > 0)"):
        try:
            built = design(f"y ~ {term}", table(values))
        except Error:
            continue
        assert np.isfinite(built.X.to_numpy()).all()


def test_rs_missing_integer_is_missing():
    data = table([1, 2, -(2**31)]).astype({"v": "int32"})
    for formula in ("y ~ v", "y ~ (1 | v)"):
        assert design(formula, data).rows.tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize(
    ("term", "values", "expected"),
    [
        ("as.Date(v)", ["1970-01-03", "1970/2/1 23:00"], [2, 31]),
        ('as.Date(v, "%d.%m.%Y")', ["3.1.1970", "01.02.1970"], [2, 31]),
        ('I(as.Date(v) - as.Date("2021-03-01"))', ["2021-03-02", "2021-04-01"], [1, 31]),
        (
            "as.Date(v)",
            pd.to_datetime(["1970-01-03 01:00+09:00", "1970-02-01 23:00+09:00"]),
            [2, 31],
        ),
        ("as.numeric(v)", pd.to_datetime(["1970-01-01 01:00", "1970-01-02 00:00"]), [3600, 86400]),
        ("as.numeric(v)", pd.to_datetime(["1970-01-02", "1970-01-03"]), [1, 2]),
        ("as.numeric(v)", pd.to_timedelta([90, 86400], "s"), [90, 86400]),
        ("as.numeric(v)", [datetime.time(0, 1), datetime.time(2)], [60, 7200]),
        ("as.vector(scale(v, 1, 2))", [3, 5], [1, 2]),
    ],
)
def test_conversions_keep_their_unit_on_new_and_saved_data(term, values, expected):
    built = design(f"y ~ 0 + {term}", table(values))
    assert built.X.iloc[:2, 0].tolist() == expected
    for frame in (built.frame, unpack_frame(pack_frame(built.frame), 4)):
        assert built.replay(frame[-1:]).X.iloc[0, 0] == expected[1]


def test_dates_and_times_that_could_be_misread_are_refused():
    with pytest.raises(DataError, match="'01/02/2021' in row 1"):
        design("y ~ as.Date(v)", table(["01/02/2021", "02/02/2021"]))
    times = pd.to_datetime(["2021-03-01 08:00", "2021-03-02 09:00"])
    with pytest.raises(DataError, match="times with a zone"):
        design("y ~ as.numeric(v)", table(times.tz_localize("Asia/Tokyo"))).replay({"v": times})


@pytest.mark.parametrize(
    "contrast",
    [[-1, 1], (-1, 1), np.array([[-1], [1]]), {"c": [-1, 1]}, {0: 1, 1: -1}, pd.Series([1, -1])],
)
def test_plain_contrasts_follow_the_levels_and_labelled_ones_their_labels(contrast):
    data = table([1, 0]).astype({"v": pd.CategoricalDtype([1, 0])})
    assert design("y ~ v", data, contrasts={"v": contrast}).X.iloc[:2, 1].tolist() == [-1, 1]


def test_rounded_proportions_count_only_if_one_count_fits():
    def successes(p, n):
        return design("p ~ 1", {"p": p, "n": n}, family="binomial", weights="n").response.tolist()

    assert successes([0.33, 0.57, 0.58], [3, 7, 12]) == [1, 4, 7]
    for p, n in (([0.35, 0.57], [3, 7]), ([0.33, 0.57], [3, 701])):
        with pytest.raises(DataError, match="number of successes"):
            successes(p, n)


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("sample_prior", "prior_only=True"),
        ("iter", "warm-up"),
        ("option2", "2'. Choose from"),
        ("famly", "Did you mean 'family'"),
    ],
)
def test_options_of_other_packages_are_named_as_theirs(option, advice):
    with pytest.raises(OptionError, match=advice):
        lmer2stan.fit("y ~ v", table([1, 2]), **{option: 1})
