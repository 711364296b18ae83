"""The integrated form: the sweep gives the marginal likelihood, and draws the effects later."""

from ..stan.tree import (
    REAL,
    AddToTarget,
    Assign,
    Expr,
    Name,
    Scope,
    Statement,
    Step,
    call,
    let,
    total,
    typed,
)
from .context import Context, N, data
from .covariance import Covariance
from .parameters import Parts
from .passes import draw_effects, gaussian_likelihood, log_jacobian, sweep_up, up_to_coefficients
from .root import Root, given_by
from .sweep import Pass, swept

_DRAW_EFFECTS = data(
    "draw_effects", typed("int", lower=0, upper=1), "0 leaves the group effects out", "draw_effects"
)


def lower_integrated(
    context: Context, covariances: list[Covariance]
) -> tuple[Parts, list[Statement]]:
    root = Root(context)
    if context.plan.root != "integrated":
        return _integrated_given_coefficients(context, covariances)

    def up(body: list[Statement]) -> tuple[Pass, Expr]:
        done = sweep_up(context, covariances, body, None)
        (cross,) = done.crosses or [root.whole_cross]
        steps: list[Statement] = []
        factor = root.factorise(steps, "root", done.setting.per_variance(cross))
        body.append(Step("Eliminate the fixed effects", tuple(steps)))
        return done, factor

    model: list[Statement] = []
    done, factor = up(model)
    last = swept(context, 1)
    log_dets = [*done.log_dets, root.log_determinant(factor)]
    likelihood = gaussian_likelihood(context, N, call("square", factor[last, last]), log_dets)
    comment = "Likelihood and the coefficients' prior, with all effects integrated out"
    model.append(Step(comment, (AddToTarget(likelihood),)))

    body: list[Statement] = []
    done, factor = up(body)
    z = call("to_row_vector", call("normal_rng", call("zeros_vector", root.n_free), 1))
    steps: list[Statement] = []
    coef = let(steps, root.coef_type, "coef", root.solve(factor, root.location(factor) + z))
    ((type_, beta),) = root.reported(root.from_coef(coef)).values()
    body.append(Step("Draw the fixed effects", (*steps, Assign(Name("beta"), beta))))
    generated: list[Statement] = []
    let(generated, type_, "beta")
    _effects_if_wanted(context, generated, body, done, given_by(coef))
    return Parts(generated=tuple(generated)), model


def _integrated_given_coefficients(
    context: Context, covariances: list[Covariance]
) -> tuple[Parts, list[Statement]]:
    """Only the group effects are integrated out."""
    root = Root(context)
    transformed: list[Statement] = []
    body: list[Statement] = []
    given = let(transformed, typed("vector", swept(context, 1)), "given")
    log_likelihood = let(transformed, REAL, "log_likelihood")
    done, jacobians, names = up_to_coefficients(context, covariances, transformed, body, given)
    (cross,) = done.crosses or [root.whole_cross]
    is_reduced = done.setting.given is not None and done.crosses
    squares = cross if is_reduced else call("quad_form", cross, given)
    value = gaussian_likelihood(context, N, done.setting.per_variance(squares), done.log_dets)
    body.append(Step("With the group effects integrated out", (Assign(log_likelihood, value),)))
    densities = [log_likelihood, *log_jacobian(transformed, body, jacobians)]
    transformed.append(Scope(tuple(body)))

    generated: list[Statement] = []
    again: list[Statement] = []
    _effects_if_wanted(
        context, generated, again, sweep_up(context, covariances, again, given), given
    )
    priors = root.priors(names.get("beta"), None)
    model: list[Statement] = [Step("Likelihood", (AddToTarget(total(densities)),))]
    return Parts(tuple(transformed), tuple(priors), tuple(generated)), model


def _effects_if_wanted(
    context: Context, outputs: list[Statement], body: list[Statement], done: Pass, given: Expr
) -> None:
    """Finishes generated quantities."""
    for term in context.model.terms:
        type_ = context.effects_type(term, context.n_levels(term) * _DRAW_EFFECTS)
        let(outputs, type_, term.output("b"))
    body.append(Step("Draw the group effects", (Scope(draw_effects(done, given), _DRAW_EFFECTS),)))
    outputs.append(Scope(tuple(body)))
