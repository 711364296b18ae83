"""Text files. pandas parses them, and what it could have misread is checked or read again."""

import bz2
import codecs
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
import webencodings

from lmer2stan.grammar import DataError

from .columns import TextCells, build_frame
from .layout import TextLayout, find_layout, rows_of
from .numbers import EXACT_INTEGERS, evident_mark, mostly_numeric
from .options import BLANKS, ReadOptions

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Before 3.1 pandas counted leading zeros among a number's 17 digits, unless told otherwise.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_NAN = {"NaN", "nan"}
_MANY_IDS = 10_000
_ZERO_PADDED = re.compile(rb"0(?<![\d.]0)\d")


def read_delimited(path: Path, options: ReadOptions) -> pd.DataFrame:
    text = _as_utf8(path, options.encoding)
    layout = find_layout(text, options)
    if layout.sep == BLANKS and b'\\"' in text:
        text = text.replace(b'\\"', b'""')  # R's write.table escapes a quote with a backslash.
        layout = find_layout(text, options)
    sample = [list(set(cells) - options.missing - _NAN) for cells in layout.columns]
    mark = options.decimal or evident_mark(sample, layout.sep)
    body = _Body(text, layout, mark)
    # Left as text, one NaN would send its whole column down the slow path.
    markers = [options.missing | _NAN if mostly_numeric(s) else options.missing for s in sample]
    parsed = body.parse_checked(dict(enumerate(markers)))

    names = _names(layout, parsed, body)
    doubtful = [
        k for k, n in enumerate(names) if n in options.text or body.lost_spelling(parsed[k])
    ]
    verbatim = body.parse(options.missing, usecols=doubtful, dtype=object) if doubtful else parsed
    columns: list[TextCells | pd.Series[Any]] = []
    for position in range(layout.width):
        column = verbatim[position] if position in doubtful else parsed[position]
        columns.append(
            TextCells.of(column, options.missing) if column.dtype.kind == "O" else column
        )
    if any(
        "\n" in label for cells in columns if isinstance(cells, TextCells) for label in cells.labels
    ):
        body.check_rows(strict=True)  # A stray quote swallows the lines up to the next one.
    return build_frame(names, columns, options, layout.sep, mark)


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        content = file.read()
    name = encoding or "UTF-8"
    advice = 'Save it as UTF-8, or set the encoding option: western Windows writes "cp1252".'
    try:
        text, _ = webencodings.decode(
            content, webencodings.Encoding(name, codecs.lookup(name)), errors="strict"
        )
    except UnicodeError as error:
        raise DataError(f"It is not {name} text ({error}). {advice}") from None
    if "\0" in text:  # pandas would end the cell there.
        raise DataError(f"It has zero bytes, so it is not {name} text. {advice}")
    return bytes(text.replace("\r\n", "\n").replace("\r", "\n").encode())


class _Body:
    """The lines under the header."""

    def __init__(self, text: bytes, layout: TextLayout, mark: str | None):
        self.text, self.layout, self.mark = text, layout, mark
        self.first_line = layout.sample[0].line
        self.start = sum(map(len, islice(io.BytesIO(text), self.first_line - 1)))
        self.has_padding = _ZERO_PADDED.search(text, self.start) is not None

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
        sep = self.layout.sep
        labels = (column.value_counts() for _, column in parsed.items() if column.dtype.kind == "O")
        quoted = sum(n * str(label).count(sep) for counts in labels for label, n in counts.items())
        separators = self.text.count(sep.encode(), self.start) - quoted
        return sep != BLANKS and separators == parsed.size - len(parsed)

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

    def lost_spelling(self, column: "pd.Series[Any]") -> bool:
        """Whether the column must be read again as text, because its spelling may matter."""
        if column.dtype.kind not in "iuf":
            return column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "string"
        if column.dtype.kind == "f" and self.mark is None and self.layout.sep != ",":
            return True  # Its points may separate thousands.
        values = column.to_numpy()
        if not (values > np.floor(values)).any():  # It may hold ids like 007, or very long ones.
            return self.has_padding or np.fmax.reduce(np.abs(values)) >= EXACT_INTEGERS
        # It may hold ids like 3.12, for pupil 12 of class 3. Those repeat, unlike measurements.
        is_short = 0 <= column.min() <= column.max() < EXACT_INTEGERS and column.round(3).equals(
            column
        )
        return is_short and column.nunique() <= max(_MANY_IDS, len(column) // 2)


def _names(layout: TextLayout, parsed: pd.DataFrame, body: _Body) -> list[str]:
    """A name for each cell of a row. A wrong guess here would shift every column by one."""
    if layout.width <= len(layout.names):
        return layout.names[: layout.width]
    first, is_trailing = parsed[0], parsed.iloc[:, -1].isna().all()
    quoted = body.text.startswith(b'"', body.start)
    # R's write.table gives the row names no name. It quotes them, or they count the rows.
    is_counted = first.dtype.kind == "i" and first.min() >= 0 and first.max() <= len(first)
    has_row_names = all(layout.names) and first.is_unique and (quoted or is_counted)
    if has_row_names != is_trailing:
        return ["", *layout.names] if has_row_names else [*layout.names, ""]
    raise DataError(
        f"It has {len(layout.names)} column names for rows of {layout.width} cells, such as "
        f"{layout.sample[0]}, and it is not clear which column has no name. Add that name, or set "
        "the sep or the header option. Decimal commas need quotes or another separator."
    )
