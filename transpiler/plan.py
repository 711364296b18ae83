"""The form of a program, and the strategy for each of its blocks."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from .model import GroupTerm

Form = Literal["direct", "integrated", "standardised"]
FORMS = ("auto", "direct", "integrated", "standardised")

# How the coefficients are handled in a fast form:
#   integrated    eliminated like the group effects, and drawn afterwards
#   standardised  sampled, with the location and scale that the sweep gives them
#   whitened      sampled, with the pilot's location and scale; the sweep carries only a residual
#   following     sampled around where the effects of crossed factors put them
Root = Literal["integrated", "standardised", "whitened", "following"]

# How a chain's effects are handled:
#   integrated    eliminated, and drawn afterwards
#   standardised  sampled, with the location and scale that the sweep gives them
#   averaged      the same, but the sweep takes one average level for all
Treatment = Literal["integrated", "standardised", "averaged"]

# What the standardised form's likelihood reads:
#   each      the design's rows
#   repeated  the same, but X is stored as its distinct rows
#   merged    one binomial or Poisson count for all rows with the same linear predictor
#   rotated   for a normal response, as many rows as there are effects, from a QR decomposition
Rows = Literal["each", "repeated", "merged", "rotated"]


@dataclass(frozen=True)
class Block:
    """All the terms on one grouping factor."""

    terms: tuple[GroupTerm, ...]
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


Nest = tuple[Block, ...]  # finest first; each lies within the next


@dataclass(frozen=True)
class Chain:
    blocks: Nest
    # Levels of the finest block with the same cross-products share a pattern and its factors.
    n_patterns: int
    # Whole matrices per pattern, in place of operations on vectors that run across the levels.
    by_matrix: bool
    treatment: Treatment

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
    chains: tuple[Chain, ...] = ()
    root: Root = "standardised"
    rows: Rows = "each"

    @property
    def largest_block(self) -> Block:
        blocks = (block for chain in self.chains for block in chain.blocks)
        return max(blocks, key=lambda block: block.n_effects)

    @property
    def integrated_terms(self) -> tuple[GroupTerm, ...]:
        chains = (chain for chain in self.chains if chain.treatment == "integrated")
        return tuple(term for chain in chains for block in chain.blocks for term in block.terms)
