"""A chain of nested blocks, with each level's small matrices unrolled across the levels."""

from dataclasses import dataclass

from ..plan import Block, Chain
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
    let,
    total,
    typed,
)
from . import sweep
from .algebra import (
    ONE,
    Entry,
    Matrix,
    Shape,
    Unroller,
    add,
    as_column,
    crossprod,
    first_column,
    subtract,
    transpose,
)
from .context import count, data, indexes
from .sweep import Setting, block_levels


@dataclass(frozen=True)
class _Eliminated:
    """What going back down needs from a block above the finest."""

    block: Block
    M: Matrix
    G_above: Matrix
    G_root: list[Entry]


class UnrolledSweep:
    def __init__(self, setting: Setting, chain: Chain) -> None:
        self.setting, self.chain, self.finest = setting, chain, chain.finest
        self.K = sweep.n_patterns(chain)
        self.shape = Shape.REAL if Number(1) == self.K else Shape.VECTOR
        self.upper: list[_Eliminated] = []

    def eliminate(self, body: list[Statement]) -> tuple[Expr, Expr]:
        steps: list[Statement] = []
        self.patterns = patterns = Unroller(steps, self.finest.stem, self.K, self.setting.n_columns)
        self.U = patterns.let_all("U", patterns.multiply(self._R(), self._lambda(self.finest)))
        V = patterns.cholesky_plus_identity("V", patterns.multiply(self.U, transpose(self.U)))
        # M has the same determinant as V. Where the way back needs M anyway, V may go unused.
        factor = V if self.chain.treatment == "integrated" else self._M(steps)
        log_det = let(steps, REAL, f"logdet_{self.finest.stem}", self._over_levels(factor))
        inverse, n_entries = self._stacked_inverse(V)
        cross = self._cross_product(steps, V, inverse, n_entries)
        comment = (
            f"Eliminate {self.finest.group}: V and M are Cholesky factors of I + UU' and I + U'U"
        )
        body.append(Step(comment, tuple(steps)))

        for depth, block in enumerate(self.chain.blocks[1:], start=1):
            steps = []
            if depth == 1:
                A, C = self._sums_from_finest(steps, inverse)
            else:
                A, C = self._sums_from_child(steps, block, A, C)
            log_det += self._eliminate_upper(steps, block, A, C, cross)
            comment = f"Eliminate {block.group}: M is the Cholesky factor of I + Lambda' A Lambda"
            body.append(Step(comment, tuple(steps)))
        return log_det, cross

    def shared_with_coefficients(self, body: list[Statement], z: dict[str, Expr]) -> Expr:
        U, M = self._finest_factors(body)
        levels = self._unroller(body, self.finest)
        own = levels.solve("w", M, as_column(self._noise(self.finest, z)), transposed=True)
        spread = [entry.expr for entry in first_column(levels.multiply(U, own))]
        stacked = spread[-1]
        for column in reversed(spread[:-1]):
            stacked = call("append_row", column, stacked)
        parts = [sweep.projections(self.setting, self.chain).T * stacked]
        for done in self.upper:
            pairs = zip(done.G_root, self._noise(done.block, z), strict=True)
            parts += [(noise.expr.T * G.expr).T for G, noise in pairs]
        return total(parts)

    def substitute(self, body: list[Statement], given: Expr, z: dict[str, Expr]) -> list[Expr]:
        above: list[Entry | None] = []
        standard: list[Entry] = []
        uppers = {done.block.stem: done for done in self.upper}
        for depth, block in reversed(list(enumerate(self.chain.blocks))):
            steps: list[Statement] = []
            levels = self._unroller(steps, block)
            if above:
                parent = self._parent(depth)
                inherited = [e and Entry(e.expr[parent], Shape.VECTOR) for e in above]
                (above,) = levels.let_all("above", [inherited])
            if done := uppers.get(block.stem):
                M, fitted = done.M, self._fitted_upper(levels, done, given, above)
            else:
                M, fitted = self._fitted_finest(levels, given, above)
            shifted = [[add(*pair)] for pair in zip(fitted, self._noise(block, z), strict=True)]
            v = levels.solve("v", M, shifted, transposed=True)
            effects = levels.let_all("e", levels.multiply(self._lambda(block), v))
            steps += self._report(block, first_column(effects))
            standard += first_column(v)
            above = [*first_column(effects), *above]
            body.append(Step(f"Effects of {block.group}, a row per level", tuple(steps)))
        return [entry.expr for entry in standard]

    def _R(self) -> Matrix:
        width, is_real = self.finest.width, self.shape == Shape.REAL
        if width == 1:
            type_ = REAL if is_real else typed("vector", self.K)
            return [[Entry(sweep.factor_data(self.chain, type_, "factor_entries"), self.shape)]]
        type_ = (
            typed("matrix", width, width)
            if is_real
            else typed("vector", self.K, array=(width, width))
        )
        R = sweep.factor_data(self.chain, type_, "factor_entries")
        columns = range(1, width + 1)
        return [[Entry(R[a, b], self.shape) if b <= a else None for b in columns] for a in columns]

    def _lambda(self, block: Block) -> Matrix:
        rows: Matrix = []
        for covariance in self.setting.of(block):
            before, width = len(rows), covariance.term.width
            for a in range(width):
                own = (covariance.entry(a, b) for b in range(width))
                entries = [None if value is None else Entry(value, Shape.REAL) for value in own]
                rows.append([*[None] * before, *entries, *[None] * (block.width - before - width)])
        return rows

    def _unroller(self, body: list[Statement], block: Block) -> Unroller:
        return Unroller(body, block.stem, block_levels(block), self.setting.n_columns)

    def _over_levels(self, V: Matrix) -> Expr:
        each = self.patterns.log_determinant(V).expr
        if self.shape == Shape.REAL:
            return block_levels(self.finest) * each
        if self.chain.shares_patterns:
            return call("dot_product", sweep.pattern_sizes(self.chain), each)
        return call("sum", each)

    def _stacked_inverse(self, V: Matrix) -> tuple[Expr, Expr]:
        """The lower triangles of the inverses of VV', pattern after pattern."""
        width = self.finest.width
        identity: Matrix = [[ONE if a == b else None for b in range(width)] for a in range(width)]
        root = self.patterns.solve("W", V, identity)
        inverse = self.patterns.multiply(transpose(root), root)
        entries = [entry.expr for a, row in enumerate(inverse) for entry in row[: a + 1] if entry]
        if self.shape == Shape.REAL:
            value = Row(tuple(entries)).T
        else:
            rows = Row(tuple(entry.T for entry in entries))
            value = entries[0] if width == 1 else call("to_vector", rows)
        size = sweep.entries_of(self.chain, len(entries))
        return let(
            self.patterns.body, typed("vector", size), f"inverse_{self.finest.stem}", value
        ), size

    def _cross_product(self, body: list[Statement], V: Matrix, inverse: Expr, size: Expr) -> Expr:
        stem, columns, given = self.finest.stem, self.setting.n_columns, self.setting.given
        if given is None:
            value = sweep.cross_product(self.setting, self.chain, inverse, size)
            return let(body, typed("matrix", columns, columns), f"cross_{stem}", value)
        residuals = as_column(self._residuals(body, "r", given))
        left = self._unroller(body, self.finest).solve("f", self._at_levels(V), residuals)
        within = sweep.squares_within(self.setting, self.chain, given)
        squares = [call("dot_self", entry.expr) for entry in first_column(left)]
        return let(body, REAL, f"squares_{stem}", total([within, *squares]))

    def _residuals(self, body: list[Statement], prefix: str, given: Expr) -> list[Entry]:
        value = sweep.projected_residuals(self.setting, self.chain, given)
        name = let(body, sweep.block_type(self.finest), f"{prefix}_{self.finest.stem}", value)
        return _columns(name, self.finest.width)

    def _at_levels(self, by_pattern: Matrix) -> Matrix:
        if self.shape == Shape.REAL or not self.chain.shares_patterns:
            return by_pattern
        type_ = indexes(block_levels(self.finest), self.K)
        pattern = data("pattern", type_, "each level's pattern", "pattern", self.finest.stem)
        return [[e and Entry(e.expr[pattern], e.shape) for e in row] for row in by_pattern]

    def _sums_from_finest(self, body: list[Statement], inverse: Expr) -> tuple[Matrix, list[Entry]]:
        """Per parent level, A = Z'Z and C = Z'[X, y] for the columns of all blocks above."""
        block, columns = self.chain.blocks[1], self.setting.n_columns
        width = sum(above.width for above in self.chain.blocks[1:])
        stem, J, n_pairs = block.stem, block_levels(block), width * (width + 1) // 2
        size = n_pairs + _times(width, columns)
        comment = f"entries of A = Z'Z and C = Z'[X, y] within the levels of {self.finest.group}"
        inner = data("inner", typed("matrix", J, size), comment, "inner_sums", stem)
        n_links = count("links", "entries of an inverse V that add to them", "n_links", stem)
        entry = data("entry", indexes(n_links), "which entries", "link_entries", stem)
        shares = data(
            "shares", typed("matrix", size, n_links), "what they add", "link_shares", stem
        )
        last = data("last", indexes(J, n_links), "each level's last link", "link_ends", stem)
        linked = let(body, typed("vector", n_links), f"linked_{stem}", inverse[entry])
        value = inner + call("multiply_runs", shares, linked, last)
        sums = let(body, typed("matrix", J, size), f"sums_{stem}", value)

        levels = self._unroller(body, block)
        A: Matrix = [
            [Entry(sums[:, _triangle(a, b) + 1], Shape.VECTOR) for b in range(width)]
            for a in range(width)
        ]
        C = [Entry(self._segment(sums, n_pairs, a), Shape.MATRIX) for a in range(width)]
        if (given := self.setting.given) is not None:
            C = [Entry(entry.expr * given, Shape.VECTOR) for entry in C]
        return levels.let_all("A", A), first_column(levels.let_all("C", as_column(C)))

    def _segment(self, sums: Expr, skipped: int, number: int) -> Expr:
        columns = self.setting.n_columns
        first = Number(skipped + 1) if number == 0 else skipped + 1 + _times(number, columns)
        return call("block", sums, 1, first, call("rows", sums), columns)

    def _sums_from_child(
        self, body: list[Statement], block: Block, A: Matrix, C: list[Entry]
    ) -> tuple[Matrix, list[Entry]]:
        done = self.upper[-1]
        child, own = self._unroller(body, done.block), done.block.width
        n_children, stem = block_levels(done.block), block.stem
        comment = f"the levels of {done.block.group}, sorted by {block.group}"
        order = data("children", indexes(n_children, n_children), comment, "children", stem)
        type_ = indexes(block_levels(block), n_children)
        last = data("last", type_, "each level's last child", "children_ends", stem)

        def summed(
            start: Entry | None, left: list[Entry | None], right: list[Entry | None]
        ) -> Entry:
            rest = subtract(start, child.products(left, right))
            assert rest is not None
            label = f"left{len(child.declared) + 1}"
            left_over = child.let(label, Entry(rest.expr[order], rest.shape))
            function = "sum_runs" if rest.shape == Shape.VECTOR else "sum_row_runs"
            return Entry(call(function, left_over.expr, last), rest.shape)

        G = transpose(done.G_above)
        pairs = [[(max(a, b), min(a, b)) for b in range(len(G))] for a in range(len(G))]
        new_A: Matrix = [[summed(A[own + a][own + b], G[a], G[b]) for a, b in row] for row in pairs]
        new_C = [summed(C[own + a], G[a], [*done.G_root]) for a in range(len(G))]
        levels = self._unroller(body, block)
        return levels.let_all("A", new_A), first_column(levels.let_all("C", as_column(new_C)))

    def _eliminate_upper(
        self, body: list[Statement], block: Block, A: Matrix, C: list[Entry], cross: Expr
    ) -> Expr:
        levels, own, Lambda = self._unroller(body, block), block.width, self._lambda(block)
        H = levels.let_all("H", levels.multiply(transpose(Lambda), A[:own]))
        M = levels.cholesky_plus_identity("M", levels.multiply([row[:own] for row in H], Lambda))
        G_above = levels.solve("F", M, [row[own:] for row in H])
        loadings = levels.multiply(transpose(Lambda), as_column(C[:own]))
        G_root = first_column(levels.solve("G", M, loadings))
        self.upper.append(_Eliminated(block, M, G_above, G_root))
        squares = [
            crossprod(G.expr) if G.shape == Shape.MATRIX else call("dot_self", G.expr)
            for G in G_root
        ]
        body.append(Assign(cross, total(squares), "-="))
        return let(body, REAL, f"logdet_{block.stem}", call("sum", levels.log_determinant(M).expr))

    def _M(self, body: list[Statement]) -> Matrix:
        """The Cholesky factor of I + U'U. It is declared only the first time."""
        self.patterns.body = body
        product = self.patterns.multiply(transpose(self.U), self.U)
        return self.patterns.cholesky_plus_identity("M", product)

    def _finest_factors(self, body: list[Statement]) -> tuple[Matrix, Matrix]:
        return self._at_levels(self.U), self._at_levels(self._M(body))

    def _fitted_finest(
        self, levels: Unroller, given: Expr, above: list[Entry | None]
    ) -> tuple[Matrix, list[Entry | None]]:
        U, M = self._finest_factors(levels.body)
        residuals: Matrix = as_column(self._residuals(levels.body, "d", given))
        if above:
            type_ = typed("vector", block_levels(self.finest), array=(len(U), len(above)))
            comment = "Q'Z of each level, for the blocks above"
            outer = data("outer", type_, comment, "outer_projections", self.finest.stem)
            for a, row in enumerate(residuals):
                loadings = [Entry(outer[a + 1, c + 1], Shape.VECTOR) for c in range(len(above))]
                row[0] = subtract(row[0], levels.products([*loadings], above))
            residuals = levels.let_all("rest", residuals)
        solved = levels.solve("u", M, levels.multiply(transpose(U), residuals))
        return M, [row[0] for row in solved]

    def _fitted_upper(
        self, levels: Unroller, done: _Eliminated, given: Expr, above: list[Entry | None]
    ) -> list[Entry | None]:
        fitted = []
        for G, loadings in zip(done.G_root, done.G_above, strict=True):
            start = Entry(G.expr * given, Shape.VECTOR) if G.shape == Shape.MATRIX else G
            fitted.append(subtract(start, levels.products(loadings, above)))
        return fitted

    def _parent(self, depth: int) -> Expr:
        block, parent = self.chain.blocks[depth : depth + 2]
        type_ = indexes(block_levels(block), block_levels(parent))
        return data("parent", type_, f"each level's {parent.group}", "parent", block.stem)

    def _noise(self, block: Block, z: dict[str, Expr]) -> list[Entry]:
        columns = _columns(z[block.stem], block.width)
        return [Entry(self.setting.noise(column.expr), Shape.VECTOR) for column in columns]

    def _report(self, block: Block, effects: list[Entry]) -> list[Statement]:
        statements: list[Statement] = []
        for covariance in self.setting.of(block):
            width, basis = covariance.term.width, covariance.basis
            own, effects = effects[:width], effects[width:]
            for a, column in enumerate(_columns(Name(covariance.term.output("b")), width)):
                if basis is None:
                    value = own[a].expr
                else:
                    value = total([basis[a + 1, c + 1] * own[c].expr for c in range(a, width)])
                statements.append(Assign(column.expr, value))
        return statements


def _columns(by_level: Expr, width: int) -> list[Entry]:
    columns = [by_level] if width == 1 else [by_level[:, a + 1] for a in range(width)]
    return [Entry(column, Shape.VECTOR) for column in columns]


def _times(count: int, size: Expr) -> Expr:
    return size if count == 1 else count * size


def _triangle(a: int, b: int) -> int:
    """Where entry (a, b) of a symmetric matrix stands in its lower triangle, read by rows."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)
