"""Workbooks, and the files of Parquet, SPSS, Stata and R."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from lmer2stan.grammar import DataError, Error
from lmer2stan.runtime.data.tables.formats import read_table
from tools import ROOT

DAY = datetime.date(2024, 3, 1)


def contents(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_a_margin_and_an_empty_row(tmp_path):
    rows = [
        ["First study"],
        [],
        [None, "rt ", "subj", "cond", "ok", "day", "note"],
        [None, 0.1234567890123, "007", "None", True, DAY, 1.5],
        [],
        [None, "NA", 7, "ctl ", False, None, "n/a"],
        [None, "2.5", 8, "ctl", True, DAY, 2],
    ]
    path = workbook(tmp_path / "data.xlsx", data=rows)
    table = read_table(path)
    assert contents(table) == {
        "rt": [0.1234567890123, None, 2.5],
        "subj": ["007", "7", "8"],
        "cond": ["None", "ctl", "ctl"],
        "ok": [True, False, True],
        "day": [pd.Timestamp(DAY), None, pd.Timestamp(DAY)],
        "note": ["1.5", "n/a", "2"],
    }
    assert_frame_equal(read_table(path, header=3), table)


def test_times_of_day_stay_times(tmp_path):
    rows = [["y", "at"], [1, datetime.time(8, 30)], [2, None]]
    assert contents(read_table(workbook(tmp_path / "data.xlsx", data=rows)))["at"] == [
        rows[1][1],
        None,
    ]


def test_decimal_commas_typed_as_text_leave_real_numbers_alone(tmp_path):
    path = workbook(tmp_path / "data.xlsx", data=[["x"], [1.234], ["2,5"]])
    assert contents(read_table(path, decimal=",")) == {"x": [1.234, 2.5]}


def test_a_merged_cell_belongs_to_all_its_rows(tmp_path):
    path = workbook(tmp_path / "data.xlsx", data=[["g", "y"], ["a", 1], [None, 2], [None, 3]])
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("A2:A3")
    book.save(path)
    assert contents(read_table(path)) == {"g": ["a", "a", None], "y": [1, 2, 3]}


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = workbook(tmp_path / "data.xlsx", pilot=[["x"], [1]], main=[["x"], [2]])
    with pytest.raises(DataError, match="sheet option to one of 'pilot', 'main'"):
        read_table(path)
    for sheet in ("main", 3):  # The first sheet is empty.
        assert contents(read_table(path, sheet=sheet)) == {"x": [2]}


def test_parquet_keeps_levels_and_a_named_index(tmp_path):
    dose = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    table = pd.DataFrame({"subj": ["007", "7"], "dose": dose, "y": [1.5, np.nan]})
    table.set_index("subj").to_parquet(tmp_path / "data.parquet")
    assert_frame_equal(read_table(tmp_path / "data.parquet"), table)


def test_parquet_types_do_not_pass_for_text(tmp_path):
    columns = {
        "id": [2**53 + 1, None],
        "price": [decimal.Decimal("1.5"), None],
        "ok": [True, None],
        "day": [DAY, None],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert [dtype.kind for dtype in table.dtypes] == list("ifbM")
    assert contents(table) == {**columns, "day": [pd.Timestamp(DAY), None]}


@pytest.mark.parametrize(
    ("name", "write"), [("data.sav", pyreadstat.write_sav), ("data.dta", pyreadstat.write_dta)]
)
def test_value_labels(tmp_path, name, write):
    columns = {
        "dose": [2, 1, np.nan, 3],
        "age": [18, 35, 99, 40],
        "site": [1, 2, 1, 99],
        "subj": ["007", "7", "", "7"],
        "day": [DAY] * 4,
    }
    labels = {
        "dose": {1: "low", 2: "high", 3: "extreme"},
        "age": {18: "youngest", 99: "refused"},
        "site": {1: "clinic", 2: "clinic"},
    }
    write(pd.DataFrame(columns), str(tmp_path / name), variable_value_labels=labels)
    table = read_table(tmp_path / name, na=99)
    assert contents(table) == {
        "dose": ["high", "low", None, "extreme"],
        "age": [18, 35, None, 40],
        "site": ["clinic (1)", "clinic (2)", "clinic (1)", None],
        "subj": ["007", "7", None, "7"],
        "day": [pd.Timestamp(DAY)] * 4,
    }
    assert list(table["dose"].cat.categories) == ["low", "high", "extreme"]
    assert read_table(tmp_path / name)["age"].tolist() == columns["age"]


def test_the_missing_codes_that_spss_declares(tmp_path):
    path = str(tmp_path / "data.sav")
    pyreadstat.write_sav(pd.DataFrame({"y": [1.0, -9.0]}), path, missing_ranges={"y": [-9]})
    assert contents(read_table(path)) == {"y": [1, None]}


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "dta", "rds"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_that_is_not_what_its_name_says(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    path.write_text("x,y\n1,2\n")
    with pytest.raises(DataError, match=rf"Cannot read .*data\.{suffix} as"):
        read_table(path)


def test_an_absent_reader_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(Error, match=r"lmer2stan\[excel\]"):
        read_table(workbook(tmp_path / "data.xlsx"))


R_FILES = r"""
d <- data.frame(
  y = c(1.5, NA, 3), n = c(1L, NA, 3L), id = 1:3, ok = c(TRUE, NA, FALSE),
  s = c("NA", NA, "\u00e9"),
  f = factor(c("b", NA, "a"), c("b", "z", "a")), o = ordered(c("lo", "hi", "lo"), c("lo", "hi")),
  day = as.Date(c("2024-03-01", NA, "2024-03-01")), row.names = c("p", "q", "r"))
d$z <- scale(c(1, 2, 3))
d$m <- cbind(hit = c(1L, NA, 3L), miss = 4:6)
d$added <- addNA(factor(c("a", NA, "a")))
d$kept <- I(c(1, 2, 3))
d$long <- structure(c(5e-324, 1e-323, -0), class = "integer64")
d$nested <- list(1, 1:2, "a")
saveRDS(d, "types.rds")
class(d) <- c("tbl_df", "tbl", "data.frame")
other <- 1:3
save(d, other, file = "types.RData", compress = "xz")

sleep <- lme4::sleepstudy
save(d, sleep, file = "two.rda")
write.table(sleep, "sleep.txt")
write.table(sleep[180:1, ], "reversed.txt", sep = "\t", quote = FALSE, dec = ",")
write.csv(sleep, "sleep.csv")
write.csv2(sleep, "sleep2.csv")
write.table(data.frame(s = c('say "hi" now', "a b"), y = 1:2), "quotes.txt")
saveRDS(data.frame(x = 1, x = 2, check.names = FALSE), "twice.rds")
saveRDS(other, "vector.rds")
"""


@pytest.fixture(scope="module")
def from_r(rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("from_r")
    subprocess.run([rscript, "-"], input=R_FILES, text=True, cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("name", ["types.rds", "types.RData"])
@pytest.mark.filterwarnings("error")
def test_r_types(from_r, name):
    table = read_table(from_r / name)
    assert contents(table.drop(columns="nested")) == {
        "y": [1.5, None, 3],
        "n": [1, None, 3],
        "id": [1, 2, 3],
        "ok": [True, None, False],
        "s": ["NA", None, "é"],
        "f": ["b", None, "a"],
        "o": ["lo", "hi", "lo"],
        "day": [pd.Timestamp(DAY), None, pd.Timestamp(DAY)],
        "z": [-1, 0, 1],
        "m.1": [1, None, 3],
        "m.2": [4, 5, 6],
        "added": ["a", "<NA>", "a"],
        "kept": [1, 2, 3],
        "long": [1, 2, None],
    }
    assert list(table["f"].cat.categories) == ["b", "z", "a"]
    assert list(table["o"].cat.categories) == ["lo", "hi"]
    assert (table["f"].cat.ordered, table["o"].cat.ordered) == (False, True)


def test_text_that_r_writes(from_r):
    expected = pd.read_csv(ROOT / "examples" / "sleepstudy.csv")
    for name in ("sleep.txt", "sleep.csv", "sleep2.csv"):
        assert_frame_equal(read_table(from_r / name), expected)
    assert_frame_equal(read_table(from_r / "reversed.txt"), expected[::-1].reset_index(drop=True))
    assert read_table(from_r / "quotes.txt")["s"].tolist() == ['say "hi" now', "a b"]


def test_one_of_several_data_frames_must_be_chosen(from_r):
    with pytest.raises(DataError, match="sheet option to one of 'd', 'sleep'"):
        read_table(from_r / "two.rda")
    assert read_table(from_r / "two.rda", sheet="sleep").shape == (180, 3)


def test_what_r_files_cannot_give(from_r):
    with pytest.raises(DataError, match="More than one column is called 'x'"):
        read_table(from_r / "twice.rds")
    with pytest.raises(DataError, match="no data frame"):
        read_table(from_r / "vector.rds")
