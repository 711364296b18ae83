"""A document in an earlier format, brought up to today's."""

import re

from lmer2stan.transpiler import read_formula

from ...data.design.order import category_scores
from .archive import Document


def migrate(document: Document) -> Document:
    return _from_format_1(document) if document["version"] == 1 else document


def _from_format_1(old: Document) -> Document:
    """Format 1 has the tuning only as the user's settings, or in the notice of the last rerun.

    What it lacks altogether, such as the sampler's statistics, stays unknown.
    """
    settings, checks = old["settings"], old["diagnostics"]
    tuning = {name: settings[name] for name in ("warmup", "adapt_delta", "max_treedepth")}
    for notice in checks["reruns"]:
        if found := re.search(r"adapt_delta = ([\d.]+)(?:, keeping one draw in (\d+))?", notice):
            tuning |= {"adapt_delta": float(found[1]), "thin": int(found[2] or 1)}
    add_scores_and_times(old["design"])
    old["design"] |= {"other_offsets": {}, "terms": {}}
    return old | {"version": 2, "diagnostics": checks | tuning}


def add_scores_and_times(design: Document) -> None:
    """Format 1 has neither, because it counted only the levels that had rows."""
    categories = design["categories"]
    design.setdefault("category_scores", categories and category_scores(categories).tolist())
    terms = read_formula(design["formula"], design["dot"]).random
    for block, coding in zip(design["random"], design["coding"]["random"], strict=True):
        if terms[coding["position"]].structure == "ar1":
            coding.setdefault("times", list(range(block["Z"].shape[1])))
