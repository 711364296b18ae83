"""The response families and their links."""

from dataclasses import dataclass
from typing import Literal

from lmer2stan.grammar import OptionError

Link = Literal["identity", "log", "logit", "probit", "cloglog", "inverse", "sqrt"]
Support = Literal["real", "positive", "count", "successes", "ordinal"]
Auxiliary = Literal["sigma", "shape", "nu", "thresholds"]


@dataclass(frozen=True)
class Family:
    name: str
    link: Link
    support: Support
    auxiliary: tuple[Auxiliary, ...]

    @property
    def is_normal(self) -> bool:
        """Whether the response, or its log, is normal around the linear predictor."""
        return self.name in ("gaussian", "lognormal") and self.link == "identity"

    @property
    def has_unit_scale(self) -> bool:
        """Whether the linear predictor is free of the response's unit."""
        return self.link in ("log", "logit", "probit", "cloglog")


_BINARY_LINKS: tuple[Link, ...] = ("logit", "probit", "cloglog", "log", "identity")
_COUNT_LINKS: tuple[Link, ...] = ("log", "identity", "sqrt")
_POSITIVE_LINKS: tuple[Link, ...] = ("log", "identity", "inverse")

# The first link is the default.
_FAMILIES: dict[str, tuple[tuple[Link, ...], Support, tuple[Auxiliary, ...]]] = {
    "gaussian": (("identity", "log", "inverse"), "real", ("sigma",)),
    "lognormal": (("identity",), "positive", ("sigma",)),
    "student": (("identity", "log", "inverse"), "real", ("sigma", "nu")),
    "binomial": (_BINARY_LINKS, "successes", ()),
    "bernoulli": (_BINARY_LINKS, "successes", ()),
    "poisson": (_COUNT_LINKS, "count", ()),
    "negative_binomial": (_COUNT_LINKS, "count", ("shape",)),
    "gamma": (_POSITIVE_LINKS, "positive", ("shape",)),
    "inverse_gaussian": (_POSITIVE_LINKS, "positive", ("shape",)),
    "cumulative": (("logit", "probit"), "ordinal", ("thresholds",)),
}
FAMILY_NAMES = tuple(_FAMILIES)


def find_family(name: str, link: str | None = None) -> Family:
    if name not in FAMILY_NAMES:
        raise OptionError(f"There is no family {name!r}. Choose from {', '.join(_FAMILIES)}.")
    links, support, auxiliary = _FAMILIES[name]
    for known in links:
        if link in (None, known):
            return Family(name, known, support, auxiliary)
    raise OptionError(f"The {name} family has no {link!r} link. Choose from {', '.join(links)}.")
