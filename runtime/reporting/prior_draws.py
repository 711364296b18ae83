"""Draws from the prior of each reported parameter, defaults included."""

from functools import cached_property
from typing import Any

import numpy as np

from lmer2stan.transpiler import Parameter, Prior, priors

from ..analysis.bayes_factors.hypothesis import default_given_stated
from ..fitting.problem.problem import Problem, TermData
from ..maths.correlations import factor_of_partials, lkj_shapes, reported_correlations
from ..maths.priors import distribution, tail_masses
from ..support.arrays import Floats

_MOST_DRAWS, _MOST_NUMBERS = 100_000, 10_000_000
_GIBBS_ROUNDS, _GIBBS_DRAWS = 30, 20_000


class PriorDraws:
    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._model = problem, problem.model
        self._rng = np.random.default_rng(seed)
        self._terms: dict[str, dict[str, Floats | None]] = {}

    def of(self, parameter: Parameter) -> Floats | None:
        """Returns None if the prior is flat, or has no marginal that can be drawn on its own."""
        model = self._model
        for stem, data in self._problem.terms.items():
            if parameter in data.term.sds + data.term.cors:
                if stem not in self._terms:
                    self._terms[stem] = self._term(data)
                return self._terms[stem][parameter.name]
        if parameter in model.thresholds:
            found = self._thresholds
            return None if found is None else found[model.thresholds.index(parameter)]
        if isinstance(parameter.prior, priors.JointNormal):
            return self._combination(np.array([c == parameter for c in model.coefficients], float))
        drawn = self._alone(parameter, _MOST_DRAWS)
        if drawn is None or not parameter.is_centred:
            return drawn
        shift = self._combination(self._problem.centring(parameter))
        return None if shift is None else drawn - shift

    def _alone(self, parameter: Parameter, count: int, prior: Prior | None = None) -> Floats | None:
        prior = self._problem.evaluated(prior or parameter.prior)
        if isinstance(prior, priors.Flat):
            return None
        if parameter.is_constant:
            return np.full(count, prior.numbers[0])
        return self._between(distribution(prior), *tail_masses(prior, parameter.bounds), count)

    def _between(self, law: Any, low: Any, high: Any, count: int) -> Floats:
        """Returns draws whose upper tails have masses between these two."""
        return np.asarray(law.isf(low + (high - low) * self._rng.random(count)))

    def _combination(self, weights: Floats) -> Floats | None:
        """Draws weights @ beta, unless it moves with a coefficient whose prior is flat."""
        constant, shares, sd = default_given_stated(self._problem, weights)
        total = self._rng.normal(constant, sd, _MOST_DRAWS)
        for k in np.flatnonzero(shares):
            if (own := self._alone(self._model.coefficients[k], _MOST_DRAWS)) is None:
                return None
            total += shares[k] * own
        return total

    @cached_property
    def _thresholds(self) -> Floats | None:
        """Each must lie between its neighbours, so they are drawn by Gibbs sampling."""
        thresholds = self._model.thresholds
        shift: Floats | None = np.zeros(_GIBBS_DRAWS)
        if self._model.coefficients and any(own.is_centred for own in thresholds):
            # Where only some move with the coefficients, their order ties all of them together.
            is_mixed = not all(own.is_centred for own in thresholds)
            shift = None if is_mixed else self._combination(-self._problem.centring(thresholds[0]))
        if shift is None or any(own.is_flat for own in thresholds):
            return None
        laws = [distribution(self._problem.evaluated(own.prior)) for own in thresholds]
        starts = np.sort([law.rvs(_GIBBS_DRAWS, self._rng) for law in laws], axis=0)
        cuts = np.pad(starts, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
        for _ in range(_GIBBS_ROUNDS):
            for k, law in enumerate(laws, 1):
                cuts[k] = self._between(law, law.sf(cuts[k + 1]), law.sf(cuts[k - 1]), _GIBBS_DRAWS)
        return np.asarray(cuts[1:-1] + shift[:_GIBBS_DRAWS])

    def _term(self, data: TermData) -> dict[str, Floats | None]:
        term = data.term
        count = min(_MOST_DRAWS, _MOST_NUMBERS // term.width**2)
        sds = [self._alone(sd, count) for sd in term.sds]
        cors: list[Floats | None] = []
        if term.has_correlation_matrix:
            shapes = lkj_shapes(term.correlation_prior.numbers[0], term.width)
            partials = 2 * self._rng.beta(shapes, shapes, (count, len(shapes))) - 1
            factor = factor_of_partials(partials, term.width)
            if term.is_orthogonalised:
                factor = data.basis @ (np.array(sds).T[:, :, None] * factor)
                lengths = np.linalg.norm(factor, axis=2)
                sds, factor = list(lengths.T), factor / lengths[:, :, None]
            cors = list(reported_correlations(factor @ factor.mT).T)
        elif term.cors:
            cors = [self._alone(term.cors[0], count, term.correlation_prior)]
        return dict(zip((q.name for q in term.sds + term.cors), sds + cors, strict=True))
