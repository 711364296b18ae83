"""What every family must be able to do in numpy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import Family, Link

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
        """Rough values of the family's own parameters, from the modelled response's mean and sd."""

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

    def probabilities(self, eta: Floats) -> Floats:
        """Each category's, along a further last axis."""
        raise OptionError(f'The {self.family.name} family has no categories. Use kind="mean".')


def poisson_draws(rng: np.random.Generator, mean: Floats) -> Floats:
    # A prior can reach means that numpy refuses. There the noise is lost in rounding anyway.
    is_vast = mean > 1e18
    return np.where(is_vast, mean, rng.poisson(np.where(is_vast, 0, mean)))
