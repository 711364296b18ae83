"""Equations: the slides' notation, and that they multiply out to the model."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from catalogue import CASES, simulated
from lmer2stan.api import make_job
from lmer2stan.cli import main
from lmer2stan.runtime.data.composition import find_composition
from lmer2stan.transpiler.equation.hierarchy import find_hierarchy
from tools import ROOT

SCHOOLS = ROOT / "examples" / "schools.csv"
SLIDES = {
    "intercepts": "score ~ baseline + (1|schid) + (1|distid)",
    "cross_level": "score ~ baseline * dist_ses + (baseline|schid) + (1|distid)",
    "three_levels": "score ~ baseline + sch_treatment + dist_ses + (baseline|schid) + (1|distid)",
    "varying_treatment": (
        "score ~ baseline * sch_treatment + dist_ses + (baseline|schid) + (sch_treatment|distid)"
    ),
    "diagonal": (
        "score ~ baseline * sch_treatment + dist_ses + (baseline|schid)"
        " + (baseline * sch_treatment||distid)"
    ),
    "three_way": (
        "score ~ baseline * sch_treatment * dist_ses + (baseline|schid) + (baseline |distid)"
    ),
}


def job_of(formula, data, **options):
    return make_job(lmer2stan.design(formula, data, **options), options)


def equation_of(formula, data=None, with_priors=False, **options):
    return job_of(formula, simulated() if data is None else data, **options).equation(with_priors)


@pytest.mark.parametrize("name", SLIDES)
def test_the_slides_formulas(name, golden):
    golden(f"equations/{name}.tex", equation_of(SLIDES[name], SCHOOLS) + "\n")


def test_the_slides_regression(golden):
    table = {"IQbio": [118, 104, 85, 91, 99, 102], "class": ["high", "low", "medium"] * 2}
    golden("equations/regression.tex", equation_of("IQbio ~ class", table) + "\n")


def test_every_family_with_its_priors(golden):
    names = ["correlated", "student", "cloglog", "poisson_sqrt", "negative_binomial"]
    names += ["gamma_inverse", "inverse_gaussian", "cumulative_probit", "bounded_priors"]
    names += ["compound", "wide_patterns", "linked_effects"]
    cases = [CASES[name] for name in names]
    texts = [f"% {c.formula}\n{equation_of(c.formula, c.data, True, **c.options)}\n" for c in cases]
    golden("equations/families.tex", "\n".join(texts))


@pytest.mark.parametrize(
    "formula",
    [
        *SLIDES.values(),
        "score ~ baseline * dist_ses + (0 + baseline | schid) + (sch_treatment | distid)",
        "score ~ dist_ses + (baseline | schid) + (sch_treatment | distid) + (baseline | distid)",
        "score ~ sch_treatment * dist_ses + (dist_ses | schid) + (sch_treatment | day)",
        "score ~ baseline * f * poly(dist_ses, 2) + (baseline | schid) + (0 + f | distid)",
    ],
)
def test_the_levels_multiply_out_to_the_linear_predictor(formula):
    table = pd.read_csv(SCHOOLS).assign(
        f=lambda t: pd.Categorical(1 + t["schid"] % 3), day=lambda t: t.index % 7
    )
    contrasts = {"f": "contr.sum"} if "* f" in formula else None
    problem = job_of(formula, table, contrasts=contrasts).problem
    design, rng = problem.design, np.random.default_rng(0)
    hierarchy = find_hierarchy(problem.model, find_composition(design))
    beta = rng.normal(size=design.X.shape[1])
    expected, deviations, indices = design.X.to_numpy() @ beta, {}, {}
    for term, block in zip(problem.model.terms, design.random, strict=True):
        effects = rng.normal(size=(len(block.levels), term.width))[block.index]
        expected += (block.Z.to_numpy() * effects).sum(axis=1)
        (own,) = (d for d in hierarchy.distributions if d.term is term)
        deviations |= {(c, own.level): effects[:, k] for k, c in enumerate(own.coefficients)}
        indices[own.level] = block.index

    def predictor(p):
        if p.variable == "f":
            return 1.0 * (table["f"] == int(p.suffix)) - p.is_contrast * (table["f"] == 3)
        return design.X[p.variable + p.suffix] if p.suffix else table[p.variable]

    def term_value(c):
        value = np.full(len(table), 0 if c.position is None else beta[c.position])
        for level in c.levels:
            own = deviations[c, level] + sum(map(term_value, c.guests.get(level, [])))
            assert (pd.Series(own).groupby(indices[level]).nunique() == 1).all()
            value = value + own
        return value * np.prod([predictor(p) for p in c.predictors], axis=0)

    np.testing.assert_allclose(sum(map(term_value, hierarchy.top("mu"))), expected, atol=1e-10)


@pytest.mark.parametrize("name", CASES)
def test_each_parameter_has_a_symbol_of_its_own(name):
    case = CASES[name]
    job = job_of(case.formula, case.data, **case.options)
    plain, full = (ElementTree.fromstring(job.equation(p).mathml)[0] for p in (False, True))
    lefts = [row[0][0] for row in full[len(plain) :]]
    lines = [line for x in lefts for line in (x.findall("mtr/mtd/mrow/mrow") or [x])]
    lines += [x[-1][0][0] for x in lefts if x.tag == "mtable"]
    lines = [line for line in lines if line.tag == "mrow"]
    outermost = [a for a in lines if not any(a is not b and a in b.iter() for b in lines)]
    symbols = {ElementTree.tostring(x) for line in outermost for x in line if x.tag != "mo"}
    assert len(symbols) == len(job.problem.model.parameters)


def test_each_predictor_has_its_own_link_terms_and_offset():
    equation = equation_of("bf(y ~ x + (1 | subj), sigma ~ z + offset(w))")
    assert r"N\left(\mu_{i}, \sigma_{i}^{2}\right)" in equation
    assert r"\mu_{i} &= \alpha_{j[i]} + \beta_{1}(\mathrm{x}) \\" in equation
    terms = r"\alpha^{\sigma} + \beta_{1}^{\sigma}(\mathrm{z}) + \mathrm{w}_{i}"
    assert r"\mathrm{log}(\sigma_{i}) &= " + terms in equation


def test_names_stay_text():
    name = r"a_b \input{x} 5% $&#^~<i>"
    table = simulated().rename(columns={"x": name})
    equation = equation_of("y ~ . - subj + (1 | subj)", table[["y", name, "subj"]])
    assert r"\input" not in equation and "<i>" not in equation + equation.mathml
    assert not re.search(r"(?<!\\)[%$#]", equation)
    assert "5% $&#^~<i>" in "".join(ElementTree.fromstring(equation.mathml).itertext()).replace(
        "\xa0", " "
    )


def test_it_is_a_string_that_a_notebook_typesets():
    program = lmer2stan.transpile(SLIDES["intercepts"], SCHOOLS)
    equation = pickle.loads(pickle.dumps(program)).equation()
    assert isinstance(equation, str) and equation == equation_of(SLIDES["intercepts"], SCHOOLS)
    assert equation._repr_latex_() == f"$$\n{equation}\n$$"


def test_without_data_it_says_what_it_assumes():
    program = lmer2stan.transpile("y ~ x + (x | subj)")
    *lines, note, _ = program.equation().splitlines()
    with_data = equation_of("y ~ x + (x | subj)").splitlines()[:-1]
    assert [line.rstrip("\\ ") for line in lines] == [line.rstrip("\\ ") for line in with_data]
    assert "Without data" in note
    with pytest.raises(lmer2stan.OptionError, match="depend on data"):
        program.equation(priors=True)


def test_the_command(capsys):
    formula = SLIDES["diagonal"]
    assert main(["equation", formula, str(SCHOOLS), "--priors", "--prior", "sigma=flat"]) == 0
    expected = equation_of(formula, SCHOOLS, True, priors={"sigma": "flat"})
    assert capsys.readouterr().out == expected + "\n"
