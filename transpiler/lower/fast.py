"""The integrated and the standardised form: two uses of one sweep over the blocks."""

from ..plan import Block, Chain
from ..stan.tree import (
    REAL,
    AddToTarget,
    Assign,
    Expr,
    Global,
    Name,
    Number,
    Row,
    Scope,
    Source,
    Statement,
    Step,
    call,
    let,
    total,
    typed,
)
from .by_matrix import MatrixSweep
from .context import Context, N, data
from .covariance import Covariance
from .crossed import coefficients_given_effects, substitute_crossed
from .likelihood import lower_likelihood
from .parameters import Parts, auxiliary
from .root import Root, given_by
from .sweep import Pass, Setting, Sweep, block_levels, block_type, swept
from .unrolled import UnrolledSweep

_LOG_JACOBIAN = Name("log_jacobian")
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
        done = _sweep_up(context, covariances, body, None)
        (cross,) = done.crosses or [root.whole_cross]
        steps: list[Statement] = []
        factor = root.factorise(steps, "root", done.setting.per_variance(cross))
        body.append(Step("Eliminate the fixed effects", tuple(steps)))
        return done, factor

    model: list[Statement] = []
    done, factor = up(model)
    last = swept(context, 1)
    log_dets = [*done.log_dets, root.log_determinant(factor)]
    likelihood = _gaussian_likelihood(context, call("square", factor[last, last]), log_dets)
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
    _draw_effects(context, generated, body, done, given_by(coef))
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
    done, jacobians, names = _up_to_coefficients(context, covariances, transformed, body, given)
    (cross,) = done.crosses or [root.whole_cross]
    is_reduced = done.setting.given is not None and done.crosses
    squares = cross if is_reduced else call("quad_form", cross, given)
    value = _gaussian_likelihood(context, done.setting.per_variance(squares), done.log_dets)
    body.append(Step("With the group effects integrated out", (Assign(log_likelihood, value),)))
    densities = [log_likelihood, *_jacobian(transformed, body, jacobians)]
    transformed.append(Scope(tuple(body)))

    generated: list[Statement] = []
    again: list[Statement] = []
    _draw_effects(context, generated, again, _sweep_up(context, covariances, again, given), given)
    priors = root.priors(names.get("beta"), None)
    model: list[Statement] = [Step("Likelihood", (AddToTarget(total(densities)),))]
    return Parts(tuple(transformed), tuple(priors), tuple(generated)), model


def lower_standardised(
    context: Context, covariances: list[Covariance]
) -> tuple[Parts, list[Statement]]:
    root, chains = Root(context), context.plan.chains
    z: dict[str, Expr] = {b.stem: _standard_parameter(b) for chain in chains for b in chain.blocks}
    transformed: list[Statement] = []
    body: list[Statement] = []
    for term in context.model.terms:
        let(transformed, context.effects_type(term, context.n_levels(term)), term.output("b"))
    if context.plan.root == "following":
        done = _sweep_up(context, covariances, body, None)
        standard, jacobians = substitute_crossed(context, done, body, z)
        steps: list[Statement] = []
        names = _report(root, coefficients_given_effects(context), transformed, steps)
        body.append(Step("Fixed effects, given the group effects", tuple(steps)))
    else:
        given = let(body, typed("vector", swept(context, 1)), "given")
        done, jacobians, names = _up_to_coefficients(context, covariances, transformed, body, given)
        standard = [v for sweep in done.sweeps for v in sweep.substitute(body, given, z)]
    densities = _jacobian(transformed, body, [-half for half in done.log_dets] + jacobians)
    if standard:
        squares = done.setting.per_variance(total([call("dot_self", v) for v in standard]))
        densities.insert(0, let(transformed, REAL, "effects_lp"))
        body.append(
            Step("The standard effects' normal prior", (Assign(densities[0], -0.5 * squares),))
        )
    transformed.append(Scope(tuple(body)))
    beta, thresholds = names.get("beta"), names.get("thresholds")
    priors = root.priors(beta, thresholds) + ([AddToTarget(total(densities))] if densities else [])
    return Parts(tuple(transformed), tuple(priors)), [lower_likelihood(context, beta, thresholds)]


def _sweep_up(
    context: Context, covariances: list[Covariance], body: list[Statement], given: Expr | None
) -> Pass:
    sigma = auxiliary(context, "sigma") if context.model.family.is_normal else None
    if sigma is not None:
        steps: list[Statement] = []
        covariances = [c.relative_to(sigma, context.width(c.term), steps) for c in covariances]
        body.append(Step("Covariance factors in units of sigma", tuple(steps)))
    setting = Setting(context, {c.term.stem: c for c in covariances}, sigma, given)
    sweeps = [_strategy(setting, chain) for chain in context.plan.chains]
    results = [sweep.eliminate(body) for sweep in sweeps]
    return Pass(setting, sweeps, [half for half, _ in results], [cross for _, cross in results])


def _strategy(setting: Setting, chain: Chain) -> Sweep:
    return MatrixSweep(setting, chain) if chain.by_matrix else UnrolledSweep(setting, chain)


def _up_to_coefficients(
    context: Context,
    covariances: list[Covariance],
    outputs: list[Statement],
    body: list[Statement],
    given: Expr,
) -> tuple[Pass, list[Expr], dict[str, Expr]]:
    """Sweep up, and assign `given` and the reported coefficients from the sampled ones."""
    root = Root(context)
    if context.model.n_swept == 0:
        body.append(Assign(given, Row((Number(1),)).T))
        return _sweep_up(context, covariances, body, given), [], {}
    steps: list[Statement] = []
    jacobians = []
    done = None
    if context.plan.root == "whitened" or not root.has_free:
        factor: Expr = root.square_data(
            "pilot_root", "the pilot's factor of the coefficients' precision"
        )
    else:
        done = _sweep_up(context, covariances, body, None)
        (cross,) = done.crosses or [root.whole_cross]
        factor = root.factorise(steps, "root", done.setting.per_variance(cross))
        jacobians.append(-root.log_determinant(factor))
    coef = let(steps, root.coef_type, "coef", root.solve(factor, root.location(factor) + root.z.T))
    steps.append(Assign(given, given_by(coef)))
    names = _report(root, root.from_coef(coef), outputs, steps)
    body.append(Step("Fixed effects", tuple(steps)))
    return done or _sweep_up(context, covariances, body, given), jacobians, names


def _report(
    root: Root, coefficients: Expr, outputs: list[Statement], body: list[Statement]
) -> dict[str, Expr]:
    reported = root.reported(coefficients)
    body += [Assign(Name(name), value) for name, (_, value) in reported.items()]
    return {name: let(outputs, type_, name) for name, (type_, _) in reported.items()}


def _jacobian(outputs: list[Statement], body: list[Statement], parts: list[Expr]) -> list[Expr]:
    if not parts:
        return []
    let(outputs, REAL, _LOG_JACOBIAN.name)
    body.append(
        Step("Of the map from the sampled variables", (Assign(_LOG_JACOBIAN, total(parts)),))
    )
    return [_LOG_JACOBIAN]


def _gaussian_likelihood(context: Context, squares: Expr, log_dets: list[Expr]) -> Expr:
    value = -0.5 * squares
    if not context.model.prior_only:
        value -= N * call("log", auxiliary(context, "sigma"))
    for half in log_dets:
        value -= half
    return value


def _standard_parameter(block: Block) -> Global:
    comment = f"standardised effects of {block.group}"
    return Global(
        f"z_{block.stem}", "parameters", block_type(block), comment, Source("z", block.stem)
    )


def _draw_effects(
    context: Context, outputs: list[Statement], body: list[Statement], done: Pass, given: Expr
) -> None:
    """Finish generated quantities with the group effects, drawn exactly given all else."""
    for term in context.model.terms:
        type_ = context.effects_type(term, context.n_levels(term) * _DRAW_EFFECTS)
        let(outputs, type_, term.output("b"))
    steps: list[Statement] = []
    for chain, sweep in zip(context.plan.chains, done.sweeps, strict=True):
        z = {block.stem: _standard_draws(steps, block) for block in chain.blocks}
        sweep.substitute(steps, given, z)
    body.append(Step("Draw the group effects", (Scope(tuple(steps), _DRAW_EFFECTS),)))
    outputs.append(Scope(tuple(body)))


def _standard_draws(body: list[Statement], block: Block) -> Expr:
    J = block_levels(block)
    if block.width == 1:
        draws = call("to_vector", call("normal_rng", call("zeros_vector", J), 1))
    else:
        flat = call("normal_rng", call("zeros_vector", J * block.width), 1)
        draws = call("to_matrix", flat, J, block.width)
    return let(body, block_type(block), f"z_{block.stem}", draws)
