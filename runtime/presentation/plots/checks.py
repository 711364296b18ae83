"""Predictive checks: the observed response among responses replicated by the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lmer2stan.grammar import deparse

from ...arrays import Floats, Indices
from ...design import Design
from ...design.columns import read_column
from ...design.values import Numbers, as_factor
from ...prediction.predicting import check_choice
from .canvas import (
    ACCENT,
    DARK,
    LIGHT,
    MOST_PANELS,
    Names,
    Plot,
    as_list,
    caption,
    evenly,
    panels,
    plain,
    title,
)
from .replicates import Cases, replicate

if TYPE_CHECKING:
    from ...results import Fit

_MOST_BARS = 25
_MOST_CONDITIONS = 60
_MOST_FOR_RANGE = 1_000_000  # replicated values
_BAND = [0.05, 0.95]


def predictive(fit: Fit, by: Names = None) -> Plot:
    design = fit.design
    codes, labels = _conditions(design, [] if by is None else as_list(by))
    cases, rows = replicate(fit)
    codes, name = codes[rows], plain(_response_name(design))
    if len(labels) > MOST_PANELS:
        figure, what = _condition_means(cases, codes, labels, name)
    else:
        what = "Observed"
        size, most_columns = (3.3, 2.5 if by else 3.4), 4 if len(labels) > 9 else 3
        figure, grid = panels(len(labels), size, most_columns, sharey=True)
        edges = _edges(cases, design.family.support not in ("real", "positive"))
        for code, (axes, label) in enumerate(zip(grid, labels, strict=True)):
            own = cases.subset(np.flatnonzero(codes == code)) if by else cases
            if design.categories is None:
                _histogram(axes, own, edges)
            else:
                _categories(axes, own, design.categories, design.category_scores or ())
            title(axes, plain(label, 38), 10)
            axes.set_xlabel(name)
        grid[0].set_ylim(bottom=0)
        grid[0].set_ylabel("share of rows" if cases.weights is None else "weighted share of rows")
    count = len(cases.replicated)
    caption(figure, fit, f"{what} (orange), and the middle 90% of {count} replicates")
    return figure


def _response_name(design: Design) -> str:
    if design.trials is None or (design.trials == 1).all():
        return design.formula.response_name
    return f"successes of {deparse(design.formula.response.expression)}"


def _conditions(design: Design, names: list[str]) -> tuple[Indices, list[str]]:
    """Each row's combination of the columns. A number with many values is cut at its quartiles."""
    codes, labels = np.zeros(len(design.response), dtype=np.intp), [""]
    for name in names:
        check_choice("by names columns that the model uses. It", name, design.coding.columns)
        vector = read_column(name, design.frame[name])
        is_group = any(v.column == name for block in design.random for v in block.term.grouping)
        is_measured = isinstance(vector, Numbers) and not is_group and vector.labels is None
        if is_measured and design.frame[name].nunique() > MOST_PANELS:
            bins = pd.qcut(design.frame[name].astype(float), 4, duplicates="drop")
            own = bins.cat.codes.to_numpy(dtype=np.intp)
            levels = [f"{part.left:.3g} to {part.right:.3g}" for part in bins.cat.categories]
        else:
            factor = as_factor(vector)
            own, levels = factor.codes, list(factor.levels)
        levels = ["missing", *levels]
        present, codes = np.unique(codes * len(levels) + own + 1, return_inverse=True)
        pairs = (divmod(cell, len(levels)) for cell in present.tolist())
        labels = [f"{labels[a]}{', ' * bool(labels[a])}{name}: {levels[b]}" for a, b in pairs]
    return codes, labels


def _edges(cases: Cases, is_discrete: bool) -> Floats:
    """Bins over nearly all of both, so that one wild value does not squeeze the rest."""
    observed, tails = cases.observed, [0.002, 0.998]
    some = cases.replicated[: np.clip(_MOST_FOR_RANGE // len(observed), 1, 10)]
    ends = [np.quantile(x, tails, method="nearest") for x in (observed, some)]
    reach = np.ptp(ends[0]) or 1.0
    low = max(np.min(ends), ends[0][0] - 2 * reach)
    high = min(np.max(ends), ends[0][1] + 2 * reach)
    if not is_discrete:
        n_bins = int(np.clip(len(observed) ** 0.5, 10, 50))
        return np.linspace(low, high if high > low else low + 1, n_bins + 1)
    if np.ptp(observed) < _MOST_BARS:
        low, high = min(low, observed.min()), max(high, observed.max())
    step = np.ceil((high - low + 1) / 50)
    return np.arange(low - 0.5, high + step, step)


def _shares(cases: Cases, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """Of each bin: the observed share, and the band's two ends."""
    responses = cases.observed, *cases.replicated
    counts = np.array([np.histogram(y, edges, weights=cases.weights)[0] for y in responses])
    shares = counts / (len(cases.observed) if cases.weights is None else cases.weights.sum())
    low, high = np.quantile(shares[1:], _BAND, axis=0)
    return shares[0], low, high


def _histogram(axes: Axes, cases: Cases, edges: Floats) -> None:
    seen, low, high = _shares(cases, edges)
    if len(edges) <= _MOST_BARS + 1 and (np.diff(edges) == 1).all():
        _bars(axes, edges[:-1] + 0.5, seen, low, high)
        axes.locator_params(axis="x", integer=True)
    else:
        axes.stairs(high, edges, baseline=low, fill=True, color=LIGHT)
        axes.stairs(seen, edges, color=ACCENT, linewidth=1.5)


def _categories(
    axes: Axes, cases: Cases, categories: Sequence[str], scores: Sequence[float]
) -> None:
    """A bar for each, however their scores are spaced."""
    edges = np.append(scores, np.inf)
    _bars(axes, np.arange(len(categories), dtype=float), *_shares(cases, edges))
    ticks = evenly(len(categories), _MOST_BARS if len(categories) <= _MOST_BARS else 6)
    axes.set_xticks(ticks, [plain(categories[tick], 12) for tick in ticks])


def _bars(axes: Axes, places: Floats, seen: Floats, low: Floats, high: Floats) -> None:
    axes.bar(places, seen, color=ACCENT, alpha=0.5)
    axes.vlines(places, low, high, DARK, linewidth=2.5)


def _condition_means(
    cases: Cases, codes: Indices, labels: list[str], name: str
) -> tuple[Plot, str]:
    sizes = np.bincount(codes, cases.weights)
    weights = 1.0 if cases.weights is None else cases.weights
    seen = np.bincount(codes, weights * cases.observed) / sizes
    chosen = np.argsort(seen)[evenly(len(seen), _MOST_CONDITIONS)]
    means = np.array([(np.bincount(codes, weights * y) / sizes)[chosen] for y in cases.replicated])
    figure, (axes,) = panels(1, (6.4, 1 + 0.15 * len(chosen)))
    places = np.arange(len(chosen))
    low, high = np.quantile(means, _BAND, axis=0)
    axes.hlines(places, low, high, LIGHT, linewidth=4)
    axes.plot(seen[chosen], places, "o", color=ACCENT, markersize=4)
    axes.set_yticks(places, [plain(labels[code]) for code in chosen], fontsize=8)
    axes.set_ylim(-1, len(chosen))
    axes.set_xlabel(f"mean of {name}")
    return figure, "Means" + f" of {len(chosen)} of {len(seen):,}" * (len(chosen) < len(seen))
