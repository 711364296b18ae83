"""The further fits that a Bayes factor needs, as many as its error calls for."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...fitting.engines.client import is_installed, open_session
from ...fitting.job import Job
from ...fitting.sampling.settings import Settings
from ...posterior.fitted import Fitted
from ...posterior.obtaining import sample_posterior
from ...support.arrays import Floats
from .hypothesis import Hypothesis

CHAINS, DRAWS = 4, 1000
_LONGEST_CHAIN = 8000
_MOST_EFFECT_DRAWS = 50_000_000
# A prior this many posterior sds wide fixes a coefficient. The bias is about its square.
_FIXED_WITHIN = 1e-3


@dataclass(eq=False)
class Refitter:
    settings: Settings
    rng: np.random.Generator
    n_draws: int = 0
    fixed: dict[float, "ModelFits"] = field(default_factory=dict)

    def fit(self, job: Job, draws: int) -> Fitted:
        if job.plan.form != "integrated":
            size = job.problem.n_effects
            draws = min(draws, max(DRAWS, _MOST_EFFECT_DRAWS // (CHAINS * size + 1)))
        # The user's tuning was for another model, so only the means of running are kept.
        settings = Settings.of(
            CHAINS,
            draws,
            seed=int(self.rng.integers(2**31)),
            cores=self.settings.cores,
            # A loaded fit may have been made on another machine.
            engine=self.settings.engine if is_installed(self.settings.engine) else None,
            progress=self.settings.progress,
        )
        self.n_draws += CHAINS * draws
        with open_session(settings.engine) as session:
            return sample_posterior(job, settings, session)

    def fixed_at(self, hypothesis: Hypothesis, value: float, sd: float) -> "ModelFits":
        """These models do not depend on the tested prior, so a list of priors shares them."""
        if value not in self.fixed:
            self.fixed[value] = ModelFits(hypothesis.fixed_at(value, _FIXED_WITHIN * sd), self)
        return self.fixed[value]


class ModelFits:
    """All the fits so far of one model."""

    def __init__(self, job: Job, refitter: Refitter, given: Fitted | None = None) -> None:
        self.job, self.refitter = job, refitter
        self.fits = [given or refitter.fit(job, DRAWS)]
        self._known: dict[object, list[Floats]] = {}

    @property
    def n_draws(self) -> int:
        return sum(fit.posterior.n_draws for fit in self.fits)

    @property
    def beta(self) -> Floats:
        return np.vstack([fit.posterior.beta for fit in self.fits])

    def grow(self) -> None:
        draws = int(np.clip(self.n_draws // CHAINS // 2, DRAWS, _LONGEST_CHAIN))
        self.fits.append(self.refitter.fit(self.job, draws))

    def by_draw(self, key: object, compute: Callable[[Fitted], Floats]) -> Floats:
        """Joins the results of `compute` for all the fits. Under one key it sees each only once."""
        known = self._known.setdefault(key, [])
        known += map(compute, self.fits[len(known) :])
        return np.concatenate(known)
