"""The response distributions and their links. Each family has a file, and one in the runtime."""

from .catalogue import FAMILIES, find_family
from .family import SIGMA, Auxiliary, Family, ResponseData, StanArguments, Support, Symbols
from .links import IDENTITY, LINKS, LOG, LOGIT, QUANTILE_LINKS, Link
from .tails import Cut, StanTails
