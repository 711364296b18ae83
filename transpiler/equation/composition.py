"""What an equation needs to know of a design: what each column is made of, and where it varies."""

from dataclasses import dataclass, field

from ..formula import Terms
from ..model import Outline, ResponseTerm


@dataclass(frozen=True)
class Regressor:
    """One factor of a column: a number, or one level or contrast of a factor."""

    variable: str
    suffix: str = ""
    is_contrast: bool = False  # The sum contrast f1 is not the indicator of level 1.
    # It does not change within the levels of these groups.
    constant_in: frozenset[str] = field(default=frozenset(), compare=False)


Column = tuple[Regressor, ...]  # A column is their product, so the intercept is empty.


@dataclass(frozen=True)
class Composition:
    fixed: tuple[Column, ...]
    random: tuple[tuple[Column, ...], ...]  # These go by the model's terms.
    nested: frozenset[tuple[str, str]] = frozenset()  # Each pair is (inner, outer).
    # These are the options of those names as written. An array goes by the option's name.
    offset: str | None = None
    weights: str | None = None


def composition_without_data(outline: Outline) -> Composition:
    """Every variable is taken for one column that changes from row to row."""

    def columns(terms: Terms, intercept: bool) -> tuple[Column, ...]:
        products = (tuple(Regressor(v.name) for v in term.variables) for term in terms.terms)
        return ((), *products) if intercept else tuple(products)

    formula, has_trials = outline.formula, ResponseTerm.TRIALS in outline.response_terms
    return Composition(
        fixed=columns(formula.fixed, formula.has_intercept and not outline.family.has_thresholds),
        random=tuple(columns(term.effects, term.effects.intercept) for term in formula.random),
        offset="offset" if outline.has_offset and not formula.has_offset else None,
        weights="weights" if has_trials and not formula.has_trials else None,
    )
