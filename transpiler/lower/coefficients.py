"""The coefficients in the fast forms: the last to be eliminated, and the first to be substituted.

In the sums X is orthogonal, and its coefficients there are called `coef`. Those with a bounded
prior come last, and are ordinary parameters.
"""

from dataclasses import dataclass

from ..roles import ModelData, PilotData, Sampled
from ..stan.tree import (
    REAL,
    Array,
    Assign,
    Constant,
    Expr,
    Global,
    Name,
    Number,
    Statement,
    Type,
    call,
    column,
    let,
    typed,
)
from ..stan.variables import CATEGORIES, data
from .context import BETA, Context
from .elimination import n_coefficients, n_eliminated
from .parameters import N_THRESHOLDS, coefficient_priors, declare_element, threshold_priors

_THRESHOLDS = Name("thresholds", typed("vector", N_THRESHOLDS))
# Every fast form reaches beta through a fixed linear map, whose Jacobian this is.
LINEAR_MAP = Constant(
    data(
        "beta_log_det",
        REAL,
        "The log determinant of the fixed linear map to beta.",
        PilotData.BETA_LOG_DETERMINANT,
    )
)


@dataclass(frozen=True)
class Coefficients:
    context: Context

    @property
    def beta(self) -> Name | None:
        return BETA if self.context.model.coefficients else None

    @property
    def thresholds(self) -> Name | None:
        return _THRESHOLDS if self.context.model.thresholds else None

    @property
    def bounded(self) -> dict[int, Expr]:
        model = self.context.model
        return {
            k: declare_element(f"beta{k + 1}", model.coefficients[k], Sampled.BETA, k)
            for k in model.bounded_coefficients
        }

    @property
    def has_free(self) -> bool:
        return self.context.model.n_eliminated > len(self.bounded)

    @property
    def n_free(self) -> Expr:
        return n_eliminated(self.context, -len(self.bounded))

    @property
    def z(self) -> Global:
        type_ = typed("vector", n_coefficients(self.context, -len(self.bounded)))
        comment = "The standardised fixed effects."
        return Global("raw_beta", "parameters", type_, comment, Sampled.STANDARDISED_BETA)

    @property
    def square(self) -> Type:
        size = n_eliminated(self.context, 1)
        return typed("matrix", size, size)

    @property
    def coef_type(self) -> Type:
        return typed("vector", n_eliminated(self.context))

    @property
    def whole_cross(self) -> Global:
        comment = "The cross-product of [X, y], with X made orthogonal and y less a rough fit."
        return data("whole_cross", self.square, comment, PilotData.WHOLE_CROSS)

    @property
    def prior_cross(self) -> Global:
        comment = (
            "The coefficients' prior, written as further rows of [X, y], has this cross-product."
        )
        return data("prior_cross", self.square, comment, PilotData.PRIOR_CROSS)

    def factorise(self, body: list[Statement], name: str, cross: Expr) -> Expr:
        return let(body, self.square, name, call("cholesky_decompose", cross + self.prior_cross))

    def leading(self, factor: Expr) -> Expr:
        return factor[1 : self.n_free, 1 : self.n_free]

    def log_determinant(self, factor: Expr) -> Expr:
        return call("sum", call("log", call("head", call("diagonal", factor), self.n_free)))

    def location(self, factor: Expr) -> Expr:
        """The free coefficients' mean given the others, times their factor, as a row."""
        free, beyond = self.n_free, n_eliminated(self.context, 1 - len(self.bounded))
        if not self.bounded:
            return factor[beyond, 1:free]
        return residual_weights(self._bounded_coef).T * factor[beyond:, 1:free]

    def solve(self, factor: Expr, row: Expr) -> Expr:
        """All of coef, where the free ones times their factor are `row`."""
        if not self.has_free:
            return self._bounded_coef
        free = call("mdivide_right_tri_low", row, self.leading(factor)).T
        return call("append_row", free, self._bounded_coef) if self.bounded else free

    def from_coef(self, coef: Expr) -> Expr:
        size = n_coefficients(self.context)
        comment = "This turns coefficients on the orthogonal columns into those on X."
        to_beta = data("to_beta", typed("matrix", size, size), comment, PilotData.TO_BETA)
        return self._reference + to_beta * coef

    def report(self, outputs: list[Statement], body: list[Statement], value: Expr) -> None:
        """Declares and assigns beta and the thresholds, as far as the model has them."""
        reported: dict[Name | None, Expr] = {self.beta: value[2:] if self.thresholds else value}
        if self.thresholds:
            reported[self.thresholds] = self._spacing() - value[1]
        for variable, own in reported.items():
            if variable is not None:
                body.append(Assign(let(outputs, variable.type, variable.name), own))

    def priors(self) -> list[Statement]:
        statements = []
        if self.beta:
            positions = range(len(self.context.model.coefficients))
            bounded = self.bounded
            elements = [bounded.get(k, self.beta[k + 1]) for k in positions]
            statements += coefficient_priors(self.context, self.beta, elements)
        if self.thresholds:
            statements += threshold_priors(self.context, self.thresholds, self.beta)
        return statements

    @property
    def _reference(self) -> Global:
        type_ = typed("vector", n_coefficients(self.context))
        comment = "The fit of these rough coefficients is taken out of y in the sums."
        return data("reference", type_, comment, PilotData.REFERENCE_BETA)

    @property
    def _bounded_coef(self) -> Expr:
        first = 2 if self.thresholds else 1
        positions = Array(tuple(Number(first + k) for k in self.bounded))
        return column(self.bounded.values()) - self._reference[positions]

    def _spacing(self) -> Expr:
        """The thresholds around their weighted mean, whose shift is the first coefficient."""
        if len(self.context.model.thresholds) == 1:
            return call("zeros_vector", 1)
        type_, comment = (
            typed("vector", CATEGORIES - 2, lower=0),
            "The gaps between the thresholds.",
        )
        gaps = Global("gaps", "parameters", type_, comment, Sampled.THRESHOLD_GAPS)
        type_ = typed("matrix", N_THRESHOLDS, CATEGORIES - 2)
        comment = "This turns the gaps into thresholds whose weighted mean is zero."
        return data("spacing", type_, comment, ModelData.THRESHOLD_SPACING) * gaps


def residual_weights(coef: Expr) -> Expr:
    """The combination of [X, y] that is the residual."""
    return call("append_row", -coef, 1)
