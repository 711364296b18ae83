"""A Fit from a document."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

from lmer2stan.program import Program
from lmer2stan.transpiler import Compiled, Findings, Plan, build_model

from ...data.composition import find_composition
from ...fitting.job import Job
from ...fitting.problem.problem import Problem, outline_of
from ...fitting.sampling.diagnostics import Diagnostics
from ...fitting.sampling.settings import Settings
from ..draws import Posterior
from ..fitted import Fitted
from .archive import Document
from .designs import unpack_design
from .draws import unpack_variables
from .shapes import check_shapes

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class RecordedProgram(Program):
    """The program that was run, which today's compiler may no longer write."""

    explanation: str

    def explain(self) -> str:
        return self.explanation


def unpack_fit(document: Document) -> Fitted:
    check_shapes(document)
    options, draws = document["options"], document["draws"]
    design = unpack_design(document["design"])
    # This avoids Problem.of, because what a later version refuses to fit must still open.
    model = build_model(outline_of(design), dict(options["priors"]), options["prior_only"])
    problem = Problem(design, model)
    return Fitted(
        job=Job(problem, options["form"]),
        settings=_record(Settings, document["settings"]),
        posterior=Posterior(model, unpack_variables(draws, problem)),
        diagnostics=_record(Diagnostics, document["diagnostics"]),
        convergence=draws["convergence"],
        recorded_program=_program(document["program"], problem),
        recorded_versions=document["versions"],
    )


def _program(stored: Document, problem: Problem) -> RecordedProgram:
    model = problem.model
    findings = Findings(
        priors=dict(stored["priors"]),
        n_rows=problem.n_rows,
        n_levels={stem: len(data.levels) for stem, data in problem.terms.items()},
        notes=tuple(stored["notes"]),
    )
    return RecordedProgram(
        compiled=Compiled(model, Plan(stored["form"], stored["reason"]), stored["code"]),
        findings=findings,
        arrays=dict(stored["data"]),
        find_composition=partial(find_composition, problem.design),
        explanation=stored["explanation"],
    )


def _record(kind: type[T], stored: Document) -> T:
    """Fields that have since been retired are passed over."""
    known: Any = kind
    names = [field.name for field in fields(known) if field.name in stored]
    return kind(
        **{n: tuple(stored[n]) if isinstance(stored[n], list) else stored[n] for n in names}
    )
