"""The stages that the integrated and the standardised form share."""

from ..plan import Block
from ..roles import PilotData
from ..stan.tree import (
    REAL,
    AddToTarget,
    Assign,
    Constant,
    Expr,
    Name,
    Statement,
    Step,
    call,
    column,
    let,
    total,
    typed,
)
from ..stan.variables import data
from .by_entry import EntryEliminator
from .by_matrix import MatrixEliminator
from .coefficients import LINEAR_MAP, Coefficients, residual_weights
from .context import Context, Parts
from .covariance import Covariance
from .elimination import (
    Eliminated,
    Eliminator,
    Setting,
    block_levels,
    block_size,
    block_type,
    n_eliminated,
)
from .parameters import auxiliary


def eliminate(
    context: Context, covariances: list[Covariance], body: list[Statement], known: Expr | None
) -> Eliminated:
    """Eliminates the nests that `covariances` belong to."""
    sigma = auxiliary(context)["sigma"] if context.model.likelihood.is_linear_normal else None
    if sigma is not None:
        steps: list[Statement] = []
        covariances = [c.relative_to(sigma, context.width(c.term), steps) for c in covariances]
        body.append(Step("The elimination takes each Lambda in units of sigma.", tuple(steps)))
    setting = Setting(context, {c.term.stem: c for c in covariances}, sigma, known)
    eliminators: list[Eliminator] = [
        MatrixEliminator(setting, nest) if nest.by_matrix else EntryEliminator(setting, nest)
        for nest in context.plan.nests
        if nest.finest.terms[0].stem in setting.covariances
    ]
    results = [eliminator.eliminate(body) for eliminator in eliminators]
    return Eliminated(setting, eliminators, [half for half, _ in results], [c for _, c in results])


def residual_variable(context: Context, body: list[Statement]) -> Name:
    return let(body, typed("vector", n_eliminated(context, 1)), "to_residual")


def eliminate_and_place_coefficients(
    context: Context,
    covariances: list[Covariance],
    outputs: list[Statement],
    body: list[Statement],
    known: Expr,
) -> tuple[Eliminated, list[Expr], Parts]:
    """Assigns `known` and the coefficients. The list holds terms of the log Jacobian."""
    fixed = Coefficients(context)
    if context.model.n_eliminated == 0:
        body.append(Assign(known, column([1])))
        return eliminate(context, covariances, body, known), [], Parts()
    steps: list[Statement] = []
    jacobians, constants, done = [], [LINEAR_MAP], None
    if context.plan.coefficients == "whitened" or not fixed.has_free:
        comment = "The Cholesky factor of the coefficients' precision under a normal approximation."
        factor: Expr = data("pilot_factor", fixed.square, comment, PilotData.PILOT_FACTOR)
        constants += [Constant(-fixed.log_determinant(factor))] if fixed.has_free else []
    else:
        done = eliminate(context, covariances, body, None)
        (cross,) = done.crosses or [fixed.whole_cross]
        factor = fixed.factorise(steps, "factor", done.setting.per_variance(cross))
        jacobians.append(-fixed.log_determinant(factor))
    value = fixed.solve(factor, fixed.location(factor) + fixed.z.T)
    coef = let(steps, fixed.coef_type, "coef", value)
    steps.append(Assign(known, residual_weights(coef)))
    fixed.report(outputs, steps, fixed.from_coef(coef))
    comment = (
        "The fixed effects are their approximate mean plus raw_beta on their approximate scale."
    )
    body.append(Step(comment if fixed.has_free else "These are the fixed effects.", tuple(steps)))
    done = done or eliminate(context, covariances, body, known)
    return done, jacobians, Parts(jacobians=tuple(constants))


def log_jacobian(outputs: list[Statement], body: list[Statement], terms: list[Expr]) -> Parts:
    if not terms:
        return Parts()
    variable = let(outputs, REAL, "log_jacobian")
    comment = "This is the log Jacobian of the map from the standardised variables."
    body.append(Step(comment, (Assign(variable, total(terms)),)))
    return Parts(jacobians=(AddToTarget(variable),))


def normal_likelihood(context: Context, n_rows: Expr, squares: Expr, log_dets: list[Expr]) -> Expr:
    value = -0.5 * squares
    if not context.model.prior_only:
        value -= n_rows * call("log", auxiliary(context)["sigma"])
    for half in log_dets:
        value -= half
    return value


def draw_effects(done: Eliminated, known: Expr) -> tuple[Statement, ...]:
    """Assigns the effects that were integrated out, drawn exactly given all else."""
    body: list[Statement] = []
    for eliminator in done.eliminators:
        steps: list[Statement] = []
        z = {block.stem: _standard_draws(steps, block) for block in eliminator.nest.blocks}
        body.append(Step("Standard normals turn into exact draws of the effects.", tuple(steps)))
        eliminator.substitute(body, known, z)
    return tuple(body)


def _standard_draws(body: list[Statement], block: Block) -> Expr:
    flat = call("normal_rng", call("zeros_vector", block_size(block)), 1)
    sizes = () if block.width == 1 else (block_levels(block), block.width)
    value = call("to_matrix" if sizes else "to_vector", flat, *sizes)
    return let(body, block_type(block), f"z_{block.stem}", value)
