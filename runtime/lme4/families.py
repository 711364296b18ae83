"""The families that lme4 has."""

from dataclasses import dataclass

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import Family

from .rscript import NOTHING_TO_COMPARE


@dataclass(frozen=True)
class Counterpart:
    name: str
    sigma_power: float = 0  # Our own parameter is lme4's sigma to this power.
    has_size: bool = False  # Our own parameter is what lme4 calls theta, and R's family size.


_COUNTERPARTS = {
    "gaussian": Counterpart("gaussian", sigma_power=1),
    "lognormal": Counterpart("gaussian", sigma_power=1),
    "binomial": Counterpart("binomial"),
    "bernoulli": Counterpart("binomial"),
    "poisson": Counterpart("poisson"),
    "negative_binomial": Counterpart("negative_binomial", has_size=True),
    "gamma": Counterpart("gamma", sigma_power=-2),
    "inverse_gaussian": Counterpart("inverse_gaussian", sigma_power=-2),
}


def counterpart(family: Family) -> Counterpart:
    if family.name not in _COUNTERPARTS:
        raise OptionError(f"lme4 has no {family.name} family. {NOTHING_TO_COMPARE}")
    return _COUNTERPARTS[family.name]
