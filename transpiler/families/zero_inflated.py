"""Counts with more zeros than their base family gives."""

from ..notation import Math, Text
from ..stan.tree import Expr, call
from .binomial import Binomial
from .family import StanArguments, Symbols, applied
from .mixture import Mixture, Piece, probability, rows_at
from .negative_binomial import NegativeBinomial
from .poisson import Poisson

_ZI = probability("zi", "The chance of a zero that does not come from the base family.", "π")


class ZeroInflated(Mixture):
    added, pattern = (_ZI,), "y = 0 with the chance zi, and otherwise {}"

    def at_points(self, given: StanArguments) -> list[Piece]:
        zeros = rows_at(0, given)
        extra = zeros.log_of(_ZI)
        from_base = zeros.log_complement_of(_ZI) + self.base.log_chance_of_zero(zeros)
        return [(zeros, extra + call("log1p_exp", from_base - extra))]

    def log_share(self, ordinary: StanArguments) -> Expr:
        return ordinary.log_complement_of(_ZI)

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("ZeroInflated"), "π", self.base.notation(symbols))


class ZeroInflatedPoisson(ZeroInflated):
    name, base_kind = "zero_inflated_poisson", Poisson


class ZeroInflatedNegativeBinomial(ZeroInflated):
    name, base_kind = "zero_inflated_negbinomial", NegativeBinomial


class ZeroInflatedBinomial(ZeroInflated):
    name, base_kind = "zero_inflated_binomial", Binomial
