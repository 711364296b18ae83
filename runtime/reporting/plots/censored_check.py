"""The predictive check of a censored response, whose rows are ranges and not values."""

import numpy as np
from matplotlib.axes import Axes

from ...maths.families.row_terms import RowTerms
from ...support.arrays import Floats
from .canvas import ACCENT, LIGHT
from .replicates import Replicates

_POINTS = 200


def cumulative_shares(axes: Axes, cases: Replicates, terms: RowTerms, band: list[float]) -> None:
    """Draws the share of rows up to each value. The data's lies between two curves.

    One counts the rows that are surely at most the value, and the other those that may be.
    """
    own = terms.take(cases.rows)
    assert own.low is not None and own.high is not None
    ends = np.concatenate([own.low, own.high])
    grid = np.linspace(ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max(), _POINTS)

    def shares(values: Floats) -> Floats:
        counts = np.bincount(np.searchsorted(grid, values), cases.counts[0], _POINTS + 1)
        return np.asarray(counts.cumsum()[:-1] / counts.sum())

    low, high = np.quantile([shares(values) for values in cases.values[1:]], band, axis=0)
    axes.fill_between(grid, low, high, step="post", color=LIGHT, linewidth=0)
    least = np.where(own.low < own.high, np.nextafter(own.low, np.inf), own.low)
    surely, maybe = shares(own.high), shares(least)
    axes.fill_between(grid, surely, maybe, step="post", color=ACCENT, alpha=0.2, linewidth=0)
    for curve in (surely, maybe):
        axes.step(grid, curve, where="post", color=ACCENT, linewidth=1.2)
