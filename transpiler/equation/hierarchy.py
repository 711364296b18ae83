"""Places each coefficient at the level where its predictors vary.

A column that is a varying column times predictors constant within that group explains the varying
coefficient, and so moves into its mean. Multiplied out, the levels give X beta + Z b exactly.
"""

from dataclasses import dataclass, field
from itertools import chain, count, repeat

from ..model import GroupEffects, Model
from ..notation import Math
from .composition import Column, Composition, Regressor


@dataclass(frozen=True)
class Level:
    """An index such as j. A group gets a second one if two of its terms share a column."""

    number: int
    group: str


@dataclass(eq=False)
class Coefficient:
    column: Column
    feeds: str
    mark: Math  # It tells the coefficients of further predictors from those of the first.
    position: int | None = None  # This counts the fixed effects.
    levels: list[Level] = field(default_factory=list)  # It varies over these, finest first.
    host: "Coefficient | None" = None  # It stands in the host's mean, or in the predictor.
    number: int = 0  # This counts its host's guests from 1. The intercept has 0.
    guests: dict[Level, list["Coefficient"]] = field(default_factory=dict)

    @property
    def predictors(self) -> Column:
        """What it multiplies where it stands."""
        return tuple(p for p in self.column if self.host is None or p not in self.host.column)


@dataclass(frozen=True)
class LevelDistribution:
    term: GroupEffects
    level: Level
    coefficients: tuple[Coefficient, ...]


@dataclass(frozen=True)
class Hierarchy:
    coefficients: tuple[Coefficient, ...]
    distributions: tuple[LevelDistribution, ...]

    def top(self, predictor: str) -> list[Coefficient]:
        on_top = (c for c in self.coefficients if c.host is None and c.feeds == predictor)
        return sorted(on_top, key=lambda coefficient: coefficient.number)


def find_hierarchy(model: Model, composition: Composition) -> Hierarchy:
    found: dict[tuple[str, frozenset[Regressor]], Coefficient] = {}
    marks = {own.name: own.symbol for own in model.family.auxiliary}

    def coefficient(column: Column, feeds: str) -> Coefficient:
        new = Coefficient(column, feeds, marks.get(feeds, ()))
        return found.setdefault((feeds, frozenset(column)), new)

    # Without data there are no feeds by column, and only one predictor.
    first = repeat(model.predictors[0].name)
    feeds = chain(model.outline.feeds, first)
    for position, column in enumerate(zip(composition.fixed, feeds, strict=False)):
        coefficient(*column).position = position
    levels: list[Level] = []
    distributions = []
    for term, columns in zip(model.terms, composition.random, strict=True):
        members = tuple(map(coefficient, columns, chain(term.feeds, first)))
        taken = {level for member in members for level in member.levels}
        free = (x for x in levels if x.group == term.source.group and x not in taken)
        if (level := next(free, None)) is None:
            levels.append(level := Level(len(levels), term.source.group))
        for member in members:
            member.levels = sorted([*member.levels, level], key=lambda level: level.number)
        distributions.append(LevelDistribution(term, level, members))
    for predictor in model.predictors:
        _place([c for c in found.values() if c.feeds == predictor.name], composition)
    ordered = sorted(distributions, key=lambda distribution: distribution.level.number)
    return Hierarchy(tuple(found.values()), tuple(ordered))


def _place(coefficients: list[Coefficient], composition: Composition) -> None:
    homes = [(host, level) for host in coefficients for level in host.levels]
    # A guest goes to the coarsest level at which it is constant, and there to the closest match.
    homes.sort(key=lambda home: (-home[1].number, -len(home[0].column)))
    slopes = count(1)
    for guest in coefficients:
        if home := next((home for home in homes if _can_host(*home, guest, composition)), None):
            guest.host, level = home
            guest.host.guests.setdefault(level, []).append(guest)
        elif guest.column:
            guest.number = next(slopes)
    for host in coefficients:
        guests = (guest for level in host.levels for guest in host.guests.get(level, ()))
        for number, guest in enumerate(guests, 1):
            guest.number = number


def _can_host(
    host: Coefficient, level: Level, guest: Coefficient, composition: Composition
) -> bool:
    return (
        set(host.column) < set(guest.column)
        and all(level.group in p.constant_in for p in guest.column if p not in host.column)
        and all(
            own.number > level.number and (level.group, own.group) in composition.nested
            for own in guest.levels
        )
    )
