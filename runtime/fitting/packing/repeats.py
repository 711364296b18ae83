"""Rows that repeat one another and need be computed only once."""

from ...maths.elimination.patterns import group_equal
from ...support.arrays import Indices
from ..problem.problem import Problem


def distinct_rows(problem: Problem) -> tuple[Indices, Indices]:
    """Returns where each distinct row of X first occurs, and which of them each row is."""
    return group_equal(problem.design.X.to_numpy(dtype=float).T, problem.n_rows)


def distinct_cells(problem: Problem) -> tuple[Indices, Indices]:
    """Does the same for rows with one linear predictor. Poisson rows may differ in offset."""
    design = problem.design
    keys = [*design.X.to_numpy(dtype=float).T]
    keys += [key for data in problem.terms.values() for key in (data.index, *data.Z.T)]
    if design.offset is not None and design.trials is not None:
        keys.append(design.offset)
    return group_equal(keys, problem.n_rows)
