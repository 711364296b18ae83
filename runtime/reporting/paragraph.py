"""The methods paragraph: what was fitted and how, for a paper."""

from collections.abc import Iterator

from ..data.design.labels import counted, listed
from ..fitting.sampling.diagnostics import Diagnostics
from ..posterior.fitted import Fitted
from ..posterior.storage.provenance import versions
from .markup import family_text, formula_text, sizes

_FORMS = {
    "integrated": "The group effects were integrated out analytically, and drawn afterwards from "
    "their exact conditional distribution.",
    "standardised": "The group effects were handled in the standardised form, an exact "
    "reformulation that leaves the posterior unchanged.",
    "direct": "The group effects were sampled in the non-centred parameterisation.",
}


def methods_paragraph(fit: Fitted) -> str:
    software = ", ".join(f"{name} {version}" for name, version in versions(fit).items())
    ending = f"We report posterior means and central 95% credible intervals. Software: {software}."
    return " ".join([*_model(fit), *_sampling(fit), *_checks(fit.diagnostics), ending])


def _model(fit: Fitted) -> Iterator[str]:
    model, design = fit.posterior.model, fit.design
    options = {"weights": design.coding.weights, "an offset": design.coding.offset}
    extras = "".join(
        f", with {name} given by {option.expression or 'an array'}"
        for name, option in options.items()
        if option is not None
    )
    yield (
        f"We fitted the Bayesian {'mixed' if model.terms else 'regression'} model "
        f"{formula_text(fit)} ({family_text(fit)}{extras}) "
        f"to {sizes(fit)}."
    )
    if design.n_dropped_rows:
        weightless = "" if design.coding.weights is None else " or a weight of 0"
        yield (
            f"Of the {design.selection.n_given:,} rows in the data, we left out "
            f"{design.n_dropped_rows:,} for a missing or undefined value{weightless}."
        )
    if dropped := list(design.dropped_columns):
        names = listed(dropped, len(dropped))
        yield f"We left out {counted(len(dropped), 'column')} that the others determine: {names}."
    if model.prior_only:
        yield "The likelihood was left out, so the draws are from the prior."
    n_chosen = sum(parameter.stated is not None for parameter in model.parameters)
    priors = "partly chosen by us and otherwise lmer2stan's weakly informative defaults"
    if n_chosen in (0, len(model.parameters)):
        priors = "chosen by us" if n_chosen else "lmer2stan's weakly informative defaults"
    yield f"The priors, listed above, were {priors}."
    if model.terms and fit.program.form in _FORMS:
        yield _FORMS[fit.program.form]


def _sampling(fit: Fitted) -> Iterator[str]:
    checks, (n_chains, n_draws) = fit.diagnostics, fit.posterior.shape
    warmup = "warm-up" if checks.warmup is None else counted(checks.warmup, "warm-up iteration")
    delta = "" if checks.adapt_delta is None else f" and adapt_delta = {checks.adapt_delta}"
    yield (
        f"Stan's No-U-Turn sampler ran {counted(n_chains, 'chain')} of "
        f"{counted(n_draws * checks.thin, 'iteration')} after {warmup}, "
        f"with seed {fit.seed}{delta}."
    )
    if checks.thin > 1:
        yield f"We kept one iteration in {checks.thin}, which gave {n_draws:,} draws a chain."
    if checks.reruns:
        earlier = counted(len(checks.reruns), "earlier run")
        yield f"Before that we discarded {earlier} that had failed the checks."


def _checks(checks: Diagnostics) -> Iterator[str]:
    tail = "" if checks.min_tail_ess is None else f" (in the tails {checks.min_tail_ess:,.0f})"
    yield (
        f"The sampler reported {counted(checks.divergences, 'divergent transition')}; the largest "
        f"R-hat was {checks.max_rhat:.3f}, and the smallest bulk effective sample size "
        f"{checks.min_ess:,.0f}{tail}."
    )
    if not checks.ok:
        faults = "; ".join(checks.faults)
        yield f"The sampling failed its checks ({faults}), so these results are not reliable."
