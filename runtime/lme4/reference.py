"""The Reference: the results of lme4 or glmmTMB under our names, and the file that keeps them."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from lmer2stan.files import expand_home, replacing
from lmer2stan.grammar import DataError, deparse, parse_model

from ..data.design.design import Design
from ..data.design.labels import listed
from ..fitting.problem.problem import Problem
from . import checksums

# lme4's fits run from the least to the most accurate: with its defaults, at a better optimum, with
# the dispersion entering its criterion properly, and without Laplace's approximation.
OPTIMA = ("default", "refit", "rescaled", "quadrature")

_FORMAT = "lmer2stan reference 1"
_SAME_DATA = 1e-10  # This is a share of a column's sd.
_REMAKE = "Write a new one with --save-reference."


@dataclass(frozen=True)
class PointEstimates:
    values: dict[str, float | None]  # A correlation beside an sd of 0 is undefined, so None.
    criterion: float | None  # This is -2 times the log likelihood, or the REML criterion.
    errors: dict[str, float | None] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reference:
    model: dict[str, str]
    rows: int
    version: str  # This is the package's version.
    # The keys are those of OPTIMA that apply, and "held" for a fit whose covariances were fixed at
    # the centre of the posterior.
    fits: dict[str, PointEstimates]
    singular: list[str]  # These parameters belong to a covariance that is singular, or nearly so.
    differences: list[str]  # In these parts lme4 built another design than we did.
    notes: list[str]
    checksums: dict[str, list[float]]
    package: str = "lme4"

    @classmethod
    def of(
        cls,
        design: Design,
        package: str,
        version: str,
        fits: dict[str, PointEstimates],
        singular: list[str],
        notes: list[str],
        differences: Sequence[str] = (),
    ) -> "Reference":
        sums = {name: [c.mean, c.wave] for name, c in checksums.of_design(design).items()}
        model, rows = describe_model(design), len(design.response)
        return cls(model, rows, version, fits, singular, [*differences], notes, sums, package)

    def save(self, path: str | os.PathLike[str]) -> None:
        text = json.dumps({"format": _FORMAT} | asdict(self), indent=2, allow_nan=False)
        with replacing(path) as partial:
            partial.write_text(text + "\n", encoding="utf-8")


def describe_model(design: Design) -> dict[str, str]:
    formula = deparse(parse_model(design.formula.text))
    return {"formula": formula, "family": design.family.name, "link": design.family.link.name}


def load_reference(path: str | os.PathLike[str], problem: Problem) -> Reference:
    """The reference in this file, if it was made for this model and these data."""
    try:
        reference = _parsed(json.loads(expand_home(path).read_bytes()))
        if mismatch := _mismatch(reference, problem.design):
            raise DataError(f"{path} was made for {mismatch}. {_REMAKE}")
        if set(reference.fits["default"].values) != {q.name for q in problem.model.parameters}:
            raise ValueError
    except OSError as error:
        raise DataError(f"Cannot read the reference {path}: {error.strerror}.") from None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise DataError(f"{path} is not a reference file, or is damaged. {_REMAKE}") from None
    return reference


def _parsed(content: dict[str, Any]) -> Reference:
    if content.pop("format") != _FORMAT:
        raise ValueError
    fits = {kind: PointEstimates(**fit) for kind, fit in content["fits"].items()}
    content["fits"] = fits
    reference = Reference(**content)
    texts = [[reference.version, reference.package], reference.singular]
    texts += [reference.differences, reference.notes]
    for fit in fits.values():
        numbers = [*fit.values.values(), *fit.errors.values(), fit.criterion]
        if not all(number is None or math.isfinite(number) for number in numbers):
            raise ValueError
        if fit.values.keys() != fits["default"].values.keys():
            raise ValueError
        texts.append(fit.messages)
    if "default" not in fits or not all(isinstance(t, str) for part in texts for t in part):
        raise ValueError
    return reference


def _mismatch(reference: Reference, design: Design) -> str | None:
    for part, ours in describe_model(design).items():
        if reference.model[part] != ours:
            return f"another model: its {part} is {reference.model[part]!r}, not {ours!r}"
    if reference.rows != len(design.response):
        return f"other data: it has {reference.rows:,} rows, not {len(design.response):,}"
    found, saved = checksums.of_design(design), reference.checksums
    changed = [
        name
        for name in found | saved
        if not (name in found and name in saved and found[name].matches(saved[name], _SAME_DATA))
    ]
    return f"other data or options: they differ in {listed(changed)}" if changed else None
