"""Draws of the group effects, by draws or by levels, so that memory need not hold them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..fitting.job import Job
from ..maths.elimination.merged_levels import MergedLevels
from ..maths.elimination.reduction import Reduction
from ..maths.elimination.steps import block_factor, eliminate
from ..support.arrays import Floats, Indices, chunks
from .draws import Posterior

_MOST_KEPT = 50_000_000  # Beyond this many numbers, effects are drawn again when they are needed.
_STREAM = 1_000_003  # It keeps these random numbers apart from the sampler's seeds.
# Effects too many to keep are drawn for a tile of levels and a run of draws at a time. Each such
# piece has its own random stream, so it comes out the same whenever and however it is asked for.
_TILE_LEVELS = 1024
_RUN_DRAWS = 32

# A term's effects are (draws, levels, width). A chunk has some draws of every term, by its stem.
Chunk = tuple[slice, dict[str, Floats]]
Reader = Callable[[str, Indices], Floats]  # It takes a term's stem and some of its levels.


@dataclass(frozen=True, eq=False)
class Effects:
    job: Job
    posterior: Posterior
    seed: int

    @property
    def size(self) -> int:
        return self.job.problem.n_effects

    @property
    def are_sampled(self) -> bool:
        posterior = self.posterior
        return all(term.output("b") in posterior.variables for term in posterior.model.terms)

    def chunks(self) -> Iterator[Chunk]:
        """Yields all levels, a few draws at a time. Every call gives the same numbers."""
        if not self.are_sampled:
            yield from self._integrated.chunks(self.size)
            return
        for draws in chunks(self.posterior.n_draws, self.size):
            yield draws, {stem: self._sampled(stem)[draws] for stem in self.job.problem.terms}

    def whole(self) -> dict[str, Floats]:
        """Returns all draws of all levels, by term stem."""
        terms, n_draws = self.job.problem.terms, self.posterior.n_draws
        if self.are_sampled:
            return {stem: self._sampled(stem) for stem in terms}
        whole = {s: np.empty((n_draws, len(t.levels), t.term.width)) for s, t in terms.items()}
        for draws, chunk in self.chunks():
            for stem, values in chunk.items():
                whole[stem][draws] = values
        return whole

    def means(self) -> dict[str, Floats]:
        """Returns (levels, width) by term stem."""
        if not self.are_sampled and self._integrated.n_lazy:
            return self._integrated.conditional_means()
        totals: dict[str, Floats] = {}
        for _, chunk in self.chunks():
            for stem, own in chunk.items():
                # One order in memory makes a loaded fit round as the original did.
                totals[stem] = np.ascontiguousarray(own).sum(axis=0) + totals.get(stem, 0)
        return {stem: total / self.posterior.n_draws for stem, total in totals.items()}

    def reader(self) -> Reader:
        """It reads the numbers of `chunks`, some levels at a time. Ask in the order of `tiles`."""
        if self.are_sampled:
            return lambda stem, levels: self._sampled(stem)[:, levels]
        return self._integrated.reader()

    def tiles(self, stem: str) -> Indices:
        """Numbers a term's levels, so that those which are drawn together share a number."""
        if self.are_sampled:
            return np.zeros(len(self.job.problem.terms[stem].levels), dtype=np.intp)
        return self._integrated.tile_of[self._integrated.places[stem][0]]

    def _sampled(self, stem: str) -> Floats:
        term = self.job.problem.terms[stem].term
        values = self.posterior.variables[term.output("b")]
        return values.reshape(self.posterior.n_draws, -1, term.width)

    @cached_property
    def _integrated(self) -> "_Integrated":
        return _Integrated(self.job, self.posterior, self.seed)


@dataclass(frozen=True)
class _Tile:
    """A tile holds whole subtrees of the blocks that are not kept, with their ancestors."""

    levels: list[Indices]  # Each block's levels are in ascending order.
    reduction: Reduction


class _Integrated:
    """In the integrated form, given a draw of all else, the effects are exactly normal.

    The coarsest blocks are kept, as far as they fit. Given those, the subtrees below are
    independent. A block's effects are (width, draws, levels), in the elimination's basis.
    """

    def __init__(self, job: Job, posterior: Posterior, seed: int) -> None:
        problem, pilot = job.problem, job.pilot
        (self._reduction,) = pilot.reductions
        self._nest = nest = self._reduction.nesting.nest
        self._terms, self._seed, self._n_draws = problem.terms, seed, posterior.n_draws
        coefficients = np.linalg.solve(problem.to_beta, (posterior.beta - pilot.reference).T)
        self._given = np.vstack([-coefficients, np.ones(self._n_draws)])
        self._sigma = posterior.pooled("sigma")
        self._factors = [block_factor(b, posterior.factors) / self._sigma[:, 0] for b in nest]
        self.places = {  # This gives each term's block, and its columns there.
            term.stem: (depth, own)
            for depth, block in enumerate(nest)
            for term, own in zip(block.terms, block.spans, strict=True)
        }
        from_the_top = np.cumsum([block.n_effects for block in reversed(nest)])
        self.n_lazy = int((from_the_top * self._n_draws > _MOST_KEPT).sum())

    def chunks(self, size: int) -> Iterator[Chunk]:
        for run in self._runs() if self.n_lazy else [slice(0, self._n_draws)]:
            count = run.stop - run.start
            blocks = [np.empty((b.width, count, b.n_levels)) for b in self._nest[: self.n_lazy]]
            for number, tile in enumerate(self._tiles):
                for depth, drawn in enumerate(self._draw(number, run)):
                    blocks[depth][..., tile.levels[depth]] = drawn
            blocks += [kept[:, run] for kept in self._kept.values()]
            for part in chunks(count, size):
                found = {
                    stem: self._reported(stem, blocks[depth][own, part])
                    for stem, (depth, own) in self.places.items()
                }
                yield slice(run.start + part.start, run.start + part.stop), found

    def reader(self) -> Reader:
        @lru_cache(maxsize=self.n_lazy)
        def whole_tile(number: int) -> list[Floats]:
            """Returns each block as (levels, width, draws), where a level is quick to pick out."""
            pairs = zip(self._tiles[number].levels, self._nest[: self.n_lazy], strict=False)
            blocks = [np.empty((len(own), block.width, self._n_draws)) for own, block in pairs]
            for run in self._runs():
                for whole, drawn in zip(blocks, self._draw(number, run), strict=True):
                    whole[..., run] = drawn.transpose(2, 0, 1)
            return blocks

        def read(stem: str, levels: Indices) -> Floats:
            depth, own = self.places[stem]
            if depth in self._kept:
                return self._reported(stem, self._kept[depth][own][..., levels])
            basis, tiles = self._terms[stem].basis, self.tile_of[depth][levels]
            found = np.empty((len(levels), len(basis), self._n_draws))
            for number in np.unique(tiles).tolist():
                within = np.searchsorted(self._tiles[number].levels[depth], levels[tiles == number])
                found[tiles == number] = whole_tile(number)[depth][within, own]
            return np.asarray(np.einsum("ab,jbs->jas", basis, found)).transpose(2, 0, 1)

        return read

    def conditional_means(self) -> dict[str, Floats]:
        """Averaging each draw's exact mean takes less work than drawing, and has less noise."""
        merged, no_noise = MergedLevels.of(self._reduction), [np.zeros(1)] * len(self._nest)
        totals = [np.zeros(1)] * len(self._nest)
        for draws in chunks(self._n_draws, merged.reduction.D.size):
            found = self._solve(merged.reduction, draws, no_noise, {})
            totals = [total + own.sum(axis=1) for total, own in zip(totals, found, strict=True)]
        totals[0] = merged.expand(totals[0])
        return {
            stem: (self._terms[stem].basis @ totals[depth][own]).T / self._n_draws
            for stem, (depth, own) in self.places.items()
        }

    def _reported(self, stem: str, effects: Floats) -> Floats:
        return np.tensordot(self._terms[stem].basis, effects, 1).transpose(1, 2, 0)

    def _runs(self) -> list[slice]:
        starts = range(0, self._n_draws, _RUN_DRAWS)
        return [slice(start, min(start + _RUN_DRAWS, self._n_draws)) for start in starts]

    @cached_property
    def _kept(self) -> dict[int, Floats]:
        nest, rng = self._nest, np.random.default_rng([self._seed, _STREAM])
        depths = range(self.n_lazy, len(nest))
        kept = {d: np.empty((nest[d].width, self._n_draws, nest[d].n_levels)) for d in depths}
        work = sum(b.n_effects for b in nest) * sum(b.width for b in nest)
        for draws in chunks(self._n_draws, work) if kept else ():
            noise = [np.zeros(1)] * self.n_lazy  # What lies below has no bearing on these.
            noise += [self._noise(rng, draws, depth, nest[depth].n_levels) for depth in depths]
            found = self._solve(self._reduction, draws, noise, {})
            for depth in depths:
                kept[depth][:, draws] = found[depth]
        return kept

    def _draw(self, number: int, run: slice) -> list[Floats]:
        tile = self._tiles[number]
        rng = np.random.default_rng([self._seed, _STREAM, 1 + number, run.start])
        noise = [self._noise(rng, run, d, len(tile.levels[d])) for d in range(self.n_lazy)]
        known = {depth: kept[:, run][..., tile.levels[depth]] for depth, kept in self._kept.items()}
        return self._solve(tile.reduction, run, noise, known)[: self.n_lazy]

    def _noise(self, rng: np.random.Generator, draws: slice, depth: int, n_levels: int) -> Floats:
        sigma = self._sigma[draws]
        return sigma * rng.standard_normal((self._nest[depth].width, len(sigma), n_levels))

    def _solve(
        self, reduction: Reduction, draws: slice, noise: list[Floats], known: dict[int, Floats]
    ) -> list[Floats]:
        factors = [factor[..., draws] for factor in self._factors]
        elimination = eliminate(reduction, factors, self._given[:, draws])
        steps = list(elimination.steps)
        for depth, effects in known.items():
            # A step that hands its noise on unchanged puts the known effects in its place.
            same = np.eye(len(effects))[..., None, None]
            steps[depth] = replace(steps[depth], Lambda=same, M=same, G=0 * steps[depth].G)
        ones = np.ones((1, draws.stop - draws.start))
        found = replace(elimination, steps=steps).substitute(ones, [*noise, *known.values()])
        return [effects for _, effects in found]

    @cached_property
    def tile_of(self) -> list[Indices]:
        """Gives each level's tile, block by block."""
        tiles = [np.zeros(block.n_levels, dtype=np.intp) for block in self._nest]
        if self.n_lazy:
            parents = self._reduction.nesting.parents[: self.n_lazy - 1]
            ancestors = np.arange(self._nest[0].n_levels)
            for above in parents:
                ancestors = above[ancestors]
            leaves = np.bincount(ancestors)
            starts = (leaves.cumsum() - leaves) // _TILE_LEVELS
            tiles[len(parents)] = np.unique(starts, return_inverse=True)[1]
            for depth in reversed(range(len(parents))):
                tiles[depth] = tiles[depth + 1][parents[depth]]
        return tiles

    @cached_property
    def _tiles(self) -> list[_Tile]:
        if not self.n_lazy:
            return []
        order, ends = np.argsort(self.tile_of[0], kind="stable"), np.bincount(self.tile_of[0])
        return [self._tile(leaves) for leaves in np.split(order, ends.cumsum()[:-1])]

    def _tile(self, leaves: Indices) -> _Tile:
        whole, levels, parents = self._reduction, [leaves], []
        for above in whole.nesting.parents:
            present, positions = np.unique(above[levels[-1]], return_inverse=True)
            levels.append(present)
            parents.append(positions)
        part = replace(
            whole,
            nesting=replace(whole.nesting, parents=tuple(parents)),
            R=whole.R.take(leaves, axis=-1),
            D=whole.D.take(leaves, axis=-1),
            inner=whole.inner.take(levels[1] if parents else leaves, axis=-1),
        )
        return _Tile(levels, part)
