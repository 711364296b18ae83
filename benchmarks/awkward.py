"""Searches small, awkward designs for a fit that passes its checks and is wrong.

    python benchmarks/awkward.py --designs 320

Each design follows from its number. A fit is wrong if the exact posterior, found by quadrature,
puts the median or an end of a 95% interval elsewhere than Monte Carlo error allows.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from quadrature import INTERCEPT, SD, Floats, OneWay, Prior, marginals
from scipy.special import expit

import lmer2stan

_LEVELS = {0.025: "ess_tail", 0.5: "ess_bulk", 0.975: "ess_tail"}
_MOST_ERRORS = 4.5  # A whole search makes about 3,000 comparisons.
_QUADRATURE_ERROR = 0.02  # of the smaller tail's probability
_KINDS = (
    ("gaussian", "conflict"), ("student", "outlier"), ("poisson", "conflict"),
    ("gaussian", "heavy prior"), ("binomial", "extreme sd"), ("gaussian", "slope"),
    ("student", "outlier"), ("gaussian", "extreme sd"), ("binomial", "conflict"),
    ("gaussian", "outlier"), ("negative_binomial", "outlier"), ("student", "conflict"),
    ("poisson", "heavy prior"), ("gaussian", "conflict"), ("poisson", "extreme sd"),
    ("negative_binomial", "conflict"),
)  # fmt: skip


@dataclass(frozen=True)
class Result:
    verdict: str  # "right", "wrong", or an honest failure: "several modes" or "failed"
    error: float  # the largest, as a share of what is allowed
    fit: lmer2stan.Fit


def design(number: int) -> OneWay:
    rng = np.random.default_rng([2024, number])
    family, trouble = _KINDS[number % len(_KINDS)]
    is_continuous = family in ("gaussian", "student")

    def between(low: float, high: float) -> float:
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")

    groups = round(between(6, 30) if trouble == "outlier" else between(2, 24))
    groups *= 3 if (family, trouble) == ("gaussian", "conflict") else 1
    rows, sd = int(rng.integers(3, 8)), between(0.1, 1)
    if trouble == "extreme sd":
        sd = float(rng.choice([0, 0.01, between(30, 1000) if is_continuous else between(2, 4)]))
    eta = rng.normal(0 if is_continuous else 0.5, sd, groups)
    if trouble == "outlier":
        count = int(rng.choice([1, 1, 2]))
        eta[:count] = [between(6, 25) if is_continuous else between(2, 4) for _ in range(count)]

    scale = max(sd, 1)
    location: Prior = ("normal", (0, 10 * scale))
    sign = int(rng.choice([-1, 1]))
    if trouble == "conflict":
        far = between(3, 60) if family == "gaussian" else between(2, 10)
        location = ("normal", (sign * far, round(far / between(3, 30), 4)))
    elif trouble in ("heavy prior", "slope"):
        error = ((trouble != "slope") * sd**2 / groups + 1 / (groups * rows)) ** 0.5
        df, width = int(rng.choice([1, 3, 7, 30])), between(0.02, 1)
        # At about this distance the prior's peak and the likelihood's have the same mass.
        far = (2 * (df + 1) * np.log(8 / width / df**0.5)) ** 0.5 * between(0.7, 1.4)
        location = ("student_t", (df, round(sign * far * error, 4), round(width * error, 5)))
    on_sd: list[Prior] = [
        ("student_t", (3, 0, between(0.3, 3) * scale)),
        ("exponential", (between(0.5, 10),)),
        ("cauchy", (0, between(0.01, 2))),
        ("normal", (0, between(0.3, 3) * scale)),
        ("lognormal", (-1, between(0.3, 1.5))),
        ("inv_gamma", (2, between(0.1, 2))),
    ]
    priors = {"x" if trouble == "slope" else INTERCEPT: location, SD: on_sd[rng.integers(6)]}
    if is_continuous:
        priors["sigma"] = ("student_t", (3, 0, between(0.5, 5)))
    if family == "student":
        priors["nu"] = ("gamma", (2, 0.1))
    if family == "negative_binomial":
        priors["shape"] = ("lognormal", (1, 1.5))

    eta, trials = np.repeat(eta[:, None], rows, axis=1), int(rng.choice([1, 5]))
    if is_continuous:
        y = rng.normal(eta)
    elif family == "binomial":
        y = rng.binomial(trials, expit(eta))
    else:
        noise = 1 if family == "poisson" else rng.gamma(4, 1 / 4, eta.shape)
        y = rng.poisson(np.exp(np.minimum(eta, 4.5)) * noise)
    if not is_continuous:
        y[-1, :2] = 0, 1  # A response that never varies is refused.
    x = np.arange(rows) - (rows - 1) / 2
    return OneWay(family, y.astype(float), priors, trials, x / x.std() if "x" in priors else None)


def fit(model: OneWay, **options: Any) -> lmer2stan.Fit:
    groups, rows = model.y.shape
    data = {"g": np.repeat(range(groups), rows), "y": model.y.ravel()}
    formula = "y ~ (1 | g)"
    if model.x is not None:
        formula, data["x"] = "y ~ 0 + x + (1 | g)", np.tile(model.x, groups)
    if model.family == "binomial":
        formula, data["rest"] = "cbind(y, rest) ~ (1 | g)", model.trials - data["y"]
    priors = {
        name: f"{kind}({', '.join(map(str, arguments))})"
        for name, (kind, arguments) in model.priors.items()
    }
    return lmer2stan.fit(
        formula, data, family=model.family, priors=priors, progress=False, **options
    )


def judge(found: lmer2stan.Fit, exact: dict[str, Floats]) -> Result:
    summary, errors = found.summary(), []
    for name, (values, cumulative) in exact.items():
        for level, size in _LEVELS.items():
            reached = np.interp(np.quantile(found.draws(name), level), values, cumulative)
            # The arcsine makes the error of a small probability close to normal.
            gap = abs(np.arcsin(reached**0.5) - np.arcsin(level**0.5))
            allowed = _MOST_ERRORS / 2 / summary[size][name] ** 0.5
            errors.append(gap / (allowed + _QUADRATURE_ERROR / 2 * min(level, 1 - level) ** 0.5))
    if found.diagnostics.ok:
        verdict = "right" if max(errors) <= 1 else "wrong"
    else:
        verdict = "several modes" if "separate modes" in str(found.diagnostics) else "failed"
    return Result(verdict, max(errors), found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--designs", type=int, default=320)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--form", default="auto")
    options = parser.parse_args()
    verdicts: Counter[str] = Counter()
    for number in range(options.first, options.first + options.designs):
        model = design(number)
        result = judge(fit(model, seed=number, form=options.form), marginals(model))
        verdicts[result.verdict] += 1
        kind = ", ".join(_KINDS[number % len(_KINDS)])
        print(f"{number:4} {kind:28} {result.verdict:14} {result.error:6.2f}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return int(verdicts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
