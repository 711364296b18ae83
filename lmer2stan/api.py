"""The library's entry points. The runtime is imported only when there are data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from .grammar import OptionError, suggest
from .program import Program
from .transpiler import (
    Family,
    Findings,
    build_model,
    compile_model,
    describe_priors,
    find_family,
    outline_without_data,
    plan_direct,
    read_formula,
    read_statements,
    restate,
)

if TYPE_CHECKING:
    from .runtime import Design, Fit, Job


class ModelOptions(TypedDict, total=False):
    family: str
    link: str | None
    ziformula: str | None
    dispformula: str | None
    weights: Any
    offset: Any
    contrasts: Mapping[str, Any] | None
    priors: Mapping[str, str] | str | None
    form: str
    prior_only: bool


class SamplerOptions(TypedDict, total=False):
    chains: int
    draws: int
    warmup: int | None
    seed: int | None
    cores: int | None
    engine: str
    adapt_delta: float | None
    max_treedepth: int | None
    progress: bool


class FitOptions(ModelOptions, SamplerOptions, total=False):
    pass


# These belong to lme4, brms and glmmTMB. The nearest of our names would often mean something else.
_FOREIGN_OPTIONS = {
    "REML": "The posterior is neither lme4's ML nor its REML estimate. Leave it out.",
    "nAGQ": "lme4's quadrature is not needed, since the posterior is exact. Leave it out.",
    "control": "Of brms's controls, give adapt_delta and max_treedepth as options of their own.",
    "subset": "Choose the rows in the data before fitting.",
    "na.action": "Rows with a missing value are always dropped, with a note.",
    "iter": "brms counts the warm-up in iter. Give draws, for each chain after the warm-up.",
    "thin": "Give draws, the number to keep from each chain.",
    "prior": 'Write priors, as in priors="prior(normal(0, 1), class = b)".',
    "sample.prior": "For brms's sample_prior = 'only', write prior_only=True.",
    "backend": 'Write engine="stanli" or engine="cmdstan".',
    "file": "Save the result with fit.save(path), and open it with lmer2stan.load(path).",
    **dict.fromkeys(
        ("autocor", "data2", "knots", "stanvars", "algorithm", "threads", "save.pars"),
        "It belongs to brms and has no counterpart here.",
    ),
    **dict.fromkeys(
        ("start", "init", "inits", "mustart", "etastart"),
        "Starting values are found automatically. Leave it out.",
    ),
}


def design(formula: str, data: object, **model: Unpack[ModelOptions]) -> Design:
    """What the formula makes of the data: the response, X, and each random term."""
    from .runtime import build_design, read_if_path

    refuse_unknown_options(model, ModelOptions)
    formula, model = in_one_formula(formula, model)
    return build_design(
        formula,
        read_if_path(data),
        family=family_of(formula, model),
        weights=model.get("weights"),
        offset=model.get("offset"),
        contrasts=model.get("contrasts"),
    )


def transpile(formula: str, data: object = None, **model: Unpack[ModelOptions]) -> Program:
    """The Stan program: with data the fastest exact form, without them the textbook one."""
    refuse_unknown_options(model, ModelOptions)
    plan = plan_direct(model.get("form", "auto"), has_data=data is not None)
    if data is not None or plan is None:
        return make_job(design(formula, data, **model), model).program
    if model.get("contrasts") is not None:
        raise OptionError("contrasts code the data's factors, so they apply only with data.")
    formula, model = in_one_formula(formula, model)
    family = family_of(formula, model)
    has_weights, has_offset = model.get("weights") is not None, model.get("offset") is not None
    outline = outline_without_data(read_formula(formula), family, has_weights, has_offset)
    described = build_model(outline, model.get("priors"), model.get("prior_only", False))
    return Program(compile_model(described, plan), Findings(describe_priors(described, None)), None)


def fit(formula: str, data: object, **options: Unpack[FitOptions]) -> Fit:
    """The posterior of a mixed model, written as for lme4, brms or glmmTMB.

    Model options: family, link, ziformula, dispformula, weights, offset, contrasts, priors, form,
    prior_only.
    Sampler options: chains, draws, warmup, seed, cores, engine, adapt_delta, max_treedepth,
    progress.
    """
    from .runtime import Settings, fit_job, open_session

    model, sampler = split_options(options)
    settings = Settings.of(**sampler)
    with open_session(settings.engine) as session:  # It starts up while the design is built.
        return fit_job(make_job(design(formula, data, **model), model), settings, session)


def in_one_formula(formula: str, model: ModelOptions) -> tuple[str, ModelOptions]:
    """Move glmmTMB's options into the formula, which then describes the model without them."""
    rest = model.copy()
    zeros, dispersion = rest.pop("ziformula", None), rest.pop("dispformula", None)
    if zeros is None and dispersion is None:
        return formula, rest
    given = rest.get("family", "gaussian")
    formula, family = restate(formula, given, rest.get("link"), zeros, dispersion)
    if rest.get("weights") is not None and family.weights_are_precisions:
        raise OptionError(
            "In glmmTMB weights multiply the log likelihood, but this option has lme4's meaning. "
            "For glmmTMB's, write y | weights(w). For lme4's, put the formulas in bf()."
        )
    rest["family"], rest["link"] = family.name, family.link.name
    return formula, rest


def family_of(formula: str, model: ModelOptions) -> Family:
    stated, given, link = read_statements(formula).family, model.get("family"), model.get("link")
    family = find_family(stated or model.get("family", "gaussian"), link)
    if stated and given and find_family(given, link) != family:
        raise OptionError(f"The formula's family is {stated}, but the option's is {given}.")
    return family


def make_job(design: Design, model: ModelOptions) -> Job:
    from .runtime import Job

    form, prior_only = model.get("form", "auto"), model.get("prior_only", False)
    return Job.of(design, model.get("priors"), form, prior_only)


def split_options(options: FitOptions) -> tuple[ModelOptions, SamplerOptions]:
    refuse_unknown_options(options, FitOptions)
    parts: list[Any] = [
        {name: value for name, value in options.items() if name in kind.__annotations__}
        for kind in (ModelOptions, SamplerOptions)
    ]
    return parts[0], parts[1]


def refuse_unknown_options(options: Mapping[str, object], kind: type) -> None:
    known = kind.__annotations__
    for name in options:
        if name in known:
            continue
        if name in FitOptions.__annotations__:
            advice = "It belongs to fit."
        elif (dotted := name.replace("_", ".")) in _FOREIGN_OPTIONS:
            advice = _FOREIGN_OPTIONS[dotted]
        else:
            advice = f"{suggest(name, known, cutoff=0.75)} Choose from {', '.join(known)}.".lstrip()
        raise OptionError(f"There is no option {name!r}. {advice}")
