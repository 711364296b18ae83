"""Says in words what was compiled: the design, the priors, and the strategy for each block."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

from .driver import Compiled
from .model import GroupTerm, Model, Quantity
from .plan import Block, Chain, Plan

_WIDTH = 100
_STRUCTURES = {"free": "correlated", "cs": "compound symmetry", "ar1": "autoregressive"}
_ROWS = {
    "merged": "those with the same predictors and levels are summed into one count",
    "rotated": "rotated into one for each effect, with the same sum of squared residuals",
}
_ROOTS = {
    "integrated": "integrated out, because their prior is normal or flat, and drawn afterwards",
    "standardised": "sampled, with the location and scale that the elimination gives them",
    "following": "sampled around where the effects of the crossed factors put them",
    "whitened": "sampled, whitened by the pilot: carrying so many columns would cost more",
}


@dataclass(frozen=True)
class Findings:
    """What the runtime has seen in the data."""

    n_rows: int | None = None
    n_levels: Mapping[str, int] = field(default_factory=dict)  # by term stem
    # The scale of each default prior that depends on the data, by parameter or "fixed".
    scales: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def describe_priors(model: Model, findings: Findings) -> dict[str, str]:
    """Every prior in force, by parameter."""

    def number(key: str) -> str:
        return f"{findings.scales[key]:.4g}" if key in findings.scales else "a scale from the data"

    defaults = {"nu": "gamma(2, 0.1), above 1", "sigma": f"half-student_t(3, 0, {number('sigma')})"}
    is_scaled = model.family.name == "inverse_gaussian"
    defaults["shape"] = f"exponential(1) on sqrt({'mean response' if is_scaled else 1} / shape)"
    centre = "zero" if model.thresholds else "the intercept-only fit"
    given = ", given the others" if any(c.prior for c in model.coefficients) else ""
    joint = f"normal with sd {number('fixed')} around {centre}, on orthogonalised columns{given}"
    defaults |= {coefficient.name: joint for coefficient in model.coefficients}
    ordered = "ordered normal(link of the cumulative proportions, 2.5), predictors centred"
    defaults |= {threshold.name: ordered for threshold in model.thresholds}
    for term in model.terms:
        where = ", on orthogonalised columns" if term.is_orthogonalised else ""
        defaults |= {sd.name: f"half-student_t(3, 0, {number(sd.name)}){where}" for sd in term.sds}
        shape = "lkj(2)" if term.correlation == "free" else "beta(2, 2) over its range"
        defaults |= {cor.name: shape + where for cor in term.cors}
    return {
        q.name: f"{defaults[q.name]} (default)" if q.prior is None else _users_prior(q)
        for q in model.quantities
    }


def _users_prior(quantity: Quantity) -> str:
    assert quantity.prior is not None
    lower, upper = quantity.bounds
    if quantity.bounds == quantity.prior.support or quantity.prior.name == "lkj":
        return str(quantity.prior)
    limits = f"above {lower:.4g}" if upper is None else f"between {lower:.4g} and {upper:.4g}"
    return f"{quantity.prior}, {limits}"


def explain(compiled: Compiled, findings: Findings) -> str:
    model, plan = compiled.model, compiled.plan
    priors = groupby(describe_priors(model, findings).items(), key=lambda item: item[1])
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
    parts += ["weights"] * outline.has_weights + ["an offset"] * outline.has_offset
    parts += ["priors only"] * model.prior_only
    fixed = outline.formula.fixed.label if outline.columns is None else ", ".join(outline.columns)
    terms = [_term(term, findings) for term in model.terms]
    return [
        f"{outline.formula.response_name}: {', '.join(parts)}",
        f"fixed: {fixed or 'none'}",
        *terms,
    ]


def _term(term: GroupTerm, findings: Findings) -> str:
    is_scalar = term.source.intercept_only or (term.columns is not None and term.width == 1)
    kind = "scalar" if is_scalar else _STRUCTURES.get(term.correlation, "diagonal")
    if term.columns is None:
        return f"{term.source.label}: {kind}"
    levels = f"{findings.n_levels[term.stem]:,} levels"
    return f"{term.source.label}: {kind}, {levels} of {', '.join(term.columns)}"


def _strategies(model: Model, plan: Plan) -> list[str]:
    if plan.form == "direct":
        return ["Every effect is sampled, non-centred."]
    lines = [_block(chain, block) for chain in plan.chains for block in chain.blocks]
    lines += [f"fixed effects: {_ROOTS[plan.root]}"] * bool(model.coefficients)
    return [*lines, f"rows: {_ROWS[plan.rows]}"] if plan.rows in _ROWS else lines


def _block(chain: Chain, block: Block) -> str:
    action = "integrated out" if chain.treatment == "integrated" else "standardised"
    depth = chain.blocks.index(block)
    if depth + 1 < len(chain.blocks):
        action += f" jointly with {chain.blocks[depth + 1].group}, in which it is nested"
    size = f"{block.width} by {block.width} factor"
    if depth or not chain.shares_patterns:
        return f"{block.group}: {action}; a {size} per level, vectorised across the levels"
    if chain.treatment == "averaged":
        return (
            f"{block.group}: {action}; its levels are similar, so their average's {size} serves all"
        )
    if chain.n_patterns == 1:
        return f"{block.group}: {action}; its levels are alike, so one {size} serves all"
    return f"{block.group}: {action}; a {size} for each of {chain.n_patterns} patterns of levels"
