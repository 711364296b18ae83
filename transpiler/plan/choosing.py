"""Chooses a plan by the shape and the cost of a design."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from lmer2stan.grammar import OptionError

from ..model import Model
from .ir import (
    FORMS,
    Block,
    CoefficientTreatment,
    EffectTreatment,
    Nest,
    NestPlan,
    Plan,
    RowTreatment,
)

# A nest's code is written out entry by entry, so its length grows with the cube of its width.
_WIDEST_NEST = 32
# Rotating costs the square of the other factors' number of effects for each row.
_MOST_WIDE_COLUMNS = 600
# With a larger group sd, against sigma, the cross-product behind rotated rows would lose digits.
_LARGEST_RELATIVE_SD = 1e3
# This bounds the numbers in the linear map to the coefficients' cross-product.
_MOST_CROSS_TERMS = 20_000_000
# An estimate of the slowdown from averaging cannot be trusted beyond this.
_MOST_SLOWDOWN = 8
# A wider crossed block with unlike levels is cheaper averaged and sampled than integrated.
_WIDEST_RAGGED = 4
# If a crossed block has fewer levels, the coefficients' scale must follow its sds.
_FEWEST_INTEGRATED_LEVELS = 10
# With this many levels, an sd is known well enough for a fixed whitening.
_SETTLED_LEVELS = 50


@dataclass(frozen=True)
class Facts:
    """What the runtime has measured. The functions are slow, and often not needed."""

    nests: tuple[Nest, ...]
    n_patterns: tuple[int, ...]  # These are of each nest's finest block.
    n_rows: int
    largest_relative_sd: float
    n_distinct_rows: Callable[[], int]  # This counts the rows of X.
    n_cells: Callable[[], int]  # A cell is a set of rows with one linear predictor.
    averaging_slowdown: Callable[[int], float]  # It takes a nest's position.


def arrange(
    model: Model, n_levels: Mapping[str, int], nested: set[tuple[str, str]]
) -> tuple[Nest, ...]:
    """Sort the blocks into nests. `nested` holds the (inner, outer) pairs of group stems."""
    blocks = [
        Block(tuple(term for term in model.terms if term.group_stem == stem), count)
        for stem, count in n_levels.items()
    ]
    nests: list[list[Block]] = []
    for block in sorted(blocks, key=lambda block: -block.n_levels):
        fitting = (
            nest
            for nest in nests
            if (nest[-1].stem, block.stem) in nested and _width(*nest, block) <= _WIDEST_NEST
        )
        # The fewer levels lie between two factors, the more they gain from a joint elimination.
        if closest := min(fitting, key=lambda nest: nest[-1].n_levels, default=None):
            closest.append(block)
        else:
            nests.append([block])
    return tuple(map(tuple, nests))


def plan_direct(form: str, has_data: bool) -> Plan | None:
    """The plan, if it is the direct form, which needs no facts."""
    if form not in FORMS:
        raise OptionError(f"There is no form {form!r}. Choose from {', '.join(FORMS)}.")
    if form == "direct":
        return Plan("direct", "it was asked for")
    if has_data:
        return None
    if form != "auto":
        raise OptionError(f"The {form} form is specialised to a design, so it needs the data.")
    return Plan("direct", "the faster forms need the data")


def plan_fast(model: Model, facts: Facts, form: str) -> Plan:
    obstacle = _obstacle_to_integrating(model, facts.nests)
    if form == "integrated" and obstacle:
        raise OptionError(f"The integrated form does not apply: {obstacle}. Use form='auto'.")
    if obstacle or form == "standardised":
        plan = _plan_standardised(model, facts, obstacle or "it was asked for")
        return _with_largest_block_integrated(model, plan, facts) if form == "auto" else plan
    each = zip(facts.nests, facts.n_patterns, strict=True)
    nests = tuple(_plan_nest(nest, n_patterns, "integrated") for nest, n_patterns in each)
    # The sampler needs something left to sample.
    has_others = any(not q.is_constant for q in model.parameters[len(model.coefficients) :])
    coefficients: CoefficientTreatment = (
        "integrated" if model.has_normal_coefficients and has_others else "standardised"
    )
    coefficients = "whitened" if _whitening_is_cheaper(model, nests) else coefficients
    return Plan(
        "integrated", "the response is normal and no factors are crossed", nests, coefficients
    )


def _plan_standardised(model: Model, facts: Facts, reason: str) -> Plan:
    nests = tuple(
        _plan_nest(nest, 1, "averaged")
        if _averaging_is_cheaper(facts, position)
        else _plan_nest(nest, facts.n_patterns[position], "standardised")
        for position, nest in enumerate(facts.nests)
    )
    coefficients: CoefficientTreatment
    if len(nests) > 1:
        coefficients = (
            "following" if model.n_eliminated > len(model.bounded_coefficients) else "whitened"
        )
    else:
        coefficients = "whitened" if _whitening_is_cheaper(model, nests) else "standardised"
    return Plan("standardised", reason, nests, coefficients, _cheapest_rows(model, facts))


def _with_largest_block_integrated(model: Model, plan: Plan, facts: Facts) -> Plan:
    """Rotated rows allow it, given the blocks that cross it. It about doubles the speed."""
    if plan.coefficients != "following" or _cost_of_rotating(model, facts, is_integrated=True) > 2:
        return plan
    block, nests = plan.largest_block, list(plan.nests)
    for position, (nest, n_patterns) in enumerate(zip(facts.nests, facts.n_patterns, strict=True)):
        is_short = block.width <= _WIDEST_RAGGED or n_patterns == 1
        if nest == (block,) and is_short and block.n_levels >= _FEWEST_INTEGRATED_LEVELS:
            nests[position] = _plan_nest(nest, n_patterns, "integrated")
            return replace(plan, nests=tuple(nests), rows="rotated")
    return plan


def _obstacle_to_integrating(model: Model, nests: tuple[Nest, ...]) -> str | None:
    if not model.family.is_normal:
        return f"the response is {model.family.name} with the {model.family.link} link"
    if not model.likelihood.is_linear_normal:
        return "the rows are not simply normal around one linear predictor"
    if len(nests) > 1:
        pair = f"{nests[0][-1].group} and {nests[1][0].group}"
        is_too_wide = _width(*nests[0], nests[1][0]) > _WIDEST_NEST
        return f"{pair} have over {_WIDEST_NEST} columns" if is_too_wide else f"{pair} are crossed"
    return None


def _plan_nest(nest: Nest, n_patterns: int, treatment: EffectTreatment) -> NestPlan:
    """Unrolled code is the fastest, but its length grows with the cube of the width."""
    width, n_levels = nest[0].width, nest[0].n_levels
    is_short = (width > 2 and n_patterns == 1) or (width > 4 and n_patterns <= 4) or width > 12
    by_matrix = len(nest) == 1 and is_short
    if not by_matrix and 2 * n_patterns > n_levels:
        n_patterns = n_levels  # Looking patterns up would cost more than it saves.
    return NestPlan(nest, n_patterns, by_matrix, treatment)


def _averaging_is_cheaper(facts: Facts, position: int) -> bool:
    """It makes each gradient cheaper, but levels that are unlike then need more gradients."""
    block, *others = facts.nests[position]
    if others or block.width == 1 or facts.n_patterns[position] == 1:
        return False
    # Costs count multiplications. An operation on a vector has an overhead of 40 elements.
    saved = 6 * block.width**3 * (40 + facts.n_patterns[position])
    rest = 30_000 + facts.n_rows * (30 + 6 * block.width)
    return facts.averaging_slowdown(position) < min(1 + saved / rest, _MOST_SLOWDOWN)


def _whitening_is_cheaper(model: Model, nests: tuple[NestPlan, ...]) -> bool:
    """Eliminating the coefficients costs the square of their number; whitening does not."""
    if model.n_eliminated == 0 or not nests:
        return model.n_eliminated == 0
    (nest,) = nests
    columns, (first, *others) = model.n_eliminated + 1, nest.blocks
    entries = nest.n_patterns * first.width * (first.width + 1) // 2
    cost = columns**2 * (entries // 2 + 3 * sum(block.n_levels * block.width for block in others))
    # The factors of a pattern cost about 50 multiplications an entry.
    carried = first.n_levels * first.width * (columns + 10) + 50 * entries
    is_settled = nest.blocks[-1].n_levels >= _SETTLED_LEVELS
    return cost > _MOST_CROSS_TERMS or (is_settled and cost > 4 * carried)


def _width(*blocks: Block) -> int:
    return sum(block.width for block in blocks)


def _cost_of_rotating(model: Model, facts: Facts, is_integrated: bool) -> float:
    """The likelihood's cost on rotated rows over its cost on the design's, if it is allowed."""
    blocks = [block for nest in facts.nests for block in nest]
    if len(blocks) < 2 or not model.likelihood.is_linear_normal or model.prior_only:
        return math.inf
    largest, n_fixed = max(blocks, key=lambda block: block.n_effects), len(model.coefficients)
    wide = sum(block.n_effects for block in blocks) - largest.n_effects + n_fixed
    if wide > _MOST_WIDE_COLUMNS or facts.largest_relative_sd > _LARGEST_RELATIVE_SD:
        return math.inf
    # Fetching an effect for a row costs about six multiplications.
    rotated = (largest.n_effects + wide) * (wide + (0 if is_integrated else 6 * largest.width))
    return rotated / (facts.n_rows * (n_fixed + 4 + 6 * _width(*blocks)))


def _cheapest_rows(model: Model, facts: Facts) -> RowTreatment:
    n_fixed = len(model.coefficients)
    if _cost_of_rotating(model, facts, is_integrated=False) < 1:
        return "rotated"
    if model.likelihood.sums_rows and 3 * facts.n_cells() <= facts.n_rows:
        return "merged"
    return "repeated" if n_fixed > 4 and 4 * facts.n_distinct_rows() < facts.n_rows else "each"
