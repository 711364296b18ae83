"""A Fit from a document."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

from lmer2stan.transpiler import Compiled, Findings, Plan, Program, build_model

from ..compiling import Job
from ..layout import find_layout
from ..problem import Problem, outline_of
from ..results import Fit, Posterior
from ..sampling import Diagnostics, Settings
from .archive import Document
from .designs import unpack_design
from .draws import unpack_variables
from .shapes import check_shapes

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class RecordedProgram(Program):
    """The program that was run, which today's compiler may no longer write."""

    explanation: str
    described_priors: dict[str, str]

    @property
    def priors(self) -> dict[str, str]:
        return dict(self.described_priors)

    def explain(self) -> str:
        return self.explanation


@dataclass(frozen=True, eq=False, repr=False)
class LoadedFit(Fit):
    """`program` is the record. New computations go through `job`, which compiles afresh."""

    record: RecordedProgram
    versions: dict[str, str]

    @property
    def program(self) -> Program:
        return self.record


def unpack_fit(document: Document) -> LoadedFit:
    check_shapes(document)
    options, draws = document["options"], document["draws"]
    design = unpack_design(document["design"])
    # This avoids Problem.of, because what a later version refuses to fit must still open.
    model = build_model(outline_of(design), dict(options["priors"]), options["prior_only"])
    problem = Problem(design, model)
    return LoadedFit(
        job=Job(problem, options["form"]),
        settings=_record(Settings, document["settings"]),
        posterior=Posterior(model, unpack_variables(draws, problem)),
        diagnostics=_record(Diagnostics, document["diagnostics"]),
        convergence=draws["convergence"],
        record=_program(document["program"], problem),
        versions=document["versions"],
    )


def _program(stored: Document, problem: Problem) -> RecordedProgram:
    model = problem.model
    findings = Findings(
        n_rows=problem.n_rows,
        n_levels={stem: len(data.levels) for stem, data in problem.terms.items()},
        notes=tuple(stored["notes"]),
    )
    return RecordedProgram(
        compiled=Compiled(model, Plan(stored["form"], stored["reason"]), stored["code"], {}, {}),
        findings=findings,
        arrays=dict(stored["data"]),
        find_layout=partial(find_layout, problem.design),
        explanation=stored["explanation"],
        described_priors=dict(stored["priors"]),
    )


def _record(kind: type[T], stored: Document) -> T:
    """Fields that have since been retired are passed over."""
    known: Any = kind
    names = [field.name for field in fields(known) if field.name in stored]
    return kind(
        **{n: tuple(stored[n]) if isinstance(stored[n], list) else stored[n] for n in names}
    )
