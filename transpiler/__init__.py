"""Formula syntax and facts about a design to a Stan program. It never computes with the data."""

from .distributions import Prior
from .driver import Compiled, compile_model, outline_without_data
from .equation import Column, Equation, Layout, Predictor, write_equation
from .explain import Findings, describe_priors, wrapped
from .families import FAMILY_NAMES, Family, find_family
from .formula import (
    SIGNATURES,
    Formula,
    RandomTerm,
    Structure,
    Terms,
    Variable,
    check_expression,
    match_arguments,
    read_formula,
)
from .lower.defaults import SPREAD
from .model import GroupTerm, Model, Outline, Quantity, TermOutline
from .output import check_writable, expand_home, full_path, replacing
from .plan import FORMS, Block, Chain, Nest, Plan
from .planning import Facts, arrange, plan_direct, plan_fast
from .priors import build_model
from .program import Program, data_file_beside
from .stan.tree import Source

__all__ = [
    "FAMILY_NAMES",
    "FORMS",
    "SIGNATURES",
    "SPREAD",
    "Block",
    "Chain",
    "Column",
    "Compiled",
    "Equation",
    "Facts",
    "Family",
    "Findings",
    "Formula",
    "GroupTerm",
    "Layout",
    "Model",
    "Nest",
    "Outline",
    "Plan",
    "Predictor",
    "Prior",
    "Program",
    "Quantity",
    "RandomTerm",
    "Source",
    "Structure",
    "TermOutline",
    "Terms",
    "Variable",
    "arrange",
    "build_model",
    "check_expression",
    "check_writable",
    "compile_model",
    "data_file_beside",
    "describe_priors",
    "expand_home",
    "find_family",
    "full_path",
    "match_arguments",
    "outline_without_data",
    "plan_direct",
    "plan_fast",
    "read_formula",
    "replacing",
    "wrapped",
    "write_equation",
]
