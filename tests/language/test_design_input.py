"""Columns of every type are read as meant, and data that do not fit are refused by row."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from designs import assert_close, design
from hypothesis import given, settings
from hypothesis import strategies as st

import lmer2stan
from lmer2stan.grammar import DataError, Error, FormulaError, OptionError
from lmer2stan.runtime.data.design.functions import FUNCTIONS
from lmer2stan.transpiler import SIGNATURES

MIXED = "y_na ~ x_na * f_na + flag + day + (1 | id_na)"
Y = [1.0, 4.0, 2.0, 8.0, 5.0, 7.0]


def with_value(column, row, value):
    changed = column.astype(object if isinstance(value, str) else float)
    changed.iloc[row] = value
    return changed


def through_arrow(data):
    return pytest.importorskip("pyarrow").Table.from_pandas(data)


def with_dictionaries(data):
    return through_arrow(data.astype({"f_na": "category"}))


def through_polars(data):
    polars = pytest.importorskip("polars")
    backwards = polars.from_arrow(through_arrow(data.sort_values("f_na", ascending=False)))
    as_categorical = backwards.cast({"f_na": polars.Categorical})
    return as_categorical.sort("__index_level_0__")


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.convert_dtypes(),
        lambda data: data.astype(object),
        lambda data: data.astype({"f_na": "category", "id_na": "category"}),
        lambda data: data.set_axis(["same"] * len(data)),
        lambda data: data.set_axis(data.index[::-1]),
        lambda data: data.to_dict("list"),
        lambda data: data.assign(day=data["day"].map(Decimal)),
        lambda data: pd.concat([data, data[["z"]]], axis=1),
        through_arrow,
        with_dictionaries,
        through_polars,
    ],
)
def test_the_way_data_are_held_changes_nothing(convert, data):
    plain, other = design(MIXED, data), design(MIXED, convert(data))
    pd.testing.assert_frame_equal(other.X, plain.X)
    assert other.rows.tolist() == plain.rows.tolist()
    assert other.random[0].levels == plain.random[0].levels
    assert other.random[0].index.tolist() == plain.random[0].index.tolist()


def test_the_callers_frame_and_the_design_are_independent(data):
    before = data.copy()
    built = design("y ~ x + f + (1 | subj)", data, weights="w", offset="z")
    pd.testing.assert_frame_equal(data, before)
    data.loc[0, ["y", "x", "w", "z"]] = 99.0
    assert [built.response[0], built.weights[0], built.offset[0]] == [
        *before.loc[0, ["y", "w", "z"]]
    ]
    pd.testing.assert_frame_equal(built.frame, before[["y", "x", "f", "subj", "w", "z"]])


@pytest.mark.parametrize("stray", ["n/a", "12,5", "<0.1", ""])
@pytest.mark.parametrize(
    "formula", ["y ~ x", "x ~ y", "y ~ log(x)", "y ~ (x | subj)", "y ~ I(x > 1)"]
)
def test_a_stray_value_does_not_make_a_factor(stray, formula, data):
    data["x"] = with_value(data["x"], 4, stray)
    with pytest.raises(DataError, match=f"'x' looks like numbers, but row 5 .* holds '{stray}'"):
        design(formula, data)


@pytest.mark.parametrize(
    ("step", "stray"), [(0.5, "BDL"), (0.5, "<0.5"), (1, "< 1"), (1, "(3)"), (1, "3-")]
)
def test_measurements_do_not_become_a_factor_however_common_the_strays(step, stray):
    table = {"y": range(40), "x": [*(str(k * step) for k in range(20)), *[stray] * 20]}
    with pytest.raises(DataError, match="'x' looks like numbers, but row 21"):
        design("y ~ x", table)
    assert design("y ~ factor(x)", table).X.shape == (40, 21)


def test_decimal_commas_and_quoted_numbers_are_refused(data):
    with pytest.raises(DataError, match="holds '1,06'"):
        design("y ~ x", data.assign(x=data["x"].astype(str).str.replace(".", ",")))
    with pytest.raises(DataError, match="numbers stored as text"):
        design("y ~ x", data.astype({"x": str}))


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("y ~ 0 + g", ["10", "20", "None"]),
        ("y ~ 0 + g", ["007", "07", "7"]),
        ("y ~ 0 + factor(g)", ["1", "2", "n/a"]),
    ],
)
def test_labels_that_resemble_numbers_stay_labels(formula, labels):
    assert_close(design(formula, {"y": Y, "g": labels * 2}).X, np.tile(np.eye(3), (2, 1)))


@pytest.mark.parametrize("dtype", ["Int64", object])
def test_long_ids_stay_apart(dtype):
    ids = pd.Series([2**60, 2**60 + 1, None] * 2, dtype=dtype)
    block = design("y ~ (1 | g)", {"y": Y, "g": ids}).random[0]
    assert block.levels == (str(2**60), str(2**60 + 1))
    assert block.index.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("joint", ["_", ":"])
def test_pairs_of_levels_stay_apart(joint):
    table = {"y": Y, "a": [f"1{joint}2", "1"] * 3, "b": ["3", f"2{joint}3"] * 3}
    built = design("y ~ (1 | a:b)", table)
    assert len(set(built.random[0].levels)) == 2
    assert built.random[0].index.tolist() == [1, 0] * 3
    assert built.replay(built.frame[:1]).random[0].index.tolist() == [1]


def test_dates_count_as_days_and_times_only_as_labels():
    dates = [datetime.date(1970, 1, day) for day in (3, 5, 11)] * 2
    for column in (dates, pd.to_datetime(dates), pd.to_datetime(dates).tz_localize("Asia/Tokyo")):
        built = design("y ~ d + (1 | d)", {"y": Y, "d": column})
        assert built.X["d"].tolist() == [2, 4, 10] * 2
        assert built.random[0].levels == ("1970-01-03", "1970-01-05", "1970-01-11")
        assert "days since 1970" in built.notes[0]
    table = {"y": Y, "d": pd.to_datetime(dates) + pd.Timedelta(hours=1)}
    assert len(design("y ~ (1 | d)", table).random[0].levels) == 3
    with pytest.raises(DataError, match="no obvious unit"):
        design("y ~ d", table)


@pytest.mark.parametrize(
    ("formula", "column", "value", "options", "message"),
    [
        ("y ~ x", "x", np.inf, {}, "x is inf in row 9"),
        ("y ~ x", "y", -np.inf, {}, "y is -inf in row 9"),
        ("y ~ (1 | subj)", "subj", np.inf, {}, "subj is inf in row 9"),
        ("y ~ scale(x)", "x", np.inf, {}, "x is infinite in row 9"),
        ("y ~ offset(log(w))", "w", 0, {}, r"offset\(log\(w\)\) is -inf in row 9"),
        ("y ~ x", "w", -1, {"weights": "w"}, "weight is -1 in row 9"),
        ("y ~ cond", "cond", "ctl ", {}, "'ctl' and 'ctl '.*row 9"),
        ("y ~ (1 | item)", "item", " i2", {}, "surrounding blanks"),
        ("count ~ x", "count", -1, {"family": "poisson"}, "count is -1 in row 9"),
        ("count ~ x", "count", 2.5, {"family": "negative_binomial"}, "count is 2.5 in row 9"),
        ("count ~ x", "count", 3e9, {"family": "poisson"}, "row 9"),
        ("rt ~ x", "rt", 0, {"family": "lognormal"}, "rt is 0 in row 9"),
        ("rt ~ x", "rt", -3, {"family": "gamma"}, "rt is -3 in row 9"),
        ("hit ~ x", "hit", 0.5, {"family": "binomial"}, "hit is 0.5 in row 9.*trials"),
        ("prop ~ x", "prop", 0.123, {"family": "binomial", "weights": "trials"}, "prop.*row 9"),
        ("hit ~ x", "trials", 1.5, {"family": "binomial", "weights": "trials"}, "1.5 in row 9"),
        ("cbind(succ, fail) ~ x", "fail", -1, {"family": "binomial"}, "fail is -1 in row 9"),
        ("day ~ x", "day", 0.5, {"family": "cumulative"}, "day is 0.5 in row 9"),
    ],
)
def test_the_first_bad_row_is_named(formula, column, value, options, message, data):
    data[column] = with_value(data[column], 8, value)
    # A dropped row before it must not shift the count.
    data["z"] = with_value(data["z"], 0, np.nan)
    with pytest.raises(DataError, match=message):
        design(formula + " + z", data, **options)


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("y ~ Cond", {}, FormulaError, "Did you mean 'cond'"),
        ("y ~ 1 + Intercept", {}, FormulaError, "brms"),
        ("y ~ I(x + c(1, 2))", {}, FormulaError, "differ in length"),
        ("y ~ mean(x)", {}, FormulaError, "constant"),
        ('y ~ relevel(f, "mdi")', {}, FormulaError, "Did you mean 'mid'"),
        ("cbind(succ, fail) ~ x", {}, FormulaError, "binomial"),
        ("y ~ log(-w)", {}, DataError, "No rows are left"),
        ("y ~ I(x_na - mean(x_na))", {}, DataError, "na.rm = TRUE"),
        ("y ~ scale(x * 0 + 0.1)", {}, DataError, "no spread"),
        ("y ~ log(f)", {}, DataError, "numbers are needed"),
        ("f ~ x", {}, DataError, "holds labels"),
        ("f ~ x", {"family": "binomial"}, DataError, "more than two values"),
        ("f ~ x", {"family": "cumulative"}, DataError, "ordered"),
        ("study ~ x", {"family": "binomial"}, DataError, "every row"),
        ("cbind(succ, fail) ~ x", {"family": "bernoulli"}, DataError, "trials"),
        ("y ~ (1 | obs)", {}, DataError, "level for every row"),
        ("y ~ factor(obs):factor(x)", {}, DataError, "limit is 2,000"),
        ("y ~ (factor(obs):f | subj)", {}, DataError, "limit is 200"),
        ("y ~ x", {"weights": [1, 2]}, DataError, "96 rows"),
        ("y ~ x", {"weights": pd.Series(1.0, range(95, -1, -1))}, DataError, "another order"),
        ("y ~ x", {"offset": pd.Series(1.0, range(1, 97))}, DataError, "other labels"),
        ("y ~ f", {"contrasts": {"f": "contr.summ"}}, OptionError, "Did you mean 'contr.sum'"),
        ("y ~ f", {"contrasts": {"cnd": "contr.sum"}}, OptionError, "Did you mean 'cond'"),
        ("y ~ day", {"contrasts": {"day": "contr.sum"}}, OptionError, r"factor\(day\)"),
        ("y ~ f", {"contrasts": {"f": pd.DataFrame([1, -1])}}, DataError, "one row for each"),
        ("y ~ f", {"contrasts": {"f": pd.DataFrame([1, 1, 1])}}, DataError, "independent"),
    ],
)
def test_refusals(formula, options, error, message, data):
    with pytest.raises(error, match=message):
        design(formula, data, **options)


def test_tables_that_cannot_be_used(data):
    with pytest.raises(DataError, match="no rows"):
        design("y ~ scale(x)", data[:0])
    with pytest.raises(DataError, match="more than one column called 'x'"):
        design("y ~ x", pd.concat([data, data[["x"]]], axis=1))
    with pytest.raises(DataError, match="two columns called flo"):
        design("y ~ f + flo", data.assign(flo=data["x"]))
    with pytest.raises(DataError, match="equally long"):
        design("y ~ x", {"y": [1, 2], "x": [1]})


def test_contrasts_are_matched_by_label_and_reach_through_factor(data):
    custom = pd.DataFrame({"Slope": [0.5, -0.5]}, index=[2, 1])
    built = design("y ~ factor(pupil)", data, contrasts={"pupil": custom, "f": "contr.sum"})
    assert_close(built.X["factor(pupil)Slope"], data["pupil"] - 1.5)


def test_binomial_weights_multiply_counts(data):
    built = design("cbind(succ, fail) ~ x", data, "binomial", weights="pupil")
    assert_close(built.response, data["succ"] * data["pupil"])
    assert_close(built.trials, data["trials"] * data["pupil"])
    assert built.weights is None


@pytest.mark.parametrize("right", ["f + I(x * 0) + x", "0 + f + I(x * 0) + x"])
def test_thresholds_replace_the_intercept(right, data):
    built = design(f"I(10 - day * 3) ~ {right} + (f | subj)", data, "cumulative")
    assert built.categories == ("1", "4", "7", "10")
    assert_close(built.response, 3 - data["day"])
    assert_close(built.X, np.column_stack([data["f"] == "lo", data["f"] == "mid", data["x"]]))
    assert_close(built.random[0].Z["(Intercept)"], 1)
    assert_close(built.replay(data).X, built.X)


def test_notes_say_what_was_dropped_or_read_differently(data):
    built = design("y ~ x_na + x + z + x_plus_z + (f || subj) + (x || item)", data, weights="day")
    missing = data["x_na"].isna()
    weightless = (data["day"] == 0) & ~missing
    assert built.n_dropped_rows == missing.sum() + weightless.sum()
    assert built.notes[:3] == (
        "Dropped 4 rows of 96 for missing or undefined x_na (4).",
        f"Dropped {weightless.sum()} rows of weight 0.",
        "Dropped 1 fixed column that the others determine: x_plus_z.",
    )
    assert built.notes[3].startswith("In (1 + f || subj), ||")


def test_the_deepest_formula_allowed_is_evaluated(data):
    assert_close(
        design("y ~ 0 + " + "abs(" * 49 + "x" + ")" * 49, data).X.iloc[:, 0], abs(data["x"])
    )


def test_every_known_function_is_implemented():
    assert set(FUNCTIONS) | {"cbind"} == set(SIGNATURES)


AWKWARD = pd.DataFrame(
    {
        "y": Y,
        "x": [0.5, -1, 3, 0, 2, 1e200],
        "gaps": [1, np.nan, 2, np.inf, 1, 2],
        "none": np.nan,
        "f": ["a", "b", None, "a", "c", "b"],
        "o": pd.Categorical(list("aabbcc"), list("cbad"), ordered=True),
        "flag": [True, False] * 3,
        "d": pd.date_range("2020-01-01", periods=6),
    }
)
LEAVES = [*AWKWARD, "0", "1", "2", "-1", "0.5", "1e300", "NA", "NULL", "Inf", "TRUE", "'a'", "1:3"]


def calls(parts):
    def call(name):
        signature = SIGNATURES[name]
        names = [f"{parameter} = " for parameter in signature.optional + signature.by_name]
        extra = st.tuples(st.sampled_from(["", *names]), parts).map("".join)
        needed = max(len(signature.required), 1)
        arguments = (
            st.tuples(*[parts] * needed),
            st.lists(extra, max_size=2 if names or signature.variadic else 0),
        )
        return st.builds(lambda first, rest: f"{name}({', '.join([*first, *rest])})", *arguments)

    operators = st.sampled_from(["+", "/", "^", ":", "%%", "%in%", "==", "<", "&", "|"])
    binary = st.builds("I({} {} {})".format, parts, operators, parts)
    return binary | st.sampled_from(sorted(SIGNATURES)).flatmap(call)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300, derandomize=True)
@given(
    st.sampled_from(["y ~ {}", "{} ~ x", "y ~ ({} | flag)", "y ~ (1 | {})", "y ~ offset({})"]),
    st.recursive(st.sampled_from(LEAVES), calls, max_leaves=5),
    st.sampled_from(["gaussian", "binomial", "cumulative"]),
)
def test_any_expression_gives_finite_numbers_or_a_refusal(shape, expression, family):
    try:
        built = design(shape.format(expression), AWKWARD, family if shape[0] != "y" else "gaussian")
    except Error:
        return
    for numbers in (built.response, built.X, *(block.Z for block in built.random)):
        assert np.isfinite(np.asarray(numbers)).all()
    assert_close(built.replay(built.frame[-1:]).X, built.X[-1:])


def test_contrasts_without_data_are_refused():
    with pytest.raises(lmer2stan.OptionError, match="only with data"):
        lmer2stan.transpile("y ~ f + (1 | g)", contrasts={"f": "contr.sum"})
