"""Columns of text cells become numbers, booleans or labels, and then a frame.

The work is done on each column's distinct values, so that long files stay fast.
"""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from lmer2stan.grammar import DataError, OptionError, suggest

from . import numbers
from .options import Options

EXACT_INTEGERS = 2**53
# In a frame's attrs: by column, two spellings that became one number, such as 1.1 and 1.10.
# Only the model can tell whether they are measurements or identifiers.
MERGED_SPELLINGS = "lmer2stan.merged_spellings"
_FEWEST_SUMMANDS = 10
_TWO_PARTS = re.compile(r"\d+[.,]\d+")
_TRUTH = {"TRUE": True, "True": True, "true": True, "FALSE": False, "False": False, "false": False}


@dataclass(frozen=True)
class Cells:
    """A column of text without its padding: row i holds labels[codes[i]], or nothing at -1."""

    labels: list[str]
    codes: npt.NDArray[np.intp]

    @classmethod
    def of(cls, column: "pd.Series[Any]", missing: frozenset[str]) -> "Cells":
        codes, padded = pd.factorize(column)
        stripped = [label.strip() for label in padded.tolist()]
        if numbers.has_typography("".join(stripped)):
            plain = list(map(numbers.without_typography, stripped))
            if numbers.mostly_numeric([label for label in plain[:1000] if label not in missing]):
                stripped = plain
        present = [None if label in missing else label for label in stripped]
        merged, labels = pd.factorize(np.array([*present, None], dtype=object))
        return cls(labels.tolist(), merged[codes])

    @property
    def has_gaps(self) -> bool:
        return bool((self.codes < 0).any())

    def spread(self, values: Sequence[object], dtype: str | None = None) -> "pd.Series[Any]":
        """The column that has values[k] wherever this one has labels[k]."""
        gap = [None] if self.has_gaps else []
        distinct = pd.Series([*values, *gap], dtype=dtype)
        return pd.Series(distinct.array.take(self.codes), copy=False)

    def first_row(self, label: str) -> int:
        return int(np.argmax(self.codes == self.labels.index(label))) + 1


def build_frame(
    names: Sequence[str],
    columns: Sequence["Cells | pd.Series[Any]"],
    options: Options,
    sep: str,
    mark: str | None,
) -> pd.DataFrame:
    """Type the columns that are still text. `mark` is the decimal mark, if it is known yet."""
    for name in options.text.difference(names):
        raise OptionError(f"The text option names no column: {name!r}.{suggest(name, names)}")
    named = [
        (
            name,
            cells.spread(cells.labels)
            if isinstance(cells, Cells) and name in options.text
            else cells,
        )
        for name, cells in zip(names, columns, strict=True)
    ]
    labels = [(name, cells.labels) for name, cells in named if isinstance(cells, Cells)]
    mark = mark or numbers.evident_mark((values for _, values in labels), sep)
    if mark is None:
        for name, values in labels:
            numbers.refuse_possible_thousands(name, values, sep)

    kept_names, kept, merged = [], [], {}
    for position, (name, cells) in enumerate(named, start=1):
        title = name or f"V{position}"
        column = _typed(title, cells, mark or ".", options) if isinstance(cells, Cells) else cells
        if name or not _is_filler(column, position):
            kept_names.append(title)
            kept.append(column)
            if isinstance(cells, Cells) and (spellings := _merged_spellings(cells, column)):
                merged[title] = spellings
    frame = _without_empty_rows(frame_of(kept_names, kept))
    _refuse_totals(frame)
    frame.attrs = {MERGED_SPELLINGS: merged} if merged else {}
    return frame


def frame_of(names: Sequence[str], columns: Sequence[Any]) -> pd.DataFrame:
    """Equal names stay equal, so that a model that uses one is refused rather than guessed at."""
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = pd.Index(names)
    return frame


def without_codes(column: "pd.Series[Any]", missing: frozenset[str]) -> "pd.Series[Any]":
    """Blank the numbers that the user named as missing, such as -999."""
    codes = [float(marker) for marker in missing if numbers.PLAIN["."].fullmatch(marker)]
    return column.mask(column.isin(codes)) if codes and column.dtype.kind in "iuf" else column


def _merged_spellings(cells: Cells, column: "pd.Series[Any]") -> list[str] | None:
    if column.dtype.kind != "f" or column.nunique() == len(cells.labels):
        return None
    values = np.empty(len(cells.labels) + 1)
    values[cells.codes] = column.to_numpy()
    first: dict[float, str] = {}
    for label, value in zip(cells.labels, values.tolist(), strict=False):
        # 1 and 1.0 are not told apart: no one numbers two things so.
        if _TWO_PARTS.fullmatch(label) and first.setdefault(value, label) != label:
            return [first[value], label]
    return None


def _is_filler(unnamed: "pd.Series[Any]", position: int) -> bool:
    """Row names, or what a trailing separator leaves."""
    return bool(unnamed.isna().all()) or (position == 1 and unnamed.is_unique)


def _typed(name: str, cells: Cells, mark: str, options: Options) -> "pd.Series[Any]":
    labels = cells.labels
    if not labels:
        return cells.spread([], "float64")
    if all(label in _TRUTH for label in labels):
        truth = [_TRUTH[label] for label in labels]
        return cells.spread(truth, "boolean" if cells.has_gaps else "bool")
    if numbers.may_be_negatives(labels):
        example = next(label for label in labels if not numbers.looks_numeric(label))
        warnings.warn(
            f"Column {name!r} is read as text because of values like {example!r}. "
            "If those are negative numbers, write them with a leading minus sign.",
            stacklevel=2,
        )
    if not numbers.mostly_numeric(labels):
        return cells.spread(labels)

    stated = options.decimal is not None
    strays = list(filterfalse(numbers.PLAIN[mark].fullmatch, labels))
    if stated:
        strays = list(filterfalse(numbers.GROUPED[mark].fullmatch, strays))
    _refuse_other_mark(name, cells, strays, mark, stated)
    kept, thousands = set(strays), numbers.OTHER_MARK[mark]
    spelled = [s if s in kept else s.replace(thousands, "").replace(mark, ".") for s in labels]
    # Even beside strays the numbers get decimal points, so that the design step can name a stray.
    return cells.spread(spelled) if strays else _numbers_or_identifiers(cells, spelled)


def _numbers_or_identifiers(cells: Cells, spelled: list[str]) -> "pd.Series[Any]":
    values = list(map(float, spelled))
    if not all(number.lstrip("+-").isdigit() for number in spelled):
        return cells.spread(values, "float64")
    unsigned = [label for label in cells.labels if label.isdigit()]
    would_merge = len({float(label) for label in unsigned}) < len(unsigned)
    if would_merge:  # 007 and 7, or more digits than a float keeps
        return cells.spread(cells.labels)
    if max(map(abs, values)) >= EXACT_INTEGERS:  # As floats they would be other ids.
        return cells.spread(list(map(int, spelled)), "object" if cells.has_gaps else None)
    return cells.spread(values, "float64" if cells.has_gaps else "int64")


def _refuse_other_mark(name: str, cells: Cells, strays: list[str], mark: str, stated: bool) -> None:
    """Stop where numbers with the other mark would pass for a factor's levels, not for strays."""
    foreign = [label for label in strays if numbers.looks_numeric(label)]
    if not foreign:
        return
    place = f"Column {name!r} has {foreign[0]!r} in row {cells.first_row(foreign[0])}"
    if mark == "," and any("," in label for label in set(cells.labels).difference(strays)):
        raise DataError(
            f"{place}, among numbers with a decimal comma. Correct it or, if the points "
            'separate thousands, set the decimal option to ",".'
        )
    if not stated and (mark == "," or 2 * len(foreign) >= len(cells.labels)):
        raise DataError(
            f'{place}, which is not a plain number with the decimal mark "{mark}". '
            'Set the decimal option to the mark that the file uses, "." or ",".'
        )


def _refuse_totals(frame: pd.DataFrame) -> None:
    """A line of totals would pass for one more group, with a huge response."""
    if len(frame) <= _FEWEST_SUMMANDS:
        return
    sums = []
    for name, column in frame.select_dtypes("number").items():
        above, last = column.iloc[:-1], column.iloc[-1]
        if pd.isna(last):
            continue
        if not math.isclose(last, above.sum(), rel_tol=1e-6, abs_tol=1e-9):
            return
        # Centred columns and rare counts can add up to their last value by chance.
        if (above > 0).sum() >= _FEWEST_SUMMANDS and last > above.max():
            sums.append(name)
    if sums:
        raise DataError(
            f"Its last row holds totals: in column {sums[0]!r} it is the sum of the rows above. "
            "Delete that row or, if it is an observation, move it up."
        )


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.empty or not all(column.hasnans for _, column in frame.items()):
        return frame
    filled = frame.dropna(how="all", ignore_index=True)
    if len(filled) == len(frame):
        return frame
    return frame_of(list(frame.columns), [_narrowed(column) for _, column in filled.items()])


def _narrowed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """The type that the column would have had without the empty rows."""
    if column.hasnans:
        return column
    if column.dtype.kind == "f" and (column.abs() < EXACT_INTEGERS).all():
        return column.astype("int64") if (column % 1 == 0).all() else column
    return column.astype(bool) if column.dtype.kind == "b" else column
