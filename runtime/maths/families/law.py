"""What every family must be able to do in numpy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import IDENTITY, Family, Link

from ...support.arrays import Floats
from .links import LinkFunctions, link_functions
from .tails import Tails

Values = Mapping[str, Floats | float]


@dataclass(frozen=True)
class ResponseLaw(ABC):
    """A family at given values of its parameters, which broadcast against the linear predictor.

    Densities take the modelled response, which is logged if the family says so.
    """

    family: Family
    values: Values
    trials: Floats | float = 1.0
    scores: Sequence[float] | None = None  # These numbers stand for ordered categories.

    @abstractmethod
    def log_kernel(self, y: Floats, eta: Floats) -> Floats:
        """Each row's log density, without the terms that depend on the data alone."""

    @abstractmethod
    def log_constant(self, y: Floats) -> Floats | float:
        """The rest of the log density of the response as it was given."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        """A random response for each element of eta."""

    @abstractmethod
    def variance(self, mean: float) -> Floats | float:
        """That of one modelled observation with this mean."""

    @abstractmethod
    def first_guesses(self, mean: float, sd: float) -> dict[str, float]:
        """Rough values of the family's own parameters, from the modelled response's mean and sd.

        A parameter that is left out starts at its typical value.
        """

    @property
    def link(self) -> LinkFunctions:
        return link_functions(self.family.link)

    @property
    def scale(self) -> Link:
        """The linear predictor is on this scale of the response as it was given."""
        return self.family.link

    def mean(self, eta: Floats) -> Floats:
        """The mean response. For successes, it is that of one trial."""
        return self.link.mean(eta)

    def log_tails(self, y: Floats, eta: Floats) -> Tails:
        """At a response that is not logged. A family that has tails in Stan has them here."""
        raise NotImplementedError

    def log_shortfall(self, y: Floats, eta: Floats) -> Floats:
        """The log of E[(mean - Y) * (Y <= y)], from which a truncated mean follows."""
        raise NotImplementedError

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return self.log_kernel(y, eta) + self.log_constant(y)

    @property
    def mean_follows_link(self) -> bool:
        """Whether the mean is linear in the inverse of `scale` at the linear predictor."""
        return True

    def is_ordinary(self, y: Floats) -> NDArray[np.bool_]:
        """Which responses are not at one of the family's point masses."""
        return ~np.isin(y, self.family.point_masses)

    def variance_on_link(self, mean: float, dispersion: float) -> Floats:
        """In each draw, `dispersion` times one observation's variance, on the link's scale."""
        link = self.family.link
        if self.link.latent_variance is not None:
            return np.array([self.link.latent_variance])
        variance = dispersion * np.ravel(self.variance(mean))
        if mean == 0 and link is not IDENTITY:
            raise OptionError(f"The response's mean is 0, where the {link} link has no variance.")
        if link.kind == "log":
            return np.asarray(np.log1p(variance / mean**2))
        return np.asarray(variance * (link.power * abs(mean) ** (link.power - 1)) ** 2)

    def probabilities(self, eta: Floats) -> Floats:
        """Each category's, along a further last axis."""
        raise OptionError(f'The {self.family.name} family has no categories. Use kind="mean".')


class CountLaw(ResponseLaw):
    """Counts that can stand behind a hurdle. Their kernel at 0 is the log chance of a zero."""

    @abstractmethod
    def draw_positive(self, rng: np.random.Generator, eta: Floats) -> Floats:
        """Draws given that they are not 0: a first event, and those in the time that is left."""


def first_event(rng: np.random.Generator, hazard: Floats) -> Floats:
    """The cumulative hazard at the first event, given that one comes before it reaches `hazard`."""
    return np.asarray(-np.log1p(rng.random(hazard.shape) * np.expm1(-hazard)))


def poisson_draws(rng: np.random.Generator, mean: Floats) -> Floats:
    # A prior can reach means that numpy refuses. There the noise is lost in rounding anyway.
    is_vast = mean > 1e18
    return np.where(is_vast, mean, rng.poisson(np.where(is_vast, 0, mean)))


def log_gamma_draws(rng: np.random.Generator, shape: Floats) -> Floats:
    """The logs of gamma draws, which under a small shape would themselves round to 0."""
    shape = np.maximum(shape, 1e-300)
    return np.asarray(np.log(rng.gamma(shape + 1)) - rng.exponential(size=shape.shape) / shape)
