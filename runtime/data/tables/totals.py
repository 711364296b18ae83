"""Rows of totals and subtotals, which would pass for observations with a huge response."""

import re

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError

_WORD = re.compile(r"(?i)\b((sub-?)?totals?|sum|\w*summe|\w*ergebnis|gesamt|mean|average)\b")
_FEWEST_SUMMANDS = 10
_MOST_SUSPECTS = 20
_LABEL_COLUMNS = 50  # A total is labelled near the left edge.


@np.errstate(all="ignore")
def refuse_totals(frame: pd.DataFrame) -> None:
    """Suspects are the last row, a column's gaps, and rows called Total or the like."""
    suspects = [(np.arange(len(frame))[-1:], False)]
    for _, column in frame.iloc[:, :_LABEL_COLUMNS].items():
        suspects.append((np.flatnonzero(column.isna())[:_MOST_SUSPECTS], False))
        if column.dtype.kind == "O":
            words = [label for label in column.unique().tolist() if _WORD.search(str(label))]
            suspects.append((np.flatnonzero(column.isin(words))[:_MOST_SUSPECTS], True))
    # Each suspect is compared with the rows since the previous one of its kind.
    runs = [
        (kind, start, row, is_named)
        for kind, (rows, is_named) in enumerate(suspects)
        for start, row in zip([0, *(rows + 1)], rows, strict=False)
        if row - start > 1
    ]
    kinds, starts, rows, flags = np.array(runs, dtype=np.intp).reshape(-1, 4).T
    named, size = flags > 0, np.bincount(kinds)[kinds]
    findings, is_denied = [], np.zeros(len(rows), dtype=bool)
    for name, column in frame.select_dtypes("number").items():
        values = column.to_numpy(dtype=float, na_value=np.nan)
        finite = np.where(np.isfinite(values), values, 0)
        running = (np.append(0, part.cumsum()) for part in (finite, ~np.isnan(values), values > 0))
        sums, counts, positive = (total[rows] - total[starts] for total in running)
        is_sum = np.isclose(values[rows], sums, rtol=1e-6)
        # A lone row without such a name is an observation if any of its numbers is no sum.
        is_denied |= ~is_sum & ~np.isnan(values[rows]) & (size == 1) & ~named
        # Centred columns and rare counts add up by chance, and a group's constant is its mean.
        for run in np.flatnonzero(is_sum):
            is_sum[run] = values[rows[run]] > max(finite[starts[run] : rows[run]].max(), 0)
        is_sum &= named | (np.bincount(kinds, positive)[kinds] >= _FEWEST_SUMMANDS)
        is_mean = np.abs(values[rows] - sums / counts) < 0.005 * finite.std()
        found = is_sum | (is_mean & named & (values[rows] != values[rows - 1]))
        is_usual = np.bincount(kinds, found)[kinds] > 0.8 * size
        findings += [(name, run) for run in np.flatnonzero(found & is_usual)]
    for name, run in findings:
        if not is_denied[run]:
            raise DataError(
                f"Row {rows[run] + 1} holds totals or means: in column {name!r} it sums up the "
                "rows above. Delete such rows or, if they are observations, reorder the rows."
            )
