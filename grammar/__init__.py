"""Formula text to a syntax tree with source spans."""

from .errors import DataError, EngineError, Error, FormulaError, OptionError, PriorError, suggest
from .parser import parse_expression, parse_formula, parse_model
from .printer import deparse, format_number, quote_name
from .source import Span
from .syntax import (
    COMPARISONS,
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
    names_in,
    walk,
    without_parentheses,
)
