"""An outline and the user's priors to a Model: names each parameter and finds its prior."""

from collections.abc import Mapping
from itertools import combinations

from lmer2stan.grammar import PriorError, suggest

from .distributions import Bounds, Prior, read_prior
from .formula import RandomTerm
from .model import Correlation, GroupTerm, Model, Outline, Quantity, TermOutline
from .stan.names import stems

_CLASS_NAMES = ("sigma", "shape", "nu", "sd", "cor", "fixed")
_AUXILIARY_RANGES: dict[str, Bounds] = {"sigma": (0, None), "shape": (0, None), "nu": (1, None)}


def build_model(outline: Outline, priors: Mapping[str, str] | None, prior_only: bool) -> Model:
    if not isinstance(priors, Mapping | None):
        raise PriorError("priors must map names to distributions: {'Days': 'normal(0, 10)'}.")
    keys = _Keys({key: read_prior(key, text) for key, text in (priors or {}).items()})
    auxiliary = outline.family.auxiliary
    model = Model(
        outline=outline,
        coefficients=tuple(keys.quantity(name, "fixed") for name in _coefficient_names(outline)),
        terms=_terms(outline, keys),
        auxiliary=tuple(
            keys.quantity(name, within=_AUXILIARY_RANGES[name])
            for name in auxiliary
            if name in _AUXILIARY_RANGES
        ),
        thresholds=tuple(keys.quantity(name, "thresholds") for name in _threshold_names(outline)),
        prior_only=prior_only,
    )
    keys.refuse_unmatched(has_data=outline.columns is not None)
    _refuse_unusable(model)
    return model


class _Keys:
    """The user's priors, and every key that was asked for."""

    def __init__(self, priors: dict[str, Prior]) -> None:
        self.priors = priors
        self.asked: dict[str, None] = {}

    def quantity(self, name: str, *classes: str, within: Bounds = (None, None)) -> Quantity:
        self.asked |= dict.fromkeys((name, *classes))
        prior = next((self.priors[key] for key in (name, *classes) if key in self.priors), None)
        return Quantity(name, prior, within)

    def refuse_unmatched(self, has_data: bool) -> None:
        for key in self.priors:
            if key not in self.asked:
                known = ", ".join(list(self.asked)[:40])
                hint = "" if has_data else " Single parameters have names only once there are data."
                raise PriorError(
                    f"The prior for {key!r} matches no parameter.{suggest(str(key), self.asked)} "
                    f"This model has: {known}.{hint}"
                )


def _coefficient_names(outline: Outline) -> tuple[str, ...]:
    if outline.columns is None:
        fixed = outline.formula.fixed
        has_intercept = fixed.intercept and outline.family.support != "ordinal"
        return ("fixed",) if fixed.terms or has_intercept else ()
    reserved = (*_CLASS_NAMES, *outline.family.auxiliary)
    return tuple(f"`{name}`" if name in reserved else name for name in outline.columns)


def _threshold_names(outline: Outline) -> tuple[str, ...]:
    if outline.categories is None:
        return ("thresholds",) if "thresholds" in outline.family.auxiliary else ()
    return tuple(map("|".join, zip(outline.categories, outline.categories[1:], strict=False)))


def _terms(outline: Outline, keys: _Keys) -> tuple[GroupTerm, ...]:
    written = outline.formula.random
    groups = [term.group for term in written]
    term_stems = stems(groups)
    terms: list[GroupTerm] = []
    for shape in outline.terms:
        source = written[shape.position]
        siblings = [term for term in terms if term.source.group == source.group]
        taken = {quantity.name for term in siblings for quantity in term.sds + term.cors}
        sds, cors = _names(source, shape.columns)
        clashes = shape.columns and any(f"{name}|{source.group}" in taken for name in sds + cors)
        label = f"{source.group}.{len(siblings)}" if clashes else source.group
        stem, group_stem = term_stems[shape.position], term_stems[groups.index(source.group)]
        terms.append(_term(source, shape, stem, group_stem, label, keys))
    return tuple(terms)


def _names(term: RandomTerm, columns: tuple[str, ...] | None) -> tuple[list[str], list[str]]:
    """The term's sds and correlations as lme4 calls them, without the group."""
    if term.intercept_only:
        return ["sd_(Intercept)"], []
    if columns is None:
        return ["sd"], [] if term.structure == "diag" else ["cor"]
    sds = ["sd_*"] if term.hom and len(columns) > 1 else [f"sd_{name}" for name in columns]
    if term.structure == "diag" or len(columns) == 1:
        return sds, []
    if term.structure == "us":
        return sds, [f"cor_{later}.{earlier}" for earlier, later in combinations(columns, 2)]
    return sds, ["cor_rho"]


def _term(
    source: RandomTerm, shape: TermOutline, stem: str, group_stem: str, label: str, keys: _Keys
) -> GroupTerm:
    def quantities(names: list[str], kind: str, within: Bounds) -> tuple[Quantity, ...]:
        classes = f"{kind}|{label}", f"{kind}|{source.group}", kind
        return tuple(keys.quantity(f"{name}|{label}", *classes, within=within) for name in names)

    width = None if shape.columns is None else len(shape.columns)
    sd_names, cor_names = _names(source, shape.columns)
    lowest = -1 / (width - 1) if source.structure == "cs" and width and width > 2 else -1
    sds, cors = quantities(sd_names, "sd", (0, None)), quantities(cor_names, "cor", (lowest, 1))
    if len(cors) > 1 and (named := [cor.name for cor in cors if cor.name in keys.priors]):
        raise PriorError(
            f"{named[0]!r} is one entry of a correlation matrix and cannot have a prior of its "
            f"own. Give the matrix one: {{'cor|{label}': 'lkj(2)'}}."
        )
    correlation = _correlation(source, width, cors[0].prior) if cors else "none"
    priors = [quantity.prior for quantity in sds + cors]
    if shape.uncentred and any(priors) and not all(priors):
        left = ", ".join(quantity.name for quantity in sds + cors if quantity.prior is None)
        raise PriorError(
            f"With a prior of yours, all priors of {source.label} apply on the reported scale. "
            f"There the defaults would distort the fit, because {shape.uncentred[0]} lies far "
            f"from zero. Centre it, or also set: {left}."
        )
    return GroupTerm(source, stem, group_stem, label, shape.columns, sds, correlation, cors)


def _correlation(term: RandomTerm, width: int | None, prior: Prior | None) -> Correlation:
    is_lkj = prior is not None and prior.name == "lkj"
    if term.structure == "cs" or term.structure == "ar1":
        if is_lkj and width != 2:
            raise PriorError(
                f"lkj is a prior on a whole correlation matrix, but {term.label} has a single "
                f"correlation. Give 'cor|{term.group}' a prior such as 'normal(0, 0.5)' or 'flat'."
            )
        if term.structure == "cs" and width is None and prior and prior.support != (None, None):
            raise PriorError(f"The range of {prior} on {term.label} depends on the data. Add them.")
        return term.structure
    if prior is None or prior.is_flat or is_lkj:
        return "free"
    if width != 2:
        raise PriorError(
            f"{prior} is a prior on one number, but {term.label} has a correlation matrix"
            f"{'' if width else ' whose size depends on the data'}. Use lkj(eta) or flat."
        )
    return "ar1"  # Of two columns, that is any correlation matrix.


def _refuse_unusable(model: Model) -> None:
    correlations = {cor.name for term in model.terms for cor in term.cors}
    levels_off = model.family.name in ("student", "negative_binomial")
    for quantity in model.quantities:
        name, prior, (lower, upper) = quantity.name, quantity.prior, quantity.bounds
        if prior is None:
            continue
        if prior.name == "lkj" and name not in correlations:
            raise PriorError(f"lkj is a prior for correlations, which {name!r} is not.")
        if lower is not None and upper is not None and lower >= upper:
            raise PriorError(f"{prior} allows none of the values that {name!r} can take.")
        if quantity in model.thresholds and quantity.bounds != (None, None):
            raise PriorError(f"Thresholds take only priors on the whole real line, not {prior}.")
        if prior.is_flat and model.prior_only and name not in correlations:
            raise PriorError(f"A flat prior cannot be drawn from. Give {name!r} a proper one.")
        if prior.is_flat and quantity in model.auxiliary and name != "sigma" and levels_off:
            raise PriorError(
                f"The likelihood levels off as {name!r} grows, so under a flat prior the "
                "posterior is improper. Give it a proper prior, or leave the default."
            )
