"""The forms that the commands' results take."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..grammar import OptionError
from ..transpiler import wrapped

if TYPE_CHECKING:
    import pandas as pd

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")  # A spreadsheet would run such a cell.


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(wrapped(note), file=sys.stderr)


def try_to_write(write: Callable[[str], None], path: str | None) -> str | None:
    """Return why the file could not be written, so that the other results are still delivered.

    Files come before the printing, which a reader such as head may end.
    """
    try:
        if path is not None:
            write(path)
    except OptionError as error:
        return str(error)
    return None


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""

    def inert(cell: Any) -> Any:
        is_risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_STARTS_A_FORMULA)
        return f"'{cell}" if is_risky else cell

    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":  # Mapping would turn whole numbers with gaps into floats.
            safe.isetitem(position, table.iloc[:, position].astype(object).map(inert).to_numpy())
    # Only with this line end is a label quoted that holds a carriage return.
    text = safe.rename(columns=inert).to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r\n', lambda found: found[1] or "\n", text)


def as_text(table: pd.DataFrame) -> str:
    """A long table of summaries. Columns with nothing in them are left out."""
    styles = dict.fromkeys(("mean", "sd", "lower", "upper"), ".5g")
    styles |= {"ess_bulk": ".0f", "ess_tail": ".0f", "rhat": ".2f"}
    columns = []
    for name, column in table.dropna(axis="columns", how="all").items():
        cells = [str(name)]
        for value, is_missing in zip(column, column.isna(), strict=True):
            cell = "" if is_missing else format(value, styles.get(str(name), ""))
            cells.append(cell if cell.isprintable() else repr(cell)[1:-1])
        align = str.rjust if column.dtype.kind in "if" else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """JSON has no infinity, which R-hat is when chains do not move."""
    is_known = table.notna() & ~table.isin([math.inf, -math.inf])
    return table.astype(object).where(is_known, None).to_dict("records")


def as_json(content: object) -> str:
    return json.dumps(content, indent=2, allow_nan=False, default=str) + "\n"
