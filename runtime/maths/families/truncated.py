"""A family's distribution, given that the response lies in a range."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...support.arrays import Floats
from .law import ResponseLaw
from .lookup import ends_of_support
from .row_terms import RowTerms
from .tails import Tails, log_between

_PLAIN_TRIES = 10
_HALVINGS = 52
_MOST_DOUBLINGS = 1000


def part_of(law: ResponseLaw, choose: Callable[[Floats], Floats]) -> ResponseLaw:
    """Returns the law for some of the elements. A value that they all share stays as it is."""

    def part(value: Floats | float) -> Floats | float:
        return choose(value) if isinstance(value, np.ndarray) and value.ndim else value

    values = {name: part(value) for name, value in law.values.items()}
    return replace(law, values=values, trials=part(law.trials))


def within_bounds(law: ResponseLaw, terms: RowTerms) -> "ResponseLaw | Truncated":
    if terms.lower is None or terms.upper is None or not terms.is_truncated:
        return law
    return Truncated(law, terms.lower, terms.upper)


@dataclass(frozen=True, eq=False)
class Truncated:
    """The response is above `low` and at most `high`. Either may be infinite."""

    law: ResponseLaw
    low: Floats
    high: Floats

    def log_probability(self, eta: Floats) -> Floats:
        """Returns that of the range, before the truncation."""
        return log_between(self._tails(self.low, eta), self._tails(self.high, eta))

    def mean(self, eta: Floats) -> Floats:
        law, log_mass = self.law, self.log_probability(eta)
        mean = law.mean(eta)
        for end, sign in ((self.low, 1), (self.high, -1)):
            if (is_finite := np.isfinite(end)).any():
                with np.errstate(all="ignore"):
                    shift = np.exp(law.log_shortfall(np.where(is_finite, end, 0), eta) - log_mass)
                mean = mean + sign * np.where(is_finite, shift, 0)
        # Far outside the range the terms cancel, and rounding could carry the mean beyond it.
        least = self.low + law.family.support.is_discrete
        return np.asarray(np.clip(mean, least / law.trials, self.high / law.trials))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        """Plain draws serve where they fall in the range. The others invert the CDF."""
        drawn = self.law.draw(rng, eta)
        for attempt in range(_PLAIN_TRIES + 1):
            is_outside = ~((self.low < drawn) & (drawn <= self.high))
            if not is_outside.any():
                break
            rest, at = self._where(is_outside), eta[is_outside]
            if attempt < _PLAIN_TRIES:
                drawn[is_outside] = rest.law.draw(rng, at)
            else:
                drawn[is_outside] = rest._quantile(-rng.exponential(size=at.shape), at)
        return drawn

    def _where(self, is_chosen: np.typing.NDArray[np.bool_]) -> "Truncated":
        def choose(values: Floats) -> Floats:
            return np.broadcast_to(values, is_chosen.shape)[is_chosen]

        return Truncated(part_of(self.law, choose), choose(self.low), choose(self.high))

    def _tails(self, end: Floats, eta: Floats) -> Tails:
        is_finite = np.isfinite(end)
        beyond = Tails(np.where(end > 0, 0, -np.inf), np.where(end > 0, -np.inf, 0))
        if not is_finite.any():
            return beyond
        with np.errstate(all="ignore"):
            found = self.law.log_tails(np.where(is_finite, end, 0), eta)
        return Tails(*(np.where(is_finite, x, y) for x, y in zip(found, beyond, strict=True)))

    def _quantile(self, log_share: Floats, eta: Floats) -> Floats:
        law, start = self.law, self._tails(self.low, eta)
        wanted, is_discrete = log_share + self.log_probability(eta), law.family.support.is_discrete

        def is_enough(y: Floats) -> np.typing.NDArray[np.bool_]:
            with np.errstate(all="ignore"):
                return log_between(start, law.log_tails(y, eta)) >= wanted

        least, most = ends_of_support(law.family, law.trials)
        low, high = np.maximum(self.low, least), np.minimum(self.high, most)
        # An infinite end is replaced by one that moves outwards until it passes the quantile.
        finite = np.where(np.isfinite(low), low, high)
        step = np.maximum(np.abs(law.mean(eta) - finite), 1 if is_discrete else 1e-100)
        for _ in range(_MOST_DOUBLINGS):
            if np.isfinite(low).all() and np.isfinite(high).all():
                break
            trial = np.where(np.isinf(low), high - step, low + step)
            trial, step = np.ceil(trial) if is_discrete else trial, 2 * step
            is_open, is_above = np.isinf(high - low), is_enough(trial)
            low, high = (
                np.where(is_open & ~is_above, trial, low),
                np.where(is_open & is_above, trial, high),
            )
        for _ in range(_HALVINGS):
            middle = np.ceil((low + high) / 2) if is_discrete else (low + high) / 2
            is_above = is_enough(middle) | (middle == high)
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        if law.family.point_masses:  # Halving only comes close to a mass at 0.
            return np.where(is_enough(np.zeros_like(high)) & (self.low < 0), 0, high)
        return high
