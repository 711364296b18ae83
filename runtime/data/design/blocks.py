"""A random term on the data: an index of levels and a narrow matrix, never a wide Z."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import Family, Formula, RandomTerm, Structure

from ...support.arrays import Floats, Indices
from .coding import MatrixCoding
from .invocation import require_vector
from .matrices import as_frame, column_feeds
from .order import find_times
from .values import Factor, Value, as_factor, cross

Cells = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False, repr=False)
class RandomBlock:
    term: RandomTerm
    levels: tuple[str, ...]
    index: Indices
    Z: pd.DataFrame
    # This names the predictor that each column of Z feeds.
    feeds: tuple[str, ...]
    # In an ar1 term, each column of Z stands at one of these steps in time, counted from 0.
    times: tuple[int, ...] | None = None
    # This says why the term must not be fitted, although lme4 builds its matrix.
    objection: str | None = None
    # New data may have unseen levels. Their indices run from len(levels) up.
    new_levels: tuple[str, ...] = ()

    @property
    def group(self) -> str:
        return self.term.group

    @property
    def structure(self) -> Structure:
        return self.term.structure

    @property
    def hom(self) -> bool:
        return self.term.hom

    @property
    def skips_times(self) -> bool:
        """Whether an ar1 term has steps without a column. We keep them, and lme4 does not."""
        return self.times is not None and self.times[-1] >= len(self.times)

    def __repr__(self) -> str:
        return f"<{self.term.label}: {len(self.levels):,} levels of {', '.join(self.Z.columns)}>"


def build_block(
    term: RandomTerm,
    index: Indices,
    cells: Cells,
    Z: Floats,
    coding: MatrixCoding,
    values: Mapping[str, Value],
) -> RandomBlock:
    block = RandomBlock(term, level_labels(cells), index, as_frame(Z, coding), column_feeds(coding))
    if term.structure != "ar1":
        return block
    given = [values[variable.name] for variable in term.effects.variables]
    time = given[0] if len(given) == 1 and not term.effects.intercept else None
    factor = time.without_unused() if isinstance(time, Factor) else None
    try:
        return replace(block, times=find_times(term, factor))
    except DataError as refusal:
        return replace(block, times=tuple(range(Z.shape[1])), objection=str(refusal))


def refuse_unfit_terms(blocks: Sequence[RandomBlock]) -> None:
    for block in blocks:
        if block.objection:
            raise DataError(block.objection)


def index_groups(term: RandomTerm, values: Mapping[str, Value]) -> tuple[Indices, Cells]:
    vectors = [require_vector(values[v.name], v.expression) for v in term.grouping]
    index, cells = cross([as_factor(vector) for vector in vectors])
    return index, tuple(cells)


def level_labels(cells: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """lme4's labels. Where `1:2` with `3` would read like `1` with `2:3`, the parts are quoted."""
    labels = tuple(map(":".join, cells))
    if len(set(labels)) == len(labels):
        return labels
    return tuple(":".join(map(repr, cell)) for cell in cells)


def lme4_order(level_counts: Sequence[int]) -> list[int]:
    """lme4 puts the terms with the most levels first. If it has to sort, it reverses the ties."""
    written = list(range(len(level_counts)))
    if (np.diff(level_counts) <= 0).all():
        return written
    return sorted(written, key=level_counts.__getitem__)[::-1]


def check_levels(block: RandomBlock, formula: Formula, family: Family) -> None:
    if len(block.levels) == 1:
        raise DataError(
            f"The grouping factor {block.group} has only one level, {block.levels[0]!r}, so it "
            f"shows no variation between groups. Remove {block.term.label}."
        )
    has_residual = family.has_residual and not formula.additions.replaces_sigma
    if len(block.levels) == len(block.index) and has_residual:
        raise DataError(
            f"The grouping factor {block.group} has a level for every row, so its variation "
            "cannot be told from the residual's. If its ids should repeat, correct them. "
            f"Otherwise remove {block.term.label}."
        )
