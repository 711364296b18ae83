"""Says in words what was compiled: the design, the priors, and the strategy for each block."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from .driver import Compiled
from .model import GroupEffects, Model, Parameter
from .plan import Block, NestPlan, Plan
from .stan.tree import Expr, Operand

_WIDTH = 100
_ROWS = {
    "merged": "those with the same predictors and levels are summed into one count",
    "rotated": "rotated into one for each effect, with the same sum of squared residuals",
}
_COEFFICIENTS = {
    "integrated": "integrated out, because their prior is normal or flat, and drawn afterwards",
    "standardised": "sampled, with the location and scale that the elimination gives them",
    "following": "sampled around where the effects of the crossed factors put them",
    "whitened": "sampled, whitened by the pilot: carrying so many columns would cost more",
}


@dataclass(frozen=True)
class Findings:
    """What the runtime has seen in the data."""

    priors: Mapping[str, str]
    n_rows: int | None = None
    n_levels: Mapping[str, int] = field(default_factory=dict)  # They go by term stem.
    notes: tuple[str, ...] = ()


def describe_priors(model: Model, evaluate: Callable[[Expr], float] | None) -> dict[str, str]:
    """Every prior in force, by parameter. With data, `evaluate` gives the defaults' numbers."""

    def show(argument: Operand) -> str:
        if not isinstance(argument, Expr):
            return repr(argument)
        return "a scale from the data" if evaluate is None else f"{evaluate(argument):.4g}"

    orthogonalised = {p.name for t in model.terms if t.is_orthogonalised for p in t.sds + t.cors}
    conditional = {
        coefficient.name
        for predictor in model.predictors
        if any(other.stated for other in predictor.coefficients)
        for coefficient in predictor.coefficients
    }

    def describe(parameter: Parameter) -> str:
        text = parameter.prior.describe(show) + parameter.scope
        if parameter.stated:
            return text
        if parameter.name in orthogonalised:
            text += ", on orthogonalised columns"
        if parameter.name in conditional:
            text += ", given the others"
        return f"{text} (default)"

    return {parameter.name: describe(parameter) for parameter in model.parameters}


def explain(compiled: Compiled, findings: Findings) -> str:
    model, plan = compiled.model, compiled.plan
    priors = groupby(findings.priors.items(), key=lambda item: item[1])
    sections = {
        "Design": _design(model, findings),
        "Priors": [f"{', '.join(name for name, _ in same)}: {prior}" for prior, same in priors],
        f"Form: {plan.form}, because {plan.reason}": _strategies(model, plan),
        "Notes": list(findings.notes),
    }
    lines = [" ".join(model.outline.formula.text.split())]
    for title, items in sections.items():
        if items:
            lines += ["", title, *(wrapped(item, "  ") for item in items)]
    return "\n".join(lines) + "\n"


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
    )


def _design(model: Model, findings: Findings) -> list[str]:
    outline = model.outline
    parts = [f"{model.family.name} family", f"{model.family.link} link"]
    parts += [] if findings.n_rows is None else [f"{findings.n_rows:,} rows"]
    parts += sorted(term.value for term in model.likelihood.terms)
    parts += ["an offset"] if outline.has_offset else []
    parts += ["priors only"] if model.prior_only else []
    fixed = outline.formula.fixed.label if outline.columns is None else ", ".join(outline.columns)
    terms = [_term(term, findings) for term in model.terms]
    return [
        f"{outline.formula.response_name}: {', '.join(parts)}",
        f"fixed: {fixed or 'none'}",
        *terms,
    ]


def _term(term: GroupEffects, findings: Findings) -> str:
    is_scalar = term.source.intercept_only or (term.columns is not None and term.width == 1)
    kind = "scalar" if is_scalar else term.correlation.description
    if term.columns is None:
        return f"{term.source.label}: {kind}"
    levels = f"{findings.n_levels[term.stem]:,} levels"
    return f"{term.source.label}: {kind}, {levels} of {', '.join(term.columns)}"


def _strategies(model: Model, plan: Plan) -> list[str]:
    if plan.form == "direct":
        return ["Every effect is sampled, non-centred."]
    lines = [_block(nest, block) for nest in plan.nests for block in nest.blocks]
    lines += [f"fixed effects: {_COEFFICIENTS[plan.coefficients]}"] if model.coefficients else []
    return [*lines, f"rows: {_ROWS[plan.rows]}"] if plan.rows in _ROWS else lines


def _block(nest: NestPlan, block: Block) -> str:
    action = "integrated out" if nest.treatment == "integrated" else "standardised"
    depth = nest.blocks.index(block)
    if depth + 1 < len(nest.blocks):
        action += f" jointly with {nest.blocks[depth + 1].group}, in which it is nested"
    size = f"{block.width} by {block.width} factor"
    if depth or not nest.shares_patterns:
        return f"{block.group}: {action}; a {size} per level, vectorised across the levels"
    if nest.treatment == "averaged":
        return (
            f"{block.group}: {action}; its levels are similar, so their average's {size} serves all"
        )
    if nest.n_patterns == 1:
        return f"{block.group}: {action}; its levels are alike, so one {size} serves all"
    return f"{block.group}: {action}; a {size} for each of {nest.n_patterns} patterns of levels"
