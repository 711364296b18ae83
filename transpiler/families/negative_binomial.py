"""Counts whose variance grows with the square of their mean."""

from ..notation import Math
from ..stan.tree import Expr, Statement, Tilde, call, is_scalar
from .family import Family, StanArguments, Support, Symbols, shape
from .links import IDENTITY, LOG, SQRT
from .tails import Cut, StanTails


def log_multisets(size: Expr, count: Expr) -> Expr:
    """The log of choose(size + count - 1, count). A difference of lgammas would cancel."""
    return -call("lbeta", size, count + 1) - call("log", size + count)


def above_zero(log_size: Expr) -> Expr:
    """The floor keeps a size from rounding to 0, where the density is not a number."""
    return call("exp", call("fmax", log_size, -600))


class NegativeBinomial(Family):
    name, support, links = "negative_binomial", Support.COUNT, (LOG, IDENTITY, SQRT)
    definition = "y ~ neg_binomial_2(mu, shape)"
    takes_flat_priors = True
    auxiliary = (shape("The variance is mu + mu^2 / shape.", levels_off=True),)

    def built_in(self, given: StanArguments) -> list[Statement]:
        log_mean, size = self.link.log_mean(given.eta), given.parameters["shape"]
        if not is_scalar(size):  # A predictor can reach tiny shapes, where Stan's own is infinite.
            return []
        return [Tilde(given.response.y, call("neg_binomial_2_log", log_mean, size))]

    def log_density(self, given: StanArguments) -> Expr:
        y, size = given.response.real_y, given.parameters["shape"]
        odds = given.let("log_odds", self.link.log_mean(given.eta) - call("log", size))
        ways = log_multisets(size, y)
        return ways + y.times(odds) - (y + size).times(call("log1p_exp", odds))

    def tails(self, cut: Cut) -> StanTails:
        size = cut.parameters["shape"]
        return cut.beta(call("log", size) - self.link.log_mean(cut.eta), size, cut.at + 1)

    def log_chance_of_zero(self, given: StanArguments) -> Expr:
        size = given.parameters["shape"]
        odds = self.link.log_mean(given.eta) - call("log", size)
        return -size.times(call("log1p_exp", odds))

    def notation(self, symbols: Symbols) -> Math:
        return symbols.by_mean("NegativeBinomial", "φ")
