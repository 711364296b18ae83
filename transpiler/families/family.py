"""What every family must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

from ..formula import MEAN
from ..notation import Brackets, Math, Script, Text, joined
from ..priors import Bounds, ExponentialOnPower, Prior, half_t
from ..stan.tree import REAL, Expr, Operand, Statement, call, let
from ..stan.variables import ROW_VALUES, derived, statistic
from .links import LOG, Link
from .tails import Cut, StanTails


class Support(Enum):
    """The values that a response can take: whether they are whole, and the range of their mean."""

    REAL = False, (None, None)
    POSITIVE = False, (0, None)
    COUNT = True, (0, None)
    SUCCESSES = True, (0, 1)
    ORDINAL = True, (None, None)

    def __init__(self, is_discrete: bool, mean_range: Bounds) -> None:
        self.is_discrete, self.mean_range = is_discrete, mean_range


@dataclass(frozen=True)
class ResponseData:
    """The response's data in a program."""

    y: Expr
    real_y: Expr  # This is a vector even if y holds integers.
    modelled: Expr  # The predictor describes this: y, its log, or the share of successes.
    trials: Expr | None
    weights: Expr | None
    has_precisions: bool = False  # Otherwise any weights are frequencies.


@dataclass(frozen=True)
class Auxiliary:
    """A parameter of a family besides its mean."""

    name: str
    comment: str
    symbol: str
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


@dataclass(frozen=True)
class StanArguments:
    """What a likelihood is written from. The parameters already reflect any precision weights."""

    response: ResponseData
    eta: Expr
    parameters: Mapping[str, Expr]
    body: list[Statement]

    def let(self, name: str, value: Expr) -> Expr:
        """stanli evaluates a helper's argument anew at each use, unless it is a variable."""
        return let(self.body, ROW_VALUES, name, value)

    @property
    def log_y(self) -> Expr:
        comment = "The log of the response."
        return derived("log_y", ROW_VALUES, comment, call("log", self.response.real_y))

    @property
    def log_factorial(self) -> Expr:
        value = call("lgamma", self.response.real_y + 1)
        return derived("log_factorial", ROW_VALUES, "The log of each count's factorial.", value)


@dataclass(frozen=True)
class Symbols:
    """What the distribution in an equation is written from."""

    mean: Math
    weight: Math | None
    has_trials: bool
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

    @abstractmethod
    def log_density(self, given: StanArguments) -> Expr:
        """Each row's log density, as a vector."""

    @abstractmethod
    def notation(self, symbols: Symbols) -> Math:
        """The distribution as an equation shows it."""

    def built_in(self, given: StanArguments) -> list[Statement]:
        """The same for all rows together through Stan's own distribution, if there is one."""
        return []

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
        return MEAN

    @property
    def has_residual(self) -> bool:
        """Whether each row has normal or similar noise of its own, with the scale sigma."""
        return SIGMA in self.auxiliary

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
