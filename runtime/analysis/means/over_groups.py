"""Averages over the population of groups, whose effects may feed several predictors at once."""

from collections.abc import Callable, Iterable

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import GroupEffects

from ...support.arrays import Floats
from ..prediction.predicted import Predicted, spans_of

# It averages a quantity over one predictor's effects, given the variance that they add to it.
OverOne = Callable[[Predicted, Floats], Floats]

_FAR = 15  # So far out on a link's scale, whatever grows faster than exponentially overflows.
_REACH = 5.5
_STEP_ON_LINK = 1.5  # The trapezoid rule then errs by about 1e-5 on a logistic curve.
_MOST_NODES = 20_000


def group_covariance(at: Predicted, terms: Iterable[tuple[GroupEffects, Floats, Floats]]) -> Floats:
    """From each term's Z and covariance factor to (predictors, predictors, draws, rows)."""
    names = [predictor.name for predictor in at.model.predictors]
    total = np.zeros((len(names), len(names), *at.eta.shape))
    for term, Z, factor in terms:
        loadings = {
            names.index(name): np.tensordot(factor[:, own], Z[:, own], (1, 1))
            for name, own in spans_of(term.feeds).items()
        }
        for j, first in loadings.items():
            for k, second in loadings.items():
                total[j, k] += (first * second).sum(axis=1)
    return total


def over_groups(over_one: OverOne, last: int, at: Predicted, covariance: Floats) -> Floats:
    """`over_one` sees to the predictor at `last`, given the others, which run over a grid."""
    varying = (k for k in range(len(covariance)) if k != last and covariance[k, k].any())
    others = [k for k in varying if _depends_on(k, over_one, at)]
    if not others:
        return over_one(at, covariance[last, last])
    # These are the first columns of a Cholesky factor, which may be singular in some rows.
    rest, loadings = covariance.copy(), np.zeros((len(others), *covariance.shape[1:]))
    for loading, k in zip(loadings, others, strict=True):
        is_left = rest[k, k] > 1e-12 * covariance[k, k]
        loading[:] = rest[k] / np.sqrt(np.where(is_left, rest[k, k], np.inf))
        rest -= loading[:, None] * loading
    variance, total = np.maximum(rest[last, last], 0), np.zeros_like(at.eta)
    for node, weight in zip(*_grid(at, loadings, [last, *others]), strict=True):
        total += weight * over_one(at.shifted(np.tensordot(node, loadings, 1)), variance)
    return total


def _depends_on(k: int, over_one: OverOne, at: Predicted) -> bool:
    direction, none = np.eye(len(at.etas))[k], np.zeros_like(at.eta)
    with np.errstate(all="ignore"):
        low, high = (over_one(at.shifted(step * direction), none) for step in (-_FAR, _FAR))
    if not np.isfinite([low, high]).all():
        raise OptionError(
            f"This mean grows so fast with {at.model.predictors[k].name}, which varies between "
            'the groups, that its average over them is not finite. Use groups="typical".'
        )
    return not np.array_equal(low, high)


def _grid(at: Predicted, loadings: Floats, used: list[int]) -> tuple[Floats, Floats]:
    """Returns the trapezoid rule's nodes and weights for a standard normal in each dimension."""
    predictors, model = at.model.predictors, at.model
    sds = np.linalg.norm(loadings, axis=0).max(axis=(1, 2))
    is_logged = [own.link.kind == "log" for own in predictors]
    is_logged[0] |= model.family.logs_response
    # Most of an exponential's mean comes from groups that lie one sd further out.
    reach = _REACH + max(sds[k] if is_logged[k] else 0 for k in used)
    widest = max(sds[k] if k or predictors[k].link.has_unit_scale else 0 for k in used)
    step = _STEP_ON_LINK / max(widest, 2)
    axis = step * np.arange(-np.ceil(reach / step), np.ceil(reach / step) + 1)
    if len(axis) ** len(loadings) > _MOST_NODES:
        raise OptionError(
            "The groups' effects on the family's parameters are too many or too uncertain to "
            'average over. Use groups="typical", or predict(new_groups=True) on many new groups.'
        )
    nodes = np.stack(np.meshgrid(*[axis] * len(loadings)), axis=-1).reshape(-1, len(loadings))
    nodes = nodes[np.linalg.norm(nodes, axis=1) <= axis[-1] + step / 2]
    densities = np.exp(-(nodes**2).sum(axis=1) / 2)
    return nodes, densities / densities.sum()
