"""What the families share that give 0, or 0 and 1, a chance of their own around a base family."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

from ..priors import BetaPrior
from ..stan.tree import AddToTarget, Assign, Expr, Statement, call, let
from .family import Auxiliary, Family, StanArguments
from .links import LOGIT
from .row_sets import RowSet
from .tails import Cut, StanTails

# Each piece is some of the rows, with a term of their log densities.
Piece = tuple[StanArguments, Expr]


def probability(name: str, comment: str, symbol: str) -> Auxiliary:
    uniform = BetaPrior((1, 1))
    return Auxiliary(name, comment, symbol, lambda _: uniform, (0, 1), LOGIT, lambda _: 0.5)


class Mixture(Family):
    """The predictor describes the base family's mean, which is not the response's."""

    base_kind: ClassVar[type[Family]]
    added: ClassVar[tuple[Auxiliary, ...]]  # These parameters come on top of the base family's.
    pattern: ClassVar[str]  # This is the definition, with a gap for the base family's.
    point_masses: ClassVar[tuple[int, ...]] = (0,)

    def __init_subclass__(cls) -> None:
        if base := vars(cls).get("base_kind"):
            cls.support, cls.links = base.support, vars(cls).get("links", base.links)
            cls.auxiliary = (*(own.without_precisions() for own in base.auxiliary), *cls.added)
            cls.definition = cls.pattern.format(base.definition)

    @abstractmethod
    def at_points(self, given: StanArguments) -> list[Piece]:
        """The log probability of the rows at each point mass."""

    @abstractmethod
    def log_share(self, ordinary: StanArguments) -> Expr:
        """What the other rows' log density has besides the base family's."""

    @property
    def base(self) -> Family:
        return self.base_kind(self.link)

    @property
    def is_on_log_scale(self) -> bool:
        return self.base.is_on_log_scale

    def built_in(self, given: StanArguments) -> list[Statement]:
        pieces, ordinary = self.at_points(given), self._ordinary(given)
        pieces.append((ordinary, self.log_share(ordinary)))
        base = self.base.built_in(ordinary)
        pieces += [] if base else [(ordinary, self.base.log_density(ordinary))]
        return [*(AddToTarget(rows.total(value)) for rows, value in pieces), *base]

    def log_density(self, given: StanArguments) -> Expr:
        pieces, ordinary = self.at_points(given), self._ordinary(given)
        pieces.append((ordinary, self.log_share(ordinary) + self.base.log_density(ordinary)))
        each = let(given.body, given.row_values, given.named("log_each"))
        for rows, value in pieces:
            assert rows.subset is not None
            given.body.append(Assign(each[rows.subset.rows], rows.spread(value)))
        return each

    def tails(self, cut: Cut) -> StanTails:
        """Above any value from 0 up lie only responses of the base family."""
        above = self.base.tails(cut).above + call("log1m", cut.parameters[self.added[0].name])
        if self.is_cut_at_zero:
            above -= self.base.tails(replace(cut, name=f"{cut.name}_zero", at=0 * cut.at)).above
        above = cut.let("beyond", above)
        return StanTails(call("log1m_exp", above), above)

    @property
    def has_tails(self) -> bool:
        return self.base.has_tails and self.point_masses == (0,)

    def _ordinary(self, given: StanArguments) -> StanArguments:
        subset = self.ordinary_rows(given.response.real_y, given.named("other"))
        assert subset is not None
        return given.within(subset)


def rows_at(point: int, given: StanArguments) -> StanArguments:
    y, name = given.response.real_y, given.named("one" if point else "zero")
    return given.within(RowSet.of(name, f"y is {point}", call("zero_rows", y - 1 if point else y)))
