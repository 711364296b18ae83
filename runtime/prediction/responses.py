"""From the linear predictor to the response: its mean, and random draws of it.

The predictor is (draws, rows), and the family's parameters are as Posterior.auxiliary has them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import Family

from ..arrays import Floats, Indices
from ..design.labels import row_name
from ..likelihoods import INVERSE_LINKS, predictor_range


def weights_matter(family: Family) -> bool:
    """Whether weights are precisions. Elsewhere they only count a row several times."""
    return family.support in ("real", "positive")


def is_impossible(family: Family, eta: Floats) -> Indices:
    """For each row, the number of draws in which the link gives no valid mean."""
    low, high = predictor_range(family)
    if np.isinf([low, high]).all():
        return np.zeros(eta.shape[1], dtype=np.intp)
    too_low = eta <= low if family.support == "positive" else eta < low
    return np.asarray((too_low | (eta > high)).sum(axis=0))


def refuse_impossible(family: Family, eta: Floats, positions: Indices) -> None:
    if (counts := is_impossible(family, eta)).any():
        first = counts.nonzero()[0][0]
        share = f" in {counts[first]:,} of {len(eta):,} draws" if len(eta) > 1 else ""
        raise DataError(
            f"In {row_name(positions[first])} the {family.link} link gives a mean that the "
            f"{family.name} family cannot have{share}. The family's default link never does."
        )


@dataclass(frozen=True)
class Responses:
    family: Family
    auxiliary: Mapping[str, Floats]
    scores: Sequence[float] | None = None  # of the ordered categories

    def mean(self, eta: Floats, weights: Floats | float = 1.0) -> Floats:
        """For the binomial, of one trial; for the cumulative, of the categories' scores."""
        if self.scores is not None:
            total = np.full_like(eta, self.scores[0])
            for cut, step in enumerate(np.diff(self.scores)):
                total += step * self._above(eta, cut)
            return total
        if self.family.name == "lognormal":
            return np.asarray(np.exp(eta + self.auxiliary["sigma"] ** 2 / (2 * weights)))
        return INVERSE_LINKS[self.family.link](eta)

    def probabilities(self, eta: Floats) -> Floats:
        """(draws, rows, categories)."""
        above = [self._above(eta, cut) for cut in range(self.auxiliary["thresholds"].shape[1])]
        return np.asarray(np.abs(np.diff(np.stack(above, axis=-1), prepend=1, append=0)))

    def _above(self, eta: Floats, cut: int) -> Floats:
        return INVERSE_LINKS[self.family.link](eta - self.auxiliary["thresholds"][:, cut, None])

    def draw(
        self,
        rng: np.random.Generator,
        eta: Floats,
        weights: Floats | float,
        trials: Floats | float,
    ) -> Floats:
        """For the binomial, successes; for the cumulative, the category's score."""
        if self.scores is not None:
            noise = rng.logistic if self.family.link == "logit" else rng.normal
            latent = eta + noise(size=eta.shape)
            codes = sum(latent > cut[:, None] for cut in self.auxiliary["thresholds"].T)
            return np.asarray(np.take(self.scores, codes))
        with np.errstate(over="ignore"):
            centre = INVERSE_LINKS[self.family.link](eta)
            return np.asarray(self._around(rng, centre, weights, trials), dtype=float)

    def _around(
        self,
        rng: np.random.Generator,
        centre: Floats,
        weights: Floats | float,
        trials: Floats | float,
    ) -> object:
        given, name = self.auxiliary, self.family.name
        if "sigma" in given:
            size = centre.shape
            noise = rng.standard_t(given["nu"], size) if "nu" in given else rng.normal(size=size)
            y = centre + given["sigma"] / np.sqrt(weights) * noise
            return np.exp(y) if name == "lognormal" else y
        if self.family.support == "successes":
            return rng.binomial(np.asarray(trials, dtype=np.int64), centre)
        if name == "poisson":
            return _poisson(rng, centre)
        if name == "negative_binomial":
            return _poisson(rng, rng.gamma(given["shape"], centre / given["shape"]))
        shape = given["shape"] * weights
        if name == "gamma":
            return rng.gamma(shape, centre / shape)
        return rng.wald(np.maximum(centre, np.finfo(float).tiny), shape)


def _poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    # A prior can reach means that numpy refuses. There the noise is lost in rounding anyway.
    is_vast = mean > 1e18
    return np.where(is_vast, mean, rng.poisson(np.where(is_vast, 0, mean)))
