"""Weights and offsets given beside the formula: a column, an expression or an array."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmer2stan.grammar import DataError, parse_expression, quote_name
from lmer2stan.transpiler import check_expression

from .coding import RowOption
from .evaluator import Evaluator
from .table import Table
from .values import Numbers

ByRow = str | ArrayLike | None


def describe_option(given: ByRow, table: Table) -> RowOption | None:
    if not isinstance(given, str):
        return None if given is None else RowOption(None)
    return RowOption(quote_name(given) if given in table.names else given)


def evaluate_option(name: str, given: ByRow, evaluator: Evaluator) -> Numbers | None:
    option = describe_option(given, evaluator.table)
    if option is None:
        return None
    if option.expression is None:
        return _from_array(name, given, evaluator.table)
    expression = parse_expression(option.expression)
    check_expression(expression)
    return evaluator.numbers_by_row(expression)


def _from_array(name: str, given: ByRow, table: Table) -> Numbers:
    try:
        if isinstance(given, pd.Series):
            if len(given) == table.n_rows and not given.index.equals(table.index):
                raise DataError(
                    f"The Series given as {name} has other labels than the data's rows, or another "
                    "order. Align it with reindex(), or pass its to_numpy() to go by position."
                )
            given = given.to_numpy(dtype=float, na_value=np.nan)
        values = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be a column's name, an expression or numbers.") from error
    if values.shape != (table.n_rows,):
        raise DataError(
            f"The {name} must be one number for each of the {table.n_rows:,} rows, "
            f"not an array of shape {values.shape}."
        )
    return Numbers(values)
