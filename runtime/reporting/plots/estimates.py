"""Estimates with their intervals: the coefficients, and each group's effects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...analysis.arguments import Names, check_choice
from ...analysis.group_tables import group_tables
from ...posterior.fitted import Fitted
from . import canvas
from .canvas import DARK, GREY, LIGHT, MOST_PANELS, Plot, caption, evenly, panels, plain, title

_MOST_A_COLUMN = 50
_MOST_COEFFICIENTS = 150
_MOST_LABELLED, _MOST_LEVELS = 40, 200
_MOST_NUMBERS, _FEWEST_DRAWS = 10_000_000, 400


def coefficients(fit: Fitted, parameters: Names = None, prob: float = 0.95) -> Plot:
    model = fit.posterior.model
    # The intercept is on another scale, and would squeeze the rest.
    slopes = [c for c in model.coefficients if not c.name.endswith("(Intercept)")]
    default = [q.name for q in slopes or model.coefficients or model.parameters]
    names = list(canvas.chosen_parameters(fit, parameters, default[:_MOST_COEFFICIENTS]))
    outer, inner = fit.summary(prob).loc[names], fit.summary(min(prob, 0.5)).loc[names]
    # Each predictor has its own scale too, and so its own panels.
    owners = {c.name: k for k, own in enumerate(model.predictors) for c in own.coefficients}
    scales = np.array([owners.get(name, 0) for name in names])
    together = [np.flatnonzero(scales == k) for k in np.unique(scales)]
    parts = [p for own in together for p in np.array_split(own, -(-len(own) // _MOST_A_COLUMN))]
    size = 5, 1 + 0.2 * max(map(len, parts))
    figure, grid = panels(len(parts), size, sharex=len(together) == 1)
    for axes, rows in zip(grid, parts, strict=True):
        _intervals(axes, outer.iloc[rows], [names[row] for row in rows])
        middle = inner.iloc[rows]
        axes.hlines(range(len(rows)), middle["lower"], middle["upper"], DARK, lw=3)
        axes.set_ylim(len(rows) - 0.5, -0.5)
    text = f"Posterior means with {_percent(min(prob, 0.5))} and {_percent(prob)} intervals"
    if parameters is None and len(default) > len(names):
        text += f": the first {len(names)} of {len(default)}"
    caption(figure, fit, text)
    return figure


def caterpillar(fit: Fitted, group: str | None = None, prob: float = 0.95) -> Plot:
    groups = list(dict.fromkeys(block.group for block in fit.design.random))
    if group is not None or not groups:
        check_choice("group", group, groups)
    sample = canvas.thinned(fit, max(_MOST_NUMBERS // fit.effects.size, _FEWEST_DRAWS))
    table = group_tables(sample.effects, with_fixed=False, intervals=True, prob=prob)
    assert isinstance(table, pd.DataFrame)
    table = table if group is None else table[table["group"] == group]
    found = list(table.groupby(["group", "term"], sort=False))
    shown = found[:MOST_PANELS]
    labelled = [len(rows) if len(rows) <= _MOST_LABELLED else 16 for _, rows in shown]
    columns = 4 if len(shown) % 4 == 0 else 3
    figure, grid = panels(len(shown), (3.1, 1 + 0.14 * max(labelled)), columns)
    for axes, ((name, column), rows) in zip(grid, shown, strict=True):
        ranked = rows.sort_values("mean").iloc[evenly(len(rows), _MOST_LEVELS)]
        if len(rows) <= _MOST_LABELLED:
            _intervals(axes, ranked, list(ranked["level"]))
            axes.tick_params(axis="y", labelsize=8)
        else:
            _intervals(axes, ranked, None)
            some = f"{len(ranked)} of " if len(ranked) < len(rows) else ""
            axes.set_ylabel(f"{some}{len(rows):,} levels, by rank", fontsize=9)
        title(axes, plain(f"{column} | {name}", 34), 10)
    text = f"Deviations from the fixed effects, with {_percent(prob)} intervals"
    if len(shown) < len(found):
        text += f": the first {len(shown)} of {len(found)} columns"
    if sample is not fit:
        text += f", from {sample.posterior.n_draws:,} draws"
    caption(figure, fit, text)
    return figure


def _intervals(axes: Axes, table: pd.DataFrame, labels: Sequence[str] | None) -> None:
    places = np.arange(len(table))
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    axes.hlines(places, table["lower"], table["upper"], LIGHT, lw=0.8 if labels is None else 1.6)
    axes.plot(table["mean"], places, "o", color=DARK, markersize=1.5 if labels is None else 5)
    axes.set_yticks([] if labels is None else places, [plain(label) for label in labels or ()])


def _percent(prob: float) -> str:
    return f"{100 * prob:g}%"
