"""Refuses a prior that was meant for the slopes, and would wreck the intercept."""

from dataclasses import replace

import numpy as np

from lmer2stan.grammar import PriorError
from lmer2stan.transpiler import Parameter

from ..maths.priors import distribution, log_prior, stand_in
from .pilot.rounds import run_pilot
from .problem.problem import Problem

_SURELY_PLAUSIBLE = 3  # This many of its scales from its centre, no prior is contradicted.
_RAREST = 1e-4  # Data that the prior finds rarer than this contradict it.
_NOTICEABLE_SHIFT = 0.1  # This is in standard errors of the intercept.


def refuse_contradicted_intercept(problem: Problem) -> None:
    """In brms the class b leaves the intercept out, but our class `fixed` does not."""
    model = problem.model
    for position, intercept in enumerate(model.coefficients, start=bool(model.thresholds)):
        name, key = intercept.name, intercept.key or ""
        if name.endswith("(Intercept)") and key.endswith("fixed"):
            if intercept.is_flat or model.prior_only:
                continue
            pilot = run_pilot(replace(problem, model=model.with_prior(intercept, None)))
            estimate, error = pilot.beta[position], np.linalg.norm(pilot.beta_factor[position])
            if _contradicts(intercept, float(estimate), float(error)):
                slopes = key.removesuffix("fixed") + "slopes"
                raise PriorError(
                    f"The prior {intercept.prior} for {key!r} also covers the intercept, which the "
                    f"data put near {estimate:.3g}. For the other coefficients alone, write "
                    f"{{{slopes!r}: '{intercept.prior}'}}. If you do mean it for the intercept, "
                    f"state it under {name!r} too."
                )


def _contradicts(intercept: Parameter, estimate: float, error: float) -> bool:
    prior, rough, (lower, upper) = intercept.prior, stand_in(intercept.prior), intercept.bounds
    is_inside = (lower is None or estimate > lower) and (upper is None or estimate < upper)
    if is_inside and abs(estimate - rough.centre) < _SURELY_PLAUSIBLE * rough.scale:
        return False
    steps = np.linspace(-8, 8, 321)
    values, log_likelihood = estimate + error * steps, -(steps**2) / 2
    law, likelihood = distribution(prior), np.exp(log_likelihood)
    tails = (np.average(tail(values), weights=likelihood) for tail in (law.cdf, law.sf))
    log_posterior = log_likelihood + log_prior(prior, values)
    if not np.isfinite(peak := log_posterior.max()):
        return True
    shift = np.average(steps, weights=np.exp(log_posterior - peak))
    return bool(min(tails) < _RAREST and abs(shift) > _NOTICEABLE_SHIFT)
