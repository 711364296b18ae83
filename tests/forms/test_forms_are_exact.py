"""The fast forms have exactly the direct form's posterior."""

import numpy as np
import pytest
from generated import jobs
from hypothesis import HealthCheck, given, settings
from scipy import stats

import lmer2stan
from catalogue import CASES, NORMAL, simulated
from evaluating import Evaluator, jacobian
from lmer2stan.api import make_job
from lmer2stan.runtime.fitting.sampling.space import Space
from lmer2stan.runtime.posterior.draws import Posterior, wanted_variables
from lmer2stan.runtime.posterior.effects import Effects
from lmer2stan.transpiler import Sampled

THOROUGH = settings(max_examples=150, suppress_health_check=list(HealthCheck))
QUICK = settings(THOROUGH, max_examples=8)


def catalogue_jobs(name, form):
    case = CASES[name]
    design = case.design()
    return [make_job(design, case.options | {"form": chosen}) for chosen in ("direct", form)]


class Pair:
    """A fast program, and the map from its coordinates to the direct program's."""

    def __init__(self, direct, fast, is_normalised):
        self.job, self.sources = fast, direct.program.compiled.parameters
        programs = [
            job.normalised_program if is_normalised else job.program for job in (direct, fast)
        ]
        self.direct, self.fast = map(Evaluator.of, programs)
        self.space = Space(fast.program.compiled.parameters, fast.problem, fast.pilot)
        self.shapes = Space(self.sources, direct.problem, direct.pilot).parameters
        self.rng = np.random.default_rng(0)

    def random_point(self):
        return self.space.centre + 0.7 * np.sqrt(self.space.variance) * self.rng.normal(
            size=self.fast.size
        )

    def to_direct(self, outputs):
        values = {}
        for name, source in ((item.name, item) for item in self.sources):
            if source.role is Sampled.NON_CENTRED_EFFECTS:
                value = self._standard_effects(outputs, self.job.problem.terms[source.owner])
            elif name in outputs:
                value = outputs[name]
            else:
                value = outputs["beta"][source.position]
            values[name] = np.reshape(value, self.shapes[name].shape)
        return self.direct.model.unconstrain(values)

    def _standard_effects(self, outputs, data):
        term = data.term
        factor = (
            outputs[term.output("Lambda")]
            if term.cors
            else np.eye(term.width) * outputs[term.output("sd")]
        )
        effects = outputs[term.output("b")].reshape(-1, term.width)
        return np.linalg.solve(data.basis @ factor, effects.T).T


def check_standardised(direct, fast, is_normalised=False):
    pair = Pair(direct, fast, is_normalised)
    assert pair.fast.size == pair.direct.size

    def mapped(point):
        return pair.to_direct(pair.fast.outputs(point))

    def gap(point):
        _, log_jacobian = np.linalg.slogdet(jacobian(mapped, point))
        return pair.fast.density(point) - pair.direct.density(mapped(point)) - log_jacobian

    first, *others = (gap(pair.random_point()) for _ in range(3))
    assert others == pytest.approx([first, first], abs=1e-5)
    assert not is_normalised or first == pytest.approx(0, abs=1e-5)


class DenseConditional:
    """The direct density is quadratic in what the integrated form leaves out: solve it densely."""

    def __init__(self, pair, point):
        drawn = np.array([pair.to_direct(pair.fast.outputs(point)) for _ in range(2)])
        self.free = np.flatnonzero(drawn[0] != drawn[1])
        self.mode = drawn[0]

        def gradient(values):
            moved = self.mode.copy()
            moved[self.free] = values
            return pair.direct.gradient(moved)[self.free]

        start = self.mode[self.free]
        self.precision = -jacobian(gradient, start, step=1.0) if len(start) else np.empty((0, 0))
        self.mode[self.free] += np.linalg.solve(self.precision, gradient(start))
        self.marginal = pair.direct.density(self.mode)
        self.marginal -= np.linalg.slogdet(self.precision / (2 * np.pi))[1] / 2

    def whitened(self, points):
        return (points - self.mode)[:, self.free] @ np.linalg.cholesky(self.precision)


def check_integrated(direct, fast, is_normalised=False, n_draws=400):
    pair = Pair(direct, fast, is_normalised)

    def gap(point):
        dense = DenseConditional(pair, point)
        kept = np.setdiff1d(np.arange(pair.direct.size), dense.free)
        assert len(kept) == pair.fast.size
        slopes = jacobian(lambda moved: pair.to_direct(pair.fast.outputs(moved))[kept], point)
        return pair.fast.density(point) - dense.marginal - np.linalg.slogdet(slopes)[1]

    first, *others = (gap(pair.random_point()) for _ in range(3))
    assert others == pytest.approx([first, first], abs=1e-6)
    assert not is_normalised or first == pytest.approx(0, abs=1e-6)

    point = pair.random_point()
    dense = DenseConditional(pair, point)
    emitted = [pair.fast.outputs(point) for _ in range(n_draws)]
    later = [with_effects_drawn_later(fast, emitted)] if fast.plan.form == "integrated" else []
    for draws in (emitted, *later):
        assert_standard_normal(dense.whitened(np.array([pair.to_direct(draw) for draw in draws])))


def with_effects_drawn_later(job, draws):
    """As `fit` does it: in numpy, given each draw's coefficients."""
    model = job.problem.model
    names = wanted_variables(model, with_effects=False)
    posterior = Posterior(
        model, {name: np.array([[draw[name] for draw in draws]]) for name in names}
    )
    redrawn = [dict(draw) for draw in draws]
    for part, effects in Effects(job, posterior, seed=1).chunks() if model.terms else ():
        for term in model.terms:
            for draw, values in zip(redrawn[part], effects[term.stem], strict=True):
                draw[term.output("b")] = values
    return redrawn


def assert_standard_normal(draws):
    n, size = draws.shape
    if size == 0:
        return
    # Each bound has a chance of 1e-7 of being passed by right draws.
    assert n * (draws.mean(axis=0) ** 2).sum() < stats.chi2.isf(1e-7, size)
    assert stats.chi2.ppf(1e-7, n * size) < (draws**2).sum() < stats.chi2.isf(1e-7, n * size)
    squares = (draws**2).sum(axis=0)
    assert stats.chi2.ppf(1e-7 / size, n) < squares.min()
    assert squares.max() < stats.chi2.isf(1e-7 / size, n)
    correlations = np.atleast_2d(np.corrcoef(draws.T)) - np.eye(size)
    assert np.arctanh(np.abs(correlations).max()) * np.sqrt(n - 3) < stats.norm.isf(1e-7 / size**2)


@QUICK
@given(jobs("standardised"))
def test_standardised_is_direct_plus_log_jacobian(pair):
    check_standardised(*pair)


@QUICK
@given(jobs("integrated"))
def test_integrated_matches_dense_algebra(pair):
    check_integrated(*pair)


@QUICK
@given(jobs("partly integrated"))
def test_a_crossed_block_is_integrated_exactly(pair):
    check_integrated(*pair)


@pytest.mark.slow
@settings(THOROUGH, max_examples=40)
@given(jobs("partly integrated"))
def test_a_crossed_block_on_many_designs(pair):
    check_integrated(*pair)


@pytest.mark.slow
@THOROUGH
@given(jobs("standardised"))
def test_standardised_on_many_designs(pair):
    check_standardised(*pair)


@pytest.mark.slow
@THOROUGH
@given(jobs("integrated"))
def test_integrated_on_many_designs(pair):
    check_integrated(*pair)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_catalogue(name):
    check_standardised(*catalogue_jobs(name, "standardised"))
    direct, default = catalogue_jobs(name, "auto")
    if default.plan.form == "integrated" or default.plan.integrated_terms:
        assert name in NORMAL
        check_integrated(direct, default)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name != "flat_priors"])
def test_normalised_forms_agree_in_their_constants_too(name):
    direct, default = catalogue_jobs(name, "auto")
    integrates = default.plan.form == "integrated" or default.plan.integrated_terms
    (check_integrated if integrates else check_standardised)(direct, default, is_normalised=True)


def test_nested_effects_are_drawn_given_an_orthogonalised_outer_slope():
    design = lmer2stan.design("y ~ (1 | pupil) + (1 | class) + (I(x + 2) | school)", simulated())
    check_integrated(*(make_job(design, {"form": form}) for form in ("direct", "integrated")))


def test_the_check_notices_a_dropped_jacobian():
    direct, fast = catalogue_jobs("scalar", "standardised")
    compiled = fast.program.compiled
    object.__setattr__(compiled, "code", compiled.code.replace("target += log_jacobian;", ""))
    with pytest.raises(AssertionError):
        check_standardised(direct, fast)
