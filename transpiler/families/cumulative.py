"""Ordered categories, which thresholds cut from a hidden continuous variable."""

from ..notation import Math, Script
from ..stan.tree import Expr, Statement, Tilde, call
from .family import Family, StanArguments, Support, Symbols
from .links import LOGIT, PROBIT

_BEYOND_ANY_THRESHOLD = 1e10
_BETWEEN = {LOGIT: "log_logistic_between", PROBIT: "log_normal_between"}


class Cumulative(Family):
    """Its link applies to the probability of each category or a lower one, not to a mean."""

    name, support, links = "cumulative", Support.ORDINAL, (LOGIT, PROBIT)
    definition = "y is at most c with the probability mu[c]"
    takes_flat_priors = True

    def built_in(self, given: StanArguments) -> list[Statement]:
        ordered = call("ordered_logistic", given.eta, given.parameters["thresholds"])
        return [Tilde(given.response.y, ordered)] if self.link is LOGIT else []

    def log_density(self, given: StanArguments) -> Expr:
        y, cuts = given.response.y, given.parameters["thresholds"]
        low = given.let("low", call("append_row", -_BEYOND_ANY_THRESHOLD, cuts)[y] - given.eta)
        high = given.let("high", call("append_row", cuts, _BEYOND_ANY_THRESHOLD)[y] - given.eta)
        return call(_BETWEEN[self.link], low, high)

    def notation(self, symbols: Symbols) -> Math:
        """What the link of the cumulative probability equals."""
        return Script("τ", "c"), "-", symbols.mean
