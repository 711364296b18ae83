"""Finds the modes of a posterior that have mass, from the program's own log density.

Chains that start around one estimate agree with each other even if it lies in the wrong mode, so
no check on their draws can stand in for this.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...maths.convergence import convergence_table
from ...support.arrays import Floats, Indices
from ..engines.client import Run, Session
from .diagnostics import FEWEST_EFFECTIVE_DRAWS, LARGEST_RHAT
from .metric import estimate_metric
from .peaks import SAME_PEAK, climb, far_starts, parted_by_valleys
from .space import Space

_LEAST_SHARE = 1 / FEWEST_EFFECTIVE_DRAWS  # A lighter mode is worth under one effective draw.
_SAME_CLOUD = 3  # Short chains whose means are within so many sds have met.
_STEEP = 1  # Where the log density still rises by this much in an sd, there is no peak.
_CHAINS, _STAGES = 3, (40, 100, 200)  # These runs weigh a mode.
_DOUBT = 3  # This multiplies the gap between the two estimates of a log mass.
_LEAST_STAY = 0.1  # Chains leave a shallower peak so soon that any run visits it as it should.


@dataclass(frozen=True)
class Mode:
    region: int  # This is the position of its peak.
    points: Floats  # These are draws from it.
    variables: dict[str, Floats]  # These are the same draws, as (1, draws, ...).
    least: float  # This and the next bound its log mass.
    most: float


@dataclass(frozen=True)
class Landscape:
    """Each point belongs to the region of the nearest peak."""

    peaks: Floats
    sds: Floats
    modes: tuple[Mode, ...] = ()  # These have mass. A lone peak is not weighed, and leaves none.

    def regions(self, points: Floats) -> Indices:
        centre = self.peaks[0]
        peaks = (self.peaks - centre) / self.sds
        nearness = (points - centre) / self.sds @ peaks.T - np.vecdot(peaks, peaks) / 2
        return np.asarray(nearness.argmax(axis=-1))

    def is_mixed_by(self, points: Floats) -> bool:
        """Whether chains change modes often enough for their shares to be the modes' masses."""
        regions = self.regions(points)
        table = convergence_table(np.array([1.0 * (regions == m.region) for m in self.modes]))
        # The folded R-hat of an even split is undefined. A mode that no chain visits has no ESS.
        is_enough = table["ess_bulk"] >= FEWEST_EFFECTIVE_DRAWS
        return bool(is_enough.all() and not (table["rhat"] > LARGEST_RHAT).any())

    def starts(self, chains: int, rng: np.random.Generator) -> Floats:
        modes = (self.modes[chain % len(self.modes)] for chain in range(chains))
        return np.array([rng.choice(mode.points) for mode in modes])


@dataclass(frozen=True)
class Surveyor:
    session: Session
    space: Space
    wanted: list[str]
    is_direct: bool
    cores: int
    rng: np.random.Generator

    def survey(self, ends: Floats, variances: Floats) -> Landscape:
        """`ends` are where a run's chains stopped, and `variances` are from its metric."""
        sds = np.sqrt(variances)
        with np.errstate(all="ignore"):  # Far from the posterior, much overflows.
            landscape, modes = Landscape(self._peaks(ends, sds), sds), list[Mode]()
            if len(landscape.peaks) == 1:
                return landscape
            order = np.argsort(self.session.log_density(landscape.peaks)[0])
            landscape = replace(landscape, peaks=landscape.peaks[order])
            moves_left = len(order)
            while len(modes) < len(landscape.peaks) > 1:
                if isinstance(found := self._weigh(landscape, len(modes)), Mode):
                    modes.append(found)
                    continue
                # A false peak's region holds part of its neighbours' mass, so they are weighed
                # anew without it. That is also why the lowest peaks go first.
                peaks = np.delete(landscape.peaks, len(modes), 0)
                # Its chains may have gone to a mode that no climb reached.
                new = [x for x in found if _is_apart(x, peaks, _SAME_CLOUD * sds)]
                if new and moves_left:
                    peaks, moves_left = np.vstack([new[0], peaks]), moves_left - 1
                landscape, modes = replace(landscape, peaks=peaks), []
        modes.sort(key=lambda mode: -mode.least)
        heavy = (mode for mode in modes if mode.most > modes[0].least + np.log(_LEAST_SHARE))
        return replace(landscape, modes=tuple(heavy))

    def _peaks(self, ends: Floats, sds: Floats) -> Floats:
        density, space = self.session.log_density, self.space
        # Effects that are not standardised take far longer to adjust to a parameter that is held.
        far = far_starts(density, space, ends[0], sds, rounds=60 if self.is_direct else 7)
        if not self.is_direct and (peaks := self._climbed(ends, far, sds)) is not None:
            return peaks
        # Where the effects are not standardised, the highest point lies far from the mass,
        # so short chains take the place of the climb.
        drawn = self._draw(np.vstack([ends, far]), sds**2, 20, list(space.parameters), depth=6)
        return _distinct(space.unconstrain(drawn).mean(axis=1), _SAME_CLOUD * sds)

    def _climbed(self, ends: Floats, far: Floats, sds: Floats) -> Floats | None:
        """The peaks that climbs reach, or None if the chains are under no peak.

        That happens where a predictor can shrink sigma until the effects pass through every row.
        """
        density, starts = self.session.log_density, np.insert(far, 1, ends, axis=0)
        points, heights = climb(density, self.space, starts, sds, merges=True)
        if np.abs(density(points[:1])[1] * sds).max() > _STEEP:
            return None
        # No greater width could make up for lying this far below the best. The peaks that
        # chains were under are kept all the same, so that those chains get moved.
        is_high = heights > heights.max() - 30 - 3 * len(sds)
        is_high[: 1 + len(ends)] = True
        return parted_by_valleys(density, _distinct(points[is_high], SAME_PEAK * sds))

    def _weigh(self, landscape: Landscape, region: int) -> Mode | Floats:
        """If the chains leave the peak, the result is where each of them went."""
        space, metric = self.space, landscape.sds**2
        stages: list[tuple[Floats, dict[str, Floats]]] = []
        starts = np.tile(landscape.peaks[region], (_CHAINS, 1))
        if not len(self._usable(starts)):
            return starts[:0]
        for length in _STAGES:
            variables = self._draw(starts, metric, length, [*space.parameters, *self.wanted])
            drawn = space.unconstrain(variables)
            stays = landscape.regions(drawn) == region
            is_left = not stays[:, length // 2 :].any()
            if is_left or (stays.mean() < _LEAST_STAY and not stages):
                return np.asarray(drawn[:, length // 2 :].mean(axis=1))
            if stays.mean() < _LEAST_STAY:
                break
            points = drawn[stays]
            kept = {name: values[stays][None] for name, values in variables.items()}
            stages.append((points, kept))
            starts = self.rng.choice(points, _CHAINS)
            metric = estimate_metric(space, points)
        points, kept = stages[-1]
        return Mode(region, points, kept, *self._bounds(landscape, region, points))

    def _bounds(self, landscape: Landscape, region: int, points: Floats) -> tuple[float, float]:
        """Importance sampling from a normal errs low, and its reverse errs high.

        The two are close if the mode is nearly normal. If not, short chains may have seen only a
        part of it, so the high figure is raised: doubt keeps a mode.
        """
        fitted, fresh = np.array_split(points, 2)
        centre, metric = fitted.mean(axis=0), estimate_metric(self.space, fitted)
        normals = self.rng.normal(size=points.shape)
        if metric.ndim == 2:
            root = np.linalg.cholesky(metric)
            proposed, scores = normals @ root.T, np.linalg.solve(root, (fresh - centre).T).T
            root = np.diag(root)
        else:
            root = np.sqrt(metric)
            proposed, scores = normals * root, (fresh - centre) / root
        both, scores = np.vstack([centre + proposed, fresh]), np.vstack([normals, scores])
        ratios = self.session.log_density(both)[0] + np.vecdot(scores, scores) / 2
        is_inside = landscape.regions(both) == region
        ratios = np.where(is_inside, ratios + np.log(root).sum(), -np.inf)
        least = np.logaddexp.reduce(ratios[: len(points)]) - np.log(len(points))
        most = np.log(len(fresh)) - np.logaddexp.reduce(-ratios[len(points) :])
        return float(min(least, most)), float(max(least, most) + _DOUBT * abs(most - least))

    def _usable(self, points: Floats) -> Floats:
        """An engine refuses a start without a density, or one that rounds onto a bound."""
        given = [self.space.constrain(point) for point in points]
        back = self.space.unconstrain({n: np.array([g[n] for g in given]) for n in given[0]})
        is_kept = np.isclose(back, points, atol=1e-3).all(axis=1)
        is_regular = [not self.space.is_nearly_singular(values) for values in given]
        has_density = np.isfinite(self.session.log_density(back)[0])
        return np.asarray(points[is_kept & has_density & np.array(is_regular)])

    def _draw(
        self, starts: Floats, metric: Floats, length: int, wanted: list[str], depth: int = 9
    ) -> dict[str, Floats]:
        starts = usable if len(usable := self._usable(starts)) else starts[:1]
        run = Run(
            inits=[self.space.constrain(point) for point in starts],
            inverse_metrics=[metric] * len(starts),
            step_size=0.5,
            warmup=30,
            draws=length,
            adapt_delta=0.8,
            max_treedepth=depth,
            seed=int(self.rng.integers(2**31)),
            cores=min(self.cores, len(starts)),
            wanted=wanted,
        )
        return self.session.sample(run, None).variables


def _is_apart(point: Floats, others: Floats, tolerance: Floats) -> bool:
    return bool((np.abs(point - others) > tolerance).any(axis=1).all())


def _distinct(points: Floats, tolerance: Floats) -> Floats:
    kept = [points[0]]
    for point in points[1:]:
        if _is_apart(point, np.array(kept), tolerance):
            kept.append(point)
    return np.array(kept)


def contrast(names: list[str], modes: list[Floats]) -> tuple[str, ...]:
    """Says which parameters tell the modes apart. Each mode is (parameters, draws)."""
    medians = np.array([np.median(draws, axis=1) for draws in modes])
    narrowest = np.min([draws.std(axis=1) for draws in modes], axis=0)
    gaps = np.ptp(medians, axis=0) / (narrowest + 1e-300)
    named = [k for k in np.argsort(-gaps)[:3] if gaps[k] >= min(2, gaps.max())]
    return tuple(
        f"{names[k]} is near {' or '.join(f'{value:.3g}' for value in medians[:, k])}"
        for k in named
    )
