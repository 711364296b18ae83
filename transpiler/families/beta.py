"""Proportions strictly between 0 and 1, and successes whose chance varies like them."""

from dataclasses import replace

from ..notation import Math, Script, Text
from ..priors import ExponentialOnPower
from ..stan.tree import REAL, Expr, call
from ..stan.variables import statistic
from .family import Auxiliary, Family, ResponseData, StanArguments, Support, Symbols, applied
from .links import CLOGLOG, LOGIT, PROBIT
from .negative_binomial import above_zero, log_multisets
from .tails import Cut, StanTails


def _typical_precision(response: ResponseData) -> Expr:
    mean = call("mean", response.modelled)
    value = mean * (1 - mean) / call("pow", call("sd", response.modelled), 2)
    return statistic("rough_phi", REAL, "A rough value of phi, from the response's spread.", value)


_PHI = Auxiliary(
    "phi",
    "The beta distribution's variance is mu * (1 - mu) / (1 + phi).",
    "φ",
    lambda _: ExponentialOnPower((1, 0.5), parameter="phi"),
    typical=_typical_precision,
)


class Beta(Family):
    name, support, links = "beta", Support.PROPORTION, (LOGIT, PROBIT, CLOGLOG)
    definition = "y ~ beta(mu * phi, (1 - mu) * phi)"
    auxiliary = (_PHI,)

    def log_density(self, given: StanArguments) -> Expr:
        """lgamma(a) is written as lgamma(1 + a) - log(a), which stays finite as a vanishes."""
        log_a, log_b = _log_shapes(self, given)
        a, b = given.let("shape1", call("exp", log_a)), given.let("shape2", call("exp", log_b))
        value = call("log1m", given.response.y)
        log1m_y = given.derived("log1m_y", "The log of 1 less the response.", value)
        height = call("lgamma", given.parameters["phi"]) - call("lgamma", 1 + a) + log_a
        height = height - call("lgamma", 1 + b) + log_b
        return height + (a - 1).times(given.log_y) + (b - 1).times(log1m_y)

    def tails(self, cut: Cut) -> StanTails:
        eta, phi = cut.let("eta", cut.eta), cut.parameters["phi"]
        a, b = (
            phi.times(call("exp", log(eta)))
            for log in (self.link.log_mean, self.link.log_complement)
        )
        return cut.beta(call("logit", cut.at), a, b)

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("Beta"), *_named(symbols))


class BetaBinomial(Family):
    name, support, links = "beta_binomial", Support.SUCCESSES, Beta.links
    definition = "y ~ beta_binomial(trials, mu * phi, (1 - mu) * phi)"
    auxiliary = (replace(_PHI, typical=lambda _: 10),)

    def log_density(self, given: StanArguments) -> Expr:
        a, b = (
            given.let(name, above_zero(log_shape))
            for name, log_shape in zip(("shape1", "shape2"), _log_shapes(self, given), strict=True)
        )
        y, trials = given.response.real_y, given.real_trials
        failures = given.derived("failures", "Each row's number of failures.", trials - y)
        ways = log_multisets(a, y) + log_multisets(b, failures)
        return ways - log_multisets(given.parameters["phi"], trials)

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("BetaBinomial"), Script("n", "i"), *_named(symbols))


def _log_shapes(family: Family, given: StanArguments) -> tuple[Expr, Expr]:
    log_phi = given.log_of(_PHI)
    return (
        given.let("log_shape1", log_phi + family.link.log_mean(given.eta)),
        given.let("log_shape2", log_phi + family.link.log_complement(given.eta)),
    )


def _named(symbols: Symbols) -> tuple[Math, Math]:
    return (Text("mean"), "=", symbols.mean), (Text("precision"), "=", "φ")
