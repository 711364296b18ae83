"""Takes brms's `bf(...) + lf(...) + family()` apart. A plain formula is the simplest case."""

from dataclasses import dataclass, field

from lmer2stan.grammar import (
    Argument,
    Call,
    FormulaError,
    Keyword,
    Name,
    Node,
    Number,
    String,
    Tilde,
    Unary,
    deparse,
    parse_model,
    walk,
)

from .ir import MEAN
from .vocabulary import is_of_brms, read_flag, summands

_SEVERAL_RESPONSES = "Models of several responses are not available."
_NON_LINEAR = "Non-linear formulas are not available."
_UNAVAILABLE_CALLS = {
    **dict.fromkeys(("mvbf", "mvbrmsformula", "set_rescor"), f" {_SEVERAL_RESPONSES}"),
    **dict.fromkeys(("nlf", "set_nl"), f" {_NON_LINEAR}"),
    **dict.fromkeys(("acformula", "set_mecor"), ""),
}
# These arguments of bf() and lf() are accepted only at the value that brms gives them itself.
_FLAGS = {"nl": False, "cmc": True, "sparse": False, "loop": True}
_UNAVAILABLE_ARGUMENTS = ("flist", "autocor", "decomp", "unused", "resp", "dpar")


@dataclass(frozen=True)
class OwnFormula:
    """One parameter's formula."""

    formula: Tilde
    is_centred: bool


@dataclass
class Statements:
    # The mean's formula comes first, and the others follow as they were written.
    formulas: dict[str, OwnFormula] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    family: str | None = None
    has_calls: bool = False


def read_statements(text: str) -> Statements:
    statements = Statements()
    _add_model(statements, parse_model(text), is_centred=True)
    return statements


def _add_model(statements: Statements, model: Node, is_centred: bool) -> None:
    if isinstance(model, Tilde):
        statements.formulas[MEAN] = OwnFormula(model, is_centred)
        return
    statements.has_calls = True
    for part in summands(model):
        name = part.function if isinstance(part, Call) and is_of_brms(part) else None
        if name in _UNAVAILABLE_CALLS:
            reason = f"brms's {name}() has no counterpart here.{_UNAVAILABLE_CALLS[name]}"
            raise FormulaError(reason, part.span)
        if isinstance(part, Call) and name in ("bf", "brmsformula"):
            if statements.formulas:
                reason = f"{_SEVERAL_RESPONSES} Add a parameter's formula with lf()."
                raise FormulaError(reason, part.span)
            _add_call(statements, part, is_centred, has_mean=True)
        elif not statements.formulas:
            raise FormulaError("Write y ~ x + (1 | group), or put formulas in bf().", part.span)
        elif isinstance(part, Call) and name == "lf":
            _add_call(statements, part, True, has_mean=False)
        else:
            _add_family(statements, part)


def _add_call(statements: Statements, call: Call, is_centred: bool, has_mean: bool) -> None:
    arguments = [a for a in call.arguments if a.value != Keyword("NULL", span=a.span)]
    names = [argument.name for argument in arguments]
    for position, argument in enumerate(arguments):
        if argument.name and argument.name in names[:position]:
            raise FormulaError(f"{argument.name!r} is given twice.", argument.span)
    if "center" in names:
        is_centred = read_flag(arguments[names.index("center")].value)
    if has_mean:
        if not {"formula", None} & set(names):
            raise FormulaError(f"{call.function}() needs the response's formula.", call.span)
        mean = arguments.pop(names.index("formula" if "formula" in names else None))
        _add_model(statements, mean.value, is_centred)
    for argument in arguments:
        if argument.name != "center":
            # In bf(), center speaks only of the mean's formula.
            _add_argument(statements, argument, is_centred or has_mean)


def _add_argument(statements: Statements, argument: Argument, is_centred: bool) -> None:
    name, value = argument.name, argument.value
    if name == "family":
        _add_family(statements, value)
    elif name in _FLAGS or name in _UNAVAILABLE_ARGUMENTS:
        if name not in _FLAGS or read_flag(value) != _FLAGS[name]:
            reason = _NON_LINEAR if name == "nl" else f"brms's argument {name} is not available."
            raise FormulaError(reason, argument.span)
    elif isinstance(value, Tilde):
        for parameter in summands(value.left):
            if not isinstance(parameter, Name) or name not in (None, parameter.name):
                reason = "A further formula starts with a parameter of the family, as in sigma ~ x."
                raise FormulaError(reason, parameter.span)
            _refuse_repeat(statements, parameter.name, parameter)
            statements.formulas[parameter.name] = OwnFormula(value, is_centred)
    elif name and (number := _number(value)) is not None:
        _refuse_repeat(statements, name, value)
        statements.constants[name] = number
    else:
        raise FormulaError(
            f"{deparse(value) if name is None else name} is neither a formula such as sigma ~ x, "
            "nor a parameter set to a number such as nu = 4, nor the argument family or center.",
            argument.span,
        )


def _number(node: Node) -> float | None:
    match node:
        case Number(value) | Unary("+", Number(value)):
            return value
        case Unary("-", Number(value)):
            return -value
    return None


def _refuse_repeat(statements: Statements, parameter: str, place: Node) -> None:
    if parameter == MEAN:
        raise FormulaError(f"The response's own formula is the one for {MEAN}.", place.span)
    if parameter in statements.formulas or parameter in statements.constants:
        raise FormulaError(f"{parameter!r} is given twice.", place.span)


def _add_family(statements: Statements, node: Node) -> None:
    if not isinstance(node, Call | Name | String) or any(isinstance(n, Tilde) for n in walk(node)):
        raise FormulaError("Only lf() and a family can be added to bf().", node.span)
    if statements.family is not None:
        raise FormulaError("The family is given twice.", node.span)
    statements.family = node.value if isinstance(node, String) else deparse(node)
