"""A quick normal approximation. It sets coordinates and starting points, never the answer."""

from .averaging import averaged, averaging_slowdown
from .fitting import Pilot, run_pilot
from .following import Following
from .prior_rows import rough_moments
from .sharing import Sums, narrowed_sums
from .softening import SoftMap
from .working import threshold_spacing

__all__ = [
    "Following",
    "Pilot",
    "SoftMap",
    "Sums",
    "averaged",
    "averaging_slowdown",
    "narrowed_sums",
    "rough_moments",
    "run_pilot",
    "threshold_spacing",
]
