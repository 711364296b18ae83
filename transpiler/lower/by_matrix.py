"""A lone block whose levels fall into few patterns: whole matrices, once per pattern."""

from dataclasses import dataclass

from ..plan import Chain
from ..stan.tree import (
    REAL,
    Assign,
    Expr,
    For,
    Name,
    Number,
    Statement,
    Step,
    Type,
    call,
    let,
    typed,
)
from . import sweep
from .algebra import crossprod
from .context import data, indexes
from .sweep import Setting

_PATTERN = Name("k")


@dataclass
class MatrixSweep:
    setting: Setting
    chain: Chain
    factors: tuple[Expr, Expr, Expr] | None = None

    def __post_init__(self) -> None:
        self.block = self.chain.finest
        self.J, self.K = sweep.block_levels(self.block), sweep.n_patterns(self.chain)
        self.is_single = Number(1) == self.K
        self.square = typed("matrix", self.block.width, self.block.width)
        self.squares = typed(
            "matrix", *self.square.sizes, array=() if self.is_single else (self.K,)
        )
        self.by_level = sweep.block_type(self.block)

    def eliminate(self, body: list[Statement]) -> tuple[Expr, Expr]:
        steps: list[Statement] = []
        R = sweep.factor_data(self.chain, self.squares, "factor_matrices")
        self.U = self._each(steps, self.squares, "U", self._at(R) * self._lambda(steps))
        V = self._each(steps, self.squares, "V", _root(call("tcrossprod", self._at(self.U))))
        halves = call("sum", call("log", call("diagonal", self._at(V))))
        if self.is_single:
            log_det = self.J * halves
        else:
            each = self._each(steps, typed("vector", self.K), "logdets", halves)
            log_det = call("dot_product", sweep.pattern_sizes(self.chain), each)
        if (given := self.setting.given) is None:
            cross = self._cross_product(steps, V)
        else:
            whiten = self._each(steps, self.squares, "whiten", self._inverse(self._at(V)).T)
            residuals = sweep.projected_residuals(self.setting, self.chain, given)
            left = self._times(self._let(steps, self.by_level, "r", residuals), whiten)
            within = sweep.squares_within(self.setting, self.chain, given)
            cross = self._let(steps, REAL, "squares", within + _squared_norm(left))
        log_det = self._let(steps, REAL, "logdet", log_det)
        comment = f"Eliminate {self.block.group}: V is the Cholesky factor of I + UU'"
        body.append(Step(comment, tuple(steps)))
        return log_det, cross

    def shared_with_coefficients(self, body: list[Statement], z: dict[str, Expr]) -> Expr:
        _, _, transposed = self._factors(body)
        spread = call("to_vector", self._times(z[self.block.stem], transposed))
        return self.setting.noise(sweep.projections(self.setting, self.chain).T * spread)

    def substitute(self, body: list[Statement], given: Expr, z: dict[str, Expr]) -> list[Expr]:
        steps: list[Statement] = []
        inverse, gain, _ = self._factors(steps)
        residuals = sweep.projected_residuals(self.setting, self.chain, given)
        d = self._let(steps, self.by_level, "d", residuals)
        shifted = self._times(d, gain) + self.setting.noise(z[self.block.stem])
        value = self._times(self._let(steps, self.by_level, "u", shifted), inverse)
        if not self.is_single:
            comment = "each level's row, once they are sorted by pattern"
            value = value[data("place", indexes(self.J, self.J), comment, "place", self.block.stem)]
        v, first = self._let(steps, self.by_level, "v", value), 1
        for covariance in self.setting.of(self.block):
            term = covariance.term
            last = first + term.width - 1
            own = v if term.width == self.block.width else v[:, first:last]
            effects = covariance.effects(v[:, first] if term.width == 1 else own, self.J)
            steps.append(Assign(Name(term.output("b")), effects))
            first = last + 1
        body.append(Step(f"Effects of {self.block.group}, a row per level", tuple(steps)))
        return [call("to_vector", v)]

    def _factors(self, body: list[Statement]) -> tuple[Expr, Expr, Expr]:
        """With M the Cholesky factor of I + U'U: M's inverse, U / M', and its transpose."""
        if self.factors is None:
            M = _root(crossprod(self._at(self.U)))
            inverse = self._each(body, self.squares, "Minv", self._inverse(M))
            gain = self._each(body, self.squares, "gain", self._at(self.U) * self._at(inverse).T)
            flipped = self._at(gain).T
            transposed = (
                flipped if self.is_single else self._each(body, self.squares, "gainT", flipped)
            )
            self.factors = inverse, gain, transposed
        return self.factors

    def _cross_product(self, body: list[Statement], V: Expr) -> Expr:
        size, columns = self.block.width**2, self.setting.n_columns
        flat: Expr = call("to_vector", crossprod(self._inverse(self._at(V))))
        if self.is_single:
            inverse = self._let(body, typed("vector", size), "inverse", flat)
        else:
            stacked = self._let(body, typed("matrix", size, self.K), "inverse", None)
            body.append(For(_PATTERN.name, self.K, (Assign(stacked[:, _PATTERN], flat),)))
            inverse = call("to_vector", stacked)
        n_entries = sweep.entries_of(self.chain, size)
        value = sweep.cross_product(self.setting, self.chain, inverse, n_entries)
        return self._let(body, typed("matrix", columns, columns), "cross", value)

    def _lambda(self, body: list[Statement]) -> Expr:
        covariances, width = self.setting.of(self.block), self.block.width
        if len(covariances) == 1:
            return covariances[0].matrix(Number(width))
        joint, first = self._let(body, self.square, "joint", call("rep_matrix", 0, width, width)), 1
        for covariance in covariances:
            last = first + covariance.term.width - 1
            if first == last:
                body.append(Assign(joint[first, first], covariance.sd))
            else:
                part = covariance.matrix(Number(covariance.term.width))
                body.append(Assign(joint[first:last, first:last], part))
            first = last + 1
        return joint

    def _let(self, body: list[Statement], type_: Type, prefix: str, value: Expr | None) -> Expr:
        return let(body, type_, f"{prefix}_{self.block.stem}", value)

    def _at(self, by_pattern: Expr) -> Expr:
        return by_pattern if self.is_single else by_pattern[_PATTERN]

    def _each(self, body: list[Statement], type_: Type, prefix: str, value: Expr) -> Expr:
        if self.is_single:
            return self._let(body, type_, prefix, value)
        name = self._let(body, type_, prefix, None)
        body.append(For(_PATTERN.name, self.K, (Assign(name[_PATTERN], value),)))
        return name

    def _times(self, rows: Expr, matrices: Expr) -> Expr:
        if self.is_single:
            return rows * matrices
        comment = "the last level of each pattern"
        last = data("ends", indexes(self.K, self.J), comment, "pattern_ends", self.block.stem)
        return call("multiply_patterns", rows, matrices, last)

    def _inverse(self, lower: Expr) -> Expr:
        return call("mdivide_left_tri_low", lower, call("identity_matrix", self.block.width))


def _root(product: Expr) -> Expr:
    return call("cholesky_decompose", call("add_diag", product, 1))


def _squared_norm(matrix: Expr) -> Expr:
    return call("dot_self", call("to_vector", matrix))
