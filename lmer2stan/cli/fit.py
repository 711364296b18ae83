from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from ..api import fit
from ..files import check_writable
from ..grammar import OptionError
from ..many import fit_many
from .options import (
    add_model_arguments,
    add_sampler_arguments,
    model_options,
    read_data,
    refuse,
    sampler_options,
)
from .outputs import as_csv, as_json, as_records, as_text, print_notes, try_to_write

if TYPE_CHECKING:
    import pandas as pd

    from ..runtime import Fit

SUMMARY = "Fit the model and print its summary."

_FIGURES = (
    *("divergences", "max_rhat", "min_ess", "min_tail_ess", "treedepth_hits", "min_ebfmi"),
    *("warmup", "thin", "adapt_delta", "max_treedepth"),
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_sampler_arguments(parser)
    add = parser.add_argument_group("results").add_argument
    add("--format", choices=("text", "csv", "json"), default="text", help="of what is printed")
    comment = "save the fit for lmer2stan.load; with --by, a folder from which a rerun resumes"
    add("-o", "--output", metavar="FIT", help=comment)
    add("--report", metavar="FILE", help="write an HTML report")
    add = parser.add_argument_group("many fits").add_argument
    add("--by", metavar="COLUMN", action="append", help="fit each subset; may be repeated")
    comment = "add the columns rows, divergences, seed and notes"
    add("--details", action="store_true", default=None, help=comment)
    add("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")


def run(arguments: Namespace) -> int:
    return 0 if (_fit_subsets if arguments.by else _fit_one)(arguments) else 1


def _fit_one(arguments: Namespace) -> bool:
    refuse(arguments, ("scheduler", "details"), "applies only with --by")
    check_writable(arguments.output, arguments.report, data=arguments.data)
    if arguments.report:
        from ..runtime import require

        require("matplotlib", "plot")
    model, sampler = model_options(arguments), sampler_options(arguments)
    result = fit(arguments.formula, read_data(arguments), **model, **sampler)
    outcomes = [
        try_to_write(result.save, arguments.output),
        try_to_write(result.report, arguments.report),
    ]
    if arguments.format == "text":
        print(result)
    else:
        _print_table(arguments.format, result.summary().reset_index(), _described(result))
        print_notes([*result.program.findings.notes, *str(result.diagnostics).splitlines()])
        _print_drawn_seed(arguments, result.seed)
    if refusals := [refusal for refusal in outcomes if refusal]:
        raise OptionError("\n".join(refusals))
    return result.diagnostics.ok


def _fit_subsets(arguments: Namespace) -> bool:
    refuse(arguments, ("report",), "describes one fit, so it cannot be combined with --by")
    model, sampler = model_options(arguments), sampler_options(arguments)
    data = read_data(arguments)
    with _cluster(arguments.scheduler) as executor:
        table = fit_many(
            arguments.formula,
            data,
            by=arguments.by,
            executor=executor,
            output=arguments.output,
            details=bool(arguments.details),
            **model,
            **sampler,
        )
    described = {"formula": arguments.formula, "by": arguments.by, **table.attrs}
    if arguments.format == "text":
        print(f"Formula: {arguments.formula}\n\n{as_text(table.drop(columns='formula'))}")
    else:
        _print_table(arguments.format, table, described)
    if arguments.progress is False:  # Otherwise the library has printed them.
        print_notes(table.attrs["notes"])
    _print_drawn_seed(arguments, table.attrs["seed"])
    return bool(table["ok"].all())


def _cluster(address: str | None) -> AbstractContextManager[object]:
    from ..runtime import require

    if address is None:
        return nullcontext()
    try:
        client: AbstractContextManager[object] = require("distributed", "dask").Client(address)
    except (OSError, ValueError) as error:
        raise OptionError(f"No Dask scheduler answers at {address}: {error}") from None
    return client


def _print_table(form: str, table: pd.DataFrame, described: dict[Any, object]) -> None:
    text = as_csv(table) if form == "csv" else as_json(described | {"summary": as_records(table)})
    print(text, end="")


def _print_drawn_seed(arguments: Namespace, seed: int) -> None:
    if arguments.seed is None:
        print_notes([f"To repeat this run, add --seed {seed}."])


def _described(result: Fit) -> dict[str, object]:
    diagnostics = result.diagnostics
    figures = {name: getattr(diagnostics, name) for name in _FIGURES}
    return {
        "formula": result.design.formula.text,
        "family": result.design.family.name,
        "link": result.design.family.link.name,
        "rows": len(result.design.response),
        "seed": result.seed,
        "priors": result.priors,
        "notes": result.program.findings.notes,
        "diagnostics": {
            "ok": diagnostics.ok,
            **{name: value if math.isfinite(value) else None for name, value in figures.items()},
            "messages": [*diagnostics.messages, *diagnostics.reruns],
        },
    }
