"""The summary as text, laid out like lme4's."""

import math
from collections.abc import Sequence

import pandas as pd

from lmer2stan.program import Program
from lmer2stan.transpiler import Model, Predictor, wrapped

from ..fitting.sampling.diagnostics import Diagnostics
from ..fitting.sampling.settings import Settings

HEADINGS = ["Mean", "SD", "2.5%", "97.5%", "ESS", "R-hat"]


def printed_summary(
    program: Program, table: pd.DataFrame, diagnostics: Diagnostics, settings: Settings
) -> str:
    model, findings = program.compiled.model, program.findings
    verdict = [wrapped(line) for line in str(diagnostics).splitlines()]
    groups = {term.source.group: findings.n_levels[term.stem] for term in model.terms}
    counts = "; ".join(f"{group}, {n_levels}" for group, n_levels in groups.items())
    of_family = [own.name for own in model.auxiliary if own.name != "sigma" or not model.terms]
    run = (
        f"{settings.chains} chains of {settings.draws} draws, seed {settings.seed}; "
        f"{program.form} form on {settings.engine}"
    )
    paragraphs = [
        [] if diagnostics.ok else verdict,
        _heading(model),
        _random_effects(model, table),
        [wrapped(f"Number of obs: {findings.n_rows}{f', groups: {counts}' if counts else ''}")],
        *(_fixed_effects(model, predictor, table) for predictor in model.predictors),
        _plain_table("Thresholds:", [t.name for t in model.thresholds], table),
        _plain_table("Family parameters:", of_family, table),
        [wrapped(note) for note in findings.notes],
        [*(verdict if diagnostics.ok else []), run],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _heading(model: Model) -> list[str]:
    kind = "linear" if model.likelihood.is_linear_normal else "generalized linear"
    title = f"Bayesian {kind} mixed model" if model.terms else f"Bayesian {kind} model"
    users = [parameter for parameter in model.parameters if parameter.stated is not None]
    priors = "the defaults" if not users else "yours"
    if 0 < len(users) < len(model.parameters):
        priors = f"yours for {', '.join(own.name for own in users)}; else the defaults"
    return [
        f"{title}, PRIORS ONLY: the data were not used" if model.prior_only else title,
        wrapped(f"Formula: {' '.join(model.outline.formula.text.split())}"),
        f" Family: {model.family.name} ({model.family.link})",
        wrapped(f" Priors: {priors}"),
    ]


def _random_effects(model: Model, table: pd.DataFrame) -> list[str]:
    if not model.terms:
        return []
    rows = [["Groups", "Name", *HEADINGS]]
    for term in model.terms:
        for position, parameter in enumerate(term.sds + term.cors):
            group = "" if position else term.group_label
            name = parameter.name.removesuffix(f"|{term.group_label}").replace("_", " ", 1)
            rows.append([group, name, *summary_cells(table, parameter.name)])
    if model.likelihood.has_sigma:
        rows.append(["Residual", "sigma", *summary_cells(table, "sigma")])
    return ["Random effects:", *(" " + line for line in _aligned(rows, n_left=2))]


def _fixed_effects(model: Model, predictor: Predictor, table: pd.DataFrame) -> list[str]:
    link = model.family.link if predictor.name in model.family.mean_names else predictor.link
    whose = f" of {predictor.name} ({link} link)" if len(model.predictors) > 1 else ""
    return _plain_table(f"Fixed effects{whose}:", [c.name for c in predictor.coefficients], table)


def _plain_table(title: str, names: list[str], table: pd.DataFrame) -> list[str]:
    rows = [["", *HEADINGS], *([name, *summary_cells(table, name)] for name in names)]
    return [title, *(" " + line for line in _aligned(rows, n_left=1))] if names else []


def summary_cells(table: pd.DataFrame, name: str) -> list[str]:
    """Estimates get as many decimals as give their sd three figures, about all that is certain."""
    mean, sd, lower, upper, ess, _, rhat = table.loc[[name]].to_numpy()[0]
    if lower == upper and math.isnan(rhat):  # A constant has no spread, and nothing to converge.
        return [f"{lower:.6g}", "constant", "", "", "", ""]
    decimals = 2 - math.floor(math.log10(sd)) if sd > 0 else 3
    style = f".{max(decimals, 0)}f" if -6 <= decimals <= 8 else ".3e"
    estimates = [format(value, style) for value in (mean, sd, lower, upper)]
    return [*estimates, f"{ess:.0f}", f"{rhat:.2f}"]


def _aligned(rows: Sequence[list[str]], n_left: int) -> list[str]:
    rows = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if position < n_left else cell.rjust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
