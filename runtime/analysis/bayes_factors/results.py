"""Bayes factors as users get them."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...support.estimates import Estimates
from ...support.extras import require

_LARGEST_LOG = 700


@dataclass(frozen=True, repr=False)
class BayesFactor:
    name: str
    log_bf10: float
    error: float  # The Monte Carlo standard error of log_bf10 is the relative one of bf10.
    prior: str
    method: str
    notes: tuple[str, ...]  # These are reasons for doubt.
    remarks: tuple[str, ...] = ()  # These say what was tested, and on which draws.

    @property
    def bf10(self) -> float:
        """How many times as probable the data are with the coefficient as without it."""
        return _exp(self.log_bf10)

    @property
    def bf01(self) -> float:
        return _exp(-self.log_bf10)

    @property
    def ok(self) -> bool:
        return not self.notes

    def __repr__(self) -> str:
        side = "a non-zero" if self.log_bf10 > 0 else "a zero"
        lines = [
            f"Bayes factor for {self.name}: BF10 = {_number(self.log_bf10)} "
            f"(Monte Carlo error {self.error:.1%}, by {self.method})",
            f"The data favour {side} coefficient by {_number(abs(self.log_bf10))} to 1.",
            f"Prior: {self.prior}",
        ]
        notes = (textwrap.fill(note, 100) for note in (*self.remarks, *self.notes))
        return "\n".join([*lines, *notes])


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """One coefficient's Bayes factor under several priors."""

    factors: tuple[BayesFactor, ...]

    @property
    def table(self) -> Estimates:
        columns = ("bf10", "error", "log_bf10", "method", "ok")
        table = Estimates(
            {column: [getattr(factor, column) for factor in self.factors] for column in columns},
            pd.Index([factor.prior for factor in self.factors], name="prior"),
        )
        doubts = (f"{factor.prior}: {note}" for factor in self.factors for note in factor.notes)
        return table.noting(*self.factors[0].remarks, *doubts)

    def plot(self) -> Any:
        """A matplotlib figure, with bars of two Monte Carlo errors."""
        pyplot, table = require("matplotlib.pyplot", "plot"), self.table
        figure, axes = pyplot.subplots(figsize=(6.4, 1.4 + 0.35 * len(table)), layout="constrained")
        powers, places = table["log_bf10"] / math.log(10), range(len(table))
        axes.errorbar(powers, places, xerr=2 * table["error"] / math.log(10), fmt="o-")
        axes.axvline(0, color="grey", linestyle="--", linewidth=1)
        low, high = min(powers.min(), -0.5), max(powers.max(), 0.5)
        if high - low < 4:
            steps = [digit * 10.0**power for power in range(-4, 4) for digit in (1, 3)]
            ticks = [math.log10(step) for step in steps]
            axes.set_xticks(ticks, [f"{step:g}" for step in steps])
        else:
            axes.locator_params(axis="x", integer=True)
            axes.xaxis.set_major_formatter(lambda power, _: f"$10^{{{power:g}}}$")
        axes.set_xlim(low - 0.08 * (high - low), high + 0.08 * (high - low))
        axes.set_yticks(places, table.index)
        axes.set_ylim(len(table) - 0.5, -0.5)
        axes.set_xlabel("BF10: above 1 the data favour an effect")
        axes.set_title(f"Evidence for {self.factors[0].name}, by prior", parse_math=False)
        figure.supxlabel(textwrap.fill(" ".join(table.notes), 100), size="small", parse_math=False)
        return figure

    def __repr__(self) -> str:
        shown = self.table[["bf10", "error", "method"]].assign(
            bf10=[_number(factor.log_bf10) for factor in self.factors],
            error=[f"{factor.error:.1%}" for factor in self.factors],
        )
        title = f"Bayes factors for {self.factors[0].name}"
        return "\n".join([title, shown.to_string(), *self.table.notes])


def _exp(log: float) -> float:
    return math.exp(log) if log < _LARGEST_LOG else math.inf


def _number(log: float) -> str:
    return f"{math.exp(log):.3g}" if abs(log) < _LARGEST_LOG else f"10^{log / math.log(10):.1f}"
