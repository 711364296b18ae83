"""An outline and the user's priors to a Model: names each parameter and gives it its prior."""

from lmer2stan.grammar import FormulaError, OptionError, PriorError, suggest

from ..families import SIGMA, Auxiliary
from ..priors import Address, ConstantPrior, Lkj
from .defaults import Defaults
from .group_effects import build_terms
from .ir import Likelihood, Model, Parameter
from .keys import Given, StatedPriors
from .outline import Outline
from .predictors import build_predictors


def build_model(outline: Outline, priors: Given, prior_only: bool) -> Model:
    if outline.columns is None and (
        outline.formula.submodels or not outline.family.support.has_mean
    ):
        raise OptionError("The program for several predictors depends on the data. Add them.")
    _refuse_unknown_parameters(outline)
    stated, defaults, family = StatedPriors(priors), Defaults(outline), outline.family
    predictors = build_predictors(outline, stated, defaults)
    terms = build_terms(outline, stated, defaults)
    predicted, constants = {p.name for p in predictors}, dict(outline.formula.constants)
    likelihood = Likelihood(
        response=defaults.response,
        family=family,
        terms=outline.response_terms,
        predictors=predictors,
        scalars=tuple(
            _scalar(own, constants.get(own.name), stated, defaults)
            for own in family.auxiliary
            if own.name not in predicted and (own.name in constants or not own.is_optional)
            if not (own is SIGMA and outline.formula.additions.replaces_sigma)
        ),
        thresholds=tuple(
            stated.parameter(
                name,
                defaults.threshold(position),
                ["thresholds", Address("Intercept", coef=str(position + 1)), Address("Intercept")],
            )
            for position, name in enumerate(_threshold_names(outline))
        ),
    )
    stated.refuse_unmatched(has_data=outline.columns is not None)
    given = priors if isinstance(priors, str) else tuple((priors or {}).items())
    model = Model(outline, likelihood, terms, prior_only, given)
    _refuse_unusable(model)
    return model


def _scalar(
    own: Auxiliary, constant: float | None, stated: StatedPriors, defaults: Defaults
) -> Parameter:
    default = own.default(defaults.response)
    lower, upper = own.range
    within = lower, defaults.outline.smallest_response if own.is_below_response else upper
    if constant is None:
        return stated.parameter(own.name, default, [Address(own.name)], within)
    return Parameter(own.name, default, within, ConstantPrior((constant,)), own.name)


def _refuse_unknown_parameters(outline: Outline) -> None:
    formula, family = outline.formula, outline.family
    known = [own.name for own in family.auxiliary]
    for name in (*(part.parameter for part in formula.submodels), *dict(formula.constants)):
        if name not in known:
            raise FormulaError(
                f"The {family.name} family has no parameter {name!r}.{suggest(name, known)} "
                f"Besides the mean it has {', '.join(known) or 'none'}."
            )


def _threshold_names(outline: Outline) -> tuple[str, ...]:
    if not outline.family.has_thresholds:
        return ()
    if outline.categories is None:
        return ("thresholds",)
    return tuple(map("|".join, zip(outline.categories, outline.categories[1:], strict=False)))


def _has_room(parameter: Parameter) -> bool:
    """A constant must lie inside the range, and any other prior must overlap it."""
    lower, upper = parameter.bounds
    if parameter.is_constant:
        return lower == upper and lower not in parameter.range
    return lower is None or upper is None or lower < upper


def _refuse_unusable(model: Model) -> None:
    correlations = {cor.name for term in model.terms for cor in term.cors}
    levelling = {own.name for own in model.family.auxiliary if own.levels_off}
    for parameter in model.parameters:
        name, prior = parameter.name, parameter.prior
        if isinstance(prior, Lkj) and name not in correlations:
            raise PriorError(f"lkj is a prior for correlations, which {name!r} is not.")
        if not _has_room(parameter):
            raise PriorError(f"{prior} allows none of the values that {name!r} can take.")
        if (
            parameter.is_centred
            and parameter.bounds != (None, None)
            and parameter in model.coefficients
        ):
            raise PriorError(
                f"The class Intercept is at the predictors' means, where {name!r} cannot be "
                "bounded or constant. Write 0 + Intercept in the formula, and use class b."
            )
        if parameter.is_flat and len(model.predictors) > 1 and name not in correlations:
            raise PriorError(
                f"With several predictors, a flat prior on {name!r} may leave the posterior "
                "improper. Give it a proper prior, or leave the default."
            )
        if parameter.bounds != (None, None) and parameter in model.thresholds:
            raise PriorError(f"Thresholds take only priors on the whole real line, not {prior}.")
        if parameter.is_flat and model.prior_only and name not in correlations:
            raise PriorError(f"A flat prior cannot be drawn from. Give {name!r} a proper one.")
        is_open = name not in correlations and None in parameter.bounds
        if parameter.is_flat and is_open and not model.family.takes_flat_priors:
            raise PriorError(
                f"In the {model.family.name} family a flat prior on {name!r} can leave the "
                "posterior improper. Give it a proper prior, or leave the default."
            )
        if parameter.is_flat and name in levelling:
            raise PriorError(
                f"The likelihood levels off as {name!r} grows, so under a flat prior the "
                "posterior is improper. Give it a proper prior, or leave the default."
            )
