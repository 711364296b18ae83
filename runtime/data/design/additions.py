"""Reads brms's weights(), se(), cens() and trunc(), or refuses them with the first bad row."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import Additions, Family, Variable

from ...maths.families.lookup import ends_of_support
from ...maths.families.row_terms import RowTerms
from ...support.arrays import Floats
from .invocation import require_numbers
from .labels import row_name
from .rows import Rows
from .values import Factor, Mask, Value

_LEFT, _NONE, _RIGHT, _INTERVAL = -1, 0, 1, 2
_WORDS = {"left": _LEFT, "none": _NONE, "right": _RIGHT, "interval": _INTERVAL}
_OTHER_LABELS = {str(code): code for code in _WORDS.values()} | {"TRUE": _RIGHT, "FALSE": _NONE}
_CODINGS = "Use left, none, right or interval; -1, 0, 1 or 2; or TRUE for right and FALSE for none."


class TermReader:
    """`values` has each addition's value in the rows, under the variable's name."""

    def __init__(
        self,
        additions: Additions,
        values: Mapping[str, Value],
        family: Family,
        trials: Floats | None,
        rows: Rows,
    ) -> None:
        self._added, self._values, self._family, self._rows = additions, values, family, rows
        self._least, self._most = ends_of_support(family, 1.0 if trials is None else trials)

    def all_terms(self, name: str, y: Floats) -> RowTerms:
        terms = replace(self.bounds(), frequencies=self._frequencies(), se=self.se())
        if terms.lower is not None and terms.upper is not None:
            is_below = y <= terms.lower if self._family.support.is_discrete else y < terms.lower
            rule = "That is outside the bounds of trunc(). Correct them, or remove such rows."
            self._rows.refuse(is_below | (y > terms.upper), f"The response {name}", y, rule)
        if self._added.censoring is None:
            return terms
        low, high = self._censored(self._added.censoring, name, y)
        if terms.lower is not None and terms.upper is not None:
            rule = (
                "It is censored towards a bound of trunc(), where brms's likelihood would count "
                "values beyond the bound. Code the row as an interval that ends at the bound."
            )
            is_beyond = (low < terms.lower) | (high > terms.upper)
            self._rows.refuse(is_beyond, f"The response {name}", y, rule)
        return replace(terms, low=low, high=high)

    def se(self) -> Floats | None:
        if (variable := self._added.se) is None:
            return None
        se, rule = self._numbers(variable), "Standard errors must be finite and not negative."
        self._rows.refuse((se < 0) | np.isinf(se), variable.name, se, rule)
        if self._added.replaces_sigma:
            rule = "Without sigma = TRUE, a standard error must be above 0."
            self._rows.refuse(se == 0, variable.name, se, rule)
        return se

    def bounds(self) -> RowTerms:
        added, infinite = self._added, np.full(len(self._rows), np.inf)
        if added.lower is None and added.upper is None:
            return RowTerms()
        lower = self._end(added.lower) if added.lower else -infinite
        upper = self._end(added.upper) if added.upper else infinite
        self._rows.refuse(lower >= upper, "The lower bound", lower, "It must be below the upper.")
        if self._family.point_masses:
            rule = f"The {self._family.name} family has no values below 0. Leave that bound out."
            self._rows.refuse(np.isfinite(lower) & (lower <= 0), "The lower bound", lower, rule)
        # A count may equal its lower bound, so its range begins above the count before.
        lower = lower - self._family.support.is_discrete
        rule = f"That leaves the {self._family.name} family no values."
        self._rows.refuse(
            lower >= self._most, "The lower bound", lower + self._family.support.is_discrete, rule
        )
        self._rows.refuse(upper <= self._least, "The upper bound", upper, rule)
        lower, upper = self._opened(lower, upper)
        return RowTerms(lower=lower, upper=upper)

    def _frequencies(self) -> Floats | None:
        if (variable := self._added.weights) is None:
            return None
        weights, rule = self._numbers(variable), "Weights must be finite and not negative."
        self._rows.refuse((weights < 0) | np.isinf(weights), variable.name, weights, rule)
        if not weights.any():
            raise DataError(f"The weight {variable.name} is 0 in every row.")
        return weights

    def _censored(self, variable: Variable, name: str, y: Floats) -> tuple[Floats, Floats]:
        """As in brms, a right-censored count is above its y, and so is one in an interval."""
        codes, rows, response = self._codes(variable), self._rows, f"The response {name}"
        is_interval, end = codes == _INTERVAL, y
        if (second := self._added.censoring_end) is not None:
            end = self._end(second, is_interval)
            rule = f"The end of an interval must be above its start, {name}."
            rows.refuse(is_interval & ~(end > y), second.name, end, rule)
        else:
            rule = f"It starts an interval, which needs an end: write cens({variable.name}, y2)."
            rows.refuse(is_interval, response, y, rule)
        low = np.where(codes == _LEFT, -np.inf, y)
        high = np.where(codes == _RIGHT, np.inf, np.where(is_interval, end, y))
        is_exact = codes == _NONE
        rule = f"It is censored, but the {self._family.name} family has no values beyond it."
        rows.refuse(~is_exact & ((low >= self._most) | (high <= self._least)), response, y, rule)
        if self._family.point_masses and not self._family.support.is_discrete:
            rule = f"In the {self._family.name} family, a range cannot begin or end at 0."
            rows.refuse(~is_exact & (y == 0), response, y, rule)
        low, high = self._opened(low, high)
        rule = "It is censored so that any value is possible, and says nothing. Remove the row."
        rows.refuse(~is_exact & np.isinf(low) & np.isinf(high), response, y, rule)
        return np.where(is_exact, y, low), np.where(is_exact, y, high)

    def _codes(self, variable: Variable) -> Floats:
        value = self._values[variable.name]
        if not isinstance(value, Factor):
            codes = self._numbers(variable)
            self._rows.refuse(
                ~np.isin(codes, list(_WORDS.values())), variable.name, codes, _CODINGS
            )
            return codes
        codes = np.array([_code_of(label) for label in value.levels])[value.codes]
        if (is_bad := np.isnan(codes)).any():
            label, row = value.levels[value.codes[is_bad][0]], self._rows.positions[is_bad][0]
            raise DataError(f"{variable.name} is {label!r} in {row_name(row)}. {_CODINGS}")
        return np.asarray(codes)

    def _end(self, variable: Variable, is_used: Mask | bool = True) -> Floats:
        values = self._numbers(variable)
        if self._family.support.is_discrete:
            rule = f"In the {self._family.name} family, the end of a range is a whole number."
            self._rows.refuse(is_used & (values != np.rint(values)), variable.name, values, rule)
        return values

    def _opened(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return np.where(low <= self._least, -np.inf, low), np.where(
            high >= self._most, np.inf, high
        )

    def _numbers(self, variable: Variable) -> Floats:
        return require_numbers(self._values[variable.name], variable.expression).values.copy()


def _code_of(label: str) -> float:
    """brms takes any abbreviation of its words."""
    words = (code for word, code in _WORDS.items() if label and word.startswith(label))
    return next(words, _OTHER_LABELS.get(label, np.nan))
