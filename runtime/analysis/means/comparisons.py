"""Contrasts between means: which means each one takes, and with what weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ...data.design.labels import label_of, listed
from ...support.arrays import Floats, Indices
from ..arguments import check_choice

Method = str | Mapping[str, Any]

_MOST_CONTRASTS = 100_000
# Rounding moves a mean by less than the sum of these shares of its size and of its posterior sd.
# The second allows for large coefficients that cancel, as those of a calendar year do.
_ROUNDING_OF_SIZE, _ROUNDING_OF_SD = 1e-14, 1e-9


@dataclass(frozen=True, eq=False)
class Comparisons:
    names: list[str]
    places: Indices  # Each contrast has a row, with the positions of the means that it takes.
    weights: Floats  # It has the shape of `places`.

    def differences(self, means: Floats, chosen: slice) -> Floats:
        """Returns (contrasts, draws). A contrast that is only rounding error becomes zero."""
        weights = self.weights[chosen, :, None]
        terms = np.where(weights != 0, weights * means[self.places[chosen]], 0)
        found, sizes = terms.sum(axis=1), np.abs(terms).sum(axis=1)
        sds = terms.std(axis=2, keepdims=True).sum(axis=1)
        rounding = _ROUNDING_OF_SIZE * sizes + _ROUNDING_OF_SD * sds
        found[(np.abs(found) <= rounding).all(axis=1) & np.isfinite(sds[:, 0])] = 0
        return np.asarray(found)


def find_comparisons(method: Method, levels: pd.DataFrame) -> Comparisons:
    """`levels` has a row for each mean, and a column for each predictor that is compared."""
    labels = [_label(row) for row in levels.itertuples(index=False)]
    count = len(labels)
    if isinstance(method, Mapping):
        ordered = [_in_order(own, list(levels.columns), labels) for own in method.values()]
        try:
            weights = np.array(ordered, dtype=float)
        except (TypeError, ValueError):
            weights = np.empty(0)
        if weights.shape != (len(method), count) or not np.isfinite(weights).all():
            raise OptionError(f"Each contrast needs {count} weights, for {listed(labels, 20)}.")
        return Comparisons(list(method), np.broadcast_to(np.arange(count), weights.shape), weights)
    check_choice("method", method, ("pairwise", "reference", "consecutive"))
    if method == "pairwise" and count * (count - 1) // 2 > _MOST_CONTRASTS:
        raise OptionError(f'{count:,} means have too many pairs. Use method="reference".')
    pairs = list(
        {
            "pairwise": combinations(range(count), 2),
            "reference": ((0, later) for later in range(1, count)),
            "consecutive": pairwise(range(count)),
        }[method]
    )
    shown = [f"({label})" if "-" in label else label for label in labels]
    names = [f"{shown[later]} - {shown[earlier]}" for earlier, later in pairs]
    places = np.array(pairs, dtype=np.intp).reshape(-1, 2)
    return Comparisons(names, places, np.tile([-1.0, 1.0], (len(pairs), 1)))


def _in_order(weights: Any, compared: list[str], labels: list[str]) -> Any:
    """Weights that have labels go by them, and never by their positions."""
    if not isinstance(weights, pd.Series | Mapping):
        return weights
    names = list(weights.index.names) if isinstance(weights, pd.Series) else []
    if len(names) > 1 and set(names) == set(compared):
        weights = pd.Series(weights).reorder_levels([names.index(name) for name in compared])
    pairs = [(_label(k if isinstance(k, tuple) else (k,)), value) for k, value in weights.items()]
    own = [label for label, _ in pairs]
    if sorted(own) != sorted(set(labels)):
        raise OptionError(
            f"The weights are labelled {listed(own, 20)}, but the means are {listed(labels, 20)}. "
            "Give each mean's label once, or a list of weights in the order of the means."
        )
    return list(map(dict(pairs).get, labels))


def _label(values: Iterable[Any]) -> str:
    return ":".join(map(label_of, values))
