"""Signs that a design, though it can be fitted, is not the one its author had in mind."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lmer2stan.transpiler import prefixed

from ...support.arrays import Floats, Indices, lies_within
from .blocks import RandomBlock
from .design import Design
from .labels import listed
from .matrices import term_width
from .suspect_text import MISSING_MARKS

_FEW_LEVELS = 5
# Beyond this many, ids that every group has in full are more likely shared items.
_MOST_REUSED_IDS = 20
_NUMBERED = re.compile(r"([^0-9]*)([0-9]{1,9})")


def check_design(design: Design) -> tuple[str, ...]:
    groups = list({block.group: block for block in design.random}.values())
    y = design.response if design.trials is None else design.response / np.maximum(design.trials, 1)
    return (
        *_slopes_constant_within_groups(design),
        *_reused_ids(groups, y),
        *_repeated_effects(design.random),
        *_few_levels(groups),
        *_missing_as_level(groups),
    )


def _slopes_constant_within_groups(design: Design) -> Iterator[str]:
    """A factor is judged as a whole, since a formula cannot leave out one of its columns."""
    for block, coding in zip(design.random, design.coding.random, strict=True):
        constant, columns = [], iter(block.Z.to_numpy().T)
        for predictor, parts in coding.matrix.fed_terms:
            own = list(itertools.islice(columns, term_width(parts)))
            if parts and all(lies_within(block.index, x) for x in own):
                constant.append(prefixed(predictor, ":".join(part.variable for part in parts)))
        if constant:
            yield (
                f"In {block.term.label}, {listed(constant)} never varies within a level of "
                f"{block.group}, so no level has a slope of its own: the term only lets the "
                "variance between levels depend on it. Unless that is meant, remove it there and "
                "keep an intercept."
            )


def _reused_ids(groups: Sequence[RandomBlock], y: Floats) -> Iterator[str]:
    parts = [set(block.term.grouping) for block in groups]
    simple = [block for block in groups if len(block.term.grouping) == 1]
    for pair in itertools.combinations(sorted(simple, key=lambda block: len(block.levels)), 2):
        if any({block.term.grouping[0] for block in pair} <= variables for variables in parts):
            continue
        for inner, outer in (pair, pair[::-1]):
            if _restarts_within(inner, outer) and _differs_only_within(inner, outer, y):
                names = outer.term.grouping[0].name, inner.term.grouping[0].name
                yield (
                    f"The levels of {inner.group} ({listed(inner.levels, 4)}) differ within each "
                    f"{outer.group}, but not alike from one to the next, and the formula has no "
                    f"term for that. If they are numbered afresh in each, write {'/'.join(names)} "
                    f"after one bar. If they mean the same in all, add (1 | {':'.join(names)})."
                )
                break


def _restarts_within(inner: RandomBlock, outer: RandomBlock) -> bool:
    """Whether each outer level counts its inner ids from the start, with several rows for each."""
    ranks = _counting_ranks(inner.levels)
    if ranks is None:
        return False
    cells = pd.unique(outer.index * len(ranks) + ranks[inner.index])
    owner, rank = np.divmod(cells, len(ranks))
    n_ids = np.bincount(owner)
    counts_from_start = (np.bincount(owner, rank) == n_ids * (n_ids - 1) / 2) & (n_ids > 1)
    is_plausible = len(ranks) <= _MOST_REUSED_IDS or np.median(n_ids) < len(ranks)
    has_replicates = len(inner.index) >= 2 * len(cells)
    return bool(has_replicates and is_plausible and counts_from_start.mean() >= 0.8)


def _differs_only_within(inner: RandomBlock, outer: RandomBlock, y: Floats) -> bool:
    """Labels alone cannot tell reused ids from age bands, so a rough analysis of variance does."""

    def means(index: Indices, values: Floats) -> Floats:
        return np.asarray((np.bincount(index, values) / np.bincount(index))[index], dtype=float)

    cells, distinct = pd.factorize(outer.index * len(inner.levels) + inner.index)
    centred = y - means(outer.index, y)
    shared, own = means(inner.index, centred), means(cells, centred)
    shared_df, noise_df = len(inner.levels) - 1, len(y) - len(distinct)
    own_df = max(len(distinct) - len(outer.levels) - shared_df, 1)
    own_square = np.sum((own - shared) ** 2) / own_df
    noise_square = np.sum((centred - own) ** 2) / noise_df
    # Four standard deviations of the ratio's logarithm leave few false alarms.
    beyond_chance = np.exp(4 * np.sqrt(2 / own_df + 2 / noise_df))
    is_shared = np.sum(shared**2) / shared_df > 5 * own_square
    return bool(own_square > beyond_chance * noise_square and not is_shared)


def _counting_ranks(levels: Sequence[str]) -> Indices | None:
    """Each label's place, if they count like 1, 2, 3 or c1, c2, c3 or a, b, c."""
    matches = [match for match in map(_NUMBERED.fullmatch, levels) if match]
    if len(matches) == len(levels) and len({match[1] for match in matches}) == 1:
        numbers = np.array([int(match[2]) for match in matches])
    elif all(len(level) == 1 and level.isascii() for level in levels):
        numbers = np.array([ord(level.lower()) - ord("a") for level in levels])
    else:
        return None
    ranks = numbers - numbers.min()
    counts = numbers.min() in (0, 1) and np.array_equal(np.sort(ranks), np.arange(len(levels)))
    return ranks if counts else None


def _repeated_effects(blocks: Sequence[RandomBlock]) -> Iterator[str]:
    plain = (block for block in blocks if block.structure in ("us", "diag"))
    uses = Counter((block.group, column) for block in plain for column in block.Z.columns)
    for (group, column), count in uses.items():
        if count > 1:
            yield (
                f"{column} varies by {group} in {count} terms, and the data show little more than "
                "the sum of their variances. Keep it in one. 0 + removes an intercept beside a "
                "numeric slope; a factor is best kept in one term with the intercept."
            )


def _few_levels(groups: Sequence[RandomBlock]) -> Iterator[str]:
    for block in groups:
        if len(block.levels) < _FEW_LEVELS:
            yield (
                f"{block.group} has only {len(block.levels)} levels, so its standard deviations "
                "rest largely on their prior. A fixed factor in its place needs none, but its "
                "results then speak only for these levels."
            )


def _missing_as_level(groups: Sequence[RandomBlock]) -> Iterator[str]:
    for block in groups:
        for level in block.levels:
            if level.strip().lower() in MISSING_MARKS:
                yield (
                    f"{block.group} has a level {level!r}, whose rows count as one group. If that "
                    "marks an unknown group, make it a missing value."
                )
