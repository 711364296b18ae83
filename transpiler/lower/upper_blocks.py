"""Eliminates a block that finer ones lie in, from the sums that they have left in its levels."""

from collections.abc import Mapping

from ..plan import Block, NestPlan
from ..roles import NestData
from ..stan.assembly import define
from ..stan.tree import REAL, Expr, Name, Number, Statement, Type, call, let, typed
from ..stan.variables import count, data, indexes
from .elimination import (
    Setting,
    block_levels,
    block_size,
    block_type,
    by_level,
    local,
    multiple,
    plus,
    stacked,
)
from .entrywise import (
    Entry,
    Entrywise,
    Matrix,
    Shape,
    add,
    appended,
    as_column,
    columns_of,
    crossprod,
    first_column,
    side_by_side,
    subtract,
    transpose,
)


def factor_entries(setting: Setting, block: Block) -> Matrix:
    """The block's Lambda, with each term's own on the diagonal."""
    rows: Matrix = []
    for covariance, span in zip(setting.of(block), block.spans, strict=True):
        places = range(covariance.term.width)
        for a in places:
            own = (covariance.entry(a, b) for b in places)
            entries = [None if value is None else Entry(value, Shape.REAL) for value in own]
            rows.append([*[None] * span.start, *entries, *[None] * (block.width - span.stop)])
    return rows


class UpperBlock:
    """With Z the columns of this block and those above, a level's sums are Z'[Z, X, y].

    They stand in one row per level, and the rows of that matrix follow each other in it.
    """

    def __init__(self, setting: Setting, nest: NestPlan, depth: int) -> None:
        self.setting, self.block, self.child = setting, nest.blocks[depth], nest.blocks[depth - 1]
        self.J = block_levels(self.block)
        self.n_above = sum(block.width for block in nest.blocks[depth + 1 :])
        self.n_rows = self.block.width + self.n_above
        # With known coefficients, the residual alone takes the place of [X, y].
        self.n_fixed = setting.n_columns if setting.known is None else Number(1)
        self.row_length = plus(self.n_fixed, self.n_rows)
        self.G_length = plus(self.n_fixed, self.n_above)

    def eliminate(self, body: list[Statement], below: "Name | UpperBlock") -> tuple[Expr, Expr]:
        """Half the log determinant, and what the block takes off the cross-product."""
        block, width = self.block, self.block.width
        value = self._first_sums(body, below) if isinstance(below, Name) else below.sums_for(self)
        type_ = typed("matrix", self.J, multiple(self.row_length, self.n_rows))
        self.sums = local(body, block, type_, "sums", value)
        n_entries = width * (width + 1) // 2
        type_ = typed("vector", self.J) if width == 1 else typed("matrix", self.J, n_entries)
        entries = iter(
            columns_of(local(body, block, type_, "M", self._factorise(type_)), n_entries)
        )
        self.M: Matrix = [
            [next(entries) if b <= a else None for b in range(width)] for a in range(width)
        ]
        type_ = typed("matrix", block_size(block), self.G_length)
        self.G = local(body, block, type_, "G", self._project(type_))
        log_det = call("sum", self._levels([]).log_determinant(self.M).expr)
        if self.setting.known is None:
            taken = crossprod(self._fixed_part())
        else:
            taken = call("dot_self", self.G[:, self.G_length])
        return local(body, block, REAL, "logdet", log_det), taken

    def shared_with_coefficients(self, z: Mapping[str, Expr]) -> Expr:
        noise = self.setting.noise(stacked(self.block, z[self.block.stem]))
        return (noise.T * self._fixed_part()).T

    def standard_effects(self, known: Expr, z: Mapping[str, Expr], above: list[Entry]) -> Expr:
        block, body = self.block, list[Statement]()
        levels = self._levels(body)
        value = self.G[:, self.G_length] if self.setting.known else self._fixed_part() * known
        fitted = columns_of(let(body, block_type(block), "u", by_level(block, value)), block.width)
        shifted: Matrix = []
        for a, noise in enumerate(columns_of(z[block.stem], block.width)):
            loadings = [self._G_entry(a, c) for c in range(self.n_above)]
            rest = subtract(fitted[a], levels.products([*loadings], [*above]))
            shifted.append([add(rest, Entry(self.setting.noise(noise.expr), Shape.VECTOR))])
        v = side_by_side(first_column(levels.solve("s", self.M, shifted, transposed=True)))
        comment = (
            f"The standard effects of {block.group}, given standard normal z. They have the "
            "precision MM', and u is M' times their mean."
        )
        return define(f"effects_{block.stem}", comment, body, block_type(block), v)

    def sums_for(self, parent: "UpperBlock") -> Expr:
        """What is left of the sums once this block is eliminated, summed for each parent level."""
        body: list[Statement] = []
        levels, own = self._levels(body), range(self.block.width)
        G = first_column(levels.let_all("G", [[self._G_row(a)] for a in own]))
        rows = []
        for c in range(self.n_above):
            taken = levels.products([self._G_entry(a, c) for a in own], [*G])
            rest = subtract(self._beyond_own(self.block.width + c), taken)
            assert rest is not None
            rows.append(rest.expr)
        child, group, stem = self.block.group, parent.block.group, parent.block.stem
        comment = f"The levels of {child}, sorted by {group}."
        order = data("children", indexes(self.J, self.J), comment, NestData.CHILDREN, stem)
        comment = f"The place of each {group}'s last {child} in {order.name}."
        last = data("last", indexes(parent.J, self.J), comment, NestData.CHILDREN_ENDS, stem)
        length = multiple(self.G_length, self.n_above)
        left = let(
            body, typed("matrix", self.J, length), "left", appended("append_col", rows)[order]
        )
        comment = f"What eliminating {child} leaves of its sums, added up for each {group}."
        type_ = typed("matrix", parent.J, length)
        return define(f"gather_{stem}", comment, body, type_, call("sum_row_runs", left, last))

    def _first_sums(self, body: list[Statement], inverse: Name) -> Expr:
        """The sums are linear in the entries of the finest block's inverses."""
        stem, group, child = self.block.stem, self.block.group, self.child.group
        whole_row = plus(self.setting.n_columns, self.n_rows)
        size = multiple(whole_row, self.n_rows)
        comment = f"Z'[Z, X, y] in each {group}, from what a regression in each {child} leaves."
        inner = data("inner", typed("matrix", self.J, size), comment, NestData.INNER_SUMS, stem)
        comment = (
            f"This counts the links, which each add an element of {inverse.name} to a {group}."
        )
        n_links = count("links", comment, NestData.N_LINKS, stem)
        comment = f"Each link's element of {inverse.name}."
        entry = data("entry", indexes(n_links), comment, NestData.LINK_ENTRIES, stem)
        comment = f"Each column is what one link adds to its {group}'s sums."
        shares = data("shares", typed("matrix", size, n_links), comment, NestData.LINK_SHARES, stem)
        last = data(
            "last", indexes(self.J, n_links), f"Each {group}'s last link.", NestData.LINK_ENDS, stem
        )
        linked = local(body, self.block, typed("vector", n_links), "linked", inverse[entry])
        value = inner + call("multiply_runs", shares, linked, last)
        if self.setting.known is None:
            return value
        whole = local(body, self.block, inner.type, "full", value)
        parts: list[Expr] = []
        for a in range(self.n_rows):
            before = multiple(whole_row, a)
            parts.append(self._segment(whole, before, Number(self.n_rows)))
            fixed = self._segment(whole, plus(before, self.n_rows), self.setting.n_columns)
            parts.append(fixed * self.setting.known)
        return appended("append_col", parts)

    def _factorise(self, type_: Type) -> Expr:
        body: list[Statement] = []
        levels, own = self._levels(body), range(self.block.width)
        starts = [multiple(self.row_length, a) for a in own]
        A: Matrix = [
            [Entry(self.sums[:, plus(starts[min(a, b)], max(a, b) + 1)], Shape.VECTOR) for b in own]
            for a in own
        ]
        Lambda = factor_entries(self.setting, self.block)
        H = levels.let_all("H", levels.multiply(transpose(Lambda), levels.let_all("A", A)))
        M = levels.cholesky_plus_identity("M", levels.multiply(H, Lambda))
        comment = (
            f"The Cholesky factor M of I + Lambda' A Lambda in each level of {self.block.group}, "
            "where A is Z'Z. A row of the result holds one level's lower triangle."
        )
        entries = side_by_side([entry for row in M for entry in row if entry])
        return define(f"factorise_{self.block.stem}", comment, body, type_, entries)

    def _project(self, type_: Type) -> Expr:
        body: list[Statement] = []
        levels, Lambda = self._levels(body), factor_entries(self.setting, self.block)
        C = levels.let_all("C", as_column([self._beyond_own(a) for a in range(self.block.width)]))
        G = first_column(levels.solve("G", self.M, levels.multiply(transpose(Lambda), C)))
        comment = (
            f"G = M^-1 Lambda' C in each level of {self.block.group}, where C holds its sums with "
            "all other columns. Eliminating the level takes G'G off their cross-product."
        )
        result = appended("append_row", [entry.expr for entry in G])
        return define(f"project_{self.block.stem}", comment, body, type_, result)

    def _levels(self, body: list[Statement]) -> Entrywise:
        return Entrywise(body, "", self.J, self.G_length)

    def _segment(self, sums: Expr, before: Expr, length: Expr) -> Expr:
        return call("block", sums, 1, plus(before, 1), self.J, length)

    def _beyond_own(self, row: int) -> Entry:
        before = plus(multiple(self.row_length, row), self.block.width)
        return Entry(self._segment(self.sums, before, self.G_length), Shape.MATRIX)

    def _fixed_part(self) -> Expr:
        return self.G[:, self.n_above + 1 :] if self.n_above else self.G

    def _G_rows(self, a: int) -> slice:
        if self.block.width == 1:
            return slice(None)
        return slice(plus(multiple(self.J, a), 1), multiple(self.J, a + 1))

    def _G_row(self, a: int) -> Entry:
        return Entry(self.G if self.block.width == 1 else self.G[self._G_rows(a)], Shape.MATRIX)

    def _G_entry(self, a: int, c: int) -> Entry:
        return Entry(self.G[self._G_rows(a), c + 1], Shape.VECTOR)
