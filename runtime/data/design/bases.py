"""scale(), poly(), ns() and bs(): columns whose meaning is fixed by the fitted data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lmer2stan.grammar import DataError, deparse

from ...support.arrays import Floats
from .coding import Knots, Polynomials, Scaling
from .invocation import Invocation
from .labels import row_name
from .polynomials import evaluate_polynomials, orthonormal_polynomials
from .splines import b_splines, natural_splines
from .values import Matrix, Numbers, Value, columns_of

MAX_DEGREE = 20
MAX_SPLINE_COLUMNS = 200


def _scale(call: Invocation) -> Value:
    x = call.value("x")
    if not isinstance(x, Matrix):
        return Numbers(_scaled(call, call.column("x", x), ""))
    columns = [_scaled(call, x.values[:, j], f"column {j} of ") for j in range(len(x.suffixes))]
    return replace(x, values=np.column_stack(columns))


def _scaled(call: Invocation, x: Floats, part: str) -> Floats:
    def setting(parameter: str, estimate: Callable[[], float], off: float) -> float:
        given = call.scalar(parameter) if call.has(parameter) else None
        if given is not None and not given.logical:
            return float(given.values[0])
        return float(estimate()) if given is None or given.values[0] else off

    def learn() -> Scaling:
        known = _observed(call, x)
        center = setting("center", known.mean, 0.0)
        divisor = max(len(known) - 1, 1)
        scale = setting("scale", lambda: np.linalg.norm(known - center) / divisor**0.5, 1.0)
        # A constant column can be left with a scale that is only the rounding of its mean.
        if not 1e-15 * abs(center) < abs(scale) < np.inf:
            raise DataError(f"{deparse(call.call)} has no spread to divide by.")
        return Scaling(center, scale)

    scaling = call.remember(learn, part)
    return (x - scaling.center) / scaling.scale


def _poly(call: Invocation) -> Value:
    x = call.column("x")
    degree = call.whole("degree", 1, 1, MAX_DEGREE)
    if call.flag("raw"):
        return columns_of(x[:, None] ** np.arange(1, degree + 1))

    def learn() -> Polynomials:
        name = deparse(call.call)
        if (missing := np.isnan(x)).any():
            raise DataError(
                f"{name} meets a missing value in {row_name(missing.argmax())}, which R refuses "
                "too. Remove those rows first, or add raw = TRUE for plain powers."
            )
        if len(np.unique(x)) <= degree:
            raise DataError(f"{name} needs more than {degree} different values. Lower the degree.")
        return orthonormal_polynomials(x, degree)[1]

    return columns_of(evaluate_polynomials(x, call.remember(learn)))


def _ns(call: Invocation) -> Value:
    x, intercept = call.column("x"), call.flag("intercept")
    knots = call.remember(lambda: _place_knots(call, x, fewest_columns=1 + intercept))
    return columns_of(natural_splines(x, knots, intercept))


def _bs(call: Invocation) -> Value:
    x, intercept = call.column("x"), call.flag("intercept")
    degree = call.whole("degree", 3, 1, MAX_DEGREE)
    knots = call.remember(lambda: _place_knots(call, x, fewest_columns=degree + intercept))
    return columns_of(b_splines(x, knots, degree)[:, 0 if intercept else 1 :])


def _place_knots(call: Invocation, x: Floats, fewest_columns: int) -> Knots:
    x = _observed(call, x)
    boundary = np.array([x.min(), x.max()])
    if call.has("Boundary.knots"):
        boundary = np.sort(call.constants("Boundary.knots"))
        if len(boundary) != 2 or not np.isfinite(boundary).all():
            raise call.refusal("Boundary.knots", "two finite numbers")
    lower, upper = boundary.tolist()
    if call.has("knots"):
        interior = np.sort(call.constants("knots"))
    else:
        count = call.whole("df", fewest_columns, fewest_columns, MAX_SPLINE_COLUMNS)
        inside = _observed(call, x[(x >= lower) & (x <= upper)])
        interior = np.quantile(inside, np.linspace(0, 1, count - fewest_columns + 2)[1:-1])
        interior = _off_boundary(_off_boundary(interior, lower), upper)
    if len(interior) > MAX_SPLINE_COLUMNS:
        raise call.refusal("knots", f"at most {MAX_SPLINE_COLUMNS} numbers")
    if lower == upper or ((interior <= lower) | (interior >= upper)).any():
        raise DataError(
            f"The knots of {deparse(call.call)} must lie strictly between {lower:g} and {upper:g}. "
            "Lower df, or give other knots."
        )
    return Knots(tuple(interior.tolist()), lower, upper)


def _off_boundary(knots: Floats, edge: float) -> Floats:
    """R moves quantiles that fall on the boundary an eighth of the way to the next knot."""
    gaps = knots[knots != edge] - edge
    if len(gaps) == 0:
        return knots
    return np.where(knots == edge, edge + gaps[np.abs(gaps).argmin()] / 8, knots)


def _observed(call: Invocation, x: Floats) -> Floats:
    known = x[~np.isnan(x)]
    if len(known) == 0:
        raise DataError(f"{deparse(call.call)} has no values to work from.")
    return known


BASES: dict[str, Callable[[Invocation], Value]] = {
    "scale": _scale,
    "poly": _poly,
    "ns": _ns,
    "bs": _bs,
}
