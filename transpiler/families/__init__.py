"""The response distributions and their links. Each family has a file, and one in the runtime."""

from .catalogue import FAMILIES, find_family
from .family import Auxiliary, Family, ResponseData, StanArguments, Support, Symbols
from .links import IDENTITY, LINKS, LOG, LOGIT, QUANTILE_LINKS, Link

__all__ = [
    "FAMILIES",
    "IDENTITY",
    "LINKS",
    "LOG",
    "LOGIT",
    "QUANTILE_LINKS",
    "Auxiliary",
    "Family",
    "Link",
    "ResponseData",
    "StanArguments",
    "Support",
    "Symbols",
    "find_family",
]
