"""Columns of text cells become numbers, booleans or labels, and then a frame.

The work is done on each column's distinct values, so that long files stay fast.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from lmer2stan.grammar import DataError, OptionError, suggest

from . import numbers
from .declared import declare, frame_of
from .numbers import EXACT_INTEGERS
from .options import ReadOptions
from .totals import refuse_totals

_TRUTH = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}


@dataclass(frozen=True)
class TextCells:
    """A column of text without its padding: row i holds labels[codes[i]], or nothing at -1."""

    labels: list[str]
    codes: npt.NDArray[np.intp]

    @classmethod
    def of(cls, column: "pd.Series[Any]", missing: frozenset[str]) -> "TextCells":
        codes, padded = pd.factorize(column)
        stripped = [label.strip() for label in padded.tolist()]
        plain = list(map(numbers.without_typography, stripped[:1000]))
        if numbers.mostly_numeric([label for label in plain if label not in missing]):
            stripped = list(map(numbers.without_typography, stripped))
        present = [None if label in missing else label for label in stripped]
        merged, labels = pd.factorize(np.array([*present, None], dtype=object))
        return cls(labels.tolist(), merged[codes])

    @property
    def has_gaps(self) -> bool:
        return bool((self.codes < 0).any())

    def by_row(self, values: Sequence[object], dtype: str | None = None) -> "pd.Series[Any]":
        """The column that has values[k] wherever this one has labels[k]."""
        gap = [None] if self.has_gaps else []
        distinct = pd.Series([*values, *gap], dtype=dtype)
        return pd.Series(distinct.array.take(self.codes), copy=False)


def build_frame(
    names: Sequence[str],
    columns: Sequence["TextCells | pd.Series[Any]"],
    options: ReadOptions,
    sep: str,
    mark: str | None,
) -> pd.DataFrame:
    """Type the columns that are still text. `mark` is the decimal mark, if it is known yet."""
    for name in options.text.difference(names):
        raise OptionError(f"The text option names no column: {name!r}.{suggest(name, names)}")
    named = list(zip(names, columns, strict=True))
    labels = [(n, c.labels) for n, c in named if isinstance(c, TextCells) and n not in options.text]
    mark = mark or numbers.evident_mark((values for _, values in labels), sep)
    if mark is None:
        for name, values in labels:
            numbers.refuse_possible_thousands(name, values, sep)

    kept = []
    for position, (name, cells) in enumerate(named, start=1):
        title = name or f"V{position}"
        column = (
            _typed(title, cells, mark or ".", options) if isinstance(cells, TextCells) else cells
        )
        # An unnamed column may be row names, or what a trailing separator leaves.
        if name or not (column.isna().all() or (position == 1 and column.is_unique)):
            kept.append((title, column))
    frame = _without_empty_rows(frame_of(kept))
    refuse_totals(frame)
    return frame


def _typed(name: str, cells: TextCells, mark: str, options: ReadOptions) -> "pd.Series[Any]":
    labels = cells.labels
    if name in options.text:
        return cells.by_row(labels)
    if not labels:
        return cells.by_row([], "float64")
    if all(label in _TRUTH for label in labels):
        truth = [_TRUTH[label] for label in labels]
        return cells.by_row(truth, "boolean" if cells.has_gaps else "bool")
    if not numbers.mostly_numeric(labels):
        return cells.by_row(labels)

    stated = options.decimal is not None
    non_numbers = list(filterfalse(numbers.PLAIN[mark].fullmatch, labels))
    if stated:
        non_numbers = list(filterfalse(numbers.GROUPED[mark].fullmatch, non_numbers))
    _refuse_other_mark(name, cells, non_numbers, mark, stated)
    kept, thousands = set(non_numbers), numbers.OTHER_MARK[mark]
    spelled = [s if s in kept else s.replace(thousands, "").replace(mark, ".") for s in labels]
    # The numbers get decimal points even here, so that the design can name the cell that is none.
    if non_numbers:
        return cells.by_row(spelled)
    # Only the model can tell whether 1.1 and 1.10 are one measurement or two ids.
    two_parts = " ".join(filter(numbers.TWO_PARTS.fullmatch, spelled))
    column = _numbers_or_identifiers(cells, spelled)
    return declare(name, column, spellings=two_parts) if two_parts else column


def _numbers_or_identifiers(cells: TextCells, spelled: list[str]) -> "pd.Series[Any]":
    values = list(map(float, spelled))
    if not all(number.lstrip("+-").isdigit() for number in spelled):
        return cells.by_row(values, "float64")
    unsigned = [label for label in cells.labels if label.isdigit()]
    # As numbers, 007 and 7 would merge, and so would ids with more digits than a float keeps.
    if len({float(label) for label in unsigned}) < len(unsigned):
        return cells.by_row(cells.labels)
    if max(map(abs, values)) >= EXACT_INTEGERS:  # As floats they would be other ids.
        return cells.by_row(list(map(int, spelled)), "object" if cells.has_gaps else None)
    return cells.by_row(values, "float64" if cells.has_gaps else "int64")


def _refuse_other_mark(
    name: str, cells: TextCells, non_numbers: list[str], mark: str, stated: bool
) -> None:
    """Refuse numbers with the other decimal mark, where they would pass for a factor's levels."""
    foreign = [label for label in non_numbers if numbers.looks_numeric(label)]
    if not foreign:
        return
    row = np.argmax(cells.codes == cells.labels.index(foreign[0])) + 1
    place = f"Column {name!r} has {foreign[0]!r} in row {row}"
    if mark == "," and any("," in label for label in set(cells.labels).difference(non_numbers)):
        raise DataError(
            f"{place}, among numbers with a decimal comma. Correct it or, if the points "
            'separate thousands, set the decimal option to ",".'
        )
    if not stated and (mark == "," or 2 * len(foreign) >= len(cells.labels)):
        raise DataError(
            f'{place}, which is not a plain number with the decimal mark "{mark}". '
            'Set the decimal option to the mark that the file uses, "." or ",".'
        )


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.empty or not all(column.hasnans for _, column in frame.items()):
        return frame
    filled = frame.dropna(how="all", ignore_index=True)
    if len(filled) == len(frame):
        return frame
    return frame_of([(str(name), _narrowed(column)) for name, column in filled.items()])


def _narrowed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """The type that the column would have had without the empty rows."""
    if column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < EXACT_INTEGERS)).all():
        return column.astype("int64")
    return column.astype(bool) if column.dtype.kind == "b" and not column.hasnans else column
