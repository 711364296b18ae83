"""A posterior as a document, in the model's terms and under no name of the Stan program."""

import numpy as np

from lmer2stan.transpiler import GroupEffects

from ...fitting.problem.problem import Problem
from ...maths.correlations import correlation_matrix
from ...support.arrays import Floats
from ..fitted import Fitted
from .archive import Document

_MOST_DRAWN_EFFECTS = 25_000_000  # Beyond so many numbers they are drawn again, from the seed.


def pack_draws(fit: Fitted) -> Document:
    posterior = fit.posterior
    is_small = fit.effects.size * posterior.n_draws <= _MOST_DRAWN_EFFECTS
    effects = whole_effects(fit) if is_small or fit.effects.are_sampled else {}
    terms = [
        {
            # The effects' covariance is F @ F.T, where F = basis @ factor.
            "basis": data.basis,
            "factor": posterior.factor(data.term) if data.term.cors else None,
            "effects": effects.get(stem),
        }
        for stem, data in fit.job.problem.terms.items()
    ]
    return {
        "names": [quantity.name for quantity in posterior.model.parameters],
        "parameters": posterior.reported,
        "convergence": fit.convergence,
        "terms": terms,
    }


def whole_effects(fit: Fitted) -> dict[str, Floats]:
    """(draws, levels, width) by term stem."""
    terms, n_draws = fit.job.problem.terms, fit.posterior.n_draws
    shapes = {stem: (n_draws, len(data.levels), data.term.width) for stem, data in terms.items()}
    if fit.effects.are_sampled:
        variables = fit.posterior.variables
        return {s: variables[terms[s].term.output("b")].reshape(shapes[s]) for s in terms}
    whole = {stem: np.empty(shape) for stem, shape in shapes.items()}
    for draws, chunk in fit.effects.chunks():
        for stem, values in chunk.items():
            whole[stem][draws] = values
    return whole


def unpack_variables(stored: Document, problem: Problem) -> dict[str, Floats]:
    """The variables of a Posterior, under today's names."""
    model, reported = problem.model, stored["parameters"]
    if stored["names"] != [quantity.name for quantity in model.parameters]:
        raise ValueError("the draws are not those of the model's parameters")
    shape, remaining = reported.shape[1:], iter(reported)

    def take(quantities: tuple[object, ...]) -> Floats:
        rows = [next(remaining) for _ in quantities]
        return np.stack(rows, axis=-1) if rows else np.empty((*shape, 0))

    variables = {"thresholds": take(model.thresholds), "beta": take(model.coefficients)}
    for data, own in zip(problem.terms.values(), stored["terms"], strict=True):
        term = data.term
        variables[term.output("sd")] = take(term.sds)
        if term.cors:
            factor = _rebased(own["factor"], own["basis"], data.basis)
            variables[term.output("cor")] = _correlations(term, take(term.cors))
            variables[term.output("Lambda")] = factor.reshape(*shape, term.width, term.width)
        if own["effects"] is not None:
            sizes = (*shape, len(data.levels), term.width)
            variables[term.output("b")] = own["effects"].reshape(sizes)
    variables |= {quantity.name: next(remaining) for quantity in model.auxiliary}
    return {name: values for name, values in variables.items() if values.size}


def _correlations(term: GroupEffects, reported: Floats) -> Floats:
    if not term.has_correlation_matrix:
        return reported[..., 0]
    return correlation_matrix(term, reported)


def _rebased(factor: Floats, stored_basis: Floats, basis: Floats) -> Floats:
    """The lower triangular factor that gives the same covariance in today's basis."""
    if np.array_equal(stored_basis, basis):
        return factor
    upper = np.linalg.qr((np.linalg.solve(basis, stored_basis) @ factor).mT).R
    signs = np.where(np.diagonal(upper, axis1=1, axis2=2) < 0, -1, 1)
    return np.asarray(upper.mT * signs[:, None, :])
