"""Where a simulated response goes in the data, so that the formula reads it back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import (
    Call,
    DataError,
    FormulaError,
    Name,
    Node,
    deparse,
    names_in,
    quote_name,
    without_parentheses,
)
from lmer2stan.transpiler import Family, Support, match_arguments, read_formula

from ...data.design.design import Design
from ...data.design.evaluator import Evaluator
from ...data.design.labels import label_of, row_name
from ...data.design.order import category_scores
from ...data.design.replay import parts_of_trials
from ...data.design.response import MAX_CATEGORIES, MAX_COUNT, response_variables
from ...data.design.table import Table
from ...support.arrays import Floats, Indices
from ..prediction.left_side import evaluator_on, invert

_FACTOR_MAKERS = ("factor", "ordered", "as.factor", "as.ordered")


class ResponseColumns:
    """The first column that the left side names is the one drawn. Any others are given."""

    def __init__(self, formula: str, data: object, family: Family) -> None:
        self._table, self._family = Table(data), family
        self._formula = read_formula(formula, self._table.names)
        self._parts = [part.expression for part in response_variables(self._formula, family)]
        self._left = self._formula.response.expression
        self._column, *self._others = names_in(self._left)
        if censoring := self._formula.additions.censoring:
            raise FormulaError(
                "The model does not say how rows come to be censored. Simulate without cens(), "
                "and censor the result as the study would.",
                censoring.expression.span,
            )
        for variable in (*self._formula.predictors, *self._formula.additions.variables):
            if self._column in names_in(variable.expression):
                reason = f"{self._column} is to be drawn, so it cannot be used here too."
                raise FormulaError(reason, variable.expression.span)
        for name in self._others:
            if name not in self._table.names:
                raise DataError(
                    f"The data have no column {name!r}. Of {deparse(self._left)}, only "
                    f"{self._column} is drawn.{self._hint_on_trials()}"
                )

    def _hint_on_trials(self) -> str:
        hint = " Give the trials as a column n, and write cbind(k, n - k)."
        return hint if len(self._parts) > 1 else ""

    def stand_in(self) -> tuple[str, pd.DataFrame]:
        """Returns a formula and data with the same design, and a response that is valid."""
        n_rows = self._table.n_rows
        if self._formula.has_trials:
            if len(parts_of_trials(self._formula)) == 1:
                return self._formula.text, self._with(
                    {self._column: self._bounded(np.zeros(n_rows))}
                )
            if self._column not in self._table.names:
                reason = f"Without {self._column!r} the data do not say how many trials there are."
                raise DataError(reason + self._hint_on_trials())
            return self._formula.text, self._with({})
        if not self._family.support.has_mean:
            if self._column not in self._table.names:
                raise DataError(f"Give {self._column!r} as a column that holds every category.")
            return self._formula.text, self._with({})
        is_ordinal = self._family.has_thresholds
        values = np.arange(n_rows) % MAX_CATEGORIES if is_ordinal else np.ones(n_rows)
        values = values / 2 if self._family.support is Support.PROPORTION else values
        # Naming the other columns keeps them out of a dot, and drops the rows that lack them.
        left = " + 0 * ".join(map(quote_name, [self._column, *self._others]))
        text, span = self._formula.text, self._left.span
        text = f"{text[: span.start]}{left}{text[span.end :]}"
        return text, self._with({self._column: self._bounded(values)})

    def _bounded(self, values: Any) -> Any:
        added, evaluate = self._formula.additions, evaluator_on(self._table, np.arange(len(values)))
        values = np.fmax(values, evaluate(added.lower.expression)) if added.lower else values
        return np.fmin(values, evaluate(added.upper.expression)) if added.upper else values

    def filled(
        self, design: Design, drawn: Floats, categories: Sequence[str] | None
    ) -> pd.DataFrame:
        """Returns the data with the drawn response, which is missing in the dropped rows."""
        if categories is not None:
            return self._with({self._column: self._ordered(design.rows, drawn, categories)})
        if not self._formula.has_trials:
            if design.trials is not None:
                drawn = drawn / np.maximum(design.trials, 1)
            return self._with({self._column: self._undone(design.rows, drawn)})
        if design.coding.weights is not None:
            raise DataError("Weights multiply the counts in cbind(). Put them into the trials.")
        assert design.trials is not None
        drawn_parts = self._parts[: len(parts_of_trials(self._formula))]
        counts = zip(drawn_parts, (drawn, design.trials - drawn), strict=False)
        return self._with({self._plain(part): self._padded(design.rows, x) for part, x in counts})

    def _undone(self, rows: Indices, drawn: Floats) -> Any:
        inverse = invert(self._left, self._column, evaluator_on(self._table, rows))
        if inverse is None:
            raise self._cannot_undo(self._left)
        values = inverse(drawn)
        if self._family.support in (Support.COUNT, Support.SUCCESSES):
            values = np.where(np.abs(values - np.rint(values)) < 1e-9, np.rint(values), values)
        column = self._padded(rows, values)
        table = Table(self._with({self._column: column}))
        back = Evaluator(table, table.names).numbers_by_row(self._left).values[rows]
        is_same = np.isclose(back, drawn, rtol=1e-6, atol=1e-6 * np.abs(drawn).mean())
        if (is_bad := ~(is_same & np.isfinite(values))).any():
            raise DataError(
                f"{deparse(self._left)} was drawn as {drawn[is_bad.argmax()]:.6g} in "
                f"{row_name(rows[is_bad.argmax()])}, which no finite {self._column} gives. Check "
                "that the parameters are on the scale of the left side and the link."
            )
        return column

    def _ordered(self, rows: Indices, drawn: Floats, categories: Sequence[str]) -> Any:
        left = self._left
        if isinstance(left, Call) and left.function in _FACTOR_MAKERS:
            arguments, _ = match_arguments(left)
            left = left if "labels" in arguments else arguments["x"]
        self._plain(left)
        scores = category_scores(categories)
        if [label_of(score) for score in scores] == list(categories):
            return self._padded(rows, drawn)
        codes = np.full(self._table.n_rows, -1)
        codes[rows] = np.searchsorted(scores, drawn)
        return pd.Categorical.from_codes(
            codes, pd.Index(categories), ordered=self._family.has_thresholds
        )

    def _plain(self, node: Node) -> str:
        if isinstance(inner := without_parentheses(node), Name):
            return inner.name
        raise self._cannot_undo(node)

    def _cannot_undo(self, node: Node) -> FormulaError:
        reason = "This cannot be undone to give a column's values. Put a plain column here."
        return FormulaError(reason, node.span)

    def _padded(self, rows: Indices, values: Floats) -> Any:
        column = np.full(self._table.n_rows, np.nan)
        column[rows] = values
        is_discrete = self._family.support.is_discrete
        is_whole = is_discrete and ((np.rint(column) == column) & (abs(column) <= MAX_COUNT)).all()
        return column.astype(np.int64) if is_whole else column

    def _with(self, columns: dict[str, Any]) -> pd.DataFrame:
        frame = self._table.select(self._table.names)
        for name, values in columns.items():
            frame[name] = values
        return frame.set_axis(self._table.index)
