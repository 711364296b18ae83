"""What stands around a bar, to random terms: one for each grouping factor that it names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lmer2stan.grammar import (
    Call,
    Chain,
    FormulaError,
    Name,
    Node,
    Number,
    String,
    deparse,
    walk,
    without_parentheses,
)

from .algebra import expand
from .ir import RandomTerm, Structure, Terms, Variable, hom_by_default
from .vocabulary import STRUCTURES, Signature, is_of_brms, match_arguments, read_flag

MAX_RANDOM_TERMS = 100
_GR = Signature(("group",), by_name=("by", "cor", "id", "pw", "cov", "dist"))


def read_random_terms(
    bars: Iterable[tuple[str, Node]], columns: Sequence[str] | None
) -> tuple[RandomTerm, ...]:
    """Read the bars, each with the predictor that it feeds. Those with one id become one term."""
    terms: list[RandomTerm] = []
    places: dict[str, int] = {}
    for predictor, bar in bars:
        for link, term in _read_bar(predictor, bar, columns):
            place = len(terms) if link is None else places.setdefault(link, len(terms))
            if place == len(terms):
                terms.append(term)
            else:
                terms[place] = _joined(terms[place], term, bar)
        if sum(len(term.parts) for term in terms) > MAX_RANDOM_TERMS:
            reason = f"There are more than {MAX_RANDOM_TERMS} random terms, which is the limit."
            raise FormulaError(reason, bar.span)
    return tuple(terms)


def is_brms_bar(bar: Node) -> bool:
    """Whether a random term has an id or gr(), which lme4 cannot read."""
    has_id = isinstance(bar, Chain) and len(bar.operands) > 2
    return has_id or any(isinstance(node, Call) and node.function == "gr" for node in walk(bar))


def _joined(first: RandomTerm, second: RandomTerm, bar: Node) -> RandomTerm:
    if first.grouping != second.grouping:
        raise FormulaError(
            f"Terms with one id must have one grouping factor, but these have {first.group} and "
            f"{second.group}. Give each grouping factor a term and an id of its own.",
            bar.span,
        )
    if first.double_bar != second.double_bar:
        raise FormulaError("Terms with one id must all have correlations, or none.", bar.span)
    structure: Structure = "diag" if first.double_bar else "us"
    return replace(first, parts=first.parts + second.parts, structure=structure)


def _read_bar(
    predictor: str, node: Node, columns: Sequence[str] | None
) -> list[tuple[str | None, RandomTerm]]:
    bar = without_parentheses(node.arguments[0].value) if isinstance(node, Call) else node
    assert isinstance(bar, Chain)
    left, *middle, right = bar.operands
    if middle and (bar.operators != ("|", "|") or isinstance(node, Call)):
        raise FormulaError(
            "An id stands between two single bars, as in (x | p | group), outside any covariance "
            'structure. Without correlations, write (x || gr(group, id = "p")).',
            bar.span,
        )
    right, options = _unwrapped(right)
    if options and isinstance(node, Call):
        raise FormulaError(f"gr() takes no options inside {node.function}().", bar.span)
    ids = [*middle, *([options["id"]] if "id" in options else [])]
    if len(links := set(map(_read_id, ids))) > 1:
        raise FormulaError("This term has two different ids. Keep one of them.", bar.span)
    link = next(iter(links), None)
    effects = _plain_terms(left, columns)
    if not (effects.intercept or effects.terms):
        raise FormulaError("This random term has no effects. Write 1 for an intercept.", left.span)

    double_bar = bar.operators == ("||",) or ("cor" in options and not read_flag(options["cor"]))
    structure: Structure = "diag" if double_bar and effects.terms else "us"
    hom = False
    if isinstance(node, Call):
        structure = STRUCTURES[node.function]
        if double_bar and structure != "diag":
            raise FormulaError(
                f"|| asks for no correlations and {structure}() for some. Keep one of them.",
                node.span,
            )
        hom, double_bar = _read_hom(node, structure), False
    parts = ((predictor, effects),)
    groupings = _groupings(right, columns)
    return [(link, RandomTerm(parts, group, structure, hom, double_bar)) for group in groupings]


def _unwrapped(node: Node) -> tuple[Node, dict[str, Node]]:
    """Take the grouping factor out of brms's gr(), and return it with that call's options."""
    if not (isinstance(node, Call) and node.function == "gr" and is_of_brms(node)):
        return node, {}
    options, _ = match_arguments(node, _GR)
    for name, value in options.items():
        is_default = deparse(value) == ('"gaussian"' if name == "dist" else "NULL")
        if name not in ("group", "cor", "id") and not is_default:
            raise FormulaError(f"brms's gr({name} = ) is not available.", value.span)
    return options.pop("group"), options


def _read_id(node: Node) -> str:
    match node:
        case Name(text) | String(text) | Number(spelling=text):
            return text
    raise FormulaError("An id is a name or a number, as in (x | p | group).", node.span)


def _plain_terms(node: Node, columns: Sequence[str] | None) -> Terms:
    expansion = expand(node, columns)
    for misplaced in (*expansion.bars, *expansion.offsets):
        raise FormulaError("This cannot stand inside a random term. Add it with +.", misplaced.span)
    for variable in expansion.terms.mentioned:
        if variable.column == ".":
            raise FormulaError(
                "A dot stands only in the fixed part. Name the columns.", variable.expression.span
            )
    return expansion.terms


def _groupings(node: Node, columns: Sequence[str] | None) -> list[tuple[Variable, ...]]:
    terms = _plain_terms(node, columns)
    if not (terms.terms and terms.intercept):
        raise FormulaError("Only grouping factors can follow the bar.", node.span)
    groupings = [term.variables for term in terms.terms]
    # lme4 names and lists nested factors from the inside out: a/b is b:a, then a.
    if any(isinstance(part, Chain) and "/" in part.operators for part in walk(node)):
        return [variables[::-1] for variables in reversed(groupings)]
    return groupings


def _read_hom(call: Call, structure: Structure) -> bool:
    match call.arguments[1:]:
        case ():
            return hom_by_default(structure)
        case (option,) if option.name == "hom" and structure != "us":
            return read_flag(option.value)
    allowed = "nothing" if structure == "us" else "only hom = TRUE or hom = FALSE"
    raise FormulaError(f"{structure}() takes {allowed} after the term.", call.arguments[-1].span)
