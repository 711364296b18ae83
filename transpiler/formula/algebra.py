"""R's term algebra: `a * b - a` to the list of terms that terms() gives, in the same order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from lmer2stan.grammar import (
    Call,
    Chain,
    FormulaError,
    Name,
    Node,
    Number,
    Parenthesis,
    Unary,
    deparse,
    without_parentheses,
)

from .ir import Term, Terms, Variable
from .vocabulary import check_expression, is_bar, is_random_term

MAX_TERMS = 2_000
# Products can repeat a few terms very many times, so the work has a limit of its own.
_MAX_PRODUCTS = 1_000_000

# A term is a set of variables: bit i stands for the i-th variable to appear.
_Sets = list[int]


@dataclass(frozen=True)
class Expansion:
    terms: Terms
    offsets: tuple[Call, ...]
    bars: tuple[Node, ...]


def expand(
    node: Node, columns: Sequence[str] | None, dot: Sequence[str] | None = None
) -> Expansion:
    """Expand a sum of terms, setting its offsets and random terms aside.

    `columns` are all the data's, if known.
    `dot` holds the columns that `.` stands for; without it `.` is a variable like any other.
    """
    expander = _Expander(dot)
    sets = sorted(expander.expand(node, added=True, negated=False), key=int.bit_count)
    variables = tuple(expander.positions)
    terms = Terms(expander.intercept, tuple(_with_margins(sets, variables)), variables)
    terms = _with_reserved_intercept(terms, columns)
    return Expansion(terms, tuple(dict.fromkeys(expander.offsets)), tuple(expander.bars))


def _with_reserved_intercept(terms: Terms, columns: Sequence[str] | None) -> Terms:
    """Read brms's `0 + Intercept`, unless the data have a column of that name."""
    for word in terms.variables:
        if word.column not in ("Intercept", "intercept") or word.column in (columns or ()):
            continue
        # A variable by that name is only brms's word if it takes the place of the intercept.
        if terms.intercept or [t.variables for t in terms.terms if word in t.variables] != [
            (word,)
        ]:
            continue
        return replace(
            terms,
            intercept=True,
            terms=tuple(term for term in terms.terms if word not in term.variables),
            mentioned=tuple(variable for variable in terms.mentioned if variable != word),
            is_centred=False,
        )
    return terms


def _members(term: int) -> Iterable[int]:
    while term:
        lowest = term & -term
        yield lowest.bit_length() - 1
        term ^= lowest


def _with_margins(sets: _Sets, variables: tuple[Variable, ...]) -> Iterable[Term]:
    # R counts a margin as present when any earlier term contains it, not only one equal to it.
    # These masks have a bit per term: the earlier terms that hold a variable, or lack some.
    holders = [0] * len(variables)
    for position, term in enumerate(sets):
        members = list(_members(term))
        lacking_one = lacking_more = 0
        for i in members:
            lacking_more |= lacking_one & ~holders[i]
            lacking_one |= ~holders[i]
        near = ((1 << position) - 1) & ~lacking_more
        has_margin = [
            len(members) == 1 or bool(near & ~(lacking_one & holders[i])) for i in members
        ]
        yield Term(tuple(variables[i] for i in members), tuple(has_margin))
        for i in members:
            holders[i] |= 1 << position


class _Expander:
    def __init__(self, dot: Sequence[str] | None) -> None:
        self.dot = dot
        self.positions: dict[Variable, int] = {}
        self.intercept = True
        self.offsets: list[Call] = []
        self.bars: list[Node] = []
        self.products = 0

    def expand(self, node: Node, *, added: bool, negated: bool) -> _Sets:
        """`added`: only plus signs lead here. `negated`: an odd number of minus signs does."""
        if is_random_term(node):
            _require_added(node, added, "A random term")
            self.bars.append(node)
            return []
        match node:
            case Call(function="offset"):
                _require_added(node, added, "An offset")
                check_expression(node, outermost="offset")
                self.offsets.append(node)
                return []
            case Number(value=0 | 1):
                self.intercept = bool(node.value) != negated
                return []
            case Name(name=".") if self.dot is not None:
                columns = [self._variable(Name(name, span=node.span)) for name in self.dot]
                return _distinct(columns, node)
            case Name() | Call():
                check_expression(node)
                return [self._variable(node)]
            case Parenthesis(inner=inner) | Unary(operator="+", operand=inner):
                return self.expand(inner, added=added, negated=negated)
            case Unary(operator="-"):
                self.expand(node.operand, added=False, negated=not negated)
                return []
            case Chain(operators=("+" | "-", *_)):
                return self._sum(node, added, negated)
            case Chain(operators=("^",)):
                return self._power(node, negated)
            case Chain() if set(node.operators) <= {"*", "/", ":", "%in%"}:
                return self._product(node, negated)
            case Chain() | Unary() if not is_bar(node):
                return self._computed(node)
        raise FormulaError(
            "This is not a term. Only 0 and 1 stand alone, for the intercept; arithmetic goes "
            "inside I(), and a column with an unusual name inside `backticks`.",
            node.span,
        )

    def _variable(self, node: Node) -> int:
        return 1 << self.positions.setdefault(Variable.of(node), len(self.positions))

    def _computed(self, node: Chain | Unary) -> _Sets:
        """R takes `!flag` or `(x > 0)` for one variable, as if it stood inside I()."""
        check_expression(node)
        return [self._variable(node)]

    def _sum(self, node: Chain, added: bool, negated: bool) -> _Sets:
        sets: dict[int, None] = {}
        for operator, operand in [("+", node.operands[0]), *node.steps]:
            if operator == "+":
                sets.update(dict.fromkeys(self.expand(operand, added=added, negated=negated)))
            else:
                for term in self.expand(operand, added=False, negated=not negated):
                    sets.pop(term, None)
            if len(sets) > MAX_TERMS:
                raise _too_many_terms(node)
        return list(sets)

    def _product(self, node: Chain, negated: bool) -> _Sets:
        left = self._operand(node.operands[0], negated)
        for operator, operand in node.steps:
            right = self._operand(operand, negated)
            match operator:
                case ":":
                    left = self._interact(left, right, node)
                case "*":
                    left = _distinct(left + right + self._interact(left, right, node), node)
                case "/":
                    left = _distinct(left + self._interact([reduce(or_, left)], right, node), node)
                case _:
                    left = self._interact(left, [reduce(or_, right)], node)
        return left

    def _power(self, node: Chain, negated: bool) -> _Sets:
        base = self._operand(node.operands[0], negated)
        order = without_parentheses(node.operands[1])
        if not (isinstance(order, Number) and order.value >= 1 and order.value.is_integer()):
            raise FormulaError(
                "Outside I(), ^ gives the highest order of interaction, a whole number from 1. "
                f"For a power, write I({deparse(node)}).",
                order.span,
            )
        sets = base
        for _ in range(int(order.value) - 1):
            previous, sets = sets, self._interact(base, sets, node)
            if sets == previous:
                break
        return sets

    def _operand(self, node: Node, negated: bool) -> _Sets:
        sets = self.expand(node, added=False, negated=negated)
        if not sets:
            # R silently loses the other side: y ~ 1/x and y ~ 1 * x have no x.
            raise FormulaError(
                "There is no variable here to cross or nest. Arithmetic goes inside I().", node.span
            )
        return sets

    def _interact(self, left: _Sets, right: _Sets, node: Node) -> _Sets:
        sets: dict[int, None] = {}
        for outer in left:
            sets.update({outer | inner: None for inner in right})
            self.products += len(right)
            if len(sets) > MAX_TERMS or self.products > _MAX_PRODUCTS:
                raise _too_many_terms(node)
        return list(sets)


def _distinct(sets: _Sets, node: Node) -> _Sets:
    sets = list(dict.fromkeys(sets))
    if len(sets) > MAX_TERMS:
        raise _too_many_terms(node)
    return sets


def _too_many_terms(node: Node) -> FormulaError:
    return FormulaError(f"This expands to too many terms; the limit is {MAX_TERMS:,}.", node.span)


def _require_added(node: Node, added: bool, what: str) -> None:
    if not added:
        raise FormulaError(
            f"{what} can only be added with +. It cannot be subtracted, crossed or nested.",
            node.span,
        )
