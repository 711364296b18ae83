"""Response times that are lognormal after a time in which no response is possible."""

from ..notation import Math, Text
from ..priors import Uniform
from ..stan.tree import REAL, AddToTarget, Expr, Statement, Tilde, call
from ..stan.variables import statistic
from .family import SIGMA, Auxiliary, Family, StanArguments, Support, Symbols, applied
from .gaussian import log_normal_density
from .links import IDENTITY
from .tails import Cut, StanTails


def _smallest(y: Expr) -> Expr:
    return statistic("min_y", REAL, "The smallest response.", call("min", y))


def _rough_shift(y: Expr) -> Expr:
    """The less the responses spread above the smallest, the closer the shift lies below it."""
    value = _smallest(y) * _smallest(y) / call("mean", y)
    return statistic("rough_ndt", REAL, "A rough value of ndt.", value)


_NDT = Auxiliary(
    "ndt",
    "The non-decision time, which every response exceeds.",
    "δ",
    lambda response: Uniform((0, _smallest(response.y))),
    typical=lambda response: _rough_shift(response.y),
    is_below_response=True,
)


class ShiftedLognormal(Family):
    name, support, links = "shifted_lognormal", Support.POSITIVE, (IDENTITY,)
    definition = "log(y - ndt) ~ normal(mu, sigma)"
    auxiliary = (SIGMA.without_precisions(), _NDT)

    def built_in(self, given: StanArguments) -> list[Statement]:
        logged, normal = _logged(given), call("normal", given.eta, given.parameters["sigma"])
        return [Tilde(logged, normal), AddToTarget(-call("sum", logged))]

    def log_density(self, given: StanArguments) -> Expr:
        logged = _logged(given)
        return log_normal_density(logged, given.eta, given.parameters["sigma"]) - logged

    def tails(self, cut: Cut) -> StanTails:
        """A bound below ndt cuts off nothing."""
        rest = call("fmax", cut.at - cut.parameters["ndt"], 1e-300)
        return cut.normal((call("log", rest) - cut.eta).over(cut.parameters["sigma"]))

    def notation(self, symbols: Symbols) -> Math:
        return "δ", "+", applied(Text("LogNormal"), symbols.mean, symbols.variance)

    def modelled(self, y: Expr) -> Expr:
        return call("log", y - _rough_shift(y))

    @property
    def is_on_log_scale(self) -> bool:
        return True

    @property
    def has_unit_scale(self) -> bool:
        """mu moves with ndt by more than the response's spread, which is thus no unit for it."""
        return True


def _logged(given: StanArguments) -> Expr:
    return given.let("log_rest", call("log", given.response.y - given.parameters["ndt"]))
