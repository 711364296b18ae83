"""Whole outputs against golden/. `pytest --promote -k golden` rewrites them."""

import pandas as pd
import pytest

import lmer2stan
from tools import ROOT

MAXIMAL = "1+RCType+dist+int+(1+RCType+dist+int|subj) + (1+RCType+dist+int|item)"
SLIDES = [
    "baseline + (1|schid) + (1|distid)",
    "baseline * dist_ses + (baseline|schid) + (1|distid)",
    "baseline + sch_treatment + dist_ses + (baseline|schid) + (1|distid)",
    "baseline * sch_treatment + dist_ses + (baseline|schid) + (sch_treatment|distid)",
    "baseline * sch_treatment + dist_ses + (baseline|schid) + (baseline * sch_treatment||distid)",
    "baseline * sch_treatment * dist_ses + (baseline|schid) + (baseline |distid)",
]
CROSSED_FORMS, ALL_FORMS = ["direct", "standardised"], ["direct", "integrated", "standardised"]
MODELS = {
    "tutorial": (f"log(rt) ~ {MAXIMAL}", "reading_times", "gaussian", ["auto", *CROSSED_FORMS]),
    "tutorial_binary": (f"response ~ {MAXIMAL}", "reading_times", "binomial", CROSSED_FORMS),
    **{
        f"slides_{k + 1}": (f"score ~ {right}", "schools", "gaussian", ALL_FORMS)
        for k, right in enumerate(SLIDES)
    },
    "slides_lm": ("IQbio ~ class", "made_up", "gaussian", ALL_FORMS),
}


def table(name):
    if name == "made_up":
        return pd.DataFrame(
            {"IQbio": [82, 95, 117, 71, 93, 88], "class": ["high", "low", "medium"] * 2}
        )
    return pd.read_csv(ROOT / "examples" / f"{name}.csv")


@pytest.mark.parametrize("name", MODELS)
def test_programs_and_explanations(name, golden):
    formula, data, family, forms = MODELS[name]
    for form in forms:
        program = lmer2stan.transpile(formula, table(data), family=family, form=form)
        golden(f"programs/{name}_{form}.stan", program.code)
    explained = lmer2stan.transpile(formula, table(data), family=family).explain()
    golden(f"explanations/{name}.txt", explained)


def test_the_program_without_data(golden):
    golden("programs/tutorial_no_data.stan", lmer2stan.transpile(MODELS["tutorial"][0]).code)


ERRORS = {
    "unclosed_parenthesis": ("rt ~ dist + (1 | subj", {}),
    "missing_operand": ("rt ~ dist + * int", {}),
    "no_response": ("~ dist", {}),
    "bar_without_parentheses": ("rt ~ dist + 1 | subj", {}),
    "unknown_column": ("rt ~ dist + (1 | subject)", {}),
    "unknown_function": ("lg(rt) ~ dist", {}),
    "brms_syntax": ("rt ~ mo(dist) + (1 | subj)", {}),
    "unknown_family": ("rt ~ dist", {"family": "gausian"}),
    "unknown_link": ("rt ~ dist", {"link": "logit"}),
    "response_outside_family": ("dist ~ int", {"family": "poisson"}),
    "integrated_when_crossed": ("rt ~ (1 | subj) + (1 | item)", {"form": "integrated"}),
    "prior_for_nothing": ("rt ~ dist + (1 | subj)", {"priors": {"sd|subject": "normal(0, 1)"}}),
    "prior_misspelt": ("rt ~ dist", {"priors": {"dist": "norm(0, 1)"}}),
    "prior_arguments": ("rt ~ dist", {"priors": {"dist": "student_t(0, 1)"}}),
    "prior_improper": ("rt ~ dist + (1 | dist)", {"priors": {"fixed": "flat", "sd": "flat"}}),
    "perfect_fit": ("I(2 * dist + subj) ~ dist + (1 | subj)", {}),
}


@pytest.mark.parametrize("name", ERRORS)
def test_error_messages(name, golden):
    formula, options = ERRORS[name]
    with pytest.raises(lmer2stan.Error) as refusal:
        lmer2stan.transpile(formula, table("reading_times"), **options)
    golden(f"errors/{name}.txt", f"{formula}\n\n{refusal.typename}: {refusal.value}\n")
