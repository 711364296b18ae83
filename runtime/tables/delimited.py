"""Text files. pandas parses them, and what it could have misread is checked or read again."""

import bz2
import gzip
import io
import lzma
import re
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError

from .columns import EXACT_INTEGERS, Cells, build_frame
from .layout import Layout, find_layout, rows_of
from .numbers import evident_mark, mostly_numeric
from .options import BLANKS, Options

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Before 3.1 pandas counted leading zeros among a number's 17 digits, unless told otherwise.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_NAN = {"NaN", "nan"}
_MANY_IDS = 10_000
_CHUNK = 1 << 18  # bytes that a scan keeps in the processor's cache


def read_delimited(path: Path, options: Options) -> pd.DataFrame:
    text = _as_utf8(path, options.encoding)
    layout = find_layout(text, options)
    if layout.sep == BLANKS and b'\\"' in text:
        text = text.replace(b'\\"', b'""')  # as write.table escapes a quote
        layout = find_layout(text, options)
    sample = [list(set(cells) - options.missing - _NAN) for cells in layout.columns]
    mark = options.decimal or evident_mark(sample, layout.sep)
    body = _Body(text, layout, mark)
    # Left as text, one NaN would send its whole column down the slow path.
    markers = [options.missing | _NAN if mostly_numeric(s) else options.missing for s in sample]
    parsed = body.parse_checked(dict(enumerate(markers)))

    names = _names(layout, parsed, body)
    asked = [position for position, name in enumerate(names) if name in options.text]
    doubtful = sorted({*asked, *_doubtful_columns(parsed, body)})
    verbatim = body.parse(options.missing, usecols=doubtful, dtype=object) if doubtful else parsed
    columns: list[Cells | pd.Series[Any]] = []
    for position in range(layout.width):
        column = verbatim[position] if position in doubtful else parsed[position]
        columns.append(Cells.of(column, options.missing) if column.dtype.kind == "O" else column)
    if any(
        "\n" in label for cells in columns if isinstance(cells, Cells) for label in cells.labels
    ):
        body.check_rows(strict=True)  # A stray quote swallows the lines up to the next one.
    return build_frame(names, columns, options, layout.sep, mark)


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    advice = (
        "Save it as UTF-8, or set the encoding option: Excel on Windows writes "
        '"cp1252" in western countries, and "utf-16" for Unicode text.'
    )
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            text: bytes = file.read().removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise DataError(f"It is not {encoding or 'UTF-8'} text ({error}). {advice}") from None
    if b"\0" in text:  # pandas would end the cell there
        raise DataError(f"It has zero bytes, so it is not {encoding or 'UTF-8'} text. {advice}")
    return text


class _Body:
    """The lines under the header."""

    def __init__(self, text: bytes, layout: Layout, mark: str | None):
        self.text, self.layout, self.mark = text, layout, mark
        self.first_line = layout.sample[0].line
        self.start = sum(map(len, islice(io.BytesIO(text), self.first_line - 1)))

    def parse(self, missing: Any, **arguments: Any) -> pd.DataFrame:
        stream = io.BytesIO(self.text)
        stream.seek(self.start)
        frame: pd.DataFrame = pd.read_csv(
            stream,
            sep=self.layout.sep,
            header=None,
            decimal=self.mark or ".",
            na_values=missing,
            keep_default_na=False,
            skipinitialspace=self.layout.sep != " " and self.text.find(b" ", self.start) >= 0,
            low_memory="dtype" in arguments,  # In chunks, each would get a type of its own.
            **_EXACT,
            **arguments,
        )
        return frame

    def parse_checked(self, missing: dict[int, frozenset[str]]) -> pd.DataFrame:
        """pandas refuses long rows, but fills short ones, whose values may have shifted."""
        try:
            parsed = self.parse(missing)
        except pd.errors.ParserError:
            self.check_rows()
            self.check_rows(strict=True)
            # Only empty rows are too long.
            empty = re.compile(rb"(?m)^[ \t%s]+$" % re.escape(self.layout.sep[:1].encode()))
            self.text = self.text[: self.start] + empty.sub(b"", self.text[self.start :])
            parsed = self.parse(missing)
        last = parsed[parsed.columns[-1]]
        may_be_filled = last.hasnans and not self._is_full(parsed)
        if may_be_filled or parsed.shape[1] != self.layout.width:
            self.check_rows()
        return parsed

    def _is_full(self, parsed: pd.DataFrame) -> bool:
        """A quick proof that no row is short, given that none is long."""
        if self.layout.sep == BLANKS:
            return False
        separators, in_quotes = 0, False
        for start in range(self.start, len(self.text), _CHUNK):
            chunk = np.frombuffer(self.text, np.uint8)[start : start + _CHUNK]
            quoted = np.logical_xor.accumulate(chunk == ord('"')) ^ in_quotes
            if (quoted & (chunk == ord("\n"))).any():
                return False  # The quotes may be inch marks, so the count proves nothing.
            separators += int(np.count_nonzero(~quoted & (chunk == ord(self.layout.sep))))
            in_quotes = quoted[-1]
        return separators == parsed.size - len(parsed)

    def check_rows(self, strict: bool = False) -> None:
        width = self.layout.width
        for row in rows_of(self.text, self.layout.sep, self.first_line, strict):
            if len(row.cells) != width:
                if not strict and any("\n" in cell for cell in row.cells):
                    deque(rows_of(self.text, self.layout.sep, row.line, strict=True), maxlen=0)
                raise DataError(
                    f"The table has {width} columns, but {row} has {len(row.cells)}. Look there "
                    "for a missing cell, a decimal comma or a label that needs quotes. If the "
                    "file is divided wrongly, set the sep or the header option."
                )

    def has_zero_padding(self) -> bool:
        """Whether a cell starts like 007. A regular expression would cost more than parsing."""
        data = np.frombuffer(self.text, np.uint8)
        boundaries = list(b' \t\n"' + self.layout.sep[:1].encode())
        for start in range(max(self.start - 1, 0), len(data), _CHUNK):
            chunk = data[start : start + _CHUNK + 2]
            digit = chunk - ord("0") < 10
            padded = ~digit[:-2] & (chunk[1:-1] == ord("0")) & digit[2:]
            if np.isin(chunk[:-2][padded], boundaries).any():
                return True
        return self.start == 0 and re.match(rb"0\d", self.text) is not None

    def has_trailing_zeros(self) -> bool:
        """Whether a cell ends like 1.10 or 1.100."""
        data = np.frombuffer(self.text, np.uint8)
        for start in range(self.start, len(data), _CHUNK):
            chunk = np.append(data[start : start + _CHUNK + 4], np.zeros(4, np.uint8))
            digit = chunk - ord("0") < 10
            last_zero = (chunk[:-1] == ord("0")) & ~digit[1:]
            ends = last_zero[2:-1] | (digit[2:-2] & last_zero[3:])
            if ((chunk[:-4] == ord(self.mark or ".")) & digit[1:-3] & ends)[:_CHUNK].any():
                return True
        return False


def _doubtful_columns(parsed: pd.DataFrame, body: _Body) -> list[int]:
    """The columns whose spelling matters and was lost in parsing."""
    padded = body.has_zero_padding()
    lost_zeros = padded or body.has_trailing_zeros()

    def is_doubtful(column: "pd.Series[Any]") -> bool:
        if column.dtype.kind not in "iuf":
            return column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "string"
        values = column.to_numpy()
        if values.dtype.kind == "f" and body.mark is None and body.layout.sep != ",":
            return True  # Its points may separate thousands.
        may_be_ids = padded or np.fmax.reduce(np.abs(values)) >= EXACT_INTEGERS
        if may_be_ids and not (values > np.floor(values)).any():
            return True
        return lost_zeros and _may_be_two_part_ids(column)

    return [position for position in range(parsed.shape[1]) if is_doubtful(parsed[position])]


def _may_be_two_part_ids(column: "pd.Series[Any]") -> bool:
    """Like 3.12 for pupil 12 of class 3. Long columns of measurements are not read twice."""
    if column.dtype.kind != "f" or column.min() < 0 or not column.round(3).equals(column):
        return False
    return column.nunique() <= max(_MANY_IDS, len(column) // 2)


def _names(layout: Layout, parsed: pd.DataFrame, body: _Body) -> list[str]:
    """A name for each cell of a row. A wrong guess here would shift every column by one."""
    if layout.width <= len(layout.names):
        return layout.names[: layout.width]
    first = parsed[0].dropna()
    quoted = body.text.startswith(b'"', body.start)
    counted = first.tolist() == list(range(1, len(first) + 1))
    # Without quotes or counting, commas could be decimal marks that split a number in two.
    row_names = first.is_unique and (quoted or counted or layout.sep != ",")
    trailing = not any(row.cells[-1] for row in layout.sample) and parsed.iloc[:, -1].isna().all()
    if trailing and not (row_names and (quoted or counted)):
        return [*layout.names, ""]
    if row_names and not trailing and (quoted or len(layout.names) > 1):
        return ["", *layout.names]
    raise DataError(
        f"It has {len(layout.names)} column names for rows of {layout.width} cells, such as "
        f"{layout.sample[0]}, and it is not clear which column has no name. Add that name, or set "
        "the sep or the header option. Decimal commas need quotes or another separator."
    )
