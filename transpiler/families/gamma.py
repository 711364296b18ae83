"""Positive responses whose sd grows with their mean."""

from ..notation import Math
from ..stan.tree import Expr, Statement, Tilde, call
from .family import Family, StanArguments, Support, Symbols, shape
from .links import IDENTITY, INVERSE, LOG
from .tails import Cut, StanTails


class Gamma(Family):
    name, support, links = "gamma", Support.POSITIVE, (LOG, IDENTITY, INVERSE)
    definition = "y ~ gamma(shape, shape / mu)"
    takes_flat_priors = True
    auxiliary = (shape("The variance is mu^2 / shape.", weight_power=1),)

    def built_in(self, given: StanArguments) -> list[Statement]:
        size = given.parameters["shape"]
        rate = size.times(call("exp", -self.link.log_mean(given.eta)))
        return [Tilde(given.response.y, call("gamma", size, rate))]

    def log_density(self, given: StanArguments) -> Expr:
        size = given.parameters["shape"]
        ratio = given.let("log_ratio", given.log_y - self.link.log_mean(given.eta))
        kernel = size.times(call("log", size) + ratio - call("exp", ratio))
        return kernel - call("lgamma", size) - given.log_y

    def tails(self, cut: Cut) -> StanTails:
        size, ratio = cut.parameters["shape"], call("log", cut.at) - self.link.log_mean(cut.eta)
        return cut.gamma(size.times(call("exp", ratio)), size)

    def notation(self, symbols: Symbols) -> Math:
        return symbols.by_mean("Gamma", symbols.precision)
