"""Successes in one trial or in several."""

from ..notation import Math, Script, Text
from ..stan.tree import Expr, Statement, Tilde, call, lift
from .family import Family, StanArguments, Support, Symbols, applied
from .links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT
from .tails import Cut, StanTails

_BUILT_IN_SUFFIXES = {LOGIT: "_logit", IDENTITY: ""}


class Binomial(Family):
    name, support, links = "binomial", Support.SUCCESSES, (LOGIT, PROBIT, CLOGLOG, LOG, IDENTITY)
    definition = "y ~ binomial(trials, mu)"
    splits_into_trials = takes_flat_priors = True

    def built_in(self, given: StanArguments) -> list[Statement]:
        y, trials = given.response.y, given.response.trials
        if (suffix := _BUILT_IN_SUFFIXES.get(self.link)) is None:
            return []
        if trials is None:
            return [Tilde(y, call(f"bernoulli{suffix}", given.eta))]
        return [Tilde(y, call(f"binomial{suffix}", trials, given.eta))]

    def log_density(self, given: StanArguments) -> Expr:
        y, trials = given.response.real_y, given.response.trials
        if trials is None and self.link in (LOGIT, PROBIT):
            # Under a symmetric link, a failure is a success with the opposite sign.
            return self.link.log_mean(given.let("signed", (2 * y - 1).times(given.eta)))
        failures = 1 - y if trials is None else call("to_vector", trials) - y
        density = y.times(self.link.log_mean(given.eta))
        density += failures.times(self.link.log_complement(given.eta))
        return density if trials is None else density + given.log_ways

    def log_chance_of_zero(self, given: StanArguments) -> Expr:
        return given.real_trials.times(self.link.log_complement(given.eta))

    def tails(self, cut: Cut) -> StanTails:
        eta, trials = cut.let("eta", cut.eta), cut.trials or lift(1)
        failure = self.link.log_complement(eta) - self.link.log_mean(eta)
        return cut.beta(failure, trials - cut.at, cut.at + 1)

    def notation(self, symbols: Symbols) -> Math:
        if symbols.has_trials:
            return applied(Text("Binomial"), Script("n", "i"), symbols.mean)
        return applied(Text("Bernoulli"), symbols.mean)

    @property
    def sums_rows(self) -> bool:
        return True


class Bernoulli(Binomial):
    name, definition, most_trials = "bernoulli", "y ~ bernoulli(mu)", 1
