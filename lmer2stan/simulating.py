"""The entry point for simulated responses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from .api import ModelOptions, design, family_of, in_one_formula, refuse_unknown_options
from .grammar import OptionError

if TYPE_CHECKING:
    import pandas as pd


def simulate(
    formula: str,
    data: object,
    parameters: Mapping[str, float] | pd.Series[Any],
    *,
    seed: int | None = None,
    **model: Unpack[ModelOptions],
) -> pd.DataFrame:
    """A copy of the data with new group effects and a new response drawn, ready for `fit`.

    `parameters` gives every parameter a value, under the summary's names. The response's column
    need not exist. The model options are family, link, ziformula, dispformula, weights, offset
    and contrasts.
    """
    from .runtime import read_if_path, simulate_response

    refuse_unknown_options(model, ModelOptions)
    for name in model.keys() & {"priors", "form", "prior_only"}:
        raise OptionError(f"simulate draws from the parameters given, so it has no use for {name}.")
    formula, model = in_one_formula(formula, model)
    data = read_if_path(data)
    return simulate_response(
        formula, data, parameters, seed, family_of(formula, model), model, design
    )
