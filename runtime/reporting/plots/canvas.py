"""Figures that need no display, and what all the plots share."""

import io
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lmer2stan.grammar import OptionError, suggest

from ...analysis.arguments import Names, as_list
from ...posterior.fitted import Fitted
from ...support.arrays import Indices

DARK, LIGHT, ACCENT, GREY = "#1b4f72", "#8fb8d8", "#d55e00", "#777777"
MOST_PANELS = 12

_LONGEST_LABEL = 44
_PNG_DPI = 120


class Plot(Figure):
    """It is made without pyplot, so it opens no window and stays in no global list."""

    def _repr_png_(self) -> bytes:
        # savefig would go through the whole figure twice, once only to lay it out.
        image, canvas, own_dpi = io.BytesIO(), FigureCanvasAgg(self), self.dpi
        self.set_dpi(_PNG_DPI)
        try:
            canvas.print_png(image, pil_kwargs={"compress_level": 3})  # type: ignore[no-untyped-call]
        finally:
            self.set_dpi(own_dpi)
        return image.getvalue()


def panels(
    count: int, size: tuple[float, float], most_columns: int = 3, **shared: Any
) -> tuple[Plot, list[Axes]]:
    """`size` is a panel's, in inches."""
    n_rows = math.ceil(count / most_columns)
    n_columns = math.ceil(count / n_rows)
    width = max(size[0] * n_columns, 6.4)
    figure = Plot(figsize=(width, size[1] * n_rows + 0.5), layout="constrained")
    FigureCanvasAgg(figure)
    grid = list(figure.subplots(n_rows, n_columns, squeeze=False, **shared).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9, labelbottom=True)
        axes.locator_params(nbins=5)
    for axes in grid[count:]:
        axes.remove()
    return figure, grid[:count]


def plain(label: object, longest: int = _LONGEST_LABEL) -> str:
    """Shortens a user's label to fit, and keeps it from being read as mathtext."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return text.replace("$", r"\$")


def title(axes: Axes, text: str, size: int) -> None:
    axes.set_title(text, fontsize=size, y=1)  # Without y, each pass measures the ticks to find it.


def caption(figure: Figure, fit: Fitted, text: str) -> None:
    """A figure travels without its summary, so it carries the warnings itself."""
    warning = "" if fit.diagnostics.ok else "SAMPLING FAILED ITS CHECKS\n"
    warning += "PRIORS ONLY\n" if fit.posterior.model.prior_only else ""
    figure.suptitle(warning + text, fontsize=10, color=ACCENT if warning else "black")


def chosen_parameters(fit: Fitted, given: Names, default: Iterable[str]) -> dict[str, int]:
    """Returns each chosen parameter's position in the summary."""
    known = {q.name: position for position, q in enumerate(fit.posterior.model.parameters)}
    names = list(default) if given is None else as_list(given)
    for name in names:
        if name not in known:
            raise OptionError(f"There is no parameter {name!r}.{suggest(str(name), known)}")
    if not names:
        raise OptionError("Name at least one parameter.")
    return {name: known[name] for name in names}


def evenly(length: int, most: int) -> Indices:
    """Returns evenly spaced positions from the first to the last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


def thinned(fit: Fitted, most: int) -> Fitted:
    """Keeps about `most` of the draws. Effects that are drawn on demand then cost only those."""
    if fit.posterior.n_draws <= most:
        return fit
    n_chains, n_draws = fit.posterior.shape
    kept = evenly(n_draws, max(most // n_chains, 1))
    variables = {name: values[:, kept] for name, values in fit.posterior.variables.items()}
    return replace(fit, posterior=replace(fit.posterior, variables=variables))
