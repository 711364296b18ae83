"""Labels that are numbers in the fitted data and text in the new, or the other way round.

Subject 007 is read as the number 7 from a file whose ids are all numbers, and as text from one
that also has a subject A1. It is the same subject, and must not pass for an unseen one.
But where the text has both 001 and 2, or 1.10 and 1.2, the spelling is part of the id, and a
number cannot say which id it was.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd

from lmer2stan.grammar import DataError, names_in
from lmer2stan.transpiler import Formula

from ..tables.declared import declarations, spellings_in_file
from ..tables.numbers import TWO_PARTS
from .coding import Learned, Levels
from .labels import NUMBER, label_of
from .table import Table

# Each pair finds the digits before or after the point, and tells whether zeros pad them.
_PADDINGS = [
    (re.compile(r"(\d+)"), re.compile(r"0\d")),
    (re.compile(r"\d*\.(\d+)$"), re.compile(r".*0$")),
]
# Class 2E1 and well 1E12 are names, since programs write an exponent with its sign.
_CODE = re.compile(r"\d+[eE]\d{1,2}")


def merged_spellings(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two spellings of one number, like 1.1 and 1.10. No one numbers two things 1 and 1.0."""
    first: dict[float, str] = {}
    for label in filter(TWO_PARTS.fullmatch, labels):
        if first.setdefault(float(label), label) != label:
            return first[float(label)], label
    return None


def spellings_of_groups(formula: Formula, table: Table) -> dict[str, Learned]:
    """How a file spelled ids that became numbers, so that a later 1.10 does not pass for 1.1."""
    names = {n for term in formula.random for v in term.grouping for n in names_in(v.expression)}
    found = {n: spellings_in_file(n, table.column(n)) for n in table.names if n in names}
    return {f"spelling of {name}": Levels(own) for name, own in found.items() if own}


def _refuse_respelled(name: str, new: "pd.Series[Any]", fitted: Iterable[str]) -> None:
    given = _as_numbers(new) if _kind(new) == "labels" else spellings_in_file(name, new)
    if pair := merged_spellings([*fitted, *given]):
        raise DataError(
            f"{name} is spelled both {pair[0]} and {pair[1]} in the fitted and the new data, and "
            "as numbers those are the same. If they are one id, spell it alike. If not, read the "
            f"data for fitting and the new data with read_table(path, text={name!r})."
        )


def in_fitted_spelling(table: Table, fitted: pd.DataFrame, learned: Mapping[str, Learned]) -> Table:
    frame = table.frame.copy(deep=False)
    for position, name in enumerate(table.names):
        if name not in fitted.columns:
            continue
        new, old = frame.iloc[:, position], fitted[name]
        if isinstance(in_file := learned.get(f"spelling of {name}"), Levels):
            _refuse_respelled(name, new, in_file.labels)
        codes = declarations(name, new).get("codes")
        if codes and old.dtype.kind in "iuf" and set(new.dropna().unique()) <= set(codes):
            # The fitted column had values without labels, so it kept its codes.
            new = new.map(codes).astype(float)
            frame.isetitem(position, new.array)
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
        if pair := _unlike_spellings(fitted) or merged_spellings(
            [*fitted, *spellings_in_file(name, new)]
        ):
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
