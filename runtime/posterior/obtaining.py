"""Runs a job on an engine."""

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import ModelData

from ..fitting.engines.client import Session
from ..fitting.job import Job
from ..fitting.sampling.schedule import Task, sample
from ..fitting.sampling.settings import Settings
from ..fitting.sampling.space import Space
from ..maths.families.lookup import predictor_range
from .draws import Posterior, wanted_variables
from .fitted import Fitted

_FEW_LEVELS = 8
_MOST_BYTES_OF_DRAWS = 4 * 2**30


def sample_posterior(job: Job, settings: Settings, session: Session) -> Fitted:
    problem, program = job.problem, job.program
    model, compiled = problem.model, program.compiled
    space = Space(compiled.parameters, problem, job.guess)
    # The integrated form's group effects are drawn later, and only if they are asked for.
    switches = {item.name: 0 for item in compiled.data if item.role is ModelData.DRAW_EFFECTS}
    _refuse_too_many_draws(settings, len(model.parameters) + (0 if switches else problem.n_effects))
    session.load(program.code, {**(program.arrays or {}), **switches})
    task = Task(
        space=space,
        is_direct=program.form == "direct",
        is_truncated=bool(np.isfinite(predictor_range(model.family)).any())
        or any(p.name in model.family.below_response for p in model.predictors),
        wanted=wanted_variables(model, with_effects=not switches),
        reported=lambda variables: Posterior(model, variables).reported,
        names=[parameter.name for parameter in model.parameters],
        is_sampled=[not parameter.is_constant for parameter in model.parameters],
        has_few_levels=any(len(data.levels) < _FEW_LEVELS for data in problem.terms.values()),
    )
    outcome = sample(session, task, settings)
    posterior = Posterior(model, outcome.variables)
    return Fitted(job, settings, posterior, outcome.diagnostics, outcome.convergence)


def _refuse_too_many_draws(settings: Settings, dimensions: int) -> None:
    # Each sampled number is stored once as it is sampled and once as it is reported.
    needed = 2 * 8 * settings.chains * settings.draws * dimensions
    if needed > _MOST_BYTES_OF_DRAWS:
        raise OptionError(
            f"{settings.chains} chains of {settings.draws:,} draws of {dimensions:,} parameters "
            f"would take {needed / 2**30:.1f} GB, over the limit of "
            f"{_MOST_BYTES_OF_DRAWS // 2**30} GB. Ask for fewer draws."
        )
