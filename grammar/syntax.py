"""The syntax tree. Two nodes are equal when they print the same, wherever they were written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from .source import Span

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
KEYWORDS = frozenset({"TRUE", "FALSE", "NA", "NULL", "Inf", "NaN"})


@dataclass(frozen=True)
class Located:
    span: Span = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Name(Located):
    name: str


@dataclass(frozen=True)
class Number(Located):
    value: float = field(compare=False)
    spelling: str  # This is how R prints it, as in 1e+05 or 2L.


@dataclass(frozen=True)
class String(Located):
    value: str


@dataclass(frozen=True)
class Keyword(Located):
    word: str


@dataclass(frozen=True)
class Unary(Located):
    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain(Located):
    """Operands joined from left to right by operators of one precedence: `a - b + c`.

    `^` binds to the right, so its chains have two operands.
    """

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def steps(self) -> Iterator[tuple[str, Node]]:
        """Each operator with the operand on its right."""
        return zip(self.operators, self.operands[1:], strict=True)


@dataclass(frozen=True)
class Parenthesis(Located):
    inner: Node


@dataclass(frozen=True)
class Argument(Located):
    name: str | None
    value: Node


@dataclass(frozen=True)
class Call(Located):
    function: str
    arguments: tuple[Argument, ...]
    package: str | None = None


@dataclass(frozen=True)
class Tilde(Located):
    """A formula."""

    left: Node
    right: Node


Node = Name | Number | String | Keyword | Unary | Chain | Parenthesis | Call | Tilde


def walk(node: Node) -> Iterator[Node]:
    """The node and all beneath it, in reading order."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        match current:
            case Unary(operand=child) | Parenthesis(inner=child):
                pending.append(child)
            case Chain():
                pending.extend(reversed(current.operands))
            case Call():
                pending.extend(argument.value for argument in reversed(current.arguments))
            case Tilde():
                pending += [current.right, current.left]


def names_in(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def without_parentheses(node: Node) -> Node:
    while isinstance(node, Parenthesis):
        node = node.inner
    return node
