"""Cross-validation without refitting: leaves out each case, or each group, by reweighting draws."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError, suggest
from lmer2stan.transpiler import Nest

from ...data.design.design import Design
from ...fitting.problem.problem import Problem
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices, chunk_length, chunks, lies_within
from ...support.threads import map_in_threads, one_blas_thread
from ..arguments import by_label
from ..prediction.predictor import fitted_rows, predictor_by_rows
from .cases import Cases
from .integration import WIDEST_BLOCK, CaseSets, UnsettledError
from .psis import FEWEST_DRAWS, leave_out
from .scores import Loo

_DOUBTFUL_K = 0.5
_LARGEST_LEVEL = 100  # Among more cases than this, one barely moves their level's effects.
_MOST_SUMS = 25_000_000


@one_blas_thread()
def loo(fit: Fitted, by: Any = None) -> Loo:
    """How well the model predicts a case that it has not seen, by PSIS-LOO.

    A case is a row, or one of the trials or repeats that a row stands for. With `by`, whole groups
    are left out. It names a grouping factor or another of the model's columns, or holds a label
    for each row of the data.
    """
    problem, n_draws, rows = fit.job.problem, fit.posterior.n_draws, fit.design.rows
    if problem.model.prior_only:
        raise OptionError("Cross-validation needs the data. Fit again without prior_only.")
    if n_draws < FEWEST_DRAWS:
        raise OptionError(f"Cross-validation needs at least {FEWEST_DRAWS} draws, not {n_draws}.")
    cases = Cases.single(problem)
    if by is None:
        unit, labels = np.arange(len(cases.row)), pd.Index(rows[cases.row], name="row")
        scores, counts = _by_case(fit, cases), cases.count
    else:
        group, labels = _groups(fit.design, by)
        present, unit = np.unique(group[cases.row], return_inverse=True)  # Some have no trials.
        scores, labels = _by_group(fit, group, str(labels.name))[present], labels[present]
        counts = np.ones(len(present))
    scores[:, 0] += np.bincount(unit, cases.count * cases.observed.log_constant()) / counts
    table = pd.DataFrame(scores, labels, ["elpd", "p_loo", "pareto_k"])
    name = None if by is None else str(labels.name)
    return Loo(table, counts, cases, unit, rows, name, n_draws, fit.failure_notes)


def _kernels(fit: Fitted, cases: Cases) -> Iterator[tuple[Indices, Floats]]:
    """Yields some cases at a time, with their log likelihood's kernel as (cases, draws)."""
    fitted = fitted_rows(fit.design)
    sizes = np.bincount(cases.row, minlength=len(fitted.X))
    starts = sizes.cumsum() - sizes
    for rows, found in predictor_by_rows(fit, fitted, slice(None), is_wanted=sizes > 0):
        for nth in range(sizes[rows].max()):
            has_it = sizes[rows] > nth
            own, at = starts[rows[has_it]] + nth, found if has_it.all() else found.take(has_it)
            yield own, cases.observed.take(own).log_kernel(at.eta, at.values).T


def _by_case(fit: Fitted, cases: Cases) -> Floats:
    scores = np.empty((len(cases.row), 3))
    for own, found in map_in_threads(leave_out, _kernels(fit, cases), fit.settings.cores):
        scores[own] = found
    for own, log_likelihood in _given_their_levels(fit, cases, scores[:, 2].copy()):
        elpd, _, k = leave_out(log_likelihood).T
        better = np.column_stack([elpd, scores[own, :2].sum(axis=1) - elpd, k])
        is_better = k < np.maximum(scores[own, 2], _DOUBTFUL_K)
        scores[own[is_better]] = better[is_better]
    return scores


def _given_their_levels(fit: Fitted, cases: Cases, k: Floats) -> Iterator[tuple[Indices, Floats]]:
    """Yields each doubtful case's likelihood, with its smallest level's effects integrated out.

    A case that is nearly alone in a level decides its effects, which reweighting cannot undo.
    """
    problem, read = fit.job.problem, fit.effects.reader()
    is_exact = problem.model.likelihood.is_linear_normal
    blocks = [b for nest in problem.nests for b in nest if is_exact or b.width <= WIDEST_BLOCK]
    if not blocks:
        return
    indices = [problem.index(block)[cases.row] for block in blocks]
    sizes = np.array([np.bincount(index, cases.count)[index] for index in indices])
    # A case that is alone in its level can have a low k by chance.
    is_doubtful = sizes.min(axis=0) <= np.where(k > _DOUBTFUL_K, _LARGEST_LEVEL, 1)
    for number, (block, index) in enumerate(zip(blocks, indices, strict=True)):
        doubtful = np.flatnonzero(is_doubtful & (sizes.argmin(axis=0) == number))
        tiles = fit.effects.tiles(block.terms[0].stem)[index[doubtful]]
        doubtful = doubtful[np.argsort(tiles, kind="stable")]
        order, bounds = _sorted_into(index, [])
        for own in (doubtful[part] for part in chunks(len(doubtful), fit.posterior.n_draws)):
            members = [order[bounds[level] : bounds[level + 1]] for level in index[own]]
            owner = np.repeat(np.arange(len(own)), list(map(len, members)))
            whole = cases.take(together := np.concatenate(members))
            rest = replace(whole, count=whole.count - (together == own[owner]))
            with suppress(UnsettledError):  # These cases then keep their high Pareto k.
                sets = (CaseSets(fit, read, (block,), some, owner) for some in (whole, rest))
                yield own, np.subtract(*(some.log_likelihood() for some in sets))


def _by_group(fit: Fitted, group: Indices, name: str) -> Floats:
    problem, cases = fit.job.problem, Cases.whole_rows(fit.job.problem)
    nest = _blocks_within(problem, group, name)
    order, bounds = _sorted_into(group, [problem.index(block) for block in nest])
    n_groups, n_draws = len(bounds) - 1, fit.posterior.n_draws
    read, scores = fit.effects.reader(), []
    # Groups that hold no level may each touch all of them, so many share one pass over the effects.
    step = chunk_length(n_draws) if nest else max(1, _MOST_SUMS // n_draws)
    for first in range(0, n_groups, step):
        rows = order[bounds[first] : bounds[min(first + step, n_groups)]]
        if nest:
            sets = CaseSets(fit, read, nest, cases.take(rows), group[rows] - first)
            try:
                logs = sets.log_likelihood()
            except UnsettledError:
                raise _refusal(name, "quadrature does not settle on their effects") from None
        else:
            logs, rows = np.zeros((group[rows[-1]] + 1 - first, n_draws)), np.sort(rows)
            for own, kernels in _kernels(fit, cases.take(rows)):
                for place, kernel in zip(group[rows[own]] - first, kernels, strict=True):
                    logs[place] += kernel
        scores += [leave_out(logs[part]) for part in chunks(*logs.shape)]
    return np.vstack(scores)


def _sorted_into(coarsest: Indices, finer: list[Indices]) -> tuple[Indices, Indices]:
    """Returns the order that sorts by these indices, and the bounds of the coarsest's runs."""
    return np.lexsort([*finer, coarsest]), np.concatenate([[0], np.bincount(coarsest).cumsum()])


def _blocks_within(problem: Problem, group: Indices, name: str) -> Nest:
    """Returns the blocks whose levels are left out with the groups, finest first."""
    blocks = (b for nest in problem.nests for b in nest if lies_within(problem.index(b), group))
    nest = tuple(sorted(blocks, key=lambda block: -block.n_levels))
    for inner, outer in pairwise(nest):
        if not lies_within(problem.index(inner), problem.index(outer)):
            raise _refusal(name, f"{inner.group} and {outer.group} are crossed within them")
    if nest and not problem.model.likelihood.is_linear_normal:
        cause = "without a normal response their effects need quadrature, which takes"
        if len(nest) > 1:
            groups = " and ".join(block.group for block in nest)
            raise _refusal(name, f"{cause} one grouping factor, not {groups}")
        if nest[0].width > WIDEST_BLOCK:
            raise _refusal(name, f"{cause} up to {WIDEST_BLOCK} a level, not {nest[0].width}")
    return nest


def _refusal(name: str, cause: str) -> OptionError:
    return OptionError(
        f"Whole levels of {name} cannot be left out without refitting: {cause}. Fit the model "
        "without each in turn, and predict it. Without `by`, loo scores only known levels."
    )


def _groups(design: Design, by: Any) -> tuple[Indices, pd.Index]:
    """Returns each fitted row's group, and the groups' labels."""
    if isinstance(by, str):
        blocks = {block.group: block for block in design.random}
        if by in blocks:
            return blocks[by].index.astype(np.intp), pd.Index(blocks[by].levels, name=by)
        if by not in design.frame:
            raise OptionError(
                f"The model has no grouping factor or column {by!r}.{suggest(by, blocks)} Name "
                f"one ({', '.join(blocks) or 'it has no groups'}), or pass labels: by=data[{by!r}]."
            )
        name, labels = by, design.frame[by]
    else:
        name, labels = getattr(by, "name", None) or "group", _at_fitted_rows(design, by)
    group, found = pd.factorize(np.asarray(labels))
    if group.min() < 0 or len(found) < 2:
        raise OptionError("by needs a label for every fitted row, and at least two groups.")
    return group, pd.Index(found, name=name)


def _at_fitted_rows(design: Design, by: Any) -> Any:
    wanted, n_given = design.row_labels, design.selection.n_given
    is_whole = np.shape(by) == (n_given,)
    if isinstance(by, pd.Series) and not (is_whole and by.index[design.rows].equals(wanted)):
        return by_label("by", by, wanted)
    if not is_whole:
        raise OptionError(
            f"by names a grouping factor, or holds a label for each of the data's {n_given} rows."
        )
    return np.asarray(by, dtype=object)[design.rows]
