"""Stored results outlive changes to the code, and a change to results cannot go unnoticed."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import refresh
from helpers import FORMAT1, ROOT, fake_record, make_job, no_figures, small_log
from pydantic import create_model

from nsbench import backbones, samplers
from nsbench.benchmark import load_model
from nsbench.benchmark.planning import planner
from nsbench.benchmark.reports.views import Asked
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.storage import protocols, store
from nsbench.benchmark.storage.records import Record
from nsbench.benchmark.storage.settings import Settings
from nsbench.benchmark.storage.store import Store
from nsbench.benchmark.training.options import Training
from nsbench.benchmark.training.trainer import train
from nsbench.core.terminal import Terminal

PUBLISHED = ROOT / "results/published"
pytestmark = no_figures


def table3(folder, asked=()):
    write_reports(
        Store(Path(folder), read_only=True), Path("out"), Terminal(quiet=True), [*map(Asked, asked)]
    )
    return pd.read_csv("out/table3.csv").query("metric == 'ndcg@10' and seeds > 0")


def store_run(sampler="rns", **request):
    job = make_job(sampler, dataset=small_log("log.csv"), epochs=1, **request)
    Store(Path("results")).put(train(job)[0])
    return job.settings


def change_training(monkeypatch, **fields):
    monkeypatch.setattr(planner, "Training", create_model("Later", __base__=Training, **fields))


def test_an_option_added_later_changes_the_key_only_when_it_is_used(monkeypatch):
    before = make_job().settings.key
    change_training(monkeypatch, decay=(float, 0.0))
    assert make_job().settings.key == before
    assert make_job(options={"train.decay": 0.1}).settings.key != before


def test_a_changed_default_of_a_sampler_makes_another_row(monkeypatch):
    first = store_run("dns+")
    monkeypatch.setattr(samplers.DNSPlus, "m", 5)
    store_run("dns+", seed=1)
    assert table3("results")[["sampler", "seeds"]].values.tolist() == [
        ["dns+", 1],
        ["dns+ (m=5)", 1],
    ]
    assert store_run("dns+", options={"dns+.m": 10}).key == first.key


def test_a_changed_default_of_training_leaves_the_published_tables(monkeypatch):
    shutil.copytree(PUBLISHED / "splits", "results/splits")
    Path("results/runs").mkdir()
    for path in PUBLISHED.glob("runs/lastfm*sasrec*"):
        shutil.copy(path, "results/runs")
    before, key = table3("results"), make_job().settings.key
    monkeypatch.setattr(Training.model_fields["patience"], "default", 7)
    change_training(monkeypatch, patience=(int, 7))
    assert make_job().settings.changes == ("train.patience=7",)
    assert make_job().settings.key != key
    assert len(before) >= 9
    pd.testing.assert_frame_equal(table3("results"), before)


def test_a_field_added_to_the_settings_moves_no_record(monkeypatch):
    shutil.copytree(FORMAT1 / "results", "results")
    store_run()
    files = sorted(Path("results").rglob("*"))
    for default, count in ("", len(list(Path("results/runs").iterdir()))), (..., 0):
        settings = create_model("Later", __base__=Settings, note=(str, default))
        monkeypatch.setattr(store, "Record", create_model("R", __base__=Record, settings=settings))
        assert len(Store(Path("results")).records()) == count
        assert sorted(Path("results").rglob("*")) == files


def test_two_spellings_of_one_split_have_one_key_and_one_cell():
    plain, spelt = store_run(), store_run(seed=1, options={"data.targets": "last"})
    for options in {"data.targets": "last"}, {"data.valid_share": 0.2}:
        assert make_job(dataset="log.csv", epochs=1, options=options).settings.key == plain.key
    for asked in [], [plain], [spelt]:
        assert table3("results", asked)["seeds"].tolist() == [2]


def test_protocols_never_share_a_table_or_make_each_other_stale():
    for protocol, version, rank in ("0.0", "1", 3), (protocols.CURRENT, "2", 1):
        Store(Path("results")).put(fake_record([rank, rank], protocol=protocol, version=version))
    assert table3("results")["mean"].tolist() == [1]
    assert f"protocol {protocols.CURRENT}" in Path("out/table3.tex").read_text()
    assert "0.5000" in next(Path("out/other").glob("protocol-0-0*/table3.tex")).read_text()


def test_a_folder_of_format_1_opens_whole_and_stays_as_it_is():
    shutil.copytree(FORMAT1 / "results", "results")
    before = {path: path.read_bytes() for path in Path("results").glob("*/*")}
    opened = Store(Path("results"), warn=pytest.fail)
    assert len(opened.records()) == len(list(Path("results/runs").iterdir()))
    assert len(opened.searches()) == 1
    write_reports(opened, Path("out"), Terminal(quiet=True), budget=2)
    columns = ["backbone", "sampler", "metric", "mean", "sd", "seeds"]
    ours, theirs = (
        pd.read_csv(folder / "table3.csv").query("seeds > 0") for folder in (Path("out"), FORMAT1)
    )
    assert ours[columns].values.tolist() == theirs[columns].values.tolist()
    assert {path: path.read_bytes() for path in Path("results").glob("*/*")} == before


def test_weights_of_format_1_give_the_same_scores():
    scores, plugin = (
        json.loads((FORMAT1 / "scores.json").read_text()),
        ROOT / "examples/last_item.py",
    )
    with pytest.warns(UserWarning, match="no way to tell if LastItem has changed"):
        models = {key: load_model(key, FORMAT1 / "results", [plugin]) for key in scores}
    assert {type(model.backbone) for model in models.values()} > set(backbones.BUILT_IN)
    for key, model in models.items():
        found = model.score([["3", "17", "5"]])[list("01234")].iloc[0]
        assert found.tolist() == pytest.approx(scores[key], abs=2e-6, rel=1e-4)


def test_the_protocol_holds_todays_defaults():
    assert protocols.table(protocols.CURRENT) == refresh.todays_defaults(), (
        "A new option or method needs `python tests/refresh.py defaults`, which also says what to "
        "do about a changed default. In a released protocol, that takes a new protocol."
    )


@pytest.mark.parametrize("name", refresh.SHORT_RUNS)
def test_early_losses_are_those_stored(name):
    stored, found = json.loads(refresh.LOSSES.read_text()).get(name, {}), refresh.short_run(name)
    advice = "run `python tests/refresh.py losses`"
    assert found["versions"] == stored.get("versions"), advice
    assert found["losses"] == pytest.approx(stored["losses"], rel=1e-4), (
        f"Its results have changed: raise its revision, or start a new protocol, and {advice}."
    )
