"""Unordered categories. Each but the first has a predictor of its log odds against the first."""

from collections.abc import Iterator
from functools import reduce
from itertools import accumulate
from typing import NoReturn

import numpy as np

from lmer2stan.grammar import OptionError

from ...support.arrays import Floats
from .law import ResponseLaw


class CategoricalLaw(ResponseLaw):
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        each = enumerate(self._log_probabilities(eta))
        return np.asarray(sum(np.where(y == code, own, 0) for code, own in each))

    def log_constant(self, y: Floats) -> float:
        return 0

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        """A category is given by its score, which is only a label."""
        chance, (*up_to, _) = rng.random(eta.shape), accumulate(self._probabilities(eta))
        return np.asarray(np.take(self.scores or (), sum(chance > own for own in up_to)), float)

    def probabilities(self, eta: Floats) -> Floats:
        return np.stack(list(self._probabilities(eta)), axis=-1)

    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        return {}

    def mean(self, eta: Floats) -> NoReturn:
        raise OptionError(
            'Unordered categories have no mean. predict(kind="category") gives their probabilities.'
        )

    def variance(self, mean: float) -> NoReturn:
        raise OptionError("Unordered categories have no variance, so there are no shares of it.")

    def variance_on_link(self, mean: float, dispersion: float) -> NoReturn:
        self.variance(mean)

    def _probabilities(self, eta: Floats) -> Iterator[Floats]:
        return map(np.exp, self._log_probabilities(eta))

    def _log_probabilities(self, eta: Floats) -> Iterator[Floats]:
        log_odds = [0.0, eta, *(self.values[own.name] for own in self.family.auxiliary)]
        log_sum = reduce(np.logaddexp, log_odds)
        return (np.asarray(own - log_sum) for own in log_odds)
