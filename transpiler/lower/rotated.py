"""The likelihood of a crossed normal design, on rows that a QR decomposition has rotated.

The first rows are the largest block's own, one for each of its effects. Their residuals without
that block are just what its elimination reads, so it can be integrated out given the others.
"""

from ..roles import ModelData, RowData
from ..stan.assembly import define
from ..stan.tree import AddToTarget, Constant, Expr, Scope, Statement, Step, call, let, total, typed
from ..stan.variables import P, count, data
from .context import Context, Parts
from .covariance import Covariance
from .elimination import multiple
from .likelihood import LOG_CONSTANT, random_part
from .stages import draw_effects, eliminate, normal_likelihood

_N = count(
    "N",
    "A QR decomposition turns the observations into this many rows, with the same sum of squared "
    "residuals for any effects.",
    RowData.N_ROWS,
)
_OBSERVATIONS = count("observations", "The number of observations.", ModelData.N_OBSERVATIONS)
_Y = data("rotated_y", typed("vector", _N), "The response in the rotated rows.", RowData.RESPONSE)
_X = data("rotated_X", typed("matrix", _N, P), "X in the rotated rows.", RowData.X)


def lower_rotated(context: Context, covariances: list[Covariance], beta: Expr | None) -> Parts:
    integrated = [c for c in covariances if c.term in context.plan.integrated_terms]
    rows: list[Statement] = []
    residual = let(rows, _Y.type, "residual", _residual(context, beta))
    first = Step("The likelihood reads the residuals of the rotated rows.", tuple(rows))
    model: list[Statement] = [first]
    done = eliminate(context, integrated, model, residual)
    (squares,) = done.crosses or [call("dot_self", residual)]
    squares = done.setting.per_variance(squares)
    value = normal_likelihood(context, _OBSERVATIONS, squares, done.log_dets)
    model.append(Step("This is the likelihood.", (AddToTarget(value), Constant(LOG_CONSTANT))))
    outputs: list[Statement] = []
    for b in map(context.effects, context.plan.integrated_terms):
        let(outputs, b.type, b.name)
    body = list(rows)
    body += draw_effects(eliminate(context, integrated, body, residual), residual)
    declared = Step("The block below draws these.", tuple(outputs))
    return Parts(likelihood=tuple(model), generated=(declared, Scope(tuple(body))))


def _residual(context: Context, beta: Expr | None) -> Expr:
    parts: list[Expr] = [_Y] if beta is None else [_Y, -(_X * beta)]
    for term in context.model.terms:
        b = context.effects(term)
        if term not in context.plan.largest_block.terms:
            type_ = typed("matrix", _N, multiple(context.n_levels(term), term.width))
            comment = f"The rotated rows have a column for each element of {b.name}."
            Z = data("rotated_Z", type_, comment, RowData.Z_BY_EFFECT, term.stem)
            parts.append(-(Z * (b if term.width == 1 else call("to_vector", b))))
        elif term not in context.plan.integrated_terms:
            parts.append(-random_part(context, term, context.model.predictors[0], has_ones=False))
    comment = "The rotated response, less the fixed effects and the sampled group effects."
    return define("rotated_residuals", comment, (), _Y.type, total(parts))
