"""One fit of a batch: all that a worker is sent, and all that it sends back."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lmer2stan.grammar import Error
from lmer2stan.transpiler import Given

from ..data.design.design import Design
from ..fitting.engines.client import open_session
from ..fitting.job import Job
from ..fitting.sampling.settings import Settings
from ..posterior.obtaining import sample_posterior
from ..support.arrays import Floats
from ..support.threads import one_blas_thread

SUMMARY_COLUMNS = ("mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "rhat")


@dataclass(frozen=True, slots=True)
class TaskResult:
    parameters: tuple[str, ...] = ()
    summary: Floats = field(default_factory=lambda: np.empty((0, len(SUMMARY_COLUMNS))))
    ok: bool = False
    error: str | None = None
    rows: int | None = None
    divergences: int | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of_failure(cls, error: BaseException) -> "TaskResult":
        kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
        return cls(error=f"{kind}{error}".removesuffix(": "))


@dataclass(frozen=True, eq=False)
class SubsetTask:
    design: Design
    priors: Given
    form: str
    prior_only: bool
    settings: Settings
    prob: float

    def run(self) -> TaskResult:
        try:
            with one_blas_thread():
                return self._fitted()
        except Exception as error:
            return TaskResult.of_failure(error)

    def _fitted(self) -> TaskResult:
        job = Job.of(self.design, self.priors, self.form, self.prior_only)
        notes = job.program.findings.notes  # A refusal inside the session would end its worker.
        with open_session(self.settings.engine) as session:
            fit = sample_posterior(job, self.settings, session)
        summary = fit.summary(self.prob)
        return TaskResult(
            parameters=tuple(summary.index),
            summary=summary[list(SUMMARY_COLUMNS)].to_numpy(),
            ok=bool(fit.diagnostics.ok),
            rows=len(self.design.response),
            divergences=int(fit.diagnostics.divergences),
            notes=notes,
        )

    def fingerprint(self, version: str) -> str:
        """This changes with everything that the result depends on, and with nothing else."""
        design = self.design
        arrays: list[Any] = [design.response, design.trials, design.weights, design.offset]
        arrays += design.terms.arrays.values()
        arrays += design.other_offsets.values()
        arrays += [design.X, *(part for b in design.random for part in (b.index, b.Z))]
        arrays += design.other_offsets.values()
        described = (
            version,
            design.formula.text,
            (design.family.name, design.family.link, design.categories),
            list(design.X.columns),
            [(block.group, block.levels, list(block.Z.columns)) for block in design.random],
            [None if array is None else np.shape(array) for array in arrays],
            self.priors if isinstance(self.priors, str) else sorted((self.priors or {}).items()),
            (self.form, bool(self.prior_only), float(self.prob)),
            replace(self.settings, cores=1),
        )
        digest = hashlib.sha256(ascii(described).encode())
        for array in arrays:
            if array is not None:
                digest.update(np.asarray(array, dtype="<f8").tobytes())
        return digest.hexdigest()[:40]


def derived_seed(seed: int, formula: str, labels: tuple[tuple[str, str | None], ...]) -> int:
    key = ascii((seed, formula, sorted(labels)))
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:4])
