"""The statistical model, whatever program will compute it."""

from .building import build_model
from .defaults import PRIOR_SD
from .ir import GroupEffects, Likelihood, Model, Parameter, Predictor
from .keys import Given
from .outline import Outline, ResponseTerm, TermOutline, outline_without_data
