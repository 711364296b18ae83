"""Bridge sampling from the full model to the null, for models whose effects must be sampled.

A bridge between the two posteriors, with the draws moved along their lines, is not troubled by
thousands of group effects, as a bridge to a normal distribution would be. Where the posteriors lie
far apart, models that fix the coefficient at values in between serve as rungs.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from ...maths.special import log_mean_exp, log_normal_density
from ...posterior.fitted import Fitted
from ...support.arrays import Floats
from .bridging import Bridge, Estimate, shares, variance_of_mean
from .hypothesis import Hypothesis
from .lines import lines_through
from .refitting import ModelFits

_GOOD_OVERLAP = 0.4  # Below it, a rung in between does more than longer chains.
_SHORTEST_STEP_IN_SDS = 0.25

Rung = float | None  # A rung fixes the coefficient at this value. None is the full model.


class Ladder:
    def __init__(self, hypothesis: Hypothesis, full: ModelFits) -> None:
        self.hypothesis, self.full = hypothesis, full
        drawn = full.beta[:, hypothesis.position]
        self.centre, self.sd = float(drawn.mean()), float(drawn.std())
        between = (value for value in full.refitter.fixed if 0 < value / self.centre < 1)
        self.rungs: list[Rung] = [None, *sorted(between, key=abs, reverse=True), 0.0]
        self._measure()

    @property
    def samples(self) -> list[ModelFits]:
        return list(map(self._samples, self.rungs))

    def _samples(self, rung: Rung) -> ModelFits:
        if rung is None:
            return self.full
        return self.full.refitter.fixed_at(self.hypothesis, rung, self.sd)

    def _log_ratios(self, upper: Rung, lower: float, own: Rung, fit: Fitted) -> Floats:
        """Compares the upper rung's density with the lower's, at the draws of `own`, one of them.

        Beside the full model, a rung gains a stand-in for its missing dimension.
        """
        found = []
        for lines in lines_through(fit, self.hypothesis):
            if upper is None:
                mean, sd = lines.normal_fit(self.centre, self.sd)
                value = lines.drawn if own is None else self.full.refitter.rng.normal(mean, sd)
                above = lines.log_density(value, False) - log_normal_density(value, mean, sd)
            else:
                above = lines.log_density(upper, True)
            found.append(above - lines.log_density(lower, True))
        return np.concatenate(found)

    def _bridge(self, upper: Rung, lower: Rung) -> Bridge:
        assert lower is not None
        key = self.hypothesis, upper, lower
        at_upper, at_lower = (
            self._samples(own).by_draw(key, partial(self._log_ratios, upper, lower, own))
            for own in (upper, lower)
        )
        return Bridge.of(at_upper, at_lower)

    def _measure(self) -> None:
        self.bridges = [self._bridge(*pair) for pair in pairwise(self.rungs)]
        weights = self.hypothesis.log_null_weights(self._samples(0.0).beta)
        self.log = sum(bridge.log_ratio for bridge in self.bridges) - float(log_mean_exp(weights))
        # A rung's draws serve the bridges on both sides, so their influences add.
        downwards = [*(bridge.influences[0] for bridge in self.bridges), -shares(weights)]
        upwards = [np.zeros(1), *(bridge.influences[1] for bridge in self.bridges)]
        self.variances = list(map(variance_of_mean, map(np.add, downwards, upwards)))

    def estimate(self) -> Estimate:
        is_sound = all(bridge.is_sound for bridge in self.bridges)
        return Estimate(self.log, sum(self.variances) if is_sound else np.inf)

    def improve(self) -> None:
        values = [self.centre if rung is None else rung for rung in self.rungs]
        weak = [
            (bridge.overlap, k)
            for k, bridge in enumerate(self.bridges)
            if bridge.overlap < _GOOD_OVERLAP
            and abs(values[k] - values[k + 1]) > 2 * _SHORTEST_STEP_IN_SDS * self.sd
        ]
        if weak:
            _, k = min(weak)
            self.rungs.insert(k + 1, (values[k] + values[k + 1]) / 2)
        else:
            gains = np.divide(self.variances, [samples.n_draws for samples in self.samples])
            self.samples[np.argmax(gains)].grow()
        self._measure()
