"""A design and its model as arrays, on the orthogonal columns that the elimination works with."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import (
    CENSORED,
    TRUNCATED,
    Block,
    Given,
    Global,
    GroupEffects,
    Model,
    Nest,
    Outline,
    Parameter,
    Prior,
    ResponseTerm,
    RowData,
    TermOutline,
    arrange,
    build_model,
    possible_terms,
    tree,
)

from ...data.design.design import Design
from ...maths.families.lookup import law_of
from ...maths.families.observed import Observed
from ...maths.orthogonal import mean_square_factor, orthogonal_basis, triangular_factor
from ...support.arrays import Floats, Indices, chunks, lies_within
from .degenerate import refuse_degenerate
from .likelihood_rows import LikelihoodRows
from .statistics import category_counts, evaluate

_FAR_FROM_ZERO = 5  # A column whose mean is more sds than this from zero is uncentred.


@dataclass(frozen=True)
class TermData:
    term: GroupEffects
    levels: tuple[str, ...]
    index: Indices
    Z: Floats
    # The elimination's columns are Z @ basis, so the reported effects are basis @ its effects.
    basis: Floats
    sd_priors: tuple[Prior, ...]  # These say roughly where each column's sd lies.


@dataclass(frozen=True)
class DefaultPrior:
    """For the coefficients at `positions`, given the others: rows @ beta ~ normal(centre, sd)."""

    positions: list[int]
    rows: Floats
    centre: Floats
    sd: float


@dataclass(frozen=True, eq=False)
class Problem:
    design: Design
    model: Model
    _statistics: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, design: Design, priors: Given, prior_only: bool) -> "Problem":
        refuse_degenerate(design)
        if isinstance(priors, str) and design.dropped_columns:
            raise DataError(
                f"The other columns determine {', '.join(design.dropped_columns)}. brms keeps such "
                "a column and we drop it, so its priors would give another posterior here. Remove "
                "it from the formula, or give the priors as a dict."
            )
        model = build_model(outline_of(design), priors, prior_only)
        if all(parameter.is_constant for parameter in model.parameters):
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
        y = np.log(design.response) if design.family.logs_response else design.response
        trials, weights = (1.0 if x is None else x for x in (design.trials, design.precisions))
        terms = replace(design.terms, frequencies=design.frequencies)
        return Observed(design.family, y, trials, weights, terms)

    @cached_property
    def terms(self) -> dict[str, TermData]:
        """The keys are the terms' stems, in lme4's order."""
        found = {}
        for term, block in zip(self.model.terms, self.design.random, strict=True):
            Z, basis = block.Z.to_numpy(dtype=float), np.eye(term.width)
            if term.is_orthogonalised:
                basis = orthogonal_basis(_factor_by_predictor(Z, term.feeds))
            guides = tuple(map(self.guide, term.sds)) * (term.width // len(term.sds))
            found[term.stem] = TermData(term, block.levels, block.index, Z, basis, guides)
        return found

    @cached_property
    def rows(self) -> LikelihoodRows:
        design, terms = self.design, list(zip(self.model.terms, self.design.random, strict=True))
        return LikelihoodRows(
            design=design,
            response=design.response,
            X=design.X.to_numpy(dtype=float),
            Z={term.stem: block.Z.to_numpy(dtype=float) for term, block in terms},
            level={term.stem: block.index for term, block in terms},
            trials=design.trials,
            offset=design.offset,
        )

    def value(self, expression: tree.Operand) -> Any:
        """Evaluates one of the model's statistics, such as the scale of a default prior."""
        return evaluate(tree.lift(expression), self._look_up)

    def _look_up(self, item: Global) -> Any:
        if isinstance(item.role, RowData):
            return self.rows.value(item, item.role)
        if item.name not in self._statistics:
            assert item.value is not None
            self._statistics[item.name] = self.value(item.value)
        return self._statistics[item.name]

    def evaluated(self, prior: Prior) -> Prior:
        """Returns the prior with numbers for all its arguments."""
        return replace(prior, arguments=tuple(float(self.value(a)) for a in prior.arguments))

    def guide(self, parameter: Parameter) -> Prior:
        """Returns the parameter's prior, or its default if that is flat, as a guide to its size."""
        return self.evaluated(parameter.default if parameter.is_flat else parameter.prior)

    @cached_property
    def unit(self) -> float:
        """A change of this size in the mean's linear predictor is large, but not absurd."""
        return float(self.value(self.model.predictors[0].unit))

    @cached_property
    def first_guesses(self) -> dict[str, float]:
        """Rough values of the family's own parameters."""
        family, response = self.model.family, self.model.likelihood.response
        y = self.value(response.modelled)
        sd = float(y.std(ddof=1)) if len(y) > 1 else 0
        if family.weights_are_precisions:
            sd *= float(np.mean(self.observed.weights)) ** 0.5
        typical = {own.name: float(self.value(own.typical(response))) for own in family.auxiliary}
        return typical | law_of(family, {}).first_guesses(float(y.mean()), sd or 1)

    def index(self, block: Block) -> Indices:
        """Each observation's level."""
        return self.terms[block.terms[0].stem].index

    # An observation has a working row for each predictor, which holds only that predictor's
    # columns. They follow each other, so all predictors together are one linear model.

    @property
    def n_predictors(self) -> int:
        return len(self.model.predictors)

    def working_index(self, observed: Indices) -> Indices:
        return observed if self.n_predictors == 1 else np.repeat(observed, self.n_predictors)

    def working_columns(
        self, matrix: Floats, feeds: Sequence[str], rows: Indices | slice
    ) -> Floats:
        """Returns some working rows of X or of a Z, transposed."""
        if self.n_predictors == 1:
            # take is several times faster than indexing with an array.
            return matrix.T[:, rows] if isinstance(rows, slice) else matrix.T.take(rows, axis=1)
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.n_rows * self.n_predictors))
        observations, turns = np.divmod(rows, self.n_predictors)
        names = [predictor.name for predictor in self.model.predictors]
        is_fed = np.equal.outer([names.index(name) for name in feeds], turns)
        return np.asarray(matrix.T.take(observations, axis=1) * is_fed)

    def block_columns(self, block: Block, rows: Indices | slice) -> Floats:
        """Returns the block's working rows in the elimination's coordinates, transposed."""
        terms = (self.terms[term.stem] for term in block.terms)
        return np.vstack([d.basis.T @ self.working_columns(d.Z, d.term.feeds, rows) for d in terms])

    def on_rows(self, block: Block, effects: Floats) -> Floats:
        """Takes effects as (width, draws, levels), and returns their part in each working row."""
        columns, index = (
            self.block_columns(block, slice(None)),
            self.working_index(self.index(block)),
        )
        return np.asarray(np.einsum("an,asn->sn", columns, np.take(effects, index, axis=2)))

    @cached_property
    def nests(self) -> tuple[Nest, ...]:
        groups = {data.term.group_stem: data for data in self.terms.values()}
        n_levels = {stem: len(data.levels) for stem, data in groups.items()}
        nested = {
            (inner, outer)
            for inner, outer in permutations(groups, 2)
            if n_levels[inner] >= n_levels[outer]
            and lies_within(groups[inner].index, groups[outer].index)
        }
        return arrange(self.model, n_levels, nested)

    def parents(self, block: Block, outer: Block) -> Indices:
        return _parents(self.index(block), block.n_levels, self.index(outer))

    @cached_property
    def X(self) -> Floats:
        """The columns that are eliminated. Thresholds add an intercept to the design's."""
        X = self.design.X.to_numpy(dtype=float)
        return np.column_stack([np.ones(len(X)), X]) if self.model.thresholds else X

    @cached_property
    def _feeds(self) -> list[str]:
        """The predictor of each of X's columns."""
        predictors = self.model.predictors
        shift = [predictors[0].name] if self.model.thresholds else []
        return shift + [predictor.name for predictor in predictors for _ in predictor.coefficients]

    @cached_property
    def _X_factor(self) -> Floats:
        return _factor_by_predictor(self.X, self._feeds)

    def fixed_part(self, beta: Floats) -> Floats:
        """Returns X @ beta in each working row."""
        if self.n_predictors == 1:
            return self.X @ beta
        is_fed = np.equal.outer(
            self._feeds, [predictor.name for predictor in self.model.predictors]
        )
        return np.ravel(self.X @ (beta[:, None] * is_fed))

    @cached_property
    def bounded(self) -> list[int]:
        """The columns of X whose coefficients have bounds."""
        return [k + bool(self.model.thresholds) for k in self.model.bounded_coefficients]

    @cached_property
    def to_beta(self) -> Floats:
        """X @ to_beta has orthonormal free columns, then the bounded ones, orthogonal to those."""
        free = [k for k in range(self.model.n_eliminated) if k not in self.bounded]
        basis = orthogonal_basis(self._X_factor[:, free])
        overlaps = (self._X_factor[:, free] @ basis).T @ self._X_factor[:, self.bounded]
        to_beta = np.zeros((self.model.n_eliminated,) * 2)
        to_beta[free] = np.hstack([basis, -basis @ overlaps])
        to_beta[self.bounded, len(free) :] = np.eye(len(self.bounded))
        return to_beta

    def fixed_columns(self, rows: Indices | slice) -> Floats:
        """Returns X's working rows in the elimination's coordinates, transposed."""
        return self.to_beta.T @ self.working_columns(self.X, self._feeds, rows)

    def least_squares(self, y: Floats) -> Floats:
        n = self.model.n_eliminated
        pieces = (
            np.vstack([self.fixed_columns(rows), y[rows]]).T for rows in chunks(len(y), n + 1)
        )
        factor = triangular_factor(pieces, n + 1)
        return np.asarray(self.to_beta @ np.linalg.solve(factor[:n, :n], factor[:n, n]))

    @cached_property
    def mean_X(self) -> Floats:
        return np.asarray(self.design.X.to_numpy(dtype=float).mean(axis=0))

    def centring(self, parameter: Parameter) -> Floats:
        """The prior of a coefficient or a threshold applies to its value plus this @ beta."""
        model, shares = self.model, np.zeros(len(self.mean_X))
        if parameter.is_centred and parameter not in model.coefficients:
            shares[model.predictors[0].columns] = -self.mean_X[model.predictors[0].columns]
        elif parameter.is_centred:
            own = model.predictor_of(parameter).columns
            shares[own][1:] = self.mean_X[own][1:]
        return shares

    @cached_property
    def default_prior(self) -> DefaultPrior:
        """Each predictor's rows are rescaled, so that the first one's sd serves for all."""
        model, shift = self.model, int(bool(self.model.thresholds))
        sd = (
            float(self.value(model.coefficients[0].default.arguments[0]))
            if model.coefficients
            else 1
        )
        positions: list[int] = []
        rows, centres = [np.empty((0, len(model.coefficients)))], [np.empty(0)]
        for predictor in (predictor for predictor in model.predictors if predictor.coefficients):
            first, columns = predictor.coefficients[0], predictor.columns
            own = [k for k, c in enumerate(predictor.coefficients, columns.start) if not c.stated]
            own_sd, *constant = map(self.value, first.default.arguments)
            # Below the intercept's row, the factor is that of the centred columns.
            start = shift + columns.start + first.is_centred
            factor = self._X_factor[start : shift + columns.stop, shift:]
            basis = orthogonal_basis(factor[:, own])
            level = 0 if first.is_centred else sum(constant)
            positions += own
            rows.append(sd / own_sd * (factor[:, own] @ basis).T @ factor)
            centres.append(sd / own_sd * level * (self.mean_X[own] @ basis))
        return DefaultPrior(positions, np.vstack(rows), np.concatenate(centres), sd)

    @cached_property
    def category_counts(self) -> Floats:
        return category_counts(self.design.response, self.design.frequencies)

    @cached_property
    def threshold_centres(self) -> Floats:
        return np.array([self.value(t.default.arguments[0]) for t in self.model.thresholds])

    @cached_property
    def threshold_spacing(self) -> Floats:
        """From gaps to thresholds whose mean, weighted by how well each is known, is zero."""
        counts = self.category_counts
        sums = np.tri(len(counts) - 1, len(counts) - 2, k=-1)
        return np.asarray(sums - np.average(sums, axis=0, weights=counts[1:] + counts[:-1]))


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
            block.times,
            block.feeds,
        )
        for block, coding in zip(design.random, design.coding.random, strict=True)
    )
    has_trials = design.trials is not None and (
        design.formula.has_trials or bool((design.trials != 1).any())
    )
    added = possible_terms(design.formula).difference(CENSORED, TRUNCATED)
    added = added.union(design.terms.kinds_of_range)
    return Outline(
        formula=design.formula,
        family=design.family,
        terms=terms,
        response_terms=added.union(
            [ResponseTerm.of_weights(design.family)]
            if has_trials or design.weights is not None
            else []
        ),
        has_offset=design.offset is not None,
        columns=tuple(design.X.columns),
        categories=design.categories,
        feeds=design.feeds,
        other_offsets=frozenset(design.other_offsets),
        smallest_response=float(design.response.min()),
    )


def _factor_by_predictor(matrix: Floats, feeds: Sequence[str]) -> Floats:
    """Factors the working rows' mean square, in which different predictors do not overlap."""
    factor = np.zeros((len(feeds), len(feeds)))
    for name in dict.fromkeys(feeds):
        own = slice(first := feeds.index(name), first + feeds.count(name))
        factor[own, own] = mean_square_factor(matrix[:, own])
    return factor


def _is_uncentred(name: object, column: Floats) -> bool:
    return not str(name).endswith("(Intercept)") and bool(
        abs(column.mean()) > _FAR_FROM_ZERO * column.std(ddof=1)
    )


def _parents(index: Indices, n_levels: int, outer_index: Indices) -> Indices:
    parents = np.empty(n_levels, dtype=np.intp)
    parents[index] = outer_index
    return parents
