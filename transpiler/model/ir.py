"""A model is predictors that feed likelihoods, and group effects that feed the predictors."""

from dataclasses import dataclass, replace
from typing import Literal

from ..correlations import Correlation, Unstructured
from ..families import Family, Link, ResponseData
from ..formula import RandomTerm
from ..priors import (
    BetaOverRange,
    Bounds,
    ConstantPrior,
    Flat,
    JointNormal,
    Lkj,
    Normal,
    Prior,
    ThresholdNormal,
    Uniform,
    overlap,
)
from ..stan.names import of_family
from ..stan.tree import Operand
from .outline import Outline
from .response_terms import ResponseTerm


@dataclass(frozen=True)
class Parameter:
    """A parameter as the summary reports it. Without data, one stands for its whole class."""

    name: str
    default: Prior
    range: Bounds = (None, None)
    stated: Prior | None = None
    key: str | None = None  # The user stated the prior under this key.
    is_stated_centred: bool = False

    @property
    def prior(self) -> Prior:
        return self.stated or self.default

    @property
    def variable(self) -> str:
        """Its name in Stan, if it is one of the family's own parameters."""
        return of_family(self.name)

    @property
    def is_flat(self) -> bool:
        return isinstance(self.prior, Flat)

    @property
    def is_constant(self) -> bool:
        return isinstance(self.prior, ConstantPrior)

    @property
    def bounds(self) -> Bounds:
        """Where it can lie under its prior."""
        return overlap(self.prior.support, self.range)

    @property
    def is_centred(self) -> bool:
        """Whether the prior of this intercept or threshold holds at the predictors' means."""
        return self.is_stated_centred if self.stated else isinstance(self.default, ThresholdNormal)

    @property
    def scope(self) -> str:
        """Words to follow the prior, where it is cut to a range or holds at the means."""
        lower, upper = self.bounds
        if self.stated and self.is_centred:
            return ", at the predictors' means"
        if self.bounds == self.prior.support or isinstance(self.prior, Lkj | BetaOverRange):
            return ""
        if lower is None or upper is None:
            return f", above {lower:.4g}" if upper is None else f", below {upper:.4g}"
        if isinstance(self.prior, Uniform) and not self.stated:
            return ""  # A default spans the whole range, whose end may depend on the data.
        return f", between {lower:.4g} and {upper:.4g}"


@dataclass(frozen=True)
class Predictor:
    """A linear predictor, which gives one parameter of a family through a link."""

    name: str
    link: Link
    coefficients: tuple[Parameter, ...]
    # All predictors' columns stand side by side in one X. This one's begin here, counted from 0.
    first_column: int
    has_offset: bool
    unit: Operand  # A change of this size in it is large, but not absurd.

    @property
    def columns(self) -> slice:
        return slice(self.first_column, self.first_column + len(self.coefficients))


@dataclass(frozen=True)
class GroupEffects:
    """The effects of one random term. Each level has one for each column."""

    source: RandomTerm
    stem: str
    group_stem: str
    group_label: str  # This is `Subject.1` where two parameters would otherwise share a name.
    columns: tuple[str, ...] | None
    feeds: tuple[str, ...]  # Each column adds to the predictor of this name.
    sds: tuple[Parameter, ...]
    correlation: Correlation
    cors: tuple[Parameter, ...]  # They go by column of the lower triangle, and share one prior.

    @property
    def width(self) -> int:
        assert self.columns is not None, "Only the direct form is lowered without data."
        return len(self.columns)

    @property
    def has_one_sd(self) -> bool:
        return self.source.hom or self.source.intercept_only or len(self.columns or ()) == 1

    @property
    def has_correlation_matrix(self) -> bool:
        """Whether the program yields a whole matrix, rather than one correlation or none."""
        return type(self.correlation) is Unstructured

    @property
    def is_orthogonalised(self) -> bool:
        """Whether the priors apply after the columns are made orthogonal."""
        return self.has_correlation_matrix and not any(p.stated for p in self.sds + self.cors)

    @property
    def correlation_prior(self) -> Prior:
        """On what the program samples. Flat is lkj(1), and lkj on one number is a beta."""
        prior, default = self.cors[0].prior, self.cors[0].default
        if not isinstance(prior, Flat | Lkj):
            return prior
        eta = prior.arguments or (1,)
        return (
            Lkj(eta) if self.has_correlation_matrix else BetaOverRange(eta + default.arguments[1:])
        )

    def output(self, kind: Literal["sd", "cor", "Lambda", "b"]) -> str:
        """The name under which every form of the program yields this."""
        return f"{kind}_{self.stem}"


@dataclass(frozen=True)
class Likelihood:
    """A response, its family, and where each of the family's parameters comes from."""

    response: ResponseData
    family: Family
    terms: frozenset[ResponseTerm]
    predictors: tuple[Predictor, ...]  # The first gives the mean.
    scalars: tuple[Parameter, ...]
    thresholds: tuple[Parameter, ...]

    @property
    def has_sigma(self) -> bool:
        """Whether one residual sd is estimated for all the rows."""
        return self.family.has_residual and any(own.name == "sigma" for own in self.scalars)

    # Each shortcut below lists what it can take, so anything new rules it out until it is listed.

    @property
    def is_linear_normal(self) -> bool:
        """Whether the rows are normal around one linear predictor, with sds sigma / sqrt(w)."""
        is_plain = len(self.predictors) == 1 and self.terms <= {ResponseTerm.PRECISIONS}
        return is_plain and self.family.is_normal

    @property
    def sums_rows(self) -> bool:
        """Whether rows with one linear predictor can be replaced by their sum."""
        is_plain = len(self.predictors) == 1 and self.terms <= {ResponseTerm.TRIALS}
        return is_plain and self.family.sums_rows


@dataclass(frozen=True)
class Model:
    outline: Outline
    likelihood: Likelihood
    terms: tuple[GroupEffects, ...]
    prior_only: bool
    given_priors: str | tuple[tuple[str, str], ...]  # They are as the user gave them.

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return self.likelihood.predictors

    @property
    def coefficients(self) -> tuple[Parameter, ...]:
        """Those of all predictors, in the order of X's columns."""
        return tuple(c for predictor in self.predictors for c in predictor.coefficients)

    @property
    def thresholds(self) -> tuple[Parameter, ...]:
        return self.likelihood.thresholds

    @property
    def auxiliary(self) -> tuple[Parameter, ...]:
        return self.likelihood.scalars

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the order of the summary."""
        random = (parameter for term in self.terms for parameter in term.sds + term.cors)
        return (*self.thresholds, *self.coefficients, *random, *self.auxiliary)

    def predictor_of(self, coefficient: Parameter) -> Predictor:
        return next(p for p in self.predictors if coefficient in p.coefficients)

    def with_prior(self, coefficient: Parameter, stated: Prior | None) -> "Model":
        """The same model with another prior on one coefficient, or with its default."""
        changed = replace(
            coefficient,
            range=(None, None),
            stated=stated,
            key=coefficient.name if stated else None,
            is_stated_centred=False,
        )
        predictors = tuple(
            replace(
                p, coefficients=tuple(changed if c is coefficient else c for c in p.coefficients)
            )
            for p in self.predictors
        )
        return replace(self, likelihood=replace(self.likelihood, predictors=predictors))

    @property
    def n_eliminated(self) -> int:
        """The fast forms treat the thresholds' common shift as one more coefficient, the first."""
        return len(self.coefficients) + bool(self.thresholds)

    @property
    def bounded_coefficients(self) -> tuple[int, ...]:
        return tuple(k for k, c in enumerate(self.coefficients) if c.bounds != (None, None))

    @property
    def has_normal_coefficients(self) -> bool:
        """Whether the coefficients' log prior is quadratic, so that they can be integrated."""
        is_quadratic = (isinstance(c.prior, JointNormal | Normal | Flat) for c in self.coefficients)
        return all(is_quadratic) and not self.bounded_coefficients
