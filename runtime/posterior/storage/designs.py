"""A Design as a document.

The matrices are stored, not rebuilt: scale() and poly() saw rows that were dropped, weights may
have been an array, and a later version must find the numbers that were fitted.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from lmer2stan.transpiler import find_family, read_formula

from ...data.design import coding
from ...data.design.blocks import RandomBlock
from ...data.design.design import Design
from ...data.design.matrices import as_frame, column_feeds
from ...data.design.rows import Rows
from ...maths.families.row_terms import RowTerms
from .archive import Document
from .frames import pack_frame, pack_index, unpack_frame, unpack_index

# These tags, and the classes' field names, are part of the format.
_CODINGS: dict[str, Any] = {
    "coding": coding.Coding,
    "constants": coding.Constants,
    "levels": coding.Levels,
    "scaling": coding.Scaling,
    "polynomials": coding.Polynomials,
    "knots": coding.Knots,
    "contrast": coding.CustomContrast,
    "factor": coding.FactorCoding,
    "numeric": coding.NumericCoding,
    "part": coding.Part,
    "matrix": coding.MatrixCoding,
    "block": coding.BlockCoding,
    "option": coding.RowOption,
}
_TAGS = {kind: tag for tag, kind in _CODINGS.items()}
_BY_ROW = ("response", "trials", "weights", "offset")


def pack_design(design: Design) -> Document:
    formula = design.formula
    return {
        "formula": formula.text,
        "dot": [variable.column for variable in formula.predictors if variable.column],
        "family": design.family.name,
        "link": design.family.link.name,
        **{name: getattr(design, name) for name in _BY_ROW},
        "terms": design.terms.arrays,
        "other_offsets": dict(design.other_offsets),
        "categories": design.categories,
        "category_scores": design.category_scores,
        "X": design.X.to_numpy(dtype=float),
        "random": [
            {"levels": block.levels, "index": block.index, "Z": block.Z.to_numpy(dtype=float)}
            for block in design.random
        ],
        "dropped_columns": design.dropped_columns,
        "n_dropped_rows": design.n_dropped_rows,
        "notes": design.notes,
        "n_given_rows": design.selection.n_given,
        "kept_rows": design.selection.kept,
        "coding": _pack_coding(design.coding),
        "data": pack_frame(design.frame),
        "row_labels": pack_index(design.row_labels),
    }


def unpack_design(stored: Document) -> Design:
    categories = _unpack_coding(stored["categories"])
    family = find_family(stored["family"], stored["link"]).with_categories(categories or ())
    formula = read_formula(stored["formula"], stored["dot"], family.mean_names)
    learned: coding.Coding = _unpack_coding(stored["coding"])
    blocks = [
        RandomBlock(
            formula.random[own.position],
            tuple(block["levels"]),
            block["index"].astype(np.intp, copy=False),
            as_frame(block["Z"], own.matrix),
            column_feeds(own.matrix),
            own.times,
        )
        for block, own in zip(stored["random"], learned.random, strict=True)
    ]
    return Design(
        formula=formula,
        family=family,
        **{name: stored[name] for name in _BY_ROW},
        terms=RowTerms(**stored["terms"]),
        other_offsets=stored["other_offsets"],
        categories=categories,
        category_scores=_unpack_coding(stored["category_scores"]),
        X=as_frame(stored["X"], learned.fixed),
        random=blocks,
        dropped_columns=tuple(stored["dropped_columns"]),
        n_dropped_rows=stored["n_dropped_rows"],
        notes=tuple(stored["notes"]),
        coding=learned,
        selection=Rows(stored["n_given_rows"], stored["kept_rows"]),
        frame=unpack_frame(stored["data"], len(stored["response"])),
        row_labels=unpack_index(stored["row_labels"]),
    )


def _pack_coding(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_pack_coding(item) for item in value]
    if type(value) in _TAGS:
        own = {field.name: _pack_coding(getattr(value, field.name)) for field in fields(value)}
        return {"kind": _TAGS[type(value)], **own}
    if isinstance(value, Mapping):
        return {"kind": "mapping", "items": _pack_coding(tuple(value.items()))}
    return value


def _unpack_coding(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_unpack_coding, value))
    if not isinstance(value, dict):
        return value
    own = {name: _unpack_coding(item) for name, item in value.items()}
    kind = own.pop("kind")
    return dict(own["items"]) if kind == "mapping" else _CODINGS[kind](**own)
