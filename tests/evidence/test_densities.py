"""The direct program's log density is the textbook's: families, links, structures and priors."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from evidence_data import FAMILY_LINKS, table
from textbook import LATENT, LINKS, Term, Textbook, log_likelihood

import lmer2stan
from evaluating import Evaluator
from lmer2stan.runtime.posterior.draws import Posterior, wanted_variables

TOLERANCE = 1e-6
STEP = 1e-5
DATA = table()


def parameters_at(program, engine, points):
    """What a fit would report at each unconstrained point, with each group's effects."""
    model, outputs = program.compiled.model, [engine.outputs(point) for point in points]
    variables = {
        name: np.array([[each[name] for each in outputs]])
        for name in wanted_variables(model, with_effects=False)
    }
    reported = Posterior(model, variables).reported[:, 0].T
    return [
        dict(zip(program.priors, values, strict=True))
        | {t.source.group: each[t.output("b")].reshape(-1, t.width) for t in model.terms}
        for values, each in zip(reported, outputs, strict=True)
    ]


def mismatch(formula, data, textbook, place=lambda points, names: None, **options):
    """How much the two log densities' difference varies over random points."""
    program = lmer2stan.transpile(formula, data, form="direct", **options)
    engine = Evaluator.of(program)
    size = engine.size
    points = np.random.default_rng(0).normal(0, 0.6, (4, size))
    place(points, engine.model.constrained_names)
    differences = []
    for point in points:
        steps = STEP * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        at, *near = parameters_at(program, engine, point + steps)
        stated = (textbook.coordinates(each).values() for each in near)
        moved = np.array([np.concatenate([*map(np.ravel, values)]) for values in stated])
        _, log_jacobian = np.linalg.slogdet((moved[:size] - moved[size:]) / (2 * STEP))
        expected = textbook.log_density(at, options.get("prior_only", False)) + log_jacobian
        differences.append(engine.density(point) - expected)
    return np.ptp(differences)


def columns(data, *names):
    known = {"(Intercept)": np.ones(len(data))} | {f"f{k}": data.f == k for k in "abc"}
    return {name: np.asarray(known[name] if name in known else data[name], float) for name in names}


def intercepts(data, group="g"):
    return Term(group, data[group].to_numpy(), columns(data, "(Intercept)"))


def family_case(family, link, extras):
    data, formula = table(family), "y ~ x + (1 | g)"
    if (
        family.split("_")[-1] == "binomial"
        and family != "negative_binomial"
        and "weights" in extras
    ):
        data["w"] = np.ceil(data.w)
        data["y"] = np.random.default_rng(1).binomial(data.w.astype(int), 0.4)
        formula = "y / w ~ x + (1 | g)"
    fixed = columns(data, *["(Intercept)"] * (family != "cumulative"), "x")
    options = {name: name[0] for name in extras}
    values = {name: data[column].to_numpy() for name, column in options.items()}
    textbook = Textbook(data.y.to_numpy(), fixed, [intercepts(data)], family, link, **values)

    def place(points, names):
        """Near enough to the mean response for every link to stay within its range."""
        if link not in LATENT:
            points[:, [names.index("beta[1]"), names.index("beta[2]")]] *= 0.05
            points[:, names.index("beta[1]")] += LINKS[link](textbook.response.mean())
            points[:, names.index("sd_g")] -= 4

    return (formula, data, textbook, place), {"family": family, "link": link, **options}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "link", "extras"),
    [
        pytest.param(family, link, extras, id="-".join([family, link, *extras]))
        for family, link in FAMILY_LINKS
        for extras in [(), ("weights",), ("offset",), ("weights", "offset")]
        if family != "bernoulli" or "weights" not in extras
    ],
)
def test_families_under_default_priors(family, link, extras):
    case, options = family_case(family, link, extras)
    assert mismatch(*case, **options) < TOLERANCE


@pytest.mark.parametrize("family", ["student", "negative_binomial", "cumulative"])
def test_prior_only_leaves_out_just_the_likelihood(family):
    link = next(link for name, link in FAMILY_LINKS if name == family)
    case, options = family_case(family, link, ("weights", "offset"))
    assert mismatch(*case, **options, prior_only=True) < TOLERANCE


def test_counts_in_cbind_and_offsets_that_add_up():
    (_, data, textbook, _), _ = family_case("binomial", "logit", ("weights",))
    textbook = replace(textbook, offset=(data.o + data.z).to_numpy())
    formula = "cbind(y, w - y) ~ x + offset(z) + (1 | g)"
    assert mismatch(formula, data, textbook, family="binomial", offset="o") < TOLERANCE


def test_the_comparison_notices_a_slightly_different_prior():
    (formula, data, textbook, _), _ = family_case("gaussian", "identity", ())
    near = {"sigma": f"student_t(3, 0, {data.y.std(ddof=0)})"}
    same = {"sigma": f"student_t(3, 0, {data.y.std(ddof=1)})"}
    assert mismatch(formula, data, textbook, priors=near) > 100 * TOLERANCE
    assert mismatch(formula, data, textbook, priors=same) < TOLERANCE


ONE, LEVELS = "(Intercept)", ("fa", "fb", "fc")
TERMS = {
    "(0 + z | g)": (["z"], "us", False),
    "(x | g)": ([ONE, "x"], "us", False),
    "(0 + x + z | g)": (["x", "z"], "us", False),
    "us(x + f | g)": ([ONE, "x", "fb", "fc"], "us", False),
    "(x + f || g)": ([ONE, "x", "fb", "fc"], "diag", False),
    "diag(x + z | g)": ([ONE, "x", "z"], "diag", False),
    "diag(x + z | g, hom = TRUE)": ([ONE, "x", "z"], "diag", True),
    "cs(z | g)": ([ONE, "z"], "cs", False),
    "cs(z + f | g)": ([ONE, "z", "fb", "fc"], "cs", False),
    "cs(0 + f | g, hom = TRUE)": (LEVELS, "cs", True),
    "ar1(0 + f | g)": (LEVELS, "ar1", True),
    "ar1(0 + f | g, hom = FALSE)": (LEVELS, "ar1", False),
}


def term_mismatch(written, priors=None, meant=None, family="gaussian", link="identity"):
    data, (names, structure, hom) = table(family), TERMS[written]
    terms = [Term("g", data.g.to_numpy(), columns(data, *names), structure, hom)]
    terms.append(intercepts(data, "h"))
    fixed = columns(data, *[ONE] * (family != "cumulative"), "x", "z")
    meant = (priors or {}) if meant is None else meant
    textbook = Textbook(data.y.to_numpy(), fixed, terms, family, link, priors=meant)
    formula = f"y ~ x + z + {written} + (1 | h)"
    return mismatch(formula, data, textbook, family=family, link=link, priors=priors)


@pytest.mark.slow
@pytest.mark.parametrize("family", [("gaussian", "identity"), ("binomial", "logit")], ids="-".join)
@pytest.mark.parametrize("written", TERMS)
def test_structures_under_default_priors(written, family):
    assert term_mismatch(written, None, None, *family) < TOLERANCE


@pytest.mark.parametrize("names", [["x"], ["x", "z"], [*LEVELS, "x"]], ids="+".join)
def test_the_centre_is_projected_onto_a_design_without_an_intercept(names):
    formula = "y ~ 0 + " + ("f + x" if "fa" in names else " + ".join(names))
    textbook = Textbook(DATA.y.to_numpy(), columns(DATA, *names), [])
    assert mismatch(formula, DATA, textbook) < TOLERANCE


WHOLE_LINE = [
    "normal(0.7, 1.3)",
    "student_t(4, 0.7, 1.3)",
    "cauchy(-0.7, 1.3)",
    "double_exponential(0.7, 1.3)",
    "logistic(0.7, 1.3)",
    "flat",
]
BOUNDED = [
    "uniform(0.2, 3)",
    "exponential(1.7)",
    "gamma(3, 1.7)",
    "inv_gamma(3, 1.7)",
    "lognormal(-0.4, 1.3)",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "family", "link", "prior"),
    [
        (name, family, link, prior)
        for name, family, link in [
            (ONE, "gaussian", "identity"),
            ("x", "binomial", "logit"),
            ("sd_x|g", "gaussian", "identity"),
            ("cor_x.(Intercept)|g", "gaussian", "identity"),
            ("sigma", "lognormal", "identity"),
            ("nu", "student", "identity"),
            ("shape", "gamma", "log"),
            ("2|3", "cumulative", "logit"),
        ]
        for prior in WHOLE_LINE + BOUNDED * (name != "2|3")
        if (name, prior) != ("nu", "flat")
    ],
)
def test_each_distribution_on_each_kind_of_parameter(name, family, link, prior):
    assert term_mismatch("(x | g)", {name: prior}, None, family, link) < TOLERANCE


A, B, C = "normal(0.2, 0.5)", "cauchy(0, 2)", "logistic(1, 3)"
SD_ONE, SD_X, SD_H, COR = f"sd_{ONE}|g", "sd_x|g", f"sd_{ONE}|h", f"cor_x.{ONE}|g"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "priors", "meant"),
    [
        ("(x | g)", {"fixed": A}, {ONE: A, "x": A, "z": A}),
        ("(x | g)", {"x": B, "fixed": A}, {ONE: A, "x": B, "z": A}),
        (
            "(x | g)",
            {"fixed": "flat", "z": BOUNDED[0]},
            {ONE: "flat", "x": "flat", "z": BOUNDED[0]},
        ),
        ("(x | g)", {ONE: B, "z": A}, None),
        ("(x | g)", {"sd": A}, {SD_ONE: A, SD_X: A, SD_H: A}),
        ("(x | g)", {"sd|h": A}, {SD_H: A}),
        ("(x | g)", {"sd|g": B, "sd": A}, {SD_ONE: B, SD_X: B, SD_H: A}),
        ("(x | g)", {"sd": A, SD_X: C, "sd|g": B}, {SD_ONE: B, SD_X: C, SD_H: A}),
        ("(x | g)", {"cor": "lkj(2)"}, {COR: "lkj(2)"}),
        ("(x | g)", {"cor|g": "lkj(4)", "cor": "lkj(1)"}, {COR: "lkj(4)"}),
        ("(x | g)", {COR: A, "cor|g": "lkj(4)"}, {COR: A}),
        ("us(x + f | g)", {"cor": "lkj(0.5)"}, {COR: "lkj(0.5)"}),
        ("us(x + f | g)", {"cor": "flat"}, {COR: "lkj(1)"}),
        ("us(x + f | g)", {"sd_fb|g": BOUNDED[0]}, None),
        ("(x + f || g)", {SD_X: A}, None),
        ("diag(x + z | g, hom = TRUE)", {"sd|g": A}, {"sd_*|g": A}),
        ("cs(z | g)", {"cor": "lkj(3)"}, {"cor_rho|g": "lkj(3)"}),
        ("cs(z + f | g)", {"cor": A}, {"cor_rho|g": A}),
        ("cs(z + f | g)", {"cor_rho|g": "flat"}, None),
        ("ar1(0 + f | g)", {"sd_*|g": B, "cor_rho|g": A}, None),
    ],
    ids=str,
)
def test_the_most_specific_key_wins(written, priors, meant):
    assert term_mismatch(written, priors, meant) < TOLERANCE


@pytest.mark.parametrize(
    ("family", "link", "priors", "meant"),
    [
        ("cumulative", "probit", {"thresholds": A, "3|4": B}, {"1|2": A, "2|3": A, "3|4": B}),
        ("cumulative", "logit", {"fixed": A}, {"x": A, "z": A}),
        ("cumulative", "logit", {"x": A}, None),
        ("negative_binomial", "log", {"shape": "gamma(2, 0.5)"}, None),
        ("inverse_gaussian", "log", {"shape": "gamma(2, 0.5)"}, None),
    ],
    ids=str,
)
def test_priors_of_particular_families(family, link, priors, meant):
    assert term_mismatch("(0 + z | g)", priors, meant, family, link) < TOLERANCE


def one_slope_model(family, link, weighted):
    """The engine's (log density, slope's gradient), and the textbook's log density, given eta."""
    (formula, data, textbook, _), options = family_case(family, link, ("weights",) * weighted)
    data["x"] = np.linspace(0.9, 1.1, len(data))
    formula = formula.replace("x + (1 | g)", "x" if family == "cumulative" else "0 + x")
    # Flat to rounding; a truly flat prior is refused where the likelihood levels off.
    flat = dict.fromkeys(["fixed", *["thresholds"] * (family == "cumulative")], "normal(0, 1e40)")
    program = lmer2stan.transpile(formula, data, form="direct", priors=flat, **options)
    engine = Evaluator.of(program)
    slope = engine.model.constrained_names.index("beta[1]")
    unit = np.eye(engine.size)[slope]
    (at,) = parameters_at(program, engine, 0 * unit[None])

    def actual(eta):
        density, gradient = engine.model.log_prob_grad(eta * unit)
        assert not np.isfinite(density) or np.isfinite(gradient).all()
        return density, gradient[slope]

    def expected(eta):
        rows = eta * data.x.to_numpy()
        return log_likelihood(family, link, textbook.y, textbook.weights, rows, at).sum()

    return actual, expected


def can_leave_range(family, link):
    if family in ("binomial", "bernoulli"):
        return link not in LATENT
    return family not in ("gaussian", "student", "lognormal") and link not in ("log", *LATENT)


OPEN = [pair for pair in FAMILY_LINKS if not can_leave_range(*pair) and pair[0] != "bernoulli"]


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(("family", "link"), OPEN)
def test_density_and_gradient_are_right_far_in_the_tails(family, link, weighted):
    actual, expected = one_slope_model(family, link, weighted)
    for eta in (-250, -40, -9, 9, 40, 250):
        density, gradient = actual(eta)
        assert np.isfinite(density)
        assert density - actual(1)[0] == pytest.approx(expected(eta) - expected(1), rel=1e-8), eta
        slope = (expected(eta + 1e-3) - expected(eta - 1e-3)) / 2e-3
        assert gradient == pytest.approx(slope, rel=1e-3, abs=1e-6), eta


@pytest.mark.slow
@pytest.mark.parametrize(("family", "link"), OPEN)
def test_the_fast_form_stays_finite_with_rows_far_in_the_tails(family, link):
    data = table(family)
    data.loc[:5, "o"] = [-45, 45] * 3
    program = lmer2stan.transpile("y ~ x + (x | g)", data, family=family, link=link, offset="o")
    assert program.form != "direct"
    engine = Evaluator.of(program)
    for point in np.random.default_rng(0).normal(size=(5, engine.size)):
        density, gradient = engine.model.log_prob_grad(point)
        assert np.isfinite([density, *gradient]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("family", "link"), [p for p in FAMILY_LINKS if can_leave_range(*p)])
def test_a_mean_outside_its_range_has_no_density(family, link):
    actual, _ = one_slope_model(family, link, weighted=False)
    inside, outside = (-0.5, 0.5) if link == "log" else (0.5, -0.5)
    assert np.isfinite(actual(inside)[0])
    with suppress(RuntimeError):  # Stan's own distributions refuse the point; ours yield NaN.
        assert not actual(outside)[0] > -np.inf
