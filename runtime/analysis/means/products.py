"""Columns that were made by multiplying others, as a hand-coded interaction is.

Holding such a column still while its factors vary would lose the interaction that it codes.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ...support.arrays import Floats, chunks
from .covariates import Covariate

_TOLERANCE = 1e-3  # This share of a column's sd allows for the rounding in a file.
_SAMPLED_ROWS = 200
_MOST_FACTORS = 4
_MOST_TRIED = 200_000


@dataclass(frozen=True)
class Product:
    factors: tuple[str, ...]
    multiplier: float

    def on(self, table: pd.DataFrame) -> Floats:
        for name in self.factors:
            if table[name].dtype.kind not in "iufb":
                raise OptionError(f"at needs numbers, or True and False, for {name}.")
        return np.asarray(self.multiplier * table[list(self.factors)].to_numpy(float).prod(axis=1))


def find_products(columns: Mapping[str, Covariate], free: Collection[str]) -> dict[str, Product]:
    """Finds the products among the columns that are not `free`, each after any that it needs."""
    numbers = {
        name: column.data.to_numpy(dtype=float, na_value=np.nan)
        for name, column in columns.items()
        if column.data.dtype.kind in "iufb" and len(column.firsts) > 1
    }
    numbers = {name: values for name, values in numbers.items() if np.isfinite(values).all()}
    if len(numbers) < 2:
        return {}
    candidates = list(_candidates(numbers))
    # With a coded as -1 and 1, x is also a times a * x. The product is then taken to be the
    # column whose sign changes, or else the later one in the formula.
    order = sorted(numbers, key=lambda name: bool(numbers[name].min() < 0))[::-1]
    found: dict[str, Product] = {}
    for name in (name for name in order if name not in free):
        for factors in (factors for target, factors in candidates if target == name):
            # The square of a code with two values is a constant, or the code again.
            repeats_a_code = any(factors.count(f) > 1 and columns[f].is_factor for f in factors)
            if repeats_a_code or found.keys() & set(factors):
                continue
            product, values = np.prod([numbers[f] for f in factors], axis=0), numbers[name]
            multiplier = float(product @ values / (product @ product))
            if np.abs(values - multiplier * product).max() <= _TOLERANCE * values.std():
                found[name] = Product(factors, multiplier)
                break
    return dict(reversed(found.items()))


def _candidates(numbers: Mapping[str, Floats]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yields each column with the products parallel to it in a few rows, shortest first."""
    names, n_rows = list(numbers), len(next(iter(numbers.values())))
    # With its extremes among the rows, not even a rare dummy is zero in all of them.
    extremes = [row for values in numbers.values() for row in (values.argmin(), values.argmax())]
    rows = np.union1d(np.linspace(0, n_rows - 1, _SAMPLED_ROWS).astype(np.intp), extremes)
    sample = np.array([values[rows] for values in numbers.values()])
    sample /= np.linalg.norm(sample, axis=1, keepdims=True)
    for count in range(2, _MOST_FACTORS + 1):
        if count > 2 and math.comb(len(names) + count - 1, count) * len(names) > _MOST_TRIED:
            break
        sets = np.array(list(combinations_with_replacement(range(len(names)), count)))
        for part in (sets[chunk] for chunk in chunks(len(sets), count * len(rows))):
            products = sample[part].prod(axis=1)
            least = (1 - _TOLERANCE**2) * np.linalg.norm(products, axis=1, keepdims=True)
            for position, target in np.argwhere(np.abs(products @ sample.T) > least):
                if target not in part[position]:
                    yield names[target], tuple(names[factor] for factor in part[position])
