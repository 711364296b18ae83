"""save and load."""

import datetime
import json
import re
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from presented import SHORT, oddly_labelled, short, sleep

import lmer2stan
from catalogue import simulated
from lmer2stan.runtime.fitting import job as compiling
from lmer2stan.runtime.posterior.storage import draws
from lmer2stan.runtime.posterior.storage.archive import reading, write_document
from lmer2stan.runtime.posterior.storage.designs import pack_design, unpack_design
from lmer2stan.runtime.posterior.storage.provenance import versions

# lmer2stan 0.1.0 and 0.3.0 wrote these, with the answers that they gave. Never write them again:
# a new format gets files of its own.
FORMAT_1 = Path(__file__).parent / "saved" / "format1.fit"
FORMAT_2 = FORMAT_1.with_stem("format2")
same = pd.testing.assert_frame_equal


def reloaded(fit, folder):
    fit.save(folder / "a.fit")
    return lmer2stan.load(folder / "a.fit")


def assert_alike(loaded, fit):
    assert repr(loaded) == repr(fit)
    assert loaded.posterior.model == fit.posterior.model
    assert (loaded.settings, loaded.diagnostics) == (fit.settings, fit.diagnostics)
    np.testing.assert_equal(loaded.diagnostics.sample_stats, fit.diagnostics.sample_stats)
    assert loaded.design.coding == fit.design.coding
    for name in ("code", "form", "data", "priors"):
        assert getattr(loaded.program, name) == getattr(fit.program, name)
    assert loaded.program.explain() == fit.program.explain()
    assert loaded.equation(priors=True) == fit.equation(priors=True)
    same(loaded.summary(), fit.summary(), check_exact=True)
    for group, means in fit.ranef().items():
        same(loaded.ranef()[group], means, check_exact=True)
    same(loaded.ranef(intervals=True), fit.ranef(intervals=True), check_exact=True)
    same(loaded.predict(kind="observation"), fit.predict(kind="observation"))


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        document = json.loads(old.read("fit.json"))
        change(document)
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "fit.json" else old.read(name))
    return target


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("no_groups", "auto"),
        ("no_fixed", "auto"),
        ("wide_patterns", "auto"),
        ("heavy_priors", "auto"),
        ("flat_priors", "direct"),
        ("prior_only", "auto"),
        ("student", "auto"),
        ("cloglog", "auto"),
        ("cumulative_probit", "auto"),
    ],
)
def test_a_loaded_fit_is_the_fit(name, form, tmp_path):
    fit = short(name, form)
    loaded = reloaded(fit, tmp_path)
    assert_alike(loaded, fit)
    new = simulated().head(20).assign(subj=np.arange(20) * 2)
    same(*(each.predict(new, new_groups=bool(fit.design.random)) for each in (loaded, fit)))
    assert_alike(reloaded(loaded, tmp_path), fit)


@pytest.mark.slow
def test_dropped_rows_arrays_and_a_dot(tmp_path):
    table = simulated()[["y", "z", "x", "f", "subj"]].copy()
    table.loc[::7, "y"] = np.nan
    own = pd.DataFrame({"up": [-1, 0, 1]}, ["lo", "mid", "hi"])
    fit = lmer2stan.fit(
        "y ~ poly(x, 2) + . - x - subj + cut(z, c(-Inf, 0, Inf)) + (scale(x) + z | subj)",
        table,
        weights=simulated()["w"].to_numpy(),
        offset=simulated()["a"].to_numpy(),
        contrasts={"f": own},
        priors={"cor": "lkj(3)", "z": "normal(0, 0.123456789)"},
        **SHORT,
    )
    loaded = reloaded(fit, tmp_path)
    assert_alike(loaded, fit)
    np.testing.assert_array_equal(loaded.design.rows, fit.design.rows)
    same(*(each.predict(table, offset=np.zeros(288)) for each in (loaded, fit)))


@pytest.mark.slow
def test_another_process_answers_alike(tmp_path):
    sleep().save(tmp_path / "a.fit")
    questions = "fit.loo(), fit.bayes_factor('Days', 'default'), fit.means('Days'), fit.icc()"
    program = f"import lmer2stan; fit = lmer2stan.load('a.fit'); print(repr(({questions})))"
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    fit = sleep()
    expected = fit.loo(), fit.bayes_factor("Days", "default"), fit.means("Days"), fit.icc()
    assert run.stdout == f"{expected!r}\n", run.stderr


def test_effects_too_many_to_store_are_drawn_again(tmp_path, monkeypatch):
    monkeypatch.setattr(draws, "_MOST_DRAWN_EFFECTS", 0)
    loaded = reloaded(sleep(), tmp_path)
    assert not loaded.effects.are_sampled
    same(loaded.ranef(intervals=True), sleep().ranef(intervals=True))


@pytest.mark.parametrize(("path", "version"), [(FORMAT_1, "0.1.0"), (FORMAT_2, "0.3.0")])
def test_every_format_still_opens(path, version, monkeypatch):
    expected = json.loads(path.with_suffix(".json").read_text())
    fit = lmer2stan.load(path)
    # Bayes factors rebuild the model, so a change of the default priors needs a migration.
    numbers = re.compile(r"\d[\d.]*").findall
    assert fit.priors == expected["priors"]
    assert numbers(str(fit.job.program.priors)) == numbers(str(fit.priors))
    fit = lmer2stan.load(path)
    monkeypatch.setattr(compiling, "compile_model", None)
    assert fit.program.code == expected["code"]
    assert versions(fit)["lmer2stan"] == version
    assert list(fit.summary().index) == expected["names"]
    np.testing.assert_allclose(fit.summary(), expected["summary"])
    np.testing.assert_allclose(fit.ranef()["subj"], expected["ranef"])
    np.testing.assert_allclose(fit.predict(expected["new"])["mean"], expected["predicted"])


def test_effects_that_an_earlier_version_left_out_are_drawn_as_it_drew_them(tmp_path):
    def without_effects(document):
        document["draws"]["terms"][0]["effects"] = None

    fit = lmer2stan.load(rewritten(FORMAT_1, tmp_path / "a", without_effects))
    assert not fit.effects.are_sampled
    same(fit.ranef(intervals=True), lmer2stan.load(FORMAT_1).ranef(intervals=True))


def test_the_first_format_keeps_its_verdict_and_tells_of_its_thinning(tmp_path):
    def after_reruns(document):
        notice = "Sampled again with a longer warm-up and adapt_delta = {}, because R-hat is 1.020"
        tunings = ["0.95, keeping one draw in 3", "0.99, keeping one draw in 9"]
        passed = {"divergences": 0, "max_rhat": 1.001, "min_ess": 900}
        document["diagnostics"] |= passed | {"reruns": [notice.format(t) for t in tunings]}

    fit = lmer2stan.load(rewritten(FORMAT_1, tmp_path / "old", after_reruns))
    for checks in (fit.diagnostics, reloaded(fit, tmp_path).diagnostics):
        assert (checks.ok, checks.thin, checks.adapt_delta) == (True, 9, 0.99)
        assert (checks.sample_stats, checks.min_tail_ess) == (None, None)
    assert lmer2stan.load(FORMAT_1).diagnostics.thin == 1


def arrays_in(holder):
    """Yields each array of a document as its holder and its key there."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, np.ndarray):
            yield holder, key
        elif isinstance(value, dict | list) and key != "program":  # That is only a record.
            yield from arrays_in(value)


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x[:1], lambda x: x[..., :-1], lambda x: x[..., None], lambda x: x.T],
    ids=["first row", "shorter", "extra axis", "transposed"],
)
def test_any_array_of_the_wrong_shape_is_refused(spoil, tmp_path):
    table = simulated().head(60).assign(y=lambda d: d["y"].mask(d.index == 3))
    options = SHORT | {"draws": 10, "weights": "w", "offset": "a"}
    lmer2stan.fit("y ~ x + (x | subj)", table, **options).save(tmp_path / "a")
    with reading(tmp_path / "a") as document:
        places = [(h, k) for h, k in arrays_in(document) if spoil(h[k]).shape != h[k].shape]
    assert len(places) >= 10
    for holder, key in places:
        whole, holder[key] = holder[key], spoil(holder[key])
        write_document(tmp_path / "b", document)
        with pytest.raises(lmer2stan.DataError, match="damaged"):
            lmer2stan.load(tmp_path / "b")
        holder[key] = whole


def test_a_change_of_basis_keeps_the_covariance():
    rng = np.random.default_rng(0)
    factor, (old, new) = np.tril(rng.normal(size=(5, 3, 3))), rng.normal(size=(2, 3, 3))
    found = draws._rebased(factor, old, new)
    np.testing.assert_allclose(new @ found @ (new @ found).mT, old @ factor @ (old @ factor).mT)
    assert (found == np.tril(found)).all() and (np.diagonal(found, 0, 1, 2) > 0).all()


DAYS = pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-05"])
COLUMNS = {
    "text": ["b", "A", "007"],
    "mixed": np.array([1, "a", 2.5], dtype=object),
    "categorical": pd.Categorical(["lo", "hi", "mid"], ["none", "lo", "mid", "hi"], ordered=True),
    "numbered": pd.Categorical([3, 1, 2], [3, 2, 1]),
    "intervals": pd.cut([1, 5, 9], 3),
    "nullable": pd.array([1, 2, 2**60 + 1], "Int64"),
    "long": np.array([10**20, 10**20 + 1, 5], dtype=object),
    "boolean": pd.array([True, False, True], "boolean"),
    "decimal": [Decimal("1.5"), Decimal(2), Decimal(4)],
    "dates": [day.date() for day in DAYS],
    "zoned": DAYS.tz_localize("Europe/Berlin"),
    "times": [datetime.time(9), datetime.time(10, 30), datetime.time(8)],
    "arrow_text": pd.array(["x", "y", "z"], pd.ArrowDtype(pa.string())),
    "arrow_integers": pd.array([4, 5, 6], pd.ArrowDtype(pa.int32())),
    "arrow_dates": pd.array([day.date() for day in DAYS], pd.ArrowDtype(pa.date32())),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_stored_columns_are_read_as_before(kind, tmp_path):
    table = pd.concat([pd.DataFrame({"v": COLUMNS[kind]})] * 3).assign(y=np.arange(9.0))
    table["gaps"] = pd.array([1, None, 3] * 3, "Int64")
    table["w"] = pd.array([None, 2.5, 1] * 3, "Float64")
    design = lmer2stan.design("y ~ factor(v) + (0 + is.na(gaps) + is.na(w) | v)", table)
    write_document(tmp_path / "a", pack_design(design))
    with reading(tmp_path / "a") as document:
        loaded = unpack_design(document)
    replay = loaded.replay(loaded.frame)
    same(replay.X, design.X)
    same(replay.random[0].Z, design.random[0].Z)
    np.testing.assert_array_equal(replay.random[0].index, design.random[0].index)


def test_odd_labels(tmp_path):
    assert_alike(reloaded(oddly_labelled(), tmp_path), oddly_labelled())


def test_damage_is_refused_or_harmless(tmp_path):
    whole, original, n_refused = FORMAT_1.read_bytes(), lmer2stan.load(FORMAT_1), 0
    for place in np.linspace(2, len(whole) - 1, 60).astype(int):
        (tmp_path / "cut").write_bytes(whole[:place])
        with pytest.raises(lmer2stan.DataError, match="damaged"):
            lmer2stan.load(tmp_path / "cut")
        changed = whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :]
        (tmp_path / "changed").write_bytes(changed)
        try:
            loaded = lmer2stan.load(tmp_path / "changed")
        except lmer2stan.DataError:
            n_refused += 1
        else:
            same(loaded.predict(), original.predict())
    assert n_refused > 40


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "draws": {"$array": "elsewhere"}}, "newer lmer2stan.*Upgrade"),
        ({"format": "other"}, "not a saved fit"),
        ({"design": {}}, "damaged"),
    ],
)
def test_other_documents_are_refused(change, message, tmp_path):
    with pytest.raises(lmer2stan.DataError, match=message):
        lmer2stan.load(rewritten(FORMAT_1, tmp_path / "a", lambda found: found.update(change)))


def test_other_files_are_refused(tmp_path):
    with pytest.raises(lmer2stan.DataError, match="not a saved fit"):
        lmer2stan.load(__file__)
    with pytest.raises(lmer2stan.DataError, match="Cannot read"):
        lmer2stan.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.fit").write_text("before")
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(lmer2stan.OptionError, match=r"Cannot write .*a\.fit: No space"):
        sleep().save(tmp_path / "a.fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]
