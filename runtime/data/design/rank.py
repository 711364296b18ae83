"""Which columns lme4 drops to give a matrix full rank."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ...maths.orthogonal import triangular_factor
from ...support.arrays import Floats, chunks

_TOLERANCE = 1e-7


def dependent_within(matrix: Floats, feeds: Sequence[str]) -> list[int]:
    """Judge each predictor's columns, which stand together, apart from the others'."""
    dependent: list[int] = []
    start = 0
    for _, run in groupby(feeds):
        end = start + len(list(run))
        dependent += [start + position for position in dependent_columns(matrix[:, start:end])]
        start = end
    return dependent


def dependent_columns(matrix: Floats) -> list[int]:
    """Columns that the kept ones on their left give, to within 1e-7 of their own length."""
    if matrix.shape[1] == 0 or _is_clearly_independent(matrix):
        return []
    triangle = _rescaled_factor(matrix)
    basis = np.empty_like(triangle, order="F")
    dependent: list[int] = []
    for position, column in enumerate(triangle.T):
        kept = basis[:, : position - len(dependent)]
        residual = column - kept @ (column @ kept)
        residual -= kept @ (residual @ kept)
        length = np.linalg.norm(residual)
        if length > _TOLERANCE * np.linalg.norm(column):
            basis[:, kept.shape[1]] = residual / length
        else:
            dependent.append(position)
    return dependent


def _is_clearly_independent(matrix: Floats) -> bool:
    """A quick test that squares the condition number, so it can only rule dependence out."""
    with np.errstate(all="ignore"):
        gram = matrix.T @ matrix
        lengths = np.sqrt(np.diag(gram))
        cosines = gram / lengths / lengths[:, None]
    is_sound = np.isfinite(cosines).all() and lengths.min() > 1e-100
    return bool(is_sound and np.linalg.eigvalsh(cosines)[0] > 1e-9)


def _rescaled_factor(matrix: Floats) -> Floats:
    """R of the QR decomposition of the rescaled columns, without a copy of the whole matrix."""
    sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    sizes[sizes == 0] = 1
    return triangular_factor((matrix[rows] / sizes for rows in chunks(*matrix.shape)), len(sizes))
