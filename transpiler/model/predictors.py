"""Names the coefficients of each predictor, and gives them their priors."""

from dataclasses import replace

from lmer2stan.grammar import PriorError

from ..families import IDENTITY
from ..formula import MEAN, prefixed
from ..priors import Address, Prior
from .defaults import Defaults
from .ir import Parameter, Predictor
from .keys import Key, StatedPriors
from .outline import Outline

_RESERVED = ("sigma", "shape", "nu", "sd", "cor", "fixed")
_INTERCEPT = "(Intercept)"


def build_predictors(
    outline: Outline, stated: StatedPriors, defaults: Defaults
) -> tuple[Predictor, ...]:
    family, (mean, *others) = outline.family, outline.formula.fixed_parts
    name = family.mean_name
    if outline.columns is None:
        coefficients = _classes(outline, stated, defaults.coefficient)
    else:
        coefficients = _coefficients(
            outline, name, mean.fixed.is_centred, stated, defaults.coefficient
        )
    link = family.link if family.support.has_mean else IDENTITY  # Log odds need no further link.
    found = [Predictor(name, link, coefficients, 0, outline.has_offset, defaults.unit)]
    for part in others:
        (own,) = (own for own in family.auxiliary if own.name == part.parameter)
        default = defaults.other_coefficient(own)
        coefficients = _coefficients(outline, own.name, part.fixed.is_centred, stated, default)
        first, has_offset = found[-1].columns.stop, own.name in outline.other_offsets
        found.append(Predictor(own.name, own.link, coefficients, first, has_offset, 1))
    return tuple(found)


def _coefficients(
    outline: Outline, predictor: str, is_centred: bool, stated: StatedPriors, default: Prior
) -> tuple[Parameter, ...]:
    family, columns = outline.family, outline.columns or ()
    reserved = [*_RESERVED, *(own.name for own in family.auxiliary)]
    reserved += ["thresholds"] if family.has_thresholds else []
    own = [name for name, feed in zip(columns, outline.feeds, strict=True) if feed == predictor]
    # The plain classes reach the mean alone, which unordered categories have several of.
    owners = dict.fromkeys([predictor, MEAN] if predictor.startswith(MEAN) else [predictor])
    found = []
    for name in own:
        column = name.removeprefix(prefixed(predictor, ""))
        kinds = ["fixed"] if column == _INTERCEPT else ["slopes", "fixed"]
        # A column that has a class's name keeps that key for itself.
        classes = [prefixed(owner, kind) for owner in owners for kind in kinds]
        keys: list[Key] = [key for key in classes if key in reserved or key not in columns]
        if column == _INTERCEPT and is_centred:
            keys.append(Address.of("Intercept", predictor))
        else:
            keys += [Address.of("b", predictor, coef=column), Address.of("b", predictor)]
        found.append(stated.parameter(f"`{name}`" if name in reserved else name, default, keys))
    # With no other columns, centring changes nothing.
    return tuple(found) if len(found) != 1 else (replace(found[0], is_stated_centred=False),)


def _classes(outline: Outline, stated: StatedPriors, default: Prior) -> tuple[Parameter, ...]:
    """Without data one parameter stands for all, or one for the intercept and one for the rest."""
    fixed, found = outline.formula.fixed, []
    if fixed.intercept and not outline.family.has_thresholds:
        address = Address("Intercept" if fixed.is_centred else "b")
        found.append(stated.parameter("fixed", default, [address]))
    if fixed.terms:
        found.append(stated.parameter("slopes", default, ["fixed", Address("b")]))
    if len(found) < 2 or (found[0].prior == found[1].prior and not found[0].is_centred):
        return tuple(replace(one, name="fixed", is_stated_centred=False) for one in found[:1])
    if found[0].bounds != found[1].bounds or not found[1].stated:
        raise PriorError(
            "With these priors on the intercept and the slopes, the program needs data."
        )
    return tuple(found)
