"""What the ways of eliminating a nest share: their setting, their data and their duties."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from ..plan import Block, NestPlan
from ..roles import NestData, PilotData
from ..stan.tree import (
    Assign,
    Binary,
    Expr,
    Global,
    Name,
    Number,
    Statement,
    Type,
    call,
    let,
    typed,
)
from ..stan.variables import P, count, data, indexes, levels
from .context import Context
from .covariance import Covariance


@dataclass(frozen=True)
class Setting:
    """An elimination runs in units of sigma, where the family has one that scales everything."""

    context: Context
    covariances: dict[str, Covariance]  # They go by term stem.
    sigma: Expr | None
    # If the coefficients are known beforehand, this combination of [X, y] is the residual, and only
    # that is carried. On rotated rows, an integrated block gets the residuals themselves here.
    known: Expr | None

    @property
    def n_columns(self) -> Expr:
        return n_eliminated(self.context, 1)

    def of(self, block: Block) -> list[Covariance]:
        return [self.covariances[term.stem] for term in block.terms]

    def noise(self, z: Expr) -> Expr:
        return z if self.sigma is None else self.sigma * z

    def per_variance(self, value: Expr) -> Expr:
        return value if self.sigma is None else value / call("square", self.sigma)

    def assign_effects(self, body: list[Statement], block: Block, v: Expr) -> None:
        """From the block's standard effects, a row per level, to each term's own."""
        for covariance, own in self._by_term(block, v):
            value = covariance.effects(own, block_levels(block))
            body.append(Assign(self.context.effects(covariance.term), value))

    def effects_as_eliminated(self, block: Block, v: Expr) -> list[Expr]:
        """Each term's effects on the elimination's columns, which may be orthogonalised."""
        return [
            replace(covariance, basis=None).effects(own, block_levels(block))
            for covariance, own in self._by_term(block, v)
        ]

    def _by_term(self, block: Block, v: Expr) -> Iterator[tuple[Covariance, Expr]]:
        for covariance, span in zip(self.of(block), block.spans, strict=True):
            width = covariance.term.width
            columns = span.stop if width == 1 else slice(span.start + 1, span.stop)
            yield covariance, v if width == block.width else v[:, columns]


class Eliminator(Protocol):
    """Each method appends to `body`. `z` holds standard normals by block stem."""

    nest: NestPlan

    def eliminate(self, body: list[Statement]) -> tuple[Expr, Expr]:
        """Half the log determinant, and the cross-product (or sum of squares) that is left."""

    def shared_with_coefficients(self, body: list[Statement], z: Mapping[str, Expr]) -> Expr:
        """G'z, where G'G is what the elimination took off the cross-product."""

    def substitute(self, body: list[Statement], known: Expr, z: Mapping[str, Expr]) -> list[Expr]:
        """Assigns each term's b, and returns each block's standard effects v times sigma."""


@dataclass(frozen=True)
class Eliminated:
    """Every nest after its elimination, ready for the substitution of the effects."""

    setting: Setting
    eliminators: list[Eliminator]
    log_dets: list[Expr]
    crosses: list[Expr]


def n_coefficients(context: Context, more: int = 0) -> Expr:
    """Their number with the thresholds' common shift, plus `more`."""
    more += bool(context.model.thresholds)
    return plus(P, more) if context.model.coefficients else Number(more)


def n_eliminated(context: Context, more: int = 0) -> Expr:
    """The number of X's columns in the sums, plus `more`."""
    if context.plan.coefficients != "following":
        return n_coefficients(context, more)
    comment = "The sums hold only the S combinations of X's columns that group effects can mimic."
    shared = count("S", comment, PilotData.N_SHARED)
    return plus(shared, more + len(context.model.bounded_coefficients))


def plus(size: Expr, more: int) -> Expr:
    if isinstance(size, Number):
        return Number(size.value + more)
    if isinstance(size, Binary) and size.operator == "+" and isinstance(size.right, Number):
        return plus(size.left, int(size.right.value) + more)
    return size if more == 0 else size + more if more > 0 else size - -more


def multiple(size: Expr, times: int) -> Expr:
    if isinstance(size, Number):
        return Number(size.value * times)
    return Number(0) if times == 0 else size if times == 1 else size * times


def block_levels(block: Block) -> Global:
    return levels(block.stem, block.group)


def block_type(block: Block) -> Type:
    if block.width == 1:
        return typed("vector", block_levels(block))
    return typed("matrix", block_levels(block), block.width)


def block_size(block: Block) -> Expr:
    return multiple(block_levels(block), block.width)


def by_level(block: Block, stacked: Expr) -> Expr:
    """From one column of the block's effects after another to a row per level."""
    if block.width == 1:
        return stacked
    return call("to_matrix", stacked, block_levels(block), block.width)


def stacked(block: Block, rows: Expr) -> Expr:
    return rows if block.width == 1 else call("to_vector", rows)


def local(body: list[Statement], block: Block, type_: Type, name: str, value: Expr | None) -> Name:
    return let(body, type_, f"{name}_{block.stem}", value)


def n_patterns(nest: NestPlan) -> Expr:
    if not nest.shares_patterns:
        return block_levels(nest.finest)
    if nest.n_patterns == 1:
        return Number(1)
    comment = f"Levels of {nest.finest.group} with the same R share a pattern. This counts them."
    return count("K", comment, NestData.N_PATTERNS, nest.finest.stem)


def pattern_sizes(nest: NestPlan) -> Global:
    type_ = typed("vector", n_patterns(nest))
    comment = f"The number of levels of {nest.finest.group} with each pattern."
    return data("count", type_, comment, NestData.PATTERN_SIZES, nest.finest.stem)


def factor_data(nest: NestPlan, type_: Type, role: NestData) -> Global:
    where = "each pattern of" if nest.shares_patterns else "each level of"
    if n_patterns(nest) == Number(1):
        where = "an average level of" if nest.treatment == "averaged" else "every level of"
    return data("R", type_, f"R'R is Z'Z in {where} {nest.finest.group}.", role, nest.finest.stem)


def projected_residuals(setting: Setting, nest: NestPlan, known: Expr) -> Expr:
    """Q'(y - X beta), a row per level."""
    if _reads_rotated_rows(setting, nest):
        return by_level(nest.finest, known[: block_size(nest.finest)])
    return by_level(nest.finest, projections(setting, nest) * known)


def squares_within(setting: Setting, nest: NestPlan, known: Expr) -> Expr:
    """The sum of squares that the levels' own regressions leave of the residual."""
    if _reads_rotated_rows(setting, nest):
        return call("dot_self", known[block_size(nest.finest) + 1 :])
    return call("quad_form", _within(setting, nest), known)


def _reads_rotated_rows(setting: Setting, nest: NestPlan) -> bool:
    return nest.treatment == "integrated" and setting.context.plan.rows == "rotated"


def projections(setting: Setting, nest: NestPlan) -> Global:
    block = nest.finest
    type_ = typed("matrix", block_size(block), setting.n_columns)
    comment = f"Q'[X, y] in each level of {block.group}."
    return data("D", type_, comment, NestData.PROJECTIONS, block.stem)


def _within(setting: Setting, nest: NestPlan) -> Global:
    type_ = typed("matrix", setting.n_columns, setting.n_columns)
    comment = (
        f"The cross-product of what a regression in each {nest.finest.group} leaves of [X, y]."
    )
    return data("within", type_, comment, NestData.WITHIN, nest.finest.stem)


def cross_product(body: list[Statement], setting: Setting, nest: NestPlan, inverse: Name) -> Name:
    """The cross-product of [X, y] once the finest block is eliminated."""
    block, size = nest.finest, setting.n_columns
    comment = "The number of distinct entries in a symmetric cross-product of [X, y]."
    n_distinct = count("T", comment, PilotData.N_TRIANGLE)
    comment = (
        "For each place in a cross-product of [X, y], this says which distinct entry it holds."
    )
    triangle = data("triangle", indexes(size * size, n_distinct), comment, PilotData.TRIANGLE)
    comment = f"Each column is what one element of {inverse.name} adds to the cross-product."
    type_ = typed("matrix", n_distinct, *inverse.type.sizes)
    terms = data("terms", type_, comment, NestData.CROSS_TERMS, block.stem)
    value = call("remaining_cross", _within(setting, nest), terms, inverse, triangle)
    return local(body, block, typed("matrix", size, size), "cross", value)
