"""The response distributions and their links. Each family has a file, and one in the runtime."""

from .catalogue import FAMILIES
from .categorical import Categorical
from .family import SIGMA, Auxiliary, Family, ResponseData, StanArguments, Support, Symbols
from .links import IDENTITY, LINKS, LOG, LOGIT, QUANTILE_LINKS, Link
from .mixture import Mixture
from .spellings import find_family
from .tails import Cut, StanTails
