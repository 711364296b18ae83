"""Ids that look like numbers are neither merged nor mismatched, in fitted data or in new."""

import pandas as pd
import pytest

import lmer2stan
from lmer2stan import DataError, OptionError, read_table
from lmer2stan.cli import main

FORMULA = "y ~ 1 + (1 | subj)"


@pytest.fixture
def write(tmp_path):
    def with_ids(*ids, sep=",", repeats=2):
        path = tmp_path / "ids.csv"
        rows = [f"{k * k % 7}{sep}{label}" for k, label in enumerate(ids * repeats)]
        path.write_text("\n".join([f"y{sep}subj", *rows]))
        return path

    return with_ids


def design_of(ids, formula=FORMULA):
    return lmer2stan.design(formula, {"y": range(2 * len(ids)), "subj": ids * 2})


def matched(design, new):
    block = design.replay(new).random[0]
    return [block.levels[k] if k < len(block.levels) else None for k in block.index]


@pytest.mark.parametrize(
    ("ids", "sep"),
    [
        (("1.1", "1.2", "1.10"), ","),
        (("1.1", "2.5", "1.100"), "\t"),
        (("01.1", "1.1", "1.2"), ","),
        (("1,1", "1,10", "1,2"), ";"),
    ],
)
def test_two_part_ids_are_refused_until_read_as_text(write, ids, sep):
    path = write(*ids, sep=sep)
    for formula in (FORMULA, "y ~ factor(subj)", "y ~ (1 | subj:y)"):
        with pytest.raises(DataError, match=r"read as one number.*text option"):
            lmer2stan.design(formula, path)
    design = lmer2stan.design(FORMULA, read_table(path, text="subj"))
    assert sorted(design.random[0].levels) == sorted(ids)


def test_the_refusal_survives_other_options_and_filtering(write):
    table = read_table(write("1.1", "1.2", "1.10", "9.9"), na=9.9)
    with pytest.raises(DataError, match=r"1\.1 and 1\.10"):
        lmer2stan.design(FORMULA, table[table["y"] < 7].assign(x=1))


def test_one_late_id_in_a_long_file_is_found(write):
    with pytest.raises(DataError, match=r"1\.1 and 1\.10"):
        lmer2stan.design(FORMULA, write(*["1.1", "1.2"] * 40_000, "1.10", repeats=1))


@pytest.mark.parametrize(("fitted", "new"), [("1.1", "1.10"), ("1.10", "1.1")])
def test_an_id_is_not_matched_with_another_files_other_spelling(write, fitted, new):
    design = lmer2stan.design(FORMULA, write(fitted, "1.11"))
    assert matched(design, read_table(write(fitted, repeats=1))) == ["1.1"]
    for options in ({}, {"text": "subj"}):
        with pytest.raises(DataError, match=r"spelled both.*text='subj'"):
            design.replay(read_table(write(new), **options))
    with pytest.raises(DataError, match="text='subj'"):
        design_of([fitted, "1.11"]).replay(read_table(write(new)))


def test_measurements_may_be_spelled_both_ways(write):
    design = lmer2stan.design("y ~ subj", write("2.5", "2.50", "3"))
    assert design.X["subj"].tolist() == [2.5, 2.5, 3] * 2
    design = lmer2stan.design(FORMULA, write("1", "1.0", "2.10"))
    assert design.random[0].levels == ("1", "2.1")


def test_the_text_option(write, capsys):
    path = write("007", "008", "NA")
    assert read_table(path, text=["subj"])["subj"].dropna().tolist() == ["007", "008"] * 2
    with pytest.raises(OptionError, match="Did you mean 'subj'"):
        read_table(path, text="sbj")
    path = write("1.1", "1.2", "1.10")
    assert main(["explain", FORMULA, str(path)]) == 2
    assert main(["explain", FORMULA, str(path), "--text", "subj"]) == 0
    assert "3 levels" in capsys.readouterr().out


def test_a_file_of_new_data_finds_ids_fitted_as_text(write):
    new = read_table(write("007", "010", "011", repeats=1))
    assert matched(design_of(["007", "010", "A1"]), new) == ["007", "010", None]
    assert new["subj"].tolist() == [7, 10, 11]
    fixed = design_of(["007", "010", "A1"], "y ~ subj")
    assert fixed.replay(new[:2]).X["subj010"].tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_finds_ids_fitted_as_numbers(write, dtype):
    design = lmer2stan.design(FORMULA, write("007", "008"))
    new = pd.DataFrame({"subj": pd.Series(["008", "new", "007", "1e" + "9" * 30], dtype=dtype)})
    assert matched(design, new) == ["8", None, "7", None]


def test_text_is_compared_with_text_as_spelled():
    assert matched(design_of(["007", "A1"]), {"subj": ["7", "007"]}) == [None, "007"]


def test_a_match_that_could_go_two_ways_is_refused(write):
    design, path = design_of(["007", "7"]), write("007", repeats=1)
    with pytest.raises(DataError, match=r"'007' or '7'.*text='subj'"):
        design.replay(read_table(path))
    assert matched(design, read_table(path, text="subj")) == ["007"]
    with pytest.raises(DataError, match="both '007' and '7'"):
        design_of([7, 8]).replay({"subj": ["007", "7"]})


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["001", "002", "003", "1"], ["3"]),
        (["001", "2", "3"], ["003"]),
        (["1.2", "1.10"], ["1.1"]),
        (["1.10", "1.11"], ["1.1", "1.10"]),
        (["2A1", "2E1"], ["20"]),
    ],
)
def test_a_number_is_not_matched_where_the_spelling_is_part_of_the_id(write, fitted, new):
    design, path = design_of(fitted), write(*new, repeats=1)
    with pytest.raises(DataError, match="text='subj'"):
        design.replay(read_table(path))
    expected = [label if label in fitted else None for label in new]
    assert matched(design, read_table(path, text="subj")) == expected


@pytest.mark.parametrize("new", [["1.10", "1.2"], ["001", "2"]])
def test_such_spellings_do_not_find_fitted_numbers(new):
    with pytest.raises(DataError, match="spelling may matter"):
        design_of([1, 1.1, 2]).replay({"subj": new})


@pytest.mark.parametrize("fitted", [["0.50", "1.25", "100.00"], ["0.5", "1.25", "100.0"]])
def test_numbers_find_labels_of_one_format(fitted):
    assert matched(design_of([*fitted, "ctl"]), {"subj": [0.5, 1.25, 100]}) == fitted


@pytest.mark.parametrize("gap", [[], ["NA"]])
@pytest.mark.parametrize("stem", ["23456789012345678", "23456789012345678901234"])
def test_long_ids_keep_every_digit(write, stem, gap):
    ids = (f"1{stem}1", f"2{stem}1")
    design = lmer2stan.design(FORMULA, write(*ids, *gap))
    assert design.random[0].levels == ids
    assert matched(design, read_table(write(f"1{stem}2", ids[1], repeats=1))) == [None, ids[1]]
    assert matched(design_of([*ids, "A1"]), read_table(write(*ids, repeats=1))) == list(ids)
