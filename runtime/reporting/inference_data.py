"""Fit.to_arviz."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import Parameter

from ..analysis.prediction.predicting import predict_draws
from ..posterior.fitted import Fitted
from ..posterior.storage.draws import whole_effects
from ..posterior.storage.provenance import versions
from ..support.arrays import Floats, chunks
from ..support.extras import require
from .observed import observed_response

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
    posterior.add_parameters()
    if effects:
        posterior.add_effects()
    groups = {"posterior": posterior.values, "observed_data": {"y": observed_response(design)}}
    if statistics := fit.diagnostics.sample_stats:
        groups["sample_stats"] = _sample_stats(statistics, fit.diagnostics.max_treedepth)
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


def _sample_stats(statistics: dict[str, Floats], max_treedepth: int | None) -> dict[str, Any]:
    kinds = {"diverging": bool, "tree_depth": int, "n_steps": int}
    typed: dict[str, Any] = {
        name: x.astype(kinds.get(name, float)) for name, x in statistics.items()
    }
    return typed | {"reached_max_treedepth": typed["tree_depth"] == max_treedepth}


def _log_likelihood(fit: Fitted) -> Floats:
    """This is each row's, given the group effects."""
    observed, auxiliary = fit.job.problem.observed, fit.posterior.auxiliary
    values, constant = predict_draws(fit, kind="link"), observed.log_constant()
    for draws in chunks(*values.shape):
        own = {name: every[draws] for name, every in auxiliary.items()}
        values[draws] = observed.log_kernel(values[draws], own) + constant
    return values.reshape(*fit.posterior.shape, -1)


class _Variables:
    def __init__(self, fit: Fitted) -> None:
        self._fit, self._model = fit, fit.posterior.model
        self.values: dict[str, Floats] = {}
        self.dims: dict[str, list[str]] = {}
        self.coords: dict[str, Any] = {}

    def add_parameters(self) -> None:
        model = self._model
        self._add("beta", model.coefficients, "coefficient", [c.name for c in model.coefficients])
        self._add("thresholds", model.thresholds, "threshold", [t.name for t in model.thresholds])
        for term in model.terms:
            columns = term.columns or ()
            pairs = [f"{later}.{earlier}" for earlier, later in combinations(columns, 2)]
            self._add(f"sd_{term.stem}", term.sds, f"{term.stem}_column", columns)
            self._add(f"cor_{term.stem}", term.cors, f"{term.stem}_pair", pairs)
        for quantity in model.auxiliary:
            self._add(quantity.name, [quantity], "", [])

    def _add(
        self, name: str, quantities: Sequence[Parameter], dim: str, labels: Sequence[str]
    ) -> None:
        """One quantity that stands for all the labels, or has none, is a scalar."""
        if not quantities:
            return
        values = np.stack(
            [self._fit.named_draws[quantity.name] for quantity in quantities], axis=-1
        )
        if len(quantities) == len(labels):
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
        for stem, values in whole_effects(fit).items():
            term = terms[stem].term
            level = f"{term.group_stem}_level" if term.group_stem in taken else term.group_stem
            column = f"{stem}_column"
            self.coords |= {level: list(terms[stem].levels), column: list(term.columns or ())}
            self.dims[f"b_{stem}"] = [level, column]
            own = values.copy() if fit.effects.are_sampled else values
            self.values[f"b_{stem}"] = own.reshape(*fit.posterior.shape, *values.shape[1:])
