"""From the linear predictor to the response: its mean, and random draws of it.

The predictor is (draws, rows), and the family's parameters are as Posterior.auxiliary has them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lmer2stan.grammar import DataError, OptionError
from lmer2stan.transpiler import Family

from ..arrays import Floats, Indices
from ..design import Design
from ..design.labels import row_name
from ..likelihoods import INVERSE_LINKS, predictor_range

_LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}
_FINEST_STEP = 0.005


def weights_are_precisions(family: Family) -> bool:
    """In the other families a weight is a number of trials, or of cases that the row counts."""
    return family.support in ("real", "positive")


def cases_by_row(design: Design) -> Floats:
    """How many single observations each row stands for: its trials, its frequency, or one."""
    if design.trials is not None:
        return design.trials
    if design.weights is None or weights_are_precisions(design.family):
        return np.ones(len(design.response))
    return design.weights


def _is_impossible(family: Family, eta: Floats) -> Indices:
    """For each row, the number of draws in which the link gives no valid mean."""
    low, high = predictor_range(family)
    if np.isinf([low, high]).all():
        return np.zeros(eta.shape[1], dtype=np.intp)
    too_low = eta <= low if family.support == "positive" else eta < low
    return np.asarray((too_low | (eta > high)).sum(axis=0))


def refuse_impossible(family: Family, eta: Floats, positions: Indices) -> None:
    if (counts := _is_impossible(family, eta)).any():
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

    @property
    def is_normal(self) -> bool:
        """Whether the response itself is normal around the linear predictor."""
        return self.family.is_normal and not self.has_spread_in_mean

    @property
    def has_spread_in_mean(self) -> bool:
        return self.family.name == "lognormal"

    @property
    def has_median(self) -> bool:
        return "sigma" in self.auxiliary and self.family.link == "identity"

    @property
    def predictor_scale(self) -> str:
        return "log" if self.family.name == "lognormal" else self.family.link

    def median(self, eta: Floats) -> Floats:
        return INVERSE_LINKS["log"](eta) if self.predictor_scale == "log" else eta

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

    def mean_over_groups(self, eta: Floats, variance: Floats, weight: float) -> Floats:
        """The mean where the predictor varies normally around eta, with this variance."""
        family = self.family
        if family.link == "inverse" and variance.any():
            raise OptionError(
                "Under the inverse link the average over groups is not finite. "
                'Use groups="typical", or fit with the log link.'
            )
        if self.predictor_scale == "log":
            eta = eta + variance / 2
        if _is_impossible(family, eta).any():
            raise OptionError(
                f"At these values of the predictors the {family.link} link gives a mean that the "
                f'{family.name} family cannot have. Choose others with at=, or use scale="link".'
            )
        if family.link in _LATENT_VARIANCES and variance.any():
            sd = np.sqrt(variance)
            step = np.clip(0.6 / sd.max(), _FINEST_STEP, 0.6)
            return normal_average(self.mean, eta, sd, step, reach=7)
        mean = self.mean(eta, weight)
        return mean + variance if family.link == "sqrt" else mean

    def variance(self, mean: float) -> Floats:
        """In each draw, the variance of one observation of weight 1, or of the lognormal's log."""
        given = {name: values[:, 0] for name, values in self.auxiliary.items()}
        match self.family.name:
            case "gaussian" | "lognormal":
                return given["sigma"] ** 2
            case "student":
                with np.errstate(divide="ignore"):  # Up to nu = 2 the variance is infinite.
                    return given["sigma"] ** 2 * given["nu"] / np.maximum(given["nu"] - 2, 0)
            case "poisson":
                return np.array([mean])
            case "negative_binomial":
                return mean + mean**2 / given["shape"]
            case "gamma":
                return mean**2 / given["shape"]
            case "inverse_gaussian":
                return mean**3 / given["shape"]
        return np.array([mean * (1 - mean)])

    def variance_on_link(self, mean: float, dispersion: float) -> Floats:
        """`dispersion` times one observation's variance, carried to the link's scale."""
        link = self.family.link
        if link in _LATENT_VARIANCES:
            return np.array([_LATENT_VARIANCES[link]])
        variance = dispersion * self.variance(mean)
        if link == "identity":
            return variance
        if mean == 0:
            raise OptionError(f"The response's mean is 0, where the {link} link has no variance.")
        if link == "log":
            return np.log1p(variance / mean**2)
        return variance / (4 * mean if link == "sqrt" else mean**4)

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


def normal_average(
    function: Callable[[Floats], Floats], centre: Floats, sd: Floats, step: float, reach: float
) -> Floats:
    """It uses the trapezoid rule, whose error on smooth functions falls exponentially."""
    nodes = step * np.arange(-(reach // step), reach // step + 1)
    densities, total = np.exp(-(nodes**2) / 2), np.zeros_like(centre)
    for node, weight in zip(nodes, densities / densities.sum(), strict=True):
        total += weight * function(centre + node * sd)
    return total


def _poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    # A prior can reach means that numpy refuses. There the noise is lost in rounding anyway.
    is_vast = mean > 1e18
    return np.where(is_vast, mean, rng.poisson(np.where(is_vast, 0, mean)))
