"""Each way in which the effects of one level can be correlated."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import ClassVar

from .formula import Structure
from .notation import Math, Script
from .stan.tree import Expr, Operand, call, column


@dataclass(frozen=True)
class Correlation(ABC):
    description: ClassVar[str]

    @abstractmethod
    def names(self, columns: tuple[str, ...]) -> list[str]:
        """Its parameters as lme4 calls them, without the group."""

    @abstractmethod
    def symbol(self, term: Math, first: Math, second: Math, lag: Math) -> Math | None:
        """The correlation of two columns in an equation, unless it is zero."""

    def lag(self, first: int, second: int) -> int:
        """How far apart two columns are."""
        return abs(first - second)


class Independent(Correlation):
    description = "diagonal"

    def names(self, columns: tuple[str, ...]) -> list[str]:
        return []

    def symbol(self, term: Math, first: Math, second: Math, lag: Math) -> None:
        return None


class Unstructured(Correlation):
    """Any correlation matrix. The program samples its Cholesky factor."""

    description = "correlated"

    def names(self, columns: tuple[str, ...]) -> list[str]:
        return [f"cor_{later}.{earlier}" for earlier, later in combinations(columns, 2)]

    def symbol(self, term: Math, first: Math, second: Math, lag: Math) -> Math:
        return Script("ρ", (first, second))


class OneCorrelation(Correlation):
    """A matrix that follows from one number, which the program samples."""

    comment: ClassVar[str]

    @abstractmethod
    def factor(self, rho: Expr, width: Expr) -> Expr:
        """The matrix's Cholesky factor."""

    def names(self, columns: tuple[str, ...]) -> list[str]:
        return ["cor_rho"]

    def lowest(self, width: Operand) -> Operand:
        """The matrix is positive definite if the number lies between this and 1."""
        return -1


class CompoundSymmetry(OneCorrelation):
    description, comment = "compound symmetry", "any two columns"

    def factor(self, rho: Expr, width: Expr) -> Expr:
        matrix = call("add_diag", call("rep_matrix", rho, width, width), 1 - rho)
        return call("cholesky_decompose", matrix)

    def symbol(self, term: Math, first: Math, second: Math, lag: Math) -> Math:
        return Script("ρ", term)

    def lowest(self, width: Operand) -> Operand:
        return -1 if width == 2 else -1.0 / (width - 1)


@dataclass(frozen=True)
class Autoregressive(OneCorrelation):
    description, comment = "autoregressive", "neighbouring times"
    times: tuple[int, ...] | None = None  # Without them, the columns follow each other.

    def factor(self, rho: Expr, width: Expr) -> Expr:
        gaps = [later - earlier for earlier, later in pairwise(self.times or ())]
        if set(gaps) <= {1}:
            return call("ar1_factor", call("rep_vector", rho, width - 1))
        return call("ar1_factor", column(call("pow", rho, gap) for gap in gaps))

    def symbol(self, term: Math, first: Math, second: Math, lag: Math) -> Math:
        return Script("ρ", term, () if lag == "1" else lag)

    def lag(self, first: int, second: int) -> int:
        return abs(self.times[first] - self.times[second] if self.times else first - second)


class Pair(Unstructured, OneCorrelation):
    """The one correlation of two columns, sampled as a number so that it can take any prior."""

    comment = "the two columns"

    def factor(self, rho: Expr, width: Expr) -> Expr:
        return call("ar1_factor", column([rho]))


def correlation_of(structure: Structure, times: tuple[int, ...] | None) -> Correlation:
    match structure:
        case "diag":
            return Independent()
        case "us":
            return Unstructured()
        case "cs":
            return CompoundSymmetry()
        case "ar1":
            return Autoregressive(times)
