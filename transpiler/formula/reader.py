"""Formula text to its IR."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lmer2stan.grammar import (
    Argument,
    Call,
    Chain,
    FormulaError,
    Name,
    Node,
    Number,
    Span,
    names_in,
)

from .additions import read_left
from .algebra import expand
from .bars import is_brms_bar, read_random_terms
from .ir import MEAN, Additions, Formula, Submodel, Variable
from .statements import read_statements
from .vocabulary import is_bar


def read_formula(
    text: str, columns: Iterable[str] | None = None, means: Sequence[str] = (MEAN,)
) -> Formula:
    """Read a formula. `columns` are the data's, and say what `.` and `Intercept` stand for.

    Each predictor in `means` gets the response's formula, unless it has one of its own.
    """
    statements = read_statements(text)
    left = statements.formulas[MEAN].formula.left
    response, additions = read_left(left)
    on_the_left = names_in(left)
    names = None if columns is None else list(columns)
    dot = None if names is None else [name for name in names if name not in on_the_left]
    parts, bars = [], []
    formulas = dict.fromkeys(means, statements.formulas[MEAN])
    formulas |= {name: own for name, own in statements.formulas.items() if name != MEAN}
    for parameter, statement in formulas.items():
        _refuse_bare_bar(statement.formula.right)
        right = expand(statement.formula.right, names, dot)
        for variable in right.terms.variables:
            if variable == response:
                raise FormulaError("The response cannot predict itself.", variable.expression.span)
        fixed = right.terms if statement.is_centred else replace(right.terms, is_centred=False)
        parts.append(Submodel(parameter, fixed, tuple(map(Variable.of, right.offsets))))
        bars += [(parameter, bar) for bar in right.bars]
    random = read_random_terms(bars, names)
    all_terms = [parts[0].fixed, *(terms for term in random for _, terms in term.parts)]
    is_lme4 = (
        not statements.has_calls
        and additions == Additions()
        and all(terms.is_centred for terms in all_terms)
        and not any(is_brms_bar(bar) for _, bar in bars)
    )
    formula = Formula(
        text=text,
        response=response,
        fixed=parts[0].fixed,
        offsets=parts[0].offsets,
        random=random,
        additions=additions,
        submodels=tuple(parts[1:]),
        constants=tuple(statements.constants.items()),
        family=statements.family,
        mean_name=means[0],
        is_lme4=is_lme4,
    )
    if not is_lme4:
        _refuse_repeated_terms(formula)
    return _with_plain_groups(formula)


def _refuse_repeated_terms(formula: Formula) -> None:
    terms = Counter((term.parts, frozenset(term.grouping)) for term in formula.random)
    for term in formula.random:
        if terms[term.parts, frozenset(term.grouping)] > 1:
            raise FormulaError(
                f"{term.label} comes twice, which is one term to brms and two to lme4 and glmmTMB. "
                "Keep one of them.",
                Span(formula.text, 0, len(formula.text)),
            )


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
