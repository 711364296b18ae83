"""R's .rds and .rda files.

rdata parses them. We convert only the chosen data frame, and do so ourselves: rdata's conversion
drops most attributes, and fails on the functions and models that a workspace also holds.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError

from ...support.extras import require
from .declared import declare, frame_of, with_labels, without_markers
from .options import USUAL_MISSING, ReadOptions, choose_table


class _RObject:
    """A node of rdata's tree, converted on demand."""

    def __init__(self, node: Any, encoding: str) -> None:
        self.node, self.encoding = node.referenced_object or node, encoding
        self.type: str = self.node.info.type.name
        self._convert_char = require("rdata.conversion", "rdata").convert_char
        self.attributes = dict(self._pairs(self.node.attributes))

    def _pairs(self, link: Any) -> Iterator[tuple[str, Any]]:
        while link is not None and link.info.type.name == "LIST" and link.tag is not None:
            yield self._text((link.tag.referenced_object or link.tag).value), link.value[0]
            link = link.value[1]

    def _text(self, node: Any) -> Any:
        text = self._convert_char(node, default_encoding=self.encoding)
        if isinstance(text, bytes):
            raise DataError(f"The text {text!r} cannot be decoded. Set the encoding option.")
        return text

    def attribute(self, name: str) -> "_RObject | None":
        return _RObject(self.attributes[name], self.encoding) if name in self.attributes else None

    def listed(self, name: str) -> list[Any]:
        return found.values().tolist() if (found := self.attribute(name)) else []

    def members(self) -> list[tuple[str, "_RObject"]]:
        """The parts of a list, or the objects of a workspace."""
        nodes = self.node.value if self.type == "VEC" else []
        named = zip(self.listed("names") or [""] * len(nodes), nodes, strict=True)
        return [(name, _RObject(n, self.encoding)) for name, n in (*named, *self._pairs(self.node))]

    def values(self) -> "pd.Series[Any]":
        if self.type == "STR":
            return pd.Series([self._text(node) for node in self.node.value])
        if self.type == "VEC":  # No formula can use such a list column.
            return pd.Series([part.values().tolist() for _, part in self.members()], dtype=object)
        if self.type not in ("LGL", "INT", "REAL", "CPLX"):
            return pd.Series([], dtype=object)
        data, missing = np.asarray(self.node.value), np.ma.getmaskarray(self.node.value)
        if "integer64" in self.listed("class"):
            integers = data.astype(np.float64).view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
        if data.dtype.kind not in "ib":
            # R's NA is a signalling NaN, which makes numpy warn in later arithmetic.
            return pd.Series(np.where(np.isnan(data), np.nan, data))
        plain, nullable = ("bool", "boolean") if data.dtype.kind == "b" else ("int64", "Int64")
        return pd.Series(data, dtype=nullable if missing.any() else plain).mask(missing)


def read_r(path: Path, options: ReadOptions) -> pd.DataFrame:
    extension = ".rds" if path.suffix.lower() == ".rds" else ".rda"
    try:
        parsed = require("rdata", "rdata").parser.parse_file(path, extension=extension)
    except ValueError as error:  # rdata does not know every kind of object.
        raise ValueError(f"{error}. In R, save the plain data frame with saveRDS().") from error
    whole = _RObject(parsed.object, options.encoding or parsed.extra.encoding or "utf-8")
    objects = [(path.stem, whole)] if "data.frame" in whole.listed("class") else whole.members()
    frames = {name: value for name, value in objects if "data.frame" in value.listed("class")}
    frame = frames[choose_table(list(frames), options.sheet, "data frame")]
    names = pd.Index(frame.listed("names"))
    for repeated in names[names.duplicated()]:
        raise DataError(f"More than one column is called {repeated!r}. Rename them in R.")
    return frame_of(list(_columns(frame, "", options.missing - USUAL_MISSING)))


def _columns(frame: _RObject, prefix: str, markers: frozenset[str]) -> Iterator[tuple[str, Any]]:
    for own_name, column in frame.members():
        name = prefix + own_name
        if "data.frame" in column.listed("class"):
            yield from _columns(column, f"{name}.", markers)
        elif len(shape := column.listed("dim")) == 2 and shape[1] > 1:
            values = column.values()
            for k in range(shape[1]):
                yield f"{name}.{k + 1}", values[k * shape[0] :][: shape[0]].reset_index(drop=True)
        else:
            yield name, _vector(name, column, markers)


def _vector(name: str, column: _RObject, markers: frozenset[str]) -> "pd.Series[Any]":
    classes, zone = column.listed("class"), next(iter(column.listed("tzone")), "") or "UTC"
    if "factor" in classes:
        return _factor(name, column)
    if "POSIXlt" in classes:
        at = {unit: part.values().astype("float64") for unit, part in column.members()[:6]}
        day = {"year": at["year"] + 1900, "month": at["mon"] + 1, "day": at["mday"]}
        clock = pd.to_timedelta(3600 * at["hour"] + 60 * at["min"] + at["sec"], unit="s")
        is_summer = dict(column.members())["isdst"].values().to_numpy("int64", na_value=0) > 0
        local = pd.to_datetime(pd.DataFrame(day)) + clock
        return pd.Series(local.dt.tz_localize(zone, ambiguous=is_summer))
    values = column.values()
    if "Date" in classes:
        return pd.to_datetime(values.astype("float64"), unit="D")
    if "POSIXct" in classes:
        return pd.to_datetime(values.astype("float64"), unit="s", utc=True).dt.tz_convert(zone)
    # The rest is what haven keeps of an SPSS or Stata column.
    if codes := column.listed("na_values"):
        values = values.mask(values.isin(codes))
    if ends := column.listed("na_range"):
        values = values.mask(values.between(*ends).fillna(False))
    if not (labels := column.attribute("labels")):
        return values
    by_code = dict(zip(labels.values().tolist(), labels.listed("names"), strict=False))
    return with_labels(name, without_markers(values, markers), by_code)


def _factor(name: str, column: _RObject) -> "pd.Series[Any]":
    # addNA() makes a level of the missing values, and R then keeps those rows.
    levels = ["<NA>" if pd.isna(level) else level for level in column.listed("levels")]
    codes = column.values().fillna(0).to_numpy("int64") - 1
    is_ordered = "ordered" in column.listed("class")
    factor = pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels), is_ordered))
    if not (contrasts := column.attribute("contrasts")):
        return factor
    if contrasts.type not in ("INT", "REAL"):
        return declare(name, factor, contrasts="".join(contrasts.values()))
    rows = np.reshape(contrasts.values().tolist(), (len(levels), -1), order="F").tolist()
    names = (contrasts.listed("dimnames") or [[]])[-1] or None
    return declare(name, factor, contrasts={"data": rows, "index": levels, "columns": names})
