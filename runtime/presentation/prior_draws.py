"""Draws from the prior of each reported parameter, defaults included."""

from functools import cached_property
from typing import Any

import numpy as np

from lmer2stan.transpiler import SPREAD, Prior, Quantity

from ..arrays import Floats
from ..problem import Problem, TermData
from ..selection.densities import default_given_stated, distribution

_MOST_DRAWS, _MOST_NUMBERS = 100_000, 10_000_000
_SWEEPS, _SWEPT_DRAWS = 30, 20_000


class PriorDraws:
    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._model = problem, problem.model
        self._rng = np.random.default_rng(seed)
        self._terms: dict[str, dict[str, Floats | None]] = {}

    def of(self, quantity: Quantity) -> Floats | None:
        """None if the prior is flat, or has no marginal that can be drawn on its own."""
        model = self._model
        for stem, data in self._problem.terms.items():
            if quantity in data.term.sds + data.term.cors:
                if stem not in self._terms:
                    self._terms[stem] = self._term(data)
                return self._terms[stem][quantity.name]
        if quantity in model.thresholds:
            found = self._thresholds
            return None if found is None else found[model.thresholds.index(quantity)]
        if quantity.prior is not None:
            return self._users(quantity, _MOST_DRAWS)
        if quantity in model.coefficients:
            return self._combination(np.array([c == quantity for c in model.coefficients], float))
        return self._auxiliary(quantity.name)

    def _users(self, quantity: Quantity, count: int) -> Floats | None:
        if quantity.prior is None or quantity.is_flat:
            return None
        lower, upper = quantity.bounds
        ends = -np.inf if lower is None else lower, np.inf if upper is None else upper
        return self._truncated(distribution(quantity.prior), *ends, count)

    def _truncated(self, law: Any, lower: Any, upper: Any, count: int) -> Floats:
        low, high = law.sf(upper), law.sf(lower)
        return np.asarray(law.isf(low + (high - low) * self._rng.random(count)))

    def _half_t(self, scale: float, count: int) -> Floats:
        return scale * np.abs(self._rng.standard_t(3, count))

    def _auxiliary(self, name: str) -> Floats:
        scales = self._problem.scales
        if name == "sigma":
            return self._half_t(scales.residual_scale, _MOST_DRAWS)
        if name == "nu":
            return self._truncated(distribution(Prior("gamma", (2, 0.1))), 1, np.inf, _MOST_DRAWS)
        unit = scales.mean_y if self._model.family.name == "inverse_gaussian" else 1
        return unit / self._rng.exponential(size=_MOST_DRAWS) ** 2

    def _combination(self, weights: Floats) -> Floats | None:
        """Draws of weights @ beta, or None if it moves with a coefficient whose prior is flat."""
        constant, shares, sd = default_given_stated(self._problem, weights)
        total = self._rng.normal(constant, sd, _MOST_DRAWS)
        for k in np.flatnonzero(shares):
            if (own := self._users(self._model.coefficients[k], _MOST_DRAWS)) is None:
                return None
            total += shares[k] * own
        return total

    @cached_property
    def _thresholds(self) -> Floats | None:
        """Gibbs sampling: each lies between its neighbours."""
        given = [quantity.prior for quantity in self._model.thresholds]
        centres = self._problem.scales.threshold_centres
        shift: Floats | None = np.zeros(_SWEPT_DRAWS)
        if self._model.coefficients and None in given:
            # Where only some move with the coefficients, their order ties all of them together.
            shift = None if any(given) else self._combination(self._problem.mean_X)
        if shift is None or any(quantity.is_flat for quantity in self._model.thresholds):
            return None
        laws = [
            distribution(prior or Prior("normal", (centre, SPREAD)))
            for prior, centre in zip(given, centres, strict=True)
        ]
        starts = np.sort([law.rvs(_SWEPT_DRAWS, self._rng) for law in laws], axis=0)
        cuts = np.pad(starts, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
        for _ in range(_SWEEPS):
            for k, law in enumerate(laws, 1):
                cuts[k] = self._truncated(law, cuts[k - 1], cuts[k + 1], _SWEPT_DRAWS)
        return np.asarray(cuts[1:-1] + shift[:_SWEPT_DRAWS])

    def _term(self, data: TermData) -> dict[str, Floats | None]:
        term = data.term
        count = min(_MOST_DRAWS, _MOST_NUMBERS // term.width**2)
        sds = [
            self._half_t(scale, count) if sd.prior is None else self._users(sd, count)
            for sd, scale in zip(term.sds, data.sd_scales, strict=False)
        ]
        cors: list[Floats | None] = []
        if term.correlation == "free":
            factor = self._lkj_factor(term.width, _concentration(term.cors[0]), count)
            if term.is_orthogonalised:
                factor = data.basis @ (np.array(sds).T[:, :, None] * factor)
                lengths = np.linalg.norm(factor, axis=2)
                sds, factor = list(lengths.T), factor / lengths[:, :, None]
            rows, columns = np.triu_indices(term.width, 1)
            cors = list((factor @ factor.mT)[:, rows, columns].T)
        elif term.cors:
            cors = [self._single_correlation(term.cors[0], count)]
        return dict(zip((q.name for q in term.sds + term.cors), sds + cors, strict=True))

    def _lkj_factor(self, width: int, eta: float, count: int) -> Floats:
        """The onion method of Lewandowski, Kurowicka and Joe."""
        factor = np.zeros((count, width, width))
        factor[:, 0, 0] = 1
        for row in range(1, width):
            share = self._rng.beta(row / 2, eta + (width - 1 - row) / 2, count)
            direction = self._rng.standard_normal((count, row))
            factor[:, row, :row] = direction * np.sqrt(share / (direction**2).sum(axis=1))[:, None]
            factor[:, row, row] = np.sqrt(1 - share)
        return factor

    def _single_correlation(self, quantity: Quantity, count: int) -> Floats | None:
        if quantity.prior is not None and quantity.prior.name not in ("lkj", "flat"):
            return self._users(quantity, count)
        lowest, eta = quantity.natural_range[0] or -1, _concentration(quantity)
        return lowest + (1 - lowest) * self._rng.beta(eta, eta, count)


def _concentration(correlation: Quantity) -> float:
    prior = correlation.prior
    return 2 if prior is None else 1 if prior.is_flat else prior.arguments[0]
