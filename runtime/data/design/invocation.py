"""One call being evaluated: its arguments by type, and its memory of the fitted data."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from lmer2stan.grammar import Call, DataError, FormulaError, Keyword, Node, deparse, suggest
from lmer2stan.transpiler import match_arguments

from ...support.arrays import Floats
from .coding import Learned, Levels
from .labels import listed, row_name
from .values import Factor, Matrix, Numbers, Value, Vector, as_factor, uncoded

L = TypeVar("L", bound=Learned)


def require_vector(value: Value, node: Node) -> Vector:
    if isinstance(value, Matrix):
        raise FormulaError("This has several columns, so it can only be a predictor.", node.span)
    return value


def require_numbers(value: Value, node: Node) -> Numbers:
    vector = uncoded(require_vector(value, node))
    if isinstance(vector, Numbers):
        return vector
    reason = f"{deparse(node)} holds labels ({listed(vector.levels, 3)}) where numbers are needed."
    raise (
        DataError(vector.objection or reason) if vector.per_row else FormulaError(reason, node.span)
    )


def is_per_row(node: Node, *operands: Vector) -> bool:
    """Whether operands combine to a value per row. R would recycle the short ones; we refuse."""
    several = {(len(operand), operand.per_row) for operand in operands} - {(1, False)}
    if len(several) > 1:
        raise FormulaError(
            "The parts of this differ in length. To test against several values, use %in%.",
            node.span,
        )
    return any(operand.per_row for operand in operands)


def with_known_levels(name: str, factor: Factor, levels: tuple[str, ...]) -> Factor:
    known = factor.with_levels(levels)
    unseen = known.missing() & ~factor.missing()
    if unseen.any():
        row = int(unseen.argmax())
        label = factor.levels[factor.codes[row]]
        raise DataError(
            f"{name} is {label!r} in {row_name(row)}, a level that the model has not seen. "
            f"It knows {listed(levels)}.{suggest(label, levels)}"
        )
    return known


class Invocation:
    def __init__(
        self,
        call: Call,
        evaluate: Callable[[Node], Value],
        learned: dict[str, Learned],
        is_replay: bool,
    ) -> None:
        self.call = call
        self._is_replay = is_replay
        self._evaluate = evaluate
        self._learned = learned
        self._nodes, self._rest = match_arguments(call)

    def has(self, parameter: str) -> bool:
        return parameter in self._nodes and not _is_null(self._nodes[parameter])

    def node(self, parameter: str) -> Node:
        return self._nodes[parameter]

    def value(self, parameter: str) -> Value:
        return self._evaluate(self.node(parameter))

    def vector(self, parameter: str) -> Vector:
        return require_vector(self.value(parameter), self.node(parameter))

    def numbers(self, parameter: str) -> Numbers:
        return require_numbers(self.value(parameter), self.node(parameter))

    def rest(self) -> list[Vector]:
        return [require_vector(self._evaluate(node), node) for node in self._rest]

    def rest_as_numbers(self) -> list[Numbers]:
        return [require_numbers(self._evaluate(node), node) for node in self._rest]

    def column(self, parameter: str, evaluated: Value | None = None) -> Floats:
        """Numbers by row, none of them infinite."""
        value = self.value(parameter) if evaluated is None else evaluated
        numbers = require_numbers(value, self.node(parameter))
        if not numbers.per_row:
            raise self.refusal(parameter, "a column of the data")
        if (infinite := np.isinf(numbers.values)).any():
            where = row_name(infinite.argmax())
            raise DataError(f"{deparse(self.node(parameter))} is infinite in {where}.")
        return numbers.values

    def constants(self, parameter: str) -> Floats:
        numbers = self.numbers(parameter)
        if numbers.per_row or numbers.missing().any():
            raise self.refusal(parameter, "fixed numbers, such as c(1, 2)")
        return numbers.values

    def scalar(self, parameter: str) -> Numbers:
        numbers = self.numbers(parameter)
        if numbers.per_row or len(numbers) != 1 or not np.isfinite(numbers.values[0]):
            raise self.refusal(parameter, "a single value")
        return numbers

    def flag(self, parameter: str, default: bool = False) -> bool:
        return bool(self.scalar(parameter).values[0]) if self.has(parameter) else default

    def whole(self, parameter: str, default: int, least: int, most: int) -> int:
        value = float(self.scalar(parameter).values[0]) if self.has(parameter) else default
        if value % 1 or not least <= value <= most:
            raise self.refusal(parameter, f"a whole number from {least} to {most}")
        return int(value)

    def labels(self, parameter: str) -> list[str]:
        factor = as_factor(self.vector(parameter))
        if factor.per_row or factor.missing().any():
            raise self.refusal(parameter, 'fixed labels, such as c("a", "b")')
        return [factor.levels[code] for code in factor.codes]

    def remember(self, learn: Callable[[], L], part: str = "") -> L:
        """What this call learned from the fitted data. The first evaluation calls `learn`."""
        key = part + deparse(self.call)
        if key not in self._learned:
            self._learned[key] = learn()
        return cast(L, self._learned[key])

    def fitted_unit(self, unit: str | None) -> str | None:
        """The unit that this call met in the fitted data. New data may suggest another."""
        key = f"unit of {deparse(self.call)}"
        if unit and not self._is_replay:
            self._learned[key] = Levels((unit,))
        return known.labels[0] if isinstance(known := self._learned.get(key), Levels) else None

    def with_fitted_levels(self, parameter: str, factor: Factor) -> Factor:
        """Restore the fitted levels, for a function that depends on them or on their order."""
        levels = self.remember(lambda: Levels(factor.levels))
        return with_known_levels(deparse(self.node(parameter)), factor, levels.labels)

    def refusal(self, parameter: str, wanted: str) -> FormulaError:
        reason = f"In {self.call.function}(), {parameter} must be {wanted}."
        return FormulaError(reason, self._nodes.get(parameter, self.call).span)


def _is_null(node: Node) -> bool:
    return isinstance(node, Keyword) and node.word == "NULL"
