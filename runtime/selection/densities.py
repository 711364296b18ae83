"""What this package knows of particular families and priors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lmer2stan.transpiler import Prior

from ..arrays import Floats, Indices
from ..likelihoods import Observed
from ..problem import Problem


@dataclass(frozen=True, eq=False)
class Cases:
    """Observations that are independent given the parameters. Equal ones in a row are counted."""

    row: Indices
    count: Floats
    response: Floats  # Unlike the likelihood's own, it is never logged.
    observed: Observed  # It describes one of each.

    @classmethod
    def whole_rows(cls, problem: Problem) -> "Cases":
        rows = np.arange(problem.n_rows)
        return cls(rows, np.ones(len(rows)), problem.design.response, problem.observed)

    @classmethod
    def single(cls, problem: Problem) -> "Cases":
        """The smallest cases, which are the same however the table sums or counts them."""
        rows, observed = cls.whole_rows(problem), problem.observed
        if rows.is_continuous:  # Its weights are precisions.
            return rows
        if observed.family.support == "successes":
            counts = np.column_stack([observed.trials - observed.y, observed.y])
            row, outcome = np.nonzero(counts)
            y = outcome.astype(float)
            return cls(row, counts[row, outcome], y, replace(observed, y=y, trials=1.0))
        # A row that counts less than once has no whole case to give, so it is one case itself.
        count = np.maximum(rows.count * observed.weights, 1)
        one = replace(observed, weights=observed.weights / count)
        return replace(rows, count=count, observed=one)

    @property
    def is_continuous(self) -> bool:
        return self.observed.family.support in ("real", "positive")

    @property
    def frequency(self) -> Floats:
        return self.count if self.is_continuous else self.count * self.observed.weights

    def take(self, some: Indices) -> "Cases":
        return Cases(
            self.row[some], self.count[some], self.response[some], self.observed.take(some)
        )


def default_given_stated(problem: Problem, weights: Floats) -> tuple[float, Floats, float]:
    """Given the coefficients with a user's prior, weights @ beta is normal under the default.

    Its mean is constant + slopes @ beta. This returns the constant, the slopes and the sd.
    """
    rows, centre, sd = problem.default_prior
    is_default = np.array([c.prior is None for c in problem.model.coefficients], dtype=bool)
    along = np.linalg.solve(rows[:, is_default].T, weights[is_default])
    constant, slopes, length = along @ centre, weights - along @ rows, float(np.linalg.norm(along))
    # Rounding must not tie one coefficient to another whose prior is flat.
    noise = 1e-9 * length * np.linalg.norm(problem.design.X, axis=0) / problem.n_rows**0.5
    slopes[is_default | (np.abs(slopes) <= noise)] = 0
    return float(constant) if abs(constant) > 1e-9 * length * sd else 0, slopes, length * sd


def log_normal(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi))


def log_prior(prior: Prior, x: Floats) -> Floats:
    """Normalised over the distribution's own support."""
    if prior.is_flat:
        return np.zeros_like(x)
    if prior.name == "normal":
        return log_normal(x, *prior.arguments)
    return np.asarray(distribution(prior).logpdf(x))


def distribution(prior: Prior) -> Any:
    from scipy import stats

    match prior.name, prior.arguments:
        case "uniform", (lower, upper):
            return stats.uniform(lower, upper - lower)
        case "exponential", (rate,):
            return stats.expon(scale=1 / rate)
        case "gamma", (shape, rate):
            return stats.gamma(shape, scale=1 / rate)
        case "inv_gamma", (shape, scale):
            return stats.invgamma(shape, scale=scale)
        case "lognormal", (location, scale):
            return stats.lognorm(scale, scale=np.exp(location))
    names = {"normal": "norm", "student_t": "t", "double_exponential": "laplace"}
    return getattr(stats, names.get(prior.name, prior.name))(*prior.arguments)
