"""The columns of the data that a model's predictors are made from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError, names_in, parse_expression, suggest
from lmer2stan.transpiler import Variable

from ...data.design.coding import FactorCoding
from ...data.design.columns import read_column
from ...data.design.design import Design
from ...data.design.labels import listed
from ...data.design.values import Factor
from ...support.arrays import Indices
from ..arguments import Names, as_list


@dataclass(frozen=True, eq=False)
class Covariate:
    data: "pd.Series[Any]"
    firsts: Indices  # These are the first rows with each distinct value, in the values' order.
    codes: Indices  # This gives each row's position among the distinct values.
    is_factor: bool  # Numbers with two values count as a factor, as they do in emmeans.

    @property
    def levels(self) -> "pd.Series[Any]":
        return self.data.iloc[self.firsts]


def covariates(design: Design) -> dict[str, Covariate]:
    most_levels, found = _most_levels(design), {}
    for name in covariate_names(design):
        vector = read_column(name, design.frame[name])
        order: Any = vector.codes if isinstance(vector, Factor) else vector.values
        _, firsts, codes = np.unique(order, return_index=True, return_inverse=True)
        # Times that as.numeric() or as.Date() converts are numbers to the model.
        has_levels = isinstance(vector, Factor) and not vector.objection
        is_factor = has_levels or len(firsts) <= most_levels.get(name, 2)
        found[name] = Covariate(design.frame[name], firsts, codes, is_factor)
    return found


def covariate_names(design: Design) -> list[str]:
    return columns_of(design, [*design.formula.regressors, *offset_variables(design)])


def offset_variables(design: Design) -> list[Variable]:
    option = design.coding.offset
    offsets = [variable for part in design.formula.fixed_parts for variable in part.offsets]
    if option is not None and option.expression is not None:
        offsets.append(Variable.of(parse_expression(option.expression)))
    return offsets


def columns_of(design: Design, variables: Iterable[Variable]) -> list[str]:
    names = dict.fromkeys(name for variable in variables for name in names_in(variable.expression))
    return [name for name in names if name in design.coding.columns]


def column_names(design: Design, given: Names) -> list[str]:
    """A predictor may also be called as in the formula: `factor(period)` is `period`."""
    known, variables = covariate_names(design), design.formula.predictors
    columns = {variable.name: columns_of(design, [variable]) for variable in variables}
    spellings = {name: own[0] for name, own in columns.items() if len(own) == 1 and own[0] in known}
    spellings |= {name: name for name in known}
    names = [] if given is None else as_list(given)
    for name in names:
        if not isinstance(name, str) or name not in spellings:
            is_group = any(block.group == name for block in design.random)
            for_groups = " For single groups, use predict() or coef()."
            raise OptionError(
                f"{name!r} is not among the model's predictors: {listed(known, 20) or 'none'}."
                f"{for_groups if is_group else suggest(str(name), known)}"
            )
    return [spellings[name] for name in names]


def _most_levels(design: Design) -> dict[str, int]:
    """Numbers with no more values than the factor made of them has levels are its labels."""
    variables = {variable.name: variable for variable in design.formula.predictors}
    matrices = [design.coding.fixed, *(block.matrix for block in design.coding.random)]
    most: dict[str, int] = {}
    for part in (part for matrix in matrices for term in matrix.terms for part in term):
        if isinstance(part.coding, FactorCoding):
            for name in columns_of(design, [variables[part.variable]]):
                most[name] = max(most.get(name, 0), len(part.coding.levels))
    return most
