"""What a file declares about a column reaches the model, its saved form and new data."""

import subprocess

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from lmer2stan import DataError, design, read_table
from lmer2stan.runtime.posterior.storage.archive import reading, write_document
from lmer2stan.runtime.posterior.storage.designs import pack_design, unpack_design

DOSES = [0.0, 10, 50] * 4
DOSE_LABELS = {0: "none", 10: "low", 50: "high"}

R_FILES = r"""
spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled"))
d <- data.frame(y = sin(1:12), x = 1:12)
d$dose <- spss(rep(c(0, 10, 50), 4), labels = c(high = 50, none = 0, low = 10))
d$score <- spss(c(1:9, 99L, -1L, -8L), na_values = 99L, na_range = c(-Inf, -1),
                labels = c(no = 99L))
d$sex <- spss(rep(c("f", "m", "?"), 4), labels = c(female = "f", male = "m"), na_values = "?")
f <- factor(rep(c("b", "c", "a"), 4), c("b", "c", "a"))
d$named <- d$partial <- d$one <- d$plain <- f
contrasts(d$named) <- "contr.sum"
contrasts(d$plain) <- contr.helmert(3)
contrasts(d$partial) <- cbind(up = c(-1, 0, 1))
contrasts(d$one, 1) <- cbind(up = c(-1L, 0L, 1L))
d$day <- as.POSIXct(sprintf("2021-%02d-01", 1:12), tz = "Europe/Berlin")
d$when <- d$day + 1800 * 1:12
d$parts <- as.POSIXlt(d$when)
model <- lm(y ~ x, d)
helper <- compiler::cmpfun(function(x) x + 1)
save(model, helper, d, file = "d.RData")
d$parts <- as.POSIXct(d$parts)
for (term in commandArgs(TRUE))
  write.csv(model.matrix(reformulate(term), d), paste0(make.names(term), ".csv"), row.names = FALSE)
"""
TERMS = {
    **{name: name for name in ("named", "plain", "partial", "one")},
    **{f"as.numeric({name})": f"as.numeric.{name}." for name in ("day", "when", "parts")},
    "factor(plain)": "factor.plain.",
    "scale(poly(x,2))": "scale.poly.x.2..",
    "c(scale(x))": "c.scale.x..",
    "cut(x,quantile(x))": "cut.x.quantile.x..",
}


@pytest.fixture(scope="module")
def from_r(rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("declared")
    (folder / "make.R").write_text(R_FILES)
    subprocess.run([rscript, "make.R", *TERMS], cwd=folder, check=True)
    return folder


def reloaded(built, folder):
    write_document(folder / "design", pack_design(built))
    with reading(folder / "design") as stored:
        return unpack_design(stored)


@pytest.mark.parametrize(("term", "file"), TERMS.items())
def test_an_r_file_gives_rs_own_matrix(from_r, tmp_path, term, file):
    built, expected = design(f"y ~ {term}", from_r / "d.RData"), pd.read_csv(from_r / f"{file}.csv")
    assert list(built.X) == list(expected)
    np.testing.assert_allclose(built.X, expected, rtol=1e-12, atol=1e-12)
    loaded = reloaded(built, tmp_path)
    np.testing.assert_allclose(loaded.replay(loaded.frame[-2:]).X, expected[-2:], atol=1e-12)


def test_havens_missing_codes_and_labels(from_r):
    table = read_table(from_r / "d.RData")
    assert table["score"].dropna().tolist() == list(range(1, 10))
    assert table["sex"].value_counts().to_dict() == {"female": 4, "male": 4}
    assert list(read_table(from_r / "d.RData", na=10)["dose"].cat.categories) == ["none", "high"]


def test_a_time_keeps_the_day_of_its_zone(from_r):
    for group in ("day", "as.Date(when)", "as.Date(parts)"):
        built = design(f"x ~ (1 | {group})", from_r / "d.RData", family="poisson")
        assert built.random[0].levels == tuple(f"2021-{month:02}-01" for month in range(1, 13))


def test_the_option_overrides_contrasts_that_no_longer_serve(from_r):
    table = read_table(from_r / "d.RData").query("plain != 'a'")
    with pytest.raises(DataError, match="set in the R file"):
        design("y ~ plain", table)
    assert list(design("y ~ plain", table, contrasts={"plain": "contr.treatment"}).X)[1] == "plainc"


@pytest.fixture(params=["sav", "dta", pytest.param("RData", marks=pytest.mark.slow)])
def doses(request, tmp_path):
    if request.param == "RData":
        return read_table(request.getfixturevalue("from_r") / "d.RData")
    path, table = tmp_path / f"d.{request.param}", pd.DataFrame({"y": range(12), "dose": DOSES})
    write = getattr(pyreadstat, f"write_{request.param}")
    write(table, str(path), variable_value_labels={"dose": DOSE_LABELS})
    return read_table(path)


def test_a_labelled_column_is_its_codes_wherever_it_meets_numbers(doses, tmp_path):
    assert list(design("y ~ dose", doses).X) == ["(Intercept)", "doselow", "dosehigh"]
    for term, values in {
        "as.numeric(dose)": [0, 10, 50],
        "I(dose / 10)": [0, 1, 5],
        "I(dose == 10)": [0, 1, 0],
        'I(dose == "low")': [0, 1, 0],
        "I(dose %in% c(0, 50))": [1, 0, 1],
        "factor(dose, levels = c(50, 0, 10))": [0, 1, 0],
        "as.numeric(factor(dose))": [1, 2, 3],
    }.items():
        built = reloaded(design(f"y ~ {term}", doses), tmp_path)
        assert built.X.iloc[:3, -1].tolist() == values
        assert built.replay({"dose": ["high", "low"]}).X.iloc[:, -1].tolist() == values[:0:-1]
    assert design("dose ~ y", doses).response.tolist() == DOSES
    assert design("dose ~ y", doses, family="cumulative").category_scores == (0, 10, 50)


def test_codes_fitted_as_numbers_stay_numbers_in_labelled_new_data(doses):
    built = design("y ~ dose", {"y": range(4), "dose": [0, 10, 20, 50]})
    assert built.replay(doses).X["dose"].tolist() == DOSES


@pytest.mark.parametrize(("labels", "first"), [({}, "0"), ({0: "none"}, "none")])
def test_a_nominal_column_is_a_factor(tmp_path, labels, first):
    path, table = tmp_path / "d.sav", pd.DataFrame({"y": range(12), "dose": DOSES})
    options = {"variable_measure": dict.fromkeys(table, "nominal")}
    pyreadstat.write_sav(table, str(path), variable_value_labels={"dose": labels}, **options)
    built = design("y ~ 0 + dose", path)
    assert list(built.X) == [f"dose{first}", "dose10", "dose50"]
    assert built.response.tolist() == list(range(12))
