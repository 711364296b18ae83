"""Warm-up in stages, and safer runs when one fails its checks.

Stan's own warm-up starts from nothing and tunes each chain alone. Here the pilot gives the first
metric, and short runs pooled over all chains improve it. Each is under 150 iterations, where Stan
keeps the metric that it is given and tunes only the step size.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lmer2stan.grammar import EngineError

from ..arrays import Floats
from ..engines import Draws, Run, Session
from .convergence import convergence_table
from .diagnostics import FEWEST_EFFECTIVE_DRAWS, Diagnostics
from .metric import estimate_metric
from .progress import progress_bar
from .settings import Settings
from .space import Space


@dataclass(frozen=True)
class _Attempt:
    stages: tuple[int, ...]  # pooled draws from which the metric is estimated, stage by stage
    warmup: int
    adapt_delta: float
    max_treedepth: int = 10
    thin: int = 1


_STAGE_WARMUP = 30
_FAST = (
    _Attempt((240,), 60, 0.7),
    _Attempt((400, 1000), 140, 0.95),
    _Attempt((400, 2000), 140, 0.99, 12),
    _Attempt((400, 2000), 140, 0.999, 12),
)
_TEXTBOOK = (_Attempt((), 1000, 0.8), _Attempt((), 1000, 0.95, 12), _Attempt((), 2000, 0.99, 12))
_MOST_THINNING = 9
_MANY_DIMENSIONS = 50


@dataclass(frozen=True)
class Task:
    space: Space
    is_direct: bool
    is_truncated: bool  # a wide start could lie outside the posterior's support
    wanted: list[str]
    # From the engine's variables to the summary's parameters, (parameters, chains, draws).
    reported: Callable[[dict[str, Floats]], Floats]
    names: list[str]
    has_few_levels: bool  # in some factor, whose sd then has a long tail

    @property
    def is_delicate(self) -> bool:
        """Whether long steps are apt to diverge."""
        return self.is_truncated or self.has_few_levels


@dataclass(frozen=True)
class Outcome:
    variables: dict[str, Floats]
    convergence: dict[str, Floats]
    diagnostics: Diagnostics


def sample(session: Session, task: Task, settings: Settings) -> Outcome:
    attempts = _attempts(task, settings)
    # Thinning cannot make up for too few draws being asked for.
    can_mix = settings.chains * settings.draws >= 2 * FEWEST_EFFECTIVE_DRAWS
    reruns: list[str] = []
    attempt, seconds = attempts[0], 0.0
    for number in range(len(attempts)):
        draws = _run(
            session, task, settings, attempt, np.random.default_rng([settings.seed, number])
        )
        seconds += draws.seconds
        if not all(np.isfinite(values).all() for values in draws.variables.values()):
            raise EngineError("Some draws are not finite. Rescale the data, or use firmer priors.")
        table = convergence_table(task.reported(draws.variables))
        verdict = _verdict(task, settings, table, draws.divergences, tuple(reruns), seconds)
        needs_length = can_mix and not verdict.has_mixed
        if not (verdict.divergences or needs_length) or number + 1 == len(attempts):
            break
        thin = min(3 * attempt.thin, _MOST_THINNING) if needs_length else attempt.thin
        attempt = replace(attempts[number + 1], thin=thin)
        reruns.append(_rerun_notice(verdict, attempt))
        if settings.progress:
            print(reruns[-1], file=sys.stderr)
    return Outcome(draws.variables, table, verdict)


def _attempts(task: Task, settings: Settings) -> tuple[_Attempt, ...]:
    attempts: tuple[_Attempt, ...] = _TEXTBOOK if task.is_direct else _FAST
    if not task.is_direct:
        # In many dimensions a step's error is spread thin, so a lower acceptance rate is safe.
        is_large = len(task.space.centre) > _MANY_DIMENSIONS
        delta = attempts[0].adapt_delta + 0.1 * (task.is_delicate - is_large)
        attempts = (replace(attempts[0], adapt_delta=delta), *attempts[1:])
    if not settings.is_fixed:
        return attempts
    first = attempts[0] if settings.warmup is None else _Attempt((), settings.warmup, 0.8)
    delta, depth = settings.adapt_delta or first.adapt_delta, settings.max_treedepth or 10
    return (replace(first, adapt_delta=delta, max_treedepth=depth),)


def _run(
    session: Session, task: Task, settings: Settings, attempt: _Attempt, rng: np.random.Generator
) -> Draws:
    space, chains = task.space, settings.chains
    run = Run(
        inits=[space.constrain(point) for point in _dispersed_starts(task, chains, rng)],
        inverse_metric=space.variance,
        step_size=0.5,
        warmup=attempt.warmup,
        draws=settings.draws,
        thin=attempt.thin,
        adapt_delta=attempt.adapt_delta,
        max_treedepth=attempt.max_treedepth,
        seed=0,
        cores=min(settings.cores, chains),
        wanted=task.wanted,
    )
    lengths = [max(20, pooled // chains) for pooled in attempt.stages]
    iterations = sum(lengths) + _STAGE_WARMUP * len(lengths) + run.warmup + run.draws * run.thin
    seconds = 0.0
    with progress_bar(chains * iterations, settings.progress) as bar:

        def start(stage: int, run: Run) -> Draws:
            seeded = replace(run, seed=int(rng.integers(2**31)))
            return session.sample(seeded, None if bar is None else bar.for_stage(stage))

        for stage, length in enumerate(lengths):
            wanted = list(space.parameters)
            trial = start(
                stage, replace(run, warmup=_STAGE_WARMUP, draws=length, thin=1, wanted=wanted)
            )
            points = space.unconstrain(trial.variables)
            inits = [space.constrain(point) for point in points[:, -1]]
            metric, step_size = estimate_metric(space, points), float(np.median(trial.step_sizes))
            run = replace(run, inits=inits, inverse_metric=metric, step_size=step_size)
            seconds += trial.seconds
        draws = start(len(lengths), run)
    return replace(draws, seconds=draws.seconds + seconds)


def _dispersed_starts(task: Task, chains: int, rng: np.random.Generator) -> Floats:
    """Wider than the posterior, so that R-hat can tell whether the chains have met."""
    space = task.space
    reach = np.where(space.is_standardised, 1.0, 2.0) * (0.02 if task.is_truncated else 1)
    offsets = rng.uniform(-1, 1, (chains, len(reach))) * np.sqrt(3 * space.variance) * reach
    return np.asarray(space.centre + offsets)


def _verdict(
    task: Task,
    settings: Settings,
    table: dict[str, Floats],
    divergences: int,
    reruns: tuple[str, ...],
    seconds: float,
) -> Diagnostics:
    worst_rhat, worst_ess = np.argmax(table["rhat"]), np.argmin(table["ess_bulk"])
    return Diagnostics(
        divergences=divergences,
        max_rhat=float(table["rhat"][worst_rhat]),
        min_ess=float(table["ess_bulk"][worst_ess]),
        worst_rhat=task.names[worst_rhat],
        worst_ess=task.names[worst_ess],
        n_draws=settings.chains * settings.draws,
        reruns=reruns,
        seconds=seconds,
    )


def _rerun_notice(failed: Diagnostics, attempt: _Attempt) -> str:
    thinning = f", keeping one draw in {attempt.thin}" if attempt.thin > 1 else ""
    return (
        f"Sampled again with a longer warm-up and adapt_delta = {attempt.adapt_delta}{thinning}, "
        f"because {' and '.join(failed.faults)}."
    )
