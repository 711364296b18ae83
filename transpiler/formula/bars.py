"""What stands around a bar, to random terms: one for each grouping factor that it names."""

from collections.abc import Iterable
from dataclasses import replace

from lmer2stan.grammar import (
    Call,
    Chain,
    FormulaError,
    Keyword,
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
from .vocabulary import STRUCTURES

MAX_RANDOM_TERMS = 100


def read_random_terms(bars: Iterable[tuple[str, Node]]) -> tuple[RandomTerm, ...]:
    """Read the bars, each with the predictor that it feeds. Those with one id become one term."""
    terms: list[RandomTerm] = []
    places: dict[str, int] = {}
    for predictor, bar in bars:
        for link, term in _read_bar(predictor, bar):
            place = len(terms) if link is None else places.setdefault(link, len(terms))
            if place == len(terms):
                terms.append(term)
            else:
                terms[place] = _joined(terms[place], term, bar)
        if sum(len(term.parts) for term in terms) > MAX_RANDOM_TERMS:
            reason = f"There are more than {MAX_RANDOM_TERMS} random terms, which is the limit."
            raise FormulaError(reason, bar.span)
    return tuple(terms)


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


def _read_bar(predictor: str, node: Node) -> list[tuple[str | None, RandomTerm]]:
    bar = without_parentheses(node.arguments[0].value) if isinstance(node, Call) else node
    assert isinstance(bar, Chain)
    left, *middle, right = bar.operands
    if middle and (bar.operators != ("|", "|") or isinstance(node, Call)):
        raise FormulaError(
            "An id stands between two single bars, as in (x | p | group), and not inside a "
            "covariance structure.",
            bar.span,
        )
    link = _read_id(middle[0]) if middle else None
    effects = _plain_terms(left)
    if not (effects.intercept or effects.terms):
        raise FormulaError("This random term has no effects. Write 1 for an intercept.", left.span)

    double_bar = bar.operators == ("||",)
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
    return [(link, RandomTerm(parts, g, structure, hom, double_bar)) for g in _groupings(right)]


def _read_id(node: Node) -> str:
    match node:
        case Name(text) | String(text) | Number(spelling=text):
            return text
    raise FormulaError("An id is a name or a number, as in (x | p | group).", node.span)


def _plain_terms(node: Node) -> Terms:
    expansion = expand(node)
    for misplaced in (*expansion.bars, *expansion.offsets):
        raise FormulaError("This cannot stand inside a random term. Add it with +.", misplaced.span)
    for variable in expansion.terms.mentioned:
        if variable.column == ".":
            raise FormulaError(
                "A dot stands only in the fixed part. Name the columns.", variable.expression.span
            )
    return expansion.terms


def _groupings(node: Node) -> list[tuple[Variable, ...]]:
    terms = _plain_terms(node)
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
            word = deparse(option.value)
            if isinstance(option.value, Keyword | Name) and word in ("TRUE", "T", "FALSE", "F"):
                return word.startswith("T")
    allowed = "nothing" if structure == "us" else "only hom = TRUE or hom = FALSE"
    raise FormulaError(f"{structure}() takes {allowed} after the term.", call.arguments[-1].span)
