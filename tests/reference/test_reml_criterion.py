"""The integrated program's log density is lme4's REML criterion, up to a constant."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import least_squares

import lmer2stan
from catalogue import simulated
from evaluating import Evaluator, jacobian

N_POINTS = 5
TOLERANCE = 1e-6
# Many pupils have one, two or three rows.
CASES = {
    "one_factor": ("y ~ x + (1 | subj)", None),
    "unbalanced": ("y ~ x + f + offset(z) + (1 | pupil)", None),
    "nested": ("y ~ x + (1 | school/class)", None),
    "slopes": ("y ~ x * a + (x | subj)", None),
    "double_bar": ("y ~ x + (x + a || subj)", None),
    "two_terms": ("y ~ x + (x | subj) + (0 + a + b | subj)", None),
    "weights": ("y ~ x + (x | class)", "w"),
    "fewer_rows_than_columns": ("y ~ x + (x + z + a | pupil)", None),
    "one_pattern": ("y ~ a * b + (a * b | subj)", None),
    "nested_slopes": ("y ~ x * a + (x + z | pupil) + (a | class) + (x || school)", "w"),
    "compound_symmetry": ("y ~ x + cs(0 + factor(time) | subj)", None),
    "autoregressive": ("y ~ x + ar1(0 + factor(time) | class)", "w"),
}


def program_of(name):
    formula, weights = CASES[name]
    terms = lmer2stan.transpile(formula, simulated()).compiled.model.terms
    classes = ["fixed", "sd", "sigma", *["cor"] * any(term.cors for term in terms)]
    priors = dict.fromkeys(classes, "flat")
    return lmer2stan.transpile(
        formula, simulated(), weights=weights, priors=priors, form="integrated"
    )


def random_point(terms, rng):
    """In lme4's parameters: a Cholesky factor by columns, or sds and then a correlation."""
    point = []
    for term in terms:
        if term.has_correlation_matrix:
            columns, rows = np.triu_indices(term.width)
            diagonal, below = rng.uniform(0.2, 1.5, len(rows)), rng.normal(0, 0.4, len(rows))
            point += np.where(rows == columns, diagonal, below).tolist()
        else:
            point += [
                *rng.uniform(0.1, 1.5, len(term.sds)),
                *rng.uniform(-0.1, 0.8, len(term.cors)),
            ]
    return point


@pytest.fixture(scope="module")
def lme4(rscript, tmp_path_factory):
    paths = [tmp_path_factory.mktemp("reml") / name for name in ("data", "cases", "results")]
    simulated().to_csv(paths[0], index=False)
    rng, cases = np.random.default_rng(4), {}
    for name, (formula, weights) in CASES.items():
        terms = program_of(name).compiled.model.terms
        points = [random_point(terms, rng) for _ in range(N_POINTS)]
        cases[name] = {"formula": formula, "weights": weights, "points": points}
    paths[1].write_text(json.dumps(cases))
    subprocess.run([rscript, Path(__file__).with_name("reml_criterion.R"), *paths], check=True)
    return json.loads(paths[2].read_text())


def reported(terms, sigma, sds, cors):
    """sigma and the sds, then the correlations: the coordinates in which the priors are flat."""
    scales, correlations = [np.ravel(sigma)], [np.empty(0)]
    for term, sd, cor in zip(terms, sds, cors, strict=True):
        scales.append(np.ravel(sd)[: len(term.sds)])
        if term.cors:
            pairs = np.ravel(cor) if np.size(cor) == 1 else cor[np.triu_indices(term.width, 1)]
            correlations.append(pairs[: len(term.cors)])
    return np.concatenate(scales), np.concatenate(correlations)


def log_likelihood(evaluator, terms, result):
    """At lme4's point, found by search so that the program's own coordinates do not matter."""
    covariances = [np.array(matrix, ndmin=2) for matrix in result["covariances"]]
    sds = [np.sqrt(np.diag(matrix)) for matrix in covariances]
    cors = [matrix / np.outer(sd, sd) for matrix, sd in zip(covariances, sds, strict=True)]
    scales, correlations = reported(terms, result["sigma"], sds, cors)

    def misfit(point):
        found = evaluator.outputs(point)
        parts = ([found.get(term.output(kind)) for term in terms] for kind in ("sd", "cor"))
        our_scales, our_correlations = reported(terms, found["sigma"], *parts)
        return np.concatenate([np.log(our_scales / scales), our_correlations - correlations])

    point = least_squares(misfit, np.zeros(evaluator.size), xtol=1e-15, ftol=None, gtol=None).x
    assert np.abs(misfit(point)).max() < 1e-10
    log_jacobian = np.linalg.slogdet(jacobian(misfit, point))[1] + np.log(scales).sum()
    return evaluator.density(point) - log_jacobian


def gap(name, results, program):
    evaluator, terms = Evaluator.of(program), program.compiled.model.terms
    ours = np.array([-2 * log_likelihood(evaluator, terms, result) for result in results])
    theirs = np.array([result["criterion"] for result in results])
    assert np.ptp(theirs) > 1
    print(f"\n{name}: {np.ptp(ours - theirs):.1e} over a range of {np.ptp(theirs):.0f}")
    return np.ptp(ours - theirs)


@pytest.mark.parametrize("name", CASES)
def test_differences_equal_lme4s(name, lme4):
    assert gap(name, lme4[name], program_of(name)) < TOLERANCE


def test_a_slight_error_would_be_seen(lme4):
    data = simulated().copy()
    data.loc[0, "y"] += 0.01
    priors = dict.fromkeys(["fixed", "sd", "sigma"], "flat")
    program = lmer2stan.transpile(CASES["one_factor"][0], data, priors=priors)
    assert gap("one value off by 0.01", lme4["one_factor"], program) > 10 * TOLERANCE
