"""Several formulas, one formula for each subset of the data, or both."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Unpack

from .api import FitOptions, design, split_options
from .grammar import OptionError

if TYPE_CHECKING:
    import pandas as pd


def fit_many(
    formulas: str | Iterable[str],
    data: object,
    *,
    by: str | Iterable[str] | None = None,
    executor: object = None,
    output: str | os.PathLike[str] | None = None,
    prob: float = 0.95,
    details: bool = False,
    **options: Unpack[FitOptions],
) -> pd.DataFrame:
    """Fit each formula to each subset that the columns `by` make, and return one long table.

    Its columns are formula, those of `by`, parameter, those of `Fit.summary(prob)`, ok (whether
    the sampling passed its checks) and error (why there is no fit). `details=True` adds rows,
    divergences, seed and notes. The other options are those of `fit`.

    The fits run on `cores` local processes, or on `executor`: a concurrent.futures.Executor or a
    Dask Client. `output` is a folder that keeps each result as it arrives, so that a rerun does
    only what is missing.
    """
    from . import __version__
    from .runtime import Batch, read_if_path, run_batch

    model, sampler = split_options(options)
    batch = Batch(
        formulas=_distinct_texts("formulas", formulas),
        by=_distinct_texts("by", () if by is None else by),
        designer=design,
        model=model,
        sampler=sampler,
        prob=prob,
        details=bool(details),
        version=__version__,
    )
    if not batch.formulas:
        raise OptionError("There are no formulas to fit.")
    return run_batch(batch, read_if_path(data), executor, output)


def _distinct_texts(option: str, given: str | Iterable[str]) -> list[str]:
    if isinstance(given, Mapping) or (option == "by" and hasattr(given, "iloc")):
        kind = type(given).__name__
        raise OptionError(f"{option} takes a string or a list of strings, not a {kind}.")
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for text in texts:
        if not isinstance(text, str):
            raise OptionError(f"{option} takes a string or a list of strings, not {text!r}.")
    for text, count in Counter(texts).items():
        if count > 1:
            raise OptionError(f"{option} holds {text!r} more than once.")
    return [str(text) for text in texts]
