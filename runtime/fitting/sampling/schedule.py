"""A run, its checks, and safer runs when it fails them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lmer2stan.grammar import EngineError

from ...maths.convergence import convergence_table, energy_fractions
from ...support.arrays import Floats
from ..engines.client import Session
from .chains import Attempt, Chains, run_chains
from .diagnostics import FEWEST_EFFECTIVE_DRAWS, Diagnostics
from .modes import Landscape, Surveyor, contrast
from .settings import Settings
from .space import Space

_FAST = (
    Attempt((240,), 60, 0.7),
    Attempt((400, 1000), 140, 0.95),
    Attempt((400, 2000), 140, 0.99, 12),
    Attempt((400, 2000), 140, 0.999, 12),
)
_TEXTBOOK = (Attempt((), 1000, 0.8), Attempt((), 1000, 0.95, 12), Attempt((), 2000, 0.99, 12))
_MOST_THINNING = 9
_MANY_DIMENSIONS = 50
_DELTA_AWAY_FROM_THE_PILOT = 0.95
_FAR_APART = 1.1  # This is an R-hat.
_MANY_DIVERGENCES = 0.01  # This is a share of the transitions.


@dataclass(frozen=True)
class Task:
    space: Space
    is_direct: bool
    is_truncated: bool  # If so, a wide start could lie outside the posterior's support.
    wanted: list[str]
    # This turns the engine's variables into the summary's, as (parameters, chains, draws).
    reported: Callable[[dict[str, Floats]], Floats]
    names: list[str]
    is_sampled: list[bool]  # A constant parameter has nothing to check.
    has_few_levels: bool  # The sd of a factor with few levels has a long tail.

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
    attempt, *safer = _attempts(task, settings)
    rng = np.random.default_rng([settings.seed, 0])
    starts = _dispersed_starts(task, settings.chains, rng)
    # Thinning cannot make up for too few draws being asked for.
    can_mix = settings.chains * settings.draws >= 2 * FEWEST_EFFECTIVE_DRAWS
    earlier: Diagnostics | None = None
    failed: Diagnostics | None = None  # This is the last run that called for safer tuning.
    # The survey has random numbers of its own, so that finding nothing changes no draw.
    scouting = np.random.default_rng([settings.seed, 1])
    surveyor = Surveyor(session, task.space, task.wanted, task.is_direct, settings.cores, scouting)
    space, wanted, landscape = task.space, task.wanted, None
    while True:
        chains = run_chains(session, space, wanted, settings, attempt, starts, rng)
        if not all(np.isfinite(values).all() for values in chains.variables.values()):
            raise EngineError("Some draws are not finite. Rescale the data, or use firmer priors.")
        table = convergence_table(task.reported(chains.variables))
        verdict = _verdict(task, attempt, chains, table, earlier)
        if landscape is None or not (landscape.modes or verdict.has_mixed):
            landscape = surveyor.survey(chains.ends, chains.variances)
            if notice := _why_start_anew(landscape, chains):
                earlier = _noting(verdict, notice, settings)
                space = space.around(landscape.modes[0].points)
                # The coordinates were made for another mode, so the steps must be short.
                delta = max(attempt.adapt_delta, _DELTA_AWAY_FROM_THE_PILOT)
                attempt = replace(attempt, n_modes=len(landscape.modes), adapt_delta=delta)
                starts = landscape.starts(settings.chains, rng)
                wanted = [*task.wanted, *space.parameters]
                continue
        elif len(landscape.modes) > 1:
            verdict = replace(verdict, rival_modes=_rivals(task, landscape, chains))
        chains = replace(chains, variables={name: chains.variables[name] for name in task.wanted})
        needs_length = can_mix and not verdict.has_mixed
        if not (verdict.divergences or verdict.is_cut_short or needs_length) or not safer:
            return Outcome(chains.variables, table, verdict)
        if reason := _why_hopeless(failed, verdict, needs_length, settings):
            return Outcome(chains.variables, table, replace(verdict, gave_up=reason))
        attempt = _raised(attempt, safer.pop(0), verdict, needs_length, settings)
        earlier, failed = _noting(verdict, _rerun_notice(verdict, attempt), settings), verdict
        # New starts could all fall into one mode, and hide that the chains had found two.
        starts = chains.ends


def _why_start_anew(landscape: Landscape, chains: Chains) -> str | None:
    if len(landscape.modes) > 1:
        return f"Sampled again with chains in each of {len(landscape.modes)} modes."
    if landscape.modes and (landscape.regions(chains.ends) != landscape.modes[0].region).any():
        return "Sampled again from the main mode, because some chains had ended outside it."
    return None


def _rivals(task: Task, landscape: Landscape, chains: Chains) -> tuple[str, ...]:
    if landscape.is_mixed_by(task.space.unconstrain(chains.variables)):
        return ()
    return contrast(task.names, [task.reported(mode.variables)[:, 0] for mode in landscape.modes])


def _noting(verdict: Diagnostics, notice: str, settings: Settings) -> Diagnostics:
    if settings.progress:
        print(notice, file=sys.stderr)
    return replace(verdict, reruns=(*verdict.reruns, notice))


def _attempts(task: Task, settings: Settings) -> tuple[Attempt, ...]:
    """The first has the user's tuning. `_raised` keeps the others from going below it."""
    first, *safer = _TEXTBOOK if task.is_direct else _FAST
    if settings.warmup is not None:
        first = replace(_TEXTBOOK[0], warmup=settings.warmup)
    elif not task.is_direct:
        # In many dimensions a step's error is spread thin, so a lower acceptance rate is safe.
        is_large = len(task.space.centre) > _MANY_DIMENSIONS
        delta = round(first.adapt_delta + 0.1 * (task.is_delicate - is_large), 1)
        first = replace(first, adapt_delta=delta)
    delta = settings.adapt_delta or first.adapt_delta
    depth = settings.max_treedepth or first.max_treedepth
    return (replace(first, adapt_delta=delta, max_treedepth=depth), *safer)


def _raised(
    failed: Attempt, safer: Attempt, verdict: Diagnostics, needs_length: bool, settings: Settings
) -> Attempt:
    """The next attempt is in no way less careful than the one that failed."""
    delta, depth, thin = failed.adapt_delta, failed.max_treedepth, failed.thin
    if verdict.divergences:
        delta = round((1 + delta) / 2, 12)
    if verdict.is_cut_short:
        depth = _deepest(settings)  # Deeper trees already make the run several times as long.
    elif needs_length:
        thin = min(3 * thin, _MOST_THINNING)
    return Attempt(
        stages=safer.stages,
        warmup=max(safer.warmup, failed.warmup),
        adapt_delta=max(safer.adapt_delta, delta),
        max_treedepth=max(safer.max_treedepth, depth),
        thin=thin,
    )


def _deepest(settings: Settings) -> int:
    return max(12, (settings.max_treedepth or 0) + 2)


def _why_hopeless(
    earlier: Diagnostics | None, rerun: Diagnostics, needs_length: bool, settings: Settings
) -> str | None:
    """The last reruns cost the most by far, so they are left out when they cannot succeed."""
    if rerun.rival_modes and (rerun.max_rhat > _FAR_APART or (earlier and earlier.rival_modes)):
        return "a longer run would not join the modes"
    if earlier is None:
        return None
    if rerun.divergent_share > max(_MANY_DIVERGENCES, earlier.divergent_share / 2):
        return "smaller steps did not even halve the share of transitions that diverge"
    if rerun.is_cut_short:
        is_deepest = rerun.max_treedepth == _deepest(settings)
        return "even the deepest trees are too short for this posterior" if is_deepest else None
    # The ESS grows with the length of the run. Better tuning is allowed to quadruple it too.
    if needs_length and 4 * rerun.min_ess * _MOST_THINNING / rerun.thin < FEWEST_EFFECTIVE_DRAWS:
        return f"the chains stay too far apart in {rerun.worst_ess} for a longer run to join them"
    return None


def _dispersed_starts(task: Task, chains: int, rng: np.random.Generator) -> Floats:
    """These are wider than the posterior, so that R-hat can tell whether the chains have met."""
    space = task.space
    reach = np.where(space.is_standardised, 1.0, 2.0) * (0.02 if task.is_truncated else 1)
    offsets = rng.uniform(-1, 1, (chains, len(reach))) * np.sqrt(3 * space.variance) * reach
    return np.asarray(space.centre + offsets)


def _verdict(
    task: Task,
    attempt: Attempt,
    chains: Chains,
    table: dict[str, Floats],
    earlier: Diagnostics | None,
) -> Diagnostics:
    rhat = np.argmax(np.where(task.is_sampled, table["rhat"], 0))
    bulk, tail = (
        np.argmin(np.where(task.is_sampled, table[name], np.inf))
        for name in ("ess_bulk", "ess_tail")
    )
    return Diagnostics(
        divergences=chains.divergences,
        max_rhat=float(table["rhat"][rhat]),
        worst_rhat=task.names[rhat],
        min_ess=float(table["ess_bulk"][bulk]),
        worst_ess=task.names[bulk],
        min_tail_ess=float(table["ess_tail"][tail]),
        worst_tail_ess=task.names[tail],
        treedepth_hits=chains.treedepth_hits,
        min_ebfmi=float(energy_fractions(chains.statistics["energy"]).min()),
        n_draws=chains.statistics["energy"].size,
        warmup=chains.warmup,
        thin=attempt.thin,
        adapt_delta=attempt.adapt_delta,
        max_treedepth=attempt.max_treedepth,
        reruns=earlier.reruns if earlier else (),
        seconds=chains.seconds + (earlier.seconds if earlier else 0),
        sample_stats=chains.statistics,
    )


def _rerun_notice(failed: Diagnostics, attempt: Attempt) -> str:
    thinning = f", keeping one draw in {attempt.thin}" if attempt.thin > 1 else ""
    return (
        f"Sampled again with more warm-up, adapt_delta = {attempt.adapt_delta} and max_treedepth = "
        f"{attempt.max_treedepth}{thinning}, because {'; '.join(failed.faults)}."
    )
