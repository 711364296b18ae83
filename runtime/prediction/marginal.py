"""Fit.means and Fit.contrasts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, OptionError

from ..arrays import Floats, chunks
from ..design import Design, Replay
from ..design.labels import label_of, listed
from ..estimates import Estimates
from ..intervals import summarise, tail_probability
from .estimable import is_inestimable
from .estimands import find_estimand
from .grid import Grid, column_names, reference_grid
from .predicting import check_choice
from .predictor import covariance_factor
from .responses import Responses

if TYPE_CHECKING:
    from ..results import Fit

Names = str | Iterable[str] | None

_GROUPS = {"typical": "typical group", "average": "averaged over groups"}
_MOST_NUMBERS = 2**27
_MOST_CONTRASTS = 100_000


def means(
    fit: "Fit",
    factors: Names = None,
    *,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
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
    The column `quantity` says what was computed.
    """
    tail_probability(prob)
    shown = column_names(fit.design, by) + column_names(fit.design, factors)
    found = _find_means(fit, shown, at, scale, groups, statistic)
    parts = [_summary(found.draws[rows], prob) for rows in chunks(*found.draws.shape)]
    return _table(found.keys, pd.concat(parts, ignore_index=True), found.label)


def contrasts(
    fit: "Fit",
    factors: Names,
    *,
    method: str | Mapping[str, Sequence[float]] = "pairwise",
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    scale: str = "response",
    groups: str = "typical",
    statistic: str | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """Differences between the marginal means of `factors`, within each combination of `by`.

    `method` is "pairwise", "reference" (each against the first), "consecutive", or a mapping
    from names to weights, one for each row of `means(factors)`. The other options are those of
    `means`. `p_positive` is the probability that the difference is above zero.
    """
    tail_probability(prob)
    within, compared = column_names(fit.design, by), column_names(fit.design, factors)
    if not compared:
        raise OptionError("Name the predictor whose values are to be compared.")
    found = _find_means(fit, within + compared, at, scale, groups, statistic)
    levels = found.keys[compared].iloc[: found.n_combinations(compared)]
    labels = [_label(row) for row in levels.itertuples(index=False)]
    names, places, weights = _comparisons(method, labels)
    parts = []
    for draws in found.draws.reshape(-1, len(labels), fit.posterior.n_draws):
        for rows in chunks(len(names), draws.shape[1] * places.shape[1]):
            used = np.where(weights[rows, :, None] != 0, draws[places[rows]], 0)
            differences = np.einsum("ck,cks->cs", weights[rows], used)
            share = np.where(np.isnan(differences[:, 0]), np.nan, (differences > 0).mean(axis=1))
            parts.append(_summary(differences, prob).assign(p_positive=share))
    firsts = np.arange(0, len(found.keys), len(labels))
    keys = found.keys[within].iloc[firsts.repeat(len(names))].reset_index(drop=True)
    estimates = pd.concat(parts, ignore_index=True)
    estimates.insert(0, "contrast", names * len(firsts))
    return _table(keys, estimates, found.label)


@dataclass(frozen=True)
class _Means:
    grid: Grid
    draws: Floats  # (keys, draws)
    label: str

    @property
    def keys(self) -> pd.DataFrame:
        return self.grid.keys

    def n_combinations(self, names: list[str]) -> int:
        return int(np.prod([self.grid.sizes[name] for name in names]))


def _find_means(
    fit: "Fit",
    shown: list[str],
    at: Mapping[str, Any] | None,
    scale: str,
    groups: str,
    statistic: str | None,
) -> _Means:
    design, posterior = fit.design, fit.posterior
    check_choice("scale", scale, ("response", "link"))
    check_choice("groups", groups, tuple(_GROUPS))
    if statistic is not None:
        check_choice("statistic", statistic, ("mean", "median"))
    is_averaged = groups == "average" and bool(design.random)
    responses = Responses(design.family, posterior.auxiliary, design.category_scores)
    estimand = find_estimand(design, responses, scale, statistic, is_averaged)
    grid = reference_grid(design, shown, at)
    if len(grid.keys) * posterior.n_draws > _MOST_NUMBERS:
        raise OptionError(f"{len(grid.keys):,} means are too many. Choose fewer values with at=.")
    rows = _coded_cells(design, grid, is_averaged)
    X, n_each = rows.X.to_numpy(dtype=float), len(grid.cells) // len(grid.keys)
    terms = [
        (block.Z.to_numpy(dtype=float), covariance_factor(fit, data))
        for block, data in zip(rows.random, fit.job.problem.terms.values(), strict=False)
    ]
    totals = np.zeros((len(grid.keys), posterior.n_draws))
    for cells in chunks(len(X), posterior.n_draws * max([4, *(Z.shape[1] for Z, _ in terms)])):
        eta = posterior.beta @ X[cells].T + (0 if rows.offset is None else rows.offset[cells])
        variance = np.zeros_like(eta)
        for Z, factor in terms:
            variance += (np.tensordot(factor, Z[cells], (1, 1)) ** 2).sum(axis=1)
        keys, starts = np.unique(np.arange(len(X))[cells] // n_each, return_index=True)
        totals[keys] += np.add.reduceat(estimand.of_cells(eta, variance), starts, axis=1).T
    draws = estimand.finish(totals / n_each)
    draws[_inestimable_keys(design, grid)] = np.nan
    label = f"{estimand.label}, {_GROUPS[groups]}" if design.random else estimand.label
    return _Means(grid, draws, label)


def _coded_cells(design: Design, grid: Grid, with_groups: bool) -> Replay:
    offset, option = None, design.coding.offset
    if design.offset is not None and option is not None and option.expression is None:
        # An offset given as an array is held at its mean, beside those in the formula.
        in_formula = design.replay(design.frame, False, offset=np.zeros(len(design.frame))).offset
        assert in_formula is not None
        offset = np.full(len(grid.cells), (design.offset - in_formula).mean())
    # Weights and trials play no part here. Their columns may be held at means that are no counts.
    return design.replay(grid.cells, with_groups, weights=np.zeros(len(grid.cells)), offset=offset)


def _inestimable_keys(design: Design, grid: Grid) -> Any:
    if not design.dropped_columns:
        return []
    is_lost = is_inestimable(design, grid.cells).reshape(len(grid.keys), -1).any(axis=1)
    if is_lost.all():
        raise DataError(
            "Each of these means takes in a combination of predictors that the data say nothing "
            f"of: it depends on the dropped {listed(design.dropped_columns)}. Show the other "
            "predictors too, with by=, or choose their values with at=."
        )
    return is_lost


def _comparisons(
    method: str | Mapping[str, Sequence[float]], labels: list[str]
) -> tuple[list[str], Any, Floats]:
    """Each contrast's name, the positions of the means that it takes, and their weights."""
    count = len(labels)
    if isinstance(method, Mapping):
        try:
            weights = np.array([_in_order(own, labels) for own in method.values()], dtype=float)
        except (TypeError, ValueError):
            weights = np.empty(0)
        if weights.shape != (len(method), count) or not np.isfinite(weights).all():
            raise OptionError(f"Each contrast needs {count} weights, for {listed(labels, 20)}.")
        return list(method), np.broadcast_to(np.arange(count), weights.shape), weights
    check_choice("method", method, ("pairwise", "reference", "consecutive"))
    if count < 2:
        raise OptionError(f"There is nothing to compare {labels[0]} with. Give at= more values.")
    if method == "pairwise" and count * (count - 1) // 2 > _MOST_CONTRASTS:
        raise OptionError(f'{count:,} means have too many pairs. Use method="reference".')
    pairs = list(
        {
            "pairwise": combinations(range(count), 2),
            "reference": ((0, later) for later in range(1, count)),
            "consecutive": pairwise(range(count)),
        }[method]
    )
    shown = [f"({label})" if "-" in label else label for label in labels]
    names = [f"{shown[later]} - {shown[earlier]}" for earlier, later in pairs]
    return names, np.array(pairs), np.tile([-1.0, 1.0], (len(pairs), 1))


def _in_order(weights: Any, labels: list[str]) -> Any:
    """A Series that is indexed by the means' labels goes by them. Numbers could be positions."""
    if isinstance(weights, pd.Series) and not pd.api.types.is_numeric_dtype(weights.index):
        keys = (key if isinstance(key, tuple) else (key,) for key in weights.index)
        own = [_label(key) for key in keys]
        if sorted(own) == sorted(labels):
            return weights.set_axis(own)[labels]
    return weights


def _label(values: Iterable[Any]) -> str:
    return ":".join(map(label_of, values))


def _summary(draws: Floats, prob: float) -> pd.DataFrame:
    return pd.DataFrame(summarise(draws.T, prob))


def _table(keys: pd.DataFrame, estimates: pd.DataFrame, label: str) -> pd.DataFrame:
    estimates = estimates.assign(quantity=label)
    clashes = {name: f"`{name}`" for name in keys.columns if name in estimates.columns}
    return Estimates(pd.concat([keys.rename(columns=clashes), estimates], axis=1))
