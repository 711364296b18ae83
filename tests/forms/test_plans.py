"""The plan follows the design's shape and cost."""

import numpy as np
import pandas as pd
import pytest

import lmer2stan
from catalogue import CASES


@pytest.mark.parametrize(
    ("name", "form", "root", "rows", "chains"),
    [
        ("no_groups", "integrated", "integrated", "each", []),
        ("nested_thrice", "integrated", "integrated", "each", [["pupil", "class", "school"]]),
        ("heavy_priors", "integrated", "standardised", "each", [["class", "school"]]),
        ("rotated", "standardised", "following", "rotated", [["subj"], ["time"]]),
        ("poisson", "standardised", "standardised", "each", [["pupil", "school"]]),
        ("merged_binary", "standardised", "standardised", "merged", [["subj"]]),
        ("merged_counts", "standardised", "standardised", "merged", [["subj"]]),
    ],
)
def test_choices(name, form, root, rows, chains):
    plan = CASES[name].transpile().compiled.plan
    assert (plan.form, plan.coefficients, plan.rows) == (form, root, rows)
    assert [[block.group for block in chain.blocks] for chain in plan.nests] == chains


def treatments(program):
    return {chain.finest.group: chain.treatment for chain in program.compiled.plan.nests}


def test_the_largest_of_crossed_normal_blocks_is_integrated_unless_all_is_to_be_sampled():
    assert treatments(CASES["crossed"].transpile()) == {
        "subj": "integrated",
        "item": "standardised",
    }
    assert set(treatments(CASES["crossed"].transpile(form="standardised")).values()) == {
        "standardised"
    }


@pytest.mark.parametrize(("first_level", "treatment"), [(1, "averaged"), (400, "standardised")])
def test_only_similar_levels_are_averaged(first_level, treatment):
    table = grouped(30, 40, 3).assign(n=lambda frame: np.where(frame["g"] == 0, first_level, 1))
    table["k"] = np.random.default_rng(1).binomial(table["n"], 0.5)
    formula = "cbind(k, n - k) ~ x0 + (x0 + x1 + x2 | g)"
    assert treatments(lmer2stan.transpile(formula, table, family="binomial")) == {"g": treatment}


def test_levels_that_are_alike_are_counted_once():
    def patterns(name):
        return CASES[name].transpile().compiled.plan.nests[0].n_patterns

    assert [patterns(name) for name in ("shared_matrix", "patterns", "correlated")] == [1, 3, 60]


def grouped(n_levels, each, n_columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_levels * each, n_columns))).add_prefix("x")
    g = np.arange(len(table)) // each
    return table.assign(
        y=rng.normal(size=len(table)), g=g, h=g // 5, t=np.arange(len(table)) % each
    )


def test_the_integrated_program_does_not_grow_with_the_rows():
    programs = [lmer2stan.transpile("y ~ x0 + (x0 | g)", grouped(20, each, 1)) for each in (5, 500)]
    small, large = (sum(np.size(value) for value in p.data.values()) for p in programs)
    assert small == large


def test_many_coefficients_on_many_levels_are_whitened():
    formula = f"y ~ {' + '.join(f'x{k}' for k in range(40))} + (x0 | g)"
    roots = [
        lmer2stan.transpile(formula, grouped(n, 10, 40)).compiled.plan.coefficients
        for n in (10, 100)
    ]
    assert roots == ["integrated", "whitened"]


def test_a_very_wide_block_is_not_unrolled():
    table = grouped(10, 60, 1).iloc[3:]
    alone = lmer2stan.transpile("y ~ ar1(0 + factor(t) | g)", table)
    nested = lmer2stan.transpile("y ~ ar1(0 + factor(t) | g) + (1 | h)", table)
    assert (alone.form, nested.form) == ("integrated", "standardised")
    assert max(len(program.code.splitlines()) for program in (alone, nested)) < 300
