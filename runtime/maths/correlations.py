"""Each correlation structure in numpy. The leading axes of all arrays are free."""

from collections.abc import Callable

import numpy as np

from lmer2stan.transpiler import GroupEffects, correlations

from ..support.arrays import Floats, Indices

# The entries above the diagonal follow from the reported correlations and the columns' distances.
_ENTRIES: dict[type[correlations.Correlation], Callable[[Floats, Indices], Floats | float]] = {
    correlations.Independent: lambda reported, lags: 0.0,
    correlations.Unstructured: lambda reported, lags: reported,
    correlations.Pair: lambda reported, lags: reported,
    correlations.CompoundSymmetry: lambda reported, lags: reported,
    correlations.Autoregressive: lambda reported, lags: reported**lags,
}


def correlation_matrix(term: GroupEffects, reported: Floats) -> Floats:
    """From the term's correlations as the summary lists them, along the last axis."""
    rows, columns = np.triu_indices(term.width, 1)
    lags = np.array(list(map(term.correlation.lag, rows.tolist(), columns.tolist())), np.intp)
    matrix = np.ones((*reported.shape[:-1], term.width, term.width))
    upper = _ENTRIES[type(term.correlation)](reported, lags)
    matrix[..., rows, columns] = matrix[..., columns, rows] = upper
    return matrix


def reported_correlations(matrix: Floats) -> Floats:
    """Those of an unstructured matrix, in the summary's order."""
    rows, columns = np.triu_indices(matrix.shape[-1], 1)
    return matrix[..., rows, columns]


def factor_of_partials(partials: Floats, width: int) -> Floats:
    """The Cholesky factor with these partial correlations, which Stan samples too.

    Any values between -1 and 1 give a correlation matrix (Lewandowski, Kurowicka and Joe 2009).
    """
    rows, columns = np.tril_indices(width, -1)
    factor = np.zeros((*partials.shape[:-1], width, width)) + np.eye(width)
    factor[..., rows, columns] = partials
    factor[..., 1:] *= np.cumprod(np.sqrt(1 - factor[..., :-1] ** 2), axis=-1)
    return factor


def partials_of_factor(factor: Floats) -> Floats:
    """The rows of `factor` may have any lengths."""
    rows, columns = np.tril_indices(factor.shape[-1], -1)
    to_the_right = np.sqrt(np.cumsum(factor[..., ::-1] ** 2, axis=-1)[..., ::-1])
    partials = factor[..., rows, columns] / to_the_right[..., rows, columns]
    return np.asarray(np.clip(partials, -1 + 1e-15, 1 - 1e-15))


def lkj_shapes(eta: float, width: int) -> Floats:
    """Under lkj(eta) the partial correlations are independent symmetric betas with these shapes."""
    return np.asarray(eta + (width - 2 - np.tril_indices(width, -1)[1]) / 2)
