"""Eliminates a nest of blocks, with each level's small matrices written entry by entry."""

from collections.abc import Mapping

from ..plan import NestPlan
from ..roles import NestData
from ..stan.assembly import define
from ..stan.tree import (
    REAL,
    Assign,
    Expr,
    Name,
    Number,
    Row,
    Statement,
    Step,
    call,
    column,
    let,
    total,
    typed,
)
from ..stan.variables import data, indexes
from . import elimination
from .elimination import Setting, block_levels, block_type, local
from .entrywise import (
    ONE,
    Entry,
    Entrywise,
    Matrix,
    Shape,
    add,
    appended,
    as_column,
    columns_of,
    first_column,
    side_by_side,
    subtract,
    transpose,
)
from .upper_blocks import UpperBlock, factor_entries


class EntryEliminator:
    """It works on the finest block itself, and hands the sums of each parent level upwards.

    An integrated nest is eliminated for the density and again for the draws, so its steps become
    functions. A standardised one is eliminated once, and its steps share their variables.
    """

    def __init__(self, setting: Setting, nest: NestPlan) -> None:
        self.setting, self.nest, self.block = setting, nest, nest.finest
        self.K = elimination.n_patterns(nest)
        self.shape = Shape.REAL if Number(1) == self.K else Shape.VECTOR
        self.has_functions = nest.treatment == "integrated"
        self.upper = [UpperBlock(setting, nest, depth) for depth in range(1, len(nest.blocks))]
        self.patterns = self._entrywise([], self.K)

    def eliminate(self, body: list[Statement]) -> tuple[Expr, Expr]:
        steps: list[Statement] = []
        log_det, squares, inverse = self._eliminate_finest(steps)
        cross = squares or elimination.cross_product(steps, self.setting, self.nest, inverse)
        comment = f"Eliminate the effects of {self.block.group}."
        if not self.has_functions:
            comment += " V and M are the Cholesky factors of I + UU' and of I + U'U."
        body.append(Step(comment, tuple(steps)))
        log_dets = [log_det]
        below: Name | UpperBlock = inverse
        for upper in self.upper:
            steps = []
            own, taken = upper.eliminate(steps, below)
            steps.append(Assign(cross, taken, "-="))
            body.append(Step(f"Eliminate the effects of {upper.block.group}.", tuple(steps)))
            log_dets, below = [*log_dets, own], upper
        return total(log_dets), cross

    def shared_with_coefficients(self, body: list[Statement], z: Mapping[str, Expr]) -> Expr:
        U, M = map(self._at_levels, self._factors(body))
        levels = self._entrywise(body, block_levels(self.block))
        own = levels.solve("w", M, as_column(self._noise(z)), transposed=True)
        moved = appended("append_row", [e.expr for e in first_column(levels.multiply(U, own))])
        finest = elimination.projections(self.setting, self.nest).T * moved
        return total([finest, *(upper.shared_with_coefficients(z) for upper in self.upper)])

    def substitute(self, body: list[Statement], known: Expr, z: Mapping[str, Expr]) -> list[Expr]:
        standard: list[Expr] = []
        for depth, block in reversed(list(enumerate(self.nest.blocks))):
            steps: list[Statement] = []
            above = self._effects_above(steps, depth)
            if depth:
                value = self.upper[depth - 1].standard_effects(known, z, above)
            else:
                value = self._standard_effects(steps, known, z, above)
            v = local(steps, block, block_type(block), "v", value)
            self.setting.assign_effects(steps, block, v)
            standard.append(elimination.stacked(block, v))
            comment = (
                f"Each {block.group}'s effects are their conditional mean plus z on their "
                "conditional scale."
            )
            body.append(Step(comment, tuple(steps)))
        return standard

    def _eliminate_finest(self, body: list[Statement]) -> tuple[Expr, Expr | None, Name]:
        """Half the log determinant, the sum of squares if that is all, and the stacked inverses."""
        steps = [] if self.has_functions else body
        patterns, U = self._scaled(steps)
        V = patterns.cholesky_plus_identity("V", patterns.multiply(U, transpose(U)))
        # M has the same determinant as V. Where the effects need M anyway, V may go unused.
        factor = V if self.has_functions else self._factors(steps)[1]
        log_det = self._summed(patterns.log_determinant(factor))
        squares = self._squares(steps, V)
        inverse, size = self._stacked_inverse(V)
        numbers = [log_det] if squares is None else [log_det, squares]
        if self.has_functions:
            comment = (
                f"Factorises I + UU' as VV' in each level of {self.block.group}. The result holds "
                "the sum of the log determinants of V"
            )
            comment += "" if squares is None else ", then the sum of squares that is left"
            result = column(numbers)
            length: Expr = Number(len(numbers))
            if squares is None or self.upper:
                comment += ", then the lower triangles of the inverses of VV'"
                first = numbers[0] if len(numbers) == 1 else result
                result, length = (
                    call("append_row", first, inverse),
                    elimination.plus(size, len(numbers)),
                )
            type_ = typed("vector", length)
            value = define(f"eliminate_{self.block.stem}", f"{comment}.", steps, type_, result)
            found = local(body, self.block, type_, "found", value)
            numbers, inverse = (
                [found[k + 1] for k in range(len(numbers))],
                found[len(numbers) + 1 :],
            )
        names = ("logdet", "squares")
        first, *rest = (
            local(body, self.block, REAL, *p) for p in zip(names, numbers, strict=False)
        )
        stacked = local(body, self.block, typed("vector", size), "inverse", inverse)
        return first, rest[0] if rest else None, stacked

    def _scaled(self, body: list[Statement]) -> tuple[Entrywise, Matrix]:
        """U for each pattern. Outside functions it is declared only the first time."""
        if self.has_functions:
            self.patterns = self._entrywise(body, self.K)
        self.patterns.body = body
        product = self.patterns.multiply(self._R(), factor_entries(self.setting, self.block))
        return self.patterns, self.patterns.let_all("U", product)

    def _factors(self, body: list[Statement]) -> tuple[Matrix, Matrix]:
        patterns, U = self._scaled(body)
        return U, patterns.cholesky_plus_identity("M", patterns.multiply(transpose(U), U))

    def _R(self) -> Matrix:
        width, role = self.block.width, NestData.R_ENTRIES
        square = () if width == 1 else (width, width)
        if self.shape == Shape.VECTOR:
            type_ = typed("vector", self.K, array=square)
        else:
            type_ = typed("matrix", *square) if square else REAL
        R, places = elimination.factor_data(self.nest, type_, role), range(1, width + 1)
        return [
            [Entry(R[a, b] if square else R, self.shape) if b <= a else None for b in places]
            for a in places
        ]

    def _entrywise(self, body: list[Statement], size: Expr) -> Entrywise:
        suffix = "" if self.has_functions else f"_{self.block.stem}"
        return Entrywise(body, suffix, size, self.setting.n_columns)

    def _summed(self, by_pattern: Entry) -> Expr:
        if self.shape == Shape.REAL:
            return block_levels(self.block) * by_pattern.expr
        if self.nest.shares_patterns:
            return call("dot_product", elimination.pattern_sizes(self.nest), by_pattern.expr)
        return call("sum", by_pattern.expr)

    def _stacked_inverse(self, V: Matrix) -> tuple[Expr, Expr]:
        """The lower triangles of the inverses of VV', pattern after pattern, and their length."""
        width = self.block.width
        identity: Matrix = [[ONE if a == b else None for b in range(width)] for a in range(width)]
        root = self.patterns.solve("W", V, identity)
        inverse = self.patterns.multiply(transpose(root), root)
        entries = [entry.expr for a, row in enumerate(inverse) for entry in row[: a + 1] if entry]
        size = elimination.multiple(self.K, len(entries))
        if self.shape == Shape.REAL:
            return column(entries), size
        rows = Row(tuple(entry.T for entry in entries))
        return entries[0] if width == 1 else call("to_vector", rows), size

    def _squares(self, body: list[Statement], V: Matrix) -> Expr | None:
        if (known := self.setting.known) is None:
            return None
        levels = self._entrywise(body, block_levels(self.block))
        left = levels.solve("f", self._at_levels(V), as_column(self._residuals(levels, "r", known)))
        within = elimination.squares_within(self.setting, self.nest, known)
        return total([within, *(call("dot_self", entry.expr) for entry in first_column(left))])

    def _residuals(self, levels: Entrywise, name: str, known: Expr) -> list[Entry]:
        value = elimination.projected_residuals(self.setting, self.nest, known)
        declared = let(levels.body, block_type(self.block), name + levels.suffix, value)
        return columns_of(declared, self.block.width)

    def _at_levels(self, by_pattern: Matrix) -> Matrix:
        if self.shape == Shape.REAL or not self.nest.shares_patterns:
            return by_pattern
        type_, comment = (
            indexes(block_levels(self.block), self.K),
            f"Each {self.block.group}'s pattern.",
        )
        pattern = data("pattern", type_, comment, NestData.PATTERN, self.block.stem)
        return [[e and Entry(e.expr[pattern], e.shape) for e in row] for row in by_pattern]

    def _effects_above(self, body: list[Statement], depth: int) -> list[Entry]:
        """For each level of a block, the effects of all the levels that it lies in."""
        block, *above = self.nest.blocks[depth:]
        width = sum(upper.width for upper in above)
        if not above:
            return []
        size, v = block_levels(above[0]), Name(f"v_{above[0].stem}", block_type(above[0]))
        parts = self.setting.effects_as_eliminated(above[0], v)
        if higher := width - above[0].width:
            type_ = typed("vector", size) if higher == 1 else typed("matrix", size, higher)
            parts.append(Name(f"above_{above[0].stem}", type_))
        J, comment = block_levels(block), f"Each {block.group}'s {above[0].group}."
        parent = data("parent", indexes(J, size), comment, NestData.PARENT, block.stem)
        type_ = typed("vector", J) if width == 1 else typed("matrix", J, width)
        value = appended("append_col", parts)[parent]
        return columns_of(local(body, block, type_, "above", value), width)

    def _standard_effects(
        self, body: list[Statement], known: Expr, z: Mapping[str, Expr], above: list[Entry]
    ) -> Expr:
        steps = [] if self.has_functions else body
        U, M = map(self._at_levels, self._factors(steps))
        levels = self._entrywise(steps, block_levels(self.block))
        residuals: Matrix = as_column(self._residuals(levels, "d", known))
        if above:
            type_ = typed("vector", block_levels(self.block), array=(len(U), len(above)))
            comment = f"Q'Z in each level of {self.block.group}, for the factors that it lies in."
            outer = data("outer", type_, comment, NestData.OUTER_PROJECTIONS, self.block.stem)
            for a, row in enumerate(residuals):
                loadings = [Entry(outer[a + 1, c + 1], Shape.VECTOR) for c in range(len(above))]
                row[0] = subtract(row[0], levels.products([*loadings], [*above]))
            residuals = levels.let_all("rest", residuals)
        fitted = levels.solve("u", M, levels.multiply(transpose(U), residuals))
        shifted = [[add(row[0], noise)] for row, noise in zip(fitted, self._noise(z), strict=True)]
        v = side_by_side(first_column(levels.solve("s", M, shifted, transposed=True)))
        if not self.has_functions:
            return v
        comment = (
            f"The standard effects of {self.block.group}, given standard normal z. They have the "
            "precision I + U'U = MM', and d holds each level's projected residuals."
        )
        return define(f"effects_{self.block.stem}", comment, steps, block_type(self.block), v)

    def _noise(self, z: Mapping[str, Expr]) -> list[Entry]:
        columns = columns_of(z[self.block.stem], self.block.width)
        return [Entry(self.setting.noise(entry.expr), Shape.VECTOR) for entry in columns]
