"""R's functions that make and change factors."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lmer2stan.grammar import DataError, FormulaError, Node, deparse, suggest

from ...support.arrays import Floats
from .coding import Constants, Levels
from .invocation import Invocation
from .labels import listed
from .matrices import MAX_COLUMNS
from .values import (
    MISSING,
    Factor,
    Numbers,
    Value,
    as_factor,
    as_text,
    columns_of,
    cross,
    labelled,
    uncoded,
)

_MOST_UNUSED_CELLS = 10_000


def crossed(
    factors: Sequence[Factor], node: Node, *, separator: str, first_slowest: bool, drop: bool
) -> Factor:
    step = 1 if first_slowest else -1
    codes, cells = cross(factors[::step])
    labels = tuple(separator.join(cell[::step]) for cell in cells)
    if len(set(labels)) < len(labels):
        raise FormulaError(
            f"Different combinations get the same label when joined by {separator!r}. "
            'Write interaction(a, b, sep = "|") with a separator that no label holds.',
            node.span,
        )
    factor = Factor(codes, labels, factors[0].per_row)
    if drop or math.prod(len(f.levels) for f in factors) > _MOST_UNUSED_CELLS:
        return factor
    every_cell = itertools.product(*(f.levels for f in factors[::step]))
    return factor.with_levels(list(dict.fromkeys(separator.join(c[::step]) for c in every_cell)))


def _factor(call: Invocation) -> Factor:
    x = call.vector("x")
    if call.has("levels") and isinstance(call.vector("levels"), Numbers):
        x = uncoded(x)
    factor = as_factor(x).without_unused()
    ordered = call.call.function == "ordered" or call.flag("ordered", factor.ordered)
    if call.has("levels"):
        levels = call.labels("levels")
        if len(set(levels)) < len(levels):
            raise call.refusal("levels", "without repeats")
        places = {level: float(place) for place, level in enumerate(levels, start=1)}
        factor = replace(factor.with_levels(levels), numbers=places)
    elif call.has("labels"):
        factor = call.with_fitted_levels("x", factor)
    if call.has("labels"):
        labels = call.labels("labels")
        if len(labels) == 1 and len(factor.levels) != 1:
            labels = [f"{labels[0]}{i + 1}" for i in range(len(factor.levels))]
        if len(labels) != len(factor.levels):
            raise call.refusal("labels", f"one for each of the levels {listed(factor.levels)}")
        factor = labelled(factor.codes, labels, factor.per_row)
    return replace(factor, ordered=ordered)


def _relevel(call: Invocation) -> Factor:
    factor = as_factor(call.vector("x"))
    if factor.ordered:
        raise call.refusal("x", "an unordered factor")

    def learn() -> Levels:
        if isinstance(call.vector("ref"), Numbers):
            # As in R, a number is a position and not a label.
            return Levels((factor.levels[call.whole("ref", 1, 1, len(factor.levels)) - 1],))
        labels = _levels_named(call, "ref", factor)
        if len(labels) != 1:
            raise call.refusal("ref", "a single level")
        return Levels((labels[0],))

    return factor.with_first(call.remember(learn).labels)


def _dummy(call: Invocation) -> Value:
    factor = call.with_fitted_levels("f", as_factor(call.vector("f")))
    kept: Sequence[str] = factor.levels[1:]
    if call.has("levelsToKeep"):
        kept = _levels_named(call, "levelsToKeep", factor)
    if not (factor.per_row and 1 <= len(kept) <= MAX_COLUMNS):
        raise call.refusal("f", f"a column with 2 to {MAX_COLUMNS:,} levels")
    indicators = factor.codes[:, None] == [factor.levels.index(level) for level in kept]
    return columns_of(np.where(factor.missing()[:, None], np.nan, indicators), kept)


def _levels_named(call: Invocation, parameter: str, factor: Factor) -> list[str]:
    labels = call.labels(parameter)
    for label in labels:
        if label not in factor.levels:
            raise FormulaError(
                f"{label!r} is not among the levels {listed(factor.levels)}."
                f"{suggest(label, factor.levels)}",
                call.node(parameter).span,
            )
    return labels


def _interaction(call: Invocation) -> Factor:
    factors = [as_factor(vector) for vector in call.rest()]
    if not all(factor.per_row for factor in factors):
        raise call.refusal("every argument", "a column of the data")
    return crossed(
        factors,
        call.call,
        separator=call.labels("sep")[0] if call.has("sep") else ".",
        first_slowest=call.flag("lex.order"),
        drop=call.flag("drop"),
    )


def _cut(call: Invocation) -> Factor:
    x = call.column("x")
    breaks = np.array(call.remember(lambda: _breaks(call, x)).values)
    right, include_lowest = call.flag("right", True), call.flag("include.lowest")
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[(codes == len(breaks) - 1) | np.isnan(x)] = MISSING
    if not call.has("labels"):
        return labelled(codes, _interval_labels(breaks, right, include_lowest))
    labels = call.labels("labels")
    if len(labels) != len(breaks) - 1 or labels == ["FALSE"]:
        raise call.refusal("labels", f"one for each of the {len(breaks) - 1} intervals")
    return labelled(codes, labels)


def _breaks(call: Invocation, x: Floats) -> Constants:
    breaks = np.sort(call.constants("breaks"))
    if len(breaks) == 1:
        intervals = call.whole("breaks", 2, 2, MAX_COLUMNS)
        if np.isnan(x).all() or (low := np.nanmin(x)) == (high := np.nanmax(x)):
            raise DataError(f"{deparse(call.call)} needs at least two different values.")
        breaks = np.linspace(low, high, intervals + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if not (np.diff(breaks) > 0).all():
        raise call.refusal("breaks", "without repeats")
    return Constants(tuple(breaks.tolist()))


def _interval_labels(breaks: Floats, right: bool, include_lowest: bool) -> list[str]:
    for digits in range(3, 18):
        ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    # R pads a positive infinity where its sign would stand.
    ends = [" Inf" if end == "Inf" else end for end in ends]
    pairs = itertools.pairwise(ends)
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairs]
    if include_lowest and right:
        labels[0] = "[" + labels[0][1:]
    elif include_lowest:
        labels[-1] = labels[-1][:-1] + "]"
    return labels


FACTOR_FUNCTIONS: dict[str, Callable[[Invocation], Value]] = {
    "factor": _factor,
    "ordered": _factor,
    "as.factor": lambda call: as_factor(call.vector("x")),
    "as.ordered": lambda call: replace(as_factor(call.vector("x")), ordered=True),
    "as.character": lambda call: as_text(call.vector("x")),
    "droplevels": lambda call: as_factor(call.vector("x")).without_unused(),
    "relevel": _relevel,
    "dummy": _dummy,
    "interaction": _interaction,
    "cut": _cut,
}
