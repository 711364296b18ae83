"""What a model is built from: a formula, a family, and the names that the data give."""

from dataclasses import dataclass

from ..families import Family, Support
from ..formula import MEAN, Formula
from .response_terms import ResponseTerm, possible_terms, refuse_unfit_additions


@dataclass(frozen=True)
class TermOutline:
    position: int  # This counts the formula's random terms.
    columns: tuple[str, ...] | None = None
    uncentred: tuple[str, ...] = ()  # These slopes' columns lie far from zero.
    times: tuple[int, ...] | None = None
    feeds: tuple[str, ...] = (MEAN,)  # Each column adds to the predictor of this name.


@dataclass(frozen=True)
class Outline:
    """Without data, the columns and the categories are unknown."""

    formula: Formula
    family: Family
    terms: tuple[TermOutline, ...]
    response_terms: frozenset[ResponseTerm]
    has_offset: bool
    columns: tuple[str, ...] | None = None
    categories: tuple[str, ...] | None = None
    feeds: tuple[str, ...] = ()  # Each of the columns belongs to the predictor of this name.
    other_offsets: frozenset[str] = frozenset()  # These predictors have one, besides the mean.
    smallest_response: float | None = None


def outline_without_data(formula: Formula, family: Family, weights: bool, offset: bool) -> Outline:
    refuse_unfit_additions(formula, family, weights)
    has_trials = formula.has_trials and family.support is Support.SUCCESSES
    return Outline(
        formula=formula,
        family=family,
        terms=tuple(map(TermOutline, range(len(formula.random)))),
        response_terms=possible_terms(formula).union(
            [ResponseTerm.of_weights(family)] if weights or has_trials else []
        ),
        has_offset=offset or formula.has_offset,
    )
