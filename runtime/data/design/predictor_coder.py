"""Deciding how each variable of the terms is coded: as numbers, or as a factor with contrasts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lmer2stan.grammar import DataError, OptionError, names_in, suggest
from lmer2stan.transpiler import Formula, RandomTerm, Terms, Variable

from .coding import FactorCoding, MatrixCoding, NumericCoding, VariableCoding
from .contrasts import Contrasts, code_factor, contrast_keys
from .matrices import MAX_BLOCK_WIDTH, MAX_COLUMNS, check_size_and_names, code_matrix, side_by_side
from .rows import Rows
from .suspect_text import refuse_placeholders
from .values import Factor, Matrix, Numbers, Value, as_factor


def _stacked(
    parts: Sequence[tuple[str, Terms]], codings: Mapping[str, VariableCoding]
) -> MatrixCoding:
    return side_by_side([(predictor, code_matrix(terms, codings)) for predictor, terms in parts])


class PredictorCoder:
    def __init__(
        self,
        values: Mapping[str, Value],
        rows: Rows,
        contrasts: Contrasts,
        declared: Mapping[str, Any],
    ) -> None:
        if not isinstance(contrasts, Mapping):
            raise OptionError('contrasts must be a dict, such as {"condition": "contr.sum"}.')
        self._values = values
        self._rows = rows
        self._contrasts = contrasts
        self._declared = declared
        self._factor_keys: set[str] = set()
        self.remarks: list[str] = []

    def fixed(self, formula: Formula, has_thresholds: bool) -> MatrixCoding:
        # Thresholds act as an intercept, so the factors beside them need only contrasts.
        mean = replace(formula.fixed, intercept=formula.has_intercept or has_thresholds)
        others = [(part.parameter, part.fixed) for part in formula.submodels]
        codings = {v.name: self._code(v, False) for v in formula.fixed_variables}
        coding = _stacked([(formula.mean_name, mean), *others], codings)
        check_size_and_names(coding, MAX_COLUMNS, "The fixed part")
        return coding

    def random(self, term: RandomTerm) -> MatrixCoding:
        for variable in term.grouping:
            value = self._values[variable.name]
            self._rows.refuse_infinite(variable.name, value)
            refuse_placeholders(variable.name, value, self._rows, is_group=True)
        # lme4 makes a grouping variable a factor on the left of its own bar too.
        grouping = {name for variable in term.grouping for name in names_in(variable.expression)}
        codings = {v.name: self._code(v, v.column in grouping) for v in term.variables}
        for _, terms in term.parts:
            has_factor = any(isinstance(codings[v.name], FactorCoding) for v in terms.variables)
            if has_factor and not terms.is_centred:
                raise DataError(
                    f"In the term for {term.group}, brms would give a factor beside 0 + Intercept "
                    "a column for every level too. Write 1 + for contrasts, or 0 + for the levels."
                )
        coding = _stacked(term.parts, codings)
        check_size_and_names(coding, MAX_BLOCK_WIDTH, f"The term {term.label}")
        return coding

    def refuse_stray_contrasts(self, formula: Formula, columns: Collection[str]) -> None:
        """As in R, contrasts may be set on a column that this formula has no term for."""
        in_terms = {key for variable in formula.regressors for key in contrast_keys(variable)}
        for key in self._contrasts:
            if key in self._factor_keys:
                continue
            if key in in_terms:
                raise OptionError(
                    f"{key!r} has contrasts but is numeric in the formula. Write factor({key})."
                )
            if key not in columns:
                nearest = suggest(str(key), [*columns, *in_terms])
                raise OptionError(f"{key!r} has contrasts but is not a column.{nearest}")

    def _code(self, variable: Variable, is_grouping: bool) -> VariableCoding:
        value = self._values[variable.name]
        self._rows.refuse_infinite(variable.name, value)
        if isinstance(value, Matrix):
            return NumericCoding(value.suffixes)
        if not is_grouping:
            if isinstance(value, Factor) and value.objection:
                raise DataError(value.objection)
            if value.remark:
                self.remarks.append(value.remark)
        refuse_placeholders(variable.name, value, self._rows, is_group=False)
        if isinstance(value, Numbers) and not is_grouping:
            if not value.logical:
                return NumericCoding()
            # R keeps both levels of a logical, even if one never occurs.
            return self._factor(variable, as_factor(value).with_levels(["FALSE", "TRUE"]))
        return self._factor(variable, as_factor(value).without_unused())

    def _factor(self, variable: Variable, factor: Factor) -> FactorCoding:
        if len(factor.levels) < 2:
            raise DataError(
                f"The factor {variable.name} is {factor.levels[0]!r} in every row that is used, "
                "so it has no effect to estimate. Remove it from the formula."
            )
        self._factor_keys.update(contrast_keys(variable))
        return code_factor(variable, factor, self._contrasts, self._declared)
