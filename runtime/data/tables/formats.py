"""`read_table`: the reader for each kind of file, and the options that it takes."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lmer2stan.files import expand_home
from lmer2stan.grammar import DataError, Error, OptionError

from .declared import without_markers
from .delimited import read_delimited
from .options import USUAL_MISSING, Marker, ReadOptions, checked_options
from .r_objects import read_r
from .typed_files import read_parquet, read_spss, read_stata
from .workbook import read_workbook


@dataclass(frozen=True)
class _Format:
    name: str
    suffixes: str
    read: Callable[[Path, ReadOptions], pd.DataFrame]
    options: str  # Every format takes na besides these.


_TEXT = _Format("a text table", "", read_delimited, "sep decimal encoding header text")
_FORMATS = [
    _Format(
        "a workbook", ".xlsx .xlsm .xlsb .xls .ods", read_workbook, "decimal header sheet text"
    ),
    _Format("a Parquet file", ".parquet .pq", read_parquet, ""),
    _Format("an R data file", ".rds .rda .rdata", read_r, "encoding sheet"),
    _Format("an SPSS file", ".sav .zsav", read_spss, "encoding"),
    _Format("a Stata file", ".dta", read_stata, "encoding"),
]


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na: Marker | Iterable[Marker] | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    text: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a text table, a workbook, or a Parquet, R, SPSS or Stata file.

    A file that can be read in two ways is refused, naming the option that settles it.

    Args:
        sep: One character, "tab", or "blanks" for any run of them.
        decimal: "." or ",". The other mark may then separate thousands.
        encoding: The text's encoding, if it is not UTF-8 and has no byte-order mark.
        na: What means missing besides an empty cell, NA and ".". A list with "" replaces those.
        header: The line with the column names, counted from 1, or False if there is none.
        sheet: A workbook's sheet or an .rda file's data frame, by name or counted from 1.
        text: Columns to keep as they are spelled, such as the ids 1.1 and 1.10.
    """
    file = expand_home(path)
    kind = next((kind for kind in _FORMATS if file.suffix.lower() in kind.suffixes.split()), _TEXT)
    given = {"sep": sep, "decimal": decimal, "encoding": encoding, "header": header, "sheet": sheet}
    for option, value in [*given.items(), ("text", text)]:
        if value is not None and option not in kind.options.split():
            raise OptionError(f"The {option} option does not apply to {file}, {kind.name}.")
    options = checked_options(sep, decimal, encoding, na, header, sheet, text)
    if not file.exists() or file.is_dir():
        raise DataError(f"There is no file {file}.")
    try:
        frame = kind.read(file, options)
    except DataError as refusal:
        raise DataError(f"Cannot read {file}. {refusal}") from None
    except (Error, MemoryError):
        raise
    except Exception as error:  # Each library has its own exceptions for a damaged file.
        raise DataError(f"Cannot read {file} as {kind.name}: {error}") from error
    if markers := options.missing - USUAL_MISSING:
        for position, (_, column) in enumerate(frame.items()):
            frame.isetitem(position, without_markers(column, markers).array)
    return frame


def read_if_path(data: object) -> object:
    return read_table(data) if isinstance(data, str | os.PathLike) else data
