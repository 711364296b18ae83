"""fit_many's table, its seeds, its error rows and its store. The fits run in this process."""

import io
import pickle
import sys
from concurrent.futures import Executor, Future

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lmer2stan
from batch.batches import FORMULA, QUICK, SLOPES, recordings
from lmer2stan.runtime.batch.tasks import SubsetTask

SUMMARY = ["mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "rhat"]


def many(data=None, formulas=FORMULA, **options):
    data = recordings() if data is None else data
    return lmer2stan.fit_many(formulas, data, **{"by": "site", "cores": 1} | QUICK | options)


def errors(table):
    return table.dropna(subset="error").set_index("site")["error"].to_dict()


def assert_means(table, parameter, expected):
    rows = table[table["parameter"] == parameter]
    # The default priors shrink by well under 1%.
    tolerance = 4.5 * rows["sd"] / np.sqrt(rows["ess_bulk"]) + 0.01 * np.abs(expected)
    assert (np.abs(rows["mean"] - expected) < tolerance).all(), (rows, expected)


@pytest.fixture
def fitted(monkeypatch):
    """The tasks that have been run."""
    tasks, run = [], SubsetTask.run
    monkeypatch.setattr(SubsetTask, "run", lambda task: (tasks.append(task), run(task))[1])
    return tasks


def test_each_subset_gets_its_own_estimate():
    data = recordings()
    table = many(data, draws=1000)
    assert list(table.columns) == ["formula", "site", "parameter", *SUMMARY, "ok", "error"]
    assert list(table["site"]) == list(np.repeat(list(SLOPES), 4))
    assert table["ok"].all()
    assert table["error"].isna().all()
    # In a balanced design, least squares gives the mixed model's slope.
    assert_means(table, "x", [np.polyfit(d["x"], d["y"], 1)[0] for _, d in data.groupby("site")])


@pytest.mark.slow
def test_a_fit_can_be_repeated_alone_from_its_seed():
    data = recordings().assign(w=np.linspace(1, 2, 144))
    options = {"priors": {"x": "normal(0, 1)"}, "family": "student"}
    table = many(data, weights=data["w"].to_numpy(), prob=0.5, details=True, **options)
    rows = table[table["site"] == "Fz"].set_index("parameter")
    settings = QUICK | {"seed": rows["seed"].iloc[0]}
    alone = lmer2stan.fit(FORMULA, data[data["site"] == "Fz"], weights="w", **options, **settings)
    assert_frame_equal(rows[SUMMARY], alone.summary(0.5))
    assert (rows["rows"] == 48).all()


def test_blanking_the_other_responses_repeats_a_fit_with_shared_bases():
    data, formula = recordings(), "y ~ scale(x) + poly(half, 1)"
    data["x"] *= data["site"].map({"Cz": 1, "Fz": 3, "Pz": 9})
    table = many(data, formula, details=True, draws=50)
    rows = table[table["site"] == "Fz"].set_index("parameter")
    own = data.assign(y=data["y"].where(data["site"] == "Fz"))
    alone = lmer2stan.fit(formula, own, **QUICK | {"seed": rows["seed"].iloc[0], "draws": 50})
    assert_frame_equal(rows[SUMMARY], alone.summary())
    assert "failed its checks" in repr(rows[SUMMARY])


def test_a_series_is_no_list_of_columns():
    with pytest.raises(lmer2stan.OptionError, match="not a Series"):
        many(by=recordings()["site"])


@pytest.mark.slow
def test_several_formulas_with_and_without_subsets():
    formulas = ["y ~ 1", "y ~ x"]
    table = many(formulas=formulas, by=None)
    assert list(table["formula"]) == ["y ~ 1"] * 2 + ["y ~ x"] * 3
    assert "site" not in table
    table = many(recordings().query("site != 'Pz'"), formulas, by=["site", "half"])
    keys = table[["formula", "site", "half"]].drop_duplicates().to_numpy().tolist()
    assert keys == [[f, s, h] for f in formulas for s in ("Cz", "Fz") for h in (1, 2)]


@pytest.mark.slow
def test_keys_keep_their_type_and_order_and_a_missing_key_is_a_subset():
    data = recordings()
    data["site"] = pd.Categorical(data["site"].where(data["site"] != "Cz"), ["Pz", "unused", "Fz"])
    data.index = data.index[::-1]
    before = data.copy()
    table = many(data, "y ~ 1")
    assert table["site"].dtype == data["site"].dtype
    assert list(table["site"].cat.codes) == [0, 0, 2, 2, -1, -1]
    assert_frame_equal(data, before)


@pytest.mark.slow
def test_a_fit_does_not_depend_on_the_others_or_on_their_order():
    data = recordings()
    table = many(data, ["y ~ 1", FORMULA], details=True)
    assert table["seed"].nunique() == 6
    fewer = many(pd.concat([data[data["site"] == site] for site in ("Pz", "Fz")]), details=True)
    same = table[(table["formula"] == FORMULA) & (table["site"] != "Cz")]
    assert_frame_equal(fewer, same.reset_index(drop=True), check_exact=True)
    assert not set(many(data, "y ~ 1", seed=2, details=True)["seed"]) & set(table["seed"])


@pytest.mark.slow
def test_a_drawn_seed_is_recorded():
    table = many(formulas="y ~ 1", seed=None)
    assert_frame_equal(many(formulas="y ~ 1", seed=table.attrs["seed"]), table)


def test_bases_are_those_of_the_whole_table():
    data = recordings()
    data["x"] *= data["site"].map({"Cz": 1, "Fz": 3, "Pz": 9})
    slopes = [np.polyfit(d["x"], d["y"], 1)[0] for _, d in data.groupby("site")]
    table = many(data, "y ~ scale(x) + (1 | subj)")
    assert_means(table, "scale(x)", np.multiply(slopes, data["x"].std()))


def test_a_subset_without_the_reference_level_is_an_error_not_a_new_reference():
    data = recordings().query("site != 'Fz' or cond != 'a'")
    table = many(data, "y ~ cond + (1 | subj)")
    assert list(errors(table)) == ["Fz"]
    assert "condc cannot be estimated" in errors(table)["Fz"]
    failed = table[table["site"] == "Fz"]
    assert len(failed) == 1
    assert failed[["parameter", *SUMMARY]].isna().all(axis=None)
    assert not failed["ok"].any()


@pytest.mark.parametrize(
    ("column", "rows", "value", "said"),
    [
        ("y", slice(48, 95), 3.0, "y is 3 in every row"),
        ("y", slice(48, 95), np.nan, "No rows are left"),
        ("subj", slice(48, 95), 0, "only one level"),
        ("y", 60, np.inf, "y is inf in row 61"),
        ("y", 60, 1e300, "y is too large"),
        ("x", 60, -np.inf, "x is -inf in row 61"),
    ],
)
@pytest.mark.slow
def test_a_bad_subset_costs_only_its_own_row(column, rows, value, said):
    data, options = recordings(), {"offset": np.linspace(0, 1, 144)}
    data.loc[[3, 100], "y"] = np.nan
    good = many(data, **options)
    data.loc[rows, column] = value
    table = many(data, **options)
    assert list(errors(table)) == ["Fz"]
    assert said in errors(table)["Fz"]
    others = [t[t["site"] != "Fz"].reset_index(drop=True) for t in (table, good)]
    assert_frame_equal(*others, check_exact=True)


@pytest.mark.slow
def test_a_bad_formula_costs_only_its_own_rows():
    table = many(formulas=["y ~ nothing", "y ~ 1", "y ~ ("])
    failed = table.dropna(subset="error")
    assert list(failed["formula"]) == ["y ~ nothing"] * 3 + ["y ~ ("] * 3
    assert "nothing" in failed["error"].iloc[0]
    assert table["mean"].notna().sum() == 6


@pytest.mark.slow
def test_failed_checks_and_separation_are_announced(capsys):
    data = recordings().assign(hit=lambda d: np.where(d["site"] == "Fz", d["x"] > 0, d["half"] - 1))
    table = many(data, "hit ~ x", family="binomial", progress=True, details=True)
    said = " ".join(capsys.readouterr().err.split())
    assert not table["ok"].any()
    assert "All fits: The sampling failed its checks" in said
    assert "hit ~ x at site = Fz: The predictors separate the outcomes" in said
    assert list(table.dropna(subset="notes")["site"].unique()) == ["Fz"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"formulas": []}, "no formulas"),
        ({"formulas": [FORMULA, FORMULA]}, "more than once"),
        ({"formulas": [FORMULA, 3]}, "not 3"),
        ({"formulas": "y ~ nothing"}, "nothing"),
        ({"by": "sit"}, "Did you mean 'site'"),
        ({"by": "sd"}, "column 'sd' of their own"),
        ({"priors": {"z": "normal(0, 1)"}}, "'z'"),
        ({"family": "normall"}, "normall"),
        ({"form": "fast"}, "fast"),
        ({"engine": "jags"}, "jags"),
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"prob": 95}, "between 0 and 1"),
        ({"executor": "dask"}, "Executor"),
        ({"weights": [1, 2]}, "144 rows"),
        ({"data": recordings().iloc[:0]}, "no rows"),
        ({"output": __file__}, "must be a folder"),
    ],
)
def test_what_is_wrong_for_every_fit_is_refused_before_any(options, said, fitted):
    with pytest.raises(lmer2stan.Error, match=said):
        many(**options)
    assert not fitted


class Recorder(Executor):
    """Runs what has been through a pickle, as on another machine, and keeps the pickles."""

    def __init__(self):
        self.sent = []

    def submit(self, work):
        self.sent.append(pickle.dumps(work))
        future = Future()
        future.set_result(pickle.loads(self.sent[-1])())
        return future


def test_a_task_holds_only_its_own_rows_and_columns():
    data = recordings().assign(unused="private remark")
    data["subj"] = (data["site"] + " person " + data["subj"].astype(str)).astype("category")
    many(data, executor=(recorder := Recorder()))
    first = recorder.sent[0]
    assert data["y"].to_numpy()[:48].tobytes() in first
    assert b"Cz person" in first
    for foreign in (b"private remark", b"Fz person", data["y"].to_numpy()[48:49].tobytes()):
        assert foreign not in first


def test_a_rerun_does_only_what_is_missing(tmp_path, fitted):
    first = many(output=tmp_path, seed=None, details=True)
    lost, damaged, _ = sorted(tmp_path.glob("*.json"))
    fitted.clear()
    assert_frame_equal(many(output=tmp_path, seed=None, details=True, cores=2), first)
    assert not fitted
    lost.unlink()
    damaged.write_text(damaged.read_text()[:50])
    assert_frame_equal(many(output=tmp_path, seed=None, details=True), first, check_exact=True)
    assert len(fitted) == 2


def test_a_refused_call_leaves_the_folder_as_it_was(tmp_path, fitted):
    many(output=tmp_path, by=None)
    with pytest.raises(lmer2stan.Error, match="nothing"):
        many(formulas="y ~ nothing", output=tmp_path, seed=2)
    assert many(output=tmp_path, by=None, seed=None).attrs["seed"] == QUICK["seed"]
    assert len(fitted) == 1


@pytest.mark.slow
def test_results_are_stored_as_they_arrive(tmp_path, fitted, monkeypatch):
    run = SubsetTask.run

    def interrupted_at_the_third(task):
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return run(task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SubsetTask, "run", interrupted_at_the_third)
        many(output=tmp_path)
    resumed = many(output=tmp_path)
    assert len(fitted) == 3
    assert_frame_equal(resumed, many(), check_exact=True)


def nudged(column):
    data = recordings()
    data.loc[50, column] += 1
    return {"data": data}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "n_again"),
    [
        (nudged("y"), 1),
        (nudged("x"), 1),
        (nudged("subj"), 1),
        (nudged("half"), 0),
        (nudged("y") | {"formulas": "scale(y) ~ x + (1 | subj)"}, 3),
        ({"formulas": "y ~ x + (0 + x | subj)"}, 3),
        ({"priors": {"x": "normal(0, 1)"}}, 3),
        ({"family": "student"}, 3),
        ({"weights": "half"}, 3),
        ({"offset": "half"}, 3),
        ({"form": "standardised"}, 3),
        ({"prior_only": True}, 3),
        ({"draws": 101}, 3),
        ({"adapt_delta": 0.9}, 3),
        ({"seed": 2}, 3),
        ({"prob": 0.9}, 3),
        ({"progress": True}, 0),
    ],
)
def test_a_stored_result_serves_only_the_same_fit(change, n_again, tmp_path, fitted):
    many(output=tmp_path)
    fitted.clear()
    many(output=tmp_path, **change)
    assert len(fitted) == n_again


@pytest.mark.slow
def test_nor_does_it_serve_another_coding_or_version(tmp_path, fitted, monkeypatch):
    options = {"formulas": "y ~ cond", "by": None, "output": tmp_path}
    many(**options, contrasts={"cond": "contr.sum"})
    many(**options, contrasts={"cond": "contr.helmert"})  # Its columns have the same names.
    monkeypatch.setattr(lmer2stan, "__version__", "99")
    many(**options, contrasts={"cond": "contr.sum"})
    assert len(fitted) == 3


@pytest.mark.slow
def test_a_failure_is_not_stored(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SubsetTask, "_fitted", lambda task: [][0])
        assert errors(many(output=tmp_path))["Cz"] == "IndexError: list index out of range"
    assert not errors(many(output=tmp_path))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("progress", [True, False])
@pytest.mark.slow
def test_one_progress_bar_counts_the_fits(progress, monkeypatch):
    import tqdm

    totals, start = [], tqdm.tqdm.__init__
    monkeypatch.setattr(
        tqdm.tqdm, "__init__", lambda bar, **kw: (totals.append(kw["total"]), start(bar, **kw))[1]
    )
    monkeypatch.setattr("lmer2stan.runtime.fitting.sampling.progress._PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    many(formulas=["y ~ 1", "y ~ x"], progress=progress)
    assert totals == [6] * progress
    assert bool(sys.stderr.getvalue()) == progress
