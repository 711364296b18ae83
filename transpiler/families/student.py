"""Student's t, for responses with outliers."""

import math

from ..notation import Math, Script
from ..priors import GammaPrior
from ..stan.tree import Expr, Statement, Tilde, call
from .family import SIGMA, Auxiliary, Family, StanArguments, Support, Symbols, applied
from .gaussian import side_of_zero_mean
from .links import IDENTITY, INVERSE, LOG, LOGM1
from .tails import Cut, StanTails

_NU = Auxiliary(
    "nu",
    "The degrees of freedom.",
    "ν",
    lambda _: GammaPrior((2, 0.1)),
    (1, None),
    LOGM1,
    typical=lambda _: 10,
    levels_off=True,
)


class Student(Family):
    name, support, links = "student", Support.REAL, (IDENTITY, LOG, INVERSE)
    definition = "y ~ student_t(nu, mu, sigma)"
    takes_flat_priors = True
    auxiliary, is_symmetric = (SIGMA, _NU), True

    def built_in(self, given: StanArguments) -> list[Statement]:
        nu, sigma = given.parameters["nu"], given.parameters["sigma"]
        return [Tilde(given.response.y, call("student_t", nu, self.link.mean(given.eta), sigma))]

    def log_density(self, given: StanArguments) -> Expr:
        nu, sigma = given.parameters["nu"], given.parameters["sigma"]
        squares = call("square", (given.response.y - self.link.mean(given.eta)).over(sigma))
        scale = call("log", sigma) + 0.5 * call("log", math.pi * nu)
        height = call("lgamma", (nu + 1) / 2) - call("lgamma", nu / 2) - scale
        return height - ((nu + 1) / 2).times(call("log", 1 + squares.over(nu)))

    def tails(self, cut: Cut) -> StanTails:
        t = cut.let("t", (cut.at - self.link.mean(cut.eta)).over(cut.parameters["sigma"]))
        nu, minus_t = cut.let("nu", cut.parameters["nu"]), cut.let("minus_t", -t)
        return StanTails(call("student_log_tail", t, nu), call("student_log_tail", minus_t, nu))

    def notation(self, symbols: Symbols) -> Math:
        return applied(Script("t", "ν"), symbols.mean, symbols.variance)

    @property
    def open_side(self) -> int:
        return side_of_zero_mean(self.link)
