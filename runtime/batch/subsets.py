"""The subsets that `by` makes, and one design for all of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, Error, suggest

from ..data.design.columns import read_column
from ..data.design.design import Design
from ..data.design.evaluator import Evaluator
from ..data.design.labels import row_name
from ..data.design.options import evaluate_option
from ..data.design.table import Table
from ..data.design.values import as_factor
from ..fitting.problem.degenerate import refuse_degenerate
from ..support.arrays import Indices

# A designer takes a formula, data and the model options.
Designer = Callable[..., Design]
_ROW = re.compile(r"row (\d+) \(counting from 1\)")


@dataclass(frozen=True)
class Subset:
    labels: tuple[tuple[str, str | None], ...]  # Each column of `by` has its value, as text.
    rows: Indices

    def __str__(self) -> str:
        return ", ".join(f"{name} = {'NA' if x is None else x}" for name, x in self.labels)


def split(table: Table, by: Sequence[str]) -> list[Subset]:
    """The subsets follow the order of the levels. A missing value makes one too, the last."""
    if table.n_rows == 0:
        raise DataError("The data have no rows.")
    if not by:
        return [Subset((), np.arange(table.n_rows))]
    for name in by:
        if name not in table.names:
            raise DataError(f"There is no column {name!r} to split by.{suggest(name, table.names)}")
    factors = [as_factor(read_column(name, table.column(name))) for name in by]
    labels = [(*factor.levels, None) for factor in factors]
    codes = np.array([np.where(f.missing(), len(f.levels), f.codes) for f in factors])
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1
    return [
        Subset(tuple((name, labels[k][codes[k, rows[0]]]) for k, name in enumerate(by)), rows)
        for rows in np.split(order, starts)
    ]


class SharedDesign:
    """Levels, contrasts and bases learnt once, from every subset whose values are usable."""

    def __init__(
        self,
        designer: Designer,
        formula: str,
        table: Table,
        model: Mapping[str, Any],
        subsets: Sequence[Subset],
    ) -> None:
        self._refusals: dict[object, Error] = {}
        used = np.arange(table.n_rows)
        try:
            whole = designer(formula, table.frame, **model)
            refuse_degenerate(whole)
        except DataError:
            if len(subsets) == 1:
                raise
            # One bad value, such as an infinity, must cost only its own subset.
            build = _on_rows(designer, formula, table, model)
            for subset in subsets:
                try:
                    build(subset.rows)
                except Error as error:
                    self._refusals[subset.labels] = _renumbered(error, subset.rows)
            usable = [subset.rows for subset in subsets if subset.labels not in self._refusals]
            if len(usable) in (0, len(subsets)):
                raise
            used = np.sort(np.concatenate(usable))
            whole = build(used)
        self.notes = whole.notes
        self._places = np.full(table.n_rows, -1)
        self._places[used[whole.rows]] = np.arange(len(whole.response))
        # Only predictions need these, and they would carry other subsets' labels into each task.
        no_columns = pd.DataFrame(index=pd.RangeIndex(len(whole.response)))
        coding = replace(whole.coding, learned={})
        self.whole = replace(whole, frame=no_columns, coding=coding, notes=())

    def of(self, subset: Subset) -> Design:
        if subset.labels in self._refusals:
            raise self._refusals[subset.labels]
        places = self._places[subset.rows]
        if (places < 0).all():
            raise DataError("No rows are left: each has a missing value or a weight of 0.")
        return self.whole.subset(places[places >= 0])


def _on_rows(
    designer: Designer, formula: str, table: Table, model: Mapping[str, Any]
) -> Callable[[Indices], Design]:
    evaluator = Evaluator(table, table.names)
    arrays = {
        name: numbers.values
        for name in ("weights", "offset")
        if not isinstance(model.get(name), str)
        and (numbers := evaluate_option(name, model.get(name), evaluator)) is not None
    }

    def build(rows: Indices) -> Design:
        options = {**model, **{name: values[rows] for name, values in arrays.items()}}
        design = designer(formula, table.frame.take(rows), **options)
        refuse_degenerate(design)
        return design

    return build


def _renumbered(error: Error, rows: Indices) -> Error:
    """Users count rows in their whole table."""
    return DataError(_ROW.sub(lambda found: row_name(rows[int(found[1]) - 1]), str(error)))
