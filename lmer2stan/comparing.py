"""compare: the posterior beside the estimates of lme4, or of glmmTMB."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Unpack

from .api import FitOptions, design, make_job, split_options
from .files import check_writable
from .grammar import OptionError

if TYPE_CHECKING:
    from .runtime import Comparison, Fit


def compare(
    formula: str | Fit,
    data: object = None,
    *,
    reference: str | os.PathLike[str] | None = None,
    save_reference: str | os.PathLike[str] | None = None,
    max_distance: float = 0.5,
    interval: float = 0.99,
    max_bias: float = 0.5,
    **options: Unpack[FitOptions],
) -> Comparison:
    """Check a posterior against lme4: give a formula, data and any options of `fit`, or a Fit.

    lme4's estimates come from the Rscript on the PATH, or from the file `reference` that
    `save_reference` wrote. The result is `.ok` if each coefficient lies within `max_distance`
    posterior sds and each other estimate in the central `interval`, or differs in an expected way.
    `max_bias` is the share of an estimate that may be put down to Laplace's approximation where
    lme4 has no quadrature. Where lme4 lacks the model, glmmTMB takes its place.
    """
    from . import runtime

    thresholds = runtime.Thresholds(max_distance, interval, max_bias)
    model, sampler = split_options(options)
    check_writable(save_reference, data=data)
    if isinstance(formula, runtime.Fit):
        if data is not None or options:
            raise OptionError("A Fit has its data and options already. Give it alone.")
        job = formula.job
    elif data is None:
        raise OptionError("compare needs a formula with its data, or a Fit.")
    else:
        data = runtime.read_if_path(data)
        job = make_job(design(formula, data, **model), model)

    # All that can be refused is refused before the sampling.
    runtime.refuse_incomparable(job.problem.design)
    if job.problem.model.prior_only:
        raise OptionError("With prior_only the data are not used, so lme4 has nothing to match.")
    saved = None if reference is None else runtime.load_reference(reference, job.problem)
    if saved is None:
        runtime.find_rscript()

    if isinstance(formula, runtime.Fit):
        fit = formula
    else:
        settings = runtime.Settings.of(**sampler)
        with runtime.open_session(settings.engine) as session:
            fit = runtime.fit_job(job, settings, session)
    found = saved or runtime.live_reference(fit, data)
    if save_reference is not None:
        try:
            found.save(save_reference)
        except OptionError as error:  # Raising it would lose the fit and the comparison.
            advice = "The comparison is complete. Call its save_reference(path) to try again."
            warnings.warn(f"{error}\n{advice}", stacklevel=2)
    return runtime.Comparison.of(fit, found, thresholds)
