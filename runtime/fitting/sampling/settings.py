"""The sampler options, checked before any work is done."""

import secrets
from dataclasses import dataclass
from numbers import Integral, Real

from loky import cpu_count

from lmer2stan.grammar import OptionError

from ..engines.client import choose_engine

_SEEDS = 2**32
_MOST = {"chains": 1000, "draws": 10**8, "warmup": 10**8, "max_treedepth": 30, "seed": _SEEDS - 1}


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    warmup: int | None
    seed: int
    cores: int
    engine: str
    adapt_delta: float | None
    max_treedepth: int | None
    progress: bool

    @classmethod
    def of(
        cls,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        seed: int | None = None,
        cores: int | None = None,
        engine: str | None = None,
        adapt_delta: float | None = None,
        max_treedepth: int | None = None,
        progress: bool = True,
    ) -> "Settings":
        if adapt_delta is not None and not (isinstance(adapt_delta, Real) and 0 < adapt_delta < 1):
            raise OptionError(f"adapt_delta must lie between 0 and 1, not at {adapt_delta!r}.")
        return cls(
            chains=_whole("chains", chains, 1),
            draws=_whole("draws", draws, 1),
            warmup=None if warmup is None else _whole("warmup", warmup, 0),
            seed=secrets.randbelow(_SEEDS) if seed is None else _whole("seed", seed, 0),
            # Unlike Python's own count, loky's honours a container's quota.
            cores=cpu_count() if cores is None else _whole("cores", cores, 1),
            engine=choose_engine(engine),
            adapt_delta=None if adapt_delta is None else float(adapt_delta),
            max_treedepth=None
            if max_treedepth is None
            else _whole("max_treedepth", max_treedepth, 1),
            progress=progress,
        )


def _whole(name: str, value: object, least: int) -> int:
    most = _MOST.get(name, 10**6)
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise OptionError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)
