"""From a design to a packed Program: gathers the facts, asks for a plan, supplies the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.program import Program
from lmer2stan.transpiler import (
    Equation,
    Facts,
    Findings,
    Given,
    Plan,
    compile_model,
    describe_priors,
    plan_direct,
    plan_fast,
    write_equation,
)

from ..data.composition import find_composition
from ..data.design.checks import check_design
from ..data.design.design import Design
from ..maths.elimination.patterns import find_patterns
from ..support.threads import one_blas_thread
from .intercept_prior import refuse_contradicted_intercept
from .packing.data import pack
from .packing.repeats import distinct_cells, distinct_rows
from .pilot.averaging import averaging_slowdown
from .pilot.guess import Guess, rough_guess
from .pilot.rounds import Pilot, run_pilot
from .problem.problem import Problem
from .problem.propriety import refuse_improper
from .problem.separation import can_separate, separated_columns


class PilotError(DataError):
    """The arithmetic of the pilot broke down, for a reason that it cannot name."""


@contextmanager
def _numerical_failures() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (np.linalg.LinAlgError, ArithmeticError) as error:
        raise PilotError(
            "The normal approximation that this needs broke down on these data. "
            'A fit with form="auto" or form="direct" can do without it.'
        ) from error


@dataclass(frozen=True, eq=False)
class Job:
    """A model on its data. Each stage is worked out when it is first needed."""

    problem: Problem
    form: str

    @classmethod
    def of(
        cls,
        design: Design,
        priors: Given = None,
        form: str = "auto",
        prior_only: bool = False,
    ) -> "Job":
        problem = Problem.of(design, priors, prior_only)
        refuse_improper(problem)
        refuse_contradicted_intercept(problem)
        return cls(problem, form)

    @cached_property
    @one_blas_thread()
    def pilot(self) -> Pilot:
        with _numerical_failures():
            return run_pilot(self.problem)

    @property
    def guess(self) -> Guess:
        return rough_guess(self.problem) if self.program.form == "direct" else self.pilot

    @cached_property
    def plan(self) -> Plan:
        if direct := plan_direct(self.form, has_data=True):
            return direct
        try:
            with _numerical_failures():
                return self._fast_plan()
        except PilotError as error:
            return self._fallback(error)

    def _fallback(self, error: PilotError) -> Plan:
        if self.form != "auto":
            raise error
        return Plan("direct", "the normal approximation that the faster forms need broke down")

    def _fast_plan(self) -> Plan:
        problem = self.problem
        facts = Facts(
            nests=problem.nests,
            n_patterns=tuple(len(find_patterns(r)[0]) for r in self.pilot.reductions),
            n_rows=problem.n_rows,
            n_distinct_rows=lambda: len(distinct_rows(problem)[0]),
            n_cells=lambda: _count_cells(problem),
            averaging_slowdown=lambda k: averaging_slowdown(self.pilot.reductions[k], self.pilot),
            largest_relative_sd=self.pilot.largest_relative_sd,
        )
        return plan_fast(problem.model, facts, self.form)

    @cached_property
    def program(self) -> Program:
        if self.plan.form == "direct":
            return self._program(is_normalised=False)
        try:
            with _numerical_failures():
                program = self._program(is_normalised=False)
                if not all(np.isfinite(value).all() for value in (program.arrays or {}).values()):
                    raise FloatingPointError
                return program
        except PilotError as error:
            vars(self)["plan"] = self._fallback(error)  # The cached plan must be the program's.
            return self._program(is_normalised=False)

    @cached_property
    def normalised_program(self) -> Program:
        """It keeps every constant, so its density integrates to the marginal likelihood."""
        return self._program(is_normalised=True)

    @one_blas_thread()
    def _program(self, is_normalised: bool) -> Program:
        compiled = compile_model(self.problem.model, self.plan, is_normalised)
        pilot = None if self.plan.form == "direct" else self.pilot
        return Program(
            compiled,
            _findings(self.problem),
            pack(compiled, self.problem, pilot),
            find_composition=partial(find_composition, self.problem.design),
        )

    def equation(self, priors: bool) -> Equation:
        """The program's equation, without the cost of the pilot."""
        model = self.problem.model
        described = describe_priors(model, self.problem.value) if priors else None
        return write_equation(model, find_composition(self.problem.design), described)


def _count_cells(problem: Problem) -> int:
    counts = problem.design.response if problem.design.trials is None else problem.design.trials
    fits_an_int = counts.sum() < 2**31  # Stan's are 32 bits wide.
    return len(distinct_cells(problem)[0]) if fits_an_int else problem.n_rows


def _findings(problem: Problem) -> Findings:
    return Findings(
        priors=describe_priors(problem.model, problem.value),
        n_rows=problem.n_rows,
        n_levels={stem: len(data.levels) for stem, data in problem.terms.items()},
        notes=(*problem.design.notes, *check_design(problem.design), *_separation_note(problem)),
    )


def _separation_note(problem: Problem) -> list[str]:
    coefficients = problem.model.predictors[0].coefficients
    if not can_separate(problem.model.family):
        return []
    separated = separated_columns(problem, list(range(len(coefficients))), free_thresholds=True)
    if not separated or problem.model.prior_only:
        return []
    names = ", ".join(coefficients[k].name for k in separated)
    return [
        "The predictors separate the outcomes: on one side, only the prior bounds "
        f"{names}. Their sizes depend on that prior."
    ]
