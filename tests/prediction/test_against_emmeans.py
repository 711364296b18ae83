"""Means at the coefficients of R's lm() and glm(), against the figures of emmeans 2.0.4."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_fits import short_fit

import lmer2stan


def study():
    """Strains within kinds within families, in unequal numbers. Plots reuse their labels."""
    row = np.arange(150)
    strain = row * row // 7 % 7
    return pd.DataFrame(
        {
            "strain": np.array(list("abcdefg"))[strain],
            "kind": np.array(list("TTTUUVW"))[strain],
            "family": np.array(list("ppppppq"))[strain],
            "plot": np.array(list("ijkijii"))[strain],
            "wild": (strain > 1) * 1,
            "height": np.array([12, 18, 26, 31, 42, 51, 64])[strain],
            "diet": np.where(row % 5 < 2, "fat", "lean"),
            "x": np.cos(row),
            "area": 1 + row % 4,
            "y": np.round(9 + strain + 4 * np.sin(row * row)),
        }
    )


def at_coefficients(fit, beta):
    draws = np.broadcast_to(beta, fit.posterior.variables["beta"].shape)
    variables = fit.posterior.variables | {"beta": draws}
    return replace(fit, posterior=replace(fit.posterior, variables=variables))


def least_squares(formula):
    fit = short_fit(formula, study())
    y = fit.design.response - (0 if fit.design.offset is None else fit.design.offset)
    return at_coefficients(fit, np.linalg.lstsq(fit.design.X, y)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "shown", "at", "expected"),
    [
        ("y ~ height + kind + x", "height", {"height": [12, 64]}, [6.721383, 17.445506]),
        ("y ~ height + kind + x", "kind", None, [12.934095, 10.884335, 10.774778, 8.131028]),
        ("y ~ diet * x + wild + poly(height, 2)", "diet", None, [12.160366, 12.325695]),
        ("y ~ kind/strain + diet", "kind", None, [10.489515, 11.947644, 14.816948, 14.913467]),
        ("y ~ kind + strain + diet", "diet", None, [12.968159, 13.115628]),
        (
            "y ~ strain + kind + diet * x",
            "strain",
            None,
            [8.571131, 10.791303, 12.021482, 11.473447, 12.576710, 14.721570, 14.965951],
        ),
        ("y ~ family/kind/strain + diet", "family", None, [12.418036, 14.913467]),
        ("y ~ family + kind + strain + diet", "diet", None, [13.592017, 13.739486]),
        ("y ~ wild + strain + diet", "wild", None, [9.722880, 13.129698]),
        ("y ~ kind/plot + diet", "kind", None, [10.489515, 11.947644, 14.816948, 14.913467]),
        (
            "y ~ kind/plot + diet",
            "plot",
            None,
            [8.628813, 10.816948, 12.022785, 11.372503, 12.522785, 14.816948, 14.913467],
        ),
        ("y ~ diet * (kind/plot)", "diet", None, [13.002311, 12.963392]),
        (
            "y ~ kind/strain + diet",
            "kind",
            {"strain": ["a", "b", "d", "f", "g"]},
            [9.722880, 11.372503, 14.816948, 14.913467],
        ),
        ("y ~ kind * plot", "kind", None, [10.510582, np.nan, np.nan, np.nan]),
        ("y ~ diet + x + offset(log(area))", "diet", None, [11.842796, 11.653251]),
        ("y ~ diet + x + offset(log(area))", "diet", {"area": 1}, [10.931853, 10.742308]),
    ],
)
def test_means(formula, shown, at, expected):
    np.testing.assert_allclose(
        least_squares(formula).means(shown, at=at)["mean"], expected, atol=1e-6
    )


def test_counts_are_averaged_as_on_a_regridded_grid_and_the_table_says_how():
    fit = short_fit("y ~ diet + kind + x + offset(log(area))", study(), family="poisson")
    beta = [1.365194456, 0.034540385, 0.175721145, 0.396460672, 0.421247422, 0.047726805]
    table = at_coefficients(fit, beta).means("diet")
    np.testing.assert_allclose(table["mean"], [12.6647959, 13.1098854])
    x, area = study()[["x", "area"]].mean()
    assert table.notes[0] == (
        "On the response scale; averaged equally over kind (T, U, V, W); "
        f"holding x at {x:.6g}, area at {area:.6g}; the offset is {np.log(area):.6g}."
    )
    assert fit.contrasts("diet", scale="link").notes[0].startswith("On the link scale; averaged")


def test_contrasts_stay_within_the_nests():
    fit = least_squares("y ~ kind/plot + diet")
    assert list(fit.means("plot").columns[:2]) == ["kind", "plot"]
    table = fit.contrasts("plot", by="kind", method="reference")
    assert list(table["kind"] + ": " + table["contrast"]) == ["T: j - i", "T: k - i", "U: j - i"]
    np.testing.assert_allclose(table["mean"], [2.188135, 3.393972, 1.150282], atol=2e-6)
    with pytest.raises(lmer2stan.OptionError, match="plot is never k"):
        fit.means("plot", at={"kind": "U", "plot": ["i", "k"]})


def test_an_empty_nest_is_not_quietly_left_out_of_an_average():
    data = study().assign(odd=lambda table: table.strain.isin(list("aceg")))
    fit = short_fit("y ~ odd + wild + strain", data)
    assert fit.means("odd", at={"strain": list("ab")})["mean"].notna().all()
    assert list(fit.means("odd", at={"strain": list("abc")})["mean"].isna()) == [True, False]
