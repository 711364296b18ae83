"""Says what a coefficient means where its term lies inside an interaction."""

import numpy as np

from ...data.design.coding import FactorCoding, MatrixCoding, Part
from ...data.design.contrasts import contrast_matrix
from ...data.design.matrices import term_width


def simple_effect(fixed: MatrixCoding, position: int) -> tuple[str, ...]:
    """Says in a sentence where this column's effect holds, unless it holds everywhere."""
    owners = fixed.without_omitted(
        fed for fed in fixed.fed_terms for _ in range(term_width(fed[1]))
    )
    predictor, tested = owners[position]
    own = {part.variable for part in tested}
    beside = (term for name, term in dict.fromkeys(owners) if name == predictor)
    wider = [term for term in beside if own < {part.variable for part in term}]
    if not own or not wider:
        return ()
    labels = ", ".join(":".join(part.variable for part in term) for term in wider)
    places = dict.fromkeys(_place(p) for term in wider for p in term if p.variable not in own)
    return (f"With {labels} in the model, this tests only the effect {' and '.join(places)}.",)


def _place(part: Part) -> str:
    """Says where this variable adds nothing to the effect."""
    if isinstance(part.coding, FactorCoding) and not part.every_level:
        contrasts = contrast_matrix(part.coding)
        for level, row in zip(part.coding.levels, contrasts, strict=True):
            if not row.any():
                return f"where {part.variable} is {level!r}"
        if np.allclose(contrasts.mean(axis=0) / np.abs(contrasts).max(axis=0), 0):
            return f"averaged equally over the levels of {part.variable}"
    elif term_width([part]) == 1:
        return f"where {part.variable} is 0"
    return f"where the model's columns for {part.variable} are all 0"
