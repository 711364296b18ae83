"""Fit.means and Fit.contrasts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ...data.design.labels import listed
from ...maths.intervals import summarise, tail_probability
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, chunks
from ...support.estimates import Estimates
from ..arguments import Names
from .averaging import Averages, average
from .comparisons import Method, find_comparisons
from .covariates import column_names
from .estimands import find_estimand
from .grid import reference_grid

_ZEROS = "A difference of exactly 0 is no finding: the model has no term that lets it be otherwise."


def means(
    fit: Fitted,
    factors: Names = None,
    *,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    parameter: str | None = None,
    category: object = None,
    scale: str = "response",
    groups: str = "typical",
    statistic: str | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """Marginal means for each combination of `by` and `factors`, which may be numeric.

    Other factors are averaged over with equal weights, and other numbers held at their means,
    unless `at` gives values. `scale` is "response", which also undoes a left side such as
    log(rt), or "link". `groups` is "typical" (effects of zero) or "average" (over the population
    of groups). `statistic` is "mean" or "median"; by default the mean, where there is one.
    `parameter` asks for one of the family's own, such as "sigma", in place of the response,
    and `category` for the probability of one of the response's categories.
    The column `quantity` and a line under the table say what was computed.
    """
    tail_probability(prob)
    shown = column_names(fit.design, by) + column_names(fit.design, factors)
    estimand = find_estimand(fit, scale, groups, statistic, parameter, category)
    found = average(fit, reference_grid(fit.design, shown, at), estimand)
    parts = [_summary(found.draws[rows], prob) for rows in chunks(*found.draws.shape)]
    return _table(found.keys, pd.concat(parts, ignore_index=True), found)


def contrasts(
    fit: Fitted,
    factors: Names,
    *,
    method: Method = "pairwise",
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    parameter: str | None = None,
    category: object = None,
    scale: str = "response",
    groups: str = "typical",
    statistic: str | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """Differences between the marginal means of `factors`, within each combination of `by`.

    `method` is "pairwise", "reference" (each against the first), "consecutive", or a mapping
    from names to weights, one for each row of `means(factors)`: a list in their order, or a
    Series or dict by their labels. The other options are those of `means`. `p_positive` is the
    probability that the difference is above zero.
    """
    tail_probability(prob)
    within, compared = column_names(fit.design, by), column_names(fit.design, factors)
    if not compared:
        raise OptionError("Name the predictor whose values are to be compared.")
    estimand = find_estimand(fit, scale, groups, statistic, parameter, category)
    found = average(fit, reference_grid(fit.design, within + compared, at), estimand)
    # The grid may have put a factor's nest before it.
    n_within = list(found.keys).index(within[-1]) + 1 if within else 0
    keys, levels = found.keys.iloc[:, :n_within], found.keys.iloc[:, n_within:]
    parts, firsts = [], []
    for members in _runs(keys):
        comparisons = find_comparisons(method, levels.iloc[members])
        names, draws = comparisons.names, found.draws[members]
        for rows in chunks(len(names), draws.shape[1] * comparisons.places.shape[1]):
            differences = comparisons.differences(draws, rows)
            share = np.where(np.isnan(differences[:, 0]), np.nan, (differences > 0).mean(axis=1))
            parts.append(_summary(differences, prob).assign(p_positive=share))
            parts[-1].insert(0, "contrast", names[rows])
        firsts += [members.start] * len(names)
    if not parts:
        where = f" within each {listed(within)}" if within else ""
        raise OptionError(
            f"There is nothing to compare: {listed(compared)} has just one value{where}."
        )
    estimates = pd.concat(parts, ignore_index=True)
    table = _table(keys.iloc[firsts].reset_index(drop=True), estimates, found)
    has_zeros = ((estimates["mean"] == 0) & (estimates["sd"] == 0)).any()
    return table.noting(_ZEROS) if has_zeros else table


def _runs(keys: pd.DataFrame) -> list[slice]:
    """Finds the stretches of equal rows. Under nesting they differ in length."""
    values = keys.to_numpy(dtype=object)
    starts = [0, *(1 + np.flatnonzero((values[1:] != values[:-1]).any(axis=1))).tolist()]
    return list(map(slice, starts, [*starts[1:], len(keys)]))


def _summary(draws: Floats, prob: float) -> pd.DataFrame:
    return pd.DataFrame(summarise(draws.T, prob))


def _table(keys: pd.DataFrame, estimates: pd.DataFrame, found: Averages) -> Estimates:
    estimates = estimates.assign(quantity=found.quantity)
    clashes = {name: f"`{name}`" for name in keys.columns if name in estimates.columns}
    table = pd.concat([keys.rename(columns=clashes), estimates], axis=1)
    return Estimates(table).noting(found.note)
