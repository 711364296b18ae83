"""The integrated form: eliminating the effects gives the marginal likelihood exactly."""

from ..roles import ModelData
from ..stan.tree import (
    REAL,
    AddToTarget,
    Assign,
    Constant,
    Expr,
    Scope,
    Statement,
    Step,
    call,
    let,
    typed,
)
from ..stan.variables import N, data
from .coefficients import Coefficients, residual_weights
from .context import Context, Parts
from .covariance import Covariance
from .elimination import Eliminated, n_eliminated
from .likelihood import LOG_CONSTANT
from .stages import (
    draw_effects,
    eliminate,
    eliminate_and_place_coefficients,
    log_jacobian,
    normal_likelihood,
    residual_variable,
)

_DRAW_EFFECTS = data(
    "draw_effects",
    typed("int", lower=0, upper=1),
    "With 0, the group effects are not drawn.",
    ModelData.DRAW_EFFECTS,
)


def lower_integrated(context: Context, covariances: list[Covariance]) -> Parts:
    if context.plan.coefficients == "integrated":
        return _with_coefficients_integrated(context, covariances)
    return _with_coefficients_sampled(context, covariances)


def _with_coefficients_integrated(context: Context, covariances: list[Covariance]) -> Parts:
    fixed = Coefficients(context)

    def eliminate_all(body: list[Statement]) -> tuple[Eliminated, Expr]:
        done = eliminate(context, covariances, body, None)
        (cross,) = done.crosses or [fixed.whole_cross]
        steps: list[Statement] = []
        factor = fixed.factorise(steps, "factor", done.setting.per_variance(cross))
        body.append(Step("Eliminate the fixed effects, together with their prior.", tuple(steps)))
        return done, factor

    model: list[Statement] = []
    done, factor = eliminate_all(model)
    last = n_eliminated(context, 1)
    log_dets = [*done.log_dets, fixed.log_determinant(factor)]
    value = normal_likelihood(context, N, call("square", factor[last, last]), log_dets)
    # The prior's cross-product has 1 added to its last entry, which keeps it positive definite.
    prior = fixed.log_determinant(call("cholesky_decompose", fixed.prior_cross)) + 0.5
    comment = "This is the likelihood, with all effects integrated out."
    model.append(Step(comment, (AddToTarget(value), Constant(prior + LOG_CONSTANT))))

    body: list[Statement] = []
    generated: list[Statement] = []
    steps: list[Statement] = []
    done, factor = eliminate_all(body)
    z = call("to_row_vector", call("normal_rng", call("zeros_vector", fixed.n_free), 1))
    coef = let(steps, fixed.coef_type, "coef", fixed.solve(factor, fixed.location(factor) + z))
    fixed.report(generated, steps, fixed.from_coef(coef))
    body.append(
        Step("Draw the fixed effects from their exact conditional posterior.", tuple(steps))
    )
    draws: list[Statement] = []
    known = let(draws, typed("vector", last), "to_residual", residual_weights(coef))
    body.append(Scope((*draws, *draw_effects(done, known)), _DRAW_EFFECTS))
    return Parts(likelihood=tuple(model), generated=_with_effects(context, generated, body))


def _with_coefficients_sampled(context: Context, covariances: list[Covariance]) -> Parts:
    fixed = Coefficients(context)
    outputs: list[Statement] = []
    body: list[Statement] = []
    known, log_likelihood = (
        residual_variable(context, outputs),
        let(outputs, REAL, "log_likelihood"),
    )
    done, jacobians, parts = eliminate_and_place_coefficients(
        context, covariances, outputs, body, known
    )
    (cross,) = done.crosses or [fixed.whole_cross]
    is_reduced = done.setting.known is not None and done.crosses
    squares = cross if is_reduced else call("quad_form", cross, known)
    value = normal_likelihood(context, N, done.setting.per_variance(squares), done.log_dets)
    comment = "This is the likelihood, with the group effects integrated out."
    body.append(Step(comment, (Assign(log_likelihood, value),)))
    parts += log_jacobian(outputs, body, jacobians)
    draws: list[Statement] = []
    # The same setting as above gives the same functions, which the program then has only once.
    again = eliminate(context, covariances, draws, done.setting.known)
    drawing = Scope((*draws, *draw_effects(again, known)), _DRAW_EFFECTS)
    return parts + Parts(
        transformed=(Step("The block below works these out.", tuple(outputs)), Scope(tuple(body))),
        priors=tuple(fixed.priors()),
        likelihood=(Step(comment, (AddToTarget(log_likelihood), Constant(LOG_CONSTANT))),),
        generated=_with_effects(context, [], [drawing]),
    )


def _with_effects(
    context: Context, outputs: list[Statement], body: list[Statement]
) -> tuple[Statement, ...]:
    for term in context.model.terms:
        type_ = context.effects_type(term, context.n_levels(term) * _DRAW_EFFECTS)
        let(outputs, type_, term.output("b"))
    return Step("The block below draws these.", tuple(outputs)), Scope(tuple(body))
