"""A design and its model as arrays, in the coordinates that the sweep works in."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import (
    SPREAD,
    Block,
    GroupTerm,
    Model,
    Nest,
    Outline,
    TermOutline,
    arrange,
    build_model,
)

from .arrays import Floats, Indices, chunks
from .degenerate import refuse_degenerate
from .design import Design
from .likelihoods import Observed
from .orthogonal import mean_square_factor, orthogonal_basis, triangular_factor
from .scales import Scales, find_scales

_FAR_FROM_ZERO = 5  # in the column's sds


@dataclass(frozen=True)
class TermData:
    term: GroupTerm
    levels: tuple[str, ...]
    index: Indices
    Z: Floats
    basis: Floats  # the sweep's columns are Z @ basis, and reported effects basis @ the sweep's
    sd_scales: Floats  # of the default prior, for each of the sweep's columns


@dataclass(frozen=True, eq=False)
class Problem:
    design: Design
    model: Model

    @classmethod
    def of(cls, design: Design, priors: Mapping[str, str] | None, prior_only: bool) -> "Problem":
        refuse_degenerate(design)
        model = build_model(outline_of(design), priors, prior_only)
        if not model.quantities:
            raise DataError("The model has no parameters. Add an intercept or a predictor.")
        return cls(design, model)

    @property
    def n_rows(self) -> int:
        return len(self.design.response)

    @property
    def n_effects(self) -> int:
        return sum(len(data.levels) * data.term.width for data in self.terms.values())

    @cached_property
    def observed(self) -> Observed:
        design = self.design
        y = np.log(design.response) if design.family.name == "lognormal" else design.response
        trials, weights = (1.0 if x is None else x for x in (design.trials, design.weights))
        return Observed(design.family, y, trials, weights)

    @cached_property
    def scales(self) -> Scales:
        return find_scales(self.design, self.observed)

    @cached_property
    def terms(self) -> dict[str, TermData]:
        """By stem, in lme4's order."""
        found = {}
        for term, block in zip(self.model.terms, self.design.random, strict=True):
            Z = block.Z.to_numpy(dtype=float)
            basis, sizes = np.eye(term.width), np.ones(term.width)
            if term.is_orthogonalised:
                basis = orthogonal_basis(mean_square_factor(Z))
            elif not term.source.intercept_only:
                squares = np.einsum("na,na->a", Z, Z) / len(Z)
                sizes = np.sqrt(
                    np.full_like(squares, squares.mean()) if term.source.hom else squares
                )
            scales = self.scales.group_scale / np.where(sizes > 0, sizes, 1)
            found[term.stem] = TermData(term, block.levels, block.index, Z, basis, scales)
        return found

    def index(self, block: Block) -> Indices:
        return self.terms[block.terms[0].stem].index

    def block_columns(self, block: Block, rows: Indices | slice) -> Floats:
        """The block's columns in the sweep's coordinates, a row per column."""
        terms = (self.terms[term.stem] for term in block.terms)
        return np.vstack([data.basis.T @ _columns_at(data.Z, rows) for data in terms])

    def on_rows(self, block: Block, effects: Floats) -> Floats:
        """From effects as (width, draws, levels) to their part in each row, (draws, rows)."""
        columns, index = self.block_columns(block, slice(None)), self.index(block)
        return np.asarray(np.einsum("an,asn->sn", columns, np.take(effects, index, axis=2)))

    @cached_property
    def nests(self) -> tuple[Nest, ...]:
        groups = {data.term.group_stem: data for data in self.terms.values()}
        n_levels = {stem: len(data.levels) for stem, data in groups.items()}
        nested = {
            (inner, outer)
            for inner, outer in permutations(groups, 2)
            if n_levels[inner] >= n_levels[outer] and _lies_within(groups[inner], groups[outer])
        }
        return arrange(self.model, n_levels, nested)

    def parents(self, block: Block, outer: Block) -> Indices:
        return _parents(self.index(block), block.n_levels, self.index(outer))

    @cached_property
    def X(self) -> Floats:
        """The swept columns as reported: thresholds add an intercept."""
        X = self.design.X.to_numpy(dtype=float)
        return np.column_stack([np.ones(len(X)), X]) if self.model.thresholds else X

    @cached_property
    def _X_factor(self) -> Floats:
        return mean_square_factor(self.X)

    @cached_property
    def held(self) -> list[int]:
        """The swept columns whose coefficients have bounds."""
        return [k + bool(self.model.thresholds) for k in self.model.bounded_coefficients]

    @cached_property
    def to_beta(self) -> Floats:
        """X @ to_beta has orthonormal free columns, then the held ones, orthogonal to those."""
        free = [k for k in range(self.model.n_swept) if k not in self.held]
        basis = orthogonal_basis(self._X_factor[:, free])
        overlaps = (self._X_factor[:, free] @ basis).T @ self._X_factor[:, self.held]
        to_beta = np.zeros((self.model.n_swept,) * 2)
        to_beta[free] = np.hstack([basis, -basis @ overlaps])
        to_beta[self.held, len(free) :] = np.eye(len(self.held))
        return to_beta

    def fixed_columns(self, rows: Indices | slice) -> Floats:
        """X in the sweep's coordinates, a row per column."""
        return self.to_beta.T @ _columns_at(self.X, rows)

    def least_squares(self, y: Floats) -> Floats:
        n = self.model.n_swept
        pieces = (
            np.vstack([self.fixed_columns(rows), y[rows]]).T for rows in chunks(len(y), n + 1)
        )
        factor = triangular_factor(pieces, n + 1)
        return np.asarray(self.to_beta @ np.linalg.solve(factor[:n, :n], factor[:n, n]))

    @cached_property
    def mean_X(self) -> Floats:
        return np.asarray(self.design.X.to_numpy(dtype=float).mean(axis=0))

    @cached_property
    def default_prior(self) -> tuple[Floats, Floats, float]:
        """Rows, centre and sd: the default is rows @ beta ~ normal(centre, sd)."""
        positions = [k for k, c in enumerate(self.model.coefficients) if c.prior is None]
        # Below its first row, the factor of [1, X] is that of the centred X.
        factor = self._X_factor[1:, 1:] if self.model.thresholds else self._X_factor
        basis = orthogonal_basis(factor[:, positions])
        centre = self.scales.null_fit * (self.mean_X[positions] @ basis)
        return (factor[:, positions] @ basis).T @ factor, centre, SPREAD * self.scales.spread


def outline_of(design: Design) -> Outline:
    terms = tuple(
        TermOutline(
            coding.position,
            tuple(block.Z.columns),
            tuple(
                str(name)
                for name, column in block.Z.items()
                if _is_uncentred(name, column.to_numpy())
            ),
        )
        for block, coding in zip(design.random, design.coding.random, strict=True)
    )
    return Outline(
        formula=design.formula,
        family=design.family,
        terms=terms,
        has_weights=design.weights is not None,
        has_offset=design.offset is not None,
        has_trials=design.trials is not None
        and (design.formula.has_trials or bool((design.trials != 1).any())),
        columns=tuple(design.X.columns),
        categories=design.categories,
    )


def _columns_at(matrix: Floats, rows: Indices | slice) -> Floats:
    # take is several times faster than indexing with an array.
    return matrix.T[:, rows] if isinstance(rows, slice) else matrix.T.take(rows, axis=1)


def _is_uncentred(name: object, column: Floats) -> bool:
    return name != "(Intercept)" and bool(abs(column.mean()) > _FAR_FROM_ZERO * column.std(ddof=1))


def _parents(index: Indices, n_levels: int, outer_index: Indices) -> Indices:
    parents = np.empty(n_levels, dtype=np.intp)
    parents[index] = outer_index
    return parents


def _lies_within(inner: TermData, outer: TermData) -> bool:
    parents = _parents(inner.index, len(inner.levels), outer.index)
    return bool(np.array_equal(parents[inner.index], outer.index))
