"""The check that a saved fit's arrays belong together.

numpy would stretch or regroup many a wrong array without complaint, and give wrong numbers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .archive import Document

_Expected = Iterator[tuple[str, Any, tuple[int, ...]]]


def check_shapes(document: Document) -> None:
    design = document["design"]
    for name, values, shape in (*_of_design(design), *_of_draws(document)):
        if values is not None and np.shape(values) != shape:
            raise ValueError(f"{name} has the shape {np.shape(values)}, not {shape}")
    for term in design["random"]:
        if not 0 <= term["index"].min() <= term["index"].max() < len(term["levels"]):
            raise ValueError("a row belongs to a level that its term does not have")


def _of_design(design: Document) -> _Expected:
    n_rows, kept = len(design["response"]), design["kept_rows"]
    for name in ("response", "trials", "weights", "offset"):
        yield name, design[name], (n_rows,)
    for name, values in design["terms"].items():
        yield name, values, (n_rows,)
    yield "kept_rows", np.empty(design["n_given_rows"], bool) if kept is None else kept, (n_rows,)
    yield "X", design["X"], (n_rows, design["X"].shape[1])
    for term in design["random"]:
        yield "index", term["index"], (n_rows,)
        yield "Z", term["Z"], (n_rows, term["Z"].shape[1])
    for column in (*design["data"], *design["row_labels"]):
        for part in ("values", "codes", "missing"):
            yield f"the column {column['name']}", column.get(part), (n_rows,)


def _of_draws(document: Document) -> _Expected:
    draws, settings = document["draws"], document["settings"]
    n_parameters, by_chain = len(draws["names"]), (settings["chains"], settings["draws"])
    n_draws = by_chain[0] * by_chain[1]
    yield "parameters", draws["parameters"], (n_parameters, *by_chain)
    for name in ("ess_bulk", "ess_tail", "rhat"):
        yield name, draws["convergence"][name], (n_parameters,)
    for name, values in (document["diagnostics"].get("sample_stats") or {}).items():
        yield name, values, by_chain
    for term, drawn in zip(document["design"]["random"], draws["terms"], strict=True):
        width = term["Z"].shape[1]
        yield "basis", drawn["basis"], (width, width)
        yield "factor", drawn["factor"], (n_draws, width, width)
        yield "effects", drawn["effects"], (n_draws, len(term["levels"]), width)
