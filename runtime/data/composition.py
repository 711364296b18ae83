"""Finds what an equation needs: what each column is made of, and where in the data it varies."""

from itertools import permutations

from lmer2stan.transpiler import Column, Composition, Regressor

from ..support.arrays import Floats, Indices, lies_within
from .design.coding import FactorCoding, MatrixCoding, Part, RowOption
from .design.design import Design
from .design.evaluator import Evaluator
from .design.matrices import column_names, first_fastest
from .design.table import Table
from .design.values import Factor


def find_composition(design: Design) -> Composition:
    coding = design.coding
    groups = {block.group: block.index for block in design.random}

    def constant_in(values: Indices | Floats) -> frozenset[str]:
        return frozenset(group for group, index in groups.items() if lies_within(index, values))

    evaluator = Evaluator(Table(design.frame), coding.columns, coding.learned)
    places = {}
    for variable in design.formula.regressors:
        value = evaluator.by_row(variable.expression)
        places[variable.name] = constant_in(
            value.codes if isinstance(value, Factor) else value.values
        )
    within = {group: constant_in(index) for group, index in groups.items()}
    return Composition(
        fixed=_columns(coding.fixed, places),
        random=tuple(_columns(block.matrix, places) for block in coding.random),
        nested=frozenset((a, b) for a, b in permutations(groups, 2) if a in within[b]),
        offset=_option_text("offset", coding.offset),
        weights=_option_text("weights", coding.weights),
    )


def _columns(matrix: MatrixCoding, places: dict[str, frozenset[str]]) -> tuple[Column, ...]:
    columns: list[Column] = []
    for parts in matrix.terms:
        columns += first_fastest([_regressors(part, places[part.variable]) for part in parts])
    return tuple(matrix.without_omitted(columns))


def _regressors(part: Part, constant_in: frozenset[str]) -> list[Regressor]:
    is_contrast = (
        isinstance(part.coding, FactorCoding)
        and not part.every_level
        and part.coding.contrast != "contr.treatment"
    )
    return [
        Regressor(part.variable, name.removeprefix(part.variable), is_contrast, constant_in)
        for name in column_names(MatrixCoding(((part,),)))
    ]


def _option_text(name: str, option: RowOption | None) -> str | None:
    return None if option is None else option.expression or name
