"""The standardised form: the sweep is a change of variables, and the likelihood is the true one."""

from ..plan import Block
from ..stan.tree import (
    REAL,
    AddToTarget,
    Assign,
    Expr,
    Global,
    Scope,
    Source,
    Statement,
    Step,
    call,
    let,
    total,
    typed,
)
from .context import Context
from .covariance import Covariance
from .crossed import coefficients_given_effects, substitute_crossed
from .likelihood import lower_likelihood
from .parameters import Parts
from .passes import log_jacobian, report_coefficients, sweep_up, up_to_coefficients
from .root import Root
from .rotated import lower_rotated
from .sweep import block_type, swept


def lower_standardised(
    context: Context, covariances: list[Covariance]
) -> tuple[Parts, list[Statement]]:
    root, plan = Root(context), context.plan
    sampled = [c for c in covariances if c.term not in plan.integrated_terms]
    z: dict[str, Expr] = {b.stem: _standard_parameter(b) for c in plan.chains for b in c.blocks}
    transformed: list[Statement] = []
    body: list[Statement] = []
    for term in (covariance.term for covariance in sampled):
        let(transformed, context.effects_type(term, context.n_levels(term)), term.output("b"))
    if plan.root == "following":
        done = sweep_up(context, sampled, body, None)
        standard, jacobians = substitute_crossed(context, done, body, z)
        steps: list[Statement] = []
        names = report_coefficients(root, coefficients_given_effects(context), transformed, steps)
        body.append(Step("Fixed effects, given the group effects", tuple(steps)))
    else:
        given = let(body, typed("vector", swept(context, 1)), "given")
        done, jacobians, names = up_to_coefficients(context, sampled, transformed, body, given)
        standard = [v for sweep in done.sweeps for v in sweep.substitute(body, given, z)]
    densities = log_jacobian(transformed, body, [-half for half in done.log_dets] + jacobians)
    if standard:
        squares = done.setting.per_variance(total([call("dot_self", v) for v in standard]))
        densities.insert(0, let(transformed, REAL, "effects_lp"))
        body.append(
            Step("The standard effects' normal prior", (Assign(densities[0], -0.5 * squares),))
        )
    transformed.append(Scope(tuple(body)))
    beta, thresholds = names.get("beta"), names.get("thresholds")
    priors = root.priors(beta, thresholds) + ([AddToTarget(total(densities))] if densities else [])
    parts = Parts(tuple(transformed), tuple(priors))
    if plan.rows == "rotated":
        drawn, likelihood = lower_rotated(context, covariances, beta)
        return parts + drawn, likelihood
    return parts, [lower_likelihood(context, beta, thresholds)]


def _standard_parameter(block: Block) -> Global:
    comment = f"standardised effects of {block.group}"
    return Global(
        f"z_{block.stem}", "parameters", block_type(block), comment, Source("z", block.stem)
    )
