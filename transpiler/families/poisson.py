"""Counts whose variance is their mean."""

from ..notation import Math, Text
from ..stan.tree import Expr, Statement, Tilde, call
from .family import Family, StanArguments, Support, Symbols, applied
from .links import IDENTITY, LOG, SQRT
from .tails import Cut, StanTails


class Poisson(Family):
    name, support, links = "poisson", Support.COUNT, (LOG, IDENTITY, SQRT)
    definition = "y ~ poisson(mu)"
    takes_flat_priors = True

    def built_in(self, given: StanArguments) -> list[Statement]:
        return [Tilde(given.response.y, call("poisson_log", self.link.log_mean(given.eta)))]

    def log_density(self, given: StanArguments) -> Expr:
        log_mean = self.link.log_mean(given.eta)
        return given.response.real_y.times(log_mean) - call("exp", log_mean) - given.log_factorial

    def tails(self, cut: Cut) -> StanTails:
        """There are at most k events if the wait for event k + 1 is longer than the mean."""
        return cut.gamma(call("exp", self.link.log_mean(cut.eta)), cut.at + 1).mirrored

    def log_chance_of_zero(self, given: StanArguments) -> Expr:
        return -call("exp", self.link.log_mean(given.eta))

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("Poisson"), symbols.mean)

    @property
    def sums_rows(self) -> bool:
        """The sum's exposure goes into its offset, which takes the log link."""
        return self.link is LOG
