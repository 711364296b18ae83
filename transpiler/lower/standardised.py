"""The standardised form: the elimination is a change of variables for the true likelihood."""

import math

from ..plan import Block
from ..roles import Sampled
from ..stan.tree import (
    REAL,
    AddToTarget,
    Assign,
    Constant,
    Global,
    Scope,
    Statement,
    Step,
    call,
    let,
    lift,
    total,
)
from .coefficients import LINEAR_MAP, Coefficients
from .context import Context, Parts
from .covariance import Covariance
from .crossed import coefficients_given_effects, substitute_crossed
from .elimination import block_type
from .likelihood import lower_likelihood
from .rotated import lower_rotated
from .stages import eliminate, eliminate_and_place_coefficients, log_jacobian, residual_variable


def lower_standardised(context: Context, covariances: list[Covariance]) -> Parts:
    fixed, plan = Coefficients(context), context.plan
    sampled = [c for c in covariances if c.term not in plan.integrated_terms]
    z = {block.stem: _standard_parameter(block) for nest in plan.nests for block in nest.blocks}
    outputs: list[Statement] = []
    body: list[Statement] = []
    for b in (context.effects(covariance.term) for covariance in sampled):
        let(outputs, b.type, b.name)
    if plan.coefficients == "following":
        done = eliminate(context, sampled, body, None)
        standard, jacobians, parts = substitute_crossed(context, done, body, z)
        steps: list[Statement] = []
        fixed.report(outputs, steps, coefficients_given_effects(context))
        body.append(Step("The fixed effects follow the group effects linearly.", tuple(steps)))
        parts += Parts(jacobians=(LINEAR_MAP,))
    else:
        known = residual_variable(context, body)
        done, jacobians, parts = eliminate_and_place_coefficients(
            context, sampled, outputs, body, known
        )
        standard = [v for own in done.eliminators for v in own.substitute(body, known, z)]
    parts += log_jacobian(outputs, body, [-half for half in done.log_dets] + jacobians)
    priors = fixed.priors()
    if standard:
        squares = done.setting.per_variance(total([call("dot_self", v) for v in standard]))
        log_prior = let(outputs, REAL, "log_effects_prior")
        comment = "The standard effects v have a standard normal prior."
        comment += "" if done.setting.sigma is None else " Here they are times sigma."
        body.append(Step(comment, (Assign(log_prior, -0.5 * squares),)))
        n_effects = sum(b.n_effects for own in done.eliminators for b in own.nest.blocks)
        priors += [AddToTarget(log_prior), Constant(lift(-0.5 * n_effects * math.log(2 * math.pi)))]
    declared = Step("The block below works these out.", tuple(outputs))
    parts += Parts(transformed=(declared, Scope(tuple(body))), priors=tuple(priors))
    if plan.rows == "rotated":
        return parts + lower_rotated(context, covariances, fixed.beta)
    return parts + Parts(likelihood=lower_likelihood(context, fixed.beta, fixed.thresholds))


def _standard_parameter(block: Block) -> Global:
    comment, role = f"The standardised effects of {block.group}.", Sampled.STANDARDISED_EFFECTS
    return Global(f"z_{block.stem}", "parameters", block_type(block), comment, role, block.stem)
