"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

ArviZ has these, but importing it takes several times as long as a small fit.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from ..support.arrays import Floats

_FEWEST_DRAWS = 8


def convergence_table(draws: Floats) -> dict[str, Floats]:
    """`draws` is (parameters, chains, draws). A constant, or too short a run, gives NaN."""
    half = draws.shape[2] // 2
    if 2 * half < _FEWEST_DRAWS:
        return {name: np.full(len(draws), np.nan) for name in ("ess_bulk", "ess_tail", "rhat")}
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    low, median, high = np.quantile(split, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
    scores = _normal_scores(split)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "ess_bulk": _effective_size(scores),
            "ess_tail": np.minimum(*(_effective_size(1.0 * (split <= end)) for end in (low, high))),
            "rhat": np.maximum(_rhat(scores), _rhat(_normal_scores(np.abs(split - median)))),
        }


def energy_fractions(energy: Floats) -> Floats:
    """Each chain's E-BFMI (Betancourt 2016), from its energies as (chains, draws)."""
    spread = ((energy - energy.mean(axis=1, keepdims=True)) ** 2).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((np.diff(energy) ** 2).sum(axis=1) / spread)


@lru_cache(maxsize=4)
def _score_table(size: int) -> Floats:
    """The normal score of each rank 1, 1.5, 2, ..., size; ties make the halves."""
    lower = list(map(NormalDist().inv_cdf, (np.arange(2, size + 2) / 2 - 0.375) / (size + 0.25)))
    return np.concatenate([lower, -np.array(lower[-2::-1])])


def _normal_scores(chains: Floats) -> Floats:
    flat = chains.reshape(len(chains), -1)
    scores, table = np.empty_like(flat), _score_table(flat.shape[1])
    for values, row in zip(flat, scores, strict=True):
        _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
        row[:] = table[2 * counts.cumsum() - counts - 1][place]
    return scores.reshape(chains.shape)


def _rhat(chains: Floats) -> Floats:
    length = chains.shape[2]
    within, between = (
        chains.var(axis=2, ddof=1).mean(axis=1),
        chains.mean(axis=2).var(axis=1, ddof=1),
    )
    return np.asarray(np.sqrt((length - 1) / length + between / within))


def _effective_size(chains: Floats) -> Floats:
    _, n_chains, length = chains.shape
    means = chains.mean(axis=2, keepdims=True)
    spectrum = np.fft.rfft(chains - means, 2 * length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power)[:, :length] / length
    within = covariances[:, :1] * length / (length - 1)
    correlations = 1 - (within - covariances) / (covariances[:, :1] + means.var(axis=1, ddof=1))
    correlations[:, 0] = 1
    # Geyer's initial monotone sequence: sums of pairs, until one is not positive.
    n_pairs = (length - 2) // 2
    even, odd = correlations[:, : 2 * n_pairs : 2], correlations[:, 1 : 2 * n_pairs : 2]
    pairs = np.minimum.accumulate(even + odd, axis=1)
    n_kept = np.minimum((pairs > 0).sum(axis=1), n_pairs - 1)
    kept = np.where(np.arange(n_pairs) < n_kept[:, None], pairs, 0).sum(axis=1)
    time = 2 * kept - 1 + np.maximum(even[np.arange(len(even)), n_kept], 0)
    size = n_chains * length
    return np.asarray(
        size / np.maximum(np.where(within[:, 0] > 0, time, np.nan), 1 / np.log10(size))
    )
