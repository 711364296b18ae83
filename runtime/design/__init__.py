"""A formula and a table to the matrices that lme4 would build."""

from .blocks import RandomBlock, refuse_unfit_terms
from .build import build_design
from .checks import check_design
from .coding import Coding
from .contrasts import Contrasts
from .maths import ARITHMETIC, MATHS, RELATIONS
from .model import Design
from .options import ByRow
from .order import category_scores
from .replay import Replay

__all__ = [
    "ARITHMETIC",
    "MATHS",
    "RELATIONS",
    "ByRow",
    "Coding",
    "Contrasts",
    "Design",
    "RandomBlock",
    "Replay",
    "build_design",
    "category_scores",
    "check_design",
    "refuse_unfit_terms",
]
