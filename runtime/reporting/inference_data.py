"""Fit.to_arviz."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import Parameter

from ..analysis.prediction.predicting import predict_draws
from ..analysis.prediction.predictor import fitted_rows, predictor_by_rows
from ..analysis.prediction.responses import observed_response
from ..posterior.fitted import Fitted
from ..posterior.storage.provenance import versions
from ..support.arrays import Floats
from ..support.extras import require

_MOST_BYTES = 4 * 2**30
_OWN_NAMES = ("chain", "draw", "row", "y", "beta", "coefficient", "threshold", "thresholds")


def to_arviz(
    fit: Fitted,
    effects: bool = True,
    posterior_predictive: bool = False,
    log_likelihood: bool = False,
) -> Any:
    """InferenceData, or from ArviZ 1.0 a DataTree, with named coordinates.

    The posterior holds `beta`, the family's parameters and, for each term, `sd_GROUP`, `cor_GROUP`
    and, with `effects`, `b_GROUP`. The response is `y`. `sample_stats` has the sampler's own
    statistics, unless the fit was saved before they were kept.
    """
    arviz = require("arviz", "arviz")
    design = fit.design
    posterior = _Variables(fit)
    if effects:
        posterior.add_effects()
    groups = {"posterior": posterior.values, "observed_data": {"y": observed_response(design)}}
    if statistics := fit.diagnostics.sample_stats:
        kinds: dict[str, type] = {"diverging": bool, "tree_depth": int, "n_steps": int}
        typed: dict[str, Any] = {k: x.astype(kinds.get(k, float)) for k, x in statistics.items()}
        typed["reached_max_treedepth"] = typed["tree_depth"] == fit.diagnostics.max_treedepth
        groups["sample_stats"] = typed
    if posterior_predictive:
        replicated = predict_draws(fit, kind="observation")
        groups["posterior_predictive"] = {"y": replicated.reshape(*fit.posterior.shape, -1)}
    if log_likelihood:
        groups["log_likelihood"] = {"y": _log_likelihood(fit)}
    labels = {
        "coords": posterior.coords | {"row": design.rows},
        "dims": posterior.dims | {"y": ["row"]},
    }
    is_old = arviz.__version__.startswith("0.")
    data = arviz.from_dict(**groups, **labels) if is_old else arviz.from_dict(groups, **labels)
    data["posterior"].attrs.update(
        inference_library="lmer2stan",
        inference_library_version=versions(fit)["lmer2stan"],
        formula=design.formula.text,
        seed=fit.seed,
        divergences=fit.diagnostics.divergences,
        checks=str(fit.diagnostics),
    )
    return data


def _log_likelihood(fit: Fitted) -> Floats:
    """Returns each row's log likelihood, given the group effects."""
    problem = fit.job.problem
    if (needed := 8 * problem.n_rows * fit.posterior.n_draws) > _MOST_BYTES:
        raise OptionError(
            f"The log likelihood would take {needed / 2**30:.1f} GB, over the limit of "
            f"{_MOST_BYTES // 2**30} GB. Leave it out: loo() does without it."
        )
    values = np.empty((fit.posterior.n_draws, problem.n_rows))
    for rows, at in predictor_by_rows(fit, fitted_rows(fit.design), slice(None)):
        observed = problem.observed.take(rows)
        values[:, rows] = observed.log_kernel(at.eta, at.values) + observed.log_constant()
    return values.reshape(*fit.posterior.shape, -1)


class _Variables:
    def __init__(self, fit: Fitted) -> None:
        self._fit = fit
        self.values: dict[str, Floats] = {}
        self.dims: dict[str, list[str]] = {}
        self.coords: dict[str, Any] = {}
        model = fit.posterior.model
        self._add("beta", model.coefficients, "coefficient", [c.name for c in model.coefficients])
        self._add("thresholds", model.thresholds, "threshold", [t.name for t in model.thresholds])
        for term in model.terms:
            columns = term.columns or ()
            pairs = [f"{later}.{earlier}" for earlier, later in combinations(columns, 2)]
            self._add(f"sd_{term.stem}", term.sds, f"{term.stem}_column", columns)
            self._add(f"cor_{term.stem}", term.cors, f"{term.stem}_pair", pairs)
        for parameter in model.auxiliary:
            self._add(parameter.variable, [parameter], "", [])

    def _add(
        self, name: str, parameters: Sequence[Parameter], dim: str, labels: Sequence[str]
    ) -> None:
        """One parameter that stands for all the labels, or has none, is a scalar."""
        if not parameters:
            return
        values = np.stack([self._fit.named_draws[own.name] for own in parameters], axis=-1)
        if len(parameters) == len(labels):
            self.values[name], self.dims[name], self.coords[dim] = values, [dim], list(labels)
        else:
            self.values[name] = values[..., 0]

    def add_effects(self) -> None:
        fit = self._fit
        if (needed := 8 * fit.effects.size * fit.posterior.n_draws) > _MOST_BYTES:
            raise OptionError(
                f"The draws of the group effects would take {needed / 2**30:.1f} GB, over the "
                f"limit of {_MOST_BYTES // 2**30} GB. Pass effects=False."
            )
        terms = fit.job.problem.terms
        taken = {*_OWN_NAMES, *self.values}
        taken.update(name for s in terms for name in (f"b_{s}", f"{s}_column", f"{s}_pair"))
        for stem, values in fit.effects.whole().items():
            term = terms[stem].term
            level = f"{term.group_stem}_level" if term.group_stem in taken else term.group_stem
            column = f"{stem}_column"
            self.coords |= {level: list(terms[stem].levels), column: list(term.columns or ())}
            self.dims[f"b_{stem}"] = [level, column]
            own = values.copy() if fit.effects.are_sampled else values
            self.values[f"b_{stem}"] = own.reshape(*fit.posterior.shape, *values.shape[1:])
