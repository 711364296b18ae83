"""One coefficient under test: its prior, and the models that fix it at a value.

The coefficients' prior is split into the tested one's, given the coefficients that have a user's
prior, and all the rest. A model that fixes the coefficient at a value has only the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmer2stan.grammar import OptionError, PriorError, suggest
from lmer2stan.transpiler import Parameter, Prior, build_model, priors

from ...fitting.job import Job
from ...fitting.problem.problem import Problem
from ...maths.priors import distribution, log_prior, log_prior_within, tail_masses
from ...maths.special import log_mean_exp, log_normal_density
from ...support.arrays import Floats
from .bridging import Estimate, average

_REPLICATES, _STRATA = 16, 8192


@dataclass(frozen=True, eq=False)
class Hypothesis:
    job: Job
    position: int

    @classmethod
    def of(cls, job: Job, name: str) -> "Hypothesis":
        names = [coefficient.name for coefficient in job.problem.model.coefficients]
        if job.problem.model.prior_only:
            raise OptionError("A Bayes factor needs the data. Fit again without prior_only.")
        if name not in names:
            raise OptionError(
                f"A Bayes factor tests one fixed coefficient, and {name!r} is none."
                f"{suggest(str(name), names)} This model has: {', '.join(names) or 'none'}."
            )
        return cls(job, names.index(name))

    @property
    def problem(self) -> Problem:
        return self.job.problem

    @property
    def tested(self) -> Parameter:
        return self.problem.model.coefficients[self.position]

    @property
    def name(self) -> str:
        return self.tested.name

    @property
    def stated(self) -> Prior | None:
        return self.tested.stated

    def has_prior_of(self, other: "Hypothesis") -> bool:
        return replace(self.tested, key=None) == replace(other.tested, key=None)

    def under(self, text: str) -> "Hypothesis":
        stated = {} if text == "default" else {self.name: text}
        model = build_model(self.problem.model.outline, stated, False)
        return Hypothesis(self._job_with(model.coefficients[self.position].stated), self.position)

    def fixed_at(self, value: float, width: float) -> Job:
        return self._job_with(priors.Normal((value, width)))

    def _job_with(self, prior: Prior | None) -> Job:
        model = self.problem.model.with_prior(self.tested, prior)
        return replace(self.job, problem=replace(self.problem, model=model), form="auto")

    def refuse_undefined(self, accepts_default: bool) -> None:
        model = self.problem.model
        way_out = (
            f"State the size of effect that you expect: bayes_factor({self.name!r}, "
            "priors='normal(0, ...)')."
        )
        if self.tested.is_constant:
            raise PriorError(
                f"{self.name!r} is held constant, so there is nothing to test. {way_out}"
            )
        if self.tested.is_centred and self._is_shifted(self.tested):
            raise PriorError(
                f"The class Intercept is at the predictors' means, but {self.name!r} is where "
                f"they are 0. Centre the predictors, or give it a prior of its own. {way_out}"
            )
        if self.stated is None and not accepts_default:
            raise PriorError(
                f"A Bayes factor depends on the prior of {self.name!r}, and you stated none. Ours "
                f"is so wide that it can favour zero even if the interval excludes it. {way_out} "
                "To accept ours anyway, pass priors='default'."
            )
        if isinstance(self.stated, priors.Flat):
            raise PriorError(
                f"Under the flat prior on {self.name!r} there is no Bayes factor: the wider a "
                f"prior, the more it favours zero. {way_out}"
            )
        if flat := [other.name for other in self._moves_with.values() if other.is_flat]:
            raise PriorError(
                f"The default prior of {self.name!r} moves with {', '.join(flat)}, whose prior is "
                "flat. That makes it flat too, and then there is no Bayes factor. "
                f"{way_out}"
            )
        is_mixed = len({threshold.is_centred for threshold in model.thresholds}) > 1
        if is_mixed and any(map(self._is_shifted, model.thresholds)):
            raise PriorError(
                "With your priors on only some thresholds, keeping them in order alters the prior "
                "of the coefficients. For a Bayes factor, give all thresholds priors or none, or "
                "centre the predictors."
            )

    def _is_shifted(self, parameter: Parameter) -> bool:
        """Says whether its prior holds at means of the predictors that are not zero."""
        sds = self.problem.design.X.to_numpy(dtype=float).std(axis=0)
        return bool((np.abs(self.problem.centring(parameter)) > 1e-9 * sds).any())

    @cached_property
    def _default(self) -> tuple[float, Floats, float]:
        return default_given_stated(self.problem, np.eye(len(self.problem.mean_X))[self.position])

    @property
    def _moves_with(self) -> dict[int, Parameter]:
        """The tested coefficient's default moves with these coefficients."""
        if self.stated is not None:
            return {}
        pairs = enumerate(zip(self.problem.model.coefficients, self._default[1], strict=True))
        return {k: c for k, (c, slope) in pairs if c.stated and slope}

    def _normal_part(self) -> tuple[float, float, dict[int, Parameter]]:
        """Returns the default's mean and sd, averaged over normal priors, and the other priors."""
        (mean, slopes, sd), others = self._default, {}
        for k, other in self._moves_with.items():
            prior = other.prior
            if other.is_constant:
                mean += slopes[k] * prior.numbers[0]
            elif isinstance(prior, priors.Normal) and other.bounds == (None, None):
                mean += slopes[k] * prior.numbers[0]
                sd = float(np.hypot(sd, slopes[k] * prior.numbers[1]))
            else:
                others[k] = other
        return mean, sd, others

    def describe(self) -> str:
        """Writes out the coefficient's marginal prior."""
        if self.stated is not None:
            return f"{self.stated}{self.tested.scope}"
        mean, sd, others = self._normal_part()
        slopes, coefficients = self._default[1], self.problem.model.coefficients
        shifts = "".join(f" {slopes[k]:+.4g} * {coefficients[k].name}" for k in others)
        return f"normal({mean + 0:.4g}{shifts}, {sd:.4g}) (default)"

    def density_at_zero(self, rng: np.random.Generator) -> Estimate:
        """Returns the marginal prior's density at zero."""
        if self.stated is not None:
            return Estimate(float(self.log_tested(np.zeros((1, self.position + 1)))[0]), 0)
        mean, sd, others = self._normal_part()
        means = np.full((_REPLICATES, _STRATA if others else 1), mean)
        for k, other in others.items():
            strata = rng.permuted(np.tile(np.arange(_STRATA), (_REPLICATES, 1)), axis=1)
            levels = (strata + rng.random(strata.shape)) / _STRATA
            low, high = tail_masses(other.prior, other.bounds)
            means += self._default[1][k] * distribution(other.prior).isf(
                high - (high - low) * levels
            )
        return average(log_mean_exp(log_normal_density(means, 0, sd)))

    def log_tested(self, beta: Floats) -> Floats:
        """Returns the tested coefficient's log prior in each draw."""
        if self.stated is not None:
            return (
                log_prior_within(self.stated, self.tested.bounds, beta[:, self.position])
                - self._log_mass
            )
        constant, slopes, sd = self._default
        return log_normal_density(beta[:, self.position], constant + beta @ slopes, sd)

    @cached_property
    def _log_mass(self) -> float:
        """This much of the tested coefficient's stated prior lies within its bounds."""
        if self.tested.bounds == self.tested.prior.support:
            return 0
        low, high = tail_masses(self.tested.prior, self.tested.bounds)
        return float(np.log(high - low))

    @cached_property
    def _rest(self) -> Problem:
        return self.fixed_at(0, 1).problem

    def log_rest(self, beta: Floats, thresholds: Floats | None = None) -> Floats:
        """Returns the log prior of the other coefficients and thresholds, up to a constant."""
        problem = self._rest
        default = problem.default_prior
        total = log_normal_density(beta @ default.rows.T, default.centre, default.sd).sum(axis=1)
        for k, coefficient in enumerate(problem.model.coefficients):
            if coefficient.stated and not coefficient.is_constant and k != self.position:
                value = beta[:, k] + beta @ problem.centring(coefficient)
                total += log_prior_within(coefficient.prior, coefficient.bounds, value)
        for k, threshold in enumerate(problem.model.thresholds):
            assert thresholds is not None
            value = thresholds[:, k] + beta @ problem.centring(threshold)
            total += log_prior(problem.evaluated(threshold.prior), value)
        return np.asarray(total)

    def log_null_weights(self, beta: Floats) -> Floats:
        """These reweight draws with the coefficient fixed at zero to the full prior given zero.

        Learning that the coefficient is zero says something of those that its default moves with.
        The weights are still to be divided by `null_normaliser`.
        """
        if not self._moves_with:
            return np.zeros(len(beta))
        return self.log_tested(np.where(np.arange(beta.shape[1]) == self.position, 0, beta))

    def null_normaliser(self, rng: np.random.Generator) -> Estimate:
        return self.density_at_zero(rng) if self._moves_with else Estimate(0, 0)


def default_given_stated(problem: Problem, weights: Floats) -> tuple[float, Floats, float]:
    """Given the coefficients with a user's prior, weights @ beta is normal under the default.

    Its mean is constant + slopes @ beta. This returns the constant, the slopes and the sd.
    """
    default = problem.default_prior
    rows, centre, sd = default.rows, default.centre, default.sd
    is_default = np.array([c.stated is None for c in problem.model.coefficients], dtype=bool)
    along = np.linalg.solve(rows[:, is_default].T, weights[is_default])
    constant, slopes, length = along @ centre, weights - along @ rows, float(np.linalg.norm(along))
    # Rounding must not tie one coefficient to another whose prior is flat.
    noise = 1e-9 * length * np.linalg.norm(problem.design.X, axis=0) / problem.n_rows**0.5
    slopes[is_default | (np.abs(slopes) <= noise)] = 0
    return float(constant) if abs(constant) > 1e-9 * length * sd else 0, slopes, length * sd
