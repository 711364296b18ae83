"""Files whose columns have types of their own: Parquet, SPSS and Stata."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...support.extras import require
from .declared import frame_of, with_labels, without_markers
from .options import USUAL_MISSING, ReadOptions


def read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    parquet = require("pyarrow.parquet", "parquet")
    with path.open("rb") as file:
        table = parquet.ParquetFile(file).read()
    # Integers with gaps would become floats, which merge long identifiers.
    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame_of([(str(name), _native(cells)) for name, cells in frame.items()])


def read_spss(path: Path, options: ReadOptions) -> pd.DataFrame:
    return _read_labelled(require("pyreadstat", "spss").read_sav, path, options)


def read_stata(path: Path, options: ReadOptions) -> pd.DataFrame:
    return _read_labelled(require("pyreadstat", "stata").read_dta, path, options)


def _read_labelled(read: Any, path: Path, options: ReadOptions) -> pd.DataFrame:
    frame, description = read(str(path), encoding=options.encoding)
    columns = []
    for name, cells in frame.items():
        # Neither program has a missing text other than the empty one.
        column = without_markers(_native(cells), options.missing - USUAL_MISSING | {""})
        labels = description.variable_value_labels.get(name, {})
        is_nominal = description.variable_measure.get(name) == "nominal"
        columns.append((name, with_labels(name, column, labels, is_nominal)))
    return frame_of(columns)


def _native(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Give a column of Python objects its type, or it would pass for text."""
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if kind in ("date", "datetime"):
        return pd.to_datetime(column)
    if kind in ("decimal", "floating", "mixed-integer-float"):
        return column.astype("float64")
    if kind in ("integer", "boolean"):
        return pd.Series(pd.array(column.where(column.notna(), None).tolist()))
    return column
