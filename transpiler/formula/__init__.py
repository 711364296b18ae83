"""What a formula says, without any data: its terms, offsets and random terms."""

from .ir import (
    MEAN,
    Additions,
    Formula,
    RandomTerm,
    Structure,
    Submodel,
    Term,
    Terms,
    Variable,
    prefixed,
)
from .reader import read_formula
from .statements import read_statements
from .vocabulary import SIGNATURES, check_expression, match_arguments
