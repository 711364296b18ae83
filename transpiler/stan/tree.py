"""An immutable tree for the part of Stan that we emit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..roles import Role

# A statistic is worked out from the rows. The direct form does that in its transformed data. The
# fast forms do not have the rows, and read it as data.
Home = Literal["data", "statistic", "transformed data", "parameters"]
_ELEMENTWISE = (
    "exp",
    "inv",
    "inv_sqrt",
    "lgamma",
    "log",
    "log1m",
    "log1m_exp",
    "log1p_exp",
    "sqrt",
    "square",
)


class Expr:
    """Python's operators build the Stan expression that is spelled the same way."""

    __iter__ = None  # Otherwise Python would iterate through __getitem__ for ever.

    def __add__(self, other: Operand) -> Expr:
        return Binary("+", self, lift(other))

    def __radd__(self, other: float) -> Expr:
        return Binary("+", lift(other), self)

    def __sub__(self, other: Operand) -> Expr:
        return Binary("-", self, lift(other))

    def __rsub__(self, other: float) -> Expr:
        return Binary("-", lift(other), self)

    def __mul__(self, other: Operand) -> Expr:
        return Binary("*", self, lift(other))

    def __rmul__(self, other: float) -> Expr:
        return Binary("*", lift(other), self)

    def __truediv__(self, other: Operand) -> Expr:
        return Binary("/", self, lift(other))

    def __rtruediv__(self, other: float) -> Expr:
        return Binary("/", lift(other), self)

    def __neg__(self) -> Expr:
        return Negation(self)

    def __getitem__(self, key: Operand | slice | tuple[Operand | slice, ...]) -> Expr:
        """Indexes and slices are Stan's: counted from 1, both ends included."""
        keys = key if isinstance(key, tuple) else (key,)
        return Index(self, tuple(_range(k) if isinstance(k, slice) else lift(k) for k in keys))

    def times(self, other: Expr) -> Expr:
        """The product, element by element."""
        return Binary("*" if is_scalar(self) or is_scalar(other) else ".*", self, other)

    def over(self, other: Expr) -> Expr:
        """The quotient, element by element."""
        return Binary("/" if is_scalar(other) else "./", self, other)

    @property
    def T(self) -> Expr:
        return Transpose(self)


Operand = Expr | float


@dataclass(frozen=True)
class Number(Expr):
    value: float


@dataclass(frozen=True)
class Name(Expr):
    name: str
    type: Type = field(compare=False)


@dataclass(frozen=True)
class Global(Expr):
    """A name that carries its own declaration, so a program declares exactly what it uses."""

    name: str
    home: Home
    type: Type = field(compare=False)
    comment: str = field(compare=False)
    role: Role | None = field(compare=False, default=None)  # Without one, `value` defines it.
    owner: str = field(compare=False, default="")  # This is the stem of a term or of its group.
    value: Expr | None = field(compare=False, default=None)
    # An element is split off its vector if it has bounds of its own.
    position: int | None = field(compare=False, default=None)

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        ends = self.type.lower, self.type.upper
        known = (end.value if isinstance(end, Global) else end for end in ends)
        lower, upper = (end.value if isinstance(end, Number) else None for end in known)
        return lower, upper


@dataclass(frozen=True)
class Call(Expr):
    """A call of one of Stan's functions, of a helper, or of a function that it carries along."""

    function: str
    arguments: tuple[Expr, ...]
    definition: Function | None = field(compare=False, default=None)


@dataclass(frozen=True)
class Binary(Expr):
    operator: str
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Negation(Expr):
    operand: Expr


@dataclass(frozen=True)
class Transpose(Expr):
    operand: Expr


@dataclass(frozen=True)
class Range(Expr):
    first: Expr | None
    last: Expr | None


@dataclass(frozen=True)
class Index(Expr):
    container: Expr
    indexes: tuple[Expr, ...]


@dataclass(frozen=True)
class Row(Expr):
    """[a, b]: a row vector of reals, or a matrix of row vectors."""

    elements: tuple[Expr, ...]


@dataclass(frozen=True)
class Array(Expr):
    elements: tuple[Expr, ...]


@dataclass(frozen=True)
class Type:
    base: str
    sizes: tuple[Expr, ...] = ()
    array: tuple[Expr, ...] = ()
    lower: Expr | None = None
    upper: Expr | None = None


class Statement:
    pass


@dataclass(frozen=True)
class Declare(Statement):
    type: Type
    name: str
    value: Expr | None = None
    comment: str = ""


@dataclass(frozen=True)
class Assign(Statement):
    target: Expr
    value: Expr
    operator: str = "="


@dataclass(frozen=True)
class AddToTarget(Statement):
    value: Expr


@dataclass(frozen=True)
class Constant(Statement):
    """A term of the log density that sampling can do without. A normalised program adds it."""

    value: Expr


@dataclass(frozen=True)
class Tilde(Statement):
    left: Expr
    distribution: Call


@dataclass(frozen=True)
class For(Statement):
    variable: str
    last: Expr
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Scope(Statement):
    """Braces that keep their variables out of the output; with a condition, an if."""

    body: tuple[Statement, ...]
    condition: Expr | None = None


@dataclass(frozen=True)
class Step(Statement):
    """Statements under one comment."""

    comment: str
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Helper(Statement):
    """A fixed function, as it stands in helpers/."""

    text: str


@dataclass(frozen=True)
class Function(Statement):
    """A function that is written for one program."""

    name: str
    comment: str
    parameters: tuple[Name | Global, ...]
    body: tuple[Statement, ...]
    result_type: Type
    result: Expr


@dataclass(frozen=True)
class StanFile:
    header: tuple[str, ...]
    blocks: tuple[tuple[str, tuple[Statement, ...]], ...]


def lift(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else Number(operand)


def is_scalar(expression: Expr) -> bool:
    """Whether it is surely one number."""
    match expression:
        case Name(type=type_) | Global(type=type_):
            return not type_.sizes and not type_.array
        case Index(Name(type=type_) | Global(type=type_), indexes):
            is_fixed = all(isinstance(index, Number) for index in indexes)
            return is_fixed and len(indexes) == len(type_.sizes + type_.array)
        case Binary(_, left, right):
            return is_scalar(left) and is_scalar(right)
        case Negation(operand):
            return is_scalar(operand)
        case Call(function, (operand,)) if function in _ELEMENTWISE:
            return is_scalar(operand)
    return isinstance(expression, Number)


def _range(span: slice) -> Range:
    first, last = (None if end is None else lift(end) for end in (span.start, span.stop))
    return Range(first, last)


def call(function: str, *arguments: Operand) -> Call:
    return Call(function, tuple(map(lift, arguments)))


def total(terms: list[Expr]) -> Expr:
    result = terms[0]
    for term in terms[1:]:
        result = result - term.operand if isinstance(term, Negation) else result + term
    return result


def column(elements: Iterable[Operand]) -> Expr:
    """A vector of these numbers, or a matrix with these row vectors as its columns."""
    return Row(tuple(map(lift, elements))).T


def typed(
    base: str,
    *sizes: Operand,
    array: tuple[Operand, ...] = (),
    lower: Operand | None = None,
    upper: Operand | None = None,
) -> Type:
    low, high = (None if bound is None else lift(bound) for bound in (lower, upper))
    return Type(base, tuple(map(lift, sizes)), tuple(map(lift, array)), low, high)


REAL = typed("real")


def let(body: list[Statement], type_: Type, name: str, value: Expr | None = None) -> Name:
    """Declare a variable at the end of `body` and return its name."""
    body.append(Declare(type_, name, value))
    return Name(name, type_)
