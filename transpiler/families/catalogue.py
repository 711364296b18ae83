"""The list of families."""

from .beta import Beta, BetaBinomial
from .binomial import Bernoulli, Binomial
from .categorical import Categorical
from .cumulative import Cumulative
from .exgaussian import ExGaussian
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian, Lognormal
from .hurdle import (
    HurdleGamma,
    HurdleLognormal,
    HurdleNegativeBinomial,
    HurdlePoisson,
    ZeroInflatedBeta,
    ZeroOneInflatedBeta,
)
from .inverse_gaussian import InverseGaussian
from .nbinom1 import LinearNegativeBinomial
from .negative_binomial import NegativeBinomial
from .ordered_beta import OrderedBeta
from .poisson import Poisson
from .shifted_lognormal import ShiftedLognormal
from .student import Student
from .weibull import Weibull
from .zero_inflated import ZeroInflatedBinomial, ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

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
    Categorical,
    ShiftedLognormal,
    ExGaussian,
    LinearNegativeBinomial,
    Beta,
    BetaBinomial,
    OrderedBeta,
    ZeroOneInflatedBeta,
    ZeroInflatedBeta,
    ZeroInflatedPoisson,
    ZeroInflatedNegativeBinomial,
    ZeroInflatedBinomial,
    HurdlePoisson,
    HurdleNegativeBinomial,
    HurdleGamma,
    HurdleLognormal,
)
FAMILIES = {kind.name: kind for kind in _KINDS}
