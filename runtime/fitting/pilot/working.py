"""Working weights and a working response: the normal likelihood that is closest to the true one.

Derivatives are averaged over the uncertainty in each row's linear predictor, which at few rows
per level serves far better than taking them at the mode. Stein's identity gives both averages
from the log density alone.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from lmer2stan.transpiler import IDENTITY, Support

from ...maths.families.links import link_functions
from ...maths.families.lookup import predictor_range
from ...support.arrays import Floats
from ..problem.problem import Problem
from .scalars import Scalar

_NODES, _MASSES = hermegauss(5)
_MASSES /= _MASSES.sum()
_LONGEST_STEP = 2  # This bounds a linear predictor's step, in its own unit.


class Approximation:
    """The state of each row, and of the family's own parameters, between rounds of the pilot."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.observed, self.unit = problem, problem.observed, problem.unit
        self.offset = 0.0 if problem.design.offset is None else problem.design.offset
        self.lowest, self.highest = predictor_range(problem.design.family)
        guesses = problem.first_guesses
        self.scalars = {p.name: Scalar.of(p, guesses[p.name]) for p in problem.model.auxiliary}
        if problem.model.thresholds:  # They keep their spacing, and only their stretch is fitted.
            self.scalars["thresholds"] = Scalar((0, None), 0, 0)
        self.eta = self._inside(_first_predictor(problem))
        self.sd = np.full(problem.n_rows, 0.1 * self.unit)

    def move_to(self, eta: Floats, sd: Floats) -> float:
        """Step towards a new linear predictor (without the offset); returns the step's size."""
        limit = _LONGEST_STEP * self.unit
        step = (
            self._inside(self.eta + np.clip(eta + self.offset - self.eta, -limit, limit)) - self.eta
        )
        self.eta, self.sd = self.eta + step, np.clip(sd, 1e-6 * self.unit, 3 * self.unit)
        points = self.eta + np.outer([-1, 1], self._feasible_sd())
        for name, scalar in self.scalars.items():
            scalar.improve(partial(self._mean_total, points, name))
        return float(np.sqrt(np.mean((step / self.sd) ** 2)))

    def weights_and_response(self) -> tuple[Floats, Floats]:
        sd = self._feasible_sd()
        density = self._density(self.eta + np.outer(_NODES, sd))
        score = (_MASSES * _NODES) @ density / sd
        weights = (_MASSES * (1 - _NODES**2)) @ density / sd**2
        weights = np.maximum(weights, 1e-4 * np.abs(weights).mean())
        return weights, self.eta - self.offset + score / weights

    def values(self, changed: Mapping[str, float] | None = None) -> dict[str, Floats | float]:
        values: dict[str, Floats | float] = {name: own.value for name, own in self.scalars.items()}
        values |= changed or {}
        if "thresholds" in values:
            gaps = np.diff(self.problem.threshold_centres)
            values["thresholds"] = values["thresholds"] * (self.problem.threshold_spacing @ gaps)
        return values

    @property
    def log_variances(self) -> dict[str, float]:
        return {name: scalar.variance for name, scalar in self.scalars.items()}

    def _mean_total(self, points: Floats, name: str, value: float) -> float:
        return float(self._density(points, {name: value}).sum() / len(points))

    def _density(self, eta: Floats, changed: Mapping[str, float] | None = None) -> Floats:
        density = self.observed.log_kernel(eta, self.values(changed))
        for edge in (self.lowest, self.highest):
            if np.isfinite(edge):  # A barrier, so that the chains can start inside the range.
                density = density + 0.25 * np.log(np.abs(eta - edge))
        return density

    def _feasible_sd(self) -> Floats:
        room = np.minimum(self.eta - self.lowest, self.highest - self.eta)
        return np.asarray(np.minimum(self.sd, room / (2 * _NODES[-1])))

    def _inside(self, eta: Floats) -> Floats:
        margin = 1e-2 * min(self.unit, 1 if self.highest == 1 else np.inf)
        return np.asarray(np.clip(eta, self.lowest + margin, self.highest - margin))


def _first_predictor(problem: Problem) -> Floats:
    observed, family = problem.observed, problem.design.family
    if family.has_thresholds:
        centres, offset = problem.threshold_centres, problem.design.offset
        shift = np.mean(centres - problem.threshold_spacing @ np.diff(centres))
        return np.asarray((np.zeros(problem.n_rows) if offset is None else offset) - shift)
    overall = float(observed.y.mean())
    if family.support is Support.SUCCESSES:
        mean = (observed.y + 0.5) / (observed.trials + 1)
    elif family.support.is_discrete:
        mean = observed.y + 0.5 * min(1, overall + 0.01)
    else:
        mean = (observed.y + overall) / 2
        mean = mean if family.link is IDENTITY else np.maximum(mean, overall / 10)
    return link_functions(family.link).of_mean(mean)
