"""A syntax tree as R's deparse() prints it, which is how lme4 names its columns."""

import re

from .syntax import (
    KEYWORDS,
    Argument,
    Call,
    Chain,
    Keyword,
    Name,
    Node,
    Number,
    Parenthesis,
    String,
    Tilde,
    Unary,
)

CONTROL_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))

_ESCAPED = {"\\": "\\\\"} | {char: "\\" + letter for letter, char in CONTROL_ESCAPES.items()}
_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%"})
_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*")
_RESERVED = KEYWORDS | {"if", "else", "for", "in", "while", "repeat", "function", "next", "break"}


def deparse(node: Node) -> str:
    match node:
        case Name():
            return quote_name(node.name)
        case Number():
            return node.spelling
        case String():
            return _quoted(node.value, '"')
        case Keyword():
            return node.word
        case Unary():
            return node.operator + deparse(node.operand)
        case Chain():
            steps = [_spaced(operator) + deparse(operand) for operator, operand in node.steps]
            return deparse(node.operands[0]) + "".join(steps)
        case Parenthesis():
            return f"({deparse(node.inner)})"
        case Call():
            package = f"{node.package}::" if node.package else ""
            return f"{package}{node.function}({', '.join(map(_argument, node.arguments))})"
        case Tilde():
            return f"{deparse(node.left)} ~ {deparse(node.right)}"


def quote_name(name: str) -> str:
    """The name as it is written in a formula: in backticks unless R can do without them."""
    return name if _PLAIN_NAME.fullmatch(name) and name not in _RESERVED else _quoted(name, "`")


def format_number(value: float) -> str:
    """A finite number to 15 significant digits, in scientific notation where that is shorter."""
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = len(mantissa.partition(".")[2]) - int(exponent)
    fixed = f"{value:.{max(decimals, 0)}f}"
    return min(fixed, f"{mantissa}e{exponent}", key=len)


def _spaced(operator: str) -> str:
    return operator if operator in _UNSPACED else f" {operator} "


def _argument(argument: Argument) -> str:
    value = deparse(argument.value)
    return value if argument.name is None else f"{quote_name(argument.name)} = {value}"


def _quoted(text: str, mark: str) -> str:
    return mark + "".join("\\" + c if c == mark else _ESCAPED.get(c, c) for c in text) + mark
