"""save and load."""

import os
from dataclasses import asdict

from lmer2stan.files import replacing
from lmer2stan.program import Program
from lmer2stan.transpiler import Model

from ..fitted import Fitted
from .archive import Document, reading, write_document
from .designs import pack_design
from .draws import pack_draws
from .loaded import unpack_fit
from .migration import migrate
from .provenance import versions


def save(fit: Fitted, path: str | os.PathLike[str]) -> None:
    """Write the fit, with the data that it uses, to one file for `lmer2stan.load`."""
    with replacing(path) as partial:
        write_document(partial, _document(fit))


def _document(fit: Fitted) -> Document:
    model = fit.posterior.model
    options = {"priors": _priors(model), "prior_only": model.prior_only, "form": fit.job.form}
    return {
        "versions": versions(fit),
        "options": options,
        "settings": asdict(fit.settings),
        "diagnostics": asdict(fit.diagnostics),
        "design": pack_design(fit.design),
        "draws": pack_draws(fit),
        "program": _program(fit.program),
    }


def read_fit(path: str | os.PathLike[str]) -> Fitted:
    with reading(path) as document:
        return unpack_fit(migrate(document))


def _priors(model: Model) -> list[tuple[str, str]]:
    """The user's priors, under the most specific keys. A correlation matrix has one for all."""
    matrices = (term for term in model.terms if len(term.cors) > 1)
    keys = {cor.name: f"cor|{term.group_label}" for term in matrices for cor in term.cors}
    given = {keys.get(q.name, q.name): str(q.prior) for q in model.parameters if q.stated}
    return list(given.items())


def _program(program: Program) -> Document:
    return {
        "form": program.form,
        "reason": program.compiled.plan.reason,
        "code": program.code,
        "data": list((program.arrays or {}).items()),
        "explanation": program.explain(),
        "priors": list(program.priors.items()),
        "notes": program.findings.notes,
    }
