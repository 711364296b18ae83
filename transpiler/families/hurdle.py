"""Responses whose zeros all come from a process of their own."""

from typing import ClassVar

from ..notation import Math, Text
from ..stan.tree import Expr, call
from .beta import Beta
from .family import Auxiliary, StanArguments, Symbols, applied
from .gamma import Gamma
from .gaussian import Lognormal
from .mixture import Mixture, Piece, probability, rows_at
from .negative_binomial import NegativeBinomial
from .poisson import Poisson

_HIGHEST_LOG_CHANCE = -1e-290  # Of a zero. At 0 itself, nothing would be left for other counts.


class Hurdle(Mixture):
    """The first of the added parameters is the chance of a point mass."""

    added: ClassVar[tuple[Auxiliary, ...]] = (probability("hu", "The chance of a zero.", "π"),)
    pattern = "y = 0 with the chance hu, and otherwise y > 0 and {}"

    def at_points(self, given: StanArguments) -> list[Piece]:
        zeros = rows_at(0, given)
        return [(zeros, zeros.log_of(self.added[0]))]

    def log_share(self, ordinary: StanArguments) -> Expr:
        share = ordinary.log_complement_of(self.added[0])
        if not self.is_cut_at_zero:
            return share
        zero = call("fmin", self.base.log_chance_of_zero(ordinary), _HIGHEST_LOG_CHANCE)
        return share - call("log1m_exp", zero)

    def notation(self, symbols: Symbols) -> Math:
        base = self.base.notation(symbols)
        if self.base.logs_response:
            base = applied(Text("LogNormal"), symbols.mean, symbols.variance)
        return applied(Text("Hurdle"), "π", base)

    @property
    def is_cut_at_zero(self) -> bool:
        return self.support.is_discrete


class HurdlePoisson(Hurdle):
    name, base_kind = "hurdle_poisson", Poisson


class HurdleNegativeBinomial(Hurdle):
    name, base_kind = "hurdle_negbinomial", NegativeBinomial


class HurdleGamma(Hurdle):
    name, base_kind = "hurdle_gamma", Gamma


class HurdleLognormal(Hurdle):
    name, base_kind = "hurdle_lognormal", Lognormal


class ZeroInflatedBeta(Hurdle):
    """Despite its name it is a hurdle, since the beta distribution has no zeros of its own."""

    name, base_kind = "zero_inflated_beta", Beta
    added = (probability("zi", "The chance of a zero.", "π"),)
    pattern = "y = 0 with the chance zi, and otherwise {}"


class ZeroOneInflatedBeta(Hurdle):
    name, base_kind, point_masses = "zero_one_inflated_beta", Beta, (0, 1)
    added = (
        probability("zoi", "The chance of a 0 or a 1.", "π"),
        probability("coi", "The chance of a 1, given a 0 or a 1.", "κ"),
    )
    pattern = "y ~ bernoulli(coi) with the chance zoi, and otherwise {}"

    def at_points(self, given: StanArguments) -> list[Piece]:
        (zoi, coi), zeros, ones = self.added, rows_at(0, given), rows_at(1, given)
        return [
            (zeros, zeros.log_of(zoi) + zeros.log_complement_of(coi)),
            (ones, ones.log_of(zoi) + ones.log_of(coi)),
        ]

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("ZeroOneInflated"), "π", "κ", self.base.notation(symbols))
