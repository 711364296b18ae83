"""Prior distributions, and how users spell them."""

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
    Lkj,
    Logistic,
    LognormalPrior,
    Normal,
    Prior,
    StudentT,
    ThresholdNormal,
    Uniform,
    half_t,
)
from .reading import DISTRIBUTIONS, read_prior
