"""The Design: what a formula makes of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import MEAN, Family, Formula

from ...maths.families.row_terms import RowTerms
from ...support.arrays import Floats, Indices
from .blocks import RandomBlock, check_levels
from .coding import BlockCoding, Coding
from .labels import counted, listed
from .matrices import as_frame, column_feeds
from .options import ByRow
from .rank import dependent_within
from .replay import Replay, Replayer
from .rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    formula: Formula
    family: Family
    response: Floats
    trials: Floats | None
    weights: Floats | None  # These are lme4's. Those of brms's weights() are among the terms.
    terms: RowTerms
    offset: Floats | None
    # The offset is the mean's. These belong to those other predictors that have one.
    other_offsets: Mapping[str, Floats]
    categories: tuple[str, ...] | None
    # Each category has its number on the declared scale, where some categories may be unused.
    category_scores: tuple[float, ...] | None
    X: pd.DataFrame
    random: list[RandomBlock]
    dropped_columns: tuple[str, ...]
    n_dropped_rows: int
    notes: tuple[str, ...]
    coding: Coding
    selection: Rows
    # This holds the columns that the model uses, at the kept rows.
    frame: pd.DataFrame
    # This is the data's own index at the kept rows, so that results by row line up with the data.
    row_labels: pd.Index

    @property
    def feeds(self) -> tuple[str, ...]:
        """The predictor that each column of X feeds."""
        return column_feeds(self.coding.fixed)

    @property
    def rows(self) -> Indices:
        """The positions of the kept rows in the data, from 0."""
        return self.selection.positions

    @property
    def precisions(self) -> Floats | None:
        return self.weights if self.family.weights_are_precisions else None

    @property
    def frequencies(self) -> Floats | None:
        """How often each row counts, be it by weights() or by the option."""
        if self.weights is None:
            return self.terms.frequencies
        return None if self.family.weights_are_precisions else self.weights

    def replay_terms(self, newdata: object, with_se: bool, trials: Floats | None) -> RowTerms:
        """Read the bounds of new data, and their standard errors if asked."""
        replayer = Replayer(self.formula, self.family, self.coding, self.frame, newdata)
        return replayer.terms(with_se, trials)

    def replay(
        self, newdata: object, groups: bool = True, *, weights: ByRow = None, offset: ByRow = None
    ) -> Replay:
        """Code new data with the fitted levels, contrasts and bases.

        With `groups=False` there are no random terms, and their columns are not needed.
        `weights` and `offset` stand in for the model's options of those names.
        """
        replayer = Replayer(self.formula, self.family, self.coding, self.frame, newdata)
        return replayer.replay(groups, weights, offset)

    def subset(self, positions: ArrayLike) -> "Design":
        """The design of some of these rows, given by position among them or by a mask."""
        wanted = np.asarray(positions)
        chosen = np.flatnonzero(wanted) if wanted.dtype == bool else wanted.astype(np.intp)
        if len(chosen) == 0:
            raise DataError("No rows are left.")
        X = _rows_of(self.X, chosen)
        self._check_estimable(X, chosen)
        pairs = zip(self.random, self.coding.random, strict=True)
        blocks = [_subset_block(block, coding, chosen) for block, coding in pairs]
        for block, _ in blocks:
            check_levels(block, self.formula, self.family)
        kept = self.selection.kept
        return replace(
            self,
            response=self.response[chosen],
            trials=None if self.trials is None else self.trials[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            terms=self.terms.take(chosen),
            offset=None if self.offset is None else self.offset[chosen],
            other_offsets={name: own[chosen] for name, own in self.other_offsets.items()},
            X=as_frame(X, self.coding.fixed),
            random=[block for block, _ in blocks],
            coding=replace(self.coding, random=tuple(coding for _, coding in blocks)),
            selection=Rows(self.selection.n_given, chosen if kept is None else kept[chosen]),
            row_labels=self.row_labels.take(chosen),
            frame=self.frame.take(chosen).reset_index(drop=True),
        )

    def _check_estimable(self, X: Floats, chosen: Indices) -> None:
        names, feeds = list(self.X.columns), self.feeds
        if self.categories is not None:
            present = set(self.response[chosen].tolist())
            if absent := [c for code, c in enumerate(self.categories) if code not in present]:
                raise DataError(f"In these rows the response is never {listed(absent)}.")
        if self.family.has_thresholds:
            X, names = np.column_stack([np.ones(len(X)), X]), ["the thresholds", *names]
            feeds = (MEAN, *feeds)
        if lost := [names[position] for position in dependent_within(X, feeds)]:
            raise DataError(
                f"In these rows {listed(lost)} cannot be estimated: the column is zero, or a "
                "combination of those before it."
            )

    def __repr__(self) -> str:
        lines = [
            f"Design of {self.formula.text.strip()}",
            f"  {counted(len(self.response), 'row')}, {self.family.name} family",
            f"  fixed: {listed(list(self.X.columns), 20) or 'none'}",
            *(f"  random: {block!r}" for block in self.random),
            *(f"  {note}" for note in self.notes),
        ]
        return "\n".join(lines)


def _rows_of(frame: pd.DataFrame, chosen: Indices) -> Floats:
    return np.take(frame.to_numpy(dtype=float).T, chosen, axis=1).T


def _subset_block(
    block: RandomBlock, coding: BlockCoding, chosen: Indices
) -> tuple[RandomBlock, BlockCoding]:
    index, present = pd.factorize(block.index[chosen], sort=True)
    levels = tuple(block.levels[code] for code in present)
    Z = as_frame(_rows_of(block.Z, chosen), coding.matrix)
    cells = tuple(coding.cells[code] for code in present)
    return replace(block, levels=levels, index=index, Z=Z), replace(coding, cells=cells)
