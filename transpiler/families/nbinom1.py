"""Counts whose variance is a multiple of their mean, as in glmmTMB."""

from ..notation import Math, Text
from ..priors import half_t
from ..stan.tree import REAL, Expr, call
from ..stan.variables import statistic
from .family import Auxiliary, Family, ResponseData, StanArguments, Support, Symbols, applied
from .negative_binomial import NegativeBinomial, above_zero, log_multisets


def _dispersion(response: ResponseData) -> Expr:
    y = response.modelled
    value = (call("pow", call("sd", y), 2) + 0.5) / (call("mean", y) + 0.5)
    comment = "The response's variance over its mean, and at least 1."
    return statistic("dispersion", REAL, comment, call("fmax", value, 1))


_PHI = Auxiliary(
    "phi",
    "The variance is mu * (1 + phi).",
    "φ",
    lambda response: half_t(_dispersion(response)),
    typical=_dispersion,
)


class LinearNegativeBinomial(Family):
    name, support, links = "nbinom1", Support.COUNT, NegativeBinomial.links
    definition = "y ~ neg_binomial_2(mu, mu / phi)"
    auxiliary = (_PHI,)

    def log_density(self, given: StanArguments) -> Expr:
        y, log_phi = given.response.real_y, given.log_of(_PHI)
        log_size = self.link.log_mean(given.eta) - log_phi
        size = given.let("shape", above_zero(log_size))
        ways = log_multisets(size, y)
        return ways + y.times(log_phi) - (y + size).times(call("log1p_exp", log_phi))

    def notation(self, symbols: Symbols) -> Math:
        variance = Text("variance"), "=", applied(symbols.mean, ("1", "+", "φ"))
        return applied(Text("NegativeBinomial"), (Text("mean"), "=", symbols.mean), variance)
