"""One run of the chains: a warm-up in stages, and then the draws.

Stan's own warm-up starts from nothing and tunes each chain alone. Here the pilot gives the first
metric, and short runs pooled over all chains improve it. In those the engine keeps the metric that
it is given, and tunes only the step size.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ...support.arrays import Floats
from ..engines.client import Draws, Run, Session
from .metric import estimate_metric
from .progress import progress_bar
from .settings import Settings
from .space import Space

_STAGE_WARMUP = 30


@dataclass(frozen=True)
class Attempt:
    stages: tuple[int, ...]  # Each stage estimates the metric from this many pooled draws.
    warmup: int  # These iterations follow the stages.
    adapt_delta: float
    max_treedepth: int = 10
    thin: int = 1
    n_modes: int = 1  # The chains start in the modes by turns, and those of a mode share a metric.


@dataclass(frozen=True)
class Chains:
    variables: dict[str, Floats]  # These and the statistics are of the draws that were kept.
    statistics: dict[str, Floats]
    divergences: int  # This and the next count the transitions that thinning dropped too.
    treedepth_hits: int
    ends: Floats  # Each row is the point of the Space at which a chain stopped.
    variances: Floats  # These are the diagonal of the metric, averaged over the chains.
    warmup: int  # This counts one chain's iterations, those of the stages included.
    seconds: float


def run_chains(
    session: Session,
    space: Space,
    wanted: list[str],
    settings: Settings,
    attempt: Attempt,
    starts: Floats,
    rng: np.random.Generator,
) -> Chains:
    n_chains, thin = len(starts), attempt.thin
    run = Run(
        inits=[space.constrain(point) for point in starts],
        inverse_metrics=[space.variance] * n_chains,
        step_size=0.5,
        warmup=_STAGE_WARMUP,
        draws=0,
        adapt_delta=attempt.adapt_delta,
        max_treedepth=attempt.max_treedepth,
        seed=0,
        cores=min(settings.cores, n_chains),
        wanted=list(space.parameters),
    )
    stages = [max(20, pooled // n_chains) for pooled in attempt.stages]
    warmup = sum(stages) + _STAGE_WARMUP * len(stages) + attempt.warmup
    seconds, pieces = 0.0, []
    with progress_bar(n_chains * (warmup + settings.draws * thin), settings.progress) as progress:

        def advance(run: Run, length: int) -> tuple[Draws, Run]:
            """Returns the draws, and the run that goes on from them."""
            nonlocal seconds
            seeded = replace(run, draws=length, seed=int(rng.integers(2**31)))
            draws = session.sample(seeded, progress)
            seconds += draws.seconds
            return draws, replace(
                run,
                inits=[space.constrain(point) for point in space.unconstrain(draws.last)],
                inverse_metrics=list(draws.inverse_metrics),
                step_size=float(np.median(draws.step_sizes)),
            )

        for length in stages:
            draws, run = advance(run, length)
            points, groups = space.unconstrain(draws.variables), min(attempt.n_modes, n_chains)
            metrics = [estimate_metric(space, points[k::groups]) for k in range(groups)]
            run = replace(run, inverse_metrics=[metrics[k % groups] for k in range(n_chains)])
        run = replace(run, warmup=attempt.warmup, wanted=wanted)
        for length in _lengths_of_pieces(settings.draws, thin):
            draws, run = advance(run, length)
            run = replace(run, warmup=0)
            kept = {name: _thinned(values, thin) for name, values in draws.variables.items()}
            draws = replace(draws, variables=kept)
            pieces.append(draws)
    every = _joined([piece.statistics for piece in pieces])
    statistics = {name: _thinned(values, thin) for name, values in every.items()}
    # A kept draw is marked as divergent if any transition since the last kept one was.
    statistics["diverging"] = every["diverging"].reshape(n_chains, -1, thin).max(axis=2)
    metric = pieces[-1].inverse_metrics.mean(axis=0)
    return Chains(
        variables=_joined([piece.variables for piece in pieces]),
        statistics=statistics,
        divergences=int(every["diverging"].sum()),
        treedepth_hits=int((every["tree_depth"] >= attempt.max_treedepth).sum()),
        ends=space.unconstrain(pieces[-1].last),
        variances=np.diag(metric) if metric.ndim == 2 else metric,
        warmup=warmup,
        seconds=seconds,
    )


def _lengths_of_pieces(draws: int, thin: int) -> Iterator[int]:
    """The thinning is ours, because CmdStan says nothing of the transitions that it drops.

    A thinned run comes in pieces, so that memory never holds all of its transitions.
    """
    each = ceil(draws / thin)
    return (thin * min(each, draws - done) for done in range(0, draws, each))


def _thinned(values: Floats, thin: int) -> Floats:
    return values if thin == 1 else values[:, thin - 1 :: thin].copy()


def _joined(pieces: list[dict[str, Floats]]) -> dict[str, Floats]:
    if len(pieces) == 1:
        return pieces[0]  # A copy would double the memory that the draws need.
    return {name: np.concatenate([piece[name] for piece in pieces], axis=1) for name in pieces[0]}
