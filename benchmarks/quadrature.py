"""Exact marginal posteriors of models with one grouping factor. It uses nothing of lmer2stan's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate, special, stats

Floats = NDArray[np.float64]
INTERCEPT, SD = "(Intercept)", "sd_(Intercept)|g"
# Each pass keeps the cells whose log density is within so much of the best, and divides them.
_DEPTHS = (80, 25, 12)
_NODES = {INTERCEPT: 56, "x": 56, SD: 40, "sigma": 18, "nu": 14, "shape": 30}
_DISTRIBUTIONS = {
    "normal": stats.norm,
    "cauchy": stats.cauchy,
    "student_t": stats.t,
    "exponential": lambda rate: stats.expon(0, 1 / rate),
    "gamma": lambda shape, rate: stats.gamma(shape, 0, 1 / rate),
    "inv_gamma": lambda shape, scale: stats.invgamma(shape, 0, scale),
    "lognormal": lambda location, scale: stats.lognorm(scale, 0, np.exp(location)),
}
Prior = tuple[str, tuple[float, ...]]


@dataclass(frozen=True)
class OneWay:
    """`y ~ (1 | g)`, or if it is normal `y ~ 0 + x + (1 | g)` with x centred in each group."""

    family: str
    y: Floats  # (groups, rows)
    priors: dict[str, Prior]  # the coefficient's, the sd's, then the family's own
    trials: int = 1
    x: Floats | None = None  # (rows,)


def marginals(model: OneWay) -> dict[str, Floats]:
    """For each parameter, a fine grid of values and their cumulative probabilities."""
    # The closed form is cheap, and a normal posterior can be sharp, so it gets a finer grid.
    fineness = 3 if model.family == "gaussian" else 1
    axes = {name: _first_axis(model, name, fineness * _NODES[name]) for name in model.priors}
    logs = _log_marginals(model, axes)
    for depth in _DEPTHS:
        axes = {n: _refined(axes[n], logs[n], depth, fineness * _NODES[n]) for n in axes}
        logs = _log_marginals(model, axes)
    return {name: _cumulative(name, axes[name], logs[name]) for name in axes}


def _value(name: str, node: Floats) -> Floats:
    """All but the coefficient are integrated on the log scale, nu above its bound of 1."""
    return node if name in (INTERCEPT, "x") else np.exp(node) + (name == "nu")


def _estimates(model: OneWay) -> tuple[Floats, float]:
    """Each group's own estimate on the link's scale, and the smallest standard error."""
    rows, total = model.y.shape[1], model.y.sum(axis=1)
    if model.family in ("gaussian", "student"):
        noise = float(np.median(model.y.std(axis=1, ddof=1)))
        found = model.y.mean(axis=1) if model.x is None else model.y @ model.x / (model.x @ model.x)
        return found, noise / rows**0.5
    if model.family == "binomial":
        size = rows * model.trials
        return special.logit((total + 0.5) / (size + 1)), 2 / size**0.5
    return np.log((total + 0.5) / rows), float(total.max() + 1) ** -0.5


def _first_axis(model: OneWay, name: str, size: int) -> Floats:
    estimates, error = _estimates(model)
    centre, width = next(iter(model.priors.values()))[1][-2:]
    extent = np.ptp(np.append(estimates, centre)) + 10 * error
    if name in (INTERCEPT, "x"):
        around = [(np.median(estimates), error / len(estimates) ** 0.5), (centre, width)]
        ends = [(c, s, np.arcsinh(30 * (extent + width) / s)) for c, s in around]
        return np.unique([c + s * np.sinh(np.linspace(-u, u, size // 2)) for c, s, u in ends])
    ranges = {SD: (1e-6 * error, 1e3 * extent), "sigma": (0.1 * error, 30 * extent)}
    return np.linspace(*np.log(ranges.get(name, (1e-3, 1e4))), size)


def _refined(nodes: Floats, logs: Floats, depth: float, size: int) -> Floats:
    """New nodes, dense where the density is high. A peak between two nodes counts as high."""
    is_peak = (logs >= np.append(logs[1:], 0)) & (logs >= np.append(0, logs[:-1]))
    heights = np.where(is_peak & (logs > -10 * depth), 0, logs)
    heights = np.maximum(heights[1:], heights[:-1])
    shares = np.where(heights > -depth, np.exp(2 * heights / depth), 1e-9)
    knots = np.append(0, shares.cumsum()) / shares.sum()
    return np.asarray(np.interp(np.linspace(1e-6, 1 - 1e-6, size), knots, nodes))


def _log_marginals(model: OneWay, axes: dict[str, Floats]) -> dict[str, Floats]:
    values = [_value(name, nodes) for name, nodes in axes.items()]
    likelihood = _normal_likelihood if model.family == "gaussian" else _summed_likelihood
    total, widths = likelihood(model, *values), [np.gradient(nodes) for nodes in axes.values()]
    for k, (name, nodes) in enumerate(axes.items()):
        kind, arguments = model.priors[name]
        factor = _DISTRIBUTIONS[kind](*arguments).logpdf(values[k]) + np.log(widths[k])
        factor += 0 if k == 0 else nodes
        total += factor.reshape(-1, *[1] * (len(axes) - k - 1))
    # Far from the top only the largest term matters, and a sum would underflow.
    total -= total.max()
    mass, found = np.exp(np.maximum(total, -200)), {}
    for k, name in enumerate(axes):
        others = tuple(axis for axis in range(len(axes)) if axis != k)
        largest = total.max(axis=others)
        logs = np.where(largest > -150, np.log(mass.sum(axis=others)), largest) - np.log(widths[k])
        found[name] = np.maximum(logs - logs.max(), -1e6)
    return found


def _normal_likelihood(model: OneWay, beta: Floats, sd: Floats, sigma: Floats) -> Floats:
    (groups, rows), means = model.y.shape, model.y.mean(axis=1)
    deviations, beta = model.y - means[:, None], beta[:, None, None]
    within, between = (deviations**2).sum(), (means**2).sum()
    if model.x is None:
        between = groups * (means.var() + (beta - means.mean()) ** 2)
    else:
        within += groups * (model.x @ model.x) * beta**2 - 2 * beta * (deviations @ model.x).sum()
    variance = sd[:, None] ** 2 + sigma**2 / rows
    constant = groups * (np.log(variance) / 2 + (rows - 1) * np.log(sigma))
    return np.asarray(-constant - within / (2 * sigma**2) - between / (2 * variance))


def _summed_likelihood(model: OneWay, beta: Floats, sd: Floats, *own: Floats) -> Floats:
    """Each group's linear predictor is summed over a grid, which one matrix product does."""
    estimates, error = _estimates(model)
    step = error / 5
    inner = np.arange(estimates.min() - 4 * error, estimates.max() + 4 * error, step)
    outer = step * np.cumsum(1.07 ** np.arange(130))
    eta = np.concatenate([inner[0] - outer[::-1], inner, inner[-1] + outer])
    widths = np.gradient(eta)
    # A normal density narrower than the grid would fall between its nodes.
    resolved = np.maximum(sd, 0.65 * np.interp(beta, eta, widths)[:, None])
    exponents = -0.5 * ((eta - beta[:, None, None]) / resolved[..., None]) ** 2
    kernel = _exp(exponents - exponents.max(axis=-1, keepdims=True)).reshape(-1, len(eta)) * widths
    kernel /= kernel.sum(axis=1, keepdims=True)
    grids = [grid.reshape(-1, 1) for grid in np.meshgrid(*own, indexing="ij")]
    total: Floats | float = 0.0
    for group in model.y:
        logs = np.atleast_2d(sum(_ROWS[model.family](y, eta, model.trials, *grids) for y in group))
        tops = logs.max(axis=1)
        total = total + np.log(kernel @ _exp(logs - tops[:, None]).T) + tops
    return np.reshape(total, (len(beta), len(sd), *map(len, own)))


def _exp(logs: Floats) -> Floats:
    """The floor keeps products out of the subnormal numbers, on which arithmetic is slow."""
    return np.asarray(np.exp(np.maximum(logs, -330)))


def _student(y: float, eta: Floats, trials: int, sigma: Floats, nu: Floats) -> Floats:
    constant = special.betaln(nu / 2, 0.5) + np.log(sigma * nu**0.5)
    return np.asarray(-constant - (nu + 1) / 2 * np.log1p((y - eta) ** 2 / (sigma**2 * nu)))


def _negative_binomial(y: float, eta: Floats, trials: int, shape: Floats) -> Floats:
    constant = special.gammaln(y + shape) - special.gammaln(shape) + shape * np.log(shape)
    return np.asarray(constant + y * eta - (y + shape) * np.logaddexp(eta, np.log(shape)))


_ROWS: dict[str, Callable[..., Floats]] = {
    "student": _student,
    "negative_binomial": _negative_binomial,
    "poisson": lambda y, eta, trials: y * eta - np.exp(np.minimum(eta, 100)),
    "binomial": lambda y, eta, trials: y * eta - trials * np.logaddexp(0, eta),
}


def _cumulative(name: str, nodes: Floats, logs: Floats) -> Floats:
    fine = np.interp(np.arange(20 * len(nodes) - 19) / 20, np.arange(len(nodes)), nodes)
    density = np.exp(interpolate.PchipInterpolator(nodes, logs)(fine))
    cumulative = np.append(0, np.cumsum(np.diff(fine) * (density[1:] + density[:-1])))
    return np.array([_value(name, fine), cumulative / cumulative[-1]])
