"""Values of the parameters, given under the summary's names and checked against the model."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError, suggest
from lmer2stan.transpiler import GroupEffects, Model, Parameter

from ...data.design.labels import listed
from ...maths.correlations import correlation_matrix
from ...support.arrays import Floats

_MOST_LISTED = 60


class GivenValues:
    """The thresholds' names say which categories there are, so the model's own are ignored."""

    def __init__(self, model: Model, parameters: "Mapping[str, float] | pd.Series[Any]") -> None:
        if not isinstance(parameters, Mapping | pd.Series):
            raise OptionError("parameters must map names to numbers: {'Days': 10, 'sigma': 25}.")
        self._values = {str(name): _number(name, value) for name, value in parameters.items()}
        if len(self._values) < len(parameters):
            raise OptionError("parameters gives a name more than once. Give each one value.")
        wanted = model.parameters[len(model.thresholds) :]
        needed = dict.fromkeys(parameter.name for parameter in wanted)
        others = [name for name in self._values if name not in needed]
        cuts = [name for name in others if model.thresholds and _is_threshold(name)]
        _refuse_mismatch(
            missing=[name for name in needed if name not in self._values],
            unknown=[name for name in others if name not in cuts],
            needed=list(needed),
        )
        for parameter in wanted:
            _check_range(parameter, self._values[parameter.name], parameter in model.auxiliary)
        self.auxiliary = {q.name: self.of([q])[None] for q in model.auxiliary}
        self.categories: list[str] | None = None
        if model.thresholds:
            cuts.sort(key=self._values.__getitem__)
            self.categories = _categories(cuts)
            self.auxiliary["thresholds"] = np.array([[self._values[name] for name in cuts]])

    def of(self, wanted: Iterable[Parameter]) -> Floats:
        return np.array([self._values[parameter.name] for parameter in wanted])

    def factor(self, term: GroupEffects) -> Floats:
        """Returns a square root of the term's covariance matrix, which may be singular."""
        values, vectors = np.linalg.eigh(correlation_matrix(term, self.of(term.cors)))
        if values[0] < -1e-10:
            raise OptionError(
                f"The correlations of {term.source.label} cannot all hold at once: their matrix "
                "is not positive semi-definite. Move them towards 0."
            )
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        return np.asarray(self.of(term.sds)[:, None] * root)


def _number(name: object, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise OptionError(f"The parameter {name!r} must be a finite number, not {value!r}.")
    return float(value)


def _is_threshold(name: str) -> bool:
    return name.count("|") == 1 and not name.startswith(("sd_", "cor_"))


def _refuse_mismatch(missing: list[str], unknown: list[str], needed: list[str]) -> None:
    def quoted(names: list[str]) -> str:
        return listed([repr(name) for name in names], _MOST_LISTED)

    sentences = [f"These parameters need values: {quoted(missing)}."] if missing else []
    if unknown:
        nearest = suggest(unknown[0], missing or needed)
        sentences.append(f"These are not in the model: {quoted(unknown)}.{nearest}")
        sentences.append(f"It has {quoted(needed) or 'only thresholds'}.")
    if sentences:
        raise OptionError(" ".join(sentences))


def _check_range(parameter: Parameter, value: float, is_auxiliary: bool) -> None:
    lower, upper = parameter.range
    # An sd of 0 switches its noise off, but a shape of 0 is no distribution.
    is_open = is_auxiliary and parameter.name != "sigma"
    if lower is not None and (value <= lower if is_open else value < lower):
        bound = f"{'above' if is_open else 'at least'} {lower:g}"
    elif upper is not None and value > upper:
        bound = f"at most {upper:g}"
    else:
        return
    raise OptionError(f"The parameter {parameter.name!r} must be {bound}, not {value:g}.")


def _categories(thresholds: list[str]) -> list[str]:
    pairs = [name.split("|") for name in thresholds]
    categories = [low for low, _ in pairs[:1]] + [high for _, high in pairs]
    do_join = all(below[1] == above[0] for below, above in pairwise(pairs))
    if not pairs or not do_join or len(set(categories)) < len(categories):
        raise OptionError(
            "The cumulative family needs a rising threshold between each category and the next, "
            "as in {'1|2': -1, '2|3': 0.5}. In order of value, those given are: "
            f"{listed(thresholds, _MOST_LISTED) or 'none'}."
        )
    return categories
