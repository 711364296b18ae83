"""From a request R and lme4 build our very design, even where they read formulas otherwise."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from lmer2stan.runtime.data.tables.declared import with_labels
from lmer2stan.runtime.lme4.live import match_design
from lmer2stan.runtime.lme4.request import Request
from lmer2stan.runtime.lme4.rscript import write_value
from lmer2stan.transpiler import SIGNATURES
from tools import ROOT

SCRIPTS, CORPUS = ROOT / "runtime/lme4", ROOT / "tests/language/conformance"
CUSTOM = pd.DataFrame({"a": [1, -1, 0]}, index=["lo", "mid", "hi"])
ARRAY = np.linspace(1, 2, 96)
HOSTILE = 'x") + stop("ran'

MODELS = [
    *(("y ~ x^1 + (1 || subj)", {}), ("y ~ I(x > 0 | flag) + (1 | factor(subj))", {})),
    *(("y ~ (1 | subj) - 1 + x", {}), ("y ~ relevel(f, 'mid') + (f || subj)", {})),
    *(("y ~ diag(x | school/class, hom = TRUE)", {}), ("y ~ 1 | subj", {})),
    *(("y ~ us(x | subj) + ar1(0 + f | item, hom = F)", {}), ("flag ~ offset(flag) + x", {})),
    ("y ~ (x * z * f | subj)", {}),
    ("answer ~ x + (1 | subj)", {"family": "bernoulli"}),
    ("rt ~ x + x_plus_z + z", {"family": "lognormal", "weights": "w"}),
    ("y_na ~ scale(x) + poly(z, 2) + cut(w, 3) + (1 | subj)", {"weights": "day"}),
    ("y_na ~ x + offset(z) + (1 | subj)", {"weights": ARRAY, "offset": ARRAY}),
    ("cbind(succ, fail) ~ x_na + (1 | subj)", {"family": "binomial", "weights": ARRAY.round()}),
    ("prop ~ x", {"family": "binomial", "weights": "trials", "offset": "log(w)"}),
    ("y ~ as.numeric(factor(dose * 1e5)) + factor(dose * 1e5) + date + (1 | long_id)", {}),
    ("y ~ as.numeric(when) + as.vector(scale(x)) + (1 | as.Date(when))", {}),
    ("coded ~ x + (1 | subj)", {}),
    ("y ~ I(coded^2):x + coded", {}),
    ("y ~ grade + I(grade > 'lo'):x + accented + (1 | date)", {}),
    ("y ~ I(T * pi * x) + ifelse(z > 0, w, NA) + splines::ns(z, 2) + bs(x) + dummy(f)", {}),
    (f"y ~ `{HOSTILE}` + I(label == '{HOSTILE}') + v1 + (1 | weights)", {}),
    *(
        ("y ~ f * flag + (f | subj)", {"contrasts": {"f": coding, "flag": "contr.sum"}})
        for coding in ("contr.sum", "contr.helmert", "contr.poly", "contr.sdif", CUSTOM)
    ),
]


@pytest.fixture(scope="module")
def data():
    table = pd.read_csv(CORPUS / "data.csv", keep_default_na=False, na_values=["NA"])
    coded = with_labels("coded", table["dose"], {}, is_nominal=True)
    table.attrs = coded.attrs
    return table.assign(
        coded=coded,
        when=pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * table.index, unit="h"),
        grade=pd.Categorical(table["f"], ["lo", "mid", "hi"], ordered=True),
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(table["subj"], unit="D"),
        long_id=2**60 + table["subj"],
        accented=np.resize(["Zoë", "émile", "apple", "Banana", "日"], 96),
        label=np.resize([HOSTILE, "b", "c"], 96),
        v1=table["w"],
        weights=table["item"],
        **{HOSTILE: table["z"]},
    )


@pytest.fixture
def differences(rscript, tmp_path):
    def find(designs, tables):
        asked, answered = tmp_path / "asked", tmp_path / "answered"
        with asked.open("wb") as file:
            write_value(
                file, [Request(*pair).content for pair in zip(designs, tables, strict=True)]
            )
        script = Path(__file__).with_name("designs_only.R")
        subprocess.run([rscript, script, SCRIPTS, asked, answered], check=True)
        found = (
            (design.formula.text, built.get("error") or match_design(design, built)[1])
            for design, built in zip(designs, json.loads(answered.read_text()), strict=True)
        )
        return {formula: problem for formula, problem in found if problem}

    return find


def test_the_corpus(data, differences):
    designs, tables = [], []
    for case in json.loads((CORPUS / "cases.json").read_text(encoding="utf-8"))["cases"]:
        table = data[case["keep_columns"]] if "keep_columns" in case else data
        try:
            options = {"family": case["family"], **case.get("args", {})}
            design = lmer2stan.design(case["formula"], table, **options)
        except lmer2stan.Error:
            continue  # The conformance tests say which are rightly refused.
        if design.formula.is_lme4:
            designs.append(design)
            tables.append(table)
    assert len(designs) > 100
    assert differences(designs, tables) == {}


def test_our_own_readings_with_and_without_the_dropped_rows(data, differences):
    dot = data[["rt", "x", "f"]]
    designs = [lmer2stan.design(formula, data, **options) for formula, options in MODELS]
    tables = [*[data] * len(designs), dot]
    designs.append(lmer2stan.design("log(rt) ~ .^2", dot))
    assert differences(designs * 2, tables + [None] * len(designs)) == {}


def test_another_design_is_seen(data, differences):
    design = lmer2stan.design("y ~ x + (z | subj)", data, weights="w")
    expected = {"y": "the response", "x": "the column x", "w": "the weights"}
    expected |= dict.fromkeys(["z", "subj"], "the term (1 + z | subj)")
    swapped = data.copy()
    for column in expected:
        swapped.loc[[0, 95], column] = data.loc[[95, 0], column].to_numpy()
    assert set(*differences([design], [swapped]).values()) == set(expected.values())


def test_r_has_the_functions_of_our_grammar_and_no_others(rscript):
    code = "source(commandArgs(TRUE)); cat(grep('^[a-zA-Z]', names(FUNCTIONS), value = TRUE))"
    done = subprocess.run([rscript, "-e", code, SCRIPTS / "request.R"], capture_output=True)
    in_r = {"logit": "qlogis", "inv_logit": "plogis", "Phi": "pnorm"}
    assert set(done.stdout.decode().split()) == {in_r.get(name, name) for name in SIGNATURES}
