"""Builds a Design from a formula and a table, step by step as lme4 does it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lmer2stan.grammar import DataError, OptionError
from lmer2stan.transpiler import (
    Family,
    Formula,
    Support,
    Variable,
    read_formula,
    refuse_unfit_additions,
)

from ...support.arrays import Floats
from ..tables.declared import declarations
from .additions import TermReader
from .blocks import RandomBlock, build_block, check_levels, index_groups, lme4_order
from .coding import BlockCoding, Coding, FactorCoding, MatrixCoding
from .contrasts import Contrasts
from .design import Design
from .evaluator import Evaluator
from .invocation import require_numbers
from .labels import counted, listed
from .matrices import as_frame, column_feeds, column_names, fill_matrix, term_width
from .options import ByRow, describe_option, evaluate_option
from .predictor_coder import PredictorCoder
from .rank import dependent_within
from .response import failures_of, read_response, response_variables
from .rows import Rows, complete_rows
from .spellings import spellings_of_groups
from .table import Table
from .values import Numbers, Value


def build_design(
    formula: str,
    data: object,
    *,
    family: Family,
    weights: ByRow = None,
    offset: ByRow = None,
    contrasts: Contrasts | None = None,
) -> Design:
    table = Table(data)
    model = read_formula(formula, table.names)
    if table.n_rows == 0:
        raise DataError("The data have no rows.")
    refuse_unfit_additions(model, family, weights is not None)
    left = response_variables(model, family)

    # Functions such as scale() see every row; only then are incomplete rows dropped.
    evaluator = Evaluator(table, table.names)
    values = {v.name: evaluator.by_row(v.expression) for v in (*left, *model.predictors)}
    values |= {v.name: evaluator.spread(v.expression) for v in model.additions.variables}
    given_weights = evaluate_option("weights", weights, evaluator)
    given_offset = evaluate_option("offset", offset, evaluator)
    rows, row_notes = _choose_rows(
        table.n_rows, _needed(model, values), given_weights, given_offset, family
    )
    values = {name: rows.of(value) for name, value in values.items()}
    columns = tuple(evaluator.columns)
    evaluator.columns.clear()

    parts = [(variable, values[variable.name]) for variable in left]
    if trials := model.additions.trials:
        parts.append(failures_of(parts[0], (trials, values[trials.name]), rows))
    response = read_response(parts, _checked_weights(given_weights, rows), family, rows)
    if not family.support.has_mean:
        if offset is not None:
            raise OptionError("Each category has a predictor. Write offset() in their formulas.")
        family = family.with_categories(response.categories or ())
        model = read_formula(formula, table.names, family.mean_names)
    reader = TermReader(model.additions, values, family, response.trials, rows)
    terms = reader.all_terms(model.response_name, response.values)

    declared = {name: declarations(name, table.column(name)) for name in columns}
    set_in_r = {name: own["contrasts"] for name, own in declared.items() if "contrasts" in own}
    coder = PredictorCoder(values, rows, {} if contrasts is None else contrasts, set_in_r)
    has_thresholds = family.has_thresholds
    all_fixed = coder.fixed(model, has_thresholds)
    matrices = [coder.random(term) for term in model.random]
    coder.refuse_stray_contrasts(model, table.names)

    # Grouping comes first because its working memory is then free again for X.
    groups = [index_groups(term, values) for term in model.random]
    X, fixed, dropped = _full_rank(all_fixed, values, len(rows), has_thresholds)
    blocks, codings = [], []
    for position in lme4_order([len(cells) for _, cells in groups]):
        (index, cells), matrix = groups[position], matrices[position]
        Z = _shared_or_filled(matrix, fixed, X, values)
        blocks.append(build_block(model.random[position], index, cells, Z, matrix, values))
        codings.append(BlockCoding(position, matrix, cells, blocks[-1].times))
        check_levels(blocks[-1], model, family)

    notes = [*row_notes, *_column_notes(dropped), *response.notes, *dict.fromkeys(coder.remarks)]
    options = describe_option(weights, table), describe_option(offset, table)
    learned = {**evaluator.learned, **spellings_of_groups(model, table)}
    return Design(
        formula=model,
        family=family,
        response=response.values,
        trials=response.trials,
        weights=response.weights,
        terms=terms,
        offset=_total_offset(model.offsets, values, given_offset, rows),
        other_offsets={
            part.parameter: total
            for part in model.submodels
            if (total := _total_offset(part.offsets, values, None, rows)) is not None
        },
        categories=response.categories,
        category_scores=response.scores,
        X=as_frame(X, fixed),
        random=blocks,
        dropped_columns=dropped,
        n_dropped_rows=table.n_rows - len(rows),
        notes=(*notes, *_double_bar_notes(model, matrices), *_gap_notes(blocks)),
        coding=Coding(columns, learned, fixed, tuple(codings), *options),
        selection=rows,
        row_labels=table.index if rows.kept is None else table.index.take(rows.kept),
        frame=table.select(columns, rows.kept),
    )


def _needed(formula: Formula, values: Mapping[str, Value]) -> Mapping[str, Value]:
    """As in brms, a row may lack an interval's end, since only censoring to an interval has one."""
    additions = replace(formula.additions, censoring_end=None)
    others = (*formula.predictors, *additions.variables)
    end = formula.additions.censoring_end
    if end is None or end in (formula.response, *others):
        return values
    return {name: value for name, value in values.items() if name != end.name}


def _choose_rows(
    n_rows: int,
    values: Mapping[str, Value],
    weights: Numbers | None,
    offset: Numbers | None,
    family: Family,
) -> tuple[Rows, list[str]]:
    options = {"the weights": weights, "the offset": offset}
    needed = {**values, **{name: value for name, value in options.items() if value is not None}}
    # A weight of 0 is an infinite variance, so the row says nothing. No trials is a valid count.
    weightless = (
        None if weights is None or family.support is Support.SUCCESSES else weights.values == 0
    )
    return complete_rows(n_rows, needed, weightless)


def _checked_weights(weights: Numbers | None, rows: Rows) -> Floats | None:
    if weights is None:
        return None
    values = rows.of(weights).values.copy()
    is_bad = (values < 0) | np.isinf(values)
    rows.refuse(is_bad, "The weight", values, "Weights must be finite and not negative.")
    return values


def _total_offset(
    offsets: tuple[Variable, ...], values: Mapping[str, Value], given: Numbers | None, rows: Rows
) -> Floats | None:
    parts = {v.name: require_numbers(values[v.name], v.expression) for v in offsets}
    if given is not None:
        parts["The offset"] = rows.of(given)
    for name, part in parts.items():
        rows.refuse_infinite(name, part)
    return np.sum([part.values for part in parts.values()], axis=0) if parts else None


def _full_rank(
    coding: MatrixCoding, values: Mapping[str, Value], n_rows: int, has_thresholds: bool
) -> tuple[Floats, MatrixCoding, tuple[str, ...]]:
    X = fill_matrix(coding, values, n_rows)
    names = column_names(coding)
    dependent = dependent_within(X, column_feeds(coding))
    omitted = [0, *dependent] if has_thresholds else dependent
    coding = replace(coding, omitted=tuple(omitted))
    kept = coding.without_omitted(range(len(names)))
    # Moving columns left in place spares a second matrix.
    for target, source in enumerate(kept):
        if target != source:
            X[:, target] = X[:, source]
    dropped = tuple(names[position] for position in dependent)
    return X[:, : len(kept)], coding, dropped


def _shared_or_filled(
    coding: MatrixCoding, fixed: MatrixCoding, X: Floats, values: Mapping[str, Value]
) -> Floats:
    """Z is often the first columns of X, and then takes no memory of its own."""
    width = sum(map(term_width, coding.terms))
    is_intact = all(position >= width for position in fixed.omitted)
    if is_intact and fixed.terms[: len(coding.terms)] == coding.terms:
        return X[:, :width]
    return fill_matrix(coding, values, len(X))


def _column_notes(dropped: tuple[str, ...]) -> list[str]:
    if not dropped:
        return []
    count = counted(len(dropped), "fixed column")
    return [f"Dropped {count} that the others determine: {listed(dropped, 20)}."]


def _gap_notes(blocks: list[RandomBlock]) -> list[str]:
    return [
        f"In {block.term.label}, times without rows keep their distance: the columns are at steps "
        f"{listed(list(map(str, block.times)), 12)}. lme4 counts each column as one step, so its "
        "results will differ."
        for block in blocks
        if block.times and block.skips_times
    ]


def _double_bar_notes(formula: Formula, matrices: list[MatrixCoding]) -> list[str]:
    """lme4 splits || by term, which is the same model only if each is one numeric column."""
    differing = [
        term.label
        for term, matrix in zip(formula.random, matrices, strict=True)
        if term.double_bar
        and any(
            isinstance(part.coding, FactorCoding) or term_width([part]) > 1
            for parts in matrix.terms
            for part in parts
        )
    ]
    if not (differing and formula.is_lme4):
        return []
    return [
        f"In {listed(differing)}, || removes every correlation, as lme4's diag() does. By default "
        "lme4 keeps those among the columns of a factor or a basis, so its results will differ."
    ]
