"""Fit.predict and Fit.predict_draws."""

from collections.abc import Iterable, Iterator
from numbers import Integral

import numpy as np
import pandas as pd

from lmer2stan.grammar import DataError, OptionError
from lmer2stan.transpiler import Support

from ...data.design.design import Design
from ...data.design.labels import listed, row_name
from ...data.design.options import ByRow
from ...data.design.replay import Replay
from ...data.design.table import Table
from ...data.tables.formats import read_if_path
from ...maths.families.lookup import law_of
from ...maths.families.row_terms import NO_TERMS, RowTerms
from ...maths.families.truncated import within_bounds
from ...maths.intervals import ESTIMATES, summarise, tail_probability
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices
from ...support.threads import map_in_threads, one_blas_thread
from ..arguments import as_list, by_label, check_choice
from .estimable import is_inestimable
from .predicted import link_of
from .predictor import coded_rows, predictor_by_rows
from .responses import refuse_impossible

Groups = bool | str | Iterable[str]

_KINDS = ("link", "mean", "observation", "category")
_STREAM = 1_000_037  # It keeps these random numbers apart from the fit's others.
_MOST_BYTES = 4 * 2**30


@one_blas_thread()
def predict(
    fit: Fitted,
    newdata: object = None,
    kind: str = "mean",
    groups: Groups = True,
    prob: float = 0.95,
    *,
    parameter: str | None = None,
    new_groups: bool = False,
    weights: ByRow = None,
    offset: ByRow = None,
) -> pd.DataFrame:
    """`mean`, `sd`, `lower` and `upper` for each new row, or else for each fitted one.

    `kind` is "link", "mean" (for the binomial, a probability), "observation" (for the binomial,
    successes), or "category": the probability of each of the response's categories.
    `parameter` asks for one of the family's own, such as "sigma", in place of the response.
    `groups=False` sets the group effects to zero, and a list of names keeps only those.
    `new_groups=True` draws effects for levels that the fit has not seen, which are else refused.
    `weights` and `offset` stand in, on new data, for the model's options of those names.
    """
    tail_probability(prob)
    if kind != "category" and parameter is None and not fit.design.family.support.has_mean:
        raise OptionError('Unordered categories have no mean or interval. Use kind="category".')
    prediction = _Prediction(fit, newdata, kind, groups, new_groups, weights, offset, parameter)
    table = {name: np.empty(prediction.shape) for name in ESTIMATES}
    parts, cores = prediction.chunks(slice(None)), fit.settings.cores
    for positions, found in map_in_threads(lambda values: summarise(values, prob), parts, cores):
        for name, column in found.items():
            table[name][positions] = column
    index = prediction.index
    if kind == "category":
        levels = [index.get_level_values(k) for k in range(index.nlevels)]
        categories = pd.Index(list(fit.design.categories or ()) * len(index), name="category")
        repeated = [level.repeat(prediction.shape[1]) for level in levels]
        index = pd.MultiIndex.from_arrays([*repeated, categories])
    return pd.DataFrame({name: column.ravel() for name, column in table.items()}, index)


@one_blas_thread()
def predict_draws(
    fit: Fitted,
    newdata: object = None,
    kind: str = "mean",
    groups: Groups = True,
    *,
    parameter: str | None = None,
    new_groups: bool = False,
    draws: int | None = None,
    weights: ByRow = None,
    offset: ByRow = None,
) -> Floats:
    """What `predict` summarises, as (draws, rows), or (draws, rows, categories).

    `draws` asks for only that many, evenly spaced over the chains.
    """
    if kind in ("link", "mean") and parameter is None and not fit.design.family.support.has_mean:
        raise OptionError('Unordered categories have no one mean. Use kind="category".')
    n_all = fit.posterior.n_draws
    count = n_all if draws is None else draws
    if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= count <= n_all:
        raise OptionError(f"draws must be a whole number from 1 to {n_all}, not {draws!r}.")
    prediction = _Prediction(fit, newdata, kind, groups, new_groups, weights, offset, parameter)
    if (needed := 8 * count * np.prod(prediction.shape)) > _MOST_BYTES:
        raise OptionError(
            f"{count:,} draws of {len(prediction.index):,} rows would take {needed / 2**30:.1f} "
            f"GB, over the limit of {_MOST_BYTES // 2**30} GB. Ask for fewer rows, or for fewer "
            "draws with draws=, or let predict() summarise them."
        )
    chosen = slice(None) if draws is None else np.arange(count) * n_all // count
    by_row = np.empty((len(prediction.index), count, *prediction.shape[1:]))
    for positions, values in prediction.chunks(chosen):
        by_row[positions] = values.swapaxes(0, 1)
    return by_row.swapaxes(0, 1)


class _Prediction:
    def __init__(
        self,
        fit: Fitted,
        newdata: object,
        kind: str,
        groups: Groups,
        new_groups: bool,
        weights: ByRow,
        offset: ByRow,
        parameter: str | None,
    ) -> None:
        design = fit.design
        check_choice("kind", kind, _KINDS)
        if kind == "category" and design.categories is None:
            raise OptionError('This model\'s response has no categories. Use kind="mean".')
        model = fit.posterior.model
        if parameter is not None:
            link_of(model, parameter)
            check_choice("With a parameter, kind", kind, _KINDS[:2])
            if weights is not None:
                raise OptionError("A parameter is that of a row of weight 1. Leave out weights.")
            if offset is not None and parameter != model.predictors[0].name:
                raise OptionError(f"offset belongs to the mean, and would not change {parameter}.")
        elif kind == "link":
            parameter = model.predictors[0].name
        if newdata is None:
            if weights is not None or offset is not None or new_groups:
                raise OptionError("weights, offset and new_groups belong to new data. Give those.")
            self.index: pd.Index = design.row_labels
        else:
            newdata = read_if_path(newdata)
            self.index = Table(newdata).index
        self._fit, self._kind, self._parameter = fit, kind, parameter
        weights = by_label("weights", weights, self.index)
        offset = by_label("offset", offset, self.index)
        self._rows = coded_rows(design, newdata, _group_names(design, groups), weights, offset)
        _check_levels(self._rows, new_groups)
        if parameter is None or weights is not None:
            self._check_weights(weights is not None)
        self._terms = design.terms if newdata is None else self._new_terms(newdata)
        if newdata is not None and design.dropped_columns:
            _refuse_inestimable(design, newdata, parameter)
        per_row = [len(design.categories or ())] if kind == "category" else []
        self.shape = (len(self.index), *per_row)

    def chunks(self, draws: Indices | slice) -> Iterator[tuple[Indices, Floats]]:
        fit, rows = self._fit, self._rows
        rng = np.random.default_rng([fit.seed, _STREAM])
        for positions, found in predictor_by_rows(fit, rows, draws, int(np.prod(self.shape[1:]))):
            eta, auxiliary = found.eta, found.values
            if self._parameter is not None:
                yield positions, found.parameter(self._parameter, self._kind == "link")
                continue
            refuse_impossible(fit.design.family, eta, positions)
            weights = 1.0 if rows.weights is None else rows.weights[positions]
            trials = 1.0 if rows.trials is None else rows.trials[positions]
            terms, scores = self._terms.take(positions), fit.design.category_scores
            law = law_of(fit.design.family, auxiliary, weights, trials, scores, terms.se)
            if self._kind == "mean":
                yield positions, within_bounds(law, terms).mean(eta)
            elif self._kind == "category":
                yield positions, law.probabilities(eta)
            else:
                yield positions, within_bounds(law, terms).draw(rng, eta)

    def _new_terms(self, newdata: object) -> RowTerms:
        """Reads only what the prediction depends on, so new data can do without the rest."""
        design = self._fit.design
        if self._parameter is not None or self._kind == "category":
            return NO_TERMS
        with_se = self._kind == "observation" or design.formula.additions.truncates
        return design.replay_terms(newdata, with_se, self._rows.trials)

    def _check_weights(self, are_given: bool) -> None:
        """Weights must be there if the result depends on them, and not be given if it does not."""
        design, rows, is_observation = self._fit.design, self._rows, self._kind == "observation"
        family, option = design.family, design.coding.weights
        source = "" if option is None else f" ({option.expression or 'an array in the fit'})"
        added = design.formula.additions
        if added.truncates and self._kind == "mean" and family.support is Support.SUCCESSES:
            if rows.trials is None:
                raise DataError("A truncated mean needs the trials, which the new data lack.")
            return
        if is_observation and family.support is Support.SUCCESSES:
            if rows.trials is None:
                remedy = "Add the columns" if option is None else "Add them, or pass weights="
                raise DataError(
                    f"An observation of {design.formula.response_name} needs its number of trials"
                    f'{source}, which the new data lack in some rows. {remedy}. kind="mean" gives '
                    "the probability without them."
                )
            return
        uses_variance = self._kind == "mean" and (family.logs_response or added.truncates)
        takes_precisions = family.weights_are_precisions and not (added.weights or added.se)
        if not (takes_precisions and (is_observation or uses_variance)):
            if are_given:
                raise OptionError(
                    f'weights would change nothing: kind="{self._kind}" of this {family.name} '
                    "model does not depend on them. For a weighted average of the rows, weight "
                    "the columns of predict_draws()."
                )
            return
        if option is not None and rows.weights is None:
            raise DataError(
                f"This prediction depends on the weights{source}, which the new data lack in some "
                "rows. Add them, or pass weights=."
            )
        if rows.weights is not None and not rows.weights.all():
            where = row_name(rows.weights.argmin())
            raise DataError(f"The weight is 0 in {where}, which means an infinite variance.")


def _check_levels(rows: Replay, new_groups: bool) -> None:
    if not isinstance(new_groups, bool | np.bool_):
        raise OptionError(f"new_groups is True or False, not {new_groups!r}.")
    if new_groups and not rows.random:
        raise OptionError("new_groups=True would change nothing: no group effects are used here.")
    for block in rows.random:
        if block.new_levels and not new_groups:
            first = int((block.index >= len(block.levels)).argmax())
            label = block.new_levels[block.index[first] - len(block.levels)]
            raise DataError(
                f"{block.group} is {label!r} in {row_name(first)} of the new data, a level that "
                "the fit has not seen. If it is a new group and no mistake, pass new_groups=True "
                "to draw its effects from the population."
            )


def _group_names(design: Design, groups: Groups) -> list[str]:
    known = list(dict.fromkeys(block.group for block in design.random))
    if isinstance(groups, bool | np.bool_):
        return known if groups else []
    names = as_list(groups)
    for name in names:
        check_choice("groups is True, False or names of groups. It", name, known)
    return [str(name) for name in names]


def _refuse_inestimable(design: Design, newdata: object, only: str | None) -> None:
    if (is_bad := is_inestimable(design, newdata, only)).any():
        raise DataError(
            f"The fitted data say nothing of the combination in {row_name(is_bad.argmax())} of the "
            f"new data: it depends on the dropped {listed(design.dropped_columns)}. Leave it out."
        )
