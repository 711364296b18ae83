"""Unordered categories. Each but the first has a predictor of its log odds against the first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from lmer2stan.grammar import DataError

from ..formula import MEAN
from ..notation import Math, Text
from ..priors import Flat
from ..stan.tree import Expr, call, total, typed
from ..stan.variables import CATEGORIES, N, statistic
from .family import Auxiliary, Family, ResponseData, StanArguments, Support, Symbols, applied
from .links import IDENTITY, LOGIT


@dataclass(frozen=True)
class Categorical(Family):
    """Until the data give it categories, it has no predictors."""

    means: tuple[str, ...] = ()

    name, support, links = "categorical", Support.UNORDERED, (LOGIT,)
    definition = "y ~ categorical_logit(0 and the mu of each further category)"

    def with_categories(self, categories: Sequence[str]) -> "Categorical":
        """As in brms, a predictor's name keeps only the letters and digits of its category."""
        means = tuple(MEAN + re.sub("[^A-Za-z0-9]", "", label) for label in categories[1:])
        for label, name in zip(categories[1:], means, strict=True):
            if name == MEAN or means.count(name) > 1:
                raise DataError(
                    f"The category {label!r} gives its predictor no name of its own, since a name "
                    "keeps only the letters a to z and digits. Relabel the categories."
                )
        return replace(self, means=means)

    @property
    def mean_names(self) -> tuple[str, ...]:
        return self.means or (MEAN,)

    @property
    def log_odds(self) -> tuple[Auxiliary, ...]:
        """Each always has a predictor, so the prior of a single number is never used."""
        comment, unbounded = "The log odds of a category against the first.", (None, None)
        return tuple(
            Auxiliary(
                name,
                comment,
                Text(name),
                lambda _: Flat(),
                unbounded,
                IDENTITY,
                partial(self._seen, k),
            )
            for k, name in enumerate(self.means, 2)
        )

    @property
    def auxiliary(self) -> tuple[Auxiliary, ...]:  # type: ignore[override]
        return self.log_odds[1:]

    def log_density(self, given: StanArguments) -> Expr:
        etas = [given.eta, *(given.parameters[name] for name in self.means[1:])]
        log_sum = given.let("log_sum2", call("log1p_exp", given.eta))
        for k, eta in enumerate(etas[1:], 3):
            log_sum = given.let(f"log_sum{k}", log_sum + call("log1p_exp", eta - log_sum))
        chosen = []
        for k, eta in enumerate(etas, 2):
            marks = 1 - call("fmin", call("square", given.response.real_y - k), 1)
            comment = f"It is 1 where y is category {k}, and otherwise 0."
            chosen.append(given.derived(f"is_category{k}", comment, marks).times(eta))
        return total(chosen) - log_sum

    def notation(self, symbols: Symbols) -> Math:
        others = (own.symbol for own in self.auxiliary)
        return applied(Text("Categorical"), applied(Text("softmax"), "0", symbols.mean, *others))

    def _seen(self, category: int, response: ResponseData) -> Expr:
        """A category's log odds in the data."""
        weights = response.weights or call("ones_vector", N)
        value = call("cumulative_shares", response.y, weights, CATEGORIES)
        comment = "The share of the rows in each category or an earlier one."
        shares = statistic("shares", typed("vector", CATEGORIES - 1), comment, value)
        up_to = 1 if category > len(self.means) else shares[category]
        return call("log", (up_to - shares[category - 1]) / shares[1])
