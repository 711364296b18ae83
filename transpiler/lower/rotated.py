"""The likelihood of a crossed normal design, on rows that a QR decomposition has rotated.

The first rows are the largest block's own, one for each of its effects. Their residuals without
that block are just what its elimination reads, so it can be integrated out given the others.
"""

from ..stan.tree import AddToTarget, Assign, Expr, Name, Scope, Statement, Step, call, let, typed
from .context import Context, X, count, data
from .covariance import Covariance
from .likelihood import random_part
from .parameters import Parts
from .passes import draw_effects, gaussian_likelihood, sweep_up

_N = count("N", "rows, rotated from the observations by a QR decomposition", "n_rows")
_OBSERVATIONS = count("observations", "", "n_observations")
_Y = data("y", typed("vector", _N), "the response in those rows", "response")
_COMMENT = "Likelihood. The rotation keeps the weighted sum of squared residuals"


def lower_rotated(
    context: Context, covariances: list[Covariance], beta: Expr | None
) -> tuple[Parts, list[Statement]]:
    integrated = [c for c in covariances if c.term in context.plan.integrated_terms]
    rows: list[Statement] = []
    residual = _residual(context, beta, rows)
    model: list[Statement] = [Step(_COMMENT, tuple(rows))]
    done = sweep_up(context, integrated, model, residual)
    (squares,) = done.crosses or [call("dot_self", residual)]
    value = gaussian_likelihood(
        context, _OBSERVATIONS, done.setting.per_variance(squares), done.log_dets
    )
    model.append(AddToTarget(value))
    if not integrated:
        return Parts(), model

    generated: list[Statement] = []
    for term in context.plan.integrated_terms:
        let(generated, context.effects_type(term, context.n_levels(term)), term.output("b"))
    body = list(rows)
    done = sweep_up(context, integrated, body, residual)
    body.append(Step("Draw the effects that were integrated out", draw_effects(done, residual)))
    return Parts(generated=(*generated, Scope(tuple(body)))), model


def _residual(context: Context, beta: Expr | None, body: list[Statement]) -> Expr:
    residual = let(body, typed("vector", _N), "residual", _Y if beta is None else _Y - X * beta)
    for term in context.model.terms:
        b, J = Name(term.output("b")), context.n_levels(term)
        if term not in context.plan.largest_block.terms:
            type_ = typed("matrix", _N, J if term.width == 1 else J * term.width)
            Z = data("Z", type_, f"a column per effect of {term.source.label}", "wide_Z", term.stem)
            body.append(
                Assign(residual, Z * (b if term.width == 1 else call("to_vector", b)), "-=")
            )
        elif term not in context.plan.integrated_terms:
            body.append(Assign(residual, random_part(context, term, has_ones=False), "-="))
    return residual
