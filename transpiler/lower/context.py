"""What every part of the lowering needs to know, and what it gives back."""

from dataclasses import dataclass, fields

from ..model import GroupEffects, Model
from ..plan import Plan
from ..roles import RowData
from ..stan.tree import Expr, Global, Name, Number, Statement, Type, typed
from ..stan.variables import N, P, data, indexes, levels, term_design, term_width

BETA = Name("beta", typed("vector", P))


@dataclass(frozen=True)
class Parts:
    """What one piece of the model adds to each part of the program."""

    transformed: tuple[Statement, ...] = ()
    priors: tuple[Statement, ...] = ()
    jacobians: tuple[Statement, ...] = ()
    likelihood: tuple[Statement, ...] = ()
    generated: tuple[Statement, ...] = ()

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Context:
    model: Model
    plan: Plan

    @property
    def is_direct(self) -> bool:
        return self.plan.form == "direct"

    def is_scalar(self, term: GroupEffects) -> bool:
        """Whether the term's effects are a vector, rather than a matrix with a row per level."""
        return term.source.intercept_only or (not self.is_direct and term.width == 1)

    def width(self, term: GroupEffects) -> Expr:
        """The direct form reads widths from the data, so that it serves any coding."""
        return term_width(term.stem, term.source.label) if self.is_direct else Number(term.width)

    def n_levels(self, term: GroupEffects) -> Global:
        return levels(term.group_stem, term.source.group)

    def level(self, term: GroupEffects) -> Global:
        type_, comment = indexes(N, self.n_levels(term)), f"Each row's {term.source.group}."
        return data("level", type_, comment, RowData.LEVEL, term.group_stem)

    def Z(self, term: GroupEffects) -> Global:
        return term_design(term.stem, term.source.label, self.width(term))

    def effects_type(self, term: GroupEffects, n_levels: Expr) -> Type:
        if self.is_scalar(term):
            return typed("vector", n_levels)
        return typed("matrix", n_levels, self.width(term))

    def effects(self, term: GroupEffects) -> Name:
        return Name(term.output("b"), self.effects_type(term, self.n_levels(term)))
