"""Data columns of any pandas type, stored so that a formula reads the same values from them."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...data.design.columns import read_column
from ...data.design.values import Factor
from .archive import Document

# Each kind of time has a type, and a function that reads it back from text.
_TIMES: dict[str, tuple[type, Callable[[str], object]]] = {
    "moments": (datetime.date, pd.Timestamp),
    "clock times": (datetime.time, datetime.time.fromisoformat),
    "durations": (datetime.timedelta, pd.Timedelta),
}


def pack_frame(frame: pd.DataFrame) -> list[Document]:
    return [{"name": name, **_pack(str(name), column)} for name, column in frame.items()]


def unpack_frame(columns: list[Document], n_rows: int) -> pd.DataFrame:
    return pd.DataFrame({c["name"]: _unpack(c) for c in columns}, pd.RangeIndex(n_rows))


def pack_index(index: pd.Index) -> list[Document]:
    """Numbers and plain dates stay what they are; any other label becomes its text."""
    packed = []
    for level in map(index.get_level_values, range(index.nlevels)):
        plain = level.to_numpy()
        values = list(map(str, level)) if plain.dtype == object else plain
        packed.append({"name": None if level.name is None else str(level.name), "values": values})
    return packed


def unpack_index(levels: list[Document]) -> pd.Index:
    parts = [pd.Index(level["values"], name=level["name"]) for level in levels]
    return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)


def _pack(name: str, column: "pd.Series[Any]") -> Document:
    dtype: Any = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufbMm":
        return {"kind": "plain", "values": column.to_numpy()}
    if dtype.kind in "iufb":
        plain = getattr(dtype, "numpy_dtype", None) or dtype.subtype
        values = column.to_numpy(dtype=plain, na_value=plain.type(0))
        return _with_gaps(values, column.isna().to_numpy())
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iufb":
        categories = np.array(dtype.categories.tolist())
        return _categorical(column.cat.codes.to_numpy(), categories, bool(dtype.ordered))
    read = read_column(name, column)
    times = read if isinstance(read, Factor) else read.labels
    if times and times.unit not in (None, "codes") and (times is read or times.unit != "times"):
        # Each distinct time is written with its own offset, which no database of zones can change.
        codes, distinct = pd.factorize(column)
        kind = next(k for k, (own, _) in _TIMES.items() if isinstance(distinct[0], own))
        return {"kind": kind, "codes": codes, "labels": list(map(str, distinct))}
    if isinstance(read, Factor):
        if read.is_text or read.objection:
            return {"kind": "text", "codes": read.codes, "labels": read.levels}
        return _categorical(read.codes, read.levels, read.ordered)
    if read.labels is None:
        if read.logical:
            return _with_gaps(read.values == 1, read.missing())
        return {"kind": "plain", "values": read.values}
    if read.remark:
        return {"kind": "plain", "values": read.values.astype("datetime64[D]")}
    exact = [int(label) for label in read.labels.levels]  # They are too long for a float.
    return {"kind": "integers", "codes": read.labels.codes, "labels": exact}


def _with_gaps(values: np.ndarray, missing: np.ndarray) -> Document:
    if not missing.any():
        return {"kind": "plain", "values": values}
    return {"kind": "gaps", "values": values, "missing": missing}


def _categorical(codes: np.ndarray, labels: object, ordered: bool) -> Document:
    return {"kind": "categorical", "codes": codes, "labels": labels, "ordered": ordered}


def _unpack(column: Document) -> Any:
    match column["kind"]:
        case "plain":
            return column["values"]
        case "gaps":
            values: Any = pd.array(column["values"])
            values[column["missing"]] = pd.NA
            return values
        case "categorical":
            return pd.Categorical.from_codes(column["codes"], column["labels"], column["ordered"])
    labels = column["labels"]
    if column["kind"] in _TIMES:
        labels = map(_TIMES[column["kind"]][1], labels)
    return np.array([*labels, None], dtype=object)[column["codes"]]
