"""Up the chains and down again: the steps that the integrated and the standardised form share."""

from ..plan import Block, Chain
from ..stan.tree import (
    REAL,
    Assign,
    Expr,
    Name,
    Number,
    Row,
    Statement,
    Step,
    call,
    let,
    total,
)
from .by_matrix import MatrixSweep
from .context import Context
from .covariance import Covariance
from .parameters import auxiliary
from .root import Root, given_by
from .sweep import Pass, Setting, Sweep, block_levels, block_type
from .unrolled import UnrolledSweep

_LOG_JACOBIAN = Name("log_jacobian")


def sweep_up(
    context: Context, covariances: list[Covariance], body: list[Statement], given: Expr | None
) -> Pass:
    """Eliminates the chains that `covariances` belong to."""
    sigma = auxiliary(context, "sigma") if context.model.family.is_normal else None
    if sigma is not None:
        steps: list[Statement] = []
        covariances = [c.relative_to(sigma, context.width(c.term), steps) for c in covariances]
        body.append(Step("Covariance factors in units of sigma", tuple(steps)))
    setting = Setting(context, {c.term.stem: c for c in covariances}, sigma, given)
    chains = [c for c in context.plan.chains if c.finest.terms[0].stem in setting.covariances]
    sweeps = [_strategy(setting, chain) for chain in chains]
    results = [sweep.eliminate(body) for sweep in sweeps]
    return Pass(setting, sweeps, [half for half, _ in results], [cross for _, cross in results])


def _strategy(setting: Setting, chain: Chain) -> Sweep:
    return MatrixSweep(setting, chain) if chain.by_matrix else UnrolledSweep(setting, chain)


def up_to_coefficients(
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
        return sweep_up(context, covariances, body, given), [], {}
    steps: list[Statement] = []
    jacobians = []
    done = None
    if context.plan.root == "whitened" or not root.has_free:
        factor: Expr = root.square_data(
            "pilot_root", "the pilot's factor of the coefficients' precision"
        )
    else:
        done = sweep_up(context, covariances, body, None)
        (cross,) = done.crosses or [root.whole_cross]
        factor = root.factorise(steps, "root", done.setting.per_variance(cross))
        jacobians.append(-root.log_determinant(factor))
    coef = let(steps, root.coef_type, "coef", root.solve(factor, root.location(factor) + root.z.T))
    steps.append(Assign(given, given_by(coef)))
    names = report_coefficients(root, root.from_coef(coef), outputs, steps)
    body.append(Step("Fixed effects", tuple(steps)))
    return done or sweep_up(context, covariances, body, given), jacobians, names


def report_coefficients(
    root: Root, coefficients: Expr, outputs: list[Statement], body: list[Statement]
) -> dict[str, Expr]:
    reported = root.reported(coefficients)
    body += [Assign(Name(name), value) for name, (_, value) in reported.items()]
    return {name: let(outputs, type_, name) for name, (type_, _) in reported.items()}


def log_jacobian(outputs: list[Statement], body: list[Statement], parts: list[Expr]) -> list[Expr]:
    if not parts:
        return []
    let(outputs, REAL, _LOG_JACOBIAN.name)
    body.append(
        Step("Of the map from the sampled variables", (Assign(_LOG_JACOBIAN, total(parts)),))
    )
    return [_LOG_JACOBIAN]


def gaussian_likelihood(
    context: Context, n_rows: Expr, squares: Expr, log_dets: list[Expr]
) -> Expr:
    value = -0.5 * squares
    if not context.model.prior_only:
        value -= n_rows * call("log", auxiliary(context, "sigma"))
    for half in log_dets:
        value -= half
    return value


def draw_effects(done: Pass, given: Expr) -> tuple[Statement, ...]:
    """Assigns the effects that were integrated out, drawn exactly given all else."""
    steps: list[Statement] = []
    for sweep in done.sweeps:
        z = {block.stem: _standard_draws(steps, block) for block in sweep.chain.blocks}
        sweep.substitute(steps, given, z)
    return tuple(steps)


def _standard_draws(body: list[Statement], block: Block) -> Expr:
    J = block_levels(block)
    if block.width == 1:
        draws = call("to_vector", call("normal_rng", call("zeros_vector", J), 1))
    else:
        flat = call("normal_rng", call("zeros_vector", J * block.width), 1)
        draws = call("to_matrix", flat, J, block.width)
    return let(body, block_type(block), f"z_{block.stem}", draws)
