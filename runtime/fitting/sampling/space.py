"""The sampler's unconstrained coordinates, with a guess at where the posterior lies."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any, assert_never

import numpy as np

from lmer2stan.transpiler import Global, GroupEffects, Sampled, tree

from ...maths.correlations import factor_of_partials, partials_of_factor
from ...maths.priors import stand_in
from ...support.arrays import Floats
from ..pilot.guess import Guess
from ..pilot.sd_map import SdMap
from ..problem.problem import Problem

_STANDARDISED = (Sampled.STANDARDISED_EFFECTS, Sampled.STANDARDISED_BETA)
_EFFECTS = (Sampled.STANDARDISED_EFFECTS, Sampled.NON_CENTRED_EFFECTS)
_LEAST_DIAGONAL = 1e-5


@dataclass(frozen=True)
class Coordinates:
    """One parameter. The maps are Stan's own, and the leading axes of their arguments are free."""

    declared: Global
    shape: tuple[int, ...]

    def unconstrain(self, values: Floats) -> Floats:
        lead, (lower, upper) = values.shape[: values.ndim - len(self.shape)], self.declared.bounds
        if self.declared.role is Sampled.CORRELATION_FACTOR:
            return np.arctanh(partials_of_factor(values))
        if self.declared.role is Sampled.THRESHOLDS:
            return np.concatenate([values[..., :1], np.log(np.diff(values))], axis=-1)
        flat = (values.swapaxes(-1, -2) if len(self.shape) == 2 else values).reshape(*lead, -1)
        if lower is None:
            return flat if upper is None else np.log(np.maximum(upper - flat, 1e-300))
        above = np.log(np.maximum(flat - lower, 1e-300))
        return above if upper is None else above - np.log(np.maximum(upper - flat, 1e-300))

    def constrain(self, free: Floats) -> Any:
        lower, upper = self.declared.bounds
        if self.declared.role is Sampled.CORRELATION_FACTOR:
            return factor_of_partials(np.tanh(free), self.shape[0])
        if self.declared.role is Sampled.THRESHOLDS:
            return np.cumsum(np.concatenate([free[:1], np.exp(free[1:])]))
        if lower is not None:
            free = lower + (
                np.exp(free) if upper is None else (upper - lower) / (1 + np.exp(-free))
            )
        elif upper is not None:
            free = upper - np.exp(free)
        return free.reshape(self.shape, order="F") if self.shape else float(free[0])


class Space:
    def __init__(self, declared: Iterable[Global], problem: Problem, guess: Guess) -> None:
        self.parameters: dict[str, Coordinates] = {}
        centres, variances, reaches = [], [], []
        for item in declared:
            value, variance = _guess(item, problem, guess)
            if tree.is_scalar(item):
                value, variance = (x.ravel()[item.position or 0] for x in (value, variance))
            value, variance = _inside_bounds(item, value, variance)
            self.parameters[item.name] = Coordinates(item, np.shape(value))
            centres.append(self.parameters[item.name].unconstrain(np.asarray(value)))
            variances.append(np.ravel(variance, order="F"))
            reaches.append(_reach(item, problem, guess))
        self.centre, self.variance = np.concatenate(centres), np.concatenate(variances)
        sizes, roles = (
            [len(centre) for centre in centres],
            [p.declared.role for p in self.parameters.values()],
        )
        self.is_standardised = np.repeat([role in _STANDARDISED for role in roles], sizes)
        self.is_effect = np.repeat([role in _EFFECTS for role in roles], sizes)
        self.reach = np.repeat(reaches, sizes)
        self._cuts = np.cumsum(sizes)[:-1]

    def around(self, points: Floats) -> "Space":
        """The same coordinates, with the guess taken from draws."""
        moved = copy(self)
        moved.centre, moved.variance = points.mean(axis=0), points.var(axis=0) + 1e-12
        return moved

    def constrain(self, point: Floats) -> dict[str, Any]:
        parts = zip(self.parameters.items(), np.split(point, self._cuts), strict=True)
        return {name: coordinates.constrain(free) for (name, coordinates), free in parts}

    def is_nearly_singular(self, values: dict[str, Any]) -> bool:
        """Stan finds a correlation factor's diagonal by subtraction, which loses a tiny one."""
        return any(
            np.diag(values[name]).min() < _LEAST_DIAGONAL
            for name, item in self.parameters.items()
            if item.declared.role is Sampled.CORRELATION_FACTOR
        )

    def unconstrain(self, variables: dict[str, Floats]) -> Floats:
        parts = [item.unconstrain(variables[name]) for name, item in self.parameters.items()]
        return np.concatenate(parts, axis=-1)


def _reach(item: Global, problem: Problem, guess: Guess) -> float:
    """The step that multiplies a parameter's distance from its bound by e, or 0 without one."""
    if item.role is Sampled.UNBOUNDED_SD:
        return SdMap.of(problem.terms[item.owner], guess.terms[item.owner]).width
    return float(item.bounds != (None, None))


def _guess(item: Global, problem: Problem, guess: Guess) -> tuple[Floats, Floats]:
    """A value, and a variance: of its log if it is a scale, else of the value itself."""
    role, model, stem = item.role, problem.model, item.owner
    assert isinstance(role, Sampled)
    match role:
        case Sampled.AUXILIARY:
            name = next(own.name for own in model.auxiliary if own.variable == item.name)
            return np.asarray(guess.auxiliary[name]), np.asarray(guess.log_variances.get(name, 1.0))
        case Sampled.BETA:
            first = int(bool(model.thresholds))
            return guess.beta[first:], (guess.beta_factor**2).sum(axis=1)[first:]
        case Sampled.STANDARDISED_BETA:
            return np.zeros(size := model.n_eliminated - len(problem.bounded)), np.ones(size)
        case Sampled.THRESHOLDS:
            variances = 1 / problem.category_counts[:-1]
            variances[0] += (guess.beta_factor[0] ** 2).sum()
            return guess.auxiliary["thresholds"] - guess.beta[:1], variances
        case Sampled.THRESHOLD_GAPS:
            return np.diff(guess.auxiliary["thresholds"]), 1 / problem.category_counts[1:-1]
        case Sampled.SD:
            term, estimate = problem.terms[stem].term, guess.terms[stem]
            return estimate.sds, len(term.sds) / term.width / estimate.sd_information
        case Sampled.UNBOUNDED_SD:
            sd_map = SdMap.of(problem.terms[stem], estimate := guess.terms[stem])
            return sd_map.free(estimate.sds), sd_map.variances(estimate)
        case Sampled.CORRELATION_FACTOR:
            estimate = guess.terms[stem]
            variances = 1 / estimate.cor_information[np.tril_indices(len(estimate.sds), -1)]
            return estimate.factor / estimate.sds[:, None], variances
        case Sampled.CORRELATION:
            return _guess_correlation(problem.terms[stem].term, guess.terms[stem].cor_information)
        case Sampled.NON_CENTRED_EFFECTS:
            effects = np.zeros((len(problem.terms[stem].levels), problem.terms[stem].term.width))
            effects = effects[:, 0] if len(item.type.sizes) == 1 else effects
            return effects, np.full(effects.shape, 0.25)
        case Sampled.STANDARDISED_EFFECTS:
            (block,) = (block for nest in problem.nests for block in nest if block.stem == stem)
            shape = (block.n_levels,) if block.width == 1 else (block.n_levels, block.width)
            return np.zeros(shape), np.ones(shape)
        case _:
            assert_never(role)


def _guess_correlation(term: GroupEffects, information: Floats) -> tuple[Floats, Floats]:
    """The pilot does not estimate a single correlation, so this is where its prior puts it."""
    rough = stand_in(term.correlation_prior)
    from_data = (term.width - 1) / (1 / information[np.tril_indices(term.width, -1)]).mean()
    precision = from_data + rough.scale**-2
    return np.asarray(rough.centre / rough.scale**2 / precision), np.asarray(1 / precision)


def _inside_bounds(item: Global, value: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Move a value well inside its bounds, and put its variance on the unconstrained scale."""
    lower, upper = item.bounds
    if (lower, upper) == (None, None):
        return value, variance
    sd = np.sqrt(variance) * (
        1 if lower is None or item.role in (Sampled.BETA, Sampled.CORRELATION) else np.abs(value)
    )
    lower, upper = -np.inf if lower is None else lower, np.inf if upper is None else upper
    margin = np.minimum(sd / 2, (upper - lower) / 4)
    value = np.clip(value, lower + margin, upper - margin)
    slope = 1 / (value - lower) + 1 / (upper - value)
    return value, np.minimum((sd * slope) ** 2, 1)
