"""What the strategies for a block have in common: their setting, their data and their duties."""

from dataclasses import dataclass
from typing import Protocol

from ..plan import Block, Chain
from ..stan.tree import Expr, Global, Number, Statement, Type, call, typed
from .context import Context, P, count, data, indexes, levels
from .covariance import Covariance


@dataclass(frozen=True)
class Setting:
    """One sweep. It runs in units of sigma, where the family has one that scales everything."""

    context: Context
    covariances: dict[str, Covariance]  # by term stem
    sigma: Expr | None
    # (-coefficients, 1), if they are known beforehand: the sweep then carries only the residual.
    # On rotated rows, an integrated block is given their residuals instead.
    given: Expr | None

    @property
    def n_columns(self) -> Expr:
        return swept(self.context, 1)

    def of(self, block: Block) -> list[Covariance]:
        return [self.covariances[term.stem] for term in block.terms]

    def noise(self, z: Expr) -> Expr:
        return z if self.sigma is None else self.sigma * z

    def per_variance(self, value: Expr) -> Expr:
        return value if self.sigma is None else value / call("square", self.sigma)


class Sweep(Protocol):
    """Each method appends to `body`. `z` holds standard normals by block stem."""

    chain: Chain

    def eliminate(self, body: list[Statement]) -> tuple[Expr, Expr]:
        """Half the log determinant, and the cross-product (or sum of squares) that is left."""

    def shared_with_coefficients(self, body: list[Statement], z: dict[str, Expr]) -> Expr:
        """G'z, where G is what the elimination took off the cross-product, as G'G."""

    def substitute(self, body: list[Statement], given: Expr, z: dict[str, Expr]) -> list[Expr]:
        """Assign each term's b. Returns the standard effects v, in units of sigma."""


@dataclass(frozen=True)
class Pass:
    """A sweep up every chain, ready for the way back."""

    setting: Setting
    sweeps: list[Sweep]
    log_dets: list[Expr]
    crosses: list[Expr]


def n_coefficients(context: Context, more: int = 0) -> Expr:
    """Counting the thresholds' common shift, plus `more`."""
    more += bool(context.model.thresholds)
    return _plus(P, more) if context.model.coefficients else Number(more)


def swept(context: Context, more: int = 0) -> Expr:
    """The number of coefficients in the sweep, plus `more`."""
    if context.plan.root != "following":
        return n_coefficients(context, more)
    comment = "combinations of X's columns that the groups can mimic; the sums have only these"
    shared = count("S", comment, "n_shared")
    return _plus(shared, more + len(context.model.bounded_coefficients))


def _plus(size: Expr, more: int) -> Expr:
    return size if more == 0 else size + more if more > 0 else size - -more


def block_levels(block: Block) -> Global:
    return levels(block.stem, block.group)


def block_type(block: Block) -> Type:
    if block.width == 1:
        return typed("vector", block_levels(block))
    return typed("matrix", block_levels(block), block.width)


def n_patterns(chain: Chain) -> Expr:
    if not chain.shares_patterns:
        return block_levels(chain.finest)
    if chain.n_patterns == 1:
        return Number(1)
    return count("K", "patterns: sets of levels with the same R", "n_patterns", chain.finest.stem)


def pattern_sizes(chain: Chain) -> Global:
    type_ = typed("vector", n_patterns(chain))
    return data("count", type_, "levels with each pattern", "pattern_sizes", chain.finest.stem)


def factor_data(chain: Chain, type_: Type, role: str) -> Global:
    where = "the same in every level" if n_patterns(chain) == Number(1) else "from a QR per level"
    where = "averaged over the levels" if chain.treatment == "averaged" else where
    return data("R", type_, f"R'R = Z'Z, {where}", role, chain.finest.stem)


def projected_residuals(setting: Setting, chain: Chain, given: Expr) -> Expr:
    """Q'(y - X beta) of each level, a row per level."""
    block, is_rotated = chain.finest, _reads_rotated_rows(setting, chain)
    stacked = given[: _effects_size(block)] if is_rotated else projections(setting, chain) * given
    if block.width == 1:
        return stacked
    return call("to_matrix", stacked, block_levels(block), block.width)


def squares_within(setting: Setting, chain: Chain, given: Expr) -> Expr:
    """The sum of squares that the levels' own regressions leave of the residual."""
    if _reads_rotated_rows(setting, chain):
        return call("dot_self", given[_effects_size(chain.finest) + 1 :])
    return call("quad_form", _within(setting, chain), given)


def _reads_rotated_rows(setting: Setting, chain: Chain) -> bool:
    return chain.treatment == "integrated" and setting.context.plan.rows == "rotated"


def _effects_size(block: Block) -> Expr:
    return block_levels(block) if block.width == 1 else block_levels(block) * block.width


def projections(setting: Setting, chain: Chain) -> Global:
    block = chain.finest
    type_ = typed("matrix", _effects_size(block), setting.n_columns)
    return data("D", type_, "Q'[X, y] of each level", "projections", block.stem)


def _within(setting: Setting, chain: Chain) -> Global:
    type_ = typed("matrix", setting.n_columns, setting.n_columns)
    comment = "cross-product of what the levels' own regressions leave of [X, y]"
    return data("within", type_, comment, "within", chain.finest.stem)


def cross_product(setting: Setting, chain: Chain, inverse: Expr, n_entries: Expr) -> Expr:
    """within + the sum of D' V^-1 D, which is linear in the entries of each V^-1."""
    size = setting.n_columns
    n_distinct = count("T", "distinct entries in a cross-product of [X, y]", "n_triangle")
    where = data("triangle", indexes(size * size, n_distinct), "which goes where", "triangle")
    comment = "what each entry of an inverse V adds to that cross-product"
    type_ = typed("matrix", n_distinct, n_entries)
    pieces = data("pieces", type_, comment, "pieces", chain.finest.stem)
    return _within(setting, chain) + call("to_matrix", (pieces * inverse)[where], size, size)


def entries_of(chain: Chain, per_pattern: int) -> Expr:
    patterns = n_patterns(chain)
    if patterns == Number(1):
        return Number(per_pattern)
    return patterns if per_pattern == 1 else patterns * per_pattern
