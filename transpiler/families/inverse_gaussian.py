"""Positive responses whose variance grows with the cube of their mean."""

import math

from ..notation import Math
from ..priors import ExponentialOnPower
from ..stan.tree import REAL, Expr, call
from ..stan.variables import statistic
from .family import Auxiliary, Family, ResponseData, StanArguments, Support, Symbols
from .links import IDENTITY, INVERSE, INVERSE_SQUARE, LOG
from .tails import Cut, StanTails


def _mean(response: ResponseData) -> Expr:
    return statistic("mean_y", REAL, "The mean response.", call("mean", response.y))


_SHAPE = Auxiliary(
    "shape",
    "The variance is mu^3 / shape.",
    "φ",
    lambda response: ExponentialOnPower((_mean(response), 0.5)),
    typical=_mean,
    weight_power=1,
)


class InverseGaussian(Family):
    name, support = "inverse_gaussian", Support.POSITIVE
    links = LOG, IDENTITY, INVERSE, INVERSE_SQUARE
    definition = "y ~ inverse Gaussian with mean mu and variance mu^3 / shape"
    takes_flat_priors = True
    auxiliary = (_SHAPE,)

    def log_density(self, given: StanArguments) -> Expr:
        y, size = given.response.y, given.parameters["shape"]
        misfit = call("square", y.times(call("exp", -self.link.log_mean(given.eta))) - 1)
        comment = "These terms of the log density depend on the response alone."
        rest = given.derived("log_base", comment, 3 * given.log_y + math.log(2 * math.pi))
        return 0.5 * (call("log", size) - size.times(misfit).over(y) - rest)

    def tails(self, cut: Cut) -> StanTails:
        """Its CDF is a normal one, plus a reflected term."""
        ratio = cut.let("ratio", cut.at.times(call("exp", -self.link.log_mean(cut.eta))))
        precision = cut.let("precision", cut.parameters["shape"].over(cut.at))
        root = call("sqrt", precision)
        normal = cut.normal(root.times(ratio - 1))
        far = call("log_Phi", cut.let("far", -root.times(ratio + 1)))
        reflected = cut.let("reflected", 2 * precision.times(ratio) + far)
        return cut.moved(normal, reflected)

    def notation(self, symbols: Symbols) -> Math:
        return symbols.by_mean("InverseGaussian", symbols.precision)

    @property
    def open_side(self) -> int:
        """The density levels off as the mean grows."""
        return 0 if self.link.power < 0 else 1
