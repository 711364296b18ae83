"""A response drawn from a formula, a design and values of the parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import Family, build_model

from ...data.design.design import Design
from ...data.design.order import category_scores
from ...fitting.problem.problem import outline_of
from ...maths.families.lookup import law_of
from ...maths.families.truncated import within_bounds
from ..arguments import by_label
from ..prediction.predicted import offsets_at, predicted
from ..prediction.responses import refuse_impossible
from .given_values import GivenValues
from .response_columns import ResponseColumns

_STREAM = 1_000_039  # It lets a simulation and its fit be given the same seed.


def simulate_response(
    formula: str,
    data: object,
    parameters: "Mapping[str, float] | pd.Series[Any]",
    seed: int | None,
    family: Family,
    options: Mapping[str, Any],
    build_design: Callable[..., Design],
) -> pd.DataFrame:
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise OptionError(f"seed must be a whole number from 0 up, not {seed!r}.")
    rng = np.random.default_rng(None if seed is None else [seed, _STREAM])
    columns = ResponseColumns(formula, data, family)
    text, table = columns.stand_in()
    aligned = {name: by_label(name, value, table.index) for name, value in options.items()}
    design = build_design(text, table, **aligned)
    if design.frequencies is not None:
        raise OptionError(
            f"In this {family.name} model a weight counts cases, and each case needs its own "
            "response. Give each case a row, by repeating the rows, and leave out weights."
        )
    # Problem.of would judge the response, which so far is only a stand-in.
    model = build_model(replace(outline_of(design), smallest_response=None), None, False)
    given = GivenValues(model, parameters)

    terms = []
    for term, block in zip(model.terms, design.random, strict=True):
        effects = rng.standard_normal((1, len(block.levels), term.width)) @ given.factor(term).T
        terms.append((term, block.Z.to_numpy(dtype=float), effects, block.index))
    X, beta = design.X.to_numpy(dtype=float), given.of(model.coefficients)[None]
    found = predicted(model, X, beta, terms, offsets_at(model, design), given.auxiliary)
    eta = found.eta
    refuse_impossible(design.family, eta, design.rows)
    categories = given.categories or design.categories
    scores = category_scores(categories).tolist() if categories else None
    weights, trials = (1.0 if x is None else x for x in (design.weights, design.trials))
    law = law_of(design.family, found.values, weights, trials, scores, design.terms.se)
    (drawn,) = within_bounds(law, design.terms).draw(rng, eta)
    return columns.filled(design, drawn, categories)
