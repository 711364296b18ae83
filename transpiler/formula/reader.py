"""Formula text to its IR."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lmer2stan.grammar import Argument, Call, Chain, FormulaError, Name, Node, Number, names_in

from .additions import read_left
from .algebra import expand
from .bars import read_random_terms
from .ir import MEAN, Formula, Submodel, Variable
from .statements import read_statements
from .vocabulary import is_bar


def read_formula(
    text: str, columns: Iterable[str] | None = None, means: Sequence[str] = (MEAN,)
) -> Formula:
    """Read a formula. `columns` are the data's, and only say what `.` stands for.

    Each predictor in `means` gets the response's formula, unless it has one of its own.
    """
    statements = read_statements(text)
    left = statements.formulas[MEAN].formula.left
    response, additions = read_left(left)
    on_the_left = names_in(left)
    dot = None if columns is None else [name for name in columns if name not in on_the_left]
    parts, bars = [], []
    formulas = dict.fromkeys(means, statements.formulas[MEAN])
    formulas |= {name: own for name, own in statements.formulas.items() if name != MEAN}
    for parameter, statement in formulas.items():
        _refuse_bare_bar(statement.formula.right)
        right = expand(statement.formula.right, dot)
        for variable in right.terms.variables:
            if variable == response:
                raise FormulaError("The response cannot predict itself.", variable.expression.span)
        fixed = replace(right.terms, is_centred=statement.is_centred)
        parts.append(Submodel(parameter, fixed, tuple(map(Variable.of, right.offsets))))
        bars += [(parameter, bar) for bar in right.bars]
    formula = Formula(
        text=text,
        response=response,
        fixed=parts[0].fixed,
        offsets=parts[0].offsets,
        random=read_random_terms(bars),
        additions=additions,
        submodels=tuple(parts[1:]),
        constants=tuple(statements.constants.items()),
        family=statements.family,
        mean_name=means[0],
    )
    return _with_plain_groups(formula)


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
