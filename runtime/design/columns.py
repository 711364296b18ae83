"""A pandas column of any type, to the numbers or the factor that R would hold."""

import re
import unicodedata
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, quote_name

from ..tables import MERGED_SPELLINGS
from .labels import NUMBER, is_sorted, label_of, row_name
from .values import Factor, Numbers, Vector, labelled, text

_NUMBER_WITH_COMMA = re.compile(r"\s*[-+]?[0-9][0-9.]*(,[0-9]+)+(\.[0-9]+)?\s*")
# Beyond a limit of detection, or negative as a bookkeeper writes it.
_MARKED_NUMBER = re.compile(r"[<>≤≥]=? ?[0-9.]+|\([0-9.]+\)|[0-9.]+-")
# "None" and "null" are not among them: they can be real conditions.
MISSING_MARKS = {"", ".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "missing"}
# A factor with numbers for labels seldom has more levels than this.
_FEW_LEVELS = 10
_EXACT_IN_FLOATS = 2**53
_INFERRED_NUMBERS = ("floating", "mixed-integer-float", "decimal", "empty")


def read_column(name: str, column: "pd.Series[Any]") -> Vector:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "iufb":
        arrow: Any = column.array
        column = arrow.__arrow_array__().to_pandas()
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = [label_of(category) for category in column.cat.categories]
        factor = labelled(np.asarray(column.cat.codes, dtype=np.intp), labels)
        _refuse_lookalikes(name, factor.without_unused())
        ordered = bool(column.cat.ordered)
        is_alphabetical = not ordered and is_sorted(factor.levels)
        return replace(factor, ordered=ordered, is_alphabetical=is_alphabetical)
    kind = column.dtype.kind
    content = pd.api.types.infer_dtype(column, skipna=True) if kind == "O" else None
    try:
        if kind in "iu" or content == "integer":
            return _integers(column)
        if kind in "fb" or content == "boolean" or content in _INFERRED_NUMBERS:
            values = column.to_numpy(dtype=float, na_value=np.nan)
            is_logical = kind == "b" or content == "boolean"
            return Numbers(values, logical=is_logical, objection_as_labels=_merged(name, column))
        if kind in "Mm" or content in ("date", "datetime", "time", "timedelta", "period"):
            return _times(name, column, is_date=kind == "M" or content in ("date", "datetime"))
        if kind != "c":
            return _text(name, column)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"Column {name!r} holds neither numbers nor labels: {error}.") from error
    raise DataError(f"Column {name!r} holds complex numbers. Use their real part or modulus.")


def _merged(name: str, column: "pd.Series[Any]") -> str | None:
    if not (spellings := column.attrs.get(MERGED_SPELLINGS, {}).get(name)):
        return None
    return (
        f"Column {name!r} is used as labels, but the file's {spellings[0]} and {spellings[1]} were "
        f"read as one number. To keep them apart, set the text option of read_table or of the "
        f"command to {name!r}. If they are the same, spell them alike."
    )


def _sorted_factor(column: "pd.Series[Any]") -> Factor:
    codes, distinct = pd.factorize(column, sort=True)
    return labelled(codes, [label_of(value) for value in distinct])


def _integers(column: "pd.Series[Any]") -> Numbers:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    is_exact = not ((values >= _EXACT_IN_FLOATS).any() or (values <= -_EXACT_IN_FLOATS).any())
    return Numbers(values, labels=None if is_exact else _sorted_factor(column))


def _times(name: str, column: "pd.Series[Any]", is_date: bool) -> Vector:
    labels = _sorted_factor(column)
    if is_date:
        moments = pd.to_datetime(column).dt.tz_localize(None).to_numpy()
        days = (moments - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
        if not (days % 1 > 0).any():
            remark = f"The dates in {name} count as days since 1970-01-01, as in R."
            return Numbers(days, labels=labels, remark=remark)
    objection = (
        f"Column {name!r} holds times, which have no obvious unit. Convert it to a number of "
        f"seconds, hours or days, or write factor({quote_name(name)})."
    )
    return replace(labels, objection=objection)


def _text(name: str, column: "pd.Series[Any]") -> Factor:
    codes, distinct = pd.factorize(column)
    factor = text(codes, [label_of(value) for value in distinct.tolist()])
    _refuse_lookalikes(name, factor)
    is_number = np.array([bool(NUMBER.fullmatch(level)) for level in factor.levels], dtype=bool)
    if not is_number.all():
        return replace(factor, objection=_stray_value(name, factor, is_number))
    if len(factor.levels) > _FEW_LEVELS and any("." in level for level in factor.levels):
        objection = f"Column {name!r} holds numbers stored as text. {_ways_out(name)}"
        return replace(factor, objection=objection)
    return replace(factor, remark=f"{name} holds numbers stored as text, so it is a factor.")


def _stray_value(name: str, factor: Factor, is_number: np.ndarray) -> str | None:
    """An objection to text that would be numbers but for some of its values."""
    others = [factor.levels[code] for code in np.flatnonzero(~is_number)]
    with_comma = sum(bool(_NUMBER_WITH_COMMA.fullmatch(level)) for level in others)
    n_numbers = int(is_number.sum()) + with_comma
    if n_numbers < 2:
        return None
    marks = sum(level.strip().lower() in MISSING_MARKS for level in others)
    is_stray = np.append(~is_number, False)[factor.codes]
    share = is_stray.sum() / (~factor.missing()).sum()
    has_many_numbers = n_numbers > _FEW_LEVELS
    is_measured = has_many_numbers and (
        any("." in level for level in compress(factor.levels, is_number))
        or all(map(_MARKED_NUMBER.fullmatch, others))
    )
    are_rare = share <= (0.2 if has_many_numbers else 0.05)
    if not (is_measured or are_rare or with_comma + marks == len(others)):
        return None
    row = int(is_stray.argmax())
    return (
        f"Column {name!r} looks like numbers, but {row_name(row)} holds "
        f"{factor.levels[factor.codes[row]]!r}. {_ways_out(name)}"
    )


def _ways_out(name: str) -> str:
    return f"Make the column numeric, or write factor({quote_name(name)}) if these are labels."


def _refuse_lookalikes(name: str, factor: Factor) -> None:
    first_spelling: dict[str, str] = {}
    for code, level in enumerate(factor.levels):
        other = first_spelling.setdefault(unicodedata.normalize("NFC", level.strip()), level)
        if other != level:
            only = "surrounding blanks" if other.strip() == level.strip() else "Unicode form"
            raise DataError(
                f"Column {name!r} has the labels {other!r} and {level!r}, which differ only in "
                f"{only}; the second is in {row_name(np.argmax(factor.codes == code))}. "
                "Make them the same, or clearly different."
            )
