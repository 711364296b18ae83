"""The rows that a program's likelihood reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, assert_never

import numpy as np

from lmer2stan.transpiler import Global, RangeData, ResponseTerm, RowData

from ...data.design.design import Design
from ...support.arrays import Floats, Indices


@dataclass(frozen=True)
class LikelihoodRows:
    """They are the design's own, or fewer that say the same. The mappings' keys are stems."""

    design: Design
    response: Floats
    X: Floats
    Z: Mapping[str, Floats]
    level: Mapping[str, Indices]
    trials: Floats | None = None
    offset: Floats | None = None
    Z_by_effect: Mapping[str, Floats] = field(default_factory=dict)
    # If X is stored as its distinct rows, this is what `distinct_rows` returned.
    distinct: tuple[Indices, Indices] | None = None

    def value(self, item: Global, role: RowData) -> Any:
        match role:
            case RowData.N_ROWS:
                return len(self.response)
            case RowData.N_CATEGORIES:
                return len(self.design.categories or ())
            case RowData.RESPONSE:
                if item.type.base != "int":
                    return self.response
                return self.response.astype(int) + bool(self.design.categories)
            case RowData.TRIALS:
                assert self.trials is not None
                return self.trials.astype(int)
            case RowData.WEIGHTS:
                frequencies = self.design.frequencies
                return self.design.precisions if frequencies is None else frequencies
            case RowData.STANDARD_ERRORS:
                return self.design.terms.se
            case RowData.OFFSET:
                return self.design.other_offsets[item.owner] if item.owner else self.offset
            case RowData.X:
                return self.X
            case RowData.Z:
                return self.Z[item.owner]
            case RowData.LEVEL:
                return self.level[item.owner] + 1
            case RowData.Z_BY_EFFECT:
                return self.Z_by_effect[item.owner]
            case RowData.N_DISTINCT_ROWS:
                return len(self._distinct[0])
            case RowData.DISTINCT_ROWS:
                return self.X[self._distinct[0]]
            case RowData.ROW_OF_X:
                return self._distinct[1] + 1
            case _:
                assert_never(role)

    def of_ranges(self, owner: str, role: RangeData) -> Any:
        terms, term = self.design.terms, ResponseTerm.__members__.get(owner.upper())
        if term is None:
            rows, low, high = np.delete(np.arange(len(self.response)), terms.censored), None, None
        else:
            rows, low, high = terms.ranges(term)
        match role:
            case RangeData.N_ROWS:
                return len(rows)
            case RangeData.ROWS:
                return rows + 1
            case RangeData.LOW:
                return low
            case RangeData.HIGH:
                return high
            case _:
                assert_never(role)

    @property
    def _distinct(self) -> tuple[Indices, Indices]:
        assert self.distinct is not None
        return self.distinct
