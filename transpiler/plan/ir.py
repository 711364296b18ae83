"""The form of a program, and the strategy for each of its blocks."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from lmer2stan.grammar import OptionError

from ..model import GroupEffects, Model

Form = Literal["direct", "integrated", "standardised"]
FORMS = ("auto", "direct", "integrated", "standardised")

# How the coefficients are handled in a fast form:
#   integrated    eliminated like the group effects, and drawn afterwards
#   standardised  sampled, with the location and scale that the elimination gives them
#   whitened      sampled, with the pilot's location and scale
#   following     sampled around where the effects of crossed factors put them
CoefficientTreatment = Literal["integrated", "standardised", "whitened", "following"]

# How a nest's effects are handled:
#   integrated    eliminated, and drawn afterwards
#   standardised  sampled, with the location and scale that the elimination gives them
#   averaged      the same, but the elimination takes one average level for all
EffectTreatment = Literal["integrated", "standardised", "averaged"]

# What the standardised form's likelihood reads:
#   each      the design's rows
#   repeated  the same, but X is stored as its distinct rows
#   merged    one binomial or Poisson count for all rows with the same linear predictor
#   rotated   for a normal response, as many rows as there are effects, from a QR decomposition
RowTreatment = Literal["each", "repeated", "merged", "rotated"]


@dataclass(frozen=True)
class Block:
    """All the terms on one grouping factor."""

    terms: tuple[GroupEffects, ...]
    n_levels: int

    @property
    def stem(self) -> str:
        return self.terms[0].group_stem

    @property
    def group(self) -> str:
        return self.terms[0].source.group

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    @property
    def n_effects(self) -> int:
        return self.n_levels * self.width

    @property
    def spans(self) -> list[slice]:
        """Each term's columns in the block, counted from 0."""
        ends = accumulate((term.width for term in self.terms), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]


Nest = tuple[Block, ...]  # The finest comes first, and each lies within the next.


@dataclass(frozen=True)
class NestPlan:
    blocks: Nest
    # Levels of the finest block with the same cross-products share a pattern and its factors.
    n_patterns: int
    # The program then works on a whole matrix per pattern, not on vectors that cross the levels.
    by_matrix: bool
    treatment: EffectTreatment

    @property
    def finest(self) -> Block:
        return self.blocks[0]

    @property
    def shares_patterns(self) -> bool:
        return self.by_matrix or self.n_patterns < self.finest.n_levels


@dataclass(frozen=True)
class Plan:
    form: Form
    reason: str
    nests: tuple[NestPlan, ...] = ()
    coefficients: CoefficientTreatment = "standardised"
    rows: RowTreatment = "each"

    @property
    def largest_block(self) -> Block:
        blocks = (block for nest in self.nests for block in nest.blocks)
        return max(blocks, key=lambda block: block.n_effects)

    def refuse_if_inexact(self, model: Model) -> None:
        """However the plan was chosen, each shortcut in it must hold for the whole likelihood."""
        likelihood = model.likelihood
        integrates = self.form == "integrated" or self.integrated_terms or self.rows == "rotated"
        if integrates and not likelihood.is_linear_normal:
            raise OptionError("Only a linear normal likelihood can be integrated or rotated.")
        if self.coefficients == "integrated" and not model.has_normal_coefficients:
            raise OptionError("Only coefficients with normal priors can be integrated.")
        if self.rows == "merged" and not likelihood.sums_rows:
            raise OptionError("The rows of this likelihood cannot be summed.")

    @property
    def integrated_terms(self) -> tuple[GroupEffects, ...]:
        nests = (nest for nest in self.nests if nest.treatment == "integrated")
        return tuple(term for nest in nests for block in nest.blocks for term in block.terms)
