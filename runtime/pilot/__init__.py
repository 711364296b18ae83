"""A quick normal approximation. It sets coordinates and starting points, never the answer."""

from .averaging import averaged, averaging_slowdown
from .fitting import Pilot, run_pilot
from .prior_rows import rough_moments
from .sharing import Sharing, Sums
from .softening import SoftMap
from .working import threshold_spacing

__all__ = [
    "Pilot",
    "Sharing",
    "SoftMap",
    "Sums",
    "averaged",
    "averaging_slowdown",
    "rough_moments",
    "run_pilot",
    "threshold_spacing",
]
