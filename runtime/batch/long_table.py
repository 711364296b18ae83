"""The results of a batch as one long table, and what its reader must be told."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ..data.design.table import Table
from ..support.estimates import Estimates
from .subsets import Subset
from .tasks import SUMMARY_COLUMNS, TaskResult

_DETAILS = ("rows", "divergences", "seed", "notes")
_MOST_NOTICES = 10


@dataclass(slots=True)
class TableEntry:
    formula: str
    subset: Subset
    seed: int
    shared_notes: tuple[str, ...] = ()  # These are about the data as a whole.
    fingerprint: str = ""
    result: TaskResult = field(default_factory=TaskResult)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.shared_notes, *self.result.notes)

    def __str__(self) -> str:
        return f"{self.formula} at {self.subset}" if self.subset.labels else self.formula


def refuse_taken_names(by: Sequence[str], details: bool) -> None:
    taken = {"formula", "parameter", *SUMMARY_COLUMNS, "ok", "error"}
    for name in by:
        if name in taken or (details and name in _DETAILS):
            raise OptionError(
                f"The results have a column {name!r} of their own. Rename the data's."
            )


def long_table(
    entries: Sequence[TableEntry], data: Table, by: Sequence[str], details: bool
) -> Estimates:
    results = [entry.result for entry in entries]
    # A failed fit has one row, with no parameter.
    owner = np.repeat(np.arange(len(results)), [len(r.parameters) or 1 for r in results])
    nothing = np.full((1, len(SUMMARY_COLUMNS)), np.nan)
    summary = np.vstack([r.summary if r.parameters else nothing for r in results])
    first_rows = np.array([entry.subset.rows[0] for entry in entries])[owner]

    def by_fit(values: list[Any], dtype: str) -> object:
        return pd.Series(values, dtype=dtype).array.take(owner)

    text = "str" if pd.Series([""]).dtype != object else "object"  # pandas 3 has a type for text.
    columns = {
        "formula": by_fit([entry.formula for entry in entries], text),
        **{name: data.column(name).array.take(first_rows) for name in by},
        "parameter": pd.Series([p for r in results for p in r.parameters or [None]], dtype=text),
        **dict(zip(SUMMARY_COLUMNS, summary.T, strict=True)),
        "ok": by_fit([r.ok for r in results], "bool"),
        "error": by_fit([r.error for r in results], text),
    }
    if details:
        columns |= {
            "rows": by_fit([r.rows for r in results], "Int64"),
            "divergences": by_fit([r.divergences for r in results], "Int64"),
            "seed": by_fit([entry.seed for entry in entries], "int64"),
            "notes": by_fit([" ".join(entry.notes) or None for entry in entries], text),
        }
    return Estimates(columns).noting(*_notices(entries))


def _notices(entries: Sequence[TableEntry]) -> tuple[str, ...]:
    """Give each notice once, with the fits that it concerns. Failures come first."""
    unsound = "The sampling failed its checks, so ok is False. Do not rely on the numbers."
    concerned: dict[str, list[TableEntry]] = defaultdict(list)
    for entry in entries:
        if entry.result.error is None and not entry.result.ok:
            concerned[unsound].append(entry)
    for entry in entries:
        if entry.result.error is not None:
            concerned[f"Not fitted. {entry.result.error}"].append(entry)
    for entry in entries:
        for note in entry.notes:
            concerned[note].append(entry)

    def scope(some: list[TableEntry]) -> str:
        if len(some) == 1:
            return str(some[0])
        if len(some) == len(entries):
            return "All fits"
        return f"{len(some):,} of {len(entries):,} fits, such as {some[0]}"

    lines = [f"{scope(some)}: {text}" for text, some in concerned.items()]
    if (rest := len(lines) - _MOST_NOTICES) > 1:
        where = "the column error and, with the details option, in notes"
        lines[_MOST_NOTICES:] = [f"There are {rest:,} more notices, in {where}."]
    return tuple(lines)
