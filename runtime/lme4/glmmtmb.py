"""A Reference from glmmTMB, for models that lme4 lacks. It is given our design's columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lmer2stan.grammar import OptionError
from lmer2stan.transpiler import MEAN, Model

from ..data.design.design import Design
from ..maths.families.links import link_functions
from ..posterior.fitted import Fitted
from ..support.arrays import Floats
from .live import central_covariance, is_better, named_estimates, singular_parameters
from .reference import PointEstimates, Reference
from .rscript import NOTHING_TO_COMPARE, ask_r


@dataclass(frozen=True)
class _Counterpart:
    """glmmTMB's name for a family, and which of our parameters each part of its model gives."""

    name: str
    disp: str | None = None
    zi: str | None = None
    psi: tuple[str, ...] = ()  # These can have no predictor.

    @property
    def parts(self) -> dict[str, str]:
        parts = {"cond": MEAN, "zi": self.zi, "disp": self.disp}
        return {part: parameter for part, parameter in parts.items() if parameter}


_COUNTERPARTS = {
    "gaussian": _Counterpart("gaussian", "sigma"),
    "lognormal": _Counterpart("gaussian", "sigma"),
    "student": _Counterpart("t_family", "sigma", psi=("nu",)),
    "binomial": _Counterpart("binomial"),
    "bernoulli": _Counterpart("binomial"),
    "poisson": _Counterpart("poisson"),
    "negative_binomial": _Counterpart("nbinom2", "shape"),
    "nbinom1": _Counterpart("nbinom1", "phi"),
    "gamma": _Counterpart("Gamma", "shape"),
    "beta": _Counterpart("beta_family", "phi"),
    "beta_binomial": _Counterpart("betabinomial", "phi"),
    "ordbeta": _Counterpart("ordbeta", "phi", psi=("lower_cutoff", "cutoff_gap")),
    "zero_inflated_poisson": _Counterpart("poisson", zi="zi"),
    "zero_inflated_negbinomial": _Counterpart("nbinom2", "shape", "zi"),
    "zero_inflated_binomial": _Counterpart("binomial", zi="zi"),
    "zero_inflated_beta": _Counterpart("beta_family", "phi", "zi"),
    "hurdle_poisson": _Counterpart("truncated_poisson", zi="hu"),
    "hurdle_negbinomial": _Counterpart("truncated_nbinom2", "shape", "hu"),
    "hurdle_gamma": _Counterpart("ziGamma", "shape", "hu"),
}


def refuse_beyond_glmmtmb(design: Design) -> None:
    if lacking := _lacking(design):
        raise OptionError(
            f"This model is beyond lme4, and cannot be compared with glmmTMB because of {lacking}. "
            f"{NOTHING_TO_COMPARE}"
        )


def _lacking(design: Design) -> str | None:
    if (theirs := _COUNTERPARTS.get(design.family.name)) is None:
        return f"the {design.family.name} family"
    if set(design.terms.arrays) - {"frequencies"}:
        return "se(), cens() or trunc()"
    if design.precisions is not None:
        return "the weights, which are precisions here and frequencies there"
    for name, _ in design.formula.constants:
        return f"the fixed value of {name}"
    for submodel in design.formula.submodels:
        if submodel.parameter not in theirs.parts.values():
            return f"the formula for {submodel.parameter}"
    for block in design.random:
        if len(set(block.feeds)) > 1:
            return f"the term {block.term.label}, which joins several predictors"
        if block.structure not in ("us", "diag") or block.hom:
            return f"the covariance structure of {block.term.label}"
    return None


def glmmtmb_reference(fit: Fitted) -> Reference:
    design, model = fit.design, fit.posterior.model
    centres = [central_covariance(fit, term) for term in model.terms]
    request = _request(fit, centres)
    answer = ask_r("glmmTMB", request)
    if not (answer.get("refit") and is_better(answer["refit"], answer["default"])):
        answer["refit"] = None
    kinds = [kind for kind in ("default", "refit", "held") if answer.get(kind)]
    best = _covariances(answer["refit"] or answer["default"])
    return Reference.of(
        design,
        "glmmTMB",
        answer["version"],
        fits={kind: _estimates(model, answer[kind]) for kind in kinds},
        singular=singular_parameters(model, best, centres) + _adrift(model, answer["adrift"]),
        notes=["glmmTMB was given our design's columns, so it checks the fit but not the design."],
    )


def _adrift(model: Model, parts: list[str]) -> list[str]:
    """Names the parameters of those parts of glmmTMB's model whose estimates ran to an edge."""
    names = [_COUNTERPARTS[model.family.name].parts[part] for part in parts]
    coefficients = [c for p in model.predictors if p.name in names for c in p.coefficients]
    return [c.name for c in coefficients] + [p.name for p in model.auxiliary if p.name in names]


def _request(fit: Fitted, covariances: list[Floats]) -> dict[str, Any]:
    """The model as glmmTMB is to receive it, with the posterior's centre to start from."""
    design, model = fit.design, fit.posterior.model
    theirs, X = _COUNTERPARTS[design.family.name], design.X.to_numpy(dtype=float)
    predictors = {predictor.name: predictor for predictor in model.predictors}
    offsets = {MEAN: design.offset, **design.other_offsets}
    parts: dict[str, dict[str, Any]] = {}
    for part, name in theirs.parts.items():
        if name in predictors:
            own = predictors[name].columns
            columns, draws = [*X[:, own].T], fit.posterior.beta[:, own]
        else:
            link = next(own.link for own in design.family.auxiliary if own.name == name)
            columns = [np.ones(len(X))]
            draws = link_functions(link).of_mean(fit.posterior.auxiliary[name]).reshape(-1, 1)
        centre = {"beta": draws.mean(axis=0), "spread": draws.std(axis=0)}
        parts[part] = {"X": columns, "offset": offsets.get(name), **centre}
    part_of = {name: part for part, name in theirs.parts.items()}
    terms = [
        {
            "part": part_of[block.feeds[0]],
            "group": block.index,
            "Z": [*block.Z.to_numpy(dtype=float).T],
            "structure": block.structure,
            "covariance": covariance.ravel(),
        }
        for block, covariance in zip(design.random, covariances, strict=True)
    ]
    request = {
        "y": np.log(design.response) if design.family.logs_response else design.response,
        "trials": design.trials,
        "weights": design.frequencies,
        "family": theirs.name,
        "link": design.family.link.name,
        "parts": {part: _without_none(content) for part, content in parts.items()},
        "terms": terms,
    }
    return _without_none(request)


def _without_none(content: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in content.items() if value is not None}


def _covariances(raw: dict[str, Any]) -> list[Floats]:
    return [np.array(rows, dtype=float) for rows in raw["covariances"]]


def _estimates(model: Model, raw: dict[str, Any]) -> PointEstimates:
    theirs = _COUNTERPARTS[model.family.name]
    found = {name: raw["parts"][part] for part, name in theirs.parts.items()}
    scalars = {name: own["scalar"] for name, own in found.items()}
    scalars |= zip(theirs.psi, raw["psi"], strict=True)
    coefficients = {
        key: [value for predictor in model.predictors for value in found[predictor.name][key]]
        for key in ("beta", "errors")
    }
    own = [scalars[parameter.name] for parameter in model.auxiliary]
    return named_estimates(model, raw | coefficients, _covariances(raw), own)
