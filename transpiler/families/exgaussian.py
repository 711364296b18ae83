"""The sum of a normal and an exponential variable. As in brms, mu is the mean of the sum."""

from collections.abc import Callable
from dataclasses import replace

from ..notation import Math, Text
from ..stan.tree import Expr, call
from .family import SIGMA, Family, StanArguments, Support, Symbols, applied
from .links import IDENTITY, INVERSE, LOG
from .tails import Cut, StanTails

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
        return _log_density_times_beta(z, sigma.over(beta), given.let) - given.log_of(_BETA)

    def tails(self, cut: Cut) -> StanTails:
        """The exponential part moves beta times the density from below the value to above it."""
        sigma, beta = cut.parameters["sigma"], cut.parameters["beta"]
        z = cut.let("distance", (cut.at - self.link.mean(cut.eta) + beta).over(sigma))
        moved = cut.let("moved", _log_density_times_beta(z, sigma.over(beta), cut.let))
        return cut.moved(cut.normal(z).mirrored, moved).mirrored

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("ExGaussian"), (Text("mean"), "=", symbols.mean), "σ", "θ")


def _log_density_times_beta(z: Expr, ratio: Expr, let: Callable[[str, Expr], Expr]) -> Expr:
    least = let("least", call("fmin", z, ratio))
    return call("log_scaled_Phi", let("excess", z - ratio)) - least.times(z - 0.5 * least)
