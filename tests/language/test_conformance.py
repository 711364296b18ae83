"""Every case of the corpus gives lme4's matrices, or differs in one of the documented ways."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import assert_close, assert_like_lme4, design

from lmer2stan.grammar import Error, FormulaError

CORPUS = json.loads((Path(__file__).parent / "conformance" / "cases.json").read_text())
CASES = {case["formula"]: case for case in CORPUS["cases"]}

UNCLEAR = {
    "y ~ x + 1 | subj",
    "y ~ x * (1 | subj)",
    "y ~ x - offset(z) + (1 | subj)",
    "y ~ x + cs(x + z || subj)",
}
# lme4 refuses the first formula of each pair, and reads the second as we read the first.
ACCEPTED = {
    "y ~ (x + z)^1 + (1 | subj)": "y ~ x + z + (1 | subj)",
    "y ~ x + z": "y ~ x + z + (1 | subj)",
    "y ~ x + (x | p | subj)": "y ~ x + (x | subj)",
    "y ~ I(flag | x > 0) + (1 | subj)": "y ~ I(ifelse(flag, TRUE, x > 0)) + (1 | subj)",
}


def build(case, data):
    data = data[case.get("keep_columns", data.columns)].copy()
    options = dict(case.get("args", {}))
    contrasts = dict(options.pop("contrasts", {}))
    for name, declared in case.get("columns", {}).items():
        levels = declared.get("levels") or [str(value) for value in sorted(set(data[name]))]
        data[name] = pd.Categorical(data[name].astype(str), levels, declared["type"] == "ordered")
        if isinstance(chosen := declared.get("contrasts"), dict):
            columns = dict(zip(chosen["columns"], chosen["values"], strict=True))
            contrasts[name] = pd.DataFrame(columns, index=levels)
        elif chosen:
            contrasts[name] = chosen
    return design(case["formula"], data, case["family"], contrasts=contrasts, **options), data


def is_text_response(case):
    return case["formula"].startswith("answer") and "columns" not in case


def loses_contrasts_in_lme4(case):
    declared = "contrasts" in case.get("columns", {}).get("f", {})
    return "contrasts" in case.get("args", {}) or (declared and case.get("quirk", False))


def expectation(case):
    if case["formula"] in UNCLEAR or "default_checks_refuse" in case:
        return None
    if "expected_rewrite" in case:
        # The rewrite spells relevel(f, ...) another way, and columns are named as typed.
        return json.loads(
            json.dumps(case["expected_rewrite"]).replace("relevel(factor(f),", "relevel(f,")
        )
    if "random_if_diag" in case:
        return case["expected"] | {"random": case["random_if_diag"]}
    return case.get("expected")


def cases(wanted):
    return pytest.mark.parametrize(
        "case", [*filter(wanted, CORPUS["cases"])], ids=lambda c: c["id"]
    )


@cases(lambda case: expectation(case) and not loses_contrasts_in_lme4(case))
def test_same_as_lme4(case, data):
    assert_like_lme4(build(case, data)[0], expectation(case))


@cases(expectation)
def test_replaying_a_few_rows_gives_those_rows(case, data):
    built, data = build(case, data)
    few = [7, 2, 30]
    replayed = built.replay(data.iloc[built.rows[few]])
    assert list(replayed.X.columns) == list(built.X.columns)
    assert_close(replayed.X, built.X.iloc[few])
    for name in ("offset", "trials", "weights"):
        if getattr(built, name) is not None:
            assert_close(getattr(replayed, name), getattr(built, name)[few])
    for new, old in zip(replayed.random, built.random, strict=True):
        assert new.index.tolist() == old.index[few].tolist()
        assert_close(new.Z, old.Z.iloc[few])


@cases(lambda c: not (expectation(c) or c["formula"] in ACCEPTED or is_text_response(c)))
def test_refused(case, data):
    with pytest.raises(FormulaError if case["formula"] in UNCLEAR else Error):
        build(case, data)


@pytest.mark.parametrize(("formula", "meaning"), ACCEPTED.items())
def test_clear_intent_is_accepted(formula, meaning, data):
    assert "error" in CASES[formula]
    assert_close(design(formula, data).X, design(meaning, data).X)


@cases(is_text_response)
def test_two_valued_text_response_is_a_factor(case, data):
    built = build(case, data)[0]
    assert_close(built.response, data["answer"] == "yes")
    assert built.notes == ("In answer, 'yes' counts as success and 'no' as failure.",)


@cases(loses_contrasts_in_lme4)
def test_contrasts_always_reach_every_term(case, data):
    built, data = build(case, data)
    codes = pd.Categorical(data["f"]).codes
    expected = np.array([[1, 1, 0], [1, 0, 1], [1, -1, -1]])[codes]
    assert list(built.X.columns) == ["(Intercept)", "f1", "f2"]
    assert_close(built.X, expected)
    assert_close(built.random[0].Z, expected[:, : built.random[0].Z.shape[1]])
