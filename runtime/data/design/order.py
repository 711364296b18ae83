"""Where a factor's levels stand: the scores of ordered categories, and the times of an ar1 term."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import RandomTerm

from ...support.arrays import Floats
from .labels import NUMBER, is_sorted, listed
from .values import Factor

_DIGITS = re.compile(r"((?:^-)?\d+(?:\.\d+)?)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].+)?")
_YEAR_FIRST = re.compile(r"\D*\d{4}\D")


def category_scores(categories: Sequence[str], places: Sequence[float] | None = None) -> Floats:
    """The numbers that stand for ordered categories: their own if they rise, else their places."""
    if all(map(NUMBER.fullmatch, categories)):
        own = np.array([float(label) for label in categories])
        if (np.diff(own) > 0).all():
            return own
    if places is not None and (np.diff(places) > 0).all():
        return np.array(places, dtype=float)
    return np.arange(1.0, len(categories) + 1)


def declared_places(factor: Factor) -> list[float]:
    """Each level's code in its file, or else its place among the declared levels, from 1."""
    places = factor.numbers or {label: k for k, label in enumerate(factor.declared, start=1)}
    return [places[label] for label in factor.levels]


def is_merely_alphabetical(factor: Factor) -> bool:
    """Whether only spelling ordered the levels, and they count neither 1, 2, 3 nor A, B, C."""
    levels = factor.levels
    if not factor.is_alphabetical or len(levels) < 3 or all(len(level) == 1 for level in levels):
        return False
    numbers = [tuple(map(float, _DIGITS.findall(level))) for level in levels]
    return not (all(numbers) and numbers == sorted(set(numbers)))


def find_times(term: RandomTerm, factor: Factor | None) -> tuple[int, ...]:
    """The step in time of each column of an ar1 term, from 0. `factor` is its only variable."""
    if factor is None:
        raise DataError(
            f"{term.label} would correlate columns that are not times. ar1 takes one factor whose "
            f"levels are the times, and no intercept: ar1(0 + factor(time) | {term.group}). "
            "Give any intercept or slope a term of its own."
        )
    name = term.effects.variables[0].name
    shown = _times_shown(factor.declared)
    # Labels that are sorted as text, such as V1, V10, V2, were not put in that order on purpose.
    is_chosen = factor.numbers is not None and not is_sorted(factor.declared)
    is_jumbled = bool(shown) and not is_chosen and abs(np.sign(np.diff(shown[0])).mean()) < 1
    shapes = {_DIGITS.sub("0", level) for level in factor.levels}
    is_counted = bool(shown) or (len(shapes) == 1 and _YEAR_FIRST.match(factor.levels[0]))
    is_lettered = all(len(level) == 1 for level in factor.levels)
    is_unknown = is_merely_alphabetical(factor) or (
        factor.is_alphabetical and not (is_counted or is_lettered)
    )
    if len(factor.levels) > 2 and (is_jumbled or is_unknown):
        raise DataError(
            f"{term.label} needs the levels of {name} in time order, and nothing shows that "
            f"{listed(factor.levels, 5)} is that order. Use a column of numbers or dates in "
            "factor(), or list the times in order: factor(time, levels = c(...))."
        )
    if factor.numbers is not None or not shown:
        shown = [np.array(declared_places(replace(factor, levels=factor.declared)))]
    used = [factor.declared.index(level) for level in factor.levels]
    for moments in shown:
        steps = np.abs(moments - moments[used[0]]) / np.diff(np.sort(moments)).min()
        if np.allclose(steps, np.rint(steps), rtol=0, atol=0.02) and all(np.diff(steps[used]) > 0):
            return tuple(int(step) for step in np.rint(steps[used]))
    raise DataError(
        f"{term.label} needs times that are whole steps apart, and those of {name} are not: "
        f"{listed(factor.levels, 5)}. To keep their distances, list every step, as in "
        "factor(time, levels = 0:30). To count each as one step after the last, write "
        'factor(time, labels = "t").'
    )


def _times_shown(labels: Sequence[str]) -> list[Floats]:
    """The times that labels like 3, week 3 or 2021-03-01 show. Dates may step by the month."""
    if all(map(_ISO_DATE.fullmatch, labels)):
        dates = pd.to_datetime(list(labels), format="ISO8601", utc=True, errors="coerce")
        seconds = (dates - dates[0]).total_seconds()
        readings = [np.array(x, dtype=float) for x in (seconds, 12 * dates.year + dates.month)]
    elif all(map(NUMBER.fullmatch, labels)):
        readings = [np.array([float(label) for label in labels])]
    else:
        parts = [_DIGITS.split(label) for label in labels]
        if any(len(part) != 3 or part[::2] != parts[0][::2] for part in parts):
            return []
        readings = [np.array([float(part[1]) for part in parts])]
    return [x for x in readings if len(np.unique(x[np.isfinite(x)])) == len(labels)]
