"""An outline and the user's priors to a Model: names each parameter and gives it its prior."""

from collections.abc import Mapping

from lmer2stan.grammar import FormulaError, PriorError, suggest

from ..priors import Lkj
from .defaults import Defaults
from .group_effects import build_terms
from .ir import Likelihood, Model, Parameter, Predictor
from .keys import StatedPriors
from .outline import Outline

_RESERVED = ("sigma", "shape", "nu", "sd", "cor", "fixed")


def build_model(outline: Outline, priors: Mapping[str, str] | None, prior_only: bool) -> Model:
    _refuse_unknown_parameters(outline)
    _refuse_unbuilt_submodels(outline)
    _refuse_unbuilt_response_terms(outline)
    stated, defaults, family = StatedPriors(priors), Defaults(outline), outline.family
    coefficients = _coefficients(outline, stated, defaults)
    terms = build_terms(outline, stated, defaults)
    likelihood = Likelihood(
        response=defaults.response,
        family=family,
        terms=outline.response_terms,
        predictors=(
            Predictor("mu", family.link, coefficients, 0, outline.has_offset, defaults.unit),
        ),
        scalars=tuple(
            stated.parameter(own.name, own.default(defaults.response), within=own.range)
            for own in family.auxiliary
            if not own.is_optional
        ),
        thresholds=tuple(
            stated.parameter(name, defaults.threshold(position), "thresholds")
            for position, name in enumerate(_threshold_names(outline))
        ),
    )
    stated.refuse_unmatched(has_data=outline.columns is not None)
    model = Model(outline, likelihood, terms, prior_only)
    _refuse_unusable(model)
    return model


def _refuse_unknown_parameters(outline: Outline) -> None:
    formula, family = outline.formula, outline.family
    known = [own.name for own in family.auxiliary]
    for name in (*(part.parameter for part in formula.submodels), *dict(formula.constants)):
        if name not in known:
            raise FormulaError(
                f"The {family.name} family has no parameter {name!r}.{suggest(name, known)} "
                f"Besides the mean it has {', '.join(known) or 'none'}."
            )


def _refuse_unbuilt_submodels(outline: Outline) -> None:
    if outline.formula.submodels or outline.formula.constants:
        raise FormulaError("Formulas and constants for a family's parameters are not built yet.")


def _refuse_unbuilt_response_terms(outline: Outline) -> None:
    additions = outline.formula.additions
    if len(additions.variables) > (additions.trials is not None):
        raise FormulaError("Of the response terms, only trials() is built yet.")


def _coefficients(
    outline: Outline, stated: StatedPriors, defaults: Defaults
) -> tuple[Parameter, ...]:
    if outline.columns is None:
        return _coefficient_classes(outline, stated, defaults)
    reserved = (*_RESERVED, *(own.name for own in outline.family.auxiliary))
    reserved += ("thresholds",) if outline.family.has_thresholds else ()
    names = [f"`{name}`" if name in reserved else name for name in outline.columns]
    # A column that is called slopes keeps that key for itself.
    slopes = ("fixed",) if "slopes" in names else ("slopes", "fixed")
    return tuple(
        stated.parameter(
            name, defaults.coefficient, *(["fixed"] if name == "(Intercept)" else slopes)
        )
        for name in names
    )


def _coefficient_classes(
    outline: Outline, stated: StatedPriors, defaults: Defaults
) -> tuple[Parameter, ...]:
    """Without data one parameter stands for all, or one for the intercept and one for the rest."""
    fixed = outline.formula.fixed
    has_intercept = fixed.intercept and not outline.family.has_thresholds
    if not (fixed.terms and stated.find("slopes")):
        return (
            (stated.parameter("fixed", defaults.coefficient),)
            if fixed.terms or has_intercept
            else ()
        )
    names = ["fixed", "slopes"] if has_intercept else ["slopes"]
    classes = tuple(stated.parameter(name, defaults.coefficient, "fixed") for name in names)
    if len({parameter.bounds for parameter in classes}) > 1:
        raise PriorError("The intercept and the slopes can have different ranges only with data.")
    return classes


def _threshold_names(outline: Outline) -> tuple[str, ...]:
    if outline.categories is None:
        return ("thresholds",) if outline.family.has_thresholds else ()
    return tuple(map("|".join, zip(outline.categories, outline.categories[1:], strict=False)))


def _refuse_unusable(model: Model) -> None:
    correlations = {cor.name for term in model.terms for cor in term.cors}
    levelling = {own.name for own in model.family.auxiliary if own.levels_off}
    for parameter in model.parameters:
        name, prior, (lower, upper) = parameter.name, parameter.prior, parameter.bounds
        if isinstance(prior, Lkj) and name not in correlations:
            raise PriorError(f"lkj is a prior for correlations, which {name!r} is not.")
        if lower is not None and upper is not None and lower >= upper:
            raise PriorError(f"{prior} allows none of the values that {name!r} can take.")
        if parameter.bounds != (None, None) and parameter in model.thresholds:
            raise PriorError(f"Thresholds take only priors on the whole real line, not {prior}.")
        if parameter.is_flat and model.prior_only and name not in correlations:
            raise PriorError(f"A flat prior cannot be drawn from. Give {name!r} a proper one.")
        if parameter.is_flat and name in levelling:
            raise PriorError(
                f"The likelihood levels off as {name!r} grows, so under a flat prior the "
                "posterior is improper. Give it a proper prior, or leave the default."
            )
