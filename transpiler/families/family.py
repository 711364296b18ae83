"""What every family must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import ClassVar

from ..formula import MEAN
from ..notation import Brackets, Math, Script, Text, joined
from ..priors import Bounds, ExponentialOnPower, Prior, half_t
from ..stan.tree import REAL, Expr, Operand, Statement, Type, call, is_scalar, let, typed
from ..stan.variables import N, derived, statistic
from .links import LOG, Link
from .row_sets import RowSet
from .tails import Cut, StanTails


class Support(Enum):
    """The values that a response can take: whether they are whole, and the range of their mean."""

    REAL = False, (None, None)
    POSITIVE = False, (0, None)
    PROPORTION = False, (0, 1)
    COUNT = True, (0, None)
    SUCCESSES = True, (0, 1)
    ORDINAL = True, (None, None)
    UNORDERED = True, (None, None), False

    def __init__(self, is_discrete: bool, mean_range: Bounds, has_mean: bool = True) -> None:
        self.is_discrete, self.mean_range, self.has_mean = is_discrete, mean_range, has_mean


@dataclass(frozen=True)
class ResponseData:
    """The response's data in a program."""

    y: Expr
    real_y: Expr  # This is a vector even if y holds integers.
    modelled: Expr  # The predictor describes this: y, its log, or the share of successes.
    trials: Expr | None
    weights: Expr | None
    has_precisions: bool = False  # Otherwise any weights are frequencies.
    # If there are point masses, `modelled` holds only these other rows.
    ordinary: RowSet | None = None

    def where_modelled(self, values: Expr) -> Expr:
        return values if self.ordinary is None else values[self.ordinary.rows]


@dataclass(frozen=True)
class Auxiliary:
    """A parameter of a family besides its mean."""

    name: str
    comment: str
    symbol: Math
    default: Callable[[ResponseData], Prior]
    range: Bounds = (0, None)
    link: Link = LOG  # It applies if the parameter has a predictor of its own.
    # The default prior of that predictor is centred on this value of the parameter.
    typical: Callable[[ResponseData], Operand] = lambda _: 1
    is_optional: bool = False  # The model then has it only if the formula gives it a predictor.
    # If weights are precisions, a row's parameter is this one times its weight to this power.
    weight_power: float = 0
    # If the likelihood levels off as the parameter grows, a flat prior on it is improper.
    levels_off: bool = False
    is_below_response: bool = False  # As one number for all rows, it lies below the smallest.

    def without_precisions(self) -> "Auxiliary":
        """The same parameter, for a family whose weights count rows."""
        return replace(self, weight_power=0)


@dataclass(frozen=True)
class StanArguments:
    """What a likelihood is written from. The parameters already reflect any precision weights."""

    response: ResponseData
    eta: Expr
    parameters: Mapping[str, Expr]
    body: list[Statement]
    # These are the linear predictors of the parameters that have one.
    linear: Mapping[str, Expr] = field(default_factory=dict)
    subset: RowSet | None = None  # If it is set, everything here holds only these rows.

    @property
    def size(self) -> Expr:
        return N if self.subset is None else self.subset.size

    @property
    def row_values(self) -> Type:
        return typed("vector", self.size)

    def named(self, name: str) -> str:
        return name if self.subset is None else f"{name}_{self.subset.name}"

    def let(self, name: str, value: Expr) -> Expr:
        """stanli evaluates a helper's argument anew at each use, unless it is a variable."""
        return let(self.body, self.row_values, self.named(name), value)

    def derived(self, name: str, comment: str, value: Expr) -> Expr:
        """A value for each row that depends on the data alone."""
        return derived(self.named(name), self.row_values, comment, value)

    def spread(self, value: Expr) -> Expr:
        return call("rep_vector", value, self.size) if is_scalar(value) else value

    def total(self, value: Expr) -> Expr:
        return self.size * value if is_scalar(value) else call("sum", value)

    def log_of(self, own: Auxiliary) -> Expr:
        """From a linear predictor, the log stays finite where the parameter would round to 0."""
        if own.name in self.linear:
            return own.link.log_mean(self.linear[own.name])
        return call("log", self.parameters[own.name])

    def log_complement_of(self, own: Auxiliary) -> Expr:
        if own.name in self.linear:
            return own.link.log_complement(self.linear[own.name])
        return call("log1m", self.parameters[own.name])

    def within(self, subset: RowSet) -> "StanArguments":
        """The same for some of the rows. What the likelihood does not read is dropped later."""
        inner, whole = replace(self, subset=subset), self.response

        def of_data(name: str, values: Expr, are_whole: bool) -> Expr:
            type_ = typed("int", array=(subset.size,)) if are_whole else inner.row_values
            comment = f"The values of {name} in rows_{subset.name}."
            return derived(inner.named(name), type_, comment, values[subset.rows])

        def of_each(pattern: str, values: Mapping[str, Expr]) -> dict[str, Expr]:
            return {
                name: x if is_scalar(x) else inner.let(pattern.format(name), x[subset.rows])
                for name, x in values.items()
            }

        are_counts = whole.y != whole.real_y
        y = of_data("y", whole.y, are_counts)
        real_y = call("to_vector", y) if are_counts else y
        trials = whole.trials and of_data("trials", whole.trials, True)
        return replace(
            inner,
            response=replace(whole, y=y, real_y=real_y, trials=trials),
            eta=inner.let("eta", self.eta[subset.rows]),
            parameters=of_each("own_{}", self.parameters),
            linear=of_each("eta_{}", self.linear),
        )

    @property
    def real_trials(self) -> Expr:
        trials = self.response.trials
        return call("ones_vector", self.size) if trials is None else call("to_vector", trials)

    @property
    def log_y(self) -> Expr:
        return self.derived("log_y", "The log of the response.", call("log", self.response.real_y))

    @property
    def log_factorial(self) -> Expr:
        value = call("lgamma", self.response.real_y + 1)
        return self.derived("log_factorial", "The log of each count's factorial.", value)

    @property
    def log_ways(self) -> Expr:
        trials, y = self.real_trials, self.response.real_y
        value = call("lgamma", trials + 1) - self.log_factorial - call("lgamma", trials - y + 1)
        return self.derived("log_ways", "The log binomial coefficients.", value)


@dataclass(frozen=True)
class Symbols:
    """What the distribution in an equation is written from."""

    mean: Math
    weight: Math | None
    has_trials: bool
    predicted: frozenset[str]  # These parameters have predictors of their own.
    known_variance: Math | None = None  # If it is given, it stands in the place of sigma's.

    @property
    def variance(self) -> Math:
        squared = self.known_variance or Script("σ", above="2")
        return squared if self.weight is None else (squared, "/", self.weight)

    @property
    def precision(self) -> Math:
        return "φ" if self.weight is None else (self.weight, "φ")

    def by_mean(self, name: str, shape: Math) -> Math:
        return applied(Text(name), (Text("mean"), "=", self.mean), (Text("shape"), "=", shape))


def applied(name: Math, *arguments: Math) -> Math:
    return name, Brackets(joined(arguments, ","))


@dataclass(frozen=True)
class Family(ABC):
    """A response distribution with its link. Unless it says otherwise, it allows no shortcut."""

    link: Link

    name: ClassVar[str]
    support: ClassVar[Support]
    links: ClassVar[tuple[Link, ...]]  # The first is the default.
    definition: ClassVar[str]  # The heading of a program states it.
    auxiliary: ClassVar[tuple[Auxiliary, ...]] = ()
    logs_response: ClassVar[bool] = False  # The predictor then describes log(y).
    is_symmetric: ClassVar[bool] = False  # The modelled response is symmetric about its mean.
    most_trials: ClassVar[int | None] = None
    splits_into_trials: ClassVar[bool] = False  # A row's trials are independent cases.
    # These values have a chance of their own, apart from the rest of the distribution.
    point_masses: ClassVar[tuple[int, ...]] = ()
    # The runtime can tell whether flat priors leave this family's posterior proper.
    takes_flat_priors: ClassVar[bool] = False

    @abstractmethod
    def log_density(self, given: StanArguments) -> Expr:
        """Each row's log density, as a vector."""

    @abstractmethod
    def notation(self, symbols: Symbols) -> Math:
        """The distribution as an equation shows it."""

    def built_in(self, given: StanArguments) -> list[Statement]:
        """The same for all rows together through Stan's own distribution, if there is one."""
        return []

    def log_chance_of_zero(self, given: StanArguments) -> Expr:
        """A family of counts needs it to be the base of another."""
        raise NotImplementedError(self.name)

    def ordinary_rows(self, y: Expr, name: str = "other") -> RowSet | None:
        """The rows that are not at a point mass, if the family has any."""
        if not self.point_masses:
            return None
        marks = y.times(1 - y) if 1 in self.point_masses else y
        condition = f"y is not {' or '.join(map(str, self.point_masses))}"
        return RowSet.of(name, condition, call("other_rows", marks))

    def modelled(self, y: Expr) -> Expr:
        """The response on the scale of the mean, for the default priors."""
        return call("log", y) if self.is_on_log_scale else y

    @property
    def is_on_log_scale(self) -> bool:
        """Whether mu is the mean of a log, and so can be any number."""
        return self.logs_response

    @property
    def has_unit_scale(self) -> bool:
        """Whether a change of 1 in the linear predictor is large, whatever the response's unit."""
        return self.link.has_unit_scale

    @property
    def is_cut_at_zero(self) -> bool:
        """Whether the linear predictor describes counts from which the zeros are removed."""
        return False

    def tails(self, cut: Cut) -> StanTails:
        """Each row's log probabilities on either side of a value, if the family has them."""
        raise NotImplementedError

    @property
    def has_tails(self) -> bool:
        """They are never inherited, since they would be those of another distribution."""
        return "tails" in vars(type(self))

    @property
    def is_normal(self) -> bool:
        """Whether the modelled response is normal around the linear predictor, with sd sigma."""
        return False

    @property
    def sums_rows(self) -> bool:
        """Whether the sum of rows with one linear predictor says as much as the rows do."""
        return False

    @property
    def open_side(self) -> int:
        """The sign of the infinite linear predictor at which a continuous density levels off."""
        return 0

    @property
    def weights_are_precisions(self) -> bool:
        """Otherwise a row counts as often as its weight says."""
        return any(parameter.weight_power for parameter in self.auxiliary)

    @property
    def mean_name(self) -> str:
        """That of the first predictor, which the likelihood gets as eta."""
        return self.mean_names[0]

    @property
    def mean_names(self) -> tuple[str, ...]:
        """These predictors have the response's own formula."""
        return (MEAN,)

    def with_categories(self, categories: Sequence[str]) -> "Family":
        """The family for a response that has these categories."""
        return self

    @property
    def below_response(self) -> tuple[str, ...]:
        """A row has no density unless these parameters lie below its response."""
        return tuple(own.name for own in self.auxiliary if own.is_below_response)

    @property
    def has_residual(self) -> bool:
        """Whether each row has normal or similar noise of its own, with the scale sigma."""
        return any(own.name == SIGMA.name for own in self.auxiliary)

    @property
    def has_thresholds(self) -> bool:
        return self.support is Support.ORDINAL


def residual_scale(response: ResponseData) -> Expr:
    value: Expr = call("sd", response.modelled)
    if response.weights is not None and response.has_precisions:
        value *= call("sqrt", call("mean", response.weights))
    return statistic("residual_scale", REAL, "The scale of sigma's prior.", value)


SIGMA = Auxiliary(
    "sigma",
    "The residual sd.",
    "σ",
    lambda response: half_t(residual_scale(response)),
    typical=residual_scale,
    weight_power=-0.5,
)


def shape(comment: str, weight_power: float = 0, levels_off: bool = False) -> Auxiliary:
    """A shape that is the inverse square of a coefficient of variation."""
    default = ExponentialOnPower((1, 0.5))
    return Auxiliary(
        "shape", comment, "φ", lambda _: default, weight_power=weight_power, levels_off=levels_off
    )
