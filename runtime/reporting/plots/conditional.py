"""Conditional effects: the marginal means along a predictor."""

import textwrap
from collections.abc import Mapping
from inspect import getfullargspec
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from lmer2stan.grammar import OptionError, names_in

from ...analysis.arguments import Names, as_list, check_choice
from ...analysis.means.covariates import column_names, columns_of
from ...analysis.means.marginal import means
from ...data.design.coding import FactorCoding
from ...data.design.design import Design
from ...data.design.labels import label_of, listed
from ...posterior.fitted import Fitted
from .canvas import DARK, MOST_PANELS, Plot, caption, evenly, panels, plain

_POINTS = 40
_MOST_CURVES = 10
_MOST_TICKS = 20
_OPTIONS = ["x", *getfullargspec(means).kwonlyargs]


def conditional(
    fit: Fitted,
    x: Names = None,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    *,
    prob: float = 0.95,
    **options: Any,
) -> Plot:
    """The other `options` go to `means`."""
    for option in options:
        check_choice("An option of the conditional plot", option, _OPTIONS)
    if not isinstance(at, Mapping | None):
        raise OptionError("at must map predictors to values, as in {'Days': [0, 9]}.")
    design = fit.design
    splits = column_names(design, by)
    known = [
        name for name in fixed_predictors(design, options.get("parameter")) if name not in splits
    ]
    names = known[:MOST_PANELS] if x is None else column_names(design, x)
    if not names:
        raise OptionError("There is no predictor to draw the effect of.")
    figure, grid = panels(len(names), (3.4, 3.4 if len(names) == 1 else 2.6), sharey=True)
    for axes, name in zip(grid, names, strict=True):
        is_line = _is_continuous(design, name)
        is_given = name in column_names(design, list(at or {}))
        values = {name: _along(design.frame[name])} if is_line and not is_given else {}
        table = means(fit, name, by=splits, at={**values, **(at or {})}, prob=prob, **options)
        n_keys = list(table).index("mean")
        keys, estimates = table.iloc[:, :n_keys], table.iloc[:, n_keys:]
        curves = _draw(axes, keys, estimates, is_line)
        axes.set_xlabel(plain(name))
        # A nested factor brings its nest along, so this panel's curves may be its own.
        if n_keys > len(splits) + 1:
            _legend(axes, curves, list(keys.columns[:-1]), fontsize=8)
        elif splits and not figure.legends:
            _legend(figure, curves, splits, loc="outside right center")
    quantity = estimates["quantity"].iloc[0]
    grid[0].set_ylabel(plain(quantity.rpartition(", ")[0] if design.random else quantity, 32))
    text = f"{quantity}, with {100 * prob:g}% intervals"
    if x is None and len(names) < len(known):
        text += f": the first {len(names)} of {len(known)} predictors"
    text += f". {table.attrs['notes'][0]}" if len(names) == 1 else f". {_in_every_panel(at or {})}"
    lines = textwrap.wrap(text, 80, max_lines=6)
    caption(figure, fit, "\n".join(plain(line, 100) for line in lines))
    return figure


def _in_every_panel(at: Mapping[str, Any]) -> str:
    rule = "Other factors are averaged over, and other numbers held at their means"
    given = [f"{name} at {listed(list(map(label_of, as_list(at[name]))), 4)}" for name in at]
    return f"{rule}, except for {'; '.join(given)}." if given else f"{rule}."


def _legend(place: Plot | Axes, curves: Mapping[str, Any], names: list[str], **style: Any) -> None:
    legend = place.legend(list(curves.values()), ["-"] * len(curves), **style)
    legend.set_title(plain(", ".join(names), 24))
    for entry, label in zip(legend.get_texts(), curves, strict=True):
        entry.set_text(plain(label, 24))  # legend() would drop a label that starts with _.


def fixed_predictors(design: Design, parameter: str | None = None) -> list[str]:
    """Returns those in this parameter's formula if it has any, and else those of all formulas."""
    own = {part.parameter: part.fixed.variables for part in design.formula.fixed_parts}
    return columns_of(design, own.get(str(parameter)) or design.formula.fixed_variables)


def _is_continuous(design: Design, name: str) -> bool:
    parts = (part for term in design.coding.fixed.terms for part in term)
    factors = {part.variable for part in parts if isinstance(part.coding, FactorCoding)}
    uses = [v for v in design.formula.fixed_variables if name in names_in(v.expression)]
    is_number = any(variable.name not in factors for variable in uses) or not uses
    column = design.frame[name]
    return is_number and column.dtype.kind in "iufM" and column.nunique() > 2


def _along(column: "pd.Series[Any]") -> list[Any]:
    """Picks evenly spaced values that occur, since the formula's functions are defined there."""
    distinct = column.dropna().drop_duplicates().sort_values()
    numbers = pd.to_numeric(distinct).to_numpy(dtype=float)
    above = np.searchsorted(numbers, np.linspace(numbers[0], numbers[-1], _POINTS))
    return list(distinct.iloc[np.unique(above)])


def _draw(axes: Axes, keys: pd.DataFrame, estimates: pd.DataFrame, is_line: bool) -> dict[str, Any]:
    rows_of: dict[str, list[int]] = {}
    for position, row in enumerate(keys.itertuples(index=False)):
        rows_of.setdefault(", ".join(map(label_of, row[:-1])), []).append(position)
    if len(rows_of) > _MOST_CURVES:
        raise OptionError(f"by makes {len(rows_of)} curves. Choose up to {_MOST_CURVES} with at=.")
    # Under nesting, each curve has only some of the levels.
    positions, levels = pd.factorize(keys.iloc[:, -1])
    curves = {}
    for number, (label, rows) in enumerate(rows_of.items()):
        colour = f"C{number}" if len(rows_of) > 1 else DARK
        values, own = keys.iloc[rows, -1], estimates.iloc[rows]
        if is_line and len(rows) > 1:
            order = np.argsort(values.to_numpy())  # at= may give them in any order.
            values, own = values.iloc[order], own.iloc[order]
            if values.dtype.kind == "M":
                _label_dates(axes)
            axes.fill_between(values, own["lower"], own["upper"], color=colour, alpha=0.2, lw=0)
            (curves[label],) = axes.plot(values, own["mean"], color=colour)
            continue
        places = positions[rows] + 0.4 * ((number + 0.5) / len(rows_of) - 0.5)
        axes.vlines(places, own["lower"], own["upper"], colour)
        (curves[label],) = axes.plot(places, own["mean"], "o", color=colour, markersize=4)
        ticks = evenly(len(levels), _MOST_TICKS)
        names = [plain(label_of(value), 16) for value in levels[ticks]]
        axes.set_xticks(ticks, names, rotation=90 if sum(map(len, names)) > 30 else 0)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    return curves


def _label_dates(axes: Axes) -> None:
    """matplotlib's own labels for dates overlap in a narrow panel."""
    ticks = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
