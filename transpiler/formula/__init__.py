"""What a formula says, without any data: its terms, offsets and random terms."""

from .ir import Formula, RandomTerm, Structure, Term, Terms, Variable
from .reader import read_formula
from .vocabulary import SIGNATURES, check_expression, match_arguments
