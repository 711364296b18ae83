"""What a marginal mean is a mean of: its scale and units, and for which groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lmer2stan.grammar import OptionError, names_in
from lmer2stan.transpiler import IDENTITY, Support

from ...data.design.design import Design
from ...data.design.table import Table
from ...maths.families.law import ResponseLaw
from ...maths.families.links import link_functions
from ...maths.families.lookup import law_of
from ...maths.families.truncated import Truncated
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices
from ..arguments import check_choice
from ..prediction.left_side import Growth, Inverse, evaluator_on, invert
from ..prediction.responses import mean_over_groups, normal_average, truncated_mean_over_groups

_UNCHANGED = Inverse(())
_GROUPS = {"typical": "typical group", "average": "averaged over groups"}


@dataclass(frozen=True)
class Estimand:
    """A mean is `finish` of the average of `of_cells` over its cells."""

    label: str
    remarks: tuple[str, ...]  # The first names the scale.
    # It takes the cells' linear predictor and its variance between groups, both (draws, cells).
    of_cells: Callable[[Floats, Floats], Floats] = lambda eta, _: eta
    finish: Callable[[Floats], Floats] = _UNCHANGED
    is_over_groups: bool = False


def find_estimand(fit: Fitted, scale: str, groups: str, statistic: str | None) -> Estimand:
    check_choice("scale", scale, ("response", "link"))
    check_choice("groups", groups, tuple(_GROUPS))
    if statistic is not None:
        check_choice("statistic", statistic, ("mean", "median"))
    design = fit.design
    if not design.family.support.has_mean:
        raise OptionError(
            'Unordered categories have no mean. predict(kind="category") gives their probabilities.'
        )
    law = law_of(design.family, fit.posterior.auxiliary, scores=design.category_scores)
    if scale == "response":
        found = _of_response(fit, law, statistic)
    elif statistic == "median":
        raise OptionError('A median is on the response\'s scale. Leave out scale="link".')
    else:
        link, left = law.scale, design.formula.response_name
        label = f"mean of {left}" if link is IDENTITY else f"linear predictor ({link})"
        found = Estimand(label, ("On the link scale",))
    if not design.random:
        return found
    label = f"{found.label}, {_GROUPS[groups]}"
    return replace(found, label=label, is_over_groups=groups == "average")


def _of_response(fit: Fitted, law: ResponseLaw, statistic: str | None) -> Estimand:
    design, family = fit.design, fit.design.family
    is_truncated = design.terms.is_truncated
    has_median = family.is_symmetric and family.link is IDENTITY and not is_truncated
    name, inverse = _users_units(design, has_median)
    is_linear = inverse.growth is Growth.LINEAR
    is_normal = fit.posterior.model.likelihood.is_linear_normal and not family.logs_response
    has_mean = is_linear or (inverse.growth is Growth.SMOOTH and is_normal)
    if statistic == "mean" and not has_mean:
        raise OptionError(
            f"A {family.name} model of {design.formula.response_name} gives no mean of {name}, "
            'which need not be finite. Use statistic="median".'
        )
    if statistic == "median" or not has_mean:
        if not has_median:
            raise OptionError(
                f"There is no median for the {'truncated ' if is_truncated else ''}{family.name} "
                f"family with the {family.link} link. "
                'Use statistic="mean".'
            )
        remark = "Computed on the link scale and carried back to the response scale"
        mean = link_functions(law.scale).mean
        return Estimand(f"median of {name}", (remark,), finish=lambda eta: inverse(mean(eta)))

    weight, remarks = 1.0, ["On the response scale"]
    uses_variance = family.logs_response or is_truncated or not is_linear
    if design.weights is not None and family.weights_are_precisions and uses_variance:
        weight = float(design.weights.mean())
        remarks.append(f"for an observation of weight {weight:.6g}")
    law = law_of(family, law.values, weight, scores=law.scores)
    truncated = _truncated(design, law) if is_truncated else None
    remarks += ["within the bounds of trunc()"] if is_truncated else []

    def of_cells(eta: Floats, variance: Floats) -> Floats:
        if truncated:
            return inverse(truncated_mean_over_groups(truncated, eta, variance))
        if is_linear:
            return inverse(mean_over_groups(law, eta, variance))
        sd = np.sqrt(variance + law.variance(0))
        return normal_average(inverse, eta, sd, step=0.4, reach=16)

    words = {Support.SUCCESSES: "probability", Support.ORDINAL: "mean score"}
    return Estimand(f"{words.get(family.support, 'mean')} of {name}", tuple(remarks), of_cells)


def _truncated(design: Design, law: ResponseLaw) -> Truncated:
    terms = design.terms
    by_row = [terms.lower, terms.upper, terms.se, design.trials]
    if any(values is not None and (values != values[0]).any() for values in by_row):
        raise OptionError(
            "A truncated mean depends on the bounds, and on any trials or standard errors, and "
            'here these differ between the rows. Give them to predict(), or use scale="link".'
        )
    first, trials = terms.take(slice(1)), 1.0 if design.trials is None else design.trials[:1]
    assert first.lower is not None and first.upper is not None
    law = law_of(law.family, law.values, trials=trials, se=first.se)
    return Truncated(law, first.lower, first.upper)


def _users_units(design: Design, has_median: bool) -> tuple[str, Inverse]:
    """Returns the response's column and the inverse that leads to it, or else the left side."""
    left = design.formula.response
    columns = [name for name in names_in(left.expression) if name in design.coding.columns]
    if len(columns) == 1 and design.family.support not in (Support.SUCCESSES, Support.ORDINAL):
        first: Indices = np.zeros(1, dtype=np.intp)
        inverse = invert(left.expression, columns[0], evaluator_on(Table(design.frame), first))
        if inverse and inverse.steps and (has_median or inverse.growth is Growth.LINEAR):
            # An even power has two inverses, and the data say whether this one is theirs.
            original = design.frame[columns[0]].to_numpy(dtype=float)
            back = inverse(design.response)
            if np.allclose(back, original, rtol=1e-6, atol=1e-6 * np.abs(original).mean()):
                return columns[0], inverse
    return "success" if design.formula.has_failures else left.plain_name, _UNCHANGED
