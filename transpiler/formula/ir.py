"""A formula after its term algebra has been carried out."""

from dataclasses import dataclass, field
from typing import Literal

from lmer2stan.grammar import Call, Name, Node, deparse

Structure = Literal["us", "diag", "cs", "ar1"]
# This names the mean's predictor. Any other is named after its parameter.
MEAN = "mu"


def prefixed(predictor: str, column: str) -> str:
    """Name a column among those of all the predictors."""
    return column if predictor == MEAN else f"{predictor}_{column}"


@dataclass(frozen=True)
class Variable:
    """A column, or an expression that computes one: `x`, `log(rt)`, `poly(x, 2)`."""

    name: str
    expression: Node = field(compare=False, repr=False)

    @classmethod
    def of(cls, expression: Node) -> "Variable":
        return cls(deparse(expression), expression)

    @property
    def column(self) -> str | None:
        """The data column, if the variable is nothing but that."""
        return self.expression.name if isinstance(self.expression, Name) else None

    @property
    def plain_name(self) -> str:
        """The name without backticks around a lone column."""
        return self.column or self.name


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction."""

    variables: tuple[Variable, ...]
    # Per variable: earlier terms hold the rest of this one, so a factor here needs only contrasts.
    has_margin: tuple[bool, ...]

    @property
    def label(self) -> str:
        return ":".join(variable.name for variable in self.variables)


@dataclass(frozen=True)
class Terms:
    """The columns of one model matrix: the fixed part, or the left of a bar."""

    intercept: bool
    terms: tuple[Term, ...]
    # Removed variables are listed too: as in R, their missing values still drop rows.
    mentioned: tuple[Variable, ...]
    # After brms's `0 + Intercept` this is False, and the intercept is one of its class b.
    is_centred: bool = True

    @property
    def label(self) -> str:
        return " + ".join([str(int(self.intercept)), *(term.label for term in self.terms)])

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(v for term in self.terms for v in term.variables))


@dataclass(frozen=True)
class RandomTerm:
    # Each part names the predictor that it feeds. Only brms's `(x | id | g)` joins several.
    parts: tuple[tuple[str, Terms], ...]
    grouping: tuple[Variable, ...]
    structure: Structure
    hom: bool
    double_bar: bool

    @property
    def effects(self) -> Terms:
        return self.parts[0][1]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables on the left of the bar, in all the parts."""
        return tuple(dict.fromkeys(v for _, terms in self.parts for v in terms.variables))

    @property
    def group(self) -> str:
        if len(self.grouping) == 1:
            return self.grouping[0].plain_name
        return self._grouping_label

    @property
    def intercept_only(self) -> bool:
        return len(self.parts) == 1 and not self.effects.terms

    @property
    def label(self) -> str:
        bar = "||" if self.double_bar else "|"
        parts = (own.label if name == MEAN else f"{name}: {own.label}" for name, own in self.parts)
        inside = f"{'; '.join(parts)} {bar} {self._grouping_label}"
        if self.double_bar or self.structure == "us":
            return f"({inside})"
        if self.hom != hom_by_default(self.structure):
            inside += f", hom = {str(self.hom).upper()}"
        return f"{self.structure}({inside})"

    @property
    def _grouping_label(self) -> str:
        return ":".join(variable.name for variable in self.grouping)


def hom_by_default(structure: Structure) -> bool:
    return structure == "ar1"


@dataclass(frozen=True)
class Submodel:
    """The fixed part of one parameter's predictor."""

    parameter: str
    fixed: Terms
    offsets: tuple[Variable, ...]


@dataclass(frozen=True)
class Additions:
    """What brms's terms after the response's bar say of each row. Any of them may be a constant."""

    trials: Variable | None = None
    weights: Variable | None = None
    se: Variable | None = None
    censoring: Variable | None = None
    censoring_end: Variable | None = None
    lower: Variable | None = None
    upper: Variable | None = None
    se_with_sigma: bool = False

    @property
    def truncates(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def replaces_sigma(self) -> bool:
        """Whether the known standard errors are all the noise that the rows have."""
        return self.se is not None and not self.se_with_sigma

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(value for value in vars(self).values() if isinstance(value, Variable))


@dataclass(frozen=True)
class Formula:
    text: str
    response: Variable
    fixed: Terms
    offsets: tuple[Variable, ...]
    # In the order written. lme4's final order depends on the data, so the design decides it.
    random: tuple[RandomTerm, ...]
    additions: Additions
    submodels: tuple[Submodel, ...]
    constants: tuple[tuple[str, float], ...]
    family: str | None  # This is R's call as text, if the formula states one.
    is_lme4: bool  # This is False if the text uses any of brms's syntax.
    mean_name: str = MEAN  # `fixed` and `offsets` belong to the predictor of this name.

    @property
    def fixed_parts(self) -> tuple[Submodel, ...]:
        """The fixed parts of all the predictors, starting with the mean's."""
        return (Submodel(self.mean_name, self.fixed, self.offsets), *self.submodels)

    @property
    def fixed_variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(v for part in self.fixed_parts for v in part.fixed.variables))

    @property
    def regressors(self) -> tuple[Variable, ...]:
        """The variables that have coefficients, whether fixed or varying by group."""
        varying = (variable for term in self.random for variable in term.variables)
        return tuple(dict.fromkeys([*self.fixed_variables, *varying]))

    @property
    def response_name(self) -> str:
        return self.response.name

    @property
    def has_trials(self) -> bool:
        return self.has_failures or self.additions.trials is not None

    @property
    def has_failures(self) -> bool:
        """Whether the response is cbind(successes, failures)."""
        left = self.response.expression
        return isinstance(left, Call) and left.function == "cbind"

    @property
    def has_offset(self) -> bool:
        return bool(self.offsets)

    @property
    def has_intercept(self) -> bool:
        return self.fixed.intercept

    @property
    def predictors(self) -> tuple[Variable, ...]:
        """Every variable right of any ~, once: fixed, random, grouping and offsets."""
        variables = [v for part in self.fixed_parts for v in part.fixed.mentioned]
        for term in self.random:
            variables += [*(v for _, terms in term.parts for v in terms.mentioned), *term.grouping]
        variables += [v for part in self.fixed_parts for v in part.offsets]
        return tuple(dict.fromkeys(variables))
