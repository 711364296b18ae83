"""Runs a batch, from its options to its table."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from lmer2stan.grammar import Error
from lmer2stan.transpiler import plan_direct, wrapped

from ..data.design.table import Table
from ..fitting.problem.problem import Problem
from ..fitting.sampling.progress import progress_bar
from ..fitting.sampling.settings import Settings
from ..maths.intervals import tail_probability
from .executors import run_locally, run_on, submitter
from .long_table import TableEntry, long_table, refuse_taken_names
from .store import ResultStore
from .subsets import Designer, SharedDesign, split
from .tasks import SubsetTask, TaskResult, derived_seed


@dataclass(frozen=True)
class Batch:
    formulas: Sequence[str]
    by: Sequence[str]
    designer: Designer
    model: Mapping[str, Any]
    sampler: Mapping[str, Any]
    prob: float
    details: bool
    version: str


def run_batch(
    batch: Batch, data: object, executor: object, output: str | os.PathLike[str] | None
) -> pd.DataFrame:
    settings = Settings.of(**batch.sampler)
    _check_options(batch)
    submit = None if executor is None else submitter(executor)
    run = _BatchRun(batch, Table(data), output)
    # A rerun without a seed goes on with the one that was drawn, or it could reuse nothing.
    last_seed = None if run.store is None else run.store.last_seed()
    if batch.sampler.get("seed") is None and last_seed is not None:
        settings = Settings.of(**{**batch.sampler, "seed": last_seed})

    n_fits = len(batch.formulas) * len(run.subsets)
    workers = min(settings.cores, n_fits)
    cores_each = settings.cores // workers if submit is None else batch.sampler.get("cores") or 1
    with progress_bar(n_fits, settings.progress) as bar:
        if bar is not None:
            run.show_progress = bar
        tasks = run.missing_tasks(replace(settings, cores=cores_each, progress=False))
        results = run_locally(workers, tasks) if submit is None else run_on(submit, tasks)
        with closing(results):
            for entry, result in results:
                # Errors are tried again: a refusal is quick, and a crash may not recur.
                if run.store is not None and result.error is None:
                    run.store.keep(entry.fingerprint, result)
                run.finish(entry, result)

    table = long_table(run.entries, run.table, batch.by, batch.details)
    table.attrs["seed"] = settings.seed
    for note in table.notes if settings.progress else ():
        print(wrapped(note), file=sys.stderr)
    return table


def _check_options(batch: Batch) -> None:
    """What is wrong for every fit is refused once, not in a thousand rows."""
    refuse_taken_names(batch.by, batch.details)
    plan_direct(batch.model.get("form", "auto"), has_data=True)
    tail_probability(batch.prob)


class _BatchRun:
    def __init__(self, batch: Batch, table: Table, output: str | os.PathLike[str] | None) -> None:
        self.batch, self.table = batch, table
        self.subsets = split(table, batch.by)
        self.store = None if output is None else ResultStore(output)
        self.entries: list[TableEntry] = []
        self.n_finished = 0
        self.show_progress: Callable[[int, int], None] = lambda *_: None

    def finish(self, entry: TableEntry, result: TaskResult) -> None:
        entry.result = result
        self.n_finished += 1
        self.show_progress(0, self.n_finished)

    def missing_tasks(self, settings: Settings) -> Iterator[tuple[TableEntry, SubsetTask]]:
        """The tasks are made one at a time, so that memory does not grow with their number."""
        batch, refusals = self.batch, []
        priors, prior_only = batch.model.get("priors"), batch.model.get("prior_only", False)
        for formula in batch.formulas:
            seeds = [derived_seed(settings.seed, formula, s.labels) for s in self.subsets]
            entries = [TableEntry(formula, *pair) for pair in zip(self.subsets, seeds, strict=True)]
            self.entries += entries
            try:
                shared = SharedDesign(
                    batch.designer, formula, self.table, batch.model, self.subsets
                )
                Problem.of(shared.whole, priors, prior_only)  # It checks the priors.
            except Error as error:
                refusals.append(error)
                if len(refusals) == len(batch.formulas):
                    raise refusals[0] from None
                for entry in entries:
                    self.finish(entry, TaskResult.of_failure(error))
                continue
            if self.store is not None:  # Any earlier, a refused call would replace the old seed.
                self.store.keep_seed(settings.seed)
            for entry in entries:
                if task := self._task_unless_finished(entry, shared, settings):
                    yield entry, task

    def _task_unless_finished(
        self, entry: TableEntry, shared: SharedDesign, settings: Settings
    ) -> SubsetTask | None:
        model = self.batch.model
        entry.shared_notes = shared.notes
        try:
            design = shared.of(entry.subset)
        except Error as error:
            self.finish(entry, TaskResult.of_failure(error))
            return None
        task = SubsetTask(
            design=design,
            priors=model.get("priors"),
            form=model.get("form", "auto"),
            prior_only=model.get("prior_only", False),
            settings=replace(settings, seed=entry.seed),
            prob=self.batch.prob,
        )
        if self.store is not None:
            entry.fingerprint = task.fingerprint(self.batch.version)
            if stored := self.store.find(entry.fingerprint):
                self.finish(entry, stored)
                return None
        return task
