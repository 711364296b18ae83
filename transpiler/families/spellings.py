"""A family's name, or its call in R, to the family. The text is parsed and never evaluated."""

from lmer2stan.grammar import (
    Call,
    FormulaError,
    Name,
    Node,
    OptionError,
    String,
    deparse,
    parse_expression,
    suggest,
)

from .catalogue import FAMILIES
from .family import Family

# R's names are matched in any case, as brms does.
_ALIASES = {
    "normal": "gaussian",
    "t_family": "student",
    "negbinomial": "negative_binomial",
    "nbinom2": "negative_binomial",
    "neg_binomial_2": "negative_binomial",
    "inverse.gaussian": "inverse_gaussian",
    "beta_family": "beta",
    "betabinomial": "beta_binomial",
}
_R_DEFAULT_LINKS = {"Gamma": "inverse", "inverse.gaussian": "1/mu^2"}
_PACKAGES = (None, "stats", "brms", "glmmTMB")
# These further arguments of brms's families are accepted at the only value that we have.
_SETTINGS = {"threshold": "flexible", "refcat": "NULL"}


def find_family(text: str, link: str | None = None) -> Family:
    name, own_link, settings = _read(text)
    key = _key(name)
    if key not in FAMILIES:
        raise OptionError(
            f"There is no family {name!r}.{suggest(name, FAMILIES)} "
            f"Choose from {', '.join(FAMILIES)}."
        )
    if own_link is not None and link not in (None, own_link):
        raise OptionError(f"{text} has the {own_link} link, but link is {link!r}. Give only one.")
    family = _with_link(FAMILIES[key], own_link or link or _R_DEFAULT_LINKS.get(name))
    _check_settings(family, settings)
    return family


def _key(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())


def _with_link(kind: type[Family], link: str | None) -> Family:
    for known in kind.links:
        if link in (None, known.name):
            return kind(known)
    choices = ", ".join(map(str, kind.links))
    raise OptionError(f"The {kind.name} family has no {link!r} link. Choose from {choices}.")


def _check_settings(family: Family, settings: dict[str, str]) -> None:
    ours = _SETTINGS | {f"link_{own.name}": own.link.name for own in family.auxiliary}
    for argument, value in settings.items():
        if argument not in ours:
            raise OptionError(f"The {family.name} family has no argument {argument!r}.")
        if value != ours[argument]:
            raise OptionError(
                f"In the {family.name} family {argument} can only be {ours[argument]}, not {value}."
            )


def _read(text: str) -> tuple[str, str | None, dict[str, str]]:
    """The family's name, its link if the text gives one, and its other arguments."""
    try:
        node = parse_expression(text) if isinstance(text, str) else None
    except FormulaError:
        node = None
    match node:
        case Name(name):
            return name, None, {}
        case String("Gamma"):
            raise OptionError(
                'The text "Gamma" has the log link in brms and the inverse link in lme4. Say which '
                'you mean, as in Gamma("log").'
            )
        case String(name):
            return name, None, {}
        case Call("lognormal", _, "glmmTMB"):
            raise OptionError(
                "glmmTMB's lognormal family models the log of the mean, and ours the mean of the "
                'log, as in brms. If that suits you, write "lognormal".'
            )
        case Call("brmsfamily" | "c", _, package) if package in _PACKAGES:
            arguments = _arguments(node, ["family", "link"])
            # Through its own constructor, brms gives the gamma family the log link.
            name = arguments.pop("family", "").replace("Gamma", "gamma")
            return name, _link(arguments), arguments
        case Call(name, _, package) if package in _PACKAGES:
            if _key(name) not in FAMILIES:
                return name, None, {}  # Its name is the fault to report, not its arguments.
            arguments = _arguments(node, ["link"])
            return name, _link(arguments), arguments
    raise OptionError(f"{text!r} is neither a family's name nor a call such as binomial(probit).")


def _link(arguments: dict[str, str]) -> str | None:
    link = arguments.pop("link", "NULL")
    return None if link == "NULL" else link


def _arguments(call: Call, in_order: list[str]) -> dict[str, str]:
    named = [argument.name for argument in call.arguments if argument.name]
    free = (name for name in in_order if name not in named)
    names = [argument.name or next(free, "") for argument in call.arguments]
    if "" in names or len(set(names)) < len(names):
        raise OptionError(f"In {deparse(call)}, name each argument after the link, and only once.")
    return {name: _word(given.value) for name, given in zip(names, call.arguments, strict=True)}


def _word(node: Node) -> str:
    """R takes a link with or without quotes."""
    return node.value if isinstance(node, String) else deparse(node).replace(" ", "")
