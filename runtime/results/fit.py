"""The Fit: a posterior, and the questions that can be put to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import FormulaError
from lmer2stan.transpiler import Program

from .. import prediction, presentation, selection, storage
from ..arrays import Floats
from ..compiling import Job
from ..design import Design
from ..estimates import Estimates
from ..intervals import ESTIMATES, summarise
from ..sampling import Diagnostics, Settings, convergence_table
from .effects import Effects
from .group_tables import group_tables
from .posterior import Posterior
from .printed import printed_summary
from .queries import evaluate, probability
from .reliability import marks_failed_answers

_LARGEST_SUMMARISED = 1e150  # Its square is still a number.


# The exempt answers hold no estimates, or state the failure in their own way.
@marks_failed_answers(exempt={"bayes_factor", "equation", "loo", "plot", "report", "save"})
@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    job: Job
    settings: Settings
    posterior: Posterior
    diagnostics: Diagnostics
    convergence: dict[str, Floats]  # ess_bulk, ess_tail and rhat of each parameter

    @property
    def program(self) -> Program:
        return self.job.program

    @property
    def design(self) -> Design:
        return self.job.problem.design

    @property
    def priors(self) -> dict[str, str]:
        """Every prior in force, defaults too, by parameter."""
        return self.program.priors

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def failure_notes(self) -> tuple[str, ...]:
        """The sentence that marks whatever is derived from this fit, if it failed its checks."""
        if self.diagnostics.ok:
            return ()
        faults = " and ".join(self.diagnostics.faults)
        return (f"SAMPLING FAILED ITS CHECKS: {faults}. Do not rely on these numbers.",)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.job, self.posterior, self.seed)

    @cached_property
    def _parameters(self) -> dict[str, Floats]:
        names = (quantity.name for quantity in self.posterior.model.quantities)
        return dict(zip(names, self.posterior.reported, strict=True))

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The population-level parameters, with central intervals of probability `prob`."""
        return _table(list(self._parameters), self.posterior.reported, self.convergence, prob)

    def draws(self, expression: str) -> Floats:
        """(chains, draws) of a parameter, or of arithmetic on parameters."""
        return np.asarray(evaluate(expression, self._parameters), dtype=float)

    def describe(
        self, expressions: str | Mapping[str, str] | Iterable[str], prob: float = 0.95
    ) -> pd.DataFrame:
        """The summary's columns for derived quantities. A mapping gives them names."""
        is_several = isinstance(expressions, Iterable) and not isinstance(expressions, str)
        listed: Any = expressions if is_several else [expressions]
        has_names = isinstance(listed, Mapping | pd.Series)
        named = dict(listed) if has_names else {str(text): text for text in listed}
        if not named:
            raise FormulaError("describe needs at least one expression, such as '2 * Days'.")
        draws = np.array([self.draws(text) for text in named.values()])
        for text, values in zip(named.values(), draws, strict=True):
            if count := np.count_nonzero(~(np.abs(values) < _LARGEST_SUMMARISED)):
                raise FormulaError(
                    f"{text!r} is undefined, infinite or too large to summarise in {count:,} of "
                    f"{values.size:,} draws. Look at them with draws()."
                )
        return Estimates(_table(list(named), draws, convergence_table(draws), prob))

    def prob(self, condition: str) -> float:
        """The posterior probability of a condition such as "Days > 0"."""
        sds = [sd.name for term in self.posterior.model.terms for sd in term.sds]
        return probability(condition, self._parameters, sds)

    def fixef(self, prob: float = 0.95) -> pd.DataFrame:
        names = [coefficient.name for coefficient in self.posterior.model.coefficients]
        return self.summary(prob).loc[names, ESTIMATES]

    def varcorr(self, prob: float = 0.95) -> pd.DataFrame:
        """The sds and correlations of each group, and sigma."""
        model = self.posterior.model
        groups = {q.name: term.group_label for term in model.terms for q in term.sds + term.cors}
        groups |= {"sigma": "Residual"} if "sigma" in model.family.auxiliary else {}
        table = self.summary(prob).loc[list(groups), ESTIMATES]
        table.insert(0, "group", list(groups.values()))
        return Estimates(table)

    def ranef(
        self, intervals: bool = False, prob: float | None = None
    ) -> dict[str, pd.DataFrame] | pd.DataFrame:
        """Each level's deviation from the fixed effects: means by group, or one long table."""
        return group_tables(self.effects, False, intervals, prob)

    def coef(
        self, intervals: bool = False, prob: float | None = None
    ) -> dict[str, pd.DataFrame] | pd.DataFrame:
        """Each level's own coefficients: the fixed effects plus its deviations."""
        return group_tables(self.effects, True, intervals, prob)

    predict = prediction.predict
    predict_draws = prediction.predict_draws
    means = prediction.means
    contrasts = prediction.contrasts
    icc = prediction.icc
    r2 = prediction.r2
    bayes_factor = selection.bayes_factor
    loo = selection.loo
    equation = presentation.equation
    plot = presentation.plot
    report = presentation.report
    to_arviz = presentation.to_arviz
    save = storage.save
    _repr_html_ = presentation.as_html

    def __repr__(self) -> str:
        return printed_summary(self.program, self.summary(), self.diagnostics, self.settings)


def _table(
    names: list[str], draws: Floats, convergence: dict[str, Floats], prob: float
) -> pd.DataFrame:
    pooled = draws.reshape(len(names), draws.shape[1] * draws.shape[2]).T
    return pd.DataFrame(summarise(pooled, prob) | convergence, pd.Index(names, name="parameter"))
