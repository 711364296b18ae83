"""The one place that turns a Stan tree into text. It owns all whitespace and parentheses."""

import textwrap
from collections.abc import Iterable, Iterator

from .tree import (
    AddToTarget,
    Array,
    Assign,
    Binary,
    Call,
    Declare,
    Expr,
    For,
    Function,
    Global,
    Helper,
    Index,
    Name,
    Negation,
    Number,
    Range,
    Row,
    Scope,
    StanFile,
    Statement,
    Step,
    Tilde,
    Transpose,
    Type,
)

_WIDTH = 100
_INDENT = "  "
_BREAK = "\0"  # This marks a space at which a long line may be broken.
_WITH_A_BAR = ("_lpdf", "_lupdf", "_lpmf", "_lupmf", "_lcdf", "_lccdf")
_SUM, _PRODUCT, _PREFIX, _ATOM = range(4)


def print_program(program: StanFile) -> str:
    lines = [line for text in program.header for line in _comment(text)]
    for name, body in program.blocks:
        lines += ["", f"{name} {{", *_statements(body, _INDENT), "}"]
    return "\n".join(lines) + "\n"


def print_expression(expression: Expr) -> str:
    return _flat(expression)


def _comment(text: str, indent: str = "") -> list[str]:
    """Users' text reaches a program only through here, and cannot leave its comment."""
    visible = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    hanging = 2 * _INDENT if text.startswith(" ") else ""
    width = _WIDTH - len(indent) - len("// ")
    lines = textwrap.wrap(visible, width, subsequent_indent=hanging, break_on_hyphens=False)
    return [f"{indent}// {line}".rstrip() for line in lines or [""]]


def _statements(body: tuple[Statement, ...], indent: str) -> Iterator[str]:
    noted = [s for s in body if isinstance(s, Declare) and s.comment]
    widths = [len(indent + _simple(s)) for s in noted]
    column = max((width for width in widths if width < _WIDTH // 3), default=0)
    for previous, statement in zip((None, *body), body, strict=False):
        stands_apart = isinstance(statement, Step | Helper | Function) or isinstance(previous, Step)
        if previous and stands_apart:
            yield ""
        yield from _statement(statement, indent, column)


def _statement(statement: Statement, indent: str, comment_column: int) -> Iterable[str]:
    inner = indent + _INDENT
    match statement:
        case Helper(text):
            return [(indent + line).rstrip() for line in text.splitlines()]
        case Function(name, comment, parameters, body, result_type, result):
            listed = f",{_BREAK}".join(map(_parameter, parameters))
            return [
                *_comment(comment, indent),
                *_wrap(f"{_unsized(result_type)} {name}({listed}) {{", indent),
                *_statements(body, inner),
                *_wrap(f"return {_expression(result)};", inner),
                indent + "}",
            ]
        case Step(comment, body):
            return [*_comment(comment, indent), *_statements(body, indent)]
        case For(variable, last, body):
            opening = f"{indent}for ({variable} in 1:{_flat(last, _ATOM)}) {{"
            return [opening, *_statements(body, inner), indent + "}"]
        case Scope(body, condition):
            opening = "{" if condition is None else f"if ({_flat(condition)}) {{"
            return [indent + opening, *_statements(body, inner), indent + "}"]
    lines = list(_wrap(_simple(statement), indent))
    if isinstance(statement, Declare) and statement.comment:
        note, *more = _comment(statement.comment)
        beside = f"{lines[0].ljust(comment_column)}  {note}"
        if len(lines) == 1 and not more and len(beside) <= _WIDTH:
            return [beside]
        return [*_comment(statement.comment, indent), *lines]
    return lines


def _parameter(variable: Name | Global) -> str:
    is_data = isinstance(variable, Global) and variable.home != "parameters"
    qualifier = "data " if is_data and variable.type.base != "int" else ""
    return f"{qualifier}{_unsized(variable.type)} {variable.name}"


def _unsized(type_: Type) -> str:
    return f"array[{',' * (len(type_.array) - 1)}] {type_.base}" if type_.array else type_.base


def _simple(statement: Statement) -> str:
    match statement:
        case Declare(type_, name, None):
            return f"{_type(type_)} {name};"
        case Declare(type_, name, Expr() as value):
            return f"{_type(type_)} {name} = {_expression(value)};"
        case Assign(target, value, operator):
            return f"{_flat(target)} {operator} {_expression(value)};"
        case AddToTarget(value):
            return f"target += {_expression(value)};"
        case Tilde(left, distribution):
            return f"{_expression(left)} ~ {_expression(distribution)};"
    raise TypeError(statement)


def _wrap(text: str, indent: str) -> Iterator[str]:
    """Break at the least nested place that fits, and of those at the last."""
    continuation, depth = indent + 2 * _INDENT, 0
    while len(indent + text) > _WIDTH and _BREAK in text:
        places: list[tuple[int, int]] = []
        for position, character in enumerate(text):
            if len(indent) + position > _WIDTH and places:
                break
            depth += (character in "([{") - (character in ")]}")
            if character == _BREAK:
                places.append((depth, -position))
        depth, negated = min(places)
        yield indent + text[:-negated].replace(_BREAK, " ")
        text, indent = text[1 - negated :], continuation
    yield indent + text.replace(_BREAK, " ")


def _type(type_: Type) -> str:
    bounds = (("lower", type_.lower), ("upper", type_.upper))
    limits = ", ".join(f"{word}={_flat(bound)}" for word, bound in bounds if bound is not None)
    array = f"array[{', '.join(map(_flat, type_.array))}] " if type_.array else ""
    sizes = f"[{', '.join(map(_flat, type_.sizes))}]" if type_.sizes else ""
    return f"{array}{type_.base}{f'<{limits}>' if limits else ''}{sizes}"


def _flat(expression: Expr, context: int = _SUM) -> str:
    return _expression(expression, context).replace(_BREAK, " ")


def _expression(expression: Expr, context: int = _SUM) -> str:
    text, strength = _bare(expression)
    return f"({text})" if strength < context else text


def _bare(expression: Expr) -> tuple[str, int]:
    match expression:
        case Name(name) | Global(name):
            return name, _ATOM
        case Number(value):
            return repr(value), _PREFIX if value < 0 else _ATOM
        case Binary("+" | "-" as operator, left, right):
            space = " " if isinstance(right, Number) else _BREAK
            second = _expression(right, _SUM if operator == "+" else _PRODUCT)
            return f"{_expression(left)}{space}{operator} {second}", _SUM
        case Binary(operator, left, right):
            # Stan's manuals have ranked * and .* in two ways; parentheses spare the reader.
            mixed = isinstance(left, Binary) and ("." in left.operator) != ("." in operator)
            first = _expression(left, _PREFIX if mixed else _PRODUCT)
            return f"{first} {operator} {_expression(right, _PREFIX)}", _PRODUCT
        case Negation(operand):
            return f"-{_expression(operand, _ATOM)}", _PREFIX
        case Transpose(operand):
            return f"{_expression(operand, _ATOM)}'", _ATOM
        case Range(first, last):
            return ":".join("" if end is None else _flat(end, _ATOM) for end in (first, last)), _SUM
        case Index(container, indexes):
            return f"{_expression(container, _ATOM)}[{', '.join(map(_flat, indexes))}]", _ATOM
        case Call(function, (outcome, *rest)) if function.endswith(_WITH_A_BAR):
            return f"{function}({_expression(outcome)} | {_list(rest)})", _ATOM
        case Call(function, arguments):
            return f"{function}({_list(arguments)})", _ATOM
        case Row(elements):
            return f"[{_list(elements)}]", _ATOM
        case Array(elements):
            return f"{{{_list(elements)}}}", _ATOM
    raise TypeError(expression)


def _list(elements: Iterable[Expr]) -> str:
    return f",{_BREAK}".join(map(_expression, elements))
