"""Cross-validation without refitting: leaves out each row, or each group, by reweighting draws."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lmer2stan.grammar import OptionError, suggest
from lmer2stan.transpiler import Nest

from ..arrays import Floats, Indices, chunks
from ..prediction.predictor import coded_rows, predictor_by_rows
from ..problem import Problem
from ..threads import map_in_threads, one_blas_thread
from .collapsed import drawn_factors
from .integration import WIDEST_BLOCK, Sets, UnsettledError
from .psis import FEWEST_DRAWS, leave_out
from .scores import Loo, Scored

if TYPE_CHECKING:
    from ..results import Fit

_DOUBTFUL_K = 0.5
_LARGEST_LEVEL = 100  # rows; beyond that, one row has little hold on its level's effects
_MOST_SUMS = 25_000_000  # numbers held at once


@one_blas_thread()
def loo(fit: "Fit", by: Any = None) -> Loo:
    """How well the model predicts rows that it has not seen, by PSIS-LOO.

    With `by`, whole groups are left out. It names a grouping factor or another of the model's
    columns, or holds a label for each row of the data.
    """
    problem, n_draws = fit.job.problem, fit.posterior.n_draws
    if problem.model.prior_only:
        raise OptionError("Cross-validation needs the data. Fit again without prior_only.")
    if n_draws < FEWEST_DRAWS:
        raise OptionError(f"Cross-validation needs at least {FEWEST_DRAWS} draws, not {n_draws}.")
    if by is None:
        unit, labels = np.arange(problem.n_rows), pd.Index(fit.design.rows, name="row")
        scores = _by_row(fit)
    else:
        unit, labels = _units(problem, by)
        scores = _by_group(fit, unit, str(labels.name))
    scores[:, 0] += np.bincount(unit, problem.observed.log_constant())
    return Loo(
        pointwise=pd.DataFrame(scores, labels, ["elpd", "p_loo", "pareto_k"]),
        by=None if by is None else str(labels.name),
        n_draws=n_draws,
        faults=tuple(fit.diagnostics.faults),
        scored=Scored.of(fit.design, unit),
    )


def _row_kernels(
    fit: "Fit", is_wanted: NDArray[np.bool_] | None = None
) -> Iterator[tuple[Indices, Floats]]:
    """Rows, and their log likelihood without its constants, as (rows, draws)."""
    observed, auxiliary = fit.job.problem.observed, fit.posterior.auxiliary
    groups = {block.group for block in fit.design.random}
    fitted = coded_rows(fit.design, None, groups, None, None)
    for rows, eta in predictor_by_rows(fit, fitted, slice(None), is_wanted=is_wanted):
        yield rows, observed.take(rows).log_kernel(eta, auxiliary).T


def _by_row(fit: "Fit") -> Floats:
    problem = fit.job.problem
    scores = np.empty((problem.n_rows, 3))
    for rows, found in map_in_threads(leave_out, _row_kernels(fit), fit.settings.cores):
        scores[rows] = found
    is_doubtful = scores[:, 2] > _DOUBTFUL_K
    for data in problem.terms.values():  # A row alone in its level can have a low k by chance.
        is_doubtful |= np.bincount(data.index)[data.index] == 1
    for rows, log_likelihood in _given_their_levels(fit, np.flatnonzero(is_doubtful)):
        elpd, _, k = leave_out(log_likelihood).T
        better = np.column_stack([elpd, scores[rows, :2].sum(axis=1) - elpd, k])
        is_better = k < np.maximum(scores[rows, 2], _DOUBTFUL_K)
        scores[rows[is_better]] = better[is_better]
    return scores


def _given_their_levels(fit: "Fit", rows: Indices) -> Iterator[tuple[Indices, Floats]]:
    """These rows' likelihood, each with the effects of its smallest level integrated out.

    A row that is nearly alone in a level decides its effects, which reweighting cannot undo.
    """
    problem = fit.job.problem
    blocks = [block for nest in problem.nests for block in nest]
    blocks = [b for b in blocks if problem.model.family.is_normal or b.width <= WIDEST_BLOCK]
    if not blocks or not len(rows):
        return
    sizes = np.array([np.bincount(index)[index[rows]] for index in map(problem.index, blocks)])
    choice = np.where(sizes.min(axis=0) <= _LARGEST_LEVEL, sizes.argmin(axis=0), -1)
    factors, read = drawn_factors(fit), fit.effects.reader()
    for number, block in enumerate(blocks):
        index, own = problem.index(block), rows[choice == number]
        order, bounds = _sorted_into(index, [])
        own = own[np.argsort(fit.effects.tiles(block.terms[0].stem)[index[own]], kind="stable")]
        for part in chunks(len(own), fit.posterior.n_draws):
            members = [order[bounds[level] : bounds[level + 1]] for level in index[own[part]]]
            owner = np.repeat(np.arange(len(members)), list(map(len, members)))
            together = np.concatenate(members)
            with suppress(UnsettledError):  # These rows then keep their high Pareto k.
                whole, rest = (
                    Sets(fit, factors, read, (block,), together, owner, counted).log_likelihood()
                    for counted in (np.ones(len(owner)), 1.0 * (together != own[part][owner]))
                )
                yield own[part], whole - rest


def _by_group(fit: "Fit", unit: Indices, name: str) -> Floats:
    problem = fit.job.problem
    nest = _blocks_within(problem, unit, name)
    if not nest:
        return np.vstack([leave_out(sums) for sums in _summed_kernels(fit, unit)])
    order, bounds = _sorted_into(unit, [problem.index(block) for block in nest])
    factors, read, scores = drawn_factors(fit), fit.effects.reader(), []
    for part in chunks(len(bounds) - 1, fit.posterior.n_draws):
        rows = order[bounds[part.start] : bounds[part.stop]]
        sets = Sets(fit, factors, read, nest, rows, unit[rows] - part.start, np.ones(len(rows)))
        try:
            scores.append(leave_out(sets.log_likelihood()))
        except UnsettledError:
            raise _refusal(name, "quadrature does not settle on their effects' integral") from None
    return np.vstack(scores)


def _summed_kernels(fit: "Fit", unit: Indices) -> Iterator[Floats]:
    """(units, draws) in order. A few units may touch every level, so many share a pass."""
    n_units, n_draws = unit.max() + 1, fit.posterior.n_draws
    step = max(1, _MOST_SUMS // n_draws)
    for first in range(0, n_units, step):
        sums = np.zeros((min(step, n_units - first), n_draws))
        for rows, kernels in _row_kernels(fit, (first <= unit) & (unit < first + step)):
            for place, kernel in zip(unit[rows] - first, kernels, strict=True):
                sums[place] += kernel
        yield from (sums[part] for part in chunks(*sums.shape))


def _sorted_into(unit: Indices, finer: list[Indices]) -> tuple[Indices, Indices]:
    """The rows in order, and where each unit's begin and end."""
    return np.lexsort([*finer, unit]), np.concatenate([[0], np.bincount(unit).cumsum()])


def _blocks_within(problem: Problem, unit: Indices, name: str) -> Nest:
    """The blocks whose levels leave with the groups, finest first."""
    blocks = (b for nest in problem.nests for b in nest if _lies_within(problem.index(b), unit))
    nest = tuple(sorted(blocks, key=lambda block: -block.n_levels))
    for inner, outer in pairwise(nest):
        if not _lies_within(problem.index(inner), problem.index(outer)):
            raise _refusal(name, f"{inner.group} and {outer.group} are crossed within them")
    if nest and not problem.model.family.is_normal:
        cause = "without a normal response their effects need quadrature, which takes"
        if len(nest) > 1:
            groups = " and ".join(block.group for block in nest)
            raise _refusal(name, f"{cause} one grouping factor, not {groups}")
        if nest[0].width > WIDEST_BLOCK:
            raise _refusal(name, f"{cause} up to {WIDEST_BLOCK} a level, not {nest[0].width}")
    return nest


def _lies_within(inner: Indices, outer: Indices) -> bool:
    return len(np.unique(inner * (outer.max() + 1) + outer)) == int(inner.max()) + 1


def _refusal(name: str, cause: str) -> OptionError:
    return OptionError(
        f"Whole levels of {name} cannot be left out without refitting: {cause}. Leave out rows "
        "with loo(), or fit the model again without each group."
    )


def _units(problem: Problem, by: Any) -> tuple[Indices, pd.Index]:
    design, name = problem.design, getattr(by, "name", None) or "group"
    if isinstance(by, str):
        for block in design.random:
            if block.group == by:
                return block.index.astype(np.intp), pd.Index(block.levels, name=by)
        if by not in design.frame:
            groups = list(dict.fromkeys(block.group for block in design.random))
            raise OptionError(
                f"The model has no grouping factor or column {by!r}.{suggest(by, groups)} Name "
                f"one ({', '.join(groups) or 'it has no groups'}), or pass labels: by=data[{by!r}]."
            )
        name, labels = by, design.frame[by].to_numpy()
    elif np.shape(by) == (design.selection.n_given,):
        labels = np.asarray(by, dtype=object)[design.rows]
    else:
        raise OptionError(
            "by names a grouping factor, or holds a label for each of the data's "
            f"{design.selection.n_given} rows."
        )
    unit, found = pd.factorize(labels)
    if unit.min() < 0 or len(found) < 2:
        raise OptionError("by needs a label for every fitted row, and at least two groups.")
    return unit, pd.Index(found, name=name)
