"""The comment at the top of a program: the model, its priors, and how the program computes it."""

from collections.abc import Iterator
from dataclasses import replace

from ..families import IDENTITY
from ..model import CENSORED, TRUNCATED, GroupEffects, Model, Parameter, Predictor, ResponseTerm
from ..stan.printer import print_expression
from ..stan.tree import Binary, Call, Expr, Global, Index, Operand, lift
from .context import Context

_FORMS = {
    "direct": "This is the direct form: the textbook non-centred program.",
    "integrated": (
        "This is the integrated form. The effects are normal, so they are integrated out exactly "
        "and drawn afterwards."
    ),
    "standardised": (
        "This is the standardised form. It samples z, which a normal approximation turns into the "
        "effects. That is only a change of variables, so the posterior is exact."
    ),
}


def heading(context: Context) -> tuple[str, ...]:
    model = context.model
    family = f"{model.family.name} family and the {model.family.link} link"
    legend = [("beta", model.outline.columns), *((t.output("b"), t.columns) for t in model.terms)]
    paragraphs = [
        [
            " ".join(model.outline.formula.text.split()),
            f"lmer2stan wrote this program for the {family}.",
            *(["It leaves the likelihood out."] if model.prior_only else []),
        ],
        ["The model is:", *(f"  {line}" for line in _model_lines(model))],
        ["The priors are:", *(f"  {line}" for line in _prior_lines(model))],
        [f"{name} holds {', '.join(columns)}." for name, columns in legend if columns],
        list(_method_lines(context)),
    ]
    return tuple(line for lines in paragraphs if lines for line in ("", *lines))[1:]


def _model_lines(model: Model) -> Iterator[str]:
    terms = model.likelihood.terms
    yield f"{model.family.definition}, where y is {model.outline.formula.response_name}"
    if ResponseTerm.PRECISIONS in terms:
        yield "Each row's weight divides its variance."
    if ResponseTerm.FREQUENCIES in terms:
        yield "Each row counts as often as its weight says."
    if ResponseTerm.STANDARD_ERRORS in terms:
        is_alone = model.outline.formula.additions.replaces_sigma
        yield f"In place of sigma, each row has {'se' if is_alone else 'sqrt(sigma^2 + se^2)'}."
    if not terms.isdisjoint(CENSORED):
        yield "Of a censored row's y, only a range is known."
    if not terms.isdisjoint(TRUNCATED):
        yield "A truncated row's y is conditional on lying within its bounds."
    for predictor in model.predictors:
        yield _predictor_line(model, predictor)
    for term in model.terms:
        b, sd, cor = term.output("b"), term.output("sd"), term.output("cor")
        law = f"normal(0, {sd})"
        if term.cors:
            law = f"multi_normal(0, sds = {sd}, correlation = {cor})"
            law += "" if term.has_correlation_matrix else f", {term.correlation.description}"
        yield f"{b}[{term.source.group}] ~ {law}"


def _predictor_line(model: Model, predictor: Predictor) -> str:
    def effects(term: GroupEffects) -> str:
        at_level = f"{term.output('b')}[{term.source.group}]"
        if len(set(term.feeds)) > 1:
            own = [k for k, name in enumerate(term.feeds, 1) if name == predictor.name]
            span = f"{own[0]}:{own[-1]}"
            return f"Z_{term.stem}[:, {span}] * {at_level[:-1]}, {span}]"
        return at_level if term.source.intercept_only else f"Z_{term.stem} * {at_level}"

    own = f"{predictor.columns.start + 1}:{predictor.columns.stop}"
    fixed = "X * beta" if len(model.predictors) == 1 else f"X[:, {own}] * beta[{own}]"
    addends = [fixed] if predictor.coefficients else []
    addends += ["offsets"] if predictor.has_offset else []
    addends += [effects(term) for term in model.terms if predictor.name in term.feeds]
    name, total = predictor.name, " + ".join(addends) or "0"
    if model.thresholds and predictor is model.predictors[0]:
        name, total = f"{name}[c]", f"thresholds[c] - ({total})"
    return f"{name if predictor.link is IDENTITY else f'{predictor.link}({name})'} = {total}"


def _prior_lines(model: Model) -> Iterator[str]:
    classes = [("thresholds", model.thresholds, ""), ("beta", model.coefficients, "")]
    for term in model.terms:
        where = ", on orthogonalised columns" if term.is_orthogonalised else ""
        classes += [(term.output("sd"), term.sds, where), (term.output("cor"), term.cors, where)]
    classes += [(parameter.name, (parameter,), "") for parameter in model.auxiliary]
    for name, parameters, where in classes:
        by_prior: dict[str, list[Parameter]] = {}
        for parameter in parameters:
            text = parameter.prior.whole.describe(_spelled) + parameter.scope
            by_prior.setdefault(text, []).append(parameter)
        for prior, same in by_prior.items():
            names = name if len(by_prior) == 1 else ", ".join(p.name for p in same)
            yield f"{names} ~ {prior}{where}"


def _spelled(argument: Operand) -> str:
    return print_expression(_expanded(lift(argument)))


def _expanded(value: Expr) -> Expr:
    """With each statistic's definition in place of its name."""
    match value:
        case Global(value=Expr() as definition):
            return _expanded(definition)
        case Binary(_, left, right):
            return replace(value, left=_expanded(left), right=_expanded(right))
        case Index(container):
            return replace(value, container=_expanded(container))
        case Call(_, arguments):
            return replace(value, arguments=tuple(map(_expanded, arguments)))
    return value


def _method_lines(context: Context) -> Iterator[str]:
    plan, is_normal = context.plan, context.model.likelihood.is_linear_normal
    yield _FORMS[plan.form]
    if plan.form == "standardised" and plan.integrated_terms:
        yield f"The effects of {plan.largest_block.group} are integrated out, and drawn afterwards."
    if plan.nests:
        response = "the response" if is_normal else "a working response"
        yield ""
        yield "To eliminate effects, the program reads weighted sums in place of rows. In those:"
        yield f"  X has orthogonal columns, and y is {response} less a rough fit."
        yield "  A QR decomposition in each level gives Z = QR."
        yield "  A level's effects are b = Lambda * v, with standard effects v ~ normal(0, 1)."
        yield f"  U is R * Lambda{' / sigma' if is_normal else ''}."
    if any(not nest.by_matrix and block.width > 1 for nest in plan.nests for block in nest.blocks):
        yield "  A name such as M22 stands for that entry of a matrix, in all levels at once."
