"""The letters of an equation, and sums of coefficients times predictors."""

from collections.abc import Sequence
from dataclasses import replace

from lmer2stan.grammar import Chain, Name, Unary, parse_expression

from ..notation import Grid, Math, Script, Text, joined
from .composition import Regressor
from .hierarchy import Coefficient, Level

_LETTERS = "jklmqrs"
_TERMS_A_LINE = 4


def index(level: Level, is_count: bool = False) -> Math:
    letters = _LETTERS.upper() if is_count else _LETTERS
    lap, place = divmod(level.number, len(letters))
    return Script(letters[place], str(lap + 1)) if lap else letters[place]


def symbol(coefficient: Coefficient, indices: Sequence[Math] = ()) -> Script:
    below = joined(indices, ",")
    if coefficient.host is not None:
        return Script("γ", (str(coefficient.number), *below), symbol(coefficient.host))
    if coefficient.column:
        return Script("β", (str(coefficient.number), *below), coefficient.mark)
    return Script("α", below, coefficient.mark)


def at_level(coefficient: Coefficient, level: Level) -> Script:
    return symbol(coefficient, [index(level)])


def fixed_symbol(coefficient: Coefficient) -> Math:
    """The parameter that the summary reports for this column."""
    if not coefficient.levels:
        return symbol(coefficient)
    if coefficient.levels[-1] in coefficient.guests:
        return Script("γ", "0", symbol(coefficient))
    return Script("μ", at_level(coefficient, coefficient.levels[-1]))


def product(coefficient: Coefficient, unit: Math) -> Math:
    """The coefficient, looked up for the row or the level `unit`, times its predictors."""
    looked_up = symbol(coefficient, [(index(x), "[", unit, "]") for x in coefficient.levels])
    if not coefficient.predictors:
        return looked_up
    return looked_up, "(", joined(map(_predictor, coefficient.predictors), "×"), ")"


def mean_at(coefficient: Coefficient, level: Level) -> Math:
    """The fixed effect stands once, at the coarsest level; the finer ones are deviations."""
    has_constant = coefficient.position is not None and level == coefficient.levels[-1]
    guests = [product(guest, index(level)) for guest in coefficient.guests.get(level, ())]
    return total([fixed_symbol(coefficient), *guests] if has_constant else guests)


def total(terms: Sequence[Math]) -> Math:
    return folded(terms, "+") if terms else "0"


def folded(items: Sequence[Math], separator: Math) -> Math:
    """Joined, and broken into lines if they are many."""
    starts = range(0, len(items), _TERMS_A_LINE)
    lines = [joined(items[start : start + _TERMS_A_LINE], separator) for start in starts]
    if len(lines) == 1:
        return lines[0]
    return Grid((*(((line, separator),) for line in lines[:-1]), (lines[-1],)), is_matrix=False)


def squared(node: Script) -> Script:
    return replace(node, above="2")


def _predictor(predictor: Regressor) -> Math:
    return named(predictor.variable, Text(predictor.suffix) if predictor.suffix else ())


def named(variable: str, below: Math = ()) -> Math:
    """A column without its backticks; arithmetic in parentheses, if a subscript follows."""
    node = parse_expression(variable)
    text = node.name if isinstance(node, Name) else variable
    return Script(Text(f"({text})" if below and isinstance(node, Chain | Unary) else text), below)
