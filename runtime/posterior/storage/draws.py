"""A posterior as a document, in the model's terms and under no name of the Stan program."""

import numpy as np

from ...fitting.problem.problem import Problem
from ...maths.correlations import correlation_matrix
from ...support.arrays import Floats
from ..fitted import Fitted
from .archive import Document

_MOST_DRAWN_EFFECTS = 25_000_000  # Beyond so many numbers they are drawn again, from the seed.


def pack_draws(fit: Fitted) -> Document:
    posterior = fit.posterior
    is_small = fit.effects.size * posterior.n_draws <= _MOST_DRAWN_EFFECTS
    effects = fit.effects.whole() if is_small or fit.effects.are_sampled else {}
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
        "names": [parameter.name for parameter in posterior.model.parameters],
        "parameters": posterior.reported,
        "convergence": fit.convergence,
        "terms": terms,
    }


def unpack_variables(stored: Document, problem: Problem) -> dict[str, Floats]:
    """Returns the variables of a Posterior, under today's names."""
    model, reported = problem.model, stored["parameters"]
    if stored["names"] != [parameter.name for parameter in model.parameters]:
        raise ValueError("the draws are not those of the model's parameters")
    shape, remaining = reported.shape[1:], iter(reported)

    def take(parameters: tuple[object, ...]) -> Floats:
        rows = [next(remaining) for _ in parameters]
        return np.stack(rows, axis=-1) if rows else np.empty((*shape, 0))

    variables = {"thresholds": take(model.thresholds), "beta": take(model.coefficients)}
    for data, own in zip(problem.terms.values(), stored["terms"], strict=True):
        term = data.term
        variables[term.output("sd")] = take(term.sds)
        if term.cors:
            factor = _rebased(own["factor"], own["basis"], data.basis)
            cors = take(term.cors)
            cors = correlation_matrix(term, cors) if term.has_correlation_matrix else cors[..., 0]
            variables[term.output("cor")] = cors
            variables[term.output("Lambda")] = factor.reshape(*shape, term.width, term.width)
        if own["effects"] is not None:
            sizes = (*shape, len(data.levels), term.width)
            variables[term.output("b")] = own["effects"].reshape(sizes)
    variables |= {parameter.variable: next(remaining) for parameter in model.auxiliary}
    return {name: values for name, values in variables.items() if values.size}


def _rebased(factor: Floats, stored_basis: Floats, basis: Floats) -> Floats:
    """Returns the lower triangular factor that gives the same covariance in today's basis."""
    if np.array_equal(stored_basis, basis):
        return factor
    upper = np.linalg.qr((np.linalg.solve(basis, stored_basis) @ factor).mT).R
    signs = np.where(np.diagonal(upper, axis1=1, axis2=2) < 0, -1, 1)
    return np.asarray(upper.mT * signs[:, None, :])
