"""Directions of the coefficients along which the likelihood only ever rises."""

from dataclasses import dataclass

import numpy as np

from lmer2stan.transpiler import LOG, Family

from ...data.design.design import Design
from ...maths.orthogonal import mean_square_factor, null_space, orthogonal_basis
from ...support.arrays import Floats, Indices
from .problem import Problem

_NEWTON_STEPS = 30
_SURELY_SEPARATED = 12  # After those steps, the logits of an ordinary fit are well below this.


def can_separate(family: Family) -> bool:
    """Whether outcomes become certain as the linear predictor runs off to infinity."""
    return family.support.is_discrete and family.support.has_mean and family.link.has_unit_scale


@dataclass(frozen=True)
class Limits:
    """Says which way each row's linear predictor can run off without its likelihood vanishing.

    An ordinal row appears once for each threshold beside its category.
    """

    rows: Indices
    sides: Indices  # It is 1 if the predictor may rise without end, -1 if it may fall, and else 0.
    X: Floats  # These are its slopes along the directions that no prior holds, in comparable units.
    to_coefficients: Floats  # This maps those directions to the free coefficients.


def separated_columns(
    problem: Problem, columns: list[int], free_thresholds: bool = False
) -> list[int]:
    """Finds those of X's `columns` whose coefficients can run to infinity at no cost in fit."""
    if not columns or not (problem.design.family.open_side or can_separate(problem.design.family)):
        return []
    limits = find_limits(problem, columns, free_thresholds)
    is_pinned, basis = limits.sides == 0, limits.to_coefficients
    allowed = null_space(limits.X[is_pinned])
    rising = limits.sides[~is_pinned, None] * (limits.X[~is_pinned] @ allowed)
    loadings = np.abs(basis @ allowed @ _open_directions(rising)).max(axis=1, initial=0)
    is_open = loadings > 1e-6 * np.linalg.norm(basis, axis=1)
    return [column for column, found in zip(columns, is_open, strict=True) if found]


def find_limits(problem: Problem, columns: list[int], free_thresholds: bool = False) -> Limits:
    """Treats these coefficients as free, with the flat thresholds or, if asked, with all."""
    design, y, thresholds = problem.design, problem.design.response, problem.model.thresholds
    directions = _free_directions(problem, columns)
    X = design.X.to_numpy(dtype=float) @ directions
    means = problem.mean_X @ directions if thresholds else np.zeros(len(columns))
    X -= means
    basis = orthogonal_basis(mean_square_factor(X))
    X = X @ basis
    if not thresholds:
        rows = np.arange(len(y)) if design.trials is None else np.flatnonzero(design.trials)
        rows = np.flatnonzero(y) if design.family.is_cut_at_zero else rows
        return Limits(rows, _sides(design)[rows], X if len(rows) == len(y) else X[rows], basis)
    above, below = np.flatnonzero(y > 0), np.flatnonzero(y < len(thresholds))
    rows, sides = np.concatenate([above, below]), np.repeat([1, -1], [len(above), len(below)])
    cuts = y[rows].astype(np.intp) - (sides > 0)
    is_free = np.array([free_thresholds or threshold.is_flat for threshold in thresholds])
    # A threshold's prior may follow the predictors' means, or stay where it is.
    stays = ~is_free & [not threshold.is_centred for threshold in thresholds]
    X = np.hstack(
        [X[rows] + np.outer(stays[cuts], means @ basis), -np.eye(len(thresholds))[:, is_free][cuts]]
    )
    return Limits(rows, sides, X, np.pad(basis, [(0, 0), (0, int(is_free.sum()))]))


def _free_directions(problem: Problem, columns: list[int]) -> Floats:
    """The default prior is conditional on the free coefficients, so those under it follow them."""
    coefficients = problem.model.coefficients
    directions = np.eye(len(coefficients))[:, columns]
    defaults = [k for k, coefficient in enumerate(coefficients) if coefficient.stated is None]
    if defaults and set(defaults).isdisjoint(columns):
        rows = problem.default_prior.rows
        directions[defaults] = -np.linalg.solve(rows[:, defaults], rows[:, columns])
    return directions


def _sides(design: Design) -> Indices:
    y = design.response
    if not can_separate(design.family):
        return np.full(len(y), design.family.open_side)
    may_rise = design.trials is not None and design.family.link is not LOG and y == design.trials
    return np.where(y == int(design.family.is_cut_at_zero), -1, may_rise)


def _open_directions(rows: Floats) -> Floats:
    """A logistic fit in which every row succeeds has a maximum unless there is such a direction."""
    direction, nothing = np.zeros(rows.shape[1]), np.zeros((rows.shape[1], 0))
    if not rows.size:
        return nothing
    for _ in range(_NEWTON_STEPS):
        miss = np.exp(-np.logaddexp(0, rows @ direction))
        curvature = (rows.T * (miss * (1 - miss))) @ rows
        step = np.linalg.lstsq(curvature, miss @ rows, rcond=1e-15)[0]
        if np.abs(rows @ step).max() < 1e-3:
            return nothing
        direction += step
    candidates = null_space(rows[rows @ direction < _SURELY_SEPARATED])
    margins = rows @ (candidates @ (candidates.T @ direction))
    return candidates if margins.min() > -1e-6 and margins.max() > 1 else nothing
