"""What brms's response terms say of each row, as arrays."""

from dataclasses import dataclass, fields

import numpy as np

from lmer2stan.transpiler import CENSORED, TRUNCATED, ResponseTerm

from ...support.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class RowTerms:
    """A range leaves out its low end and includes its high one, on the response's own scale.

    An end that cuts off nothing of the family's support is infinite.
    """

    frequencies: Floats | None = None
    se: Floats | None = None
    # The response is known to lie in this range. Where it was observed, the two are equal.
    low: Floats | None = None
    high: Floats | None = None
    # Only a response in this range could have been recorded.
    lower: Floats | None = None
    upper: Floats | None = None

    @property
    def arrays(self) -> dict[str, Floats]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in found.items() if values is not None}

    def take(self, rows: Indices | slice) -> "RowTerms":
        return RowTerms(**{name: values[rows] for name, values in self.arrays.items()})

    def ranges(self, term: ResponseTerm) -> tuple[Indices, Floats, Floats]:
        """Returns the rows that are censored or truncated in this way, and their ends."""
        low, high = (self.low, self.high) if term in CENSORED else (self.lower, self.upper)
        if low is None or high is None:
            return np.empty(0, np.intp), np.empty(0), np.empty(0)
        has_low, has_high = (CENSORED | TRUNCATED)[term]
        is_alike = (np.isfinite(low) == has_low) & (np.isfinite(high) == has_high)
        rows = np.flatnonzero(is_alike & (low < high))
        return rows, low[rows], high[rows]

    @property
    def kinds_of_range(self) -> list[ResponseTerm]:
        return [term for term in CENSORED | TRUNCATED if len(self.ranges(term)[0])]

    @property
    def censored(self) -> Indices:
        if self.low is None or self.high is None:
            return np.empty(0, np.intp)
        return np.flatnonzero(self.low < self.high)

    @property
    def is_truncated(self) -> bool:
        return any(term in TRUNCATED for term in self.kinds_of_range)


NO_TERMS = RowTerms()
