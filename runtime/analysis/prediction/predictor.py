"""The predictors in a fit's draws, a few rows at a time."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...data.design.blocks import RandomBlock
from ...data.design.design import Design
from ...data.design.options import ByRow
from ...data.design.replay import Replay
from ...fitting.problem.problem import TermData
from ...posterior.effects import Reader
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices, chunks
from .predicted import Predicted, TermOnRows, offsets_at, predicted

_STREAM = 1_000_033  # It keeps these random numbers apart from the fit's others.


def covariance_factor(fit: Fitted, data: TermData) -> Floats:
    """A term's effects are this, (draws, width, width), times standard normals."""
    return data.basis @ fit.posterior.factor(data.term)


def coded_rows(
    design: Design, newdata: object, groups: Collection[str], weights: ByRow, offset: ByRow
) -> Replay:
    """Codes the new rows, or else the fitted ones, with the random terms of these groups only."""
    kept = [k for k, block in enumerate(design.random) if block.group in groups]
    if newdata is None:
        blocks = [design.random[k] for k in kept]
        return Replay(
            design.X, blocks, design.offset, design.trials, design.weights, design.other_offsets
        )
    coding = replace(design.coding, random=tuple(design.coding.random[k] for k in kept))
    return replace(design, coding=coding).replay(newdata, weights=weights, offset=offset)


def fitted_rows(design: Design) -> Replay:
    return coded_rows(design, None, {block.group for block in design.random}, None, None)


def predictor_by_rows(
    fit: Fitted,
    rows: Replay,
    draws: Indices | slice,
    numbers_each: int = 1,
    is_wanted: NDArray[np.bool_] | None = None,
) -> Iterator[tuple[Indices, Predicted]]:
    """Yields positions of rows, in no set order, and what is predicted for them."""
    groups = {block.group for block in rows.random}
    terms = [data for data in fit.job.problem.terms.values() if data.term.source.group in groups]
    parts = [_Term(fit, *pair) for pair in zip(terms, rows.random, strict=True)]
    read = fit.effects.reader()
    X, beta = rows.X.to_numpy(dtype=float), fit.posterior.beta[draws]
    model, scalars = fit.posterior.model, fit.posterior.auxiliary_at(draws)
    order = _order(parts) if parts else np.arange(len(X))
    order = order if is_wanted is None else order[is_wanted[order]]
    widest = max([numbers_each, len(model.predictors), *(data.term.width for data in terms)])
    for chunk in chunks(len(order), fit.posterior.n_draws * widest):
        positions = order[chunk]
        offsets = offsets_at(model, rows, positions)
        on_rows = (part.on_rows(positions, read, draws) for part in parts)
        yield positions, predicted(model, X[positions], beta, on_rows, offsets, scalars)


def predicted_everywhere(fit: Fitted) -> Predicted:
    """Holds all fitted rows at once, so it suits a fit that is thinned to a few draws."""
    model, shape = fit.posterior.model, (fit.posterior.n_draws, len(fit.design.X))
    etas = np.empty((len(model.predictors), *shape))
    for positions, found in predictor_by_rows(fit, fitted_rows(fit.design), slice(None)):
        etas[..., positions] = found.etas
    return Predicted(model, tuple(etas), fit.posterior.auxiliary)


class _Term:
    """It supplies one random term's effects for the rows, and draws those of new levels."""

    def __init__(self, fit: Fitted, data: TermData, block: RandomBlock) -> None:
        self.stem, self.block, self.Z = data.term.stem, block, block.Z.to_numpy(dtype=float)
        unseen = np.full(len(block.new_levels), -1)
        self.tiles = np.append(fit.effects.tiles(self.stem), unseen)[block.index]
        self._factor = covariance_factor(fit, data).transpose(1, 2, 0).copy()
        self._term, self._seed = data.term, fit.seed

    def on_rows(self, positions: Indices, read: Reader, draws: Indices | slice) -> TermOnRows:
        levels, index = np.unique(self.block.index[positions], return_inverse=True)
        n_seen = np.searchsorted(levels, len(self.block.levels))
        effects = read(self.stem, levels[:n_seen])
        if n_seen < len(levels):
            unseen = np.array([self._unseen(level) for level in levels[n_seen:]])
            effects = np.vstack([effects.transpose(1, 2, 0), unseen]).transpose(2, 0, 1)
        return self._term, self.Z[positions], effects[draws], index

    def _unseen(self, level: int) -> Floats:
        """Returns (width, draws). The label seeds them, so the other rows make no difference."""
        label = self.block.new_levels[level - len(self.block.levels)]
        key = hashlib.blake2b(ascii((self.stem, label)).encode(), digest_size=16).digest()
        rng = np.random.default_rng([self._seed, _STREAM, int.from_bytes(key)])
        standard = rng.standard_normal(self._factor.shape[1:])
        return np.asarray(np.einsum("abs,bs->as", self._factor, standard))


def _order(parts: list[_Term]) -> Indices:
    """Rows that need the same effects come together, so that these are drawn once."""
    tiles = [part.tiles for part in parts]
    return np.lexsort([parts[0].block.index, *tiles, np.max(tiles, axis=0)])
