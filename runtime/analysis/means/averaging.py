"""Predicting on a table, and averaging its rows draw by draw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, OptionError

from ...data.design.design import Design
from ...data.design.labels import listed
from ...data.design.replay import Replay
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices, chunks
from ...support.threads import one_blas_thread
from ..prediction.estimable import is_inestimable
from ..prediction.predicted import offsets_at, predicted
from ..prediction.predictor import covariance_factor
from .estimands import Estimand
from .over_groups import group_covariance, over_groups

_MOST_NUMBERS = 2**27


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows to predict, and the means that they are to be combined into."""

    keys: pd.DataFrame  # It has a row for each mean.
    table: pd.DataFrame
    owners: Indices  # Each of the table's rows belongs to this mean. The numbers never fall.
    weights: Floats  # Only their ratios within a mean count.
    remarks: tuple[str, ...]  # These say how the rows were chosen.


@dataclass(frozen=True, eq=False)
class Averages:
    keys: pd.DataFrame
    draws: Floats  # It is (keys, draws), with NaN for a mean that the data say nothing of.
    quantity: str
    note: str


@one_blas_thread()
def average(fit: Fitted, cells: Cells, estimand: Estimand) -> Averages:
    design, posterior = fit.design, fit.posterior
    if len(cells.keys) * posterior.n_draws > _MOST_NUMBERS:
        raise OptionError(f"{len(cells.keys):,} means are too many. Choose fewer values with at=.")
    rows = _coded(design, cells.table, estimand.is_over_groups)
    X = rows.X.to_numpy(dtype=float)
    terms = [
        (data.term, block.Z.to_numpy(dtype=float), covariance_factor(fit, data))
        for block, data in zip(rows.random, fit.job.problem.terms.values(), strict=False)
    ]
    shares = cells.weights / np.bincount(cells.owners, cells.weights)[cells.owners]
    totals = np.zeros((len(cells.keys), posterior.n_draws))
    model = posterior.model
    numbers = max([4, *(term.width for term in model.terms)]) * len(model.predictors) ** 2
    for part in chunks(len(X), posterior.n_draws * numbers):
        offsets = offsets_at(model, rows, part)
        at = predicted(model, X[part], posterior.beta, [], offsets, posterior.auxiliary)
        covariance = group_covariance(at, ((term, Z[part], factor) for term, Z, factor in terms))
        owners, starts = np.unique(cells.owners[part], return_index=True)
        weighted = over_groups(estimand.of_cells, estimand.predictor, at, covariance) * shares[part]
        totals[owners] += np.add.reduceat(weighted, starts, axis=1).T
    draws = estimand.finish(totals)
    remarks = [*estimand.remarks, *cells.remarks, *_offset_remarks(rows.offset)]
    if design.dropped_columns and len(lost := _inestimable_means(design, cells, estimand.only)):
        draws[lost] = np.nan
        remarks.append("NaN where a mean takes in a combination that the data say nothing of")
    return Averages(cells.keys, draws, estimand.label, "; ".join(remarks) + ".")


def _coded(design: Design, table: pd.DataFrame, with_groups: bool) -> Replay:
    offset, option = None, design.coding.offset
    if design.offset is not None and option is not None and option.expression is None:
        # An offset given as an array is held at its mean, beside those in the formula.
        in_formula = design.replay(design.frame, False, offset=np.zeros(len(design.frame))).offset
        assert in_formula is not None
        offset = np.full(len(table), (design.offset - in_formula).mean())
    # Weights and trials play no part here. Their columns may be held at means that are no counts.
    return design.replay(table, with_groups, weights=np.zeros(len(table)), offset=offset)


def _offset_remarks(offset: Floats | None) -> list[str]:
    if offset is None:
        return []
    low, high = f"{offset.min():.6g}", f"{offset.max():.6g}"
    return [f"the offset is {low}" if low == high else f"the offset runs from {low} to {high}"]


def _inestimable_means(design: Design, cells: Cells, only: str | None) -> Indices:
    lost = np.unique(cells.owners[is_inestimable(design, cells.table, only)])
    if len(lost) == len(cells.keys):
        raise DataError(
            "Each of these means takes in a combination of predictors that the data say nothing "
            f"of: it depends on the dropped {listed(design.dropped_columns)}. Use by= or at= to "
            "ask for combinations that occur, or fit without a predictor that others determine."
        )
    return lost
