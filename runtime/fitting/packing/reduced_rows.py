"""Fewer rows that say the same as the design's."""

from dataclasses import replace

import numpy as np

from lmer2stan.transpiler import Block, Plan

from ...support.arrays import Floats, Indices
from ..pilot.rounds import Pilot
from ..problem.likelihood_rows import LikelihoodRows
from ..problem.problem import Problem
from ..problem.reducing import nesting_of, reduce_rows
from .repeats import distinct_cells, distinct_rows


def rows_for(plan: Plan, problem: Problem, pilot: Pilot | None) -> LikelihoodRows:
    match plan.rows:
        case "each":
            return problem.rows
        case "repeated":
            return replace(problem.rows, distinct=distinct_rows(problem))
        case "merged":
            return _merged(problem)
        case "rotated":
            assert pilot is not None
            return _rotated(problem, plan.largest_block, pilot.reference)


def _merged(problem: Problem) -> LikelihoodRows:
    """Successes are summed with their trials, and counts with their exposures."""
    rows, (kept, cell) = problem.rows, distinct_cells(problem)
    trials, offset = rows.trials, rows.offset
    if trials is None:
        offset = np.log(np.bincount(cell, None if offset is None else np.exp(offset)))
    else:
        trials = np.bincount(cell, trials).astype(float)
        offset = None if offset is None else offset[kept]
    return replace(
        rows,
        response=np.bincount(cell, rows.response).astype(float),
        X=rows.X[kept],
        Z={stem: Z[kept] for stem, Z in rows.Z.items()},
        level={stem: level[kept] for stem, level in rows.level.items()},
        trials=trials,
        offset=offset,
    )


def _rotated(problem: Problem, block: Block, reference: Floats) -> LikelihoodRows:
    """Finds rows that give the same weighted sum of squared residuals whatever the effects are.

    A QR decomposition in each level of the largest block gives a row for each of its effects.
    What remains of the other columns needs one more row for each column.
    """
    others = [data for data in problem.terms.values() if data.term not in block.terms]

    def wide_columns(rows: Indices) -> Floats:
        return np.vstack([
            np.where(data.index[rows] == np.arange(len(data.levels))[:, None], column, 0)
            for data in others
            for column in data.basis.T @ data.Z.T[:, rows]
        ])  # fmt: skip

    offset = problem.design.offset
    y = problem.observed.y - problem.X @ reference - (0 if offset is None else offset)
    nesting, weights = nesting_of(problem, (block,)), problem.observed.weights
    reduction = reduce_rows(problem, nesting, weights, y, wide_columns)
    sizes = np.sqrt(np.diag(reduction.within)) + 1e-150
    values, vectors = np.linalg.eigh(reduction.within / sizes / sizes[:, None])
    remainder = (vectors * np.sqrt(np.maximum(values, 0))).T * sizes
    root = np.vstack([np.hstack(list(reduction.D)).T, remainder])

    ends = np.cumsum([len(data.levels) * data.term.width for data in others])
    *wide, fixed = np.split(root[:, :-1], ends, axis=1)
    X = fixed @ np.linalg.inv(problem.to_beta)
    own = np.vstack([np.hstack(list(reduction.R)).T, np.zeros((len(remainder), block.width))])
    level = np.arange(len(own)) % block.n_levels
    inverses = {stem: np.linalg.inv(data.basis) for stem, data in problem.terms.items()}
    spans = zip(block.terms, block.spans, strict=True)
    return LikelihoodRows(
        design=problem.design,
        response=root[:, -1] + X @ reference,
        X=X,
        Z={term.stem: own[:, span] @ inverses[term.stem] for term, span in spans},
        level={term.stem: level for term in block.terms},
        Z_by_effect={
            data.term.stem: Z @ np.kron(inverses[data.term.stem], np.eye(len(data.levels)))
            for data, Z in zip(others, wide, strict=True)
        },
    )
