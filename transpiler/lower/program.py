"""Puts the parts of a program together."""

from ..model import Model
from ..plan import Plan
from ..roles import ModelData
from ..stan.assembly import Assembly
from ..stan.tree import REAL, Constant, Global, StanFile, Step
from ..stan.variables import data
from .context import Context
from .covariance import lower_covariance
from .direct import lower_direct
from .heading import heading
from .integrated import lower_integrated
from .parameters import auxiliary_parts
from .standardised import lower_standardised

_FORMS = {
    "direct": lower_direct,
    "integrated": lower_integrated,
    "standardised": lower_standardised,
}
_LOG_MASS = data(
    "prior_log_mass",
    REAL,
    "The log of the priors' mass within the parameters' ranges.",
    ModelData.PRIOR_LOG_MASS,
)


def lower(model: Model, plan: Plan, is_normalised: bool) -> tuple[StanFile, tuple[Global, ...]]:
    plan.refuse_if_inexact(model)
    context = Context(model, plan)
    covariances = [lower_covariance(context, term) for term in model.terms]
    parts = sum((covariance.parts for covariance in covariances), auxiliary_parts(context))
    parts += _FORMS[plan.form](context, covariances)
    priors = (*parts.priors, Constant(-_LOG_MASS))
    log_density = (
        Step("These are the priors.", priors),
        Step("These are the log Jacobians of the changes of variables.", parts.jacobians),
        *parts.likelihood,
    )
    assembly = Assembly(
        owners=list(dict.fromkeys(stem for t in model.terms for stem in (t.group_stem, t.stem))),
        statistics="transformed data" if context.is_direct else "data",
        is_normalised=is_normalised,
    )
    return assembly.program(heading(context), parts.transformed, log_density, parts.generated)
