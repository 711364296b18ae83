"""The verdict on a run, and the record of how it was made."""

from dataclasses import dataclass, field
from math import isnan

from ...support.arrays import Floats

LARGEST_RHAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400
SMALLEST_EBFMI = 0.3
# A tree that is cut short still gives a valid draw, so a small share of them does no harm.
MOST_TREES_CUT_SHORT = 0.05


@dataclass(frozen=True)
class Diagnostics:
    """All but `reruns` and `seconds` describe the last run, whose draws the fit holds."""

    divergences: int  # This and `treedepth_hits` count the transitions that thinning dropped too.
    max_rhat: float
    min_ess: float  # This is the smallest bulk ESS.
    worst_rhat: str  # Each `worst` names the parameter that has the figure.
    worst_ess: str
    n_draws: int
    reruns: tuple[str, ...]  # Each says why the sampler was run again, and how.
    seconds: float  # This is the CPU time of warm-up and sampling, over all runs.
    thin: int = 1
    gave_up: str | None = None  # This says why the remaining reruns were not tried.
    # If the chains could not weigh several modes, each of these names a parameter that differs.
    rival_modes: tuple[str, ...] = ()
    # The others are None in a fit that was saved before they were recorded.
    min_tail_ess: float | None = None
    worst_tail_ess: str | None = None
    treedepth_hits: int | None = None
    min_ebfmi: float | None = None
    warmup: int | None = None  # This counts one chain's iterations.
    adapt_delta: float | None = None
    max_treedepth: int | None = None
    # The sampler's statistics have ArviZ's names, and the shape (chains, draws).
    sample_stats: dict[str, Floats] | None = field(default=None, compare=False, repr=False)

    @property
    def n_transitions(self) -> int:
        return self.n_draws * self.thin

    @property
    def divergent_share(self) -> float:
        return self.divergences / self.n_transitions

    @property
    def is_cut_short(self) -> bool:
        """Whether too many trees stopped at the limit on their depth."""
        return (self.treedepth_hits or 0) > MOST_TREES_CUT_SHORT * self.n_transitions

    @property
    def has_mixed(self) -> bool:
        return not self._findings_on_mixing()

    @property
    def ok(self) -> bool:
        return not self._findings()

    @property
    def faults(self) -> list[str]:
        return [fault for fault, _ in self._findings()]

    @property
    def messages(self) -> list[str]:
        """These say what is wrong and what to do about it. There are none if all is well."""
        said = [f"{fault[0].upper()}{fault[1:]}. {advice}" for fault, advice in self._findings()]
        return [*said, f"No more reruns were tried: {self.gave_up}."] if self.gave_up else said

    def _findings(self) -> list[tuple[str, str]]:
        found = []
        if self.divergences:
            found.append((
                f"{self.divergences} of {self.n_transitions} transitions diverged",
                "The sampler may have missed part of the posterior. Firmer priors, or fewer random "
                "terms on factors with few levels, usually cure that.",
            ))  # fmt: skip
        if self.is_cut_short:
            found.append((
                f"{self.treedepth_hits} of {self.n_transitions} transitions reached the tree depth "
                f"of {self.max_treedepth}",
                "The posterior is far longer than it is wide. Look for parameters that the data "
                "cannot tell apart, or raise max_treedepth.",
            ))  # fmt: skip
        return found + self._findings_on_mixing()

    def _findings_on_mixing(self) -> list[tuple[str, str]]:
        found = []
        if self.rival_modes:
            found.append((
                f"the posterior has separate modes, in which {', and '.join(self.rival_modes)}",
                "The chains seldom pass between them, so the draws do not give each its due "
                "weight. The data can be explained in more than one way: look for an outlying "
                "group or a prior in conflict with the data, or choose by a firmer prior.",
            ))  # fmt: skip
        if self.max_rhat > LARGEST_RHAT:
            shown = max(self.max_rhat, LARGEST_RHAT + 0.001)  # It must not round to the limit.
            found.append((
                f"R-hat is {shown:.3f} for {self.worst_rhat}, above {LARGEST_RHAT}",
                "The chains disagree. Check that the data can tell this parameter from the "
                "others; if they can, ask for more draws.",
            ))  # fmt: skip
        sizes = [
            ("bulk", self.min_ess, self.worst_ess, "estimates"),
            ("tail", self.min_tail_ess, self.worst_tail_ess, "intervals"),
        ]
        for kind, size, name, affected in sizes:
            if size is not None and size < FEWEST_EFFECTIVE_DRAWS:
                found.append((
                    f"the {kind} ESS is {int(size)} for {name}, under {FEWEST_EFFECTIVE_DRAWS}",
                    f"Its {affected} are imprecise. Ask for more draws.",
                ))  # fmt: skip
        if self.min_ebfmi is not None and self.min_ebfmi < SMALLEST_EBFMI:
            found.append((
                f"the E-BFMI of a chain is {self.min_ebfmi:.3f}, under {SMALLEST_EBFMI}",
                "The sampler may have missed the posterior's tails. Priors with lighter tails, "
                "above all on the sds, usually cure that.",
            ))  # fmt: skip
        figures = (self.max_rhat, self.min_ess, self.min_tail_ess, self.min_ebfmi)
        if not found and any(figure is not None and isnan(figure) for figure in figures):
            found.append((
                "R-hat and the ESS could not be computed",
                "The chains are too short or did not move. Ask for more draws.",
            ))  # fmt: skip
        return found

    def __str__(self) -> str:
        tail = "" if self.min_tail_ess is None else f", tail ESS at least {self.min_tail_ess:.0f}"
        passed = (
            f"Sampling passed its checks: no divergences, R-hat at most {self.max_rhat:.3f}, "
            f"bulk ESS at least {self.min_ess:.0f}{tail}."
        )
        failed = ["SAMPLING FAILED ITS CHECKS. Do not rely on these numbers.", *self.messages]
        return "\n".join([*([passed] if self.ok else failed), *self.reruns])
