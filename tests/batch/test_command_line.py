"""The commands as a user runs them: what is printed where, what is written, and the exit status."""

import csv
import io
import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lmer2stan
from batch.batches import recordings
from lmer2stan.cli import main
from lmer2stan.cli.outputs import as_csv
from tools import ROOT

FORMULA = "Reaction ~ Days + (Days | Subject)"
MODEL = f"'{FORMULA}' sleep.csv"
BY_SITE = "fit 'y ~ x + (1 | subj)' sites.csv --by site --cores 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "sleepstudy.csv", tmp_path / "sleep.csv")
    recordings().to_csv(tmp_path / "sites.csv", index=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """run(line, status) gives stdout and stderr."""

    def checked(line, status=0):
        try:
            found = main(shlex.split(line))
        except SystemExit as exit:
            found = exit.code
        output, said = capsys.readouterr()
        assert found == status, said
        return output, " ".join(said.split())

    return checked


@pytest.fixture
def no_sampling(monkeypatch):
    def sample(*_):
        pytest.fail("The sampler was started.")

    monkeypatch.setattr("lmer2stan.runtime.fitting.engines.client.Session.sample", sample)


def as_table(text):
    return pd.read_csv(io.StringIO(text))


def files():
    return {str(path): path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_emit_without_data(run):
    assert run(f"'{FORMULA}'") == (lmer2stan.transpile(FORMULA).code, "")
    assert run(f"'{FORMULA}' -o model.stan") == ("", "")
    assert set(files()) == {"model.stan", "sleep.csv", "sites.csv"}


def test_emit_with_data(run):
    program = lmer2stan.transpile(FORMULA, "sleep.csv")
    assert run(MODEL) == (program.code, "")
    assert run(f"-o model.stan {MODEL}") == ("", "")
    assert Path("model.stan").read_text(encoding="utf-8") == program.code
    assert json.loads(Path("model.data.json").read_text()) == program.data


def test_notices_stay_out_of_the_program(run):
    output, said = run("'y ~ x + (1 | site)' sites.csv")
    assert "site has only 3 levels" in said
    assert output == lmer2stan.transpile("y ~ x + (1 | site)", "sites.csv").code


def test_results_are_utf8_whatever_the_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert main(["y ~ 时间"]) == 0
    assert "y ~ 时间" in written.getvalue().decode()


def test_stdout_may_be_plain_text_as_in_a_notebook(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    assert main(["y ~ x + (1 | g)"]) == 0
    assert sys.stdout.getvalue() == lmer2stan.transpile("y ~ x + (1 | g)").code


def test_explain(run):
    explained = lmer2stan.transpile(FORMULA, "sleep.csv", form="direct").explain()
    assert run(f"explain {MODEL} --form direct") == (explained, "")


def test_fit_in_each_format(run):
    fit = lmer2stan.fit(FORMULA, "sleep.csv", seed=3, progress=False)
    assert run(f"fit {MODEL} --seed 3 --no-progress") == (f"{fit}\n", "")

    output, said = run(f"fit {MODEL} --seed 3 --format csv")
    assert_frame_equal(as_table(output), fit.summary().reset_index(), rtol=1e-12)
    assert "Sampling passed its checks" in said

    content = json.loads(run(f"fit {MODEL} --seed 3 --format json")[0])
    assert_frame_equal(pd.DataFrame(content["summary"]), fit.summary().reset_index())
    assert (content["seed"], content["rows"], content["diagnostics"]["ok"]) == (3, 180, True)
    assert content["summary"][1]["mean"] == pytest.approx(10.467, abs=0.2)  # lme4's estimate


@pytest.mark.slow
def test_a_drawn_seed_is_printed(run):
    output, said = run("fit 'Reaction ~ Days' sleep.csv --format csv")
    seed = said.removesuffix(".").rpartition("--seed ")[2]
    assert run(f"fit 'Reaction ~ Days' sleep.csv --format csv --seed {seed}")[0] == output


@pytest.mark.slow
def test_options_reach_the_library(run):
    data = recordings().assign(y=lambda d: d["y"].round(2))
    text = data.to_csv(sep=";", decimal=",", index=False).replace(";a;", ";ä;").split("\n")
    text[1] = text[1].rpartition(";")[0] + ";lost"
    Path("odd.txt").write_text("\n".join(text), encoding="latin-1")
    output, _ = run(
        "fit 'y ~ x + cond + (1 | subj)' odd.txt --sep ';' --decimal , --encoding latin-1 "
        "--na lost --family student --weights half --offset 'x / 2' --contrast cond=contr.sum "
        "--prior 'x = normal(0, 1)' --prior 'sd|subj=exponential(1)' --form direct --chains 1 "
        "--draws 60 --warmup 150 --adapt-delta 0.9 --max-treedepth 8 --seed 4 --format csv",
        status=1,
    )
    fit = lmer2stan.fit(
        "y ~ x + cond + (1 | subj)",
        data.iloc[1:],
        family="student",
        weights="half",
        offset="x / 2",
        contrasts={"cond": "contr.sum"},
        priors={"x": "normal(0, 1)", "sd|subj": "exponential(1)"},
        form="direct",
        **{"chains": 1, "draws": 60, "warmup": 150, "adapt_delta": 0.9, "max_treedepth": 8},
        seed=4,
    )
    assert_frame_equal(as_table(output), pd.DataFrame(fit.summary().reset_index()))


@pytest.mark.slow
def test_failed_checks_give_status_1_with_the_numbers(run):
    assert "FAILED ITS CHECKS" in run(f"fit {MODEL} --draws 20", status=1)[0]
    output, said = run(f"fit {MODEL} --draws 1 --chains 1 --format json", status=1)
    assert json.loads(output, parse_constant=pytest.fail)["diagnostics"]["ok"] is False
    assert "FAILED ITS CHECKS" in said


@pytest.mark.slow
def test_the_fit_is_saved_and_reported(run):
    Path("my fit").write_text("yesterday's")
    output, _ = run(f"fit {MODEL} --seed 1 -o 'my fit' --report report.html")
    assert f"{lmer2stan.load('my fit')}\n" == output
    assert "Days" in Path("report.html").read_text(encoding="utf-8")
    assert set(files()) == {"my fit", "report.html", "sleep.csv", "sites.csv"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", "fit|explain|equation|compare FORMULA"),
        (f"fitt {MODEL}", "Did you mean 'fit'"),
        ("Reaction ~ Days", "in double quotes"),
        ("""fit "'y" "~" "x'" sleep.csv""", "In cmd.exe"),
        (f"fit {MODEL} --offset Days --offset Subject", "--offset is given twice"),
        (f"fit {MODEL} --scheduler ''", "only with --by"),
        (f"'{FORMULA}' --sep ';'", "--sep applies only with DATA"),
        (f"explain '{FORMULA}' --contrast Days=contr.sum", "--contrast applies only with DATA"),
        (f"equation {MODEL} --form direct", "does not change the equation"),
        (f"equation {MODEL} --prior 'Days=normal(0,1)'", "only with --priors"),
        (f"fit sleep.csv '{FORMULA}'", "A formula needs a ~"),
        (f"equation {MODEL} --form fast", "fast"),
        (f"{MODEL} --header yes", "the names' line"),
        (f"{MODEL} -o -", "the name of a file"),
        (f"{MODEL} -o results/", "the name of a file"),
        (f"{MODEL} -o '~no such user/model.stan'", "Cannot write"),
        (f"'{FORMULA}' old.data.json -o old.stan", "holds the data"),
        ("'y ~ x +' -o old", "^"),
        ("'Reaction ~ Dayz' sleep.csv -o old", "Did you mean 'Days'"),
        (f"{MODEL} -o sleep.csv", "holds the data"),
        (f"{MODEL} -o nowhere/model.stan", "Cannot write"),
        (f"fit '{FORMULA}'", "DATA"),
        (f"fit '{FORMULA}' absent.csv -o old", "absent.csv"),
        (f"fit {MODEL} --family poisson -o old", "needs counts"),
        (f"fit {MODEL} --family poison", "no family 'poison'"),
        (f"fit {MODEL} --prior Days", "NAME=VALUE"),
        (f"fit {MODEL} --prior 'Dayz=normal(0,1)' --report old", "Dayz"),
        (f"fit {MODEL} --draws 0", "draws"),
        (f"fit {MODEL} --format xml", "xml"),
        (f"fit {MODEL} --engine jags", "jags"),
        (f"fit {MODEL} -o nowhere/fit", "Cannot write nowhere/fit"),
        (f"fit {MODEL} -o .", "Cannot write"),
        (f"fit {MODEL} -o ''", "Cannot write"),
        (f"fit {MODEL} -o ./sleep.csv", "holds the data"),
        (f"fit {MODEL} -o old --report old", "another result"),
        (f"fit {MODEL} -o old --report nowhere/report.html", "Cannot write"),
        (f"fit {MODEL} --details", "only with --by"),
        (f"fit {MODEL} --by Subjekt -o results", "Did you mean 'Subject'"),
        (f"{BY_SITE} -o old", "must be a folder"),
        (f"{BY_SITE} -o ''", "folder"),
        (f"{BY_SITE} --report old", "one fit"),
    ],
)
def test_bad_input_gives_status_2_before_sampling_and_changes_no_file(
    line, expected, run, no_sampling
):
    Path("old").write_text("yesterday's")
    before = files()
    output, said = run(line, status=2)
    assert output == ""
    assert expected in said
    assert files() == before
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("module", "extra", "line"),
    [
        ("matplotlib", "plot", f"fit {MODEL} --report report.html"),
        ("distributed", "dask", f"{BY_SITE} --scheduler unused"),
    ],
)
def test_a_missing_extra_is_found_before_sampling(
    module, extra, line, run, no_sampling, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"lmer2stan[{extra}]" in run(line, status=2)[1]


@pytest.mark.slow
def test_subsets_in_each_format(run):
    options = {"by": "site", "seed": 2, "cores": 1, "output": "kept"}
    table = lmer2stan.fit_many("y ~ x + (1 | subj)", "sites.csv", **options).drop(columns="error")
    stored = {path: path.stat().st_mtime_ns for path in Path("kept").glob("*.json")}

    output, said = run(f"{BY_SITE} -o kept --format csv")
    assert_frame_equal(as_table(output).drop(columns="error"), pd.DataFrame(table), rtol=1e-12)
    assert "--seed 2" in said
    content = json.loads(run(f"{BY_SITE} -o kept --format json --details")[0])
    assert_frame_equal(pd.DataFrame(content["summary"])[table.columns], pd.DataFrame(table))
    assert content["summary"][0]["rows"] == 48
    lines = run(f"{BY_SITE} -o kept")[0].splitlines()
    assert lines[4].split()[:3] == ["Cz", "x", f"{table['mean'][1]:.5g}"]
    assert {path: path.stat().st_mtime_ns for path in Path("kept").glob("*.json")} == stored


@pytest.mark.parametrize("quiet", ["", "--no-progress"])
@pytest.mark.slow
def test_a_failed_subset_gives_status_1_and_the_other_results(run, quiet):
    recordings().query("site != 'Fz' or subj == 0").to_csv("sites.csv", index=False)
    output, said = run(f"{BY_SITE} --seed 1 --format csv --details {quiet}", status=1)
    assert as_table(output).groupby("site")["ok"].all().tolist() == [True, False, True]
    assert next(csv.DictReader(io.StringIO(output)))["rows"] == "48"
    assert said.count("site = Fz: Not fitted. The grouping factor subj has only one level") == 1


@pytest.mark.slow
def test_labels_stay_text_in_a_spreadsheet(run):
    data = recordings({"=1+1": 1, "@SUM(A1)": 1, "-2+3": -1, "a\n=2": 2}).rename(
        columns={"site": "=site"}
    )
    data.assign(time=-0.5).to_csv("sites.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    line = "fit 'y ~ x' sites.csv --by =site --by time --cores 1 --seed 1 --format csv"
    header, *rows = csv.reader(io.StringIO(run(line)[0], newline=""))
    assert header[:3] == ["formula", "'=site", "time"]
    assert {row[1] for row in rows} == {"'=1+1", "'@SUM(A1)", "'-2+3", "a\n=2"}
    assert {row[2] for row in rows} == {"-0.5"}
    output, _ = run("fit '-y ~ x' sites.csv --by time --seed 1 --format csv")
    assert output.splitlines()[1].startswith("'-y ~ x,")


def test_a_carriage_return_starts_no_new_row():
    text = as_csv(pd.DataFrame({"label": ["a\r=1+1"], "n": [1]}))
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["label", "n"], ["a\r=1+1", "1"]]


@pytest.mark.slow
def test_the_installed_command():
    command = shutil.which("lmer2stan", path=sysconfig.get_path("scripts"))

    def shell(*words):
        result = subprocess.run([command, *words], capture_output=True, text=True)
        assert "Traceback" not in result.stderr
        return result.returncode, result.stdout

    assert shell("--version") == (0, f"lmer2stan {lmer2stan.__version__}\n")
    assert shell("fit", "Reaction ~", "sleep.csv") == (2, "")
    status, output = shell("fit", FORMULA, "sleep.csv", "--format", "csv", "--seed", "1")
    assert (status, len(as_table(output))) == (0, 6)


@pytest.mark.parametrize("command", ["", "fit", "explain", "equation", "compare"])
def test_help(command, run):
    output, said = run(f"{command} --help")
    assert output.startswith(f"usage: lmer2stan {command}")
    assert said == ""
