"""What a file says about a column beyond its values. It travels in the frame's attrs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

import pandas as pd

from .numbers import PLAIN

_KEY = "lmer2stan.declared"


class Declarations(TypedDict, total=False):
    codes: dict[str, float]  # Each label has its code.
    contrasts: str | dict[str, Any]  # This is R's name for them, or the arguments of a DataFrame.
    spellings: str  # These are the distinct cells like 1.1 and 1.10, joined by blanks.


def declarations(name: str, column: "pd.Series[Any]") -> Declarations:
    found: Declarations = column.attrs.get(_KEY, {}).get(name, {})
    return found


def spellings_in_file(name: str, column: "pd.Series[Any]") -> tuple[str, ...]:
    return tuple(declarations(name, column).get("spellings", "").split())


def declare(name: str, column: "pd.Series[Any]", **facts: Unpack[Declarations]) -> "pd.Series[Any]":
    column.attrs = {_KEY: {name: facts}}
    return column


def frame_of(columns: Sequence[tuple[str, "pd.Series[Any]"]]) -> pd.DataFrame:
    """Equal names stay equal, so that a model that uses one is refused rather than guessed at."""
    frame = pd.DataFrame({k: column for k, (_, column) in enumerate(columns)}, copy=False)
    frame.columns = pd.Index([name for name, _ in columns])
    facts = {name: own for name, column in columns if (own := declarations(name, column))}
    frame.attrs = {_KEY: facts} if facts else {}
    return frame


def without_markers(column: "pd.Series[Any]", markers: frozenset[str]) -> "pd.Series[Any]":
    """Blank what the user named as missing, such as -999."""
    unwanted = [*markers, *(float(text) for text in markers if PLAIN["."].fullmatch(text))]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories([c for c in column.cat.categories if c in unwanted])
    return column.mask(column.isin(unwanted)) if column.dtype.kind in "iufO" else column


def with_labels(
    name: str, column: "pd.Series[Any]", labels: Mapping[Any, str], is_nominal: bool = False
) -> "pd.Series[Any]":
    """A factor in the order of its codes, if it is nominal or every value has a label."""
    codes = sorted(column.dropna().unique().tolist()) if labels or is_nominal else []
    is_numeric = column.dtype.kind in "iuf"
    if not codes or not ((is_nominal and is_numeric) or all(code in labels for code in codes)):
        return column
    spelled = {code: str(code).removesuffix(".0") for code in codes}
    named = {code: labels.get(code) or spelled[code] for code in codes}
    uses = Counter(named.values())
    levels = [text if uses[text] == 1 else f"{text} ({spelled[c]})" for c, text in named.items()]
    positions = pd.Index(codes).get_indexer(pd.Index(column))
    factor = pd.Series(pd.Categorical.from_codes(positions, pd.Index(levels)))
    return declare(name, factor, codes=dict(zip(levels, codes, strict=True)) if is_numeric else {})
