"""From a family to its numpy side."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

import numpy as np

from lmer2stan.transpiler import Family

from ...support.arrays import Floats
from .law import ResponseLaw, Values
from .links import link_functions


def law_of(
    family: Family,
    values: Values,
    weights: Floats | float = 1.0,
    trials: Floats | float = 1.0,
    scores: Sequence[float] | None = None,
    se: Floats | None = None,
) -> ResponseLaw:
    """`weights` count only where they are precisions. `se` adds to sigma, if there is one."""
    if se is not None:
        values = {**values, "sigma": np.hypot(values.get("sigma", 0), se)}
    powers = {own.name: own.weight_power for own in family.auxiliary}
    weighted = {
        name: value * weights ** powers[name] if powers.get(name) else value
        for name, value in values.items()
    }
    return _law_type(type(family).__module__, type(family).__name__)(
        family, weighted, trials, scores
    )


@cache
def _law_type(module: str, name: str) -> type[ResponseLaw]:
    """The family Poisson in poisson.py has PoissonLaw in the poisson.py here."""
    twin = import_module(f"{__package__}.{module.rpartition('.')[2]}")
    found: type[ResponseLaw] = getattr(twin, f"{name}Law")
    return found


def ends_of_support(family: Family, trials: Floats | float) -> tuple[float, Floats | float]:
    """The response is above the first and at most the second."""
    lower, upper = family.support.mean_range
    least = -np.inf if lower is None else lower - family.support.is_discrete
    return least, np.inf if upper is None else upper * trials


def predictor_range(family: Family) -> tuple[float, float]:
    """Outside it the linear predictor gives no valid mean."""
    lower, upper = (None, None) if family.is_on_log_scale else family.support.mean_range
    if lower is None or family.link.kind == "quantile":
        return -np.inf, np.inf
    with np.errstate(divide="ignore"):
        ends = link_functions(family.link).of_mean(np.array([lower, upper or np.inf], dtype=float))
    return float(ends.min()), float(ends.max())
