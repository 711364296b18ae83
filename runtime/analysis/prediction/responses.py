"""From the linear predictor, as (draws, rows), to means and variances of the response."""

from collections.abc import Callable

import numpy as np

from lmer2stan.grammar import DataError, OptionError
from lmer2stan.transpiler import IDENTITY, Family, Support

from ...data.design.design import Design
from ...data.design.labels import row_name
from ...maths.families.law import ResponseLaw
from ...maths.families.lookup import predictor_range
from ...maths.families.truncated import Truncated
from ...support.arrays import Floats, Indices

_FINEST_STEP = 0.005


def cases_by_row(design: Design) -> Floats:
    """Counts the observations that each row stands for: its trials, times its frequency."""
    trials = np.ones(len(design.response)) if design.trials is None else design.trials
    # Trials that depend on each other are one observation together.
    trials = trials if design.family.splits_into_trials else np.minimum(trials, 1)
    return trials if design.frequencies is None else trials * design.frequencies


def observed_response(design: Design) -> Floats:
    """Returns the response on the scale of the model's predictions."""
    if design.category_scores is None:
        return design.response.copy()
    return np.array(design.category_scores)[design.response.astype(np.intp)]


def _count_impossible(family: Family, eta: Floats) -> Indices:
    """Counts, for each row, the draws in which the link gives no valid mean."""
    low, high = predictor_range(family)
    if np.isinf([low, high]).all():
        return np.zeros(eta.shape[1], dtype=np.intp)
    too_low = eta <= low if family.support is Support.POSITIVE else eta < low
    return np.asarray((too_low | (eta > high)).sum(axis=0))


def refuse_impossible(family: Family, eta: Floats, positions: Indices) -> None:
    if (counts := _count_impossible(family, eta)).any():
        first = counts.nonzero()[0][0]
        share = f" in {counts[first]:,} of {len(eta):,} draws" if len(eta) > 1 else ""
        raise DataError(
            f"In {row_name(positions[first])} the {family.link} link gives a mean that the "
            f"{family.name} family cannot have{share}. The family's default link never does."
        )


def mean_over_groups(law: ResponseLaw, eta: Floats, variance: Floats) -> Floats:
    """Returns the mean where the predictor varies normally around eta, with this variance."""
    family, scale = law.family, law.scale
    if scale.power < 0 and variance.any():
        raise OptionError(
            f"Under the {scale} link the average over groups is not finite. "
            'Use groups="typical", or fit with the log link.'
        )
    has_formula = law.mean_follows_link and (scale.kind == "log" or scale is IDENTITY)
    eta = eta + variance / 2 if has_formula and scale.kind == "log" else eta
    if _count_impossible(family, eta).any():
        raise OptionError(
            f"At these values of the predictors the {family.link} link gives a mean that the "
            f'{family.name} family cannot have. Choose others with at=, or use scale="link".'
        )
    if has_formula or not variance.any():
        return law.mean(eta)
    sd = np.sqrt(variance)
    step = np.clip(0.6 / sd.max(), _FINEST_STEP, 0.6) if scale.has_unit_scale else 0.6
    # Under the log link, most of the mean comes from groups that lie sd further out.
    reach = 7 + (float(sd.max()) if scale.kind == "log" else 0)
    return normal_average(law.mean, eta, sd, step, reach)


def truncated_mean_over_groups(truncated: Truncated, eta: Floats, variance: Floats) -> Floats:
    """The bounds apply within each group, so no closed form serves."""
    mean_over_groups(truncated.law, eta, variance)  # It refuses what the link cannot give.
    if not variance.any():
        return truncated.mean(eta)
    if truncated.law.scale.kind == "power" and np.isfinite(
        predictor_range(truncated.law.family)[0]
    ):
        raise OptionError(
            f"Under the {truncated.law.scale} link some groups have no truncated mean. "
            'Use groups="typical", or fit with the default link.'
        )
    return normal_average(truncated.mean, eta, np.sqrt(variance), step=0.15, reach=8)


def normal_average(
    function: Callable[[Floats], Floats], centre: Floats, sd: Floats, step: float, reach: float
) -> Floats:
    """It uses the trapezoid rule, whose error on smooth functions falls exponentially."""
    nodes = step * np.arange(-(reach // step), reach // step + 1)
    densities, total = np.exp(-(nodes**2) / 2), np.zeros_like(centre)
    for node, weight in zip(nodes, densities / densities.sum(), strict=True):
        total += weight * function(centre + node * sd)
    return total
