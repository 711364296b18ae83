"""The list of families."""

from lmer2stan.grammar import OptionError

from .binomial import Bernoulli, Binomial
from .cumulative import Cumulative
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian, Lognormal
from .inverse_gaussian import InverseGaussian
from .negative_binomial import NegativeBinomial
from .poisson import Poisson
from .student import Student
from .weibull import Weibull

_KINDS: tuple[type[Family], ...] = (
    Gaussian,
    Lognormal,
    Student,
    Binomial,
    Bernoulli,
    Poisson,
    NegativeBinomial,
    Gamma,
    InverseGaussian,
    Weibull,
    Cumulative,
)
FAMILIES = {kind.name: kind for kind in _KINDS}


def find_family(name: str, link: str | None = None) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise OptionError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")
    kind = FAMILIES[name]
    for known in kind.links:
        if link in (None, known.name):
            return kind(known)
    choices = ", ".join(map(str, kind.links))
    raise OptionError(f"The {name} family has no {link!r} link. Choose from {choices}.")
