"""Each chain's draws in order."""

import numpy as np

from ...analysis.arguments import Names
from ...posterior.fitted import Fitted
from .canvas import MOST_PANELS, Plot, caption, chosen_parameters, evenly, panels, plain, title

_MOST_POINTS = 1000
_MOST_CHAINS = 10


def trace(fit: Fitted, parameters: Names = None) -> Plot:
    """If there are many parameters, it shows those that mixed worst."""
    names = [parameter.name for parameter in fit.posterior.model.parameters]
    rhat, ess = fit.convergence["rhat"], fit.convergence["ess_bulk"]
    badness = np.minimum(np.argsort(np.argsort(-rhat)), np.argsort(np.argsort(ess)))
    worst = np.sort(np.argsort(badness, kind="stable")[:MOST_PANELS])
    chosen = chosen_parameters(fit, parameters, [names[position] for position in worst])
    n_chains, n_draws = fit.posterior.shape
    steps = evenly(n_draws, _MOST_POINTS)
    figure, grid = panels(len(chosen), (3.4, 1.9))
    for axes, (name, position) in zip(grid, chosen.items(), strict=True):
        draws = fit.posterior.reported[position, :_MOST_CHAINS][:, steps]
        axes.plot(steps + 1, draws.T, linewidth=0.4, alpha=0.7)
        axes.locator_params(axis="x", nbins=3)
        checks = f"R-hat {rhat[position]:.3f}, ESS {ess[position]:.0f}"
        if fit.posterior.model.parameters[position].is_constant:
            checks = "held constant"
        title(axes, f"{plain(name, 38)}\n{checks}", 9)
    text = "Draws after warm-up, a colour for each chain"
    if n_chains > _MOST_CHAINS:
        text += f" ({_MOST_CHAINS} of {n_chains})"
    if parameters is None and len(chosen) < len(names):
        text += f": the {len(chosen)} of {len(names)} parameters that mixed worst"
    caption(figure, fit, text)
    return figure
