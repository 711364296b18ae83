"""Orthonormal polynomials, for poly() and for the contrasts of ordered factors."""

import numpy as np

from ...support.arrays import Floats
from .coding import Polynomials


def orthonormal_polynomials(x: Floats, degree: int) -> tuple[Floats, Polynomials]:
    """Their values at x for degrees 1 and up, and the recurrence that gives them elsewhere."""
    center = float(x.mean())
    centred = x - center
    basis = np.empty((len(x), degree + 1), order="F")
    shifts, norms = [], [float(np.sqrt(len(x)))]
    basis[:, 0] = 1 / norms[0]
    for k in range(degree):
        column = centred * basis[:, k]
        shifts.append(float(column @ basis[:, k]))
        # The second pass removes what rounding left of the lower degrees.
        for _ in range(2):
            column -= basis[:, : k + 1] @ (column @ basis[:, : k + 1])
        norms.append(float(np.linalg.norm(column)))
        basis[:, k + 1] = column / norms[-1]
    return basis[:, 1:], Polynomials(center, tuple(shifts), tuple(norms))


def evaluate_polynomials(x: Floats, recurrence: Polynomials) -> Floats:
    norms = recurrence.norms
    centred = x - recurrence.center
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for k, shift in enumerate(recurrence.shifts):
        columns.append(((centred - shift) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.column_stack(columns[2:])
