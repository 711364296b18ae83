"""Predictive checks: the observed response among responses replicated by the model."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from lmer2stan.grammar import OptionError

from ...analysis.arguments import Names, as_list, check_choice
from ...data.design.columns import read_column
from ...data.design.design import Design
from ...data.design.values import Numbers, as_factor
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices
from .canvas import ACCENT, DARK, LIGHT, MOST_PANELS, Plot, caption, evenly, panels, plain, title
from .censored_check import cumulative_shares
from .replicates import Replicates, replicate

_MOST_BARS = 25
_MOST_CONDITIONS = 60
_MOST_FOR_RANGE = 1_000_000  # At most this many replicated values decide the range of the bins.
_BAND = [0.05, 0.95]


def predictive(fit: Fitted, by: Names = None, successes: bool = False) -> Plot:
    """A binomial's trials are checked one by one, or with `successes` as each row's sum."""
    design, names = fit.design, [] if by is None else as_list(by)
    if successes and design.trials is None:
        raise OptionError("Only a binomial response has successes to count.")
    has_sums = design.trials is not None and bool((design.trials > 1).any())
    is_censored = len(design.terms.censored) > 0
    # Neither a range of successes nor trials that depend on each other can be split.
    successes |= is_censored or not design.family.splits_into_trials
    cases = replicate(fit, splits_trials=has_sums and not successes)
    codes, labels = _conditions(design, names, cases)
    name = plain(design.formula.response_name)
    if has_sums:
        name = f"successes of {name}" if successes else f"single trials of {name}"
    if len(labels) > MOST_PANELS and is_censored:
        raise OptionError(
            f"Censored rows have no mean to show, so by may make {MOST_PANELS} panels at most."
        )
    if len(labels) > MOST_PANELS:
        figure, what = _condition_means(cases, codes, labels, name)
    else:
        what = "Limits set by the data" if is_censored else "Observed"
        size, most_columns = (3.3, 2.5 if names else 3.4), 4 if len(labels) > 9 else 3
        figure, grid = panels(len(labels), size, most_columns, sharey=True)
        edges = _edges(cases, design.family.support.is_discrete)
        for code, (axes, label) in enumerate(zip(grid, labels, strict=True)):
            own = cases.subset(np.flatnonzero(codes == code)) if names else cases
            if is_censored:
                cumulative_shares(axes, own, design.terms, _BAND)
            elif design.categories is None:
                _histogram(axes, own, edges)
            else:
                _categories(axes, own, design.categories, design.category_scores or ())
            title(axes, plain(label, 38), 10)
            axes.set_xlabel(name)
        grid[0].set_ylim(bottom=0)
        grid[0].set_ylabel("share up to the value" if is_censored else "share of observations")
    count = len(cases.values) - 1
    caption(figure, fit, f"{what} (orange), and the middle 90% of {count} replicates")
    return figure


def _conditions(design: Design, names: list[str], cases: Replicates) -> tuple[Indices, list[str]]:
    """Finds each entry's combination of the columns. A number with many values is quartered."""
    codes, labels = np.zeros(len(cases.rows), dtype=np.intp), [""]
    for name in names:
        check_choice("by names columns that the model uses. It", name, design.coding.columns)
        vector = read_column(name, design.frame[name])
        is_group = any(v.column == name for block in design.random for v in block.term.grouping)
        is_measured = isinstance(vector, Numbers) and not is_group and vector.labels is None
        if is_measured and design.frame[name].nunique() > MOST_PANELS:
            own, levels = _quarters(design.frame[name].to_numpy(dtype=float)[cases.rows], cases)
        else:
            factor = as_factor(vector)
            own, levels = factor.codes[cases.rows], list(factor.levels)
        levels = ["missing", *levels]
        present, codes = np.unique(codes * len(levels) + own + 1, return_inverse=True)
        pairs = (divmod(cell, len(levels)) for cell in present.tolist())
        labels = [f"{labels[a]}, {name}: {levels[b]}".removeprefix(", ") for a, b in pairs]
    return codes, labels


def _quarters(values: Floats, cases: Replicates) -> tuple[Indices, list[str]]:
    """Returns each value's quarter of the cases, or -1 if it is missing, and the labels."""
    is_known = ~np.isnan(values)
    known, counts = values[is_known], cases.counts[0, is_known]
    cuts = np.quantile(known, [0.25, 0.5, 0.75, 1], weights=counts, method="inverted_cdf")
    labels = [f"{low:.3g} to {high:.3g}" for low, high in pairwise([known.min(), *cuts])]
    return np.where(is_known, np.searchsorted(cuts, values), -1), labels


def _edges(cases: Replicates, is_discrete: bool) -> Floats:
    """The bins cover nearly all values, so that one wild value does not squeeze the rest."""
    observed, tails = cases.values[0], [0.002, 0.998]
    some = cases.values[1 : 1 + np.clip(_MOST_FOR_RANGE // len(observed), 1, 10)]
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
    if low == 0:  # Zeros get a bin of their own, since too many of them call for another family.
        return np.append(-0.5, np.arange(0.5, high + step, step))
    return np.arange(low - 0.5, high + step, step)


def _shares(cases: Replicates, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """Returns each bin's observed share, and the two ends of its band."""
    pairs = zip(cases.values, cases.counts, strict=True)
    shares = np.array([np.histogram(y, edges, weights=n)[0] / n.sum() for y, n in pairs])
    low, high = np.quantile(shares[1:], _BAND, axis=0)
    return shares[0], low, high


def _histogram(axes: Axes, cases: Replicates, edges: Floats) -> None:
    seen, low, high = _shares(cases, edges)
    if len(edges) <= _MOST_BARS + 1 and (np.diff(edges) == 1).all():
        _bars(axes, edges[:-1] + 0.5, seen, low, high)
        axes.locator_params(axis="x", integer=True)
    else:
        axes.stairs(high, edges, baseline=low, fill=True, color=LIGHT)
        axes.stairs(seen, edges, color=ACCENT, linewidth=1.5)


def _categories(
    axes: Axes, cases: Replicates, categories: Sequence[str], scores: Sequence[float]
) -> None:
    """Draws a bar for each category, however their scores are spaced."""
    edges = np.append(scores, np.inf)
    _bars(axes, np.arange(len(categories), dtype=float), *_shares(cases, edges))
    ticks = evenly(len(categories), _MOST_BARS if len(categories) <= _MOST_BARS else 6)
    axes.set_xticks(ticks, [plain(categories[tick], 12) for tick in ticks])


def _bars(axes: Axes, places: Floats, seen: Floats, low: Floats, high: Floats) -> None:
    axes.bar(places, seen, color=ACCENT, alpha=0.5)
    axes.vlines(places, low, high, DARK, linewidth=2.5)


def _condition_means(
    cases: Replicates, codes: Indices, labels: list[str], name: str
) -> tuple[Plot, str]:
    sizes, pairs = np.bincount(codes, cases.counts[0]), zip(cases.values, cases.counts, strict=True)
    every_mean = (np.bincount(codes, y * n) / sizes for y, n in pairs)
    seen = next(every_mean)
    chosen = np.argsort(seen)[evenly(len(seen), _MOST_CONDITIONS)]
    means = np.array([replicated[chosen] for replicated in every_mean])
    figure, (axes,) = panels(1, (6.4, 1 + 0.15 * len(chosen)))
    places = np.arange(len(chosen))
    low, high = np.quantile(means, _BAND, axis=0)
    axes.hlines(places, low, high, LIGHT, linewidth=4)
    axes.plot(seen[chosen], places, "o", color=ACCENT, markersize=4)
    axes.set_yticks(places, [plain(labels[code]) for code in chosen], fontsize=8)
    axes.set_ylim(-1, len(chosen))
    axes.set_xlabel(f"mean of {name}")
    is_whole = len(chosen) == len(seen)
    return figure, "Means" if is_whole else f"Means of {len(chosen)} of {len(seen):,}"
