"""Priors as brms spells them: prior() and set_prior(), joined by + or c(). Nothing is evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from lmer2stan.grammar import (
    Call,
    Chain,
    FormulaError,
    Keyword,
    Name,
    Node,
    Parenthesis,
    PriorError,
    String,
    deparse,
    parse_expression,
)

from .kinds import Bounds, Prior
from .reading import read_number, read_prior

_FUNCTIONS = ("prior", "set_prior", "prior_string")
_ARGUMENTS = ("prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub")
# brms writes a column's name with letters for these signs, and without any others but : . and _.
_SIGNS = {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}


@dataclass(frozen=True)
class Address:
    """The parameters that one of brms's priors is for. An empty field covers all."""

    kind: str
    dpar: str = ""
    group: str = ""
    coef: str = ""

    @classmethod
    def of(cls, kind: str, dpar: str = "", group: str = "", coef: str = "") -> "Address":
        """brms and lme4 write the factors of a nested group in opposite orders."""
        spelled = re.sub(r"[^\w:.]", lambda found: _SIGNS.get(found[0], ""), coef)
        kind, dpar = "cor" if kind == "L" else kind, "" if dpar == "mu" else dpar
        return cls(kind, dpar, ":".join(sorted(group.split(":"))), spelled)

    def __str__(self) -> str:
        fields = {"class": self.kind, "dpar": self.dpar, "group": self.group, "coef": self.coef}
        return ", ".join(f"{name} = {value}" for name, value in fields.items() if value)


def read_brms_priors(text: str) -> dict[Address, tuple[Prior, Bounds]]:
    try:
        node = parse_expression(text)
    except FormulaError as error:
        raise PriorError(f"The priors cannot be read. {error}") from None
    found: dict[Address, tuple[Prior, Bounds]] = {}
    for call in _calls(node):
        given = _by_name(call)
        for name in ("resp", "nlpar"):
            if _words(given.get(name)) != [""]:
                raise PriorError(f"{name} belongs to a kind of brms model that is not available.")
        prior = read_prior(deparse(call), _text(given.get("prior")))
        lower, upper = (_bound(call, given.get(name)) for name in ("lb", "ub"))
        kinds = _words(given["class"]) if "class" in given else ["b"]
        for parts in product(kinds, *(_words(given.get(n)) for n in ("dpar", "group", "coef"))):
            if (address := Address.of(*parts)) in found:
                raise PriorError(f"There are two priors for {address}.")
            if address.coef and (lower, upper) != (None, None):
                raise PriorError(f"As in brms, lb and ub are for a whole class, not for {address}.")
            found[address] = prior, (lower, upper)
    return found


def _calls(node: Node) -> Iterator[Call]:
    match node:
        case Parenthesis(inner):
            yield from _calls(inner)
        case Chain(operands, operators) if set(operators) == {"+"}:
            yield from (call for operand in operands for call in _calls(operand))
        case Call("c", arguments, None):
            yield from (call for argument in arguments for call in _calls(argument.value))
        case Call(function, _, None | "brms") if function in _FUNCTIONS:
            yield node
        case _:
            raise PriorError(
                f"{deparse(node)} is no call of prior() or set_prior(). Join such calls with + or "
                "c(), or map names to distributions: {'Days': 'normal(0, 10)'}."
            )


def _by_name(call: Call) -> dict[str, Node]:
    named = {a.name: a.value for a in call.arguments if a.name is not None}
    unnamed = [a.value for a in call.arguments if a.name is None]
    free = [name for name in _ARGUMENTS if name not in named]
    if len(named) + len(unnamed) < len(call.arguments) or len(unnamed) > len(free):
        raise PriorError(f"{deparse(call)} has an argument twice, or too many.")
    if unknown := [name for name in named if name not in _ARGUMENTS]:
        raise PriorError(f"The argument {unknown[0]} of {call.function}() is not available.")
    return named | dict(zip(free, unnamed, strict=False))


def _text(node: Node | None) -> str:
    if isinstance(node, String):
        return node.value
    return "" if node is None else node.name if isinstance(node, Name) else deparse(node)


def _words(node: Node | None) -> list[str]:
    if isinstance(node, Call) and node.function == "c":
        return [_text(argument.value) for argument in node.arguments]
    return [_text(node)]


def _bound(call: Call, node: Node | None) -> float | None:
    if (isinstance(node, Keyword) and node.word in ("NA", "NULL")) or not _text(node):
        return None
    try:
        return read_number(parse_expression(_text(node)))
    except (FormulaError, ValueError, ArithmeticError):
        raise PriorError(f"The bounds in {deparse(call)} must be plain numbers.") from None
