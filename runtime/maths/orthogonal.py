"""Orthogonal columns for tall matrices."""

from collections.abc import Iterable

import numpy as np

from ..support.arrays import Floats, chunks

_REPEATS_EARLIER = 1e-9  # The direct form's orthogonal_basis has the same threshold.


def triangular_factor(pieces: Iterable[Floats], width: int) -> Floats:
    """Returns R with R'R = A'A, where the pieces are A's rows."""
    factor = np.zeros((width, width))
    for piece in pieces:
        factor = np.asarray(np.linalg.qr(np.vstack([factor, piece]), mode="r"))
    return factor


def mean_square_factor(matrix: Floats) -> Floats:
    """Returns a small matrix whose cross-product is the mean of the rows' outer products."""
    n_rows, width = matrix.shape
    pieces = (matrix[rows] for rows in chunks(n_rows, width))
    return triangular_factor(pieces, width) / float(np.sqrt(n_rows))


def orthogonal_basis(columns: Floats) -> Floats:
    """Returns an upper triangular T for which `columns @ T` is orthonormal (Gram-Schmidt).

    A column that repeats earlier ones is only rescaled.
    """
    basis, rest = np.eye(columns.shape[1]), columns.copy()
    for a, whole in enumerate(np.linalg.norm(columns, axis=0)):
        left = np.linalg.norm(rest[:, a])
        if left > _REPEATS_EARLIER * whole:
            direction = rest[:, a] / left
            basis[:, a] /= left
            overlaps = direction @ rest[:, a + 1 :]
            rest[:, a + 1 :] -= np.outer(direction, overlaps)
            basis[:, a + 1 :] -= np.outer(basis[:, a], overlaps)
        else:
            basis[:, a] = np.eye(len(basis))[a] / (whole or 1)
    return basis


def null_space(matrix: Floats) -> Floats:
    """Returns the orthonormal directions that a matrix with columns of like size maps to zero."""
    _, singular, directions = np.linalg.svd(triangular_factor([matrix], matrix.shape[1]))
    return np.asarray(directions[singular <= 1e-8 * max(1.0, singular.max(initial=0))].T)
