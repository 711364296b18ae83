"""Crossed nests in the standardised form.

Each nest is standardised against the pilot's values of the others. Left at that, the intercept
and the group-level predictors would mix badly. So each nest's effects are standardised with the
fixed effects that they can mimic integrated out, and the coefficients then follow all effects.

Integrating those out adds a term of low rank to a nest's covariance. Its square root amounts to an
ordinary substitution from coefficients that move against z (Andrews 1968, AIAA Journal 6, 1165).
"""

from collections.abc import Mapping

from ..model import GroupEffects
from ..roles import PilotData
from ..stan.assembly import define
from ..stan.tree import Constant, Expr, Statement, Step, call, column, let, total, typed
from ..stan.variables import data
from .coefficients import Coefficients, residual_weights
from .context import Context, Parts
from .elimination import Eliminated, local, multiple, n_coefficients, n_eliminated


def substitute_crossed(
    context: Context, done: Eliminated, body: list[Statement], z: Mapping[str, Expr]
) -> tuple[list[Expr], list[Expr], Parts]:
    """Assigns the effects. Returns the standard effects and the terms of the log Jacobian."""
    fixed = Coefficients(context)
    standard: list[Expr] = []
    jacobians: list[Expr] = []
    constants: list[Statement] = []
    for eliminator, cross in zip(done.eliminators, done.crosses, strict=True):
        block = eliminator.nest.finest
        moved = eliminator.shared_with_coefficients(body, z)
        steps: list[Statement] = []
        own = fixed.factorise(steps, f"factor_{block.stem}", cross)
        comment = f"This is what factor_{block.stem} would be if the sds were 0."
        whole = data("plain", fixed.square, comment, PilotData.FACTOR_WITHOUT_EFFECTS, block.stem)
        shared = local(
            steps, block, typed("vector", fixed.n_free), "shared", moved[1 : fixed.n_free]
        )
        inner: list[Statement] = []
        value = call("mdivide_left_tri_low", fixed.leading(own + whole), shared)
        shift = let(inner, shared.type, "shift", value)
        coef = let(inner, fixed.coef_type, "coef", fixed.solve(own, fixed.location(own) - shift.T))
        comment = (
            f"The weights on [X, y] that give the residual for {block.group}. Their coefficients "
            "move against z, which integrates them out of the effects' scale (Andrews 1968)."
        )
        type_ = typed("vector", n_eliminated(context, 1))
        value = define(f"widen_{block.stem}", comment, inner, type_, residual_weights(coef))
        known = local(steps, block, type_, "known", value)
        comment = (
            f"The effects of {block.group} can vary more where the fixed effects make up for it."
        )
        body.append(Step(comment, tuple(steps)))
        standard += eliminator.substitute(body, known, z)
        jacobians.append(-fixed.log_determinant(own))
        constants.append(Constant(fixed.log_determinant(whole)))
    return standard, jacobians, Parts(jacobians=tuple(constants))


def coefficients_given_effects(context: Context) -> Expr:
    """As the pilot has them. The map is linear, so its Jacobian is constant."""
    fixed, size = Coefficients(context), n_coefficients(context)
    comment = "The approximate mean of beta if all sampled group effects are 0."
    centre = data("beta_centre", typed("vector", size), comment, PilotData.BETA_CENTRE)
    type_ = typed("matrix", size, *fixed.z.type.sizes)
    comment = "A factor of beta's approximate covariance, given the sampled group effects."
    factor = data("beta_factor", type_, comment, PilotData.BETA_FACTOR)
    sampled = [term for term in context.model.terms if term not in context.plan.integrated_terms]
    parts = [centre, factor * fixed.z, *(-_displacement(context, term) for term in sampled)]
    if fixed.bounded:
        type_ = typed("matrix", size, len(fixed.bounded))
        comment = "The slopes of beta's approximate mean in the bounded coefficients."
        slopes = data("beta_slopes", type_, comment, PilotData.BETA_BY_BOUNDED)
        parts.append(slopes * column(fixed.bounded.values()))
    return total(parts)


def _displacement(context: Context, term: GroupEffects) -> Expr:
    b, size = context.effects(term), multiple(context.n_levels(term), term.width)
    type_ = typed("matrix", n_coefficients(context), size)
    comment = f"Each column says how far one element of {b.name} displaces beta."
    shifts = data("shifts", type_, comment, PilotData.BETA_BY_EFFECTS, term.stem)
    return shifts * (b if term.width == 1 else call("to_vector", b))
