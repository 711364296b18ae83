"""Linear algebra on many small matrices at once, written entry by entry across the levels."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import reduce

from ..stan.tree import Expr, Global, Name, Number, Statement, call, column, let, total, typed


class Shape(IntEnum):
    REAL = 0  # All levels have the same number.
    VECTOR = 1  # Each level has a number.
    MATRIX = 2  # Each level has a row.


@dataclass(frozen=True)
class Entry:
    expr: Expr
    shape: Shape

    def map(self, function: str) -> "Entry":
        return Entry(call(function, self.expr), self.shape)


ONE = Entry(Number(1), Shape.REAL)
Matrix = list[list[Entry | None]]  # None is an entry that is always zero.


def crossprod(matrix: Expr) -> Expr:
    # Stan's crossprod would say the same, but is several times slower in stanli.
    return call("tcrossprod", matrix.T)


def transpose(matrix: Matrix) -> Matrix:
    return [list(line) for line in zip(*matrix, strict=True)]


def as_column(entries: list[Entry]) -> Matrix:
    return [[entry] for entry in entries]


def first_column(matrix: Matrix) -> list[Entry]:
    return [row[0] for row in matrix if row[0] is not None]


def columns_of(by_level: Expr, width: int) -> list[Entry]:
    columns = [by_level] if width == 1 else [by_level[:, a + 1] for a in range(width)]
    return [Entry(value, Shape.VECTOR) for value in columns]


def side_by_side(entries: list[Entry]) -> Expr:
    """A matrix with these vectors as its columns. A lone vector stays one."""
    if len(entries) <= 2:
        return appended("append_col", [entry.expr for entry in entries])
    return column(entry.expr.T for entry in entries)


def appended(function: str, parts: list[Expr]) -> Expr:
    return reduce(lambda left, right: call(function, left, right), parts)


def add(*entries: Entry | None) -> Entry | None:
    present = [entry for entry in entries if entry is not None]
    if not present:
        return None
    return Entry(total([entry.expr for entry in present]), max(entry.shape for entry in present))


def subtract(first: Entry | None, others: list[Entry]) -> Entry | None:
    for other in others:
        if first is None:
            first = Entry(-other.expr, other.shape)
        else:
            first = Entry(first.expr - other.expr, max(first.shape, other.shape))
    return first


@dataclass
class Entrywise:
    """Appends to `body` the declarations for matrices that each have `size` copies."""

    body: list[Statement]
    suffix: str
    size: Expr
    row_length: Expr
    declared: dict[Expr, Entry] = field(default_factory=dict)

    def let(self, prefix: str, entry: Entry) -> Entry:
        if isinstance(entry.expr, Name | Global | Number):
            return entry
        if entry.expr not in self.declared:
            sizes = (self.size, self.row_length)[: entry.shape]
            type_ = typed(entry.shape.name.lower(), *sizes)
            name = let(self.body, type_, prefix + self.suffix, entry.expr)
            self.declared[entry.expr] = Entry(name, entry.shape)
        return self.declared[entry.expr]

    def let_all(self, letter: str, matrix: Matrix) -> Matrix:
        return [
            [entry and self.let(_label(letter, matrix, a, b), entry) for b, entry in enumerate(row)]
            for a, row in enumerate(matrix)
        ]

    def times(self, a: Entry, b: Entry) -> Entry:
        a, b = sorted((a, b), key=lambda entry: entry.shape)
        if ONE in (a, b):
            return b if a == ONE else a
        if a == b:
            return a.map("square")
        if a.shape == Shape.REAL:
            return Entry(a.expr * b.expr, b.shape)
        return Entry(self._widened(a, b).times(b.expr), b.shape)

    def over(self, a: Entry, b: Entry) -> Entry:
        if a == ONE:
            return b.map("inv")
        if b.shape == Shape.REAL:
            return Entry(a.expr / b.expr, a.shape)
        return Entry(a.expr.over(self._widened(b, a)), max(a.shape, b.shape))

    def _widened(self, entry: Entry, like: Entry) -> Expr:
        # diag_pre_multiply would say the same, but is quadratic in stanli.
        is_narrow = entry.shape < like.shape
        return call("rep_matrix", entry.expr, self.row_length) if is_narrow else entry.expr

    def products(self, left: list[Entry | None], right: list[Entry | None]) -> list[Entry]:
        return [self.times(a, b) for a, b in zip(left, right, strict=False) if a and b]

    def multiply(self, left: Matrix, right: Matrix) -> Matrix:
        columns = transpose(right)
        return [[add(*self.products(row, line)) for line in columns] for row in left]

    def cholesky_plus_identity(self, letter: str, matrix: Matrix) -> Matrix:
        """The lower Cholesky factor of I + matrix."""
        factor: Matrix = [[None] * len(matrix) for _ in matrix]
        for a, row in enumerate(factor):
            for b in range(a + 1):
                start = add(ONE, matrix[a][a]) if a == b else matrix[a][b]
                if rest := subtract(start, self.products(row[:b], factor[b])):
                    value = rest.map("sqrt") if a == b else self.over(rest, _pivot(factor, b))
                    row[b] = self.let(_label(letter, factor, a, b), value)
        return factor

    def solve(self, letter: str, factor: Matrix, right: Matrix, transposed: bool = False) -> Matrix:
        """factor \\ right for a lower-triangular factor, or factor' \\ right."""
        rows = transpose(factor) if transposed else factor
        order = reversed(range(len(rows))) if transposed else range(len(rows))
        solution: Matrix = [[None] * len(row) for row in right]
        for a in order:
            for b, known in enumerate(transpose(solution)):
                if rest := subtract(right[a][b], self.products(rows[a], known)):
                    value = self.over(rest, _pivot(factor, a))
                    solution[a][b] = self.let(_label(letter, solution, a, b), value)
        return solution

    def log_determinant(self, factor: Matrix) -> Entry:
        product = ONE
        for a in range(len(factor)):
            product = self.times(product, _pivot(factor, a))
        return product.map("log")


def _pivot(factor: Matrix, position: int) -> Entry:
    pivot = factor[position][position]
    assert pivot is not None
    return pivot


def _label(letter: str, matrix: Matrix, row: int, col: int) -> str:
    """L21 for an entry of a matrix, v2 of a column, and the bare letter for a 1 by 1."""
    sizes = len(matrix), len(matrix[0])
    shown = [str(index + 1) for index, size in zip((row, col), sizes, strict=True) if size > 1]
    return letter + ("x" if max(sizes) > 9 else "").join(shown)
