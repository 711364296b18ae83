"""The default priors. Their numbers are Stan expressions, which the runtime can evaluate too."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..families import IDENTITY, QUANTILE_LINKS, Auxiliary, Categorical, ResponseData, Support
from ..priors import JointNormal, JointNormalAround, Prior, ThresholdNormal, half_t
from ..roles import RowData
from ..stan.tree import REAL, Expr, Operand, call, lift, typed
from ..stan.variables import (
    CATEGORIES,
    OFFSET,
    ROW_VALUES,
    TRIALS,
    WEIGHTS,
    N,
    data,
    indexes,
    offset_of,
    statistic,
    term_design,
    term_width,
)
from .outline import Outline
from .response_terms import ResponseTerm

PRIOR_SD = 2.5


def response_data(outline: Outline) -> ResponseData:
    family, terms = outline.family, outline.response_terms
    trials = TRIALS if ResponseTerm.TRIALS in terms else None
    types = {
        Support.REAL: ROW_VALUES,
        Support.POSITIVE: typed("vector", N, lower=0),
        Support.PROPORTION: typed("vector", N, lower=0, upper=1),
        Support.COUNT: typed("int", array=(N,), lower=0),
        Support.SUCCESSES: typed("int", array=(N,), lower=0, upper=None if trials else 1),
        Support.ORDINAL: indexes(N, CATEGORIES),
        Support.UNORDERED: indexes(N, CATEGORIES),
    }
    comment = f"The {'successes in' if trials else 'response,'} {outline.formula.response_name}."
    y = data("y", types[family.support], comment, RowData.RESPONSE)
    real_y: Expr = call("to_vector", y) if family.support.is_discrete else y
    share = real_y.over(call("fmax", call("to_vector", trials), 1)) if trials else real_y
    ordinary = family.ordinary_rows(real_y)
    modelled = family.modelled(share if ordinary is None else share[ordinary.rows])
    has_weights = not terms.isdisjoint({ResponseTerm.PRECISIONS, ResponseTerm.FREQUENCIES})
    return ResponseData(
        y,
        real_y,
        modelled,
        trials,
        WEIGHTS if has_weights else None,
        ResponseTerm.PRECISIONS in terms,
        ordinary,
    )


@dataclass(frozen=True)
class Defaults:
    """`unit` and `coefficient` are those of the mean's predictor."""

    outline: Outline

    @cached_property
    def response(self) -> ResponseData:
        return response_data(self.outline)

    @cached_property
    def unit(self) -> Operand:
        link, y = self.outline.family.link, self.response.modelled
        if self.outline.family.has_unit_scale:
            return 1
        if link is IDENTITY:
            value: Expr = call("sd", y - self._offset if self.outline.has_offset else y)
        else:
            value = abs(link.power) * call("pow", call("mean", y), link.power - 1) * call("sd", y)
        comment = "The response's sd on the scale of the linear predictor."
        return statistic("response_scale", REAL, comment, value)

    @cached_property
    def coefficient(self) -> Prior:
        sd: Operand = PRIOR_SD
        if isinstance(self.unit, Expr):
            comment = "The sd of the coefficients' prior along prior_rows."
            sd = statistic("prior_sd", REAL, comment, PRIOR_SD * self.unit)
        if self.outline.family.has_thresholds:
            return JointNormal((sd,))
        comment = "The estimate of a model that has only an intercept."
        return JointNormal((sd, statistic("null_fit", REAL, comment, self._intercept_only_fit())))

    def other_coefficient(self, own: Auxiliary) -> Prior:
        """For the predictor of another parameter, whose link leaves it no unit."""
        centre = own.link.of_mean(lift(own.typical(self.response)))
        if own.name in self.outline.other_offsets:
            centre -= call("mean", offset_of(own.name))
        return JointNormalAround((PRIOR_SD, centre))

    def sds(
        self, stem: str, label: str, feeds: Sequence[str], has_unit_columns: bool, is_shared: bool
    ) -> list[Prior]:
        """One for each of `feeds`, which names the predictor of each sd's column."""
        width = term_width(stem, label)
        Z, found = term_design(stem, label, width), []
        for position, name in enumerate(feeds, 1):
            has_unit = name == self.outline.family.mean_name and isinstance(self.unit, Expr)
            scale = lift(self.unit if has_unit else PRIOR_SD)
            prefix = "scale" if name == feeds[0] else f"scale{feeds.index(name) + 1}"
            comment = f"The scale of the sds' prior in {label}."
            if has_unit_columns:
                found.append(half_t(self.unit if has_unit else PRIOR_SD))
            elif is_shared:
                size = call("sqrt", call("mean", call("columns_dot_self", Z)) / N)
                found.append(half_t(statistic(prefix, REAL, comment, scale / size, stem)))
            else:
                value = scale.over(call("root_mean_squares", Z))
                scales = statistic(prefix, typed("vector", width), comment, value, stem)
                found.append(half_t(scales[position]))
        return found

    def threshold(self, position: int) -> Prior:
        weights = self.response.weights or call("ones_vector", N)
        shares = call("cumulative_shares", self.response.y, weights, CATEGORIES)
        value = self.outline.family.link.of_mean(shares)
        if self.outline.has_offset:
            value += call("mean", OFFSET)
        comment = "The centres of the thresholds' prior."
        centres = statistic("threshold_centre", typed("vector", CATEGORIES - 1), comment, value)
        return ThresholdNormal((centres[position + 1], PRIOR_SD))

    @property
    def _offset(self) -> Expr:
        return self.response.where_modelled(OFFSET)

    def _intercept_only_fit(self) -> Expr:
        response, family = self.response, self.outline.family
        if isinstance(family, Categorical):
            seen = lift(family.log_odds[0].typical(response))
            return seen - call("mean", OFFSET) if self.outline.has_offset else seen
        exposure = call("to_vector", response.trials) if response.trials else response.weights
        exposure = exposure and response.where_modelled(exposure)
        n_rows = N if response.ordinary is None else response.ordinary.size
        size = n_rows if exposure is None else call("sum", exposure)

        def weighted_sum(values: Expr) -> Expr:
            return call("dot_product", exposure, values) if exposure else call("sum", values)

        # Half a count keeps the link finite where nothing was ever observed.
        if family.support is Support.SUCCESSES:
            mean = (call("sum", response.y) + 0.5) / (size + 1)
        else:
            total = weighted_sum(response.modelled)
            mean = (total + 0.5 if family.support.is_discrete else total) / size
        fit = family.link.of_mean(mean)
        if not self.outline.has_offset:
            return fit
        match family.link.kind:
            case "power":
                return fit - weighted_sum(self._offset) / size
            case "log":
                return fit - call("log", weighted_sum(call("exp", self._offset)) / size)
            case "quantile":
                number, each = QUANTILE_LINKS.index(family.link) + 1, call("ones_vector", n_rows)
                successes, trials = mean * size, exposure or each
                return call("matching_intercept", successes, trials, self._offset, number)
