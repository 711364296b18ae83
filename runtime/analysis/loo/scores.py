"""Cross-validation as users get it."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...support.arrays import Floats, Indices
from ...support.estimates import Estimates
from .cases import Cases
from .psis import largest_reliable_k


def standard_error(values: Floats, counts: Floats) -> float:
    """Says how the counted values' sum would vary over other data that might be collected."""
    n = counts.sum()
    return float(np.sqrt(counts @ (values - counts @ values / n) ** 2 * n / (n - 1)))


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """A unit is what is left out at once: one case, or all the cases of a group."""

    scores: pd.DataFrame  # It holds the elpd, p_loo and pareto_k of each distinct unit.
    counts: Floats  # Each of those occurs this often.
    cases: Cases
    unit: Indices  # This gives each case's unit.
    rows: Indices  # These are the fitted rows' positions in the data.
    by: str | None
    n_draws: int
    failures: tuple[str, ...]

    @property
    def elpd(self) -> float:
        """The sum of the log densities of what was left out. Higher is better."""
        return float(self.counts @ self.scores["elpd"])

    @property
    def se(self) -> float:
        return standard_error(self.scores["elpd"].to_numpy(), self.counts)

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(self.counts @ self.scores["p_loo"])

    @property
    def p_loo_se(self) -> float:
        return standard_error(self.scores["p_loo"].to_numpy(), self.counts)

    @property
    def left_out(self) -> str:
        if self.by is not None:
            return f"Leaving out each of {len(self.scores):,} levels of {self.by}"
        if len(self.scores) == len(self.rows) and (self.counts == 1).all():
            return f"Leaving out each of {len(self.rows):,} rows"
        return f"Leaving out each of the {self.counts.sum():,.10g} cases in {len(self.rows):,} rows"

    @property
    def pointwise(self) -> pd.DataFrame:
        """By row or group, the sums of its units' elpd and p_loo, and their highest Pareto k."""
        totals = self.scores.mul(self.counts, axis=0).groupby(level=0, sort=False).sum()
        totals["pareto_k"] = self.scores["pareto_k"].groupby(level=0, sort=False).max()
        index = "" if self.by else " A row is given by its position in the data, from 0."
        return Estimates(totals).noting(f"{self.left_out}.{index}", *self.failures)

    @property
    def pareto_k(self) -> "pd.Series[float]":
        return self.pointwise["pareto_k"]

    @property
    def unreliable(self) -> pd.DataFrame:
        """The part of `pointwise` whose Pareto k is too high, worst first."""
        table = self.pointwise
        is_high = table["pareto_k"] > largest_reliable_k(self.n_draws)
        return table[is_high].sort_values("pareto_k", ascending=False)

    @property
    def ok(self) -> bool:
        return not self.failures and self.unreliable.empty

    def __repr__(self) -> str:
        limit, worst = f"{largest_reliable_k(self.n_draws):.2g}", self.unreliable["pareto_k"]
        verdicts = list(self.failures)
        if len(worst):
            units = "levels" if self.by else "rows (by position, from 0)"
            listed = ", ".join(f"{label} ({k:.2f})" for label, k in worst.head().items())
            verdicts.append(
                f"Pareto k is above {limit} for {len(worst):,} of the {units}, highest for "
                f"{listed}. They sway the fit so much that their elpd is likely too high. Check "
                "them for mistakes. If they are right, keep them, and do not rely on this elpd."
            )
        verdicts = verdicts or [f"Every Pareto k is below {limit}: the estimate is reliable."]
        lines = [
            f"{self.left_out}, from {self.n_draws:,} draws",
            f"       {'estimate':>10} {'se':>7}",
            f"elpd   {self.elpd:10.1f} {self.se:7.1f}",
            f"p_loo  {self.p_loo:10.1f} {self.p_loo_se:7.1f}",
        ]
        return "\n".join([*lines, *(textwrap.fill(verdict, 100) for verdict in verdicts)])
