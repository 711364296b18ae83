"""A model and a plan to a Stan tree."""

from ..model import Model
from ..plan import Plan
from ..stan.link import link
from ..stan.tree import Global, Program, Step
from .context import Context
from .covariance import lower_covariance
from .direct import lower_direct
from .integrated import lower_integrated
from .parameters import Parts, auxiliary_priors
from .standardised import lower_standardised

_FORMS = {
    "direct": (lower_direct, ["Direct form: the textbook non-centred model."]),
    "integrated": (
        lower_integrated,
        [
            "Integrated form: normal effects are integrated out exactly, and drawn afterwards.",
            "The data are weighted sums, in which X has orthogonal columns and y is the response",
            "less a rough fit.",
        ],
    ),
    "standardised": (
        lower_standardised,
        [
            "Standardised form: the effects are sampled as z, which a normal approximation makes",
            "nearly independent of the sds. That is only a change of variables: the posterior is",
            "exact. In the approximation's sums, X is orthogonal and y is a working response.",
        ],
    ),
}
_NOTATION = [
    "",
    "In each level Z = QR and U = R * Lambda. A name such as U21 is that entry for all levels.",
    "Going back down, d is the projected residual, v the standard effects and e = Lambda * v.",
]


def lower(model: Model, plan: Plan) -> tuple[Program, tuple[Global, ...]]:
    context = Context(model, plan)
    covariances = [lower_covariance(context, term) for term in model.terms]
    lower_form, description = _FORMS[plan.form]
    own, likelihood = lower_form(context, covariances)
    parts = sum((covariance.parts for covariance in covariances), Parts())
    parts += Parts(priors=tuple(auxiliary_priors(context))) + own
    if plan.form == "standardised" and plan.integrated_terms:
        group = plan.largest_block.group
        description = [*description, f"The effects of {group} are integrated out, and drawn later."]
    owners = [stem for term in model.terms for stem in (term.group_stem, term.stem)]
    return link(
        _header(model, description + _NOTATION * bool(plan.chains)),
        parts.transformed,
        (Step("Priors", parts.priors), *likelihood),
        parts.generated,
        list(dict.fromkeys(owners)),
    )


def _header(model: Model, description: list[str]) -> tuple[str, ...]:
    family = f"{model.family.name} family, {model.family.link} link"
    lines = [
        " ".join(model.outline.formula.text.split()),
        f"{family}{', priors only' if model.prior_only else ''}. Written by lmer2stan.",
        "",
        *description,
    ]
    legend = [("beta", model.outline.columns), *((t.output("b"), t.columns) for t in model.terms)]
    named = [f"{name}: {', '.join(columns)}" for name, columns in legend if columns]
    named += [f"Prior: {q.name} ~ {q.prior}" for q in model.quantities if q.prior is not None]
    return (*lines, "", *named) if named else tuple(lines)
