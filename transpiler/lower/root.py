"""The coefficients in the fast forms: the last step of the sweep, and the first on the way back.

The sweep's columns are X made orthogonal, and the response less a rough fit. Its
coefficients are called `coef`. Those with a bounded prior come last and are ordinary parameters.
"""

from dataclasses import dataclass

from ..stan.tree import Array, Expr, Global, Number, Row, Source, Statement, Type, call, let, typed
from .context import CATEGORIES, Context, P, data
from .parameters import N_THRESHOLDS, coefficient_priors, parameter, threshold_priors
from .sweep import n_coefficients, swept


@dataclass(frozen=True)
class Root:
    context: Context

    @property
    def held(self) -> dict[int, Global]:
        coefficients = self.context.model.coefficients
        return {
            k: parameter(
                f"beta{k + 1}", coefficients[k], Source("beta", "", k), None, coefficients[k].name
            )
            for k in self.context.model.bounded_coefficients
        }

    @property
    def has_free(self) -> bool:
        return self.context.model.n_swept > len(self.held)

    @property
    def n_free(self) -> Expr:
        return swept(self.context, -len(self.held))

    @property
    def z(self) -> Global:
        type_ = typed("vector", n_coefficients(self.context, -len(self.held)))
        return Global(
            "raw_beta", "parameters", type_, "standardised fixed effects", Source("raw_beta")
        )

    def square_data(self, name: str, comment: str) -> Global:
        size = swept(self.context, 1)
        return data(name, typed("matrix", size, size), comment, name)

    @property
    def whole_cross(self) -> Global:
        return self.square_data("whole_cross", "cross-product of [X, y]")

    @property
    def prior_cross(self) -> Global:
        return self.square_data("prior_cross", "the coefficients' prior as rows of [X, y], squared")

    def factorise(self, body: list[Statement], name: str, cross: Expr) -> Expr:
        value = call("cholesky_decompose", cross + self.prior_cross)
        return let(body, self.prior_cross.type, name, value)

    def leading(self, factor: Expr) -> Expr:
        return factor[1 : self.n_free, 1 : self.n_free]

    def log_determinant(self, factor: Expr) -> Expr:
        return call("sum", call("log", call("head", call("diagonal", factor), self.n_free)))

    def location(self, factor: Expr) -> Expr:
        """The free coefficients' mean given the others, times their factor, as a row."""
        free, beyond = self.n_free, swept(self.context, 1 - len(self.held))
        if not self.held:
            return factor[beyond, 1:free]
        return call("append_row", -self._held_coef, 1).T * factor[beyond:, 1:free]

    def solve(self, factor: Expr, row: Expr) -> Expr:
        """All of coef, where the free ones times their factor are `row`."""
        if not self.has_free:
            return self._held_coef
        free = call("mdivide_right_tri_low", row, self.leading(factor)).T
        return call("append_row", free, self._held_coef) if self.held else free

    @property
    def coef_type(self) -> Type:
        return typed("vector", swept(self.context))

    @property
    def _anchor(self) -> Global:
        type_ = typed("vector", n_coefficients(self.context))
        return data("anchor", type_, "rough coefficients, whose fit is taken out of y", "anchor")

    @property
    def _held_coef(self) -> Expr:
        first = 2 if self.context.model.thresholds else 1
        positions = Array(tuple(Number(first + k) for k in self.held))
        return Row(tuple(self.held.values())).T - self._anchor[positions]

    def from_coef(self, coef: Expr) -> Expr:
        size = n_coefficients(self.context)
        comment = "from coefficients on the orthogonal columns to beta"
        return (
            self._anchor + data("to_beta", typed("matrix", size, size), comment, "to_beta") * coef
        )

    def reported(self, value: Expr) -> dict[str, tuple[Type, Expr]]:
        """beta and the thresholds, as far as the model has them, from all the coefficients."""
        model = self.context.model
        if not model.thresholds:
            return {"beta": (typed("vector", P), value)}
        beta = {"beta": (typed("vector", P), value[2:])} if model.coefficients else {}
        return {**beta, "thresholds": (typed("vector", N_THRESHOLDS), self._spacing() - value[1])}

    def _spacing(self) -> Expr:
        """The thresholds around their weighted mean, whose shift is the first coefficient."""
        if len(self.context.model.thresholds) == 1:
            return call("zeros_vector", 1)
        type_ = typed("vector", CATEGORIES - 2, lower=0)
        gaps = Global("gaps", "parameters", type_, "between thresholds", Source("gaps", lower=0))
        type_ = typed("matrix", N_THRESHOLDS, CATEGORIES - 2)
        return data("spacing", type_, "from gaps to centred thresholds", "spacing") * gaps

    def priors(self, beta: Expr | None, thresholds: Expr | None) -> list[Statement]:
        statements = []
        if beta is not None:
            positions = range(len(self.context.model.coefficients))
            elements = [self.held.get(k, beta[k + 1]) for k in positions]
            statements += coefficient_priors(self.context, beta, elements)
        if thresholds is not None:
            statements += threshold_priors(self.context, thresholds, beta)
        return statements


def given_by(coef: Expr) -> Expr:
    """The combination of [X, y] that is the residual."""
    return call("append_row", -coef, 1)
