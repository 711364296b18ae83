"""B-spline and natural-spline bases, column for column as R's splines package has them."""

import numpy as np

from ...support.arrays import Floats
from .coding import Knots

_CUBIC = 3


def b_splines(x: Floats, knots: Knots, degree: int, derivative: int = 0) -> Floats:
    """All the B-splines at x. Beyond the boundary the outermost polynomial pieces go on."""
    t = np.array([knots.lower] * (degree + 1) + [*knots.interior] + [knots.upper] * (degree + 1))
    piece = np.clip(np.searchsorted(t, x, side="right") - 1, degree, len(t) - degree - 2)
    basis: Floats = (piece[:, None] == np.arange(len(t) - 1)).astype(float)
    for k in range(1, degree + 1):
        widths = t[k:] - t[:-k]
        scaled = basis * np.divide(1, widths, out=np.zeros_like(widths), where=widths > 0)
        if k > degree - derivative:
            basis = k * (scaled[:, :-1] - scaled[:, 1:])
        else:
            rising, falling = x[:, None] - t[: -k - 1], t[k + 1 :] - x[:, None]
            basis = rising * scaled[:, :-1] + falling * scaled[:, 1:]
    return basis


def natural_splines(x: Floats, knots: Knots, intercept: bool) -> Floats:
    """Cubic splines with no curvature at the boundary, and straight beyond it."""
    boundary = np.array([knots.lower, knots.upper])
    inside = np.clip(x, knots.lower, knots.upper)
    slopes = b_splines(boundary, knots, _CUBIC, derivative=1)[(x > knots.upper).astype(np.intp)]
    basis = b_splines(inside, knots, _CUBIC) + (x - inside)[:, None] * slopes
    first = 0 if intercept else 1
    curvature = b_splines(boundary, knots, _CUBIC, derivative=2)[:, first:]
    # Householder reflections, as in R, fix which basis of the constraints' null space this is.
    rotation = np.linalg.qr(curvature.T + 0.0, mode="complete").Q
    return np.asarray(basis[:, first:] @ rotation[:, 2:])
