"""Chooses a plan by the shape and the cost of a design."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from lmer2stan.grammar import OptionError

from .model import Model
from .plan import FORMS, Block, Chain, Nest, Plan, Root, Rows, Treatment

_WIDEST_NEST = 32  # its code is unrolled, and grows with the cube of this
_MOST_WIDE_COLUMNS = 600  # in rotated rows; making them costs the square of this for each row
_LARGEST_RELATIVE_SD = 1e3  # beyond it, the cross-product behind rotated rows would lose digits
_MOST_PIECES = 20_000_000  # numbers in the linear map to the coefficients' cross-product
_MOST_SLOWDOWN = 8  # from averaging; beyond it, the estimate cannot be trusted
_WIDEST_RAGGED = 4  # for integrating a crossed block; wider ones are cheaper averaged and sampled
_FEWEST_INTEGRATED_LEVELS = 10  # in a crossed block; with fewer, beta's scale must follow its sds
_SETTLED_LEVELS = 50  # with this many, an sd is known well enough for a fixed whitening


@dataclass(frozen=True)
class Facts:
    nests: tuple[Nest, ...]
    n_patterns: tuple[int, ...]  # of each nest's finest block
    n_rows: int
    largest_relative_sd: float  # of a group effect, against sigma
    # These are slow to find, and often not needed:
    n_distinct_rows: Callable[[], int]  # of X
    n_cells: Callable[[], int]  # sets of rows with one linear predictor
    averaging_slowdown: Callable[[int], float]  # of the sampler, by the nest's position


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
        # The fewer levels lie between two factors, the more they gain from a joint sweep.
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
    chains = tuple(_chain(nest, n_patterns, "integrated") for nest, n_patterns in each)
    root: Root = "integrated" if model.has_normal_coefficients else "standardised"
    root = "whitened" if _whitening_is_cheaper(model, chains) else root
    return Plan("integrated", "the response is normal and no factors are crossed", chains, root)


def _plan_standardised(model: Model, facts: Facts, reason: str) -> Plan:
    chains = tuple(
        _chain(nest, 1, "averaged")
        if _averaging_is_cheaper(facts, position)
        else _chain(nest, facts.n_patterns[position], "standardised")
        for position, nest in enumerate(facts.nests)
    )
    root: Root
    if len(chains) > 1:
        root = "following" if model.n_swept > len(model.bounded_coefficients) else "whitened"
    else:
        root = "whitened" if _whitening_is_cheaper(model, chains) else "standardised"
    return Plan("standardised", reason, chains, root, _cheapest_rows(model, facts))


def _with_largest_block_integrated(model: Model, plan: Plan, facts: Facts) -> Plan:
    """Rotated rows allow it, given the blocks that cross it. It about doubles the speed."""
    if plan.root != "following" or _cost_of_rotating(model, facts, is_integrated=True) > 2:
        return plan
    block, chains = plan.largest_block, list(plan.chains)
    for position, (nest, n_patterns) in enumerate(zip(facts.nests, facts.n_patterns, strict=True)):
        is_short = block.width <= _WIDEST_RAGGED or n_patterns == 1
        if nest == (block,) and is_short and block.n_levels >= _FEWEST_INTEGRATED_LEVELS:
            chains[position] = _chain(nest, n_patterns, "integrated")
            return replace(plan, chains=tuple(chains), rows="rotated")
    return plan


def _obstacle_to_integrating(model: Model, nests: tuple[Nest, ...]) -> str | None:
    if not model.family.is_normal:
        return f"the response is {model.family.name} with the {model.family.link} link"
    if len(nests) > 1:
        pair = f"{nests[0][-1].group} and {nests[1][0].group}"
        is_too_wide = _width(*nests[0], nests[1][0]) > _WIDEST_NEST
        return f"{pair} have over {_WIDEST_NEST} columns" if is_too_wide else f"{pair} are crossed"
    return None


def _chain(nest: Nest, n_patterns: int, treatment: Treatment) -> Chain:
    """Unrolled code is the fastest, but its length grows with the cube of the width."""
    width, n_levels = nest[0].width, nest[0].n_levels
    is_short = (width > 2 and n_patterns == 1) or (width > 4 and n_patterns <= 4) or width > 12
    by_matrix = len(nest) == 1 and is_short
    if not by_matrix and 2 * n_patterns > n_levels:
        n_patterns = n_levels  # Looking patterns up would cost more than it saves.
    return Chain(nest, n_patterns, by_matrix, treatment)


def _averaging_is_cheaper(facts: Facts, position: int) -> bool:
    """It makes each gradient cheaper, but levels that are unlike then need more gradients."""
    block, *others = facts.nests[position]
    if others or block.width == 1 or facts.n_patterns[position] == 1:
        return False
    # In multiplications: an operation on a vector costs as much again as 40 of its elements.
    saved = 6 * block.width**3 * (40 + facts.n_patterns[position])
    rest = 30_000 + facts.n_rows * (30 + 6 * block.width)
    return facts.averaging_slowdown(position) < min(1 + saved / rest, _MOST_SLOWDOWN)


def _whitening_is_cheaper(model: Model, chains: tuple[Chain, ...]) -> bool:
    """Sweeping the coefficients costs the square of their number; whitening does not."""
    if model.n_swept == 0 or not chains:
        return model.n_swept == 0
    (chain,) = chains
    columns, (first, *others) = model.n_swept + 1, chain.blocks
    entries = chain.n_patterns * first.width * (first.width + 1) // 2
    swept = columns**2 * (entries // 2 + 3 * sum(block.n_levels * block.width for block in others))
    # In the same unit, a multiplication: the factors of a pattern cost about 50 an entry.
    carried = first.n_levels * first.width * (columns + 10) + 50 * entries
    is_settled = chain.blocks[-1].n_levels >= _SETTLED_LEVELS
    return swept > _MOST_PIECES or (is_settled and swept > 4 * carried)


def _width(*blocks: Block) -> int:
    return sum(block.width for block in blocks)


def _cost_of_rotating(model: Model, facts: Facts, is_integrated: bool) -> float:
    """That of the likelihood on rotated rows, against the design's own. Infinite if barred."""
    blocks = [block for nest in facts.nests for block in nest]
    if len(blocks) < 2 or not model.family.is_normal or model.prior_only:
        return math.inf
    largest, n_fixed = max(blocks, key=lambda block: block.n_effects), len(model.coefficients)
    wide = sum(block.n_effects for block in blocks) - largest.n_effects + n_fixed
    if wide > _MOST_WIDE_COLUMNS or facts.largest_relative_sd > _LARGEST_RELATIVE_SD:
        return math.inf
    # In multiplications: fetching an effect for a row costs about six.
    rotated = (largest.n_effects + wide) * (wide + (0 if is_integrated else 6 * largest.width))
    return rotated / (facts.n_rows * (n_fixed + 4 + 6 * _width(*blocks)))


def _cheapest_rows(model: Model, facts: Facts) -> Rows:
    family, n_fixed = model.family, len(model.coefficients)
    if _cost_of_rotating(model, facts, is_integrated=False) < 1:
        return "rotated"
    is_poisson = (family.name, family.link) == ("poisson", "log") and not model.outline.has_weights
    if (is_poisson or family.support == "successes") and 3 * facts.n_cells() <= facts.n_rows:
        return "merged"
    return "repeated" if n_fixed > 4 and 4 * facts.n_distinct_rows() < facts.n_rows else "each"
