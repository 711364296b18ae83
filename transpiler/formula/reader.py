"""Formula text to its IR."""

from collections.abc import Iterable
from dataclasses import replace

from lmer2stan.grammar import (
    Argument,
    Call,
    Chain,
    FormulaError,
    Name,
    Node,
    Number,
    names_in,
    parse_formula,
    walk,
    without_parentheses,
)

from .algebra import expand
from .bars import read_random_terms
from .ir import Formula, RandomTerm, Variable
from .vocabulary import SIGNATURES, check_expression, is_bar

MAX_RANDOM_TERMS = 100
_RESPONSE_TERMS = {
    "trials": 'For k | trials(n), write cbind(k, n - k) with family="binomial".',
    "rate": "For rate(t) in a Poisson model, add offset(log(t)) on the right.",
    "weights": "weights() counts a row several times, and so does the weights option for counts "
    "and categories. For a continuous response that option is a precision, so repeat the rows.",
}


def read_formula(text: str, columns: Iterable[str] | None = None) -> Formula:
    """Read a formula. `columns` are the data's, and only say what `.` stands for."""
    syntax = parse_formula(text)
    response = _read_response(syntax.left)
    _refuse_bare_bar(syntax.right)
    in_response = names_in(syntax.left)
    dot = None if columns is None else [name for name in columns if name not in in_response]
    right = expand(syntax.right, dot)
    for variable in right.terms.variables:
        if variable == response:
            raise FormulaError("The response cannot predict itself.", variable.expression.span)

    random: list[RandomTerm] = []
    for bar in right.bars:
        random += read_random_terms(bar)
        if len(random) > MAX_RANDOM_TERMS:
            reason = f"There are more than {MAX_RANDOM_TERMS} random terms, which is the limit."
            raise FormulaError(reason, bar.span)
    offsets = tuple(Variable.of(call) for call in right.offsets)
    return _with_plain_groups(Formula(text, response, right.terms, offsets, tuple(random)))


def _read_response(left: Node) -> Variable:
    _refuse_response_terms(without_parentheses(left))
    inner = without_parentheses(left)
    if isinstance(inner, Call) and inner.function == "cbind":
        left = inner
        if len(inner.arguments) != 2:
            raise FormulaError("cbind() takes the successes and the failures.", left.span)
    if not names_in(left):
        raise FormulaError("The response must come from a column of the data.", left.span)
    check_expression(left, outermost="cbind")
    return Variable.of(left)


def _refuse_response_terms(left: Node) -> None:
    if not (isinstance(left, Chain) and is_bar(left)):
        return
    calls = [node for node in walk(left.operands[1]) if isinstance(node, Call)]
    names = [call.function.removeprefix("resp_") for call in calls]
    foreign = [name for name in names if name not in SIGNATURES or name == "trunc"]
    # Advice on one term would be wrong if it made the user leave another out.
    if unmatched := [name for name in foreign if name not in _RESPONSE_TERMS]:
        advice = f"{unmatched[0]}() is not available, and no option gives the same model."
    elif foreign:
        advice = " ".join(_RESPONSE_TERMS[name] for name in foreign)
    elif isinstance(left.operands[1], Call | Chain):
        advice = "A logical 'or' goes inside I()."
    else:
        return
    raise FormulaError(f"A bar in the response is brms syntax. {advice}", left.span)


def _refuse_bare_bar(right: Node) -> None:
    """`y ~ 1 | g` has one reading, but in `y ~ x + 1 | g` the x may or may not be fixed."""
    if isinstance(right, Chain) and is_bar(right) and not isinstance(right.operands[0], Number):
        raise FormulaError(
            "Put the random term in parentheses, as in y ~ x + (1 | group). Without them the bar "
            "takes in the whole right side.",
            right.span,
        )


def _with_plain_groups(formula: Formula) -> Formula:
    """Call the group of `(1 | factor(g))` g. lme4 keeps the call only if g also stands alone."""
    alone = {variable.column for variable in formula.predictors}

    def plain(variable: Variable) -> Variable:
        match variable.expression:
            case Call("factor" | "as.factor", (Argument(None, Name(name) as column),)):
                return variable if name in alone else Variable.of(column)
        return variable

    random = (replace(term, grouping=tuple(map(plain, term.grouping))) for term in formula.random)
    return replace(formula, random=tuple(random))
