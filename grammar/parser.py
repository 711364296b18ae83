"""Parses text to a syntax tree, or raises an error that points at the place."""

from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from .errors import FormulaError
from .literals import read_number, read_quoted
from .source import Span
from .syntax import (
    KEYWORDS,
    Argument,
    Call,
    Chain,
    Keyword,
    Name,
    Node,
    Parenthesis,
    String,
    Tilde,
    Unary,
    walk,
)

MAX_LENGTH = 20_000
# Every later pass recurses over the tree, so this also keeps them within Python's stack.
MAX_DEPTH = 50

_NOUNS = {"formula": "formula", "model": "formula", "expression": "expression"}
_TOO_DEEP = f"This is nested more than {MAX_DEPTH} deep, which is the limit."
_OPERANDS = ("NAME", "QUOTED_NAME", "QUALIFIED_NAME", "NUMBER", "STRING", "OPEN")
_CHARACTER_HINTS = {
    "\"'": "This quote is never closed.",
    "`": "These backticks are empty or never closed.",
    "$": "Write the column's name alone, without the table's name and $.",
    "[]": "Indexing with [ ] is not supported. Store the result as a column of the data.",
    "%": "An operator that starts with % also ends with one, as in %in% and %%.",
    "“”\u2018\u2019": "This is a typographic quote. Write \" or ' instead.",
    "−–—": "This is a typographic dash. Write - instead.",
    "\u223c\u02dc": "This only looks like a tilde. Write ~ instead.",
}


def parse_formula(text: str) -> Tilde:
    return _formula(text, _parse(text, "formula"), 0)


def parse_model(text: str) -> Node:
    """Parse a formula, or calls that have formulas among their arguments."""
    model = _build(text, _parse(text, "model"), -1)
    return model if any(isinstance(node, Tilde) for node in walk(model)) else parse_formula(text)


def parse_expression(text: str) -> Node:
    return _build(text, _parse(text, "expression"), 0)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("formula.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=list(_NOUNS))


def _parse(text: str, start: str) -> Any:
    noun = _NOUNS[start]
    if not isinstance(text, str):
        raise FormulaError(f"The {noun} must be a string, not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"The {noun} has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    parser: Any = _parser().parse_interactive(text, start=start)
    unclosed: list[Token] = []
    try:
        for token in parser.iter_parse():
            if token.type == "OPEN":
                unclosed.append(token)
            elif token.type == "CLOSE":
                if not unclosed:
                    raise FormulaError("This parenthesis was never opened.", _span(text, token))
                unclosed.pop()
            if len(unclosed) > MAX_DEPTH:
                raise FormulaError(_TOO_DEEP, _span(text, token))
        if unclosed:
            raise FormulaError("This parenthesis is never closed.", _span(text, unclosed[-1]))
        return parser.feed_eof()
    except UnexpectedCharacters as error:
        raise _character_error(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _token_error(text, error, noun) from None


def _character_error(text: str, position: int) -> FormulaError:
    character = text[position]
    hints = (hint for characters, hint in _CHARACTER_HINTS.items() if character in characters)
    otherwise = f"{character!r} cannot stand here. A column with such a name needs `backticks`."
    return FormulaError(next(hints, otherwise), Span(text, position, position + 1))


def _token_error(text: str, error: UnexpectedToken, noun: str) -> FormulaError:
    token = error.token
    if token.type == "$END":
        end = len(text.rstrip())
        if noun == "formula" and "~" not in text:
            reason = "A formula needs a ~, as in y ~ x + (1 | group)."
        else:
            reason = f"The {noun} ends too soon: a name or a number must follow."
        return FormulaError(reason, Span(text, end, end))
    if token.type in _OPERANDS:
        reason = "An operator is missing before this. A name with blanks needs `backticks`."
    elif token.type == "TILDE":
        reason = "A ~ stands only once in a formula, between the response and the predictors."
    elif token == "=":
        reason = "= only names an argument. Write == to compare, and ~ after the response."
    elif "NAME" in error.expected:
        reason = f"A name or a number is missing before this {token}."
    else:
        reason = f"{token.value!r} cannot stand here."
    return FormulaError(reason, _span(text, token))


def _span(text: str, token: Token) -> Span:
    return Span(text, token.start_pos or 0, token.end_pos or 0)


def _build(text: str, tree: Tree[Any] | Token, depth: int) -> Node:
    if isinstance(tree, Token):
        return _leaf(text, tree)
    children: list[Any] = tree.children
    if depth >= MAX_DEPTH:
        own_token = next(child for child in children if isinstance(child, Token))
        raise FormulaError(_TOO_DEEP, _span(text, own_token))
    if tree.data == "formula":
        return _formula(text, tree, depth + 1)
    if tree.data == "unary":
        operand = _build(text, children[1], depth + 1)
        span = _span(text, children[0]).through(operand.span)
        return Unary(children[0].value, operand, span=span)
    if tree.data in ("parenthesis", "call"):
        span = _span(text, children[0]).through(_span(text, children[-1]))
        if tree.data == "parenthesis":
            return Parenthesis(_build(text, children[1], depth + 1), span=span)
        package, _, function = children[0].value.rpartition("::")
        arguments = [_argument(text, argument, depth + 1) for argument in children[2].children]
        return Call(function, tuple(arguments), package or None, span=span)
    operands = [_build(text, child, depth + 1) for child in children[::2]]
    operators = tuple("^" if token == "**" else token.value for token in children[1::2])
    return Chain(tuple(operands), operators, span=operands[0].span.through(operands[-1].span))


def _formula(text: str, tree: Tree[Any], depth: int) -> Tilde:
    children: list[Any] = tree.children
    if children[0] is None:
        reason = "The response is missing: write it before the ~."
        raise FormulaError(reason, _span(text, children[1]))
    left, right = (_build(text, child, depth) for child in children[::2])
    return Tilde(left, right, span=left.span.through(right.span))


def _argument(text: str, tree: Tree[Any], depth: int) -> Argument:
    children: list[Any] = tree.children
    label, value = children[0], _build(text, children[1], depth)
    if label is None:
        return Argument(None, value, span=value.span)
    span = _span(text, label)
    name = label.value if label.type == "NAME" else read_quoted(span)
    if not name:
        raise FormulaError("An argument's name cannot be empty.", span)
    return Argument(name, value, span=span.through(value.span))


def _leaf(text: str, token: Token) -> Node:
    span = _span(text, token)
    match token.type:
        case "NUMBER":
            return read_number(span)
        case "STRING":
            return String(read_quoted(span), span=span)
        case "QUOTED_NAME":
            return Name(read_quoted(span), span=span)
    return Keyword(token.value, span=span) if token in KEYWORDS else Name(token.value, span=span)
