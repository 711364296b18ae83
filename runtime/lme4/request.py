"""A model as R is to receive it: the raw columns, and the formula as a tree.

R computes the variables, drops the rows and expands the terms by itself. Where we read a formula
differently from lme4, the tree spells our reading in a way that lme4 takes as meant.
"""

from collections.abc import Callable, Collection
from functools import reduce
from typing import Any

import numpy as np

from lmer2stan.grammar import (
    Call,
    Chain,
    Keyword,
    Name,
    Node,
    Number,
    OptionError,
    Parenthesis,
    String,
    Unary,
    deparse,
    names_in,
    parse_expression,
    parse_formula,
    walk,
    without_parentheses,
)

from ..data.design.coding import FactorCoding, Levels
from ..data.design.design import Design
from ..data.design.evaluator import Evaluator
from ..data.design.response import response_variables
from ..data.design.table import Table
from ..data.design.values import Factor, Matrix, Numbers, Value, uncoded
from ..support.arrays import Floats
from .families import counterpart
from .rscript import NOTHING_TO_COMPARE, Logicals

Tree = Any

_TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%", "|", "||"}
_IN_R = {"logit": "qlogis", "inv_logit": "plogis", "Phi": "pnorm"}
_STRUCTURES = ("us", "diag", "cs", "ar1")


def refuse_beyond_lme4(design: Design) -> None:
    for block in design.random:
        if block.skips_times:
            raise OptionError(
                f"In {block.term.label}, some times have no rows. We keep the distance across them "
                "and lme4 counts each column as one step, so it would fit another model. "
                f"{NOTHING_TO_COMPARE}"
            )


class Request:
    """`data` is the table that the design was built from, or None if that is no longer at hand."""

    def __init__(self, design: Design, data: object) -> None:
        self._design = design
        self._table = Table(design.frame if data is None else data)
        self._rows = slice(None) if data is None else design.rows
        self._lacks_rows = self._table.n_rows < design.selection.n_given
        self._raw = Evaluator(self._table, design.coding.columns)
        self._fitted = Evaluator(Table(design.frame), design.coding.columns, design.coding.learned)
        self._columns: list[Any] = []
        self._positions: dict[str, int] = {}
        self._aliases: dict[str, str] = {}
        self._variables: dict[str, Tree] = {}
        self._numeric = ["y", "w", "o"]
        # R cannot compute these variables, such as scale(x), without the dropped rows.
        self.precomputed: list[str] = []
        self.content = self._content()

    def _content(self) -> dict[str, Any]:
        design, coding = self._design, self._design.coding
        response = self._variable(design.formula.response.expression)
        is_logged = design.family.logs_response
        self._variables["y"] = _call("log", response) if is_logged else response
        for name, option, recover in (
            ("w", coding.weights, self._given_weights),
            ("o", coding.offset, self._given_offset),
        ):
            if option is not None and option.expression is not None:
                self._variables[name] = self._variable(parse_expression(option.expression))
            elif option is not None:
                self._variables[name] = np.full(self._table.n_rows, np.nan)
                self._variables[name][self._rows] = recover()
        return {
            "terms": self._terms(parse_formula(design.formula.text).right),
            "columns": self._columns,
            "variables": self._variables,
            "numeric": tuple(self._numeric),
            "contrasts": self._contrasts(),
            "family": counterpart(design.family).name,
            "link": design.family.link.name,
            "is_mixed": bool(design.random),
        }

    def _given_weights(self) -> Floats | None:
        design = self._design
        if design.trials is None or not design.formula.has_trials:
            return design.weights if design.trials is None else design.trials
        parts = response_variables(design.formula, design.family)
        counts = sum(self._fitted.numbers_by_row(part.expression).values for part in parts)
        return np.asarray(design.trials / np.maximum(counts, 1))

    def _given_offset(self) -> Floats:
        offsets = self._design.formula.offsets
        written = sum(self._fitted.numbers_by_row(v.expression).values for v in offsets)
        assert self._design.offset is not None
        return self._design.offset - written

    def _contrasts(self) -> dict[str, Any]:
        coding = self._design.coding
        matrices = [coding.fixed, *(block.matrix for block in coding.random)]
        found: dict[str, Any] = {}
        for part in (part for matrix in matrices for term in matrix.terms for part in term):
            if isinstance(part.coding, FactorCoding):
                chosen, alias = part.coding.contrast, self._aliases[part.variable]
                found[alias] = chosen if isinstance(chosen, str) else [*np.array(chosen.rows)]
        return found

    def _terms(self, node: Node) -> Tree:
        match node:
            case Number():
                return node.value
            case Parenthesis():
                return _call("(", self._terms(node.inner))
            case Unary(operator="+" | "-"):
                return _call(node.operator, self._terms(node.operand))
            case Name(name="."):
                return _call("(", self._dot())
            case Chain(operators=("^",), operands=(base, Number(value=1))):
                return self._terms(base)
            case Chain(operators=("||",)):
                return self._structure("diag", node, False)
            case Chain() if node.operators[0] in _TERM_OPERATORS:
                return _as_nested_calls(node, self._terms)
            case Call(function="offset"):
                self._numeric.append(alias := self._alias(node))
                return _call("offset", alias)
            case Call() if node.function in _STRUCTURES:
                options = [deparse(argument.value) for argument in node.arguments[1:]]
                hom = options[0].startswith("T") if options else node.function == "ar1"
                return self._structure(node.function, node.arguments[0].value, hom)
        return self._alias(node)

    def _structure(self, name: str, node: Node, hom: bool) -> Tree:
        bar = without_parentheses(node)
        assert isinstance(bar, Chain)
        return _call(name, _call("|", *map(self._terms, bar.operands))) | {"hom": hom}

    def _dot(self) -> Tree:
        formula = self._design.formula
        in_response = names_in(formula.response.expression)
        mentioned = {v.column: v.expression for v in formula.fixed.mentioned}
        order = [name for name in self._table.names if name in mentioned]
        aliases: list[Tree] = [
            self._alias(mentioned[name]) for name in order if name not in in_response
        ]
        return reduce(lambda left, right: _call("+", left, right), aliases) if aliases else 1.0

    def _alias(self, node: Node) -> str:
        name = deparse(node)
        if name not in self._aliases:
            self._aliases[name] = alias = f"v{len(self._aliases) + 1}"
            self._variables[alias] = self._variable(node)
        return self._aliases[name]

    def _variable(self, node: Node) -> Tree:
        learned = self._design.coding.learned
        calls = (part for part in walk(node) if isinstance(part, Call))
        if self._lacks_rows and any(_depends_on_all_rows(call, learned) for call in calls):
            self.precomputed.append(deparse(node))
            return self._send(self._fitted.by_row(node))
        if self._needs_declarations(node):
            value = Evaluator(self._table, self._design.coding.columns, learned).by_row(node)
            return self._send(
                uncoded(value) if isinstance(node, Name) and isinstance(value, Factor) else value
            )
        return self._expression(node)

    def _needs_declarations(self, node: Node) -> bool:
        """R is sent neither a file's codes nor times, so what uses them is computed here."""
        design, learned = self._design, self._design.coding.learned
        calls = [part for part in walk(node) if isinstance(part, Call)]
        if any(call.function == "cbind" for call in calls):
            return False
        if any(c.function == "as.Date" or f"unit of {deparse(c)}" in learned for c in calls):
            return True
        is_response = node == design.formula.response.expression
        is_factor = design.trials is not None if is_response else deparse(node) in self._aliases
        levels = (learned.get(deparse(part)) for part in walk(node) if isinstance(part, Name))
        is_coded = any(isinstance(own, Levels) and own.codes for own in levels)
        return is_coded and not (isinstance(node, Name) and is_factor)

    def _expression(self, node: Node) -> Tree:
        match node:
            case Name() if node.name in self._design.coding.columns:
                if node.name not in self._positions:
                    self._positions[node.name] = self._send(self._raw.by_row(node))["column"]
                return {"column": self._positions[node.name]}
            case Name(name=word) | Keyword(word=word):
                return _CONSTANTS[word]
            case Number() | String():
                return node.value
            case Parenthesis():
                return self._expression(node.inner)
            case Unary():
                return _call(node.operator, self._expression(node.operand))
            case Chain():
                return _as_nested_calls(node, self._expression)
            case Call():
                is_unnamed = node.function in ("c", "cbind")
                names = tuple("" if is_unnamed else a.name or "" for a in node.arguments)
                values = (self._expression(argument.value) for argument in node.arguments)
                return _call(_IN_R.get(node.function, node.function), *values) | {"names": names}

    def _send(self, value: Value) -> Tree:
        if isinstance(value, Matrix):
            return _call("cbind", *value.values.T)
        self._columns.append(_as_column(value))
        return {"column": len(self._columns)}


_CONSTANTS = {
    **{"TRUE": True, "T": True, "FALSE": False, "F": False, "pi": np.pi},
    **{"NA": np.array([np.nan]).view(Logicals), "NaN": np.nan, "Inf": np.inf},
}


def _depends_on_all_rows(call: Call, learned: Collection[str]) -> bool:
    return deparse(call) in learned or call.function in ("as.numeric", "as.double", "as.integer")


def _call(function: str, *arguments: Tree) -> dict[str, Any]:
    return {"call": function, "arguments": list(arguments)}


def _as_nested_calls(chain: Chain, translate: Callable[[Node], Tree]) -> Tree:
    tree = translate(chain.operands[0])
    for operator, operand in chain.steps:
        tree = _call(operator, tree, translate(operand))
    return tree


def _as_column(value: Numbers | Factor) -> Any:
    if isinstance(value, Numbers):
        # Ids too long for a float go as labels. Dates, which have a remark, go as days.
        if value.labels is None or value.remark:
            return value.values.view(Logicals) if value.logical else value.values
        value = value.labels
    codes = np.where(value.missing(), np.nan, value.codes + 1)
    kinds = {"is_text": value.is_text, "ordered": value.ordered}
    return {"codes": codes, "levels": value.levels, **kinds}
