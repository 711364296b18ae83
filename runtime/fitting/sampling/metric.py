"""The sampler's inverse metric from a short run, shrunk by as much as its noise calls for."""

import numpy as np

from ...support.arrays import Floats
from .space import Space

_LARGEST_DENSE_METRIC = 60


def estimate_metric(space: Space, points: Floats) -> Floats:
    """`points` is (chains, draws, coordinates). With many coordinates it gives a diagonal."""
    pooled = points.reshape(-1, points.shape[-1])
    n, size = pooled.shape
    variances = pooled.var(axis=0, ddof=1) + 1e-4 * space.variance
    if space.is_standardised.any():
        # These are near 1 by design: keep only as much of a difference as is not noise.
        logs = np.log(variances[space.is_standardised])
        signal = max(0.0, 1 - 6 / n / np.mean(logs**2))
        variances[space.is_standardised] = np.exp(signal * logs)
    if size > _LARGEST_DENSE_METRIC:
        return np.asarray(variances)
    centred = pooled - pooled.mean(axis=0)
    scores = centred / (np.linalg.norm(centred, axis=0) + 1e-300)
    correlations = scores.T @ scores * (1 - np.eye(size))
    noise = size * (size - 1) * 1.5 / n
    signal = np.clip(1 - noise / ((correlations**2).sum() + 1e-300), 0, 0.999)
    metric = (signal * correlations + np.eye(size)) * np.sqrt(np.outer(variances, variances))
    return np.asarray((metric + metric.T) / 2)
