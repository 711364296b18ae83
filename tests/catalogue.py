"""Simulated data, and models on them that between them use every construct that we emit."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

import lmer2stan


@cache
def simulated():
    """288 rows. subj and item are crossed and balanced; pupil, class and school nest unevenly."""
    rng = np.random.default_rng(20)
    subj, item = np.divmod(np.arange(288), 12)
    pupil = np.sort(np.concatenate([np.arange(60), rng.integers(0, 60, 228)]))
    class_of = rng.permutation(np.concatenate([np.arange(20), rng.integers(0, 20, 40)]))
    school_of = rng.permutation(np.arange(20) % 7)
    table = pd.DataFrame({"subj": subj, "item": item, "pupil": pupil, "class": class_of[pupil]})
    table["school"] = school_of[table["class"]]
    table["a"] = np.where((subj + item) % 2, 1, -1)
    table["b"] = np.where((subj + item // 2) % 2, 1, -1)
    table["f"] = np.array(["lo", "mid", "hi"])[item % 3]
    table["time"] = item % 6
    table["x"], table["z"] = rng.normal(size=(2, 288))
    table["w"] = rng.uniform(0.5, 2, 288)
    table["n"] = rng.integers(1, 9, 288)

    def effect(column, sd):
        return rng.normal(0, sd, 60)[table[column]]

    eta = 0.3 * table["x"] + 0.2 * table["a"] + effect("subj", 0.5) + effect("item", 0.3)
    eta += effect("subj", 0.2) * table["x"] + effect("pupil", 0.3) + effect("school", 0.3)
    table["y"] = 10 + 3 * eta + rng.normal(0, 2, 288)
    table["rt"] = np.exp(6 + 0.3 * eta + rng.normal(0, 0.25, 288))
    table["hit"] = rng.binomial(1, 1 / (1 + np.exp(-eta)))
    table["k"] = rng.binomial(table["n"], 0.8 / (1 + np.exp(-0.5 * eta)))
    table["count"] = rng.negative_binomial(6, 6 / (6 + np.exp(2 + 0.4 * eta)))
    table["rating"] = 1 + np.digitize(eta + rng.logistic(size=288), [-1.5, 0, 1, 2])
    is_absent = rng.random(288) < 0.25
    table["share"] = rng.beta(8 / (1 + np.exp(-eta)), 8 / (1 + np.exp(eta)))
    end = np.digitize(eta + rng.logistic(size=288), [-2, 2])
    table["rated"] = np.choose(end, [0, table["share"], 1])
    for name in ("rt", "share", "count"):
        table[f"absent_{name}"] = table[name] * ~is_absent
    table["choice"] = table["rating"].clip(upper=4)
    return table


@dataclass(frozen=True)
class Case:
    formula: str
    options: dict = field(default_factory=dict)
    rows: slice = field(default_factory=lambda: slice(None))

    @property
    def data(self):
        return simulated().iloc[self.rows]

    def design(self):
        return lmer2stan.design(self.formula, self.data, **self.options)

    def transpile(self, **options):
        return lmer2stan.transpile(self.formula, self.data, **self.options | options)

    def fit(self, **options):
        return lmer2stan.fit(self.formula, self.data, **{"seed": 1} | self.options | options)


def case(formula, rows=slice(None), **options):
    return Case(formula, options, rows)


TRIALS = "cbind(k, n - k)"
RAGGED = slice(5, -2)  # the first and the last subj lose rows, which makes three patterns

NORMAL = {
    "no_groups": case("y ~ x + f"),
    "no_fixed": case("y ~ 0 + (1 | subj)"),
    "scalar": case("y ~ x + (1 | pupil)"),
    "slope_alone": case("y ~ x + (0 + x | subj)", weights="w", offset="z"),
    "correlated": case("rt ~ x + (x | pupil)", family="lognormal"),
    "diagonal": case("y ~ a * b + (a * b || subj)"),
    "shared_matrix": case("y ~ a * b + (a * b | subj)"),
    "patterns": case("y ~ a + (a | subj)", RAGGED),
    "wide_patterns": case("y ~ x + (1 | subj) + ar1(0 + factor(time) | subj)", RAGGED),
    "compound": case("y ~ f + cs(0 + f | subj)"),
    "homogeneous": case("y ~ x + diag(0 + f | pupil, hom = TRUE)"),
    "two_terms": case("y ~ x + (x | subj) + (0 + a + b | subj)"),
    "nested": case("y ~ x * a + (x | pupil) + (a | class)"),
    "nested_thrice": case("y ~ x + (1 | pupil) + (x | class) + (x || school)", weights="w"),
    "crossed": case("rt ~ a * b + (a * b | subj) + (a | item)", family="lognormal"),
    "crossed_nests": case("y ~ x + (x | class) + (1 | school) + (1 | item) + (0 + x | time)"),
    "rotated": case("y ~ x + (x | subj) + (x | time)", weights="w", offset="z"),
    "crossed_no_fixed": case("y ~ 0 + (1 | subj) + (1 | item)"),
    "repeated_rows": case("y ~ a * f + (1 | subj) + (1 | item)"),
    "flat_priors": case(
        "y ~ x + (x | subj)", priors={"fixed": "flat", "sd": "flat", "sigma": "flat", "cor": "flat"}
    ),
    "heavy_priors": case(
        "y ~ x + a + z + (x | class) + (1 | school)",
        priors={
            "(Intercept)": "cauchy(0, 2.5)",
            "x": "double_exponential(0, 1)",
            "a": "normal(1, 0.2)",
            "sd|school": "inv_gamma(3, 2)",
            "cor": "uniform(-0.5, 0.9)",
        },
    ),
    "bounded_priors": case(
        "y ~ x + a + z + (x | subj) + (1 | item)",
        priors={
            "x": "exponential(1)",
            "z": "uniform(-0.1, 2)",
            "a": "logistic(0, 1)",
            "sd_x|subj": "uniform(0.1, 3)",
            "sigma": "lognormal(0.5, 1)",
        },
    ),
    "all_bounded": case("y ~ x + (1 | subj)", priors={"fixed": "gamma(2, 0.2)"}),
    "prior_only": case("y ~ x + (x | subj)", prior_only=True),
}

OTHER = {
    "glm": case("hit ~ x + f", family="bernoulli"),
    "logit": case("hit ~ a + x + (a | subj) + (1 | item)", family="binomial"),
    "merged_binary": case("hit ~ a + (a | subj)", family="bernoulli"),
    "merged_counts": case("count ~ a + offset(log(w)) + (1 | subj)", family="poisson"),
    "probit": case("hit ~ x + (1 | subj)", family="binomial", link="probit", offset="z / 5"),
    "trials_logit": case(f"{TRIALS} ~ x + (1 | class) + (1 | school)", family="binomial"),
    "trials_probit": case(f"{TRIALS} ~ x + (1 | subj)", family="binomial", link="probit"),
    "cloglog": case(
        f"{TRIALS} ~ x + offset(z / 5) + (1 | subj)", family="binomial", link="cloglog"
    ),
    "binomial_log": case(f"{TRIALS} ~ a + (1 | item)", family="binomial", link="log"),
    "binomial_identity": case(f"{TRIALS} ~ a + (1 | item)", family="binomial", link="identity"),
    "poisson": case("count ~ x + offset(log(w)) + (x | pupil) + (1 | school)", family="poisson"),
    "poisson_sqrt": case("count ~ x + (1 | subj)", family="poisson", link="sqrt", weights="w"),
    "poisson_identity": case("count ~ a + (1 | subj)", family="poisson", link="identity"),
    "negative_binomial": case("count ~ x + (1 | subj) + (1 | item)", family="negative_binomial"),
    "weighted_counts": case("count ~ x + (1 | subj)", family="negative_binomial", weights="w"),
    "student": case("y ~ x + (x || subj)", family="student", weights="w"),
    "gaussian_log": case("rt ~ x + (1 | subj)", link="log"),
    "gamma": case("rt ~ x + (1 | subj) + (1 | item)", family="gamma"),
    "gamma_inverse": case("rt ~ a + (1 | subj)", family="gamma", link="inverse", weights="w"),
    "inverse_gaussian": case("rt ~ x + (1 | subj)", family="inverse_gaussian"),
    "inverse_gaussian_identity": case(
        "rt ~ a + (1 | subj)", family="inverse_gaussian", link="identity", weights="w"
    ),
    "weibull": case("rt ~ x + (1 | subj)", family="weibull"),
    "meta_analysis": case("y | se(w) ~ x + (1 | subj) + (1 | subj:item)", slice(60)),
    "counted_rows": case("y | weights(w) + se(n / 4, sigma = TRUE) ~ x + (x | subj)"),
    "censored": case("rt | cens(time %% 4 - 1, rt + 50) ~ x + (1 | subj)", family="lognormal"),
    "truncated": case("count | trunc(lb = count > 3, ub = 50) ~ a + (1 | item)", family="poisson"),
    "inverse_square": case("rt ~ a + (1 | subj)", family="inverse.gaussian"),
    "shifted_lognormal": case("rt + 300 ~ x + (1 | subj)", family="shifted_lognormal"),
    "exgaussian": case("rt ~ x + (1 | subj)", family="exgaussian"),
    "nbinom1": case("count ~ x + (1 | subj)", family="nbinom1"),
    "beta": case("share ~ x + (x | subj)", family="beta", link="probit"),
    "beta_binomial": case(f"{TRIALS} ~ x + (1 | subj)", family="beta_binomial"),
    "ordbeta": case("rated ~ x + offset(z / 5) + (1 | subj)", family="ordbeta"),
    "zero_one_inflated": case("rated ~ x + (1 | subj)", family="zero_one_inflated_beta"),
    "zero_inflated": case(
        "absent_count ~ x + offset(log(w)) + (1 | subj)", family="zero_inflated_negbinomial"
    ),
    "zero_inflated_trials": case(f"{TRIALS} ~ x + (1 | subj)", family="zero_inflated_binomial"),
    "hurdle_counts": case("k ~ x + (1 | subj)", family="hurdle_poisson", weights="w"),
    "hurdle_lognormal": case("absent_rt ~ x + (1 | subj)", family="hurdle_lognormal"),
    "categorical": case("factor(rating %% 3) ~ x + (1 | p | subj)", family="categorical"),
    "discrimination": case("bf(rating ~ x + (1 | subj), disc ~ 0 + a)", family="cumulative"),
    "cumulative": case("rating ~ x + a + (1 | subj) + (1 | item)", family="cumulative"),
    "cumulative_probit": case("rating ~ x + (x | subj)", family="cumulative", link="probit"),
    "cumulative_weighted": case(
        "rating ~ (1 | subj)", family="cumulative", weights="w", priors={"2|3": "normal(0, 1)"}
    ),
    "binary_prior_only": case(
        "hit ~ x + (1 | subj) + (1 | item)", family="binomial", prior_only=True
    ),
}

BRMS_PRIORS = (
    "prior(normal(10, 2), class = Intercept) + prior(normal(0, 1), class = b, coef = x)"
    " + prior(normal(0, 1), class = sd, group = subj, ub = 4)"
)
NORMAL |= {
    "centred_prior": case("y ~ x + w + (1 | subj)", priors=BRMS_PRIORS),
    "constants": case(
        "y ~ x + a + (x | subj)",
        priors={"a": "constant(0.5)", "sd_x|subj": "constant(0.7)", "sigma": "constant(2)"},
    ),
}
SEVERAL = {
    "sigma_by_cell": case("bf(y ~ x + (1 | subj), sigma ~ a)", weights="w"),
    "linked_effects": case("bf(y ~ x + (x | p | class) + (1 | school), sigma ~ (1 | p | class))"),
    "crossed_predictors": case(
        "bf(count ~ x + (1 | subj), shape ~ a + offset(z / 9) + (1 | item))",
        family="negative_binomial",
        priors="prior(normal(2, 1), class = Intercept, dpar = shape) + prior(normal(0, 1), ub = 2)",
    ),
}

CASES = NORMAL | OTHER | SEVERAL
