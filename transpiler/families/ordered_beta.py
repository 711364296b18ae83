"""Proportions whose one predictor also gives the chances of 0 and 1 (Kubinec 2023)."""

from ..notation import Math, Text
from ..priors import GammaPrior
from ..stan.tree import Expr, call
from .beta import Beta
from .family import Auxiliary, StanArguments, Symbols, applied
from .links import LOGIT
from .mixture import Mixture, Piece, probability, rows_at

_CUTOFF = probability("lower_cutoff", "Where mu has this value, half the responses are 0.", "κ")
# glmmTMB reports the upper cutoff in its place. A positive gap keeps the two in order.
_GAP = Auxiliary(
    "cutoff_gap",
    "The upper cutoff lies this far above the lower one, on the logit scale.",
    "δ",
    lambda _: GammaPrior((2, 0.3)),
    typical=lambda _: 4,
    levels_off=True,
)


class OrderedBeta(Mixture):
    name, base_kind, links, point_masses = "ordbeta", Beta, (LOGIT,), (0, 1)
    added = (_CUTOFF, _GAP)
    pattern = (
        "y = 0 if logit(mu) plus logistic noise is below logit(lower_cutoff), y = 1 if it is more "
        "than cutoff_gap above that, and otherwise {}"
    )

    def at_points(self, given: StanArguments) -> list[Piece]:
        zeros, ones = rows_at(0, given), rows_at(1, given)
        return [
            (zeros, LOGIT.log_mean(_low(zeros))),
            (ones, LOGIT.log_complement(_low(ones) + ones.parameters[_GAP.name])),
        ]

    def log_share(self, ordinary: StanArguments) -> Expr:
        low, gap = ordinary.let("low", _low(ordinary)), ordinary.parameters[_GAP.name]
        return call("log1m_exp", -gap) + LOGIT.log_mean(low + gap) + LOGIT.log_complement(low)

    def notation(self, symbols: Symbols) -> Math:
        return applied(Text("Ordered"), "κ", "δ", self.base.notation(symbols))


def _low(given: StanArguments) -> Expr:
    """The log odds of a zero."""
    return given.log_of(_CUTOFF) - given.log_complement_of(_CUTOFF) - given.eta
