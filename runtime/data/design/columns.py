"""Converts a pandas column of any type to the numbers or the factor that R would hold."""

import datetime
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, quote_name

from ..tables.declared import declarations, spellings_in_file
from ..tables.numbers import EXACT_INTEGERS
from .labels import is_sorted, label_of, row_name
from .spellings import merged_spellings
from .suspect_text import objection_to_text
from .values import Factor, Numbers, Unit, Vector, as_numbers, labelled, text

# This is R's missing integer, which reticulate hands over as it is.
_R_MISSING = -(2**31)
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
        factor = replace(factor, ordered=ordered, is_alphabetical=is_alphabetical)
        codes = declarations(name, column).get("codes")
        is_coded = codes and set(factor.levels) <= set(codes)
        return replace(factor, numbers=codes, unit="codes") if is_coded else factor
    kind = column.dtype.kind
    content = pd.api.types.infer_dtype(column, skipna=True) if kind == "O" else None
    try:
        if kind in "iu" or content == "integer":
            return _integers(column)
        if kind in "fb" or content == "boolean" or content in _INFERRED_NUMBERS:
            values = column.to_numpy(dtype=float, na_value=np.nan)
            is_logical = kind == "b" or content == "boolean"
            return Numbers(
                values,
                logical=is_logical,
                objection_as_labels=_objection_as_labels(name, column),
            )
        if kind in "Mm" or content in ("date", "datetime", "time", "timedelta", "period"):
            return _times(name, column)
        if kind != "c":
            return _text(name, column)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"Column {name!r} holds neither numbers nor labels: {error}.") from error
    raise DataError(f"Column {name!r} holds complex numbers. Use their real part or modulus.")


def _objection_as_labels(name: str, column: "pd.Series[Any]") -> str | None:
    if not (spellings := merged_spellings(spellings_in_file(name, column))):
        return None
    return (
        f"Column {name!r} is used as labels, but the file's {spellings[0]} and {spellings[1]} were "
        f"read as one number. To keep them apart, set the text option of read_table or of the "
        f"command to {name!r}. If they are the same, spell them alike."
    )


def _integers(column: "pd.Series[Any]") -> Numbers:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if (is_missing := values == _R_MISSING).any():
        values = np.where(is_missing, np.nan, values)
    if not ((values >= EXACT_INTEGERS).any() or (values <= -EXACT_INTEGERS).any()):
        return Numbers(values)
    codes, distinct = pd.factorize(column, sort=True)
    return Numbers(values, labels=labelled(codes, [label_of(value) for value in distinct]))


def _times(name: str, column: "pd.Series[Any]") -> Vector:
    """Dates are days. Other times are labels, which as.numeric() turns into seconds."""
    codes, distinct = pd.factorize(column, sort=True)
    moments = distinct.tolist()
    labels = [label_of(moment) for moment in moments]
    factor = labelled(codes, labels)
    if all(isinstance(moment, datetime.date) for moment in moments):
        seconds = pd.to_datetime(distinct, utc=True) - pd.Timestamp(0, tz="UTC")
        has_zone = any(getattr(moment, "tzinfo", None) for moment in moments)
        unit: Unit = "times with a zone" if has_zone else "times"
    elif isinstance(moments[0], datetime.time | datetime.timedelta):
        seconds, unit = pd.to_timedelta(labels), "durations"
    else:
        return replace(factor, objection=f"Column {name!r} holds periods. Convert it to dates.")
    factor = replace(
        factor, numbers=dict(zip(labels, seconds.total_seconds(), strict=True)), unit=unit
    )
    if unit != "durations" and not any(" " in label for label in labels):
        days = np.array(labels, dtype="datetime64[D]").astype(float)
        remark = f"The dates in {name} count as days since 1970-01-01."
        return Numbers(np.append(days, np.nan)[codes], labels=factor, remark=remark)
    objection = (
        f"Column {name!r} holds times, which have no obvious unit. Write "
        f"as.numeric({quote_name(name)}) for seconds, or factor({quote_name(name)}) for labels."
    )
    return replace(factor, objection=objection)


def _text(name: str, column: "pd.Series[Any]") -> Factor:
    codes, distinct = pd.factorize(column)
    factor = text(codes, [label_of(value) for value in distinct.tolist()])
    _refuse_lookalikes(name, factor)
    is_numeric = not as_numbers(factor).missing()[~factor.missing()].any()
    remark = f"{name} holds numbers stored as text, so it is a factor." if is_numeric else None
    return replace(factor, objection=objection_to_text(name, factor), remark=remark)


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
