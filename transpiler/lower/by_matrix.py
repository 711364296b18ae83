"""Eliminates a lone block whose levels fall into few patterns, with whole matrices."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..plan import NestPlan
from ..roles import NestData
from ..stan.tree import REAL, Assign, Expr, For, Name, Number, Statement, Step, Type, call, typed
from ..stan.variables import data, indexes
from . import elimination
from .elimination import Setting
from .entrywise import crossprod

_PATTERN = Name("k", typed("int"))


@dataclass
class MatrixEliminator:
    setting: Setting
    nest: NestPlan
    factors: tuple[Expr, Expr, Expr] | None = None

    def __post_init__(self) -> None:
        self.block = self.nest.finest
        self.J, self.K = elimination.block_levels(self.block), elimination.n_patterns(self.nest)
        self.is_single = Number(1) == self.K
        self.square = typed("matrix", self.block.width, self.block.width)
        patterns = () if self.is_single else (self.K,)
        self.squares = typed("matrix", *self.square.sizes, array=patterns)
        self.by_level = elimination.block_type(self.block)

    def eliminate(self, body: list[Statement]) -> tuple[Expr, Expr]:
        steps: list[Statement] = []
        R = elimination.factor_data(self.nest, self.squares, NestData.R_MATRICES)
        self.U = self._each(steps, self.squares, "U", self._at(R) * self._lambda(steps))
        W = self._each(steps, self.squares, "W", self._whitening(self._at(self.U)))
        halves = call("sum", call("log", call("diagonal", self._at(W))))
        if self.is_single:
            log_det = -self.J * halves
        else:
            each = self._each(steps, typed("vector", self.K), "logdets", halves)
            log_det = -call("dot_product", elimination.pattern_sizes(self.nest), each)
        if (known := self.setting.known) is None:
            cross: Expr = self._cross_product(steps, W)
        else:
            residuals = elimination.projected_residuals(self.setting, self.nest, known)
            d = self._let(steps, self.by_level, "r", residuals)
            left = call("to_vector", self._times(d, self._transposed(steps, "Wt", W)))
            within = elimination.squares_within(self.setting, self.nest, known)
            cross = self._let(steps, REAL, "squares", within + call("dot_self", left))
        log_det = self._let(steps, REAL, "logdet", log_det)
        comment = f"Eliminate the effects of {self.block.group}. W'W is the inverse of I + UU'."
        body.append(Step(comment, tuple(steps)))
        return log_det, cross

    def shared_with_coefficients(self, body: list[Statement], z: Mapping[str, Expr]) -> Expr:
        _, _, transposed = self._factors(body)
        moved = call("to_vector", self._times(z[self.block.stem], transposed))
        return self.setting.noise(elimination.projections(self.setting, self.nest).T * moved)

    def substitute(self, body: list[Statement], known: Expr, z: Mapping[str, Expr]) -> list[Expr]:
        inverse, gain, _ = self._factors(body)
        steps: list[Statement] = []
        residuals = elimination.projected_residuals(self.setting, self.nest, known)
        d = self._let(steps, self.by_level, "d", residuals)
        shifted = self._times(d, gain) + self.setting.noise(z[self.block.stem])
        if self.is_single:
            value = shifted * inverse
        else:
            comment = f"Each {self.block.group}'s place when the levels are sorted by pattern."
            place = data("place", indexes(self.J, self.J), comment, NestData.PLACE, self.block.stem)
            value = self._times(self._let(steps, self.by_level, "u", shifted), inverse)[place]
        v = self._let(steps, self.by_level, "v", value)
        self.setting.assign_effects(steps, self.block, v)
        comment = (
            f"Each {self.block.group}'s effects are their conditional mean, given its projected "
            "residuals d, plus z on their conditional scale."
        )
        body.append(Step(comment, tuple(steps)))
        return [call("to_vector", v)]

    def _factors(self, body: list[Statement]) -> tuple[Expr, Expr, Expr]:
        """With M the Cholesky factor of I + U'U: M's inverse, U / M', and its transpose."""
        if self.factors is None:
            steps: list[Statement] = []
            inverse = self._each(steps, self.squares, "Minv", self._whitening(self._at(self.U).T))
            gain = self._each(steps, self.squares, "gain", self._at(self.U) * self._at(inverse).T)
            self.factors = inverse, gain, self._transposed(steps, "gainT", gain)
            comment = (
                f"Given all else, the standard effects of one {self.block.group} have the "
                "precision I + U'U. Minv is the inverse of its Cholesky factor."
            )
            body.append(Step(comment, tuple(steps)))
        return self.factors

    def _cross_product(self, body: list[Statement], W: Expr) -> Name:
        size = self.block.width**2
        flat: Expr = call("to_vector", crossprod(self._at(W)))
        if not self.is_single:
            columns = self._let(body, typed("matrix", size, self.K), "inverses", None)
            body.append(For(_PATTERN.name, self.K, (Assign(columns[:, _PATTERN], flat),)))
            flat = call("to_vector", columns)
        type_ = typed("vector", elimination.multiple(self.K, size))
        inverse = self._let(body, type_, "inverse", flat)
        return elimination.cross_product(body, self.setting, self.nest, inverse)

    def _lambda(self, body: list[Statement]) -> Expr:
        covariances, width = self.setting.of(self.block), self.block.width
        if len(covariances) == 1:
            return covariances[0].matrix(Number(width))
        joint = self._let(body, self.square, "joint", call("rep_matrix", 0, width, width))
        for covariance, span in zip(covariances, self.block.spans, strict=True):
            first, last = span.start + 1, span.stop
            if first == last:
                body.append(Assign(joint[first, first], covariance.sd))
            else:
                part = covariance.matrix(Number(covariance.term.width))
                body.append(Assign(joint[first:last, first:last], part))
        return joint

    def _whitening(self, U: Expr) -> Expr:
        return call("whitening", U, self.block.width)

    def _let(self, body: list[Statement], type_: Type, name: str, value: Expr | None) -> Name:
        return elimination.local(body, self.block, type_, name, value)

    def _at(self, by_pattern: Expr) -> Expr:
        return by_pattern if self.is_single else by_pattern[_PATTERN]

    def _each(self, body: list[Statement], type_: Type, name: str, value: Expr) -> Expr:
        if self.is_single:
            return self._let(body, type_, name, value)
        array = self._let(body, type_, name, None)
        body.append(For(_PATTERN.name, self.K, (Assign(array[_PATTERN], value),)))
        return array

    def _transposed(self, body: list[Statement], name: str, matrices: Expr) -> Expr:
        flipped = self._at(matrices).T
        return flipped if self.is_single else self._each(body, self.squares, name, flipped)

    def _times(self, rows: Expr, matrices: Expr) -> Expr:
        if self.is_single:
            return rows * matrices
        comment = f"The last {self.block.group} of each pattern, when sorted by pattern."
        last = data(
            "ends", indexes(self.K, self.J), comment, NestData.PATTERN_ENDS, self.block.stem
        )
        return call("multiply_patterns", rows, matrices, last)
