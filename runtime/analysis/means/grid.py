"""The reference grid of marginal means: every combination of the predictors' chosen values."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ...data.design.columns import read_column
from ...data.design.design import Design
from ...data.design.labels import label_of, listed
from ...data.design.spellings import in_fitted_spelling
from ...data.design.table import Table
from ...data.design.values import as_factor
from ...support.arrays import Floats, Indices
from .averaging import Cells
from .covariates import Covariate, column_names, columns_of, covariates
from .nested_factors import determines, find_nesting
from .products import find_products

_FEW_VALUES = 10  # A numeric predictor with no more is shown at each of them.
_MOST_CELLS = 200_000

Values = Mapping[str, "pd.Series[Any]"]


def reference_grid(design: Design, shown: list[str], at: Mapping[str, Any] | None) -> Cells:
    """There is a mean for each combination of the shown predictors. The first varies slowest."""
    chosen = _chosen_values(design, at)
    if len(set(shown)) < len(shown):
        raise OptionError(f"A predictor is named twice in {listed(shown)}.")
    columns = covariates(design)
    products = find_products(columns, free=[*shown, *chosen])
    free = {name: column for name, column in columns.items() if name not in products}
    nesting = find_nesting(design, free)
    fixed = columns_of(design, design.formula.fixed_variables)
    named = {*shown, *chosen}
    nesting = {name: own for name, own in nesting.items() if name in fixed or name not in named}
    # A label that several nests use means something else in each, so the nest is shown too.
    for name in [name for name in shown if name in nesting and name in fixed]:
        outer = [p for p in nesting[name] if p not in shown and not determines(free[name], free[p])]
        shown = [*shown[: shown.index(name)], *outer, *shown[shown.index(name) :]]
    values = {
        name: column.levels if name in nesting else _usual_values(column, name in shown)
        for name, column in free.items()
    } | chosen
    places, weights = _combinations(values, free, nesting, shown, chosen)
    _refuse_unused(chosen, places, nesting)

    order = np.lexsort(np.vstack([np.arange(len(places)), places[shown[::-1]].to_numpy().T]))
    places, weights = places.iloc[order], weights[order]
    is_first = np.append(True, np.diff(places[shown].to_numpy(), axis=0).any(axis=1))
    table = pd.DataFrame(
        {name: own.array.take(places[name].to_numpy()) for name, own in values.items()},
        index=pd.RangeIndex(len(places)),
    )
    for name, product in products.items():
        table[name] = _like(columns[name], product.on(table))
    # The groups play no part, but coding a random term's columns wants them.
    for name in columns_of(design, [v for term in design.formula.random for v in term.grouping]):
        if name not in table:
            table[name] = design.frame[name].array.take(np.zeros(len(table), dtype=np.intp))

    hidden = [name for name in free if name not in shown and (name in fixed or name not in nesting)]
    remarks = [
        *_averaged_and_held({name: values[name].iloc[np.unique(places[name])] for name in hidden}),
        *(f"{name} follows {' * '.join(own.factors)}" for name, own in products.items()),
        *(f"{name} is nested in {listed(outer)}" for name, outer in nesting.items()),
    ]
    keys = table.loc[is_first, shown].reset_index(drop=True)
    return Cells(keys, table, is_first.cumsum() - 1, weights, tuple(remarks))


def _chosen_values(design: Design, at: Mapping[str, Any] | None) -> dict[str, "pd.Series[Any]"]:
    if not isinstance(at, Mapping | None):
        raise OptionError("at must map predictors to values, as in {'Days': [0, 9]}.")
    chosen = {}
    for name, given in zip(column_names(design, list(at or {})), (at or {}).values(), strict=True):
        values = pd.Series(list(given) if pd.api.types.is_list_like(given) else [given])
        if values.empty or values.isna().any() or isinstance(given, Mapping):
            raise OptionError(f"at needs a list of one or more values for {name}, none missing.")
        if name in chosen:
            raise OptionError(f"{name} is named twice in at.")
        table = in_fitted_spelling(Table({name: values}), design.frame, design.coding.learned)
        chosen[name] = table.column(name)
    return chosen


def _usual_values(column: Covariate, is_shown: bool) -> "pd.Series[Any]":
    if column.is_factor or (is_shown and len(column.firsts) <= _FEW_VALUES):
        return column.levels
    if not is_shown and column.data.dtype.kind in "iuf":
        return pd.Series([float(column.data.mean())])
    shares = [0.25, 0.5, 0.75] if is_shown else [0.5]
    ranks = np.unique(np.quantile(column.codes, shares, method="inverted_cdf")).astype(np.intp)
    return column.levels.iloc[ranks]


def _combinations(
    values: Values,
    columns: Mapping[str, Covariate],
    nesting: Mapping[str, list[str]],
    shown: Collection[str],
    chosen: Collection[str],
) -> tuple[pd.DataFrame, Floats]:
    """Returns the cells as positions among each predictor's values, and their weights.

    A nest's weight is shared among its own levels, so that a nest with more counts no more.
    """
    places, weights = pd.DataFrame(index=pd.RangeIndex(1)), np.ones(1)
    involved = {*nesting, *(name for outer in nesting.values() for name in outer)}
    waiting = sorted(values, key=lambda name: name not in involved)
    while waiting:
        name = min(waiting, key=lambda name: len(set(nesting.get(name, ())) & set(waiting)))
        waiting.remove(name)
        outer = [parent for parent in nesting.get(name, ()) if parent in places]
        if len(places) * len(values[name]) > _MOST_CELLS * (100 if outer else 1):
            raise OptionError(
                f"The predictors' values make more than {_MOST_CELLS:,} combinations. "
                "Choose fewer values for some of them with at=."
            )
        is_kept = np.ones((len(places), len(values[name])), dtype=bool)
        if outer:
            is_kept = _occurs(name, places[outer], values, columns)
        if outer and name not in shown:
            is_kept[_gaps(places[outer], is_kept.any(axis=1), name in chosen)] = True
        rows, own = is_kept.nonzero()
        places = places.iloc[rows].reset_index(drop=True)
        places[name], weights = own, weights[rows] / is_kept.sum(axis=1)[rows]
    return places, weights


def _gaps(nests: pd.DataFrame, is_filled: Any, are_levels_chosen: bool) -> Any:
    """Finds the empty nests that an average cannot leave out without unbalancing its factors.

    They get every level, which makes the mean inestimable wherever the level matters. Choosing
    some levels also chooses the values of the outer factors that go with them.
    """
    is_wanted = nests.isin({name: set(nests[name][is_filled]) for name in nests}).all(axis=1)
    return ~is_filled & is_wanted.to_numpy() if are_levels_chosen else ~is_filled


def _occurs(
    name: str, nests: pd.DataFrame, values: Values, columns: Mapping[str, Covariate]
) -> Any:
    """Says whether the data have each nest together with each value of the named predictor."""

    def codes(name: str) -> Indices:
        known = {label: code for code, label in enumerate(_labels(name, columns[name].levels))}
        return np.array([known.get(label, -1) for label in _labels(name, values[name])])

    outer, own = list(nests.columns), codes(name)
    wanted = [codes(parent)[nests[parent]].repeat(len(own)) for parent in outer]
    present = pd.MultiIndex.from_arrays([columns[column].codes for column in (*outer, name)])
    pairs = pd.MultiIndex.from_arrays([*wanted, np.tile(own, len(nests))])
    return pairs.isin(present.unique()).reshape(len(nests), len(own))


def _labels(name: str, values: "pd.Series[Any]") -> list[str]:
    factor = as_factor(read_column(name, values))
    return [factor.levels[code] for code in factor.codes]


def _refuse_unused(chosen: Values, places: pd.DataFrame, nesting: Mapping[str, list[str]]) -> None:
    for name, own in chosen.items():
        if len(unused := np.setdiff1d(np.arange(len(own)), places[name])):
            nests = "; ".join(f"{inner} is nested in {listed(o)}" for inner, o in nesting.items())
            raise OptionError(
                f"In the data {nests}, and {name} is never {label_of(own.iloc[unused[0]])} "
                "with the other values asked for. Choose values in at= that occur together."
            )


def _like(column: Covariate, product: Floats) -> Any:
    """Values that are a factor's levels but for rounding become those levels."""
    if not column.is_factor:
        return product
    levels = column.levels.to_numpy(dtype=float)
    nearest = np.abs(product[:, None] - levels).argmin(axis=1)
    is_level = np.allclose(product, levels[nearest], rtol=0, atol=1e-9 * np.ptp(levels))
    return column.levels.array.take(nearest) if is_level else product


def _averaged_and_held(hidden: Values) -> Iterable[str]:
    def written(values: "pd.Series[Any]") -> str:
        is_float = values.dtype.kind == "f"
        return listed([f"{value:.6g}" if is_float else label_of(value) for value in values], 4)

    if averaged := [f"{name} ({written(own)})" for name, own in hidden.items() if len(own) > 1]:
        yield f"averaged equally over {', '.join(averaged)}"
    if held := [f"{name} at {written(own)}" for name, own in hidden.items() if len(own) == 1]:
        yield f"holding {', '.join(held)}"
