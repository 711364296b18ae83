"""What users get back from a fit."""

from .fit import Fit
from .posterior import Posterior, wanted_variables
from .reliability import UnreliableFitWarning

__all__ = ["Fit", "Posterior", "UnreliableFitWarning", "wanted_variables"]
