"""Factors whose levels exist only within those of others, as strains do within species."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...data.design.design import Design
from .covariates import Covariate, columns_of, offset_variables

_QUICK_ROWS = 1000  # Nearly all crossed factors show within so many rows that they are crossed.


def find_nesting(design: Design, columns: Mapping[str, Covariate]) -> dict[str, list[str]]:
    """Finds the fixed factors that each nested column is nested in.

    As in emmeans, either the data or the formula can say so.
    """
    fixed = columns_of(design, design.formula.fixed_variables)
    offsets = columns_of(design, offset_variables(design))
    factors = [name for name in columns if name in fixed and columns[name].is_factor]
    factors = [name for name in factors if len(columns[name].firsts) > 1]
    factors.sort(key=lambda name: len(columns[name].firsts))
    parents: dict[str, list[str]] = {}
    for position, name in enumerate(factors):
        own = columns[name]
        parents[name] = [other for other in factors[:position] if determines(own, columns[other])]
        parents[name] += _only_within(design, name, {other: columns[other] for other in factors})
    # Random slopes often use a numeric code of a fixed factor, which has one value in each level.
    for name in (name for name in columns if name not in fixed and name not in offsets):
        parents[name] = [f for f in factors if determines(columns[f], columns[name])][:1]
    return {name: list(dict.fromkeys(own)) for name, own in parents.items() if own}


def determines(column: Covariate, other: Covariate) -> bool:
    """Says whether each value of the column goes with just one value of the other."""
    usual = other.codes[column.firsts]
    parts = slice(_QUICK_ROWS), slice(None)
    return all(np.array_equal(usual[column.codes[rows]], other.codes[rows]) for rows in parts)


def _only_within(design: Design, name: str, factors: Mapping[str, Covariate]) -> list[str]:
    """Finds the factors that the formula nests this one in, as a/b does, if they lack a level.

    Where every level occurs in every nest, crossing the factors gives the same cells.
    """
    variables = {variable.name: variable for variable in design.formula.fixed_variables}
    terms = [
        columns_of(design, [variables[part.variable] for part in term])
        for term in design.coding.fixed.terms
    ]
    outer = [
        other
        for other in factors
        if all(other in term for term in terms if name in term)
        and any(other in term for term in terms if name not in term)
    ]
    if not outer or any(determines(factors[other], factors[name]) for other in outer):
        return []
    present = pd.DataFrame({f: factors[f].codes for f in (*outer, name)}).drop_duplicates()
    n_cells = len(present[outer].drop_duplicates()) * len(factors[name].firsts)
    return outer if len(present) < n_cells else []
