"""From draws and CPU times to the measure, by one ESS function for everyone."""

from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from lmer2stan.runtime.maths.convergence import convergence_table

from .contestants import FLOOR, OURS, PEERS
from .models import Model
from .schedule import Finished


@dataclass(frozen=True)
class Score:
    rate: float | None  # the smallest bulk ESS per CPU second
    rhat: float | None
    divergences: int
    reruns: int
    wall: float | None
    stop: str | None
    progress: float
    cap: float
    is_reused: bool
    error: str
    runs: list[dict[str, Any]]  # as the runner wrote them, with summaries in place of draws


@dataclass(frozen=True)
class Row:
    model: Model
    scores: dict[str, Score]

    def rate(self, contestant: str) -> float | None:
        return self.scores[contestant].rate if contestant in self.scores else None

    @property
    def best_peer(self) -> str | None:
        rates = {peer: rate for peer in PEERS if (rate := self.rate(peer))}
        return max(rates, key=rates.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        ours, best = self.rate(OURS), self.rate(self.best_peer or "")
        return None if ours is None or best is None else ours / best


def score_all(models: list[Model], finished: list[Finished]) -> list[Row]:
    grouped: dict[Model, dict[str, list[Finished]]] = {model: {} for model in models}
    for item in finished:
        grouped[item.job.model].setdefault(item.job.contestant, []).append(item)
    return [
        Row(model, {contestant: _score(contestant, items) for contestant, items in groups.items()})
        for model, groups in grouped.items()
    ]


def mean_ratio(rows: list[Row]) -> float | None:
    ratios = [row.ratio for row in rows if row.ratio is not None]
    return (geometric_mean(ratios) if all(ratios) else 0.0) if ratios else None


def _score(contestant: str, items: list[Finished]) -> Score:
    # A peer's run with the long cap replaces its capped one. Our seeds are jobs side by side.
    counted = items if contestant == OURS else items[-1:]
    runs = [run for item in counted for run in item.outcome.runs]
    worst = next((item for item in counted if item.outcome.stop), counted[0])
    rate = rhat = None
    if runs and contestant != FLOOR:
        # A peer's seeds are the chains of one fit.
        fits = [[run] for run in runs] if contestant == OURS else [runs]
        tables = [convergence_table(np.concatenate([*map(_draws, fit)], axis=1)) for fit in fits]
        # A chain that never moved has no ESS.
        ess = sum(float(np.nan_to_num(table["ess_bulk"]).min()) for table in tables)
        rate = ess / sum(run["cpu"] for run in runs)
        rhat = float(np.max([table["rhat"] for table in tables]))
    walls = [run["wall"] for run in runs if "wall" in run]
    return Score(
        rate=rate,
        rhat=rhat,
        divergences=sum(run.get("divergences", 0) for run in runs),
        reruns=sum(len(run.get("reruns", ())) for run in runs),
        wall=median(walls) if walls else None,
        stop=worst.outcome.stop,
        progress=worst.outcome.progress,
        cap=worst.job.cap,
        is_reused=any(item.is_reused for item in items),
        error=worst.outcome.error,
        runs=[_summarised(run) for run in runs],
    )


def _draws(run: dict[str, Any]) -> np.ndarray:
    """(parameters, chains, draws)"""
    return np.array(list(run["draws"].values()), dtype=float)


def _summarised(run: dict[str, Any]) -> dict[str, Any]:
    if "draws" not in run:
        return run
    draws = _draws(run)
    columns = {"mean": draws.mean(axis=(1, 2)), "sd": draws.std(axis=(1, 2))}
    columns |= convergence_table(draws)
    parameters = {
        name: {column: float(values[i]) for column, values in columns.items()}
        for i, name in enumerate(run["draws"])
    }
    return {key: value for key, value in run.items() if key != "draws"} | {"parameters": parameters}
