"""The Comparison: R's estimates beside the posterior, as a table, as text and as JSON."""

import math
import os
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lmer2stan.transpiler import wrapped

from ..data.design.labels import listed
from ..posterior.fitted import Fitted
from ..support.estimates import Estimates
from .reference import Reference
from .verdicts import AGREES, DISAGREES, LAPLACE, SINGULAR, STOPPED_EARLY, Judge, Thresholds

_REASONS = {
    (SINGULAR, "held"): (
        "{}'s estimate lies at or near an edge, such as a singular covariance, where a posterior "
        "has no mass. Its own likelihood admits the posterior's centre, and given that it agrees."
    ),
    (STOPPED_EARLY, "refit"): "{}'s optimiser stopped early. At the better optimum it agrees.",
    (LAPLACE, "quadrature"): (
        "lme4's default, Laplace's approximation, is biased here. With 25 quadrature points "
        "(nAGQ = 25) it agrees."
    ),
    (LAPLACE, "rescaled"): (
        "glmer's Laplace criterion weighs the group effects against the data as if the dispersion "
        "were 1, which distorts its sds. With the dispersion put in, it agrees."
    ),
    **dict.fromkeys(
        [(LAPLACE, "default"), (LAPLACE, "refit")],
        "Groups hold few events, where Laplace's approximation is biased, and {} has no "
        "quadrature for this model. A second fit, in the direct form, confirms the posterior.",
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    fit: Fitted
    reference: Reference
    thresholds: Thresholds
    table: pd.DataFrame

    @classmethod
    def of(cls, fit: Fitted, reference: Reference, thresholds: Thresholds) -> "Comparison":
        judge = Judge(fit, reference, thresholds)
        rows = {}
        for name, draws in judge.draws.items():
            verdict, basis = judge.verdict(name)
            estimate = judge.estimate("default", name)
            error = reference.fits["default"].errors.get(name)
            rows[name] = {
                reference.package: estimate,
                f"{reference.package}_se": math.nan if error is None else error,
                "mean": draws.mean(),
                "sd": draws.std(),
                "distance": judge.distance(name, estimate),
                "quantile": judge.quantile(name, estimate),
                "verdict": verdict,
                "basis": basis,
                "judged": judge.estimate(basis, name),
            }
        table = Estimates(list(rows.values()), pd.Index(list(rows), name="parameter"))
        return cls(fit, reference, thresholds, table.noting(*fit.failure_notes))

    @property
    def disagreements(self) -> list[str]:
        return list(self.table.index[self.table["verdict"] == DISAGREES])

    @property
    def ok(self) -> bool:
        """Whether the sampling passed its checks and every difference is of an expected kind."""
        return self.fit.diagnostics.ok and not (self.disagreements or self.reference.differences)

    def __bool__(self) -> bool:
        """Without this, `assert compare(...)` could never fail."""
        return self.ok

    def save_reference(self, path: str | os.PathLike[str]) -> None:
        self.reference.save(path)

    @property
    def notes(self) -> list[str]:
        fits, package = self.reference.fits, self.reference.package
        pairs = zip(self.table["verdict"], self.table["basis"], strict=True)
        notes = [
            f"{pair[0]}: {_REASONS[pair].format(package)}"
            for pair in dict.fromkeys(pairs)
            if pair in _REASONS
        ]
        if "refit" in fits:
            gain = (fits["default"].criterion or 0) - (fits["refit"].criterion or 0)
            notes.append(
                f"With its defaults {package} stopped {gain:.3g} short in its own criterion."
            )
        notes += [f"{package} said: {message}" for message in fits["default"].messages]
        model = self.fit.posterior.model
        if self.disagreements and any(q.stated and not q.is_flat for q in model.parameters):
            notes.append(
                f"{package} has no priors, and yours may be why. Compare under the defaults."
            )
        return [*notes, *self.reference.notes, *self.fit.program.findings.notes]

    @property
    def conclusion(self) -> str:
        package = self.reference.package
        if differences := self.reference.differences:
            unlike = f"{package} built another design. It differs in {listed(differences)}."
            return " ".join(["DISAGREEMENT:", unlike, *self.fit.failure_notes])
        if not self.fit.diagnostics.ok:
            return " ".join(str(self.fit.diagnostics).splitlines())
        if self.disagreements:
            return f"DISAGREEMENT with {package} in {listed(self.disagreements)}."
        n_expected = int((self.table["verdict"] != AGREES).sum())
        but = f", but for expected differences in {n_expected} of {len(self.table)} parameters"
        return f"The posterior agrees with {package}{but if n_expected else ''}."

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values, ready for JSON."""
        table = self.table.reset_index()
        return {
            "ok": self.ok,
            "conclusion": self.conclusion,
            **self.reference.model,
            "rows": self.reference.rows,
            "seed": self.fit.seed,
            f"{self.reference.package}_version": self.reference.version,
            "thresholds": asdict(self.thresholds),
            "sampling_ok": self.fit.diagnostics.ok,
            "design_differences": self.reference.differences,
            "disagreements": self.disagreements,
            "notes": self.notes,
            "parameters": table.astype(object).where(table.notna(), None).to_dict("records"),
        }

    def __repr__(self) -> str:
        model, limits = self.reference.model, self.thresholds
        n_fixed = len(self.fit.posterior.model.predictors[0].coefficients)
        heading = [
            f"Formula: {model['formula']}",
            f" Family: {model['family']} ({model['link']})",
            f"Against: {self.reference.package} {self.reference.version}; seed {self.fit.seed}",
        ]
        fixed = f"Coefficients (at most {limits.max_distance:g} posterior sds apart):"
        others = f"Other parameters (inside the central {100 * limits.interval:g}% interval):"
        paragraphs = [
            heading,
            _section(fixed, self.table.iloc[:n_fixed], is_fixed=True),
            _section(others, self.table.iloc[n_fixed:], is_fixed=False),
            [wrapped(note) for note in self.notes],
            [wrapped(self.conclusion)],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _section(title: str, table: pd.DataFrame, is_fixed: bool) -> list[str]:
    if table.empty:
        return []
    package, error = table.columns[:2]
    numbers = {package: package, error: "SE", "mean": "Mean", "sd": "SD"}
    shown = table[list(numbers)].map("{:.4g}".format).rename(columns=numbers)
    if is_fixed:
        shown["Distance"] = table["distance"].map("{:+.2f}".format)
    else:
        shown = shown.drop(columns="SE").assign(Quantile=table["quantile"].map("{:.1%}".format))
    shown = shown.replace(r"^\+?nan%?$", "NA", regex=True)
    shown.index = pd.Index([n if n.isprintable() else repr(n)[1:-1] for n in table.index])
    head, *lines = shown.to_string().splitlines()
    verdicts = map(_verdict, table["verdict"], table["basis"], table["judged"])
    return [title, f" {head}", *(f" {a}  {b}" for a, b in zip(lines, verdicts, strict=True))]


def _verdict(verdict: str, basis: str, judged: float) -> str:
    word = verdict.upper() if verdict == DISAGREES else verdict
    return word if basis == "default" else f"{word} ({basis}: {judged:.4g})"
