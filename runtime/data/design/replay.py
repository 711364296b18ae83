"""New data, coded exactly as the fitted data were."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmer2stan.grammar import (
    Call,
    Chain,
    DataError,
    Node,
    deparse,
    names_in,
    parse_expression,
    suggest,
    without_parentheses,
)
from lmer2stan.transpiler import Family, Formula, RandomTerm, Support, Variable

from ...maths.families.row_terms import RowTerms
from ...support.arrays import Floats
from .additions import TermReader
from .blocks import RandomBlock, index_groups, level_labels
from .coding import BlockCoding, Coding
from .evaluator import Evaluator
from .invocation import require_numbers
from .labels import row_name
from .matrices import as_frame, column_feeds, fill_matrix
from .options import ByRow, evaluate_option
from .response import whole_counts
from .rows import Rows
from .spellings import in_fitted_spelling
from .table import Table
from .values import Numbers, Value, recode


@dataclass(frozen=True, eq=False)
class Replay:
    """The design of new data, row for row. Trials and weights are None if the data lack them."""

    X: pd.DataFrame
    random: list[RandomBlock]
    offset: Floats | None
    trials: Floats | None
    weights: Floats | None
    other_offsets: Mapping[str, Floats]


class Replayer:
    def __init__(
        self, formula: Formula, family: Family, coding: Coding, fitted: pd.DataFrame, data: object
    ) -> None:
        self._formula, self._family, self._coding = formula, family, coding
        self._table = in_fitted_spelling(Table(data), fitted, coding.learned)
        self._rows = Rows(self._table.n_rows)
        # Only fitted columns are seen, so that a new column called pi or T changes nothing.
        self._evaluator = Evaluator(self._table, coding.columns, coding.learned)
        self._options = Evaluator(self._table, self._table.names)

    def replay(self, groups: bool, weights: ByRow, offset: ByRow) -> Replay:
        X = as_frame(self.fixed_matrix(), self._coding.fixed)
        blocks = self._coding.random if groups else ()
        random = [self._block(self._formula.random[block.position], block) for block in blocks]
        trials, row_weights = None, self._weights(weights)
        if self._family.support is Support.SUCCESSES:
            trials, row_weights = self._trials(row_weights), None
        other_offsets = {
            part.parameter: np.sum([self._offset_part(v.expression) for v in part.offsets], axis=0)
            for part in self._formula.submodels
            if part.offsets
        }
        return Replay(X, random, self._offset(offset), trials, row_weights, other_offsets)

    def terms(self, with_se: bool, trials: Floats | None) -> RowTerms:
        added, values = self._formula.additions, {}
        for variable in filter(None, [added.lower, added.upper, added.se if with_se else None]):
            self._require_columns(variable.expression)
            values[variable.name] = self._evaluator.spread(variable.expression)
            self._refuse_missing(variable.name, values[variable.name])
        reader = TermReader(added, values, self._family, trials, self._rows)
        return replace(reader.bounds(), se=reader.se() if with_se else None)

    def fixed_matrix(self) -> Floats:
        values = self._values(self._formula.fixed_variables)
        return fill_matrix(self._coding.fixed, values, len(self._rows))

    def _block(self, term: RandomTerm, coding: BlockCoding) -> RandomBlock:
        Z = fill_matrix(coding.matrix, self._values(term.variables), len(self._rows))
        index, cells = index_groups(term, self._values(term.grouping))
        codes = {cell: code for code, cell in enumerate(coding.cells)}
        index = recode(index, [codes.setdefault(cell, len(codes)) for cell in cells])
        unseen = level_labels(list(codes))[len(coding.cells) :]
        levels = level_labels(coding.cells)
        return RandomBlock(
            term,
            levels,
            index,
            as_frame(Z, coding.matrix),
            column_feeds(coding.matrix),
            coding.times,
            new_levels=unseen,
        )

    def _offset(self, given: ByRow) -> Floats | None:
        option = self._coding.offset
        nodes = [variable.expression for variable in self._formula.offsets]
        parts = []
        if (numbers := evaluate_option("offset", given, self._options)) is not None:
            self._refuse_gaps("The offset", numbers)
            parts.append(numbers.values)
        elif option is not None:
            if option.expression is None:
                raise DataError("The model's offset was an array, so new data need an offset too.")
            nodes.append(parse_expression(option.expression))
        parts += map(self._offset_part, nodes)
        return np.sum(parts, axis=0) if parts else None

    def _offset_part(self, node: Node) -> Floats:
        self._require_columns(node)
        numbers = self._evaluator.numbers_by_row(node)
        self._refuse_gaps(deparse(node), numbers)
        return numbers.values

    def _weights(self, given: ByRow) -> Floats | None:
        option = self._coding.weights
        if (numbers := evaluate_option("weights", given, self._options)) is not None:
            self._refuse_gaps("The weight", numbers)
        elif option is not None and option.expression is not None:
            numbers = self._if_available(parse_expression(option.expression))
        if numbers is None:
            return None
        self._rows.refuse(numbers.values < 0, "The weight", numbers.values, "It cannot be below 0.")
        return numbers.values

    def _trials(self, weights: Floats | None) -> Floats | None:
        if weights is None and self._coding.weights is not None:
            return None
        trials = np.ones(len(self._rows))
        if self._formula.has_trials:
            parts = [self._if_available(node) for node in parts_of_trials(self._formula)]
            if None in parts:
                return None
            trials = np.sum([part.values for part in parts if part is not None], axis=0)
        trials = trials if weights is None else trials * weights
        return whole_counts("The number of trials", trials, self._rows, "Trials are counts")

    def _values(self, variables: Iterable[Variable]) -> dict[str, Value]:
        values = {}
        for variable in variables:
            self._require_columns(variable.expression)
            values[variable.name] = self._evaluator.by_row(variable.expression)
            self._refuse_gaps(variable.name, values[variable.name])
        return values

    def _if_available(self, node: Node) -> Numbers | None:
        if self._absent_columns(node):
            return None
        numbers = require_numbers(self._evaluator.spread(node), node)
        return numbers if np.isfinite(numbers.values).all() else None

    def _absent_columns(self, node: Node) -> list[str]:
        needed = [name for name in names_in(node) if name in self._coding.columns]
        return [name for name in needed if name not in self._table.names]

    def _require_columns(self, node: Node) -> None:
        for name in self._absent_columns(node):
            unused = set(self._table.names) - set(self._coding.columns)
            raise DataError(f"The new data have no column {name!r}.{suggest(name, unused)}")

    def _refuse_gaps(self, name: str, value: Value) -> None:
        self._refuse_missing(name, value)
        self._rows.refuse_infinite(name, value)

    def _refuse_missing(self, name: str, value: Value) -> None:
        if (missing := value.missing()).any():
            raise DataError(
                f"{name} is missing, undefined or not a known level in "
                f"{row_name(missing.argmax())} of the new data."
            )


def parts_of_trials(formula: Formula) -> list[Node]:
    """What adds up to the trials. `cbind(k, n - k)` needs only n, so new data can do without k."""
    if formula.additions.trials:
        return [formula.additions.trials.expression]
    left = formula.response.expression
    assert isinstance(left, Call)
    successes, failures = (without_parentheses(argument.value) for argument in left.arguments)
    match failures:
        case Chain((total, subtracted), ("-",)) if subtracted == successes:
            return [total]
    return [successes, failures]
