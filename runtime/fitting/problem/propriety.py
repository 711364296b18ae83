"""Refuses flat priors under which the posterior is known to be improper.

Multiply k sds with flat priors by t. Their prior mass grows as t^k, and the marginal likelihood
falls no faster than t^-r. Here r counts the spare dimensions: the rank of these sds' group effects
together with the flat coefficients' columns, less the number of those coefficients. So every set of
flat sds needs r > k. `sigma` counts as an sd with a level for each row. Rows that the effects can
drive to a certain outcome, such as those of a level with only successes, bound nothing and are left
out of the rank.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmer2stan.grammar import PriorError
from lmer2stan.transpiler import IDENTITY

from ...data.design.labels import listed
from ...maths.orthogonal import mean_square_factor, null_space
from ...support.arrays import Floats, Indices
from .problem import Problem, TermData
from .separation import Limits, find_limits, separated_columns

_FIRST_SAMPLE = 1000  # This many rows are tried first.


@dataclass(frozen=True, eq=False)
class _Scale:
    """An sd with a flat prior, and the columns whose effects it spreads."""

    name: str
    group: str
    index: Indices
    Z: Floats


def refuse_improper(problem: Problem) -> None:
    model = problem.model
    _refuse_beyond_proof(problem)
    flat = [k for k, coefficient in enumerate(model.coefficients) if coefficient.is_flat]
    if separated := separated_columns(problem, flat):
        names = ", ".join(model.coefficients[k].name for k in separated)
        cause = "The predictors separate the outcomes"
        if model.family.open_side:
            cause = (
                f"The {model.family.name} likelihood levels off under the {model.family.link} link"
            )
        raise PriorError(
            f"{cause}, so nothing bounds {names} and under a flat prior the posterior is improper. "
            "Give a proper prior, or leave the default."
        )
    if not (scales := _flat_scales(problem)):
        return
    limits = find_limits(problem, flat)
    for scale in scales:
        _refuse_alone(limits, scale)
    for some in _suspects(limits, scales):
        _refuse_together(limits, some, [scale.name for scale in some], len(some) + 1)
    for data in problem.terms.values():
        _refuse_in_step(limits, data)


def _refuse_beyond_proof(problem: Problem) -> None:
    """The reasoning here needs each row to bound its predictor as a plain observation does."""
    model, terms = problem.model, problem.design.terms
    causes = [term.value for term in terms.kinds_of_range]
    if terms.frequencies is not None and terms.frequencies.min() < 1:
        causes.append("weights below 1")
    flat = [p.name for p in model.parameters if p.is_flat and None in p.bounds]
    if causes and flat:
        raise PriorError(
            f"With {listed(causes)}, a flat prior on {flat[0]!r} cannot be shown to give a proper "
            "posterior. Give it a proper prior, or leave the default."
        )


def _flat_scales(problem: Problem) -> list[_Scale]:
    scales = [
        _Scale(sd.name, data.term.group_stem, data.index, Z)
        for data in problem.terms.values()
        for sd, Z in zip(data.term.sds, np.hsplit(data.Z, len(data.term.sds)), strict=True)
        if sd.is_flat
    ]
    is_sigma_flat = any(q.name == "sigma" and q.is_flat for q in problem.model.auxiliary)
    # Under other links the coefficients' range does not grow in proportion to sigma.
    if is_sigma_flat and problem.model.family.link is IDENTITY:
        scales.append(_Scale("sigma", "", np.arange(problem.n_rows), np.ones((problem.n_rows, 1))))
    return scales


def _refuse_alone(limits: Limits, scale: _Scale) -> None:
    if (found := _shortage(limits, [scale], needed=2)) is None:
        return
    if scale.name == "sigma":
        raise PriorError(
            "A flat prior on sigma needs 2 more rows than there are coefficients with flat priors, "
            "or the posterior is improper. Give sigma a proper prior."
        )
    spare, rows = found
    n_levels = sum(len(np.unique(scale.index[rows][column != 0])) for column in scale.Z[rows].T)
    raise PriorError(
        f"Under a flat prior on {scale.name!r} the posterior is improper: of the {n_levels} levels "
        f"that bound it, fixed effects with flat priors use up {n_levels - max(spare, 0)}, and 2 "
        "must remain. Give it a proper prior, or leave the default."
    )


def _refuse_together(
    limits: Limits, scales: Sequence[_Scale], names: Sequence[str], needed: int
) -> None:
    if found := _shortage(limits, scales, needed):
        raise PriorError(
            f"Under flat priors on {listed([repr(name) for name in names])} the posterior is "
            f"improper: as they grow together, the data bound {max(found[0], 0)} of their effects "
            f"beyond the fixed effects with flat priors, and must bound {needed}. Give them proper "
            "priors, or leave the defaults."
        )


def _refuse_in_step(limits: Limits, data: TermData) -> None:
    """With the one correlation of cs or ar1 within 1/t² of 1, a level has only one large effect."""
    term = data.term
    flat = [k for k, sd in enumerate(term.sds) if sd.is_flat]
    if not term.cors or term.has_correlation_matrix or term.cors[0].bounds[1] != 1:
        return
    # That corner has the prior mass t^-2, or t^-4 under the default, which vanishes at 1.
    needed = len(flat) + 1 - (2 if term.cors[0].stated else 4)
    if needed > 1:
        Z = data.Z[:, flat] @ np.random.default_rng(0).uniform(1, 2, (len(flat), 1))
        together = _Scale("", term.group_stem, data.index, Z)
        _refuse_together(limits, [together], [term.sds[k].name for k in flat], needed)


def _suspects(limits: Limits, scales: list[_Scale]) -> list[list[_Scale]]:
    """Lists the sets worth trying. Under a normal likelihood, the first fails if any does."""
    groups = dict.fromkeys(scale.group for scale in scales)
    by_group = ([scale for scale in scales if scale.group == group] for group in groups)
    sets = dict.fromkeys(map(tuple, [_crowded(limits, scales), *by_group, scales]))
    return [list(some) for some in sets if len(some) > 1]


def _crowded(limits: Limits, scales: list[_Scale]) -> list[_Scale]:
    """Finds the set with the worst shortage if all rows count, without trying every set.

    By Rado's theorem on transversals, it holds the scales for which a second random draw of effects
    adds no dimension to X and one draw for each scale.
    """
    rng, crowded = np.random.default_rng(0), scales
    for sample in _samples(limits):
        rows = limits.rows[sample]
        firsts = np.hstack([limits.X[sample], *(_effects(s, rows, 1, rng) for s in crowded)])
        seconds = np.hstack([_effects(scale, rows, 1, rng) for scale in crowded])
        factor, width = mean_square_factor(np.hstack([firsts, seconds])), firsts.shape[1]
        rank = _rank(factor[:, :width])
        ranks = (_rank(factor[:, [*range(width), width + k]]) for k in range(len(crowded)))
        if not (crowded := [s for s, r in zip(crowded, ranks, strict=True) if r == rank]):
            break
    return crowded


def _shortage(limits: Limits, scales: Sequence[_Scale], needed: int) -> tuple[int, Indices] | None:
    """If spare dimensions are too few, returns their number and the rows that bound the effects."""
    rng, n_free = np.random.default_rng(0), limits.X.shape[1]
    for sample in _samples(limits):
        pinned = sample[_are_pinned(limits, sample, scales)]
        rows = limits.rows[pinned]
        # Random draws of the effects have the effects' own rank, up to the number of draws.
        draws = sum(_effects(scale, rows, n_free + needed, rng) for scale in scales)
        spare = _rank(np.hstack([limits.X[pinned], draws])) - n_free
        if spare >= needed:
            return None
    return spare, rows


def _samples(limits: Limits) -> Iterator[Indices]:
    """Yields ever more rows. What some rows bound, all do, so a few usually settle it."""
    rng, size, n_rows = np.random.default_rng(0), _FIRST_SAMPLE, len(limits.rows)
    while size < n_rows:
        yield rng.choice(n_rows, size, replace=False)
        size *= 4
    yield np.arange(n_rows)


def _columns(scale: _Scale, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
    """Yields each column at these rows, with its levels, at unit length within each level."""
    index = np.unique(scale.index[rows], return_inverse=True)[1]
    for column in scale.Z[rows].T:
        lengths = np.sqrt(np.bincount(index, column**2))
        yield index, column / np.where(lengths > 0, lengths, 1)[index]


def _effects(scale: _Scale, rows: Indices, n_draws: int, rng: np.random.Generator) -> Floats:
    total = np.zeros((len(rows), n_draws))
    for index, column in _columns(scale, rows):
        total += column[:, None] * rng.normal(size=(index.max(initial=0) + 1, n_draws))[index]
    return total


def _rank(matrix: Floats) -> int:
    return int(matrix.shape[1] - null_space(matrix).shape[1])


def _are_pinned(limits: Limits, sample: Indices, scales: Sequence[_Scale]) -> NDArray[np.bool_]:
    """Finds the rows that the effects and free coefficients cannot move at no cost in fit.

    By Farkas' lemma, they are those that have a weight in some sum of the rows, each taken on its
    open side, that comes to zero.
    """
    sides, n = limits.sides[sample], len(sample)
    if not sides.any():
        return np.ones(n, dtype=bool)
    from scipy import optimize, sparse

    effects = (
        sparse.csr_array((column, (index, np.arange(n))))
        for scale in scales
        for index, column in _columns(scale, limits.rows[sample])
    )
    sums = sparse.vstack([sparse.csr_array(limits.X[sample].T), *effects]) * np.where(
        sides, sides, 1
    )
    # A weight is a part up to 1, which is maximised, and the rest. On a closed row it has any sign.
    lowest = np.concatenate([np.zeros(n), np.where(sides, 0, -np.inf)])
    solution = optimize.milp(
        np.repeat([-1, 0], n),
        constraints=optimize.LinearConstraint(sparse.hstack([sums, sums]), 0, 0),
        bounds=optimize.Bounds(lowest, np.repeat([1, np.inf], n)),
    )
    # Without a solution nothing is proved, so nothing may be refused.
    return np.ones(n, dtype=bool) if solution.x is None else solution.x[:n] > 0.5
