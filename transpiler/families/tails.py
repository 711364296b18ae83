"""What a family's tail probabilities are written from, for censoring and truncation."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..stan.tree import Expr, Statement, call, is_scalar, let, typed


@dataclass(frozen=True)
class StanTails:
    """The log probabilities that the response is at most a value, and that it is above it."""

    below: Expr
    above: Expr

    @property
    def mirrored(self) -> "StanTails":
        return StanTails(self.above, self.below)


@dataclass(frozen=True)
class Cut:
    """A value of the response in each of some rows, and the family's arguments in those rows."""

    name: str  # It sets this cut's variables apart from those of the others.
    size: Expr
    at: Expr
    eta: Expr
    parameters: Mapping[str, Expr]
    trials: Expr | None
    body: list[Statement]

    def let(self, name: str, value: Expr) -> Expr:
        """A variable with a value for each row, even if all are the same."""
        value = call("rep_vector", value, self.size) if is_scalar(value) else value
        return let(self.body, typed("vector", self.size), f"{self.name}_{name}", value)

    def normal(self, z: Expr) -> StanTails:
        """Those of a standard normal variable at z."""
        z = self.let("z", z)
        return StanTails(call("log_Phi", z), call("log_Phi", self.let("minus_z", -z)))

    def gamma(self, x: Expr, shape: Expr) -> StanTails:
        """Those of a gamma variable of rate 1 at x."""
        return self._of_odds(call("gamma_log_odds", self.let("x", x), self.let("a", shape)))

    def beta(self, logit: Expr, a: Expr, b: Expr) -> StanTails:
        """Those of a beta variable at the value that has this logit."""
        arguments = self.let("logit", logit), self.let("a", a), self.let("b", b)
        return self._of_odds(call("beta_log_odds", *arguments))

    def moved(self, tails: StanTails, log_mass: Expr) -> StanTails:
        """The tails once this mass has moved from above the value to below it."""
        gains, loses = self.let("gains", tails.below), self.let("loses", tails.above)
        return StanTails(
            gains + call("log1p_exp", log_mass - gains), loses + call("log1m_exp", log_mass - loses)
        )

    def _of_odds(self, log_odds: Expr) -> StanTails:
        log_odds = self.let("log_odds", log_odds)
        return StanTails(call("log_inv_logit", log_odds), call("log_inv_logit", -log_odds))
