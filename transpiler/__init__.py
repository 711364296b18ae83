"""Formula syntax and facts about a design to a Stan program. It never computes with the data."""

from . import correlations, priors
from .driver import Compiled, compile_model
from .equation import Column, Composition, Equation, Regressor, write_equation
from .explain import Findings, describe_priors, explain, wrapped
from .families import (
    FAMILIES,
    IDENTITY,
    LINKS,
    LOG,
    LOGIT,
    QUANTILE_LINKS,
    Family,
    Link,
    Mixture,
    Support,
    find_family,
)
from .formula import (
    MEAN,
    SIGNATURES,
    Additions,
    Formula,
    RandomTerm,
    Structure,
    Submodel,
    Terms,
    Variable,
    check_expression,
    match_arguments,
    prefixed,
    read_formula,
    read_statements,
)
from .model import (
    CENSORED,
    PRIOR_SD,
    TRUNCATED,
    Given,
    GroupEffects,
    Model,
    Outline,
    Parameter,
    Predictor,
    ResponseTerm,
    TermOutline,
    build_model,
    outline_without_data,
    possible_terms,
    refuse_unfit_additions,
    restate,
)
from .plan import FORMS, Block, Facts, Nest, NestPlan, Plan, arrange, plan_direct, plan_fast
from .priors import Bounds, Prior
from .roles import ModelData, NestData, PilotData, RangeData, RowData, Sampled
from .stan import tree
from .stan.tree import Global
