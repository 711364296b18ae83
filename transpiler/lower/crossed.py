"""Crossed chains in the standardised form.

Each chain is standardised against the pilot's values of the others. Left at that, the intercept
and the group-level predictors would mix badly, so each chain's effects are standardised with the
fixed effects that they can mimic integrated out, and the coefficients then follow all effects.

Integrating them out adds a term of low rank to a chain's covariance. Its square root amounts to
an ordinary way back from coefficients that move against z (Andrews 1968, AIAA Journal 6, 1165).
"""

from ..model import GroupTerm
from ..stan.tree import Expr, Name, Row, Statement, Step, call, let, total, typed
from .context import Context, data
from .root import Root, given_by
from .sweep import Pass, n_coefficients


def substitute_crossed(
    context: Context, done: Pass, body: list[Statement], z: dict[str, Expr]
) -> tuple[list[Expr], list[Expr]]:
    """Assigns the effects. Returns the standard effects and the terms of the log Jacobian."""
    root = Root(context)
    standard: list[Expr] = []
    jacobians: list[Expr] = []
    for sweep, cross in zip(done.sweeps, done.crosses, strict=True):
        stem = sweep.chain.finest.stem
        steps: list[Statement] = []
        own = root.factorise(steps, f"root_{stem}", cross)
        comment = "the Cholesky factor of the cross-product and the prior, if the sds are 0"
        whole = data("unswept", root.prior_cross.type, comment, "whole_root", stem)
        moved = sweep.shared_with_coefficients(steps, z)
        shared = let(steps, typed("vector", root.n_free), f"shared_{stem}", moved[1 : root.n_free])
        pull = call("mdivide_left_tri_low", root.leading(own + whole), shared)
        value = root.solve(own, root.location(own) - pull.T)
        coef = let(steps, root.coef_type, f"coef_{stem}", value)
        comment = f"Widen {sweep.chain.finest.group} along what it shares with the fixed effects"
        body.append(Step(comment, tuple(steps)))
        standard += sweep.substitute(body, given_by(coef), z)
        jacobians.append(-root.log_determinant(own))
    return standard, jacobians


def coefficients_given_effects(context: Context) -> Expr:
    """As the pilot has them. The map is linear with a constant Jacobian."""
    root, size = Root(context), n_coefficients(context)
    centre = data("centre", typed("vector", size), "beta, if all group effects are 0", "centre")
    type_ = typed("matrix", size, *root.z.type.sizes)
    spread = data("spread", type_, "a factor of its covariance", "spread")
    sampled = [term for term in context.model.terms if term not in context.plan.integrated_terms]
    parts = [centre, spread * root.z, *(-_pull(context, term) for term in sampled)]
    if root.held:
        type_ = typed("matrix", size, len(root.held))
        follows = data("follows", type_, "how it follows the bounded coefficients", "follows")
        parts.append(follows * Row(tuple(root.held.values())).T)
    return total(parts)


def _pull(context: Context, term: GroupTerm) -> Expr:
    n_levels, effects = context.n_levels(term), Name(term.output("b"))
    size = n_levels if term.width == 1 else n_levels * term.width
    type_ = typed("matrix", n_coefficients(context), size)
    pull = data("pull", type_, "how these effects displace beta", "pull", term.stem)
    return pull * (effects if term.width == 1 else call("to_vector", effects))
