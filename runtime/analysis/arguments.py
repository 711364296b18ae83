"""Reads and checks the kinds of argument that several analyses and plots take."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from lmer2stan.grammar import DataError, OptionError, suggest

from ..data.design.labels import listed

Names = str | Iterable[str] | None


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def check_choice(option: str, given: object, known: Sequence[str]) -> None:
    if not isinstance(given, str) or given not in known:
        raise OptionError(
            f"{option} cannot be {given!r}.{suggest(str(given), known)} "
            f"Choose from {listed([repr(name) for name in known], 20) or 'none: there are none'}."
        )


def by_label(option: str, given: Any, rows: pd.Index) -> Any:
    """A Series is put in the order of the rows by its labels, and never taken by position."""
    if not isinstance(given, pd.Series) or given.index.equals(rows):
        return given
    if not (given.index.is_unique and rows.is_unique and rows.isin(given.index).all()):
        raise DataError(
            f"The index of the Series given as {option} does not match the data's rows one by one. "
            "Give it the data's index, or pass its to_numpy() to go by position."
        )
    return given.reindex(rows)
