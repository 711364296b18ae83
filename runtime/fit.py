"""The Fit: a posterior, and the questions that can be put to it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from lmer2stan.grammar import FormulaError
from lmer2stan.transpiler import Equation

from .analysis.bayes_factors.evidence import bayes_factor
from .analysis.group_tables import group_tables
from .analysis.loo.leaving_out import loo
from .analysis.means.marginal import contrasts, means
from .analysis.prediction.predicting import predict, predict_draws
from .analysis.queries import evaluate, probability
from .analysis.variance_shares import icc, r2
from .fitting.engines.client import Session
from .fitting.job import Job
from .fitting.sampling.settings import Settings
from .maths.convergence import convergence_table
from .maths.intervals import ESTIMATES
from .posterior.fitted import Fitted, summary_table
from .posterior.obtaining import sample_posterior
from .posterior.storage.files import read_fit, save
from .reporting.inference_data import to_arviz
from .reporting.markup import as_html
from .reporting.plotting import plot
from .reporting.printed import printed_summary
from .reporting.report import report
from .support.arrays import Floats
from .support.estimates import Estimates
from .support.reliability import marks_failed_answers

_LARGEST_SUMMARISED = 1e150  # Its square is still a number.


# The exempt answers hold no estimates, or state the failure in their own way.
@marks_failed_answers(exempt={"bayes_factor", "equation", "loo", "plot", "report", "save"})
@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
    """Only this class knows all the analyses, so none of them depends on another through it."""

    @classmethod
    def of(cls, fitted: Fitted) -> "Fit":
        return cls(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})

    summary = Fitted.summary

    def draws(self, expression: str) -> Floats:
        """The draws of a parameter, or of arithmetic on parameters, as (chains, draws)."""
        return np.asarray(evaluate(expression, self.named_draws), dtype=float)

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
        return Estimates(summary_table(list(named), draws, convergence_table(draws), prob))

    def prob(self, condition: str) -> float:
        """The posterior probability of a condition such as "Days > 0"."""
        sds = [sd.name for term in self.posterior.model.terms for sd in term.sds]
        return probability(condition, self.named_draws, sds)

    def fixef(self, prob: float = 0.95) -> pd.DataFrame:
        names = [coefficient.name for coefficient in self.posterior.model.coefficients]
        return self.summary(prob).loc[names, ESTIMATES]

    def varcorr(self, prob: float = 0.95) -> pd.DataFrame:
        """The sds and correlations of each group, and sigma."""
        model = self.posterior.model
        groups = {q.name: term.group_label for term in model.terms for q in term.sds + term.cors}
        groups |= {"sigma": "Residual"} if model.likelihood.has_sigma else {}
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

    def equation(self, priors: bool = False) -> Equation:
        """The model in multilevel notation, as LaTeX; with `priors`, those too."""
        return self.program.equation(priors)

    predict = predict
    predict_draws = predict_draws
    means = means
    contrasts = contrasts
    icc = icc
    r2 = r2
    bayes_factor = bayes_factor
    loo = loo
    plot = plot
    report = report
    to_arviz = to_arviz
    save = save
    _repr_html_ = as_html

    def __repr__(self) -> str:
        return printed_summary(self.program, self.summary(), self.diagnostics, self.settings)


def fit_job(job: Job, settings: Settings, session: Session) -> Fit:
    return Fit.of(sample_posterior(job, settings, session))


def load(path: str | os.PathLike[str]) -> Fit:
    """The Fit that `Fit.save` wrote. Nothing in the file is run."""
    return Fit.of(read_fit(path))
