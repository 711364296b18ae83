"""What a marginal mean is a mean of: its scale and units, and for which groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lmer2stan.grammar import OptionError, names_in
from lmer2stan.transpiler import IDENTITY, Model, Support

from ...data.design.design import Design
from ...data.design.labels import label_of
from ...data.design.table import Table
from ...maths.families.law import ResponseLaw
from ...maths.families.links import link_functions
from ...maths.families.lookup import law_of
from ...maths.families.truncated import Truncated
from ...posterior.fitted import Fitted
from ...support.arrays import Floats, Indices
from ..arguments import check_choice
from ..prediction.left_side import Growth, Inverse, evaluator_on, invert
from ..prediction.predicted import Predicted, link_of
from ..prediction.responses import mean_over_groups, normal_average, truncated_mean_over_groups
from .over_groups import OverOne

_UNCHANGED = Inverse(())
_GROUPS = {"typical": "typical group", "average": "averaged over groups"}


@dataclass(frozen=True)
class Estimand:
    """A mean is `finish` of the average of `of_cells` over its cells."""

    label: str
    remarks: tuple[str, ...]  # The first names the scale.
    of_cells: OverOne = lambda at, _: at.eta
    finish: Callable[[Floats], Floats] = _UNCHANGED
    is_over_groups: bool = False
    predictor: int = 0  # `of_cells` takes the variance between groups of the one at this position.
    only: str | None = None  # If it depends on just one of the family's parameters, this is it.


def find_estimand(
    fit: Fitted,
    scale: str,
    groups: str,
    statistic: str | None,
    parameter: str | None,
    category: object,
) -> Estimand:
    check_choice("scale", scale, ("response", "link"))
    check_choice("groups", groups, tuple(_GROUPS))
    if statistic is not None:
        check_choice("statistic", statistic, ("mean", "median"))
    design = fit.design
    law = law_of(design.family, fit.posterior.auxiliary, scores=design.category_scores)
    mean_name = fit.posterior.model.predictors[0].name
    if category is not None:
        if (scale, statistic, parameter) != ("response", None, None):
            raise OptionError(
                "category gives a probability. Leave out scale, statistic and parameter."
            )
        found = _of_category(design, label_of(category))
    elif parameter is not None:
        if statistic is not None:
            raise OptionError("statistic belongs to the response. Leave it out with a parameter.")
        found = _of_parameter(fit.posterior.model, parameter, scale == "link")
    elif not design.family.support.has_mean:
        raise OptionError(
            "Unordered categories have no mean. Ask for one's probability with category=, or for "
            "its log odds with parameter=."
        )
    elif scale == "response":
        found = _of_response(fit, law, statistic, groups == "average")
    elif statistic == "median":
        raise OptionError('A median is on the response\'s scale. Leave out scale="link".')
    else:
        link, left = law.scale, design.formula.response_name
        label = f"mean of {left}" if link is IDENTITY else f"linear predictor ({link})"
        found = Estimand(label, ("On the link scale",), only=mean_name)
    if not design.random:
        return found
    label = f"{found.label}, {_GROUPS[groups]}"
    return replace(found, label=label, is_over_groups=groups == "average")


def _of_category(design: Design, label: str) -> Estimand:
    categories = design.categories or ()
    check_choice("category", label, categories)

    def of_cells(at: Predicted, variance: Floats) -> Floats:
        law, sd = law_of(design.family, at.values), np.sqrt(variance)

        def chance(eta: Floats) -> Floats:
            return law.probabilities(eta)[..., categories.index(label)]

        if not variance.any():
            return chance(at.eta)
        return normal_average(chance, at.eta, sd, 0.6 / max(float(sd.max()), 1), reach=6)

    name = f"probability that {design.formula.response.plain_name} is {label}"
    return Estimand(name, ("On the response scale",), of_cells)


def _of_parameter(model: Model, name: str, on_link: bool) -> Estimand:
    link, names = link_of(model, name), [predictor.name for predictor in model.predictors]

    def of_cells(at: Predicted, variance: Floats) -> Floats:
        if on_link or name not in names or link is IDENTITY or not variance.any():
            return at.parameter(name, on_link)
        if link.power < 0:
            raise OptionError(f"Under the {link} link the average over groups is not finite.")
        eta, sd = at.parameter(name, True), np.sqrt(variance)
        widest = max(float(sd.max()), 1) if link.has_unit_scale else 1
        reach = 7 + (widest if link.kind == "log" else 0)
        return normal_average(link_functions(link).mean, eta, sd, 0.6 / widest, reach)

    label = f"{link} of {name}" if on_link and link is not IDENTITY else name
    remark = "On the link scale" if on_link else f"On the scale of {name}"
    position = names.index(name) if name in names else 0
    return Estimand(label, (remark,), of_cells, predictor=position, only=name)


def _of_response(
    fit: Fitted, law: ResponseLaw, statistic: str | None, is_over_groups: bool
) -> Estimand:
    design, family = fit.design, fit.design.family
    is_truncated = design.terms.is_truncated
    has_median = family.is_symmetric and family.link is IDENTITY and not is_truncated
    name, inverse = _users_units(design, has_median)
    is_linear = inverse.growth is Growth.LINEAR
    is_normal = family.is_normal and not (family.logs_response or is_truncated)
    is_normal = is_normal and design.terms.se is None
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
        model = fit.posterior.model
        mean_name = model.predictors[0].name
        if is_over_groups and any(t.cors and {mean_name} < set(t.feeds) for t in model.terms):
            raise OptionError(
                "The groups' effects on the mean are correlated with their other effects, which "
                'moves the median over all groups. Use groups="typical".'
            )
        remark = "Computed on the link scale and carried back to the response scale"
        mean = link_functions(law.scale).mean
        return Estimand(
            f"median of {name}", (remark,), finish=lambda eta: inverse(mean(eta)), only=mean_name
        )

    weight, remarks = 1.0, ["On the response scale"]
    uses_variance = family.logs_response or is_truncated or not is_linear
    if design.weights is not None and family.weights_are_precisions and uses_variance:
        weight = float(design.weights.mean())
        remarks.append(f"for an observation of weight {weight:.6g}")
    remarks += ["within the bounds of trunc()"] if is_truncated else []

    def of_cells(at: Predicted, variance: Floats) -> Floats:
        eta, law = at.eta, law_of(family, at.values, weight, scores=design.category_scores)
        if is_truncated:
            return inverse(truncated_mean_over_groups(_truncated(design, law), eta, variance))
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
