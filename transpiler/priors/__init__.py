"""Prior distributions, and how users spell them."""

from .brms import Address, read_brms_priors
from .kinds import (
    BetaOverRange,
    BetaPrior,
    Bounds,
    Cauchy,
    ConstantPrior,
    DoubleExponential,
    Exponential,
    ExponentialOnPower,
    Flat,
    GammaPrior,
    HalfStudentT,
    InverseGamma,
    JointNormal,
    JointNormalAround,
    Lkj,
    Logistic,
    LognormalPrior,
    Normal,
    Prior,
    StudentT,
    ThresholdNormal,
    Uniform,
    half_t,
    overlap,
)
from .reading import DISTRIBUTIONS, read_prior
