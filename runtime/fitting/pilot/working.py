"""Working weights and a working response: the normal likelihood that is closest to the true one.

Derivatives are averaged over the uncertainty in each row's linear predictor, which at few rows
per level serves far better than taking them at the mode. Stein's identity gives both averages
from the log density alone.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from lmer2stan.transpiler import IDENTITY, Support

from ...maths.families.law import Values
from ...maths.families.links import link_functions
from ...maths.families.lookup import predictor_range
from ...support.arrays import Floats
from ..problem.problem import Problem
from .scalars import Scalar

_NODES, _MASSES = hermegauss(5)
_MASSES /= _MASSES.sum()
_REPLICATED_ROWS = 100_000  # About this many simulated responses give the information.
_LONGEST_STEP = 2  # This bounds a linear predictor's step, in its own unit.


class Approximation:
    """The state of each working row, and of the family's own parameters, between rounds."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.observed, design = problem, problem.observed, problem.design
        self.others = problem.model.predictors[1:]
        self.lowest, self.highest = predictor_range(design.family)
        guesses = problem.first_guesses
        self.scalars = {
            p.name: Scalar.of(p, guesses.get(p.name, 1)) for p in problem.model.auxiliary
        }
        if problem.model.thresholds:  # They keep their spacing, and only their stretch is fitted.
            self.scalars["thresholds"] = Scalar((0, None), 0, 0)
        # These arrays have a row for each predictor. The observations run along it.
        self.unit = np.array(
            [[problem.value(p.unit)] for p in problem.model.predictors], dtype=float
        )
        offsets = [design.offset, *(design.other_offsets.get(p.name) for p in self.others)]
        self.offset = np.array(
            np.broadcast_arrays(*(0.0 if x is None else x for x in offsets), [0.0])[:-1]
        )
        starts = (
            link_functions(p.link).of_mean(np.asarray(guesses.get(p.name, 1.0)))
            for p in self.others
        )
        self.eta = self._inside(np.array(np.broadcast_arrays(_first_predictor(problem), *starts)))
        self.ceilings = _ceilings(problem)
        self.sd = np.broadcast_to(0.1 * self.unit, self.eta.shape)

    def move_to(self, eta: Floats, sd: Floats) -> float:
        """Step towards new working rows (without the offset), and return the step's size."""
        eta, sd = (x.reshape(self.problem.n_rows, -1).T for x in (eta, sd))
        limit = _LONGEST_STEP * self.unit
        step = (
            self._inside(self.eta + np.clip(eta + self.offset - self.eta, -limit, limit)) - self.eta
        )
        # No row goes more than halfway to its ceiling, beyond which it would have no density.
        step /= max(1, 2 * np.max(step / (self.ceilings - self.eta)))
        self.eta, self.sd = self.eta + step, np.clip(sd, 1e-6 * self.unit, 3 * self.unit)
        points = self._around()
        for name, scalar in self.scalars.items():
            scalar.improve(partial(self._mean_total, points, name))
        return float(np.sqrt(np.mean((step / self.sd) ** 2)))

    def weights_and_response(self) -> tuple[Floats, Floats]:
        if self.others:
            return self._scoring_step()
        (sd,) = self._feasible_sd()
        density = self._density(self.eta + np.multiply.outer(_NODES, sd[None]))
        score = (_MASSES * _NODES) @ density / sd
        weights = (_MASSES * (1 - _NODES**2)) @ density / sd**2
        # One row far out in a steep tail could raise a mean, and so this floor, without limit.
        sizes = np.abs(weights[weights != 0])
        weights = np.maximum(weights, 1e-4 * (np.quantile(sizes, 0.9) if len(sizes) else 1))
        return weights, (self.eta - self.offset)[0] + score / weights

    def _scoring_step(self) -> tuple[Floats, Floats]:
        """Uses Fisher scoring, since a row's curvature in several predictors is seldom definite.

        The information is the mean outer product of the scores of simulated responses.
        """
        problem, family, observed = self.problem, self.observed.family, self.observed
        score = self._scores(self._density, self._around()).mean(axis=0)
        n_replicates = int(np.clip(_REPLICATED_ROWS // problem.n_rows, 4, 64))
        eta = np.broadcast_to(self.eta, (n_replicates, *self.eta.shape))
        codes = range(len(problem.design.categories or ()))
        law = observed.law(self._row_values(eta), codes)
        y = law.draw(np.random.default_rng(0), eta[:, 0])
        y = np.log(y) if family.logs_response else y
        scores = self._scores(
            lambda at: observed.law(self._row_values(at)).log_kernel(y, at[:, 0]), eta
        )
        information = np.einsum("rpn,rkn->npk", scores, scores) / n_replicates
        information *= np.reshape(observed.frequencies, (-1, 1, 1))
        information += np.diag(
            1e-3 * information.mean(axis=0).diagonal() + 1e-12 / self.unit[:, 0] ** 2
        )
        step = np.linalg.solve(information, score.T[..., None])[..., 0]
        return information, np.ravel((self.eta - self.offset).T + step)

    def _scores(self, density: Callable[[Floats], Floats], points: Floats) -> Floats:
        """Returns the derivatives in each predictor, or zero where a row has no density."""
        steps = 1e-4 * self.unit * np.eye(len(self.unit))[..., None]
        changes = np.stack([density(points + step) - density(points - step) for step in steps], 1)
        return np.asarray(np.where(np.isfinite(changes), changes, 0) / (2e-4 * self.unit))

    def _around(self) -> Floats:
        """Returns points one sd from eta in every predictor. Each pair's signs are balanced."""
        size = len(self.eta)
        turns = np.arange(2 ** size.bit_length())[:, None] & np.arange(1, size + 1)
        return np.asarray(
            self.eta + (-1.0) ** np.bitwise_count(turns)[..., None] * self._feasible_sd()
        )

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

    def _row_values(self, eta: Floats, changed: Mapping[str, float] | None = None) -> Values:
        """Returns the auxiliary parameters. `eta` is (points, predictors, rows)."""
        others = enumerate(self.others, 1)
        return self.values(changed) | {
            p.name: link_functions(p.link).mean(eta[:, k]) for k, p in others
        }

    def _density(self, eta: Floats, changed: Mapping[str, float] | None = None) -> Floats:
        density = self.observed.log_kernel(eta[:, 0], self._row_values(eta, changed))
        for edge in (self.lowest, self.highest):
            if np.isfinite(edge):  # This barrier lets the chains start inside the range.
                density = density + 0.25 * np.log(np.abs(eta[:, 0] - edge))
        return density

    def _feasible_sd(self) -> Floats:
        room = np.minimum(self.eta[0] - self.lowest, self.highest - self.eta[0])
        rooms = np.vstack([room, (self.ceilings - self.eta)[1:]])
        return np.asarray(np.minimum(self.sd, rooms / (2 * _NODES[-1])))

    def _inside(self, eta: Floats) -> Floats:
        margin = 1e-2 * min(self.problem.unit, 1 if self.highest == 1 else np.inf)
        return np.vstack([np.clip(eta[0], self.lowest + margin, self.highest - margin), eta[1:]])


def _ceilings(problem: Problem) -> Floats:
    """For each predictor: the values at which its parameter would reach a response above it."""
    below, y = problem.model.family.below_response, problem.design.response
    return np.array([
        link_functions(p.link).of_mean(y) if p.name in below else np.full(len(y), np.inf)
        for p in problem.model.predictors
    ])  # fmt: skip


def _first_predictor(problem: Problem) -> Floats:
    observed, family = problem.observed, problem.design.family
    if family.has_thresholds:
        centres, offset = problem.threshold_centres, problem.design.offset
        shift = np.mean(centres - problem.threshold_spacing @ np.diff(centres))
        return np.asarray((np.zeros(problem.n_rows) if offset is None else offset) - shift)
    if not family.support.has_mean:
        return np.full(
            problem.n_rows, np.log(problem.category_counts[1] / problem.category_counts[0])
        )
    # A row at a point mass says little about the predictor, and starts at the others' mean.
    modelled = problem.value(problem.model.likelihood.response.modelled)
    y = np.full(problem.n_rows, overall := float(modelled.mean()))
    y[~np.isin(observed.y, family.point_masses)] = modelled
    if family.support is Support.SUCCESSES:
        mean = (y * observed.trials + 0.5) / (observed.trials + 1)
    elif family.support.is_discrete:
        mean = y + 0.5 * min(1, overall + 0.01)
    else:
        mean = (y + overall) / 2
        mean = mean if family.link is IDENTITY else np.maximum(mean, overall / 10)
    return link_functions(family.link).of_mean(mean)
