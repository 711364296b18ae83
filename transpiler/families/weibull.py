"""Times to an event, with the mean as the parameter, as in brms."""

from ..notation import Math
from ..priors import ExponentialOnPower
from ..stan.tree import Expr, call
from .family import Auxiliary, Family, StanArguments, Support, Symbols
from .links import IDENTITY, INVERSE, LOG
from .tails import Cut, StanTails

# The inverse of the shape is about the coefficient of variation.
_SHAPE = Auxiliary(
    "shape", "Above 1, the hazard rises with time.", "φ", lambda _: ExponentialOnPower((1, 1))
)


class Weibull(Family):
    name, support, links = "weibull", Support.POSITIVE, (LOG, IDENTITY, INVERSE)
    definition = "y ~ weibull(shape, mu / tgamma(1 + 1 / shape))"
    takes_flat_priors = True
    auxiliary = (_SHAPE,)

    def log_density(self, given: StanArguments) -> Expr:
        shape = given.parameters["shape"]
        log_scale = self.link.log_mean(given.eta) - call("lgamma", 1 + call("inv", shape))
        hazard = given.let("log_cumulative_hazard", shape.times(given.log_y - log_scale))
        return call("log", shape) - given.log_y + hazard - call("exp", hazard)

    def tails(self, cut: Cut) -> StanTails:
        shape = cut.parameters["shape"]
        log_scale = self.link.log_mean(cut.eta) - call("lgamma", 1 + call("inv", shape))
        hazard = cut.let("log_hazard", shape.times(call("log", cut.at) - log_scale))
        return StanTails(call("log_inv_cloglog", hazard), -call("exp", hazard))

    def notation(self, symbols: Symbols) -> Math:
        return symbols.by_mean("Weibull", "φ")
