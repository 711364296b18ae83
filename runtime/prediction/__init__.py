"""What a fit says of rows, cells and variances, and responses drawn from given parameters."""

from .marginal import contrasts, means
from .predicting import predict, predict_draws
from .simulation import simulate_response
from .variance import icc, r2

__all__ = [
    "contrasts",
    "icc",
    "means",
    "predict",
    "predict_draws",
    "r2",
    "simulate_response",
]
