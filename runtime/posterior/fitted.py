"""A model with its draws: what every analysis and report starts from."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from lmer2stan.program import Program

from ..data.design.design import Design
from ..fitting.job import Job
from ..fitting.sampling.diagnostics import Diagnostics
from ..fitting.sampling.settings import Settings
from ..maths.intervals import summarise
from ..support.arrays import Floats
from .draws import Posterior
from .effects import Effects


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    job: Job
    settings: Settings
    posterior: Posterior
    diagnostics: Diagnostics
    convergence: dict[str, Floats]  # It holds each parameter's ess_bulk, ess_tail and rhat.
    # A loaded fit remembers the program that was run and the software that ran it. New
    # computations go through `job`, which compiles afresh.
    recorded_program: Program | None = field(default=None, kw_only=True)
    recorded_versions: dict[str, str] | None = field(default=None, kw_only=True)

    @property
    def program(self) -> Program:
        return self.recorded_program or self.job.program

    @property
    def design(self) -> Design:
        return self.job.problem.design

    @property
    def priors(self) -> dict[str, str]:
        """Every prior in force, defaults too, by parameter."""
        return self.program.priors

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def failure_notes(self) -> tuple[str, ...]:
        """If the fit failed its checks, this sentence marks whatever is derived from it."""
        if self.diagnostics.ok:
            return ()
        faults = "; ".join(self.diagnostics.faults)
        return (f"SAMPLING FAILED ITS CHECKS: {faults}. Do not rely on these numbers.",)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.job, self.posterior, self.seed)

    @cached_property
    def named_draws(self) -> dict[str, Floats]:
        """Each parameter's draws are (chains, draws)."""
        names = (parameter.name for parameter in self.posterior.model.parameters)
        return dict(zip(names, self.posterior.reported, strict=True))

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The population-level parameters, with central intervals of probability `prob`."""
        names = list(self.named_draws)
        return summary_table(names, self.posterior.reported, self.convergence, prob)


def summary_table(
    names: list[str], draws: Floats, convergence: dict[str, Floats], prob: float
) -> pd.DataFrame:
    pooled = draws.reshape(len(names), draws.shape[1] * draws.shape[2]).T
    return pd.DataFrame(summarise(pooled, prob) | convergence, pd.Index(names, name="parameter"))
