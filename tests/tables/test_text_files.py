"""Text files in the many ways that they are saved."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from lmer2stan.grammar import DataError, OptionError
from lmer2stan.runtime.data.tables.formats import read_table
from tools import ROOT

CLEAN = "rt,cond,subj\n249.5,ctl,1\n310.25,exp,1\n-0.5,ctl,2\n400,exp,2\n"
EXPECTED = pd.DataFrame(
    {"rt": [249.5, 310.25, -0.5, 400], "cond": ["ctl", "exp"] * 2, "subj": [1, 1, 2, 2]}
)
HEADER, *LINES = CLEAN.splitlines()


def joined(*lines):
    return "\n".join(lines) + "\n"


def as_r_writes(sep, corner=""):
    rows = [f'"{k}",{rt},"{cond}",{subj}' for k, rt, cond, subj in EXPECTED.itertuples()]
    return joined(f'{corner}"rt","cond","subj"', *rows).replace(",", sep)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return write_and_read


def values(column):
    return [None if pd.isna(value) else value for value in column]


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "blanks and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "aligned": joined(*("".join(f"{c:>8}" for c in x.split(",")) for x in [HEADER, *LINES])),
    "padded": CLEAN.replace(",", "  ,  ").replace("\n", " \n"),
    "no-break spaces": CLEAN.replace(",", "\u00a0,"),
    "write.table": as_r_writes(" "),
    "write.table with tabs": as_r_writes("\t"),
    "write.table with commas": as_r_writes(","),
    "write.table without quotes": as_r_writes(" ").replace('"', ""),
    "write.csv": as_r_writes(",", '"",'),
    "write.csv2": as_r_writes(";", '"",').replace(".", ","),
    "write.table with decimal commas": as_r_writes(" ").replace(".", ","),
    "write.table with semicolons": as_r_writes(";").replace(".", ","),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "tabs and blanks mixed": joined("\trt\t cond   subj", *("\t" + x for x in LINES)).replace(
        ",", "\t "
    ),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "empty rows": joined(HEADER, ",,", *LINES[:2], ",,", *LINES[2:], ",", ",,,,,"),
    "title": "Reading times, first study\n\n" + CLEAN,
    "padded title": "Reading times,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-05,\nRows,4,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Measured,Design,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data": joined(HEADER, *(line + "," for line in LINES)),
    "trailing separator on names": joined(HEADER + ",", *LINES),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_spelling_gives_the_same_table(read, text):
    assert_frame_equal(read(text), EXPECTED)


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed(read, suffix, library):
    assert_frame_equal(read(library.compress(CLEAN.encode()), f"data.csv.{suffix}"), EXPECTED)


@pytest.mark.parametrize("name", ["sleepstudy", "reading_times", "schools"])
def test_examples_read_as_in_pandas(name):
    path = ROOT / "examples" / f"{name}.csv"
    assert_frame_equal(read_table(path), pd.read_csv(path))


def test_public_data_read_as_in_pandas(shared):
    for path in sorted(shared.glob("data/*.csv*")):
        expected = pd.read_csv(path).replace(r" +$", "", regex=True)
        assert_frame_equal(read_table(path), expected, obj=path.name)


COLUMNS = [
    (["1.5", "NA", "", ".", " NA ", "NaN"], [1.5, None, None, None, None, None]),
    (["a", "NA", "", "."], ["a", None, None, None]),
    (["None", "null", "N/A", "nan", "a"], ["None", "null", "N/A", "nan", "a"]),
    (["007", "7", "8"], ["007", "7", "8"]),
    (["7", "NA", '"007"'], ["7", None, "007"]),
    (["01", "02", "10"], [1, 2, 10]),
    (["9007199254740993", "9007199254740992", ""], ["9007199254740993", "9007199254740992", None]),
    (["ctl", "ctl ", '" ctl"'], ["ctl"] * 3),
    (["1.5", "2.5", "n/a"], ["1.5", "2.5", "n/a"]),
    (["n/a", "2.5", "3.5"], ["n/a", "2.5", "3.5"]),
    (["11", "13", '"12,5"'], ["11", "13", "12,5"]),
    (["\u22121.5", "\uff12\uff0e0", "1 234", "1\u202f234.5"], [-1.5, 2, 1234, 1234.5]),
    (["1\u20132", "3", "10²"], ["1\u20132", "3", "10²"]),
    (["TRUE", "FALSE"], [True, False]),
    (["TRUE", "NA", "FALSE "], [True, None, False]),
    (["F", "F", "T"], ["F", "F", "T"]),
    (["1e3", "-Inf", "0.0000000000000000012345"], [1000, -np.inf, 1.2345e-18]),
    (
        ['"a,b"', '"say ""hi"""', '"two\nlines"', '5" nail'],
        ["a,b", 'say "hi"', "two\nlines", '5" nail'],
    ),
]


@pytest.mark.parametrize("lead", [0, 100], ids=["at the top", "past the sample"])
@pytest.mark.parametrize(("cells", "expected"), COLUMNS, ids=str)
def test_values(read, cells, expected, lead):
    rows = (f"{k},{cell}" for k, cell in enumerate([cells[1]] * lead + cells))
    assert values(read(joined("row,x", *rows))["x"])[lead:] == expected


def test_logicals_are_booleans(read):
    assert read("a,b\nTRUE,NA\nFALSE,TRUE\n").dtypes.tolist() == [bool, "boolean"]


def test_a_stray_among_decimal_commas_stands_out_as_among_points(read):
    assert values(read("x;g\n1,5;a\n2,5;a\nn/a;b\n")["x"]) == ["1.5", "2.5", "n/a"]


def test_a_late_decimal_comma(read):
    assert read("x;g\n" + "1;a\n" * 100 + "2,5;b\n")["x"].iloc[-2:].tolist() == [1, 2.5]


@pytest.mark.parametrize(("sep", "quote"), [("\t", ""), (";", ""), (" ", '"')])
def test_a_comma_in_every_label_is_not_the_separator(read, sep, quote):
    rows = (f"{k}{sep}{quote}Site {k}, North{quote}{sep}0.5" for k in range(3))
    assert read(joined(sep.join("kgy"), *rows))["g"].tolist()[2] == "Site 2, North"


def test_long_files_are_checked_to_the_end(read):
    rows = joined("g,s,y", *['7,"a,b",NA'] * 60_000)
    assert read(rows + "007,c,1\n")["g"].value_counts().to_dict() == {"7": 60_000, "007": 1}
    with pytest.raises(DataError, match="line 60002"):
        read(rows + "7,c\n")


def test_a_line_of_totals_is_refused(read):
    rows = [f"{'ab'[k % 2]},{k},{k - 6.5}" for k in range(1, 13)]
    for totals in ("Summe,78,0", "Total,78,"):
        with pytest.raises(DataError, match=r"Row 13 holds totals.* column 'y'"):
            read(joined("g,y,centred", *rows, totals))
    for observation in ("a,78,1", "a,NA,0"):
        assert len(read(joined("g,y,centred", *rows, observation))) == 13
    assert len(read(joined("g,count", *["a,0"] * 20, "a,1", "b,1", "b,2"))) == 23


@pytest.mark.parametrize(
    ("label", "summary"), [("{} Total", np.sum), ("", np.sum), ("Mean", np.mean)]
)
def test_subtotals_are_refused(read, label, summary):
    def lines(shift):
        for k, group in enumerate("abc"):
            y = [3.1 + k, 7.4, 9.2, 20.7]
            yield from (f"{group},{k},{value}" for value in y)
            yield f"{label.format(group)},{k},{summary(y) + shift:.2f}"

    with pytest.raises(DataError, match=r"Row 5 holds totals.* column 'y'"):
        read(joined("g,x,y", *lines(0)))
    assert len(read(joined("g,x,y", *lines(1)))) == 15


def test_equal_names_are_kept(read):
    assert list(read("x,x,x.1\n1,2,3\n").columns) == ["x", "x", "x.1"]


def test_a_table_of_text_and_a_single_column(read):
    assert read("Title\ng,h\na,b\nc,d\n").to_dict("list") == {"g": ["a", "c"], "h": ["b", "d"]}
    assert read("reaction time\n1.5\n2\n").to_dict("list") == {"reaction time": [1.5, 2]}


def test_empty_cells_between_tabs_keep_their_place(read):
    table = read("a\tb\tc\n\t1\t2\n3\t\t4\n5\t6\t\n")
    assert [values(row) for row in table.to_numpy()] == [[None, 1, 2], [3, None, 4], [5, 6, None]]


SETTLED = [
    ("x;g\n987;a\n1,234;b\n", "decimal", ",", [987, 1.234]),
    ("x;g\n987;a\n1,234;b\n", "decimal", ".", [987, 1234]),
    ("x;g\n987;a\n1.234;b\n", "decimal", ",", [987, 1234]),
    ("x;g\n987;a\n1.234;b\n", "decimal", ".", [987, 1.234]),
    ("x;z\n987;0,5\n1.234;1,5\n", "decimal", ",", [987, 1234]),
    ("x;g\n9,5;a\n1.234,5;b\n", "decimal", ",", [9.5, 1234.5]),
    ("x\tz\n" + "1\t1\n" * 99 + "1.234\t0,5\n1\t1,5\n", "decimal", ",", [1] * 99 + [1234, 1]),
    ('x,g\n"1,5",a\n"2,5",b\n', "decimal", ",", [1.5, 2.5]),
    ('x,g\n987,a\n"1,234.5",b\n', "decimal", ".", [987, 1234.5]),
    ("x;a,b\n1;u,3\n4;v,6\n", "sep", ";", [1, 4]),
    ("x g h\n1  a\n2 b c\n3 b c\n", "sep", " ", [1, 2, 3]),
    ("a,b\nx,g\n1,u\n2,v\n", "header", 2, [1, 2]),
    ("x,g\né,1\nü,2\n".encode("cp1252"), "encoding", "cp1252", ["é", "ü"]),
    ("id\tyear x\n1\t95\t32\n2\t96\t36\n", "sep", "blanks", [32, 36]),
    ("n x\tg\n5\t7 300\n5\t8 400\n", "sep", "blanks", [7, 8]),
    ("\tx\tg\n1\t5\t\n2\t6\t\n", "sep", "blanks", [1, 2]),
    (b"x\0,\0g\0\n\x001\0,\0a\0", "encoding", "utf-16-le", [1]),
]


@pytest.mark.parametrize(("text", "option", "value", "expected"), SETTLED)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, option, value, expected):
    with pytest.raises(DataError, match=f"the {option} (option|or)"):
        read(text)
    assert read(text, **{option: value})["x"].tolist() == expected


def test_no_header(read):
    with pytest.raises(DataError, match="header option"):
        read("007,2.5\n7,3.5\n")
    table = read("007,2.5\n7,3.5\n", header=False)
    assert table.to_dict("list") == {"V1": ["007", "7"], "V2": [2.5, 3.5]}


def test_missing_markers_add_to_the_usual_ones_unless_they_list_the_empty_cell(read):
    text = "x,g\n-999.0,NA\n1,?\n2,EU\n"
    added = read(text, na=[-999, "?"])
    assert (values(added["x"]), values(added["g"])) == ([1, 2], [None, "EU"])
    assert values(read(text, na="")["g"]) == ["NA", "?", "EU"]


MANY = "1,2,a\n" * 100
REFUSED = [
    ("", "no rows"),
    ("x,y,g\n", "no rows"),
    ("x,y,g\n" + MANY + "12,5,2,a\n", "3 columns, but line 102 .* has 4"),
    ("x,y,g\n" + MANY + "1,a\n" + MANY, "3 columns, but line 102 .* has 2"),
    ("x,y,g\n12,5,2,a\n" + MANY, "line 2 .* has 4"),
    ("x,y,g\n1,a\n" + MANY, "line 2 .* has 2"),
    ('x,y,g\n1,2,"a,b"\n' + MANY + "1,2\n", "line 103 .* has 2"),
    ("x y g\n1 2 a\n1   a\n1 2 a\n1 2 a\n", "line 3 .* has 2"),
    ("x,y,g\n" + MANY + '1,2,"a\n' + MANY, "quotation mark on line 102"),
    ("x,y,g\n" + MANY + '1,2,"a\n' + MANY + '1,2,"b"\n', "quotation mark on line 102"),
    ("y,g\n12,5,a\n13,5,b\n", "2 column names for rows of 3"),
    ("y g\n1 5 a\n1 6 b\n", "2 column names for rows of 3"),
    ("y g\n1.5 5 a\n2.5 6 b\n", "2 column names for rows of 3 cells"),
    ("id y\n17 5 a\n42 6 b\n", "which column has no name"),
    ("x;g\n1,5;a\n2,5;a\n3.5;b\n", "'x' has '3.5' in row 3"),
    ("rt,days\nms,d\n1,2\n3,4\n", "line 1 .* or on line 2"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals_say_where(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    "options",
    [{"sep": ";;"}, {"decimal": ";"}, {"encoding": "klingon"}, {"header": 0}, {"sheet": "a"}],
    ids=str,
)
def test_bad_options(read, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        read(CLEAN, **options)


def test_a_name_that_starts_with_a_tilde(read, tmp_path, monkeypatch):
    expected = read(CLEAN, "~old.csv")
    monkeypatch.chdir(tmp_path)
    assert read_table("~old.csv").equals(expected)


def test_absent_and_damaged_files(read, tmp_path):
    with pytest.raises(DataError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(DataError, match=r"data\.csv\.gz"):
        read(gzip.compress(CLEAN.encode())[:-10], "data.csv.gz")


@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_infinity=False),
            st.text('ab,;|\t "\n', max_size=5).map("<{}>".format),
            st.integers(-99, 99),
        ),
        min_size=1,
        max_size=8,
    ),
    marks=st.sampled_from([(",", "."), ("\t", "."), (";", "."), (";", ",")]),
)
def test_what_pandas_writes_is_read_back_exactly_or_refused(tmp_path_factory, rows, marks):
    table = pd.DataFrame(rows, columns=["y", "label", "g"])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    sep, decimal = marks
    table.to_csv(path, sep=sep, decimal=decimal, index=False)
    try:
        found = read_table(path)
    except DataError:
        found = read_table(path, sep=sep, decimal=decimal)
    assert_frame_equal(found, table, check_exact=True, check_dtype=False)
