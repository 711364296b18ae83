"""Restates glmmTMB's `ziformula` and `dispformula` as a formula in bf() and a family of ours."""

import re

from lmer2stan.grammar import (
    Name,
    OptionError,
    Tilde,
    deparse,
    names_in,
    parse_formula,
    parse_model,
)

from ..families import Family, find_family
from ..formula import Formula, read_formula

# glmmTMB names a hurdle after its positive part, which takes the links of the family given here.
_HURDLES = {
    "truncated_poisson": ("poisson", "hurdle_poisson"),
    "truncated_nbinom2": ("nbinom2", "hurdle_negbinomial"),
    "ziGamma": ("Gamma", "hurdle_gamma"),
}
_HURDLE = re.compile(rf"\s*(?:glmmTMB::)?({'|'.join(_HURDLES)})\b")
_INFLATED = {
    "poisson": "zero_inflated_poisson",
    "negative_binomial": "zero_inflated_negbinomial",
    "binomial": "zero_inflated_binomial",
    "beta": "zero_inflated_beta",
}
# In these families glmmTMB's dispersion model is the log of our sigma, shape or phi.
_DISPERSED = (
    *("gaussian", "student", "gamma", "negative_binomial", "nbinom1"),
    *("beta", "beta_binomial", "ordbeta"),
)
_LOGNORMAL = (
    "glmmTMB's lognormal models the mean and sd of y, and ours those of log(y), so it takes no "
    "ziformula or dispformula. For brms's models, write bf(y ~ ..., sigma ~ ...), and use the "
    "hurdle_lognormal family if there are zeros."
)


def restate(
    formula: str, family: str, link: str | None, ziformula: str | None, dispformula: str | None
) -> tuple[str, Family]:
    written = parse_model(formula)
    if not isinstance(written, Tilde):
        raise OptionError(
            "With bf(), put every formula inside it, not in ziformula or dispformula."
        )
    hurdle = None
    if isinstance(family, str) and (named := _HURDLE.match(family)):
        positive, hurdle = _HURDLES[named[1]]
        family = positive + family[named.end() :]
    whole = base = find_family(family, link)
    if base.logs_response and not _parameter(base, ("hu",)):
        raise OptionError(_LOGNORMAL)
    parts = [deparse(written)]
    if zeros := _model_of_zeros(ziformula, written):
        name = hurdle or _INFLATED.get(base.name)
        whole = base if name is None else find_family(name, base.link.name)
        parameter = _parameter(whole, ("zi", "hu"))
        if parameter is None:
            raise _unmatched("ziformula", base, "zero_inflated_ and hurdle_ families take zi or hu")
        parts.append(f"{parameter} ~ {zeros}")
    elif hurdle:
        raise OptionError(
            "A family without zeros needs a ziformula, which makes it a hurdle model. If the data "
            "have no zeros, write y | trunc(lb = 1) for counts, or use the Gamma family."
        )
    if dispersion := _model_of_dispersion(dispformula):
        parameter = _parameter(base, ("sigma", "shape", "phi"))
        if parameter is None or base.name not in _DISPERSED:
            raise _unmatched("dispformula", base, "any parameter of a family takes a formula")
        parts.append(f"{parameter} ~ {dispersion}")
    return (f"bf({', '.join(parts)})" if parts[1:] else formula), whole


def _model_of_zeros(ziformula: str | None, written: Tilde) -> str | None:
    if ziformula is None:
        return None
    right = _one_sided("ziformula", ziformula).right
    if right == Name(".", span=right.span):
        mean = _read(text := deparse(written.right))
        # glmmTMB leaves the offsets out. Repeating the intercept in their place changes nothing.
        for offset in mean.offsets:
            text = text.replace(offset.name, str(int(mean.has_intercept)))
    elif "." in names_in(right):
        raise OptionError("In ziformula a dot stands only alone. Write the terms out.")
    else:
        text = deparse(right)
    own = _read(text)
    if own.has_intercept or own.fixed.terms:
        return text
    if own.predictors:
        raise OptionError("glmmTMB ignores a ziformula without fixed terms. Give it an intercept.")
    return None


def _model_of_dispersion(dispformula: str | None) -> str | None:
    if dispformula is None:
        return None
    right = _one_sided("dispformula", dispformula).right
    if "." in names_in(right):
        raise OptionError("A dot cannot stand in dispformula. Write the terms out.")
    own = _read(deparse(right))
    if not (own.has_intercept or own.fixed.terms):
        raise OptionError(
            "A dispformula without fixed terms, which removes the residual in glmmTMB, is not "
            "available. For known standard errors write y | se(s)."
        )
    return deparse(right) if own.predictors else None


def _one_sided(option: str, text: str) -> Tilde:
    if not (isinstance(text, str) and text.lstrip().startswith("~")):
        raise OptionError(f'{option} is text that starts with ~, such as "~ x", not {text!r}.')
    return parse_formula(f"{option} {text}")


def _read(right: str) -> Formula:
    return read_formula(f"`(response)` ~ {right}")


def _parameter(family: Family, candidates: tuple[str, ...]) -> str | None:
    return next((own.name for own in family.auxiliary if own.name in candidates), None)


def _unmatched(option: str, family: Family, way_out: str) -> OptionError:
    return OptionError(
        f"glmmTMB's {option} has no counterpart in the {family.name} family. In brms's "
        f"bf(y ~ ..., parameter ~ ...), {way_out}."
    )
