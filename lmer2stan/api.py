"""The library's entry points. The runtime is imported only when there are data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from .grammar import OptionError, suggest
from .transpiler import (
    Family,
    Findings,
    Program,
    build_model,
    compile_model,
    find_family,
    outline_without_data,
    plan_direct,
    read_formula,
)

if TYPE_CHECKING:
    from .runtime import Design, Fit, Job


class ModelOptions(TypedDict, total=False):
    family: str
    link: str | None
    weights: Any
    offset: Any
    contrasts: Mapping[str, Any] | None
    priors: Mapping[str, str] | None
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


def design(formula: str, data: object, **model: Unpack[ModelOptions]) -> Design:
    """What the formula makes of the data: the response, X, and each random term."""
    from .runtime import build_design, read_if_path

    refuse_unknown_options(model, ModelOptions)
    return build_design(
        formula,
        read_if_path(data),
        family=family_of(model),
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
    family = family_of(model)
    has_weights, has_offset = model.get("weights") is not None, model.get("offset") is not None
    outline = outline_without_data(read_formula(formula), family, has_weights, has_offset)
    described = build_model(outline, model.get("priors"), model.get("prior_only", False))
    return Program(compile_model(described, plan), Findings(), None)


def fit(formula: str, data: object, **options: Unpack[FitOptions]) -> Fit:
    """The posterior of a mixed model, written as for lme4.

    Model options: family, link, weights, offset, contrasts, priors, form, prior_only.
    Sampler options: chains, draws, warmup, seed, cores, engine, adapt_delta, max_treedepth,
    progress.
    """
    from .runtime import Settings, fit_job, open_session

    model, sampler = split_options(options)
    settings = Settings.of(**sampler)
    with open_session(settings.engine) as session:  # It starts up while the design is built.
        return fit_job(make_job(design(formula, data, **model), model), settings, session)


def family_of(model: ModelOptions) -> Family:
    return find_family(model.get("family", "gaussian"), model.get("link"))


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
    for name in options:
        if name not in (known := kind.__annotations__):
            raise OptionError(
                f"There is no option {name!r}.{suggest(name, known)} "
                f"Choose from {', '.join(known)}."
            )
