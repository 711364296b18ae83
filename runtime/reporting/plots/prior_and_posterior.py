"""Prior against posterior."""

import numpy as np
from matplotlib.axes import Axes

from lmer2stan.transpiler import Model, Parameter

from ...analysis.arguments import Names
from ...posterior.fitted import Fitted
from ...support.arrays import Floats
from ..prior_draws import PriorDraws
from .canvas import (
    ACCENT,
    LIGHT,
    MOST_PANELS,
    Plot,
    caption,
    chosen_parameters,
    panels,
    plain,
    title,
)


def prior(fit: Fitted, parameters: Names = None) -> Plot:
    model = fit.posterior.model
    chosen = chosen_parameters(fit, parameters, _some_of_each_kind(model))
    draws = PriorDraws(fit.job.problem, fit.seed)
    figure, grid = panels(len(chosen), (3.4, 2.1))
    for axes, (name, position) in zip(grid, chosen.items(), strict=True):
        parameter, posterior = model.parameters[position], fit.posterior.reported[position]
        words = _panel(axes, parameter, posterior.ravel(), draws.of(parameter))
        title(axes, f"{plain(name, 38)}\n{words}", 9)
    text = "Densities of the posterior (filled) and the prior (line)"
    if parameters is None and len(chosen) < len(model.parameters):
        text += f": {len(chosen)} of {len(model.parameters)} parameters"
    caption(figure, fit, text)
    return figure


def _some_of_each_kind(model: Model) -> list[str]:
    sds = [sd for term in model.terms for sd in term.sds]
    cors = [cor for term in model.terms for cor in term.cors]
    kinds = model.coefficients, sds, model.auxiliary, model.thresholds, cors
    ranks = {q.name: rank for kind in kinds for rank, q in enumerate(kind)}
    first = sorted(ranks, key=ranks.__getitem__)[:MOST_PANELS]
    return [parameter.name for parameter in model.parameters if parameter.name in first]


def _panel(axes: Axes, parameter: Parameter, posterior: Floats, before: Floats | None) -> str:
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    if parameter.is_constant:
        axes.axvline(posterior[0], color=ACCENT)
        return "held constant"
    low, high = np.quantile(posterior, [0.005, 0.995])
    lower, upper = parameter.bounds
    margin = 0.6 * (high - low) or 1.0
    low, high = low - margin, high + margin
    if before is not None:  # A prior of like width is shown whole, wherever it lies.
        start, end = np.quantile(before, [0.025, 0.975])
        if max(high, end) - min(low, start) < 4 * (high - low):
            low, high = min(low, start), max(high, end)
    low = low if lower is None else max(low, lower)
    high = high if upper is None else min(high, upper)
    axes.stairs(*_density(posterior, low, high, 60), fill=True, color=LIGHT)
    if before is None:
        return "flat prior" if parameter.is_flat else "its prior depends on other parameters"
    heights, edges = _density(before, low, high, 30)
    axes.plot((edges[:-1] + edges[1:]) / 2, heights, color=ACCENT, clip_on=False, zorder=3)
    return f"95% of the prior: {_rounded(start, end - start)} to {_rounded(end, end - start)}"


def _rounded(value: float, width: float) -> str:
    """The ends come from draws, so they get only the figures that those settle."""
    return f"{round(value, 1 - int(np.floor(np.log10(width or 1)))) + 0.0:.12g}"


def _density(draws: Floats, low: float, high: float, n_bins: int) -> tuple[Floats, Floats]:
    counts, edges = np.histogram(draws, n_bins, (low, high))
    return counts / (len(draws) * np.diff(edges)), edges
