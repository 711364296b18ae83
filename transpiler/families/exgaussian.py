"""The sum of a normal and an exponential variable. As in brms, mu is the mean of the sum."""

from dataclasses import replace

from ..notation import Math, Text
from ..stan.tree import Expr, call
from .family import SIGMA, Family, StanArguments, Support, Symbols, applied
from .links import IDENTITY, INVERSE, LOG

_SIGMA = replace(SIGMA.without_precisions(), comment="The sd of the normal part.")
_BETA = replace(_SIGMA, name="beta", comment="The mean of the exponential part.", symbol="θ")


class ExGaussian(Family):
    name, support, links = "exgaussian", Support.REAL, (IDENTITY, LOG, INVERSE)
    definition = "y ~ exp_mod_normal(mu - beta, sigma, 1 / beta)"
    auxiliary = (_SIGMA, _BETA)

    def log_density(self, given: StanArguments) -> Expr:
        """Stan's own underflows on the left, and cancels where one part dwarfs the other."""
        sigma, beta = given.parameters["sigma"], given.parameters["beta"]
        z = given.let("distance", (given.response.y - self.link.mean(given.eta) + beta).over(sigma))
        ratio = sigma.over(beta)
        least = given.let("least", call("fmin", z, ratio))
        tail = call("log_scaled_Phi", given.let("excess", z - ratio))
        return tail - least.times(z - 0.5 * least) - given.log_of(_BETA)

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("ExGaussian"), (Text("mean"), "=", symbols.mean), "σ", "θ")
