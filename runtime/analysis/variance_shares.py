"""Fit.icc and Fit.r2: shares of the variance on the scale of the linear predictor.

The definitions are those of Nakagawa, Johnson and Schielzeth (2017). A row counts as often as
it has trials or cases, so summing or counting the rows changes nothing. With zero inflation or a
hurdle, the shares are those within the base family. The fixed and group effects are those of the
mean's predictor. Other predictors count through the residual variance, averaged over the rows.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError

from ..maths.families.lookup import law_of
from ..maths.intervals import summarise
from ..maths.orthogonal import mean_square_factor
from ..posterior.fitted import Fitted
from ..support.arrays import Floats, Indices
from ..support.threads import one_blas_thread
from .prediction.predicted import Predicted, spans_of
from .prediction.predictor import covariance_factor, fitted_rows, predictor_by_rows
from .prediction.responses import cases_by_row


def icc(fit: Fitted, prob: float = 0.95) -> pd.DataFrame:
    """Each grouping factor's share of the variance that the fixed effects leave.

    With several factors, a last row `(all)` gives their sum. With random slopes, a factor's
    variance is its average over the observations.
    """
    between = _between_groups(fit)
    if not between:
        raise OptionError(
            "An intraclass correlation needs groups, and the mean's formula has no bar."
        )
    explained = np.sum(list(between.values()), axis=0)
    between |= {"(all)": explained} if len(between) > 1 else {}
    return _shares(between, explained + _residual(fit), "group", prob)


@one_blas_thread()
def r2(fit: Fitted, prob: float = 0.95) -> pd.DataFrame:
    """The share of the variance due to the fixed effects (marginal), and with the groups too."""
    own = fit.posterior.model.predictors[0].columns
    X, beta = fit.design.X.to_numpy(dtype=float)[:, own], fit.posterior.beta[:, own]
    cases = cases_by_row(fit.design)
    # Below its first row, the factor of [1, X] is that of the centred X.
    whole = mean_square_factor(_weighted_rows(np.column_stack([np.ones(len(X)), X]), cases))
    fixed = ((beta @ whole[1:, 1:].T) ** 2).sum(axis=1) / (1 - 1 / max(cases.sum(), 2))
    both = fixed + sum(_between_groups(fit).values())
    return _shares({"marginal": fixed, "conditional": both}, both + _residual(fit), "r2", prob)


def _shares(parts: Mapping[str, Floats], total: Floats, name: str, prob: float) -> pd.DataFrame:
    draws = np.column_stack(list(parts.values())) / total[:, None]
    return pd.DataFrame(summarise(draws, prob), pd.Index(list(parts), name=name))


def _between_groups(fit: Fitted) -> dict[str, Floats]:
    variances: dict[str, Floats] = {}
    for data in fit.job.problem.terms.values():
        columns = spans_of(data.term.feeds).get(fit.posterior.model.predictors[0].name)
        if columns is None:
            continue
        typical = mean_square_factor(_weighted_rows(data.Z[:, columns], cases_by_row(fit.design)))
        own = ((typical @ covariance_factor(fit, data)[:, columns]) ** 2).sum(axis=(1, 2))
        variances[data.term.source.group] = own + variances.get(data.term.source.group, 0)
    return variances


def _weighted_rows(matrix: Floats, cases: Floats) -> Floats:
    """The mean square of these rows is that of the matrix with each row repeated for its cases."""
    return np.asarray(matrix * np.sqrt(cases / cases.mean())[:, None])


def _residual(fit: Fitted) -> Floats:
    """Carries the variance of one observation to the link's scale at the response's mean."""
    design, counts = fit.design, cases_by_row(fit.design)
    shares = design.response / (1 if design.trials is None else np.maximum(design.trials, 1))
    counts = counts if design.precisions is None else design.precisions
    is_ordinary = law_of(design.family, {}).is_ordinary(design.response)
    mean = float(np.average(shares, weights=counts * is_ordinary))
    find = _with_shared_parameters if fit.job.problem.n_predictors == 1 else _averaged_over_rows
    variance = find(fit, mean)
    if design.terms.kinds_of_range and not np.allclose(variance, find(fit, mean / 2), 1e-9, 0):
        raise OptionError(
            f"In the {design.family.name} family with the {design.family.link} link, this share "
            "depends on the response's mean, which censored or truncated rows do not give."
        )
    return variance


def _with_shared_parameters(fit: Fitted, mean: float) -> Floats:
    design, se = fit.design, fit.design.terms.se
    weights = design.frequencies if design.precisions is None else design.precisions
    dispersion = 1.0 if design.precisions is None else float(np.mean(1 / design.precisions))
    typical_se = None if se is None else np.sqrt(np.average(se**2, weights=weights, keepdims=True))
    law = law_of(design.family, fit.posterior.auxiliary, se=typical_se)
    return law.variance_on_link(mean, dispersion)


def _averaged_over_rows(fit: Fitted, mean: float) -> Floats:
    design, cases = fit.design, cases_by_row(fit.design)

    def by_row(rows: Indices, at: Predicted) -> Floats:
        weights = 1.0 if design.precisions is None else design.precisions[rows]
        law = law_of(design.family, at.values, weights, se=design.terms.take(rows).se)
        flat = law.variance_on_link(mean, 1)
        return flat.reshape(len(at.eta) if flat.size > 1 else 1, -1) + np.zeros_like(at.eta)

    parts = predictor_by_rows(fit, fitted_rows(design), slice(None), is_wanted=cases > 0)
    return np.asarray(sum(by_row(rows, at) @ cases[rows] for rows, at in parts) / cases.sum())
