"""Writes a fit to a file, and reads it back."""

import os
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, TypeVar

from lmer2stan.files import replacing
from lmer2stan.program import Program
from lmer2stan.transpiler import Compiled, Findings, Plan, build_model

from ...data.composition import find_composition
from ...fitting.job import Job
from ...fitting.problem.problem import Problem, outline_of
from ...fitting.sampling.diagnostics import Diagnostics
from ...fitting.sampling.settings import Settings
from ..draws import Posterior
from ..fitted import Fitted
from .archive import Document, reading, write_document
from .designs import pack_design, unpack_design
from .draws import pack_draws, unpack_variables
from .migration import migrate
from .provenance import versions
from .shapes import check_shapes

T = TypeVar("T")


def save(fit: Fitted, path: str | os.PathLike[str]) -> None:
    """Write the fit, with the data that it uses, to one file for `lmer2stan.load`."""
    with replacing(path) as partial:
        write_document(partial, _pack_fit(fit))


def _pack_fit(fit: Fitted) -> Document:
    model = fit.posterior.model
    options = {"priors": model.given_priors, "prior_only": model.prior_only, "form": fit.job.form}
    return {
        "versions": versions(fit),
        "options": options,
        "settings": asdict(fit.settings),
        "diagnostics": asdict(fit.diagnostics),
        "design": pack_design(fit.design),
        "draws": pack_draws(fit),
        "program": _pack_program(fit.program),
    }


def read_fit(path: str | os.PathLike[str]) -> Fitted:
    with reading(path) as document:
        return _unpack_fit(migrate(document))


def _pack_program(program: Program) -> Document:
    return {
        "form": program.form,
        "reason": program.compiled.plan.reason,
        "code": program.code,
        "data": list((program.arrays or {}).items()),
        "explanation": program.explain(),
        "priors": list(program.priors.items()),
        "notes": program.findings.notes,
    }


@dataclass(frozen=True, eq=False, repr=False)
class RecordedProgram(Program):
    """The program that was run, which today's compiler may no longer write."""

    explanation: str

    def explain(self) -> str:
        return self.explanation


def _unpack_fit(document: Document) -> Fitted:
    check_shapes(document)
    options, draws = document["options"], document["draws"]
    design = unpack_design(document["design"])
    # This avoids Problem.of, because what a later version refuses to fit must still open.
    priors = options["priors"] if isinstance(options["priors"], str) else dict(options["priors"])
    model = build_model(outline_of(design), priors, options["prior_only"])
    problem = Problem(design, model)
    return Fitted(
        job=Job(problem, options["form"]),
        settings=_record(Settings, document["settings"]),
        posterior=Posterior(model, unpack_variables(draws, problem)),
        diagnostics=_record(Diagnostics, document["diagnostics"]),
        convergence=draws["convergence"],
        recorded_program=_unpack_program(document["program"], problem),
        recorded_versions=document["versions"],
    )


def _unpack_program(stored: Document, problem: Problem) -> RecordedProgram:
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
    own = {field.name: stored[field.name] for field in fields(known) if field.name in stored}
    return kind(**{name: tuple(x) if isinstance(x, list) else x for name, x in own.items()})
