"""Evaluates an expression on a table by walking its tree. Nothing is handed to Python's eval."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from lmer2stan.grammar import (
    Call,
    Chain,
    FormulaError,
    Keyword,
    Name,
    Node,
    Number,
    Parenthesis,
    String,
    Tilde,
    Unary,
    deparse,
    suggest,
)

from .coding import Learned, Levels
from .columns import read_column
from .functions import FUNCTIONS
from .invocation import Invocation, require_numbers, require_vector, with_known_levels
from .operators import apply_binary, apply_unary
from .table import Table
from .values import Factor, Numbers, Value, Vector, as_factor, as_text, text

_LOGICAL_WORDS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "NA": math.nan}
_NUMERIC_WORDS = {"Inf": math.inf, "NaN": math.nan, "pi": math.pi}


class Evaluator:
    """Evaluates on the fitted data and learns from them; or, given `learned`, on new data."""

    def __init__(
        self, table: Table, visible: Collection[str], learned: Mapping[str, Learned] | None = None
    ) -> None:
        self.table = table
        self.learned = dict(learned or {})
        self.columns: dict[str, Vector] = {}
        self._visible = frozenset(visible)
        self._is_replay = learned is not None

    def by_row(self, node: Node) -> Value:
        with np.errstate(all="ignore"):
            value = self._evaluate(node)
        if not value.per_row:
            raise FormulaError("This is a constant, where a value per row is needed.", node.span)
        return value

    def spread(self, node: Node) -> Value:
        """Evaluate for each row, where a single constant may also stand for all of them."""
        with np.errstate(all="ignore"):
            value = self._evaluate(node)
        if value.per_row:
            return value
        if len(value.missing()) != 1:
            raise FormulaError("This must be one value, or one for each row.", node.span)
        return replace(value.take(np.zeros(self.table.n_rows, dtype=np.intp)), per_row=True)

    def numbers_by_row(self, node: Node) -> Numbers:
        return require_numbers(self.by_row(node), node)

    def _evaluate(self, node: Node) -> Value:
        match node:
            case Name(name=name) if name in self._visible:
                if name not in self.columns:
                    self.columns[name] = self._read(node)
                return self.columns[name]
            case Name(name=word) | Keyword(word=word):
                return self._constant(word, node)
            case Number():
                return Numbers(np.array([node.value]), per_row=False)
            case String():
                return text(np.zeros(1, dtype=np.intp), [node.value], per_row=False)
            case Parenthesis():
                return self._evaluate(node.inner)
            case Unary():
                operand = require_numbers(self._evaluate(node.operand), node.operand)
                return apply_unary(node.operator, operand)
            case Chain():
                first = node.operands[0]
                result = self._operand(first)
                for operator, right in node.steps:
                    result = apply_binary(operator, result, self._operand(right), (first, right))
                return result
            case Call():
                call = Invocation(node, self._evaluate, self.learned, self._is_replay)
                return FUNCTIONS[node.function](call)
            case Tilde():
                raise FormulaError("A formula has no value.", node.span)

    def _operand(self, node: Node) -> Vector:
        operand = require_vector(self._evaluate(node), node)
        if not (isinstance(operand, Factor) and operand.ordered):
            return operand
        # A comparison needs the whole scale, even where new data hold only a part of it.
        name = deparse(node)
        scale = self.learned.setdefault(f"order of {name}", Levels(operand.levels))
        assert isinstance(scale, Levels)
        return with_known_levels(name, operand, scale.labels)

    def _read(self, node: Name) -> Vector:
        column = read_column(node.name, self.table.column(node.name))
        is_categorical = isinstance(column, Factor) and not (column.is_text or column.objection)
        key = deparse(node)
        if not self._is_replay:
            if isinstance(column, Factor) and is_categorical:
                codes = tuple((column.numbers or {}).items())
                self.learned[key] = Levels(column.levels, column.ordered, codes)
            return column
        # Whether a column is a factor is settled by the fitted data, not by the new.
        if isinstance(fitted := self.learned.get(key), Levels):
            given = as_factor(column)
            factor = replace(given.with_first(fitted.labels), ordered=fitted.ordered)
            numbers = {**(given.numbers or {}), **dict(fitted.codes)}
            return replace(factor, numbers=numbers, unit="codes") if fitted.codes else factor
        return as_text(column) if is_categorical else column

    def _constant(self, word: str, node: Node) -> Numbers:
        if word in _LOGICAL_WORDS:
            return Numbers(np.array([_LOGICAL_WORDS[word]]), per_row=False, logical=True)
        if word in _NUMERIC_WORDS:
            return Numbers(np.array([_NUMERIC_WORDS[word]]), per_row=False)
        if isinstance(node, Keyword):
            raise FormulaError(f"{word} cannot stand here.", node.span)
        if word == "Intercept":
            hint = " brms's word for the intercept stands only as a term of its own, after 0 +."
        elif word in ("True", "False"):
            hint = f" R writes {word.upper()}."
        else:
            hint = suggest(word, self.table.names)
        raise FormulaError(f"The data have no column {word!r}.{hint}", node.span)
