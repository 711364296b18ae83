"""Labels that are numbers in the fitted data and text in the new, or the other way round.

Subject 007 is read as the number 7 from a file whose ids are all numbers, and as text from one
that also has a subject A1. It is the same subject, and must not pass for an unseen one.
But where the text has both 001 and 2, or 1.10 and 1.2, the spelling is part of the id, and a
number cannot say which id it was.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd

from lmer2stan.grammar import DataError

from ..tables import MERGED_SPELLINGS
from .labels import NUMBER, label_of
from .table import Table

# The digits before the point and those after it, each with how it looks when filled with zeros.
_PADDINGS = [
    (re.compile(r"(\d+)"), re.compile(r"0\d")),
    (re.compile(r"\d*\.(\d+)$"), re.compile(r".*0$")),
]
# Class 2E1 or well 1E12. Programs give an exponent its sign.
_CODE = re.compile(r"\d+[eE]\d{1,2}")


def in_fitted_spelling(table: Table, fitted: pd.DataFrame) -> Table:
    frame = table.frame.copy(deep=False)
    for position, name in enumerate(table.names):
        if name not in fitted.columns:
            continue
        new, old = frame.iloc[:, position], fitted[name]
        kinds = {_kind(new), _kind(old)}
        if kinds == {"numbers", "labels"} and (matches := _matches(name, new, old)):
            known = {v: matches.get(label_of(v), v) for v in new.dropna().unique().tolist()}
            renamed = [known.get(value) for value in new.tolist()]
            frame.isetitem(position, pd.Series(renamed, frame.index, object).array)
    return Table(frame)


def _kind(column: "pd.Series[Any]") -> str | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _kind(column.cat.categories.to_series())
    if column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) in ("integer", "floating"):
        return "numbers"
    return "labels" if column.dtype.kind in "OU" else None


def _matches(name: str, new: "pd.Series[Any]", old: "pd.Series[Any]") -> dict[str, str]:
    """The fitted label of each new value that is the same number in another spelling."""
    fitted, given = _as_numbers(old), _as_numbers(new)
    labels = {number: label for label, number in fitted.items()}
    matches = {label: labels[number] for label, number in given.items() if number in labels}
    if matches and _kind(new) == "numbers":
        merged = new.attrs.get(MERGED_SPELLINGS, {}).get(name)
        if pair := merged or _unlike_spellings(fitted):
            raise DataError(
                f"In the new data {name} is numbers, which do not say whether an id is spelled "
                f"like {pair[0]!r} or {pair[1]!r}. Give the column as text; from a file, with "
                f"read_table(path, text={name!r})."
            )
    elif matches and (pair := _unlike_spellings(given)):
        raise DataError(
            f"In the new data {name} has both {pair[0]!r} and {pair[1]!r}, so its spelling may "
            "matter, but the fitted ids are numbers. Spell the numbers alike, or fit the column "
            "as text."
        )
    return {label: match for label, match in matches.items() if label != match}


def _as_numbers(column: "pd.Series[Any]") -> dict[str, Decimal]:
    numbers = {}
    for label in filter(NUMBER.fullmatch, map(label_of, column.dropna().unique().tolist())):
        with suppress(InvalidOperation):  # An exponent of twenty digits is part of a name.
            numbers[label] = Decimal(label)
    return numbers


def _unlike_spellings(numbers: Mapping[str, Decimal]) -> tuple[str, str] | None:
    """Two labels that no single number format would have written."""
    first_spelling: dict[Decimal, str] = {}
    for label, number in numbers.items():
        if first_spelling.setdefault(number, label) != label:
            return first_spelling[number], label
        if _CODE.fullmatch(label):
            return label, label_of(number)
    for digits, padding in _PADDINGS:
        widths = {label: len(found[1]) for label in numbers if (found := digits.match(label))}
        narrowest = min(widths, key=widths.__getitem__, default="")
        for padded in filter(padding.match, widths):
            if widths[padded] > widths[narrowest]:
                return padded, narrowest
    return None
