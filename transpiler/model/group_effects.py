"""Names the sds and correlations of each random term, and gives them their priors."""

from lmer2stan.grammar import PriorError

from ..correlations import Correlation, Independent, OneCorrelation, Pair, correlation_of
from ..formula import RandomTerm, prefixed
from ..priors import Address, BetaOverRange, Flat, Lkj, Prior
from ..stan.names import stems
from ..stan.tree import Expr
from ..stan.variables import term_width
from .defaults import Defaults
from .ir import GroupEffects, Parameter
from .keys import Key, StatedPriors
from .outline import Outline, TermOutline


def build_terms(
    outline: Outline, stated: StatedPriors, defaults: Defaults
) -> tuple[GroupEffects, ...]:
    written = outline.formula.random
    groups = [term.group for term in written]
    term_stems = stems(groups)
    terms: list[GroupEffects] = []
    for shape in outline.terms:
        source, stem = written[shape.position], term_stems[shape.position]
        correlation, sd_names, cor_names = _names(source, shape)
        siblings = [term for term in terms if term.source.group == source.group]
        taken = {parameter.name for term in siblings for parameter in term.sds + term.cors}
        clashes = shape.columns and any(
            f"{n}|{source.group}" in taken for n in sd_names + cor_names
        )
        label = f"{source.group}.{len(siblings)}" if clashes else source.group
        sd_keys = [
            _sd_keys(name, feed, source.group, label)
            for name, feed in zip(sd_names, shape.feeds, strict=False)
        ]
        classes = [f"cor|{label}", f"cor|{source.group}", "cor"]
        addresses = [Address.of("cor", group=source.group), Address("cor")]
        cor_keys: list[list[Key]] = [[f"{n}|{label}", *classes, *addresses] for n in cor_names]
        is_untouched = not any(map(stated.find, sd_keys + cor_keys))
        correlation, cors = _correlations(source, shape, stem, correlation, cor_keys, stated)
        is_orthogonalised = is_untouched and bool(cors) and source.structure == "us"
        sd_defaults = defaults.sds(
            stem,
            source.label,
            shape.feeds[: len(sd_names)],
            has_unit_columns=source.intercept_only or is_orthogonalised,
            is_shared=source.hom or len(shape.columns or ()) == 1,
        )
        sds = tuple(
            stated.parameter(str(name), default, keys, within=(0, None))
            for (name, *keys), default in zip(sd_keys, sd_defaults, strict=True)
        )
        _refuse_distorting_defaults(source, shape, sds + cors)
        group_stem = term_stems[groups.index(source.group)]
        terms.append(
            GroupEffects(
                source, stem, group_stem, label, shape.columns, shape.feeds, sds, correlation, cors
            )
        )
    return tuple(terms)


def _sd_keys(name: str, feed: str, group: str, label: str) -> list[Key]:
    """In brms the class sd is the mean's, unless dpar says otherwise. Ours is everyone's."""
    prefixes = list(dict.fromkeys([prefixed(feed, ""), ""]))
    column = name.removeprefix("sd_").removeprefix(prefixes[0])
    return [
        f"{name}|{label}",
        *(f"{prefix}sd{where}" for prefix in prefixes for where in (f"|{label}", f"|{group}", "")),
        *([] if name == "sd" else [Address.of("sd", feed, group, column)]),
        Address.of("sd", feed, group),
        Address.of("sd", feed),
    ]


def _names(term: RandomTerm, shape: TermOutline) -> tuple[Correlation, list[str], list[str]]:
    """The term's correlation, and its sds and correlations as lme4 calls them, less the group."""
    columns = shape.columns or (("(Intercept)",) if term.intercept_only else None)
    is_scalar = columns is not None and len(columns) == 1
    correlation = Independent() if is_scalar else correlation_of(term.structure, shape.times)
    if columns is None:
        return correlation, ["sd"], [] if isinstance(correlation, Independent) else ["cor"]
    sds = ["sd_*"] if term.hom and not is_scalar else [f"sd_{name}" for name in columns]
    return correlation, sds, correlation.names(columns)


def _correlations(
    term: RandomTerm,
    shape: TermOutline,
    stem: str,
    correlation: Correlation,
    keys: list[list[Key]],
    stated: StatedPriors,
) -> tuple[Correlation, tuple[Parameter, ...]]:
    width = None if shape.columns is None else len(shape.columns)
    default: Prior = Lkj((2,))
    lowest = -1.0
    if isinstance(correlation, OneCorrelation):
        end = correlation.lowest(width or term_width(stem, term.label))
        default, lowest = BetaOverRange((2, end)), -1 if isinstance(end, Expr) else end
    cors = tuple(
        stated.parameter(str(name), default, classes, within=(lowest, 1)) for name, *classes in keys
    )
    if len(cors) > 1 and (named := [cor.name for cor in cors if cor.key == cor.name]):
        raise PriorError(
            f"{named[0]!r} is one entry of a correlation matrix and cannot have a prior of its "
            f"own. Give the matrix one: {{{keys[0][1]!r}: 'lkj(2)'}}."
        )
    if any(cor.range != (lowest, 1) for cor in cors):
        raise PriorError("lb and ub do not apply to correlations.")
    if not cors or (prior := cors[0].stated) is None:
        return correlation, cors
    if isinstance(correlation, OneCorrelation):
        if isinstance(prior, Lkj) and width != 2:
            raise PriorError(
                f"lkj is a prior on a whole correlation matrix, but {term.label} has a single "
                f"correlation. Give 'cor|{term.group}' a prior such as 'normal(0, 0.5)' or 'flat'."
            )
        if isinstance(end, Expr) and prior.support != (None, None):
            raise PriorError(f"The range of {prior} on {term.label} depends on the data. Add them.")
        return correlation, cors
    if isinstance(prior, Flat | Lkj):
        return correlation, cors
    if width != 2:
        raise PriorError(
            f"{prior} is a prior on one number, but {term.label} has a correlation matrix"
            f"{'' if width else ' whose size depends on the data'}. Use lkj(eta) or flat."
        )
    return Pair(), cors


def _refuse_distorting_defaults(
    term: RandomTerm, shape: TermOutline, parameters: tuple[Parameter, ...]
) -> None:
    left = [parameter.name for parameter in parameters if parameter.stated is None]
    if shape.uncentred and 0 < len(left) < len(parameters):
        raise PriorError(
            f"With a prior of yours, all priors of {term.label} apply on the reported scale. "
            f"There the defaults would distort the fit, because {shape.uncentred[0]} lies far "
            f"from zero. Centre it, or also set: {', '.join(left)}."
        )
