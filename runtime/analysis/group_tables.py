"""ranef and coef: the effects of each level, alone or added to the fixed effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ..fitting.problem.problem import TermData
from ..maths.intervals import ESTIMATES, summarise, tail_probability
from ..posterior.effects import Effects
from ..support.arrays import Floats, chunks
from ..support.threads import one_blas_thread


@dataclass(frozen=True)
class _Table:
    """One grouping factor's table: where each term's columns and the coefficients go in it."""

    levels: tuple[str, ...]
    columns: list[str]
    places: dict[str, list[int]]  # The keys are the terms' stems.
    fixed_places: list[int] | None

    def fill(self, effects: dict[str, Floats], beta: Floats) -> Floats:
        """Turns each term's (draws, levels, width) into one array of (columns, levels, draws)."""
        n_levels = next(iter(effects.values())).shape[1]
        values = np.zeros((len(self.columns), n_levels, len(beta)))
        for stem, places in self.places.items():
            for place, column in zip(places, effects[stem].T, strict=True):
                values[place] += column
        if self.fixed_places is not None:
            values[self.fixed_places] += beta.T[:, None]
        return values


@one_blas_thread()
def group_tables(
    effects: Effects, with_fixed: bool, intervals: bool, prob: float | None
) -> dict[str, pd.DataFrame] | pd.DataFrame:
    if intervals not in (True, False):
        raise OptionError(f"intervals is True or False, not {intervals!r}.")
    if intervals:
        return _intervals(effects, with_fixed, 0.95 if prob is None else prob)
    if prob is not None:
        raise OptionError("prob is the probability of the intervals. Add intervals=True.")
    return _means(effects, with_fixed)


def _means(effects: Effects, with_fixed: bool) -> dict[str, pd.DataFrame]:
    means, beta = effects.means(), effects.posterior.beta.mean(axis=0, keepdims=True)
    frames = {}
    for group, table in _tables(effects, with_fixed).items():
        values = table.fill({stem: means[stem][None] for stem in table.places}, beta)[..., 0]
        frames[group] = pd.DataFrame(values.T, pd.Index(table.levels, name=group), table.columns)
    return frames


def _intervals(effects: Effects, with_fixed: bool, prob: float) -> pd.DataFrame:
    tail_probability(prob)
    beta, read = effects.posterior.beta, effects.reader()
    keys, estimates = [], [np.empty((len(ESTIMATES), 0))]
    for group, table in _tables(effects, with_fixed).items():
        order = np.argsort(effects.tiles(next(iter(table.places))), kind="stable")
        found = np.empty((len(ESTIMATES), len(table.columns), len(order)))
        for chunk in chunks(len(order), len(beta) * len(table.columns)):
            values = table.fill({stem: read(stem, order[chunk]) for stem in table.places}, beta)
            found[..., order[chunk]] = list(summarise(np.moveaxis(values, -1, 0), prob).values())
        keys += [(group, level, column) for column in table.columns for level in table.levels]
        estimates.append(found.reshape(len(ESTIMATES), -1))
    labels = pd.DataFrame(keys, columns=["group", "level", "term"])
    return labels.assign(**dict(zip(ESTIMATES, np.hstack(estimates), strict=True)))


def _tables(effects: Effects, with_fixed: bool) -> dict[str, _Table]:
    problem = effects.job.problem
    by_group: dict[str, list[TermData]] = {}
    for data in problem.terms.values():
        by_group.setdefault(data.term.source.group, []).append(data)
    fixed = list(problem.design.X.columns) if with_fixed else None
    return {group: _table(terms, fixed) for group, terms in by_group.items()}


def _table(terms: list[TermData], fixed: list[str] | None) -> _Table:
    """A column that two terms share is summed in coef, and in ranef shown twice, numbered."""
    names: dict[str, list[str]] = {}
    for number, data in enumerate(terms):
        earlier = [] if fixed is not None else [name for own in names.values() for name in own]
        own = data.term.columns or ()
        names[data.term.stem] = [f"{name}.{number}" if name in earlier else name for name in own]
    random = [name for own in names.values() for name in own if name not in (fixed or ())]
    columns = list(dict.fromkeys([*random, *(fixed or ())]))
    places = {stem: [columns.index(name) for name in own] for stem, own in names.items()}
    fixed_places = None if fixed is None else [columns.index(name) for name in fixed]
    return _Table(terms[0].levels, columns, places, fixed_places)
