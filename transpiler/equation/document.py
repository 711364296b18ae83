"""The whole equation: the response, the groups, and perhaps the priors."""

import textwrap
from collections.abc import Mapping
from itertools import groupby

from ..model import Model
from ..notation import Grid, Line, Math, Script, Text, as_latex, as_mathml
from .composition import Composition, composition_without_data
from .groups import GroupLines
from .hierarchy import Hierarchy, find_hierarchy
from .response import response_lines
from .symbols import at_level, fixed_symbol, folded, index, symbol, total

_PRIOR_WIDTH = 70
_WITHOUT_DATA = "Without data, each predictor is shown as one column that varies by row."


class Equation(str):
    """LaTeX for display math. A notebook shows it typeset."""

    mathml: str

    def _repr_latex_(self) -> str:
        return f"$$\n{self}\n$$"


def write_equation(
    model: Model, composition: Composition | None, priors: Mapping[str, str] | None = None
) -> Equation:
    """Without data there is no `composition`. `priors` describes each parameter's, if wanted."""
    known = composition or composition_without_data(model.outline)
    hierarchy = find_hierarchy(model, known)
    distributions = hierarchy.distributions
    groups = [
        GroupLines(own, sum(other.level == own.level for other in distributions[:position]))
        for position, own in enumerate(distributions)
    ]
    lines = response_lines(model, known, hierarchy)
    lines += [line for group in groups for line in group.lines()]
    lines += _sums(hierarchy)
    if priors is not None:
        lines += _prior_lines(_symbols(model, hierarchy, groups), priors)
    if composition is None and any(coefficient.column for coefficient in hierarchy.coefficients):
        lines.append(((), Text(_WITHOUT_DATA)))
    equation = Equation(as_latex(lines))
    equation.mathml = as_mathml(lines)
    return equation


def _sums(hierarchy: Hierarchy) -> list[Line]:
    """Says what a coefficient with two indices is."""
    return [
        (symbol(c, [index(x) for x in c.levels]), ("=", total([at_level(c, x) for x in c.levels])))
        for c in hierarchy.coefficients
        if len(c.levels) > 1
    ]


def _symbols(model: Model, hierarchy: Hierarchy, groups: list[GroupLines]) -> dict[str, Math]:
    symbols: dict[str, Math] = {own.name: own.symbol for own in model.family.auxiliary}
    symbols |= {q.name: Script("τ", str(k)) for k, q in enumerate(model.thresholds, 1)}
    for coefficient in hierarchy.coefficients:
        if coefficient.position is not None:
            symbols[model.coefficients[coefficient.position].name] = fixed_symbol(coefficient)
    for group in groups:
        symbols |= group.symbols()
    return symbols


def _prior_lines(symbols: Mapping[str, Math], priors: Mapping[str, str]) -> list[Line]:
    lines: list[Line] = []
    for prior, names in groupby(priors, priors.__getitem__):
        rows = tuple((Text(row),) for row in textwrap.wrap(prior, _PRIOR_WIDTH))
        words = rows[0] if len(rows) == 1 else Grid(rows, is_matrix=False)
        lines.append((folded([symbols[name] for name in names], ","), ("~", words)))
    return lines
