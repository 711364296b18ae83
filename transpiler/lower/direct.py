"""The direct form: the textbook non-centred program, vectorised."""

from ..roles import Sampled
from ..stan.tree import Expr, Global, Statement, Step, Tilde, call, let, typed
from ..stan.variables import P
from .context import Context, Parts
from .covariance import Covariance
from .likelihood import lower_likelihood
from .parameters import N_THRESHOLDS, coefficient_priors, declare, declare_whole, threshold_priors


def lower_direct(context: Context, covariances: list[Covariance]) -> Parts:
    model = context.model
    transformed: list[Statement] = []
    priors: list[Statement] = []
    beta: Expr | None = None
    thresholds: Expr | None = None
    if model.coefficients:
        whole = declare("beta", model.coefficients[0], Sampled.BETA, "The fixed effects.", P)
        beta, elements = declare_whole(transformed, whole, model.coefficients)
        priors += coefficient_priors(context, beta, elements)
    if model.thresholds:
        type_, comment = typed("ordered", N_THRESHOLDS), "The thresholds between the categories."
        thresholds = Global("thresholds", "parameters", type_, comment, Sampled.THRESHOLDS)
        priors += threshold_priors(context, thresholds, beta)
    effects: list[Statement] = []
    for covariance in covariances:
        term = covariance.term
        b, comment = context.effects(term), f"The standardised effects of {term.source.group}."
        role = Sampled.NON_CENTRED_EFFECTS
        z = Global(f"z_{term.stem}", "parameters", b.type, comment, role, term.stem)
        let(effects, b.type, b.name, covariance.effects(z, context.n_levels(term)))
        flat = z if context.is_scalar(term) else call("to_vector", z)
        priors.append(Tilde(flat, call("std_normal")))
    transformed.append(Step("The group effects have a row for each level.", tuple(effects)))
    likelihood = lower_likelihood(context, beta, thresholds)
    return Parts(tuple(transformed), tuple(priors), likelihood=likelihood)
