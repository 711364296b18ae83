"""From coefficients and group effects on some rows to all that a family needs there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmer2stan.transpiler import IDENTITY, GroupEffects, Link, Model

from ...data.design.design import Design
from ...data.design.replay import Replay
from ...maths.families.links import link_functions
from ...support.arrays import Floats, Indices
from ..arguments import check_choice

# A term comes with its Z on some rows, its effects as (draws, levels, width), and the rows' levels.
TermOnRows = tuple[GroupEffects, Floats, Floats, Indices]


@dataclass(frozen=True, eq=False)
class Predicted:
    """A model's linear predictors, each (draws, rows), and the parameters that have none."""

    model: Model
    etas: tuple[Floats, ...]
    scalars: Mapping[str, Floats]

    @property
    def eta(self) -> Floats:
        """The mean's linear predictor."""
        return self.etas[0]

    @cached_property
    def values(self) -> dict[str, Floats]:
        """The family's other parameters on their own scales, as `law_of` takes them."""
        others = zip(self.model.predictors[1:], self.etas[1:], strict=True)
        return {**self.scalars, **{p.name: link_functions(p.link).mean(eta) for p, eta in others}}

    def parameter(self, name: str, on_link: bool) -> Floats:
        """Returns one of the family's parameters as (draws, rows), even if it is a scalar."""
        link, names = (
            link_functions(link_of(self.model, name)),
            [p.name for p in self.model.predictors],
        )
        if name in names:
            eta = self.etas[names.index(name)]
            return eta if on_link else link.mean(eta)
        scalar = self.scalars[name]
        return np.zeros_like(self.eta) + (link.of_mean(scalar) if on_link else scalar)

    def take(self, rows: Indices | NDArray[np.bool_]) -> "Predicted":
        return replace(self, etas=tuple(eta.T[rows].T for eta in self.etas))

    def shifted(self, shifts: Iterable[Floats | float]) -> "Predicted":
        """Adds one shift to each linear predictor."""
        return replace(self, etas=tuple(a + b for a, b in zip(self.etas, shifts, strict=True)))


def predicted(
    model: Model,
    X: Floats,
    beta: Floats,
    terms: Iterable[TermOnRows],
    offsets: Mapping[str, Floats],
    scalars: Mapping[str, Floats],
) -> Predicted:
    """The longer axis is the inner one in memory, which is much faster."""
    has_more_draws, etas = len(beta) > len(X), {}
    for predictor in model.predictors:
        own_X, own_beta = X[:, predictor.columns], beta[:, predictor.columns]
        etas[predictor.name] = (own_X @ own_beta.T).T if has_more_draws else own_beta @ own_X.T
    for name, offset in offsets.items():
        etas[name] += offset
    for term, Z, effects, index in terms:
        for name, own in spans_of(term.feeds).items():
            if has_more_draws:
                by_level = np.ascontiguousarray(effects[..., own].transpose(1, 2, 0))
                etas[name] += np.einsum("na,nas->ns", Z[:, own], by_level[index]).T
            else:
                for k in range(own.start, own.stop):
                    etas[name] += effects[..., k].take(index, axis=1) * Z[:, k]
    return Predicted(model, tuple(etas.values()), scalars)


def link_of(model: Model, parameter: str) -> Link:
    """Refuses a parameter that the model lacks. A scalar has the link that its predictor would."""
    names = [own.name for own in model.predictors] + [own.name for own in model.auxiliary]
    check_choice("parameter", parameter, names)
    if parameter != names[0]:
        return next(own.link for own in model.family.auxiliary if own.name == parameter)
    # The link of a model of categories leads to their probabilities, and not to a parameter.
    return model.family.link if model.outline.categories is None else IDENTITY


def spans_of(feeds: Sequence[str]) -> dict[str, slice]:
    """Finds the columns that feed each predictor, which stand together."""
    return {
        name: slice(feeds.index(name), feeds.index(name) + feeds.count(name))
        for name in dict.fromkeys(feeds)
    }


def offsets_at(
    model: Model, rows: Design | Replay, positions: Indices | slice = slice(None)
) -> dict[str, Floats]:
    """Returns the offsets of the predictors that have one."""
    of_mean = {} if rows.offset is None else {model.predictors[0].name: rows.offset}
    return {name: own[positions] for name, own in {**of_mean, **rows.other_offsets}.items()}
