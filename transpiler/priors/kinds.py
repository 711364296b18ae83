"""Each kind of prior: its arguments, its range, its Stan statement and its description."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from ..stan.tree import (
    AddToTarget,
    Constant,
    Expr,
    Index,
    Operand,
    Statement,
    Step,
    Tilde,
    call,
)

Bounds = tuple[float | None, float | None]
Show = Callable[[Operand], str]


def overlap(*ranges: Bounds) -> Bounds:
    lowers, uppers = (
        [end for end in ends if end is not None] for ends in zip(*ranges, strict=True)
    )
    return max(lowers, default=None), min(uppers, default=None)


@dataclass(frozen=True)
class Prior:
    """A distribution that Stan has under this name. A default's arguments may be statistics."""

    name: ClassVar[str]
    argument_names: ClassVar[tuple[str, ...]] = ("location", "scale")
    arguments: tuple[Operand, ...] = ()

    @property
    def support(self) -> Bounds:
        return None, None

    def statements(self, value: Expr, arguments: Sequence[Expr]) -> list[Statement]:
        return [Tilde(value, call(self.name, *arguments))]

    def describe(self, show: Show) -> str:
        return f"{self.name}({', '.join(map(show, self.arguments))})"

    def __str__(self) -> str:
        return self.describe(repr)

    @property
    def numbers(self) -> tuple[float, ...]:
        """The arguments, once they are all plain numbers."""
        numbers = tuple(a for a in self.arguments if not isinstance(a, Expr))
        assert len(numbers) == len(self.arguments), "The runtime must evaluate them first."
        return numbers

    @property
    def whole(self) -> Self:
        """The prior of a whole vector, if this is that of one element."""
        arguments = (a.container if isinstance(a, Index) else a for a in self.arguments)
        return replace(self, arguments=tuple(arguments))


class Normal(Prior):
    name = "normal"


class StudentT(Prior):
    name, argument_names = "student_t", ("df", "location", "scale")


class Cauchy(Prior):
    name = "cauchy"


class DoubleExponential(Prior):
    name = "double_exponential"


class Logistic(Prior):
    name = "logistic"


class _Positive(Prior):
    @property
    def support(self) -> Bounds:
        return 0, None


class Exponential(_Positive):
    name, argument_names = "exponential", ("rate",)


class GammaPrior(_Positive):
    name, argument_names = "gamma", ("shape", "rate")


class InverseGamma(_Positive):
    name, argument_names = "inv_gamma", ("shape", "scale")


class LognormalPrior(_Positive):
    name = "lognormal"


class BetaPrior(Prior):
    name, argument_names = "beta", ("first shape", "second shape")

    @property
    def support(self) -> Bounds:
        return 0, 1


class Uniform(Prior):
    name, argument_names = "uniform", ("lower", "upper")

    @property
    def support(self) -> Bounds:
        """An end that is a statistic must also be an end of the parameter's own range."""
        lower, upper = (None if isinstance(end, Expr) else end for end in self.arguments)
        return lower, upper


class ConstantPrior(Prior):
    """The parameter is known, so a program does not sample it."""

    name, argument_names = "constant", ("value",)

    @property
    def support(self) -> Bounds:
        return self.numbers[0], self.numbers[0]

    def statements(self, value: Expr, arguments: Sequence[Expr]) -> list[Statement]:
        return []


class Flat(Prior):
    name, argument_names = "flat", ()

    def statements(self, value: Expr, arguments: Sequence[Expr]) -> list[Statement]:
        return []

    def describe(self, show: Show) -> str:
        return self.name


class Lkj(Prior):
    """On a correlation matrix, which the program holds as its Cholesky factor."""

    name, argument_names = "lkj", ("eta",)

    def statements(self, value: Expr, arguments: Sequence[Expr]) -> list[Statement]:
        return [Tilde(value, call("lkj_corr_cholesky", *arguments))]


# Users cannot spell the remaining kinds. They serve as defaults.


class BetaOverRange(Prior):
    """A symmetric beta distribution, stretched over the range of one correlation."""

    name, argument_names = "beta", ("eta", "lowest")

    def statements(self, value: Expr, arguments: Sequence[Expr]) -> list[Statement]:
        eta, lowest = arguments[0], self.arguments[1]
        share = (value - lowest if isinstance(lowest, Expr) else value + -lowest) / (1 - lowest)
        return [Tilde(share, call("beta", eta, eta)), Constant(-call("log", 1 - lowest))]

    def describe(self, show: Show) -> str:
        return "beta({0}, {0}) over its range".format(show(self.arguments[0]))


@dataclass(frozen=True)
class ExponentialOnPower(_Positive):
    """For a shape: (unit / shape)^power is the coefficient of variation, and is exponential(1)."""

    name, argument_names = "exponential", ("unit", "power")
    parameter: str = "shape"

    def statements(self, value: Expr, arguments: Sequence[Expr]) -> list[Statement]:
        unit, power = arguments
        variation = call("pow", unit / value, power)
        jacobian = AddToTarget(call("log", power * variation / value))
        comment = "The shape's prior is on the coefficient of variation, which needs a Jacobian."
        return [Step(comment, (Tilde(variation, call("exponential", 1)), jacobian))]

    def describe(self, show: Show) -> str:
        unit, power = self.arguments
        ratio = f"{'mean response' if isinstance(unit, Expr) else unit} / {self.parameter}"
        return f"exponential(1) on {f'sqrt({ratio})' if power == 0.5 else ratio}"


class JointNormal(Prior):
    """On several coefficients: independent normals, once their columns are made orthogonal.

    Their centre is the least-squares fit to a constant. Without one, the columns are centred.
    """

    name, argument_names = "normal", ("sd", "constant")

    def describe(self, show: Show) -> str:
        centre = "the intercept-only fit" if len(self.arguments) > 1 else "zero"
        return (
            f"normal with sd {show(self.arguments[0])} around {centre}, on orthogonalised columns"
        )


class JointNormalAround(JointNormal):
    """The same for a predictor besides the mean's, whose constant is just a typical value."""

    def describe(self, show: Show) -> str:
        sd, centre = map(show, self.arguments)
        return f"normal with sd {sd} around {centre}, on orthogonalised columns"


class ThresholdNormal(Normal):
    """On a threshold less the linear predictor at the means of the predictors."""

    def describe(self, show: Show) -> str:
        sd = show(self.arguments[1])
        return f"ordered normal(link of the cumulative proportions, {sd}), predictors centred"


class HalfStudentT(StudentT, _Positive):
    def describe(self, show: Show) -> str:
        return f"half-{super().describe(show)}"


def half_t(scale: Operand) -> Prior:
    """The default for anything like an sd. The parameter's range cuts it at zero."""
    return HalfStudentT((3, 0, scale))
