"""Fit.plot chooses a plot by name. Nothing imports matplotlib until it is called."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from lmer2stan.grammar import OptionError

from ..analysis.arguments import check_choice
from ..posterior.fitted import Fitted
from ..support.extras import require

if TYPE_CHECKING:
    from .plots.canvas import Plot

_OTHER_NAMES = {
    "traces": "trace",
    "ranef": "caterpillar",
    "pp_check": "predictive",
    "ppc": "predictive",
    "priors": "prior",
    "prior_posterior": "prior",
    "conditional_effects": "conditional",
    "effects": "conditional",
}


def plot(fit: Fitted, kind: str = "coefficients", *arguments: Any, **options: Any) -> Plot:
    """A matplotlib Figure. The kinds, with their options:

    "coefficients"  parameters, prob
    "caterpillar"   group, prob
    "trace"         parameters
    "predictive"    by, successes
    "prior"         parameters
    "conditional"   x, and the options of `means`: by, at, parameter, category, scale,
                    groups, statistic, prob
    """
    require("matplotlib", "plot")
    from .plots import KINDS

    kind = _OTHER_NAMES.get(str(kind), kind)
    check_choice("kind", kind, list(KINDS))
    signature = inspect.signature(KINDS[kind])
    try:
        signature.bind(fit, *arguments, **options)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:])
        raise OptionError(f"The {kind} plot takes {known}, but: {error}.") from None
    return KINDS[kind](fit, *arguments, **options)
