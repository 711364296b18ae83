"""Looks for the peaks of a program's log density, far from where its chains have been.

A second mode arises where two parameters can absorb the same thing. So each bounded parameter is
held far from its estimate while the others adjust, and is then let go. A narrow prior can also
make a peak of its own, which a walk along each coordinate comes across.
"""

from collections.abc import Callable

import numpy as np

from ...support.arrays import Floats, chunks
from .space import Space

# From points, one in each row, to their log densities and gradients.
Density = Callable[[Floats], tuple[Floats, Floats]]

_PUSHES = (-4, -1.5, 1.5, 5)  # A push of 1 multiplies a scale by about e.
_WALK = 3 * 1.18 ** np.arange(15)  # These distances are in posterior sds.
_WAY = np.linspace(0, 1, 22)[1:-1]
_SHALLOW = 0.5  # A dip of this much in the log density does not hold a chain.
_MOST_ROUNDS = 150
_MEMORY = 4
_LEAST_GAIN = 2e-3
SAME_PEAK = 1.5  # Climbs that end within so many sds, in every coordinate, have met.


def far_starts(density: Density, space: Space, home: Floats, sds: Floats, rounds: int) -> Floats:
    """Points that explain the data in other ways than `home`. The first is home's own peak."""
    pushed = np.repeat(np.flatnonzero(space.reach), len(_PUSHES))
    is_held = pushed[:, None] == np.arange(len(home))
    pushes = space.reach * np.resize(_PUSHES, len(pushed))[:, None]
    # A chain may have stopped far out in a tail, from where a push would only lead to the middle.
    origins = np.where(pushes > 0, np.maximum(home, space.centre), np.minimum(home, space.centre))
    starts = np.where(is_held, origins + pushes, home)
    starts, free = np.vstack([home, starts]), np.vstack([sds, sds * ~is_held])
    adjusted = climb(density, space, starts, free, rounds)[0]
    return np.vstack([adjusted, *_rises(density, space, adjusted[0], sds)])


def _rises(density: Density, space: Space, home: Floats, sds: Floats) -> list[Floats]:
    """The points at which a walk away from `home` starts to go up again."""
    found, walked = [], np.flatnonzero(~space.is_effect)
    distances = np.array([_WALK, -_WALK])
    for part in chunks(len(walked), distances.size * len(home)):
        axes = walked[part, None, None, None] == np.arange(len(home))
        points = home + axes * sds * distances[..., None]
        heights, gradients = density(points.reshape(-1, len(home)))
        rises = (gradients.reshape(points.shape) * (points - home)).sum(axis=-1) > 0
        rises[..., 1:] |= np.diff(heights.reshape(rises.shape)) > 0
        found.append(points[np.diff(1 * rises, prepend=0) > 0])
    return found


def parted_by_valleys(density: Density, points: Floats) -> Floats:
    """A climb can stall on a ridge. Such a point has a straight way up to a higher one."""
    if len(points) == 1:
        return points
    heights = density(points)[0]
    highest, *others = np.argsort(-heights)
    kept = [highest]
    for k in others:
        ways = points[k] + _WAY[:, None, None] * (points[kept] - points[k])
        on_the_way = density(ways.reshape(-1, points.shape[1]))[0].reshape(len(_WAY), -1)
        if not (on_the_way > heights[k] - _SHALLOW).all(axis=0).any():
            kept.append(k)
    return points[kept]


def climb(
    density: Density,
    space: Space,
    starts: Floats,
    sds: Floats,
    rounds: int = _MOST_ROUNDS,
    merges: bool = False,
) -> tuple[Floats, Floats]:
    """L-BFGS from all starts at once, so that a round is one call of the engine.

    It returns the points and their heights. A coordinate whose sd is zero stays where it is, and
    all but the first climb stop if they come to the first, when `merges` is set.
    """
    points, sds = starts.copy(), np.broadcast_to(sds, starts.shape)
    heights, gradients = density(points)
    slopes, scales, trust = gradients * sds, np.ones(len(points)), np.ones(len(points))
    steps, changes = np.zeros((2, _MEMORY, *points.shape))
    # Short steps cannot leap over a peak, but a coordinate without a reach has no natural limit.
    per_reach = np.divide(sds, space.reach, out=np.zeros(sds.shape), where=space.reach > 0)
    live = np.flatnonzero(np.isfinite(heights))
    for _ in range(rounds):
        if not len(live):
            break
        slope = slopes[live]
        step = _direction(slope, steps[:, live], changes[:, live], scales[live])
        step *= (trust[live] / np.maximum(np.abs(step * per_reach[live]).max(axis=1), 1))[:, None]
        trials, promised = points[live] + step * sds[live], np.vecdot(step, slope)
        reached, gradients = density(trials)
        gain, new_slope = reached - heights[live], gradients * sds[live]
        is_better, change = gain > 0, slope - new_slope
        curvature = np.vecdot(step, change)
        # Where the density curves upwards there is nothing to learn, but steps may grow.
        learns = is_better & (curvature > 0)
        taught, moved, root = live[learns], live[is_better], np.sqrt(curvature[learns])[:, None]
        steps[1:, taught], changes[1:, taught] = steps[:-1, taught], changes[:-1, taught]
        steps[0, taught], changes[0, taught] = step[learns] / root, change[learns] / root
        scales[taught] = 1 / np.vecdot(changes[0, taught], changes[0, taught])
        shrink = np.clip(promised / (2 * (promised - np.minimum(gain, 0)) + 1e-300), 0.01, 0.5)
        longer = np.where(learns, 1, 4 * trust[live])
        trust[live] = np.where(is_better, longer, shrink * trust[live])
        points[moved], heights[moved] = trials[is_better], reached[is_better]
        slopes[moved] = new_slope[is_better]
        goes_on = (promised > _LEAST_GAIN) | (is_better & (np.abs(new_slope).max(axis=1) > 0.05))
        if merges:
            is_apart = (np.abs(points[live] - points[0]) > SAME_PEAK * sds[live]).any(axis=1)
            goes_on &= is_apart | (live == 0)
        live = live[goes_on]
    return points, heights


def _direction(slope: Floats, steps: Floats, changes: Floats, scales: Floats) -> Floats:
    """The two loops of Nocedal (1980). Each step and its change have a product of 1, or are 0."""
    direction, weights = slope.copy(), []
    for step, change in zip(steps, changes, strict=True):
        weights.append(np.vecdot(step, direction)[:, None])
        direction -= weights[-1] * change
    direction *= scales[:, None]
    for step, change, weight in zip(steps[::-1], changes[::-1], weights[::-1], strict=True):
        direction += (weight - np.vecdot(change, direction)[:, None]) * step
    return direction
