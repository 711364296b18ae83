"""Normal responses, and those whose log is normal."""

import math
from typing import ClassVar

from ..notation import Math
from ..stan.tree import Constant, Expr, Statement, Tilde, call
from .family import SIGMA, Family, StanArguments, Support, Symbols, applied
from .links import IDENTITY, INVERSE, LOG, Link
from .tails import Cut, StanTails


def side_of_zero_mean(link: Link) -> int:
    """The sign of the infinite linear predictor at which the mean goes to zero, if it does."""
    return {LOG: -1, INVERSE: 1, IDENTITY: 0}[link]


def log_normal_density(y: Expr, mean: Expr, sigma: Expr) -> Expr:
    squares = call("square", (y - mean).over(sigma))
    return -0.5 * squares - call("log", sigma) - 0.5 * math.log(2 * math.pi)


class Gaussian(Family):
    name, support = "gaussian", Support.REAL
    links: ClassVar[tuple[Link, ...]] = (IDENTITY, LOG, INVERSE)
    definition = "y ~ normal(mu, sigma)"
    takes_flat_priors = True
    auxiliary, is_symmetric = (SIGMA,), True

    def built_in(self, given: StanArguments) -> list[Statement]:
        normal = call("normal", self.link.mean(given.eta), given.parameters["sigma"])
        return [Tilde(given.response.y, normal)]

    def log_density(self, given: StanArguments) -> Expr:
        mean = self.link.mean(given.eta)
        return log_normal_density(given.response.y, mean, given.parameters["sigma"])

    def tails(self, cut: Cut) -> StanTails:
        return cut.normal((cut.at - self.link.mean(cut.eta)).over(cut.parameters["sigma"]))

    def notation(self, symbols: Symbols) -> Math:
        return applied("N", symbols.mean, symbols.variance)

    @property
    def is_normal(self) -> bool:
        return self.link is IDENTITY

    @property
    def open_side(self) -> int:
        return side_of_zero_mean(self.link)


class Lognormal(Gaussian):
    name, support, links = "lognormal", Support.POSITIVE, (IDENTITY,)
    definition = "log(y) ~ normal(mu, sigma)"
    logs_response = True

    def built_in(self, given: StanArguments) -> list[Statement]:
        """Stan's lognormal would take the logs anew for every gradient."""
        normal = call("normal", given.eta, given.parameters["sigma"])
        return [Tilde(given.log_y, normal), Constant(-call("sum", given.log_y))]

    def log_density(self, given: StanArguments) -> Expr:
        return log_normal_density(given.log_y, given.eta, given.parameters["sigma"]) - given.log_y

    def tails(self, cut: Cut) -> StanTails:
        return cut.normal((call("log", cut.at) - cut.eta).over(cut.parameters["sigma"]))
