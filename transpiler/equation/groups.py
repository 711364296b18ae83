"""The distribution of each term's coefficients over the levels of its group."""

from dataclasses import dataclass
from itertools import combinations

from ..notation import Brackets, Grid, Line, Math, Script, Text, joined
from .hierarchy import LevelDistribution
from .symbols import at_level, folded, index, mean_at, squared

_WIDEST_IN_PLACE = {True: 4, False: 2}  # The key says whether the matrix is diagonal.
_WIDEST_WRITTEN_OUT = 5


@dataclass(frozen=True)
class GroupLines:
    distribution: LevelDistribution
    n_earlier: int  # Earlier terms on the same index need other symbols than this one.

    @property
    def members(self) -> list[Script]:
        return [at_level(c, self.distribution.level) for c in self.distribution.coefficients]

    @property
    def _tag(self) -> Math:
        letter = index(self.distribution.level)
        return (letter, ",", str(self.n_earlier + 1)) if self.n_earlier else letter

    def _sd(self, member: Math) -> Script:
        is_shared = self.distribution.term.source.hom and len(self.distribution.coefficients) > 1
        return Script("σ", self._tag if is_shared else member)

    def _cor(self, first: Math, second: Math, lag: Math) -> Math | None:
        return self.distribution.term.correlation.symbol(self._tag, first, second, lag)

    def symbols(self) -> dict[str, Math]:
        """By the parameter's name in the summary."""
        term, members = self.distribution.term, self.members
        sds = zip(term.sds, map(self._sd, members), strict=False)
        cors = zip(term.cors, (self._cor(*p, "1") for p in combinations(members, 2)), strict=False)
        return {parameter.name: symbol for parameter, symbol in (*sds, *cors) if symbol}

    def lines(self) -> list[Line]:
        level, members = self.distribution.level, self.members
        means = [mean_at(coefficient, level) for coefficient in self.distribution.coefficients]
        is_diagonal = not self.distribution.term.cors
        left: Math = _column(members)
        mean: Math = _column(means)
        below: list[Line] = []
        if len(members) == 1:
            left, mean, covariance = members[0], means[0], self._entry(0, 0)
        elif len(members) <= _WIDEST_IN_PLACE[is_diagonal]:
            covariance = self._matrix()
        else:
            covariance = Script("Σ", self._tag)
            below = [self._definition(covariance, is_diagonal)]
        span = index(level), "=", "1", ",", "…", ",", index(level, is_count=True)
        scope = Text(", for "), Text(level.group), Text(" "), span
        return [(left, ("~", "N", Brackets((mean, ",", covariance)), scope)), *below]

    def _entry(self, row: int, column: int) -> Math:
        members = self.members
        first, second = members[min(row, column)], members[max(row, column)]
        if row == column:
            return squared(self._sd(first))
        return self._covariance(
            first, second, str(self.distribution.term.correlation.lag(row, column))
        )

    def _covariance(self, first: Math, second: Math, lag: Math) -> Math:
        if (cor := self._cor(first, second, lag)) is None:
            return "0"
        sds = self._sd(first), self._sd(second)
        return cor, squared(sds[0]) if sds[0] == sds[1] else sds

    def _matrix(self) -> Math:
        places = range(len(self.distribution.coefficients))
        return Grid(tuple(tuple(self._entry(row, column) for column in places) for row in places))

    def _definition(self, name: Math, is_diagonal: bool) -> Line:
        if is_diagonal:
            variances = [squared(self._sd(member)) for member in self.members]
            return name, ("=", Text("diag"), Brackets(folded(variances, ",")))
        if len(self.members) <= _WIDEST_WRITTEN_OUT:
            return name, ("=", self._matrix())
        first, second = (Script(letter, self._tag) for letter in "ab")
        entry = self._covariance(first, second, ("|", "a", "-", "b", "|"))
        diagonal = squared(self._sd(first)), Text(" if "), "a", "=", "b"
        cases = joined([diagonal, (Text("otherwise "), entry)], (",", " "))
        return (name, "[", "a", ",", "b", "]"), ("=", cases)


def _column(entries: list[Math] | list[Script]) -> Grid:
    return Grid(tuple((entry,) for entry in entries))
