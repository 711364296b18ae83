"""The caller's data, in whatever form, as named columns."""

import sys
from collections.abc import Iterable
from typing import Any

import pandas as pd

from lmer2stan.grammar import DataError

from ...support.arrays import Indices

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class Table:
    def __init__(self, data: object) -> None:
        self.frame = _as_frame(data)
        self.names = [str(name) for name in self.frame.columns]
        self.n_rows = len(self.frame)
        self.index = self.frame.index

    def column(self, name: str) -> "pd.Series[Any]":
        if self.names.count(name) > 1:
            raise DataError(f"The data have more than one column called {name!r}. Rename them.")
        return self.frame.iloc[:, self.names.index(name)]

    def select(self, names: Iterable[str], rows: Indices | None = None) -> pd.DataFrame:
        """These columns at these rows, or at all. Later changes to the data do not reach them."""
        columns = {name: self.column(name).reset_index(drop=True) for name in names}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(self.n_rows), copy=not _COPIES_ON_WRITE)
        return frame if rows is None else frame.take(rows).reset_index(drop=True)


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    library = type(data).__module__.partition(".")[0]
    try:
        # Arrow types keep long integer ids exact where a missing value would make them floats.
        if library == "polars":
            polars = sys.modules["polars"]
            # Unlike an Enum's, a Categorical's order is an accident of what polars saw first.
            eager = data.lazy().cast({polars.Categorical: polars.String}).collect()
            return pd.DataFrame(eager.to_pandas(use_pyarrow_extension_array=True))
        if library == "pyarrow":
            return pd.DataFrame(data.to_pandas(types_mapper=pd.ArrowDtype))
        return pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data)
    except ImportError as error:
        raise DataError(f"Reading {library} data needs pyarrow: pip install pyarrow.") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise DataError(
            f"The data, of type {type(data).__name__}, do not make a table: {error}. "
            "Give a data frame, or a dict of equally long columns."
        ) from error
