"""Each link, as Stan expressions and in an equation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..notation import Math, Script, Text
from ..stan.tree import Expr, call

Map = Callable[[Expr], Expr]


@dataclass(frozen=True, eq=False)
class Link:
    """Outside the mean's range its logs are not numbers, which makes the sampler turn back."""

    name: str
    # A power of the mean has the response's unit. A log or a quantile of it has none.
    kind: Literal["power", "log", "quantile"]
    of_mean: Map
    mean: Map
    log_mean: Map
    log_complement: Map  # This is log(1 - mean).
    notation: Callable[[Math], Math]
    power: float = 0

    @property
    def has_unit_scale(self) -> bool:
        """Whether the linear predictor is free of the response's unit."""
        return self.kind != "power"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return _named, (self.name,)  # A copy or an unpickled link is the same object.


def _named(name: str) -> Link:
    return next(link for link in LINKS if link.name == name)


def _stan(function: str) -> Map:
    return lambda value: call(function, value)


def _applied(function: Math) -> Callable[[Math], Math]:
    return lambda mean: (function, "(", mean, ")")


IDENTITY = Link(
    "identity",
    "power",
    of_mean=lambda mean: mean,
    mean=lambda eta: eta,
    log_mean=_stan("log"),
    log_complement=_stan("log1m"),
    notation=lambda mean: mean,
    power=1,
)
INVERSE = Link(
    "inverse",
    "power",
    of_mean=_stan("inv"),
    mean=_stan("inv"),
    log_mean=lambda eta: -call("log", eta),
    log_complement=lambda eta: call("log1m", call("inv", eta)),
    notation=lambda mean: ("1", "/", mean),
    power=-1,
)
INVERSE_SQUARE = Link(
    "1/mu^2",
    "power",
    of_mean=lambda mean: call("pow", mean, -2),
    mean=_stan("inv_sqrt"),
    log_mean=lambda eta: -0.5 * call("log", eta),
    log_complement=lambda eta: call("log1m", call("inv_sqrt", eta)),
    notation=lambda mean: ("1", "/", Script(("(", mean, ")"), above="2")),
    power=-2,
)
SQRT = Link(
    "sqrt",
    "power",
    of_mean=_stan("sqrt"),
    mean=_stan("square"),
    log_mean=lambda eta: 2 * call("log", eta),
    log_complement=lambda eta: call("log1m", call("square", eta)),
    notation=_applied(Text("sqrt")),
    power=0.5,
)
LOG = Link(
    "log",
    "log",
    of_mean=_stan("log"),
    mean=_stan("exp"),
    log_mean=lambda eta: eta,
    log_complement=_stan("log1m_exp"),
    notation=_applied(Text("log")),
)
# Only the degrees of freedom have this link, and they have no complement.
LOGM1 = Link(
    "logm1",
    "log",
    of_mean=lambda mean: call("log", mean - 1),
    mean=lambda eta: 1 + call("exp", eta),
    log_mean=_stan("log1p_exp"),
    log_complement=lambda eta: call("log", -call("exp", eta)),
    notation=lambda mean: (Text("log"), "(", mean, "-", "1", ")"),
)
LOGIT = Link(
    "logit",
    "quantile",
    of_mean=_stan("logit"),
    mean=_stan("inv_logit"),
    log_mean=_stan("log_inv_logit"),
    log_complement=lambda eta: call("log_inv_logit", -eta),
    notation=_applied(Text("logit")),
)
PROBIT = Link(
    "probit",
    "quantile",
    of_mean=_stan("inv_Phi"),
    mean=_stan("Phi"),
    log_mean=_stan("log_Phi"),
    log_complement=lambda eta: call("log_Phi", -eta),
    notation=_applied(Script("Φ", above=("-", "1"))),
)
CLOGLOG = Link(
    "cloglog",
    "quantile",
    of_mean=lambda mean: call("log", -call("log1m", mean)),
    mean=_stan("inv_cloglog"),
    log_mean=_stan("log_inv_cloglog"),
    # The cap keeps 0 failures times an overflow from being NaN. Any failure there is fatal anyway.
    log_complement=lambda eta: -call("exp", call("fmin", eta, 600)),
    notation=_applied(Text("cloglog")),
)

# The helper matching_intercept counts the quantile links in this order.
QUANTILE_LINKS = (LOGIT, PROBIT, CLOGLOG)
LINKS = (IDENTITY, INVERSE, INVERSE_SQUARE, SQRT, LOG, LOGM1, *QUANTILE_LINKS)
