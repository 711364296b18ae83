"""Ordered categories, which thresholds cut from a hidden continuous variable."""

from ..notation import Math, Script
from ..priors import LognormalPrior
from ..stan.tree import Expr, Statement, Tilde, call
from .family import Auxiliary, Family, StanArguments, Support, Symbols, applied
from .links import LOGIT, PROBIT

_BEYOND_ANY_THRESHOLD = 1e10
_BETWEEN = {LOGIT: "log_logistic_between", PROBIT: "log_normal_between"}
_DISC = Auxiliary(
    "disc",
    "The discrimination, which divides the hidden variable's sd.",
    "δ",
    lambda _: LognormalPrior((0, 1)),
    is_optional=True,
)


class Cumulative(Family):
    """Its link applies to the probability of each category or a lower one, not to a mean."""

    name, support, links = "cumulative", Support.ORDINAL, (LOGIT, PROBIT)
    definition = "y is at most c with the probability mu[c]"
    auxiliary, takes_flat_priors = (_DISC,), True

    def built_in(self, given: StanArguments) -> list[Statement]:
        ordered = call("ordered_logistic", given.eta, given.parameters["thresholds"])
        return (
            [Tilde(given.response.y, ordered)]
            if self.link is LOGIT and "disc" not in given.parameters
            else []
        )

    def log_density(self, given: StanArguments) -> Expr:
        y, cuts = given.response.y, given.parameters["thresholds"]
        low = call("append_row", -_BEYOND_ANY_THRESHOLD, cuts)[y] - given.eta
        high = call("append_row", cuts, _BEYOND_ANY_THRESHOLD)[y] - given.eta
        if disc := given.parameters.get("disc"):
            low, high = disc.times(low), disc.times(high)
        return call(_BETWEEN[self.link], given.let("low", low), given.let("high", high))

    def notation(self, symbols: Symbols) -> Math:
        """What the link of the cumulative probability equals."""
        distance = Script("τ", "c"), "-", symbols.mean
        return applied(_DISC.symbol, distance) if _DISC.name in symbols.predicted else distance
