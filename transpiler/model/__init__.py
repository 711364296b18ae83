"""The statistical model, whatever program will compute it."""

from .building import build_model
from .defaults import PRIOR_SD
from .ir import GroupEffects, Likelihood, Model, Parameter, Predictor
from .keys import Given
from .outline import Outline, TermOutline, outline_without_data
from .response_terms import (
    CENSORED,
    TRUNCATED,
    ResponseTerm,
    possible_terms,
    refuse_unfit_additions,
)
from .restating import restate
