"""The families that lme4 has."""

from dataclasses import dataclass

from lmer2stan.transpiler import Family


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


def has_counterpart(family: Family) -> bool:
    return family.name in _COUNTERPARTS


def counterpart(family: Family) -> Counterpart:
    return _COUNTERPARTS[family.name]
