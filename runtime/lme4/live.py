"""A Reference from a running lme4. Its columns are matched to ours by value, never by name."""

import math
from typing import Any

import numpy as np

from lmer2stan.transpiler import GroupEffects, Model

from ..data.design.blocks import RandomBlock
from ..data.design.design import Design
from ..data.design.labels import listed
from ..posterior.fitted import Fitted
from ..support.arrays import Floats
from . import checksums
from .families import counterpart
from .reference import OPTIMA, PointEstimates, Reference
from .request import Request
from .rscript import ask_r

_SAME_DESIGN = 1e-7  # This is a share of a column's sd.
_REAL_GAIN = 0.001  # A smaller gain in lme4's criterion is only noise.
# These are shares of the posterior's variance that lme4's has left in some direction.
_VANISHED, _SHRUNK = 0.01, 0.25
# With two columns, a correlation matrix has an eigenvalue below this beyond +-0.9.
_COLLINEAR = 0.1


def lme4_reference(fit: Fitted, data: object) -> Reference:
    design, model = fit.design, fit.posterior.model
    request = Request(design, data)
    centres = [central_covariance(fit, term) for term in model.terms]
    answer = ask_r("lme4", request.content | {"start": _start(fit, centres)})
    places, differences = match_design(design, answer["design"])
    if differences:
        fits = {"default": PointEstimates(dict.fromkeys(q.name for q in model.parameters), None)}
        singular: list[str] = []
    else:
        fits, singular = _read_fits(model, answer, places, centres)
    notes = [
        f"The fit no longer has its dropped rows, so lme4 was given {listed(request.precomputed)} "
        "ready-made. Compare from the formula and the data to have R compute that too."
    ]
    notes = notes if request.precomputed else []
    return Reference.of(design, "lme4", answer["version"], fits, singular, notes, differences)


def _read_fits(
    model: Model, answer: dict[str, Any], places: list[list[int]], centres: list[Floats]
) -> tuple[dict[str, PointEstimates], list[str]]:
    found = {kind: answer[kind] for kind in OPTIMA if answer.get(kind)}
    if "refit" in found and not is_better(found["refit"], found["default"]):
        del found["refit"]
    fits = {}
    for kind, raw in found.items():
        covariances = [_covariance_at(raw["covariances"], place) for place in places]
        fits[kind] = _named(model, raw, covariances)
    # The loop leaves the covariances of the last fit, which is the most accurate.
    singular = singular_parameters(model, covariances, centres)
    if answer.get("held"):
        fits["held"] = _named(model, answer["held"], centres)
    return fits, singular


def singular_parameters(
    model: Model, covariances: list[Floats], centres: list[Floats]
) -> list[str]:
    return [
        quantity.name
        for term, covariance, centre in zip(model.terms, covariances, centres, strict=True)
        if _is_nearly_singular(covariance, centre)
        for quantity in term.sds + term.cors
    ]


def _is_nearly_singular(covariance: Floats, centre: Floats) -> bool:
    """Being smaller than the posterior's is not enough: that is what a fault looks like too."""
    share = np.linalg.eigvals(np.linalg.solve(centre, covariance)).real.min()
    if share < _VANISHED:
        return True
    sds = np.sqrt(np.diag(covariance))
    least = np.linalg.eigvalsh(covariance / np.outer(sds, sds))[0]
    return bool(share < _SHRUNK and least < _COLLINEAR)


def is_better(refit: dict[str, Any], default: dict[str, Any]) -> bool:
    criteria = np.array([default["criterion"], refit["criterion"]], dtype=float)
    return bool(criteria[0] - criteria[1] > _REAL_GAIN)


def central_covariance(fit: Fitted, term: GroupEffects) -> Floats:
    """Median sds, since a few levels give them long tails, with the mean correlations."""
    factors = fit.posterior.factor(term)
    sds = np.linalg.norm(factors, axis=2)
    unit_rows = factors / sds[:, :, None]
    correlation = np.einsum("sab,scb->ac", unit_rows, unit_rows) / len(factors)
    scaled = fit.job.problem.terms[term.stem].basis * np.median(sds, axis=0)
    return np.asarray(scaled @ correlation @ scaled.T)


def _start(fit: Fitted, centres: list[Floats]) -> dict[str, Any]:
    """The posterior's centre as lme4's parameters. Only lme4's criterion says if it is any good."""
    theirs = counterpart(fit.design.family)
    own = [np.median(draws) for draws in fit.posterior.auxiliary.values()]
    sigma = own[0] ** (1 / theirs.sigma_power) if theirs.sigma_power else 1.0
    theta: list[float] = []
    steps: list[float] = []  # The optimiser's first steps are about as long as the uncertainty.
    for term, centre in zip(fit.posterior.model.terms, centres, strict=True):
        sds, cors = _sds_and_cors(term, centre / sigma**2)
        if term.has_correlation_matrix:
            columns, rows = np.triu_indices(term.width)
            theta += [*np.linalg.cholesky(centre)[rows, columns] / sigma]
            steps += [*sds[rows] / 10]
        else:
            theta += [*sds, *cors]
            steps += [*sds / 10, *np.full_like(cors, 0.1)]
    beta = fit.posterior.beta.mean(axis=0)
    size = {"size": float(own[0])} if theirs.has_size else {}
    return {"theta": np.array(theta), "steps": np.array(steps), "beta": beta, **size}


def _sds_and_cors(term: GroupEffects, covariance: Floats) -> tuple[Floats, Floats]:
    """Under one sd or one correlation for all columns, the first stands for them."""
    sds = np.sqrt(np.diag(covariance))
    with np.errstate(invalid="ignore", divide="ignore"):
        cors = (covariance / np.outer(sds, sds))[np.triu_indices(term.width, 1)]
    return sds[: len(term.sds)], np.clip(cors[: len(term.cors)], -1, 1)


def _named(model: Model, raw: dict[str, Any], covariances: list[Floats]) -> PointEstimates:
    own = []
    if (theirs := counterpart(model.family)).has_size:
        own.append(raw.get("size"))
    elif theirs.sigma_power:
        own.append(raw["sigma"] ** theirs.sigma_power if raw.get("sigma") else None)
    return named_estimates(model, raw, covariances, own)


def named_estimates(
    model: Model, raw: dict[str, Any], covariances: list[Floats], own: list[float | None]
) -> PointEstimates:
    """`own` holds the family's parameters that have no predictor."""
    values = [*raw["beta"]]
    for term, covariance in zip(model.terms, covariances, strict=True):
        values += np.concatenate(_sds_and_cors(term, covariance)).tolist()
    values += own
    defined = [value if value is not None and math.isfinite(value) else None for value in values]
    return PointEstimates(
        values=dict(zip((q.name for q in model.parameters), defined, strict=True)),
        criterion=raw["criterion"],
        errors=dict(zip((q.name for q in model.coefficients), raw.get("errors", []), strict=False)),
        messages=[" ".join(message.split()) for message in raw.get("messages", [])],
    )


def _covariance_at(covariances: list[list[float]], place: list[int]) -> Floats:
    if len(place) > 1:
        return np.diag([covariances[position][0] for position in place])
    entries = np.array(covariances[place[0]], dtype=float)
    return entries.reshape(math.isqrt(len(entries)), -1)


def match_design(design: Design, theirs: dict[str, Any]) -> tuple[list[list[int]], list[str]]:
    """Find each of our terms' positions among lme4's, and list where the designs differ."""
    if theirs["rows"] != len(design.response):
        return [], [f"the number of rows ({theirs['rows']:,}, not {len(design.response):,})"]
    differences = [
        f"the {name}"
        for name, checksum in checksums.of_outcome(design).items()
        if not checksum.matches(theirs[name], _SAME_DESIGN)
    ]
    if len(theirs["X"]) != (width := design.X.shape[1]):
        differences.append(f"the number of fixed columns ({len(theirs['X'])}, not {width})")
    else:
        pairs = zip(design.X, checksums.of_columns(design.X), theirs["X"], strict=True)
        differences += [f"the column {n}" for n, a, b in pairs if not a.matches(b, _SAME_DESIGN)]
    unclaimed = dict(enumerate(theirs["terms"]))
    places = [_claim(block, unclaimed) for block in design.random]
    lost = [block for block, place in zip(design.random, places, strict=True) if not place]
    differences += [f"the term {block.term.label}" for block in lost]
    if unclaimed and not lost:
        differences.append("the number of random terms")
    return places, differences


def _claim(block: RandomBlock, unclaimed: dict[int, Any]) -> list[int]:
    groups, columns = checksums.of_groups(block), checksums.of_columns(block.Z)

    def take(wanted: list[checksums.Checksum]) -> list[int]:
        for position, term in unclaimed.items():
            pairs = zip([groups, *wanted], [term["group"], *term["Z"]], strict=False)
            if len(term["Z"]) == len(wanted) and all(a.matches(b, _SAME_DESIGN) for a, b in pairs):
                del unclaimed[position]
                return [position]
        return []

    if (whole := take(columns)) or block.structure != "diag":
        return whole
    # Before version 2, lme4 makes a term of each column of (x || g).
    split = [position for column in columns for position in take([column])]
    return split if len(split) == len(columns) else []
