"""Ranks fits by cross-validation, if they predict the same thing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, OptionError
from lmer2stan.transpiler import CENSORED

from ...posterior.fitted import Fitted
from ...support.arrays import Floats
from ...support.estimates import Estimates
from .cases import Cases
from .leaving_out import loo
from .scores import Loo, standard_error


def compare_loo(fits: Mapping[str, Fitted | Loo], by: Any = None) -> pd.DataFrame:
    """A row per model, best first, with its difference in elpd from the best and that one's se.

    A model of the log of another's response is scored on the unlogged scale.
    """

    is_named = isinstance(fits, Mapping) and all(isinstance(x, Fitted | Loo) for x in fits.values())
    if not is_named or len(fits) < 2:
        raise OptionError(
            "compare_loo takes two or more fits, or results of loo(), by name: "
            "compare_loo({'full': fit1, 'simple': fit2})."
        )
    if by is not None and any(isinstance(item, Loo) for item in fits.values()):
        raise OptionError("by applies to fits. Pass fits, or give it to each call of loo().")
    loos = {name: item if isinstance(item, Loo) else loo(item, by) for name, item in fits.items()}
    # A logarithm is below its argument, so this is the unlogged response if there is one.
    base = max(loos, key=lambda name: loos[name].cases.response.mean())
    for name, own in loos.items():
        if obstacle := _obstacle(own, loos[base]):
            raise DataError(f"{base!r} and {name!r} cannot be compared: {obstacle}.")
    counts = loos[base].counts[pd.unique(loos[base].unit)]
    elpds = [_elpd_on_scale_of(loos[base], own) for own in loos.values()]
    best = max(elpds, key=counts.dot)
    rows = [
        {
            "elpd": counts @ elpd,
            "se": standard_error(elpd, counts),
            "p_loo": own.p_loo,
            "elpd_diff": counts @ (elpd - best),
            "se_diff": standard_error(elpd - best, counts),
            "unreliable": len(own.unreliable),
            "ok": own.ok,
        }
        for own, elpd in zip(loos.values(), elpds, strict=True)
    ]
    failures = [f"{name}: {note}" for name, own in loos.items() for note in own.failures]
    table = Estimates(rows, pd.Index(list(loos), name="model"))
    table.noting(f"{loos[base].left_out}.", *failures)
    return table.sort_values("elpd", ascending=False, kind="stable")


def _elpd_on_scale_of(base: Loo, own: Loo) -> Floats:
    """The units come in the order of their first rows, which all the fits share."""
    elpd = own.scores["elpd"].to_numpy()
    if _is_log_of(own.cases, base.cases):
        elpd = elpd - np.bincount(own.unit, own.cases.response)
    return np.asarray(elpd[pd.unique(own.unit)])


def _obstacle(first: Loo, second: Loo) -> str | None:
    own, other = first.cases, second.cases
    if not np.array_equal(first.rows, second.rows):
        return (
            f"they were fitted to different rows ({len(second.rows):,} and {len(first.rows):,}). "
            "Fit both to one table, without the rows that either drops for missing values"
        )
    if own.has_density.mean() != other.has_density.mean():
        return "one gives densities and the other probabilities. Use families of one kind"
    if not np.array_equal(own.row, other.row) or not (
        np.allclose(own.response, other.response, rtol=1e-9, atol=0) or _is_log_of(own, other)
    ):
        return "their responses differ. Model one response, or it and its natural log"
    if not _are_censored_alike(own, other):
        return "their responses are censored differently. Use the same cens() and scale for both"
    if not np.array_equal(own.frequency, other.frequency):
        return "their weights or trials count the rows differently. Use the same for both"
    is_alike = np.array_equal(pd.factorize(first.unit)[0], pd.factorize(second.unit)[0])
    if not is_alike or first.counts.sum() != second.counts.sum():
        return "they leave out different units. Use the same `by` for both"
    return None


def _are_censored_alike(own: Cases, other: Cases) -> bool:
    """A censored row has a probability, which cannot be set against a density."""
    first, second = (cases.observed.terms for cases in (own, other))
    return all(
        np.array_equal(a, b)
        for term in CENSORED
        for a, b in zip(first.ranges(term), second.ranges(term), strict=True)
    )


def _is_log_of(own: Cases, other: Cases) -> bool:
    if not other.is_continuous or other.response.min() <= 0:
        return False
    # This is loose enough for logs that were stored in a file with six decimals.
    return bool(np.allclose(own.response, np.log(other.response), rtol=0, atol=1e-5))
