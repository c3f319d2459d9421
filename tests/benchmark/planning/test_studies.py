"""A researcher's own study, from its files to its tables."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, fake_record, in_one_process, make_job, no_figures, small_log

from nsbench.benchmark import run
from nsbench.benchmark.api import session
from nsbench.benchmark.cli import main
from nsbench.benchmark.planning.tuning import trials
from nsbench.benchmark.reports import figures
from nsbench.benchmark.reports.figures import sensitivity
from nsbench.benchmark.reports.latex import LATEX, latex_text
from nsbench.benchmark.reports.views import Asked
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.storage.store import Store
from nsbench.benchmark.training.trainer import train
from nsbench.core.errors import ComponentError, InputError
from nsbench.core.terminal import Terminal

EXAMPLE = ROOT / "examples/paper"
SMALL = "--datasets log.csv --seeds 0 1 --epochs 2 --jobs 1"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder in which the manual's study has run, on small data."""
    folder, before = tmp_path_factory.mktemp("paper") / "study", Path.cwd()
    os.chdir(shutil.copytree(EXAMPLE, folder))
    small_log("log.csv", users=200)
    assert main(["--grid", "study.toml", *SMALL.split()]) == 0
    os.chdir(before)
    return folder


def read(folder, name):
    return pd.read_csv(Path(folder, "reports/local", f"{name}.csv"))


def test_the_manual_shows_the_examples_files_as_they_are():
    manual = (ROOT / "docs/studies.md").read_text(encoding="utf-8")
    for name in "ours.py", "study.toml":
        assert (EXAMPLE / name).read_text() in manual


def test_the_tables_and_the_sweep_have_their_own_runs(finished):
    runs = read(finished, "runs").fillna({"options": ""})
    means = runs.groupby(["sampler", "options"])["ndcg@10"].mean()
    ours = {
        options.removeprefix("train.epochs=2").strip(): mean
        for options, mean in means["ours"].items()
    }
    main_table = read(finished, "main").query("metric == 'ndcg@10'").set_index("sampler")
    assert list(main_table.index) == ["rns", "dns+", "srns", "mdcns", "softmax", "ours"]
    gain = 100 * (ours[""] / main_table["mean"].drop("ours").max() - 1)
    assert main_table["change_percent"]["ours"] == pytest.approx(gain, abs=0.01)
    ablation = read(finished, "ablation").query("metric == 'ndcg@10'")["mean"]
    assert ablation.tolist() == pytest.approx(
        [ours[o] for o in ("", "ours.alpha=0.0", "ours.pool=10")], rel=1e-4
    )
    sweep = read(finished, "sensitivity").set_index("value")["mean"]
    assert sweep.to_dict() == pytest.approx(
        {0: ours["ours.alpha=0.0"], 0.5: ours["ours.alpha=0.5"], 1: ours[""]}, rel=1e-4
    )


def test_the_page_leads_with_the_study(finished):
    page = (finished / "reports/local/index.html").read_text()
    parts = (
        "A learned item bias",
        "Ours † has",
        "DNS(10, 100)",
        "without the bias",
        "Sensitivity",
        "sampler logs",
        "Validation curves",
    )
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert "MDCNS paper" not in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_its_latex_compiles(finished):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    log = subprocess.run(
        command, cwd=finished / "reports/local", capture_output=True, text=True, errors="replace"
    )
    assert log.returncode == 0, log.stdout
    assert all(
        name in log.stdout.replace("\n", "")
        for name in ("main.tex", "ablation.tex", "sensitivity.pdf")
    )
    assert "Overfull" not in log.stdout


@no_figures
def test_the_results_folder_alone_rebuilds_it_and_an_edited_file_needs_no_training(finished):
    shutil.copytree(finished / "results", "results")
    assert main(["--report-only"]) == 0
    for name in "main.tex", "ablation.tex", "sensitivity.csv":
        assert (
            Path("reports/local", name).read_text()
            == (finished / "reports/local" / name).read_text()
        )
    for name in "ours.py", "log.csv":
        shutil.copy(finished / name, name)
    Path("study.toml").write_text(
        (EXAMPLE / "study.toml").read_text().replace("DNS(10, 100)", "Top-10")
    )
    assert main(["--grid", "study.toml", *SMALL.split(), "--report-only"]) == 0
    assert "Top-10" in Path("reports/local/main.tex").read_text()


@in_one_process
@no_figures
def test_a_table_of_samplers_by_backbones_runs_what_it_lists():
    Path("s.toml").write_text(
        f'datasets = ["{small_log("log.csv")}"]\n[[table]]\nname = "t"\nrows = ["rns", "softmax"]\n'
        'backbones = ["gru4rec", "sasrec"]\ncolumns = "backbones"\nmetrics = ["mrr"]\n'
        'titles.log = "Logs & co"\n'
    )
    assert len(run("s.toml", epochs=1, reports="out", quiet=True)) == 4
    latex = Path("out/t.tex").read_text()
    assert r"\multicolumn{1}{c}{GRU4Rec} & \multicolumn{1}{c}{SASRec}" in latex
    assert r"Logs \& co & RNS" in latex


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[table]]\nname = "t"\nfocus = "rnss"', "Did you mean 'rns'"),
        ('[[table]]\nname = "t"\ntitles.rnss = "R"', "Did you mean 'rns'"),
        ('[[table]]\nname = "t"\nmetrics = ["auc"]', "Unknown metric"),
        ('[[table]]\nname = "t"\nrow = ["rns"]', "table.row is not a key"),
        ('[[table]]\nname = "t"\nbackbones = ["linrec"]', "No block of the grid has runs"),
        ('[[table]]\nname = "../t"', "table.name cannot be"),
        ('[[table]]\nname = "runs"', "cannot be called runs"),
        ('[[table]]\nfocus = "rns"', "table.name is missing"),
        ('[[table]]\nname = "t"\n[[table]]\nname = "T"', "twice"),
        ('set.dns.m = 2\nset."dns.m" = 3', "dns.m is set twice"),
        ("set.dns.m = 2\nsweep.dns.m = [3]", "dns.m is set twice"),
    ],
)
def test_a_faulty_study_is_refused_before_training(text, message):
    Path("s.toml").write_text(f'samplers = ["rns", "dns"]\n{text}')
    with pytest.raises(InputError, match=message):
        run("s.toml", epochs=1, quiet=True)
    assert not Path("results").exists()


@in_one_process
def test_reused_runs_are_not_trained_and_are_named_and_their_times_stand_apart(capsys):
    request = {"datasets": small_log("log.csv"), "epochs": 1}
    run(**request, samplers=["rns", "dns+"], results="theirs", quiet=True)
    before = {path: path.read_bytes() for path in Path("theirs").rglob("*.xz")}
    found = run(**request, samplers=["rns", "dns+", "mdcns"], reuse="theirs", reports="out")
    assert "3 runs: 2 done, 1 left" in capsys.readouterr().out
    assert found["reused"].tolist() == ["theirs", "", "theirs"]
    assert "Reused from theirs: RNS, DNS+." in Path("out/table3.tex").read_text()
    assert not Path("out/accuracy-time.png").exists()  # Only one row was timed here.
    assert not Path("out/cost.csv").exists()
    assert {path: path.read_bytes() for path in Path("theirs").rglob("*.xz")} == before
    assert len(Store(Path("results/local")).records()) == 3


@in_one_process
@no_figures
def test_rows_tuned_in_training_options_share_a_table():
    search = {"train.learning_rate": [1e-6, 0.02], "loss": ["bce", "bpr"]}
    request = {"samplers": ["rns", "dns+", "softmax"], "seeds": [0, 1], "epochs": 2, "quiet": True}
    found = run(**request, datasets=small_log("log.csv"), tune=2, search=search, reports="out")
    assert found["options"].str.contains("learning_rate=0.02").any()
    assert set(found["loss"]) == {"bpr", "own"}  # The default, BCE, was not chosen.
    table = pd.read_csv("out/table3.csv").query("metric == 'ndcg@10'").set_index("sampler")
    means = found.groupby("sampler")["ndcg@10"].mean()
    assert table["mean"].to_dict() == pytest.approx(means.to_dict(), rel=1e-4)
    assert pd.read_csv("out/tuning.csv").groupby("sampler").size().tolist() == [2, 2, 2]


SIDE = """
from pathlib import Path
from nsbench.samplers import RNS
class Side(RNS):
    name, title = "side", "With side data"
    categories: Path
    def prepare(self, train, table):
        self.negatives = int(self.categories.read_text())
"""


def test_a_side_files_content_is_in_the_key_and_its_path_is_not():
    Path("study").mkdir()
    for name, text in {"side.py": SIDE, "a.txt": "1", "b.txt": "1"}.items():
        Path("study", name).write_text(text)
    Path("study/s.toml").write_text(
        'plugins = ["side.py"]\nsamplers = ["side"]\nset.side.categories = "a.txt"'
    )

    def job(file):
        return make_job("side", plugins=["study/side.py"], options={"side.categories": file})

    first = job("study/a.txt")
    asked = session("study/s.toml")
    assert (
        asked.planner.job(asked.plans[0]).settings.key
        == first.settings.key
        == job("study/b.txt").settings.key
    )
    assert first.settings.sampler.title == "With side data"
    Path("study/a.txt").write_text("2")
    assert job("study/a.txt").settings.key != first.settings.key
    with pytest.raises(ComponentError, match="has changed since the command began"):
        train(first)
    with pytest.raises(InputError, match="must name a file"):
        job("absent.txt")
    with pytest.raises(InputError, match=r"set side\.categories=FILE"):
        make_job("side", plugins=["study/side.py"])


def planned(text, **request):
    """Each table's rows, with the plans of each."""
    Path("s.toml").write_text(text)
    tables = session("s.toml", **request).study.tables
    return {table.table.name: {row.name: row.plans for row in table.rows} for table in tables}


def test_a_listed_row_runs_as_its_block_does():
    text = (
        '[[block]]\nsamplers = ["rns"]\nset.data.split = "leave-one-out"\nset.rns.negatives = 2\n'
    )
    rows = planned(text + '[[table]]\nname = "t"\nrows = ["rns", "dns"]')["t"]
    assert [plan.setup.changes for (plan,) in rows.values()] == [("data.split=leave-one-out",)] * 2
    assert rows["rns"][0].setup.values["rns.negatives"] == 2
    assert len(session("s.toml").plans) == 2


def test_a_table_says_which_unlike_runs_it_leaves_out(capsys):
    text = '[[block]]\nsamplers = ["rns"]\n[[block]]\nsamplers = ["dns+"]\ntune = 2\n[[table]]\n'
    assert list(planned(text + 'name = "t"')["t"]) == ["rns"]
    assert "The table t leaves out the runs with tune=2" in capsys.readouterr().out
    assert list(planned(text + 'name = "t"\ntune = 2')["t"]) == ["dns+"]
    with pytest.raises(InputError, match="would mix in runs with tune=2"):
        planned(text + 'name = "t"\nrows = ["rns", "dns+"]')


def test_a_files_sweep_and_budget_reach_what_it_includes_and_leave_its_tables_plain():
    Path("inner.toml").write_text('samplers = ["dns+"]\ndatasets = ["toys"]')
    text = 'include = ["inner.toml"]\ntune = 2\nsweep."dns+".pool = [20, 50]\n[[table]]\nname = "t"'
    assert list(planned(text)["t"]) == ["dns+"]
    found = [
        (p.setup.dataset, p.budget, p.setup.values["dns+.pool"]) for p in session("s.toml").plans
    ]
    assert sorted(found) == [("toys", 2, 20), ("toys", 2, 50), ("toys", 2, 100)]


def store_searches(text):
    """Runs the study's searches on made-up records, whose last trial is always the best."""
    Path("s.toml").write_text(text)
    asked, store = session("s.toml", quiet=True), Store(Path("results/local"))
    treatments = []
    for plan in asked.plans:
        for number, trial in enumerate(trials(plan, asked.planner), 1):
            job = asked.planner.job(trial)
            treatments.append(trial.setup.treatment)
            ranks = [treatments.index(trial.setup.treatment) + 1] * len(job.split.test)
            made = fake_record(ranks)
            curves = made.curves | {"valid_ndcg@20": [float(number)] * made.epochs}
            update = {"settings": job.settings, "stored_key": job.settings.key, "curves": curves}
            store.put(made.model_copy(update=update))
    assert main(["--grid", "s.toml"]) == 0


@no_figures
def test_each_tuned_row_shows_its_own_search():
    table = '[[table]]\nmetrics = ["mrr"]\nname = "{}"\nrows = [{}]\n{}\n'
    store_searches(
        "tune = 2\nseeds = [0, 1]\n"
        + table.format("fixed", '"dns+", { sampler = "dns+", set.m = 10 }', "")
        + table.format("rate", '"rns"', "search.train.learning_rate = [0.01]")
        + table.format("dropout", '"rns"', "search.sasrec.dropout = [0.1]")
    )
    means = [mean for name in ("fixed", "rate", "dropout") for mean in read(".", name)["mean"]]
    assert len(set(means)) == 4

    assert main(["--report-only", "--tune", "2", "--samplers", "dns+", "--seeds", "1"]) == 0
    assert read(".", "fixed")["mean"].tolist() == means[:2]
    assert read(".", "fixed")["seeds"].tolist() == [1, 1]


@no_figures
def test_report_only_takes_the_grids_own_data_options_and_refuses_a_misspelt_one(capsys):
    store = Store(Path("results/local"))
    Path("s.toml").write_text('samplers = ["rns"]\nset.train.epochs = 1')
    for split in "paper", "leave-one-out":
        store.put(train(make_job(epochs=1, options={"data.split": split}))[0])
    assert main(["--report-only", "--grid", "s.toml"]) == 0
    assert set(read(".", "table3")["split"]) == {"paper"}
    assert main(["--report-only", "--set", "rns.negativs=1"]) == 2
    assert "Did you mean 'rns.negatives'" in capsys.readouterr().err


@pytest.mark.parametrize("naming", ["--set data.targets=last", "--grid s.toml"])
@no_figures
def test_report_only_keeps_a_rival_whose_split_was_spelt_in_another_way(naming):
    study = 'samplers = ["rns", "dns", "dns+"]\nset.train.epochs = 1\nset.data.targets = "last"'
    Path("s.toml").write_text(study)
    store = Store(Path("results/local"))
    for sampler, targets in ("rns", "auto"), ("dns+", "last"), ("dns", "all"):
        store.put(train(make_job(sampler=sampler, epochs=1, options={"data.targets": targets}))[0])
    assert main(["--report-only", *naming.split()]) == 0
    assert set(pd.read_csv("reports/local/runs.csv")["sampler"]) == {"rns", "dns+"}


@pytest.mark.parametrize("naming", ["--set data.targets=last", "--grid s.toml"])
@no_figures
def test_report_only_finds_a_data_set_whose_runs_were_all_stored_with_other_options(naming):
    logs = [small_log("old.csv"), small_log("new.csv")]
    store = Store(Path("results/local"))
    for log, targets in zip(logs, ("auto", "last"), strict=True):
        store.put(train(make_job(dataset=log, epochs=1, options={"data.targets": targets}))[0])
    study = 'datasets = ["old.csv", "new.csv"]\nsamplers = ["rns"]\nseeds = [0]\n'
    study += (
        'set.train.epochs = 1\nset.data.targets = "last"\n[[table]]\nname = "t"\nrows = ["rns"]'
    )
    Path("s.toml").write_text(study)
    run("s.toml", quiet=True)
    assert len(Store(Path("results/local")).records()) == 2
    assert main(["--report-only", *naming.split()]) == 0
    for name in "t", "table3":
        assert set(read(".", name).query("seeds > 0")["dataset"]) == {"old", "new"}


@pytest.mark.parametrize("naming", ["", "--set data.targets=last"])
@no_figures
def test_tuned_runs_share_a_table_whatever_options_gave_their_split(naming):
    store_searches('tune = 2\nseeds = [0, 1]\nsamplers = ["dns+"]')
    store_searches('tune = 2\nseeds = [0, 1]\nsamplers = ["gnno"]\nset.data.targets = "last"')
    store = Store(Path("results/local"))
    for search in store.searches():  # Tuning itself trains the default with one seed only.
        store.path("runs", search.trials[0].with_seed(1)).unlink()
    assert main(["--report-only", "--tune", "2", "--seeds", "1", *naming.split()]) == 0
    shown = read(".", "table3").query("seeds > 0")
    assert (set(shown["sampler"]), set(shown["seeds"])) == ({"dns+", "gnno"}, {1})
    assert ("data.targets=last" in Path("reports/local/table3.tex").read_text()) == bool(naming)


@pytest.mark.parametrize("naming", ["--samplers rns dns", "--grid s.toml"])
@no_figures
def test_report_only_names_what_it_leaves_out(naming, capsys):
    Path("s.toml").write_text('datasets = ["beauty", "toys"]\nsamplers = ["rns", "dns"]')
    for dataset, sampler in ("beauty", "rns"), ("toys", "gnno"):
        Store(Path("results/local")).put(fake_record([1, 2], sampler, dataset))
    assert main(["--report-only", *naming.split()]) == 0
    said = re.findall(r"The (.*) has no run to report", capsys.readouterr().out)
    assert said == ["data set toys", "sampler dns"]


def test_options_that_cannot_be_noted_do_not_stop_a_command():
    job, store = make_job(), Store(Path("out"))
    Path("out").mkdir()
    Path("out/spellings").touch()
    store.note_spelling(job.settings)
    assert store.spellings() == {}


@no_figures
def test_later_commands_leave_a_studys_output_whole(finished):
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    before = {name: read(".", name) for name in ("main", "sensitivity")}
    for command in f"--grid study.toml {SMALL} --samplers ours", f"{SMALL} --samplers rns":
        assert main(command.split()) == 0
    for name, frame in before.items():
        pd.testing.assert_frame_equal(read(".", name), frame)


@no_figures
def test_a_sampler_with_side_files_is_checkpointed_and_a_copy_of_an_old_file_is_not_stale():
    Path("side.py").write_text(SIDE + "    more: list[Path] = []\n")
    for name, text in {"a.txt": "1", "old.txt": "1", "more.txt": "x"}.items():
        Path(name).write_text(text)

    def job(file):
        options = {"side.categories": file, "side.more": ["more.txt"]}
        return make_job("side", plugins=["side.py"], epochs=1, options=options)

    store, said = Store(Path("results")), []
    store.put(train(first := job("a.txt"), "cpu", Path("state.pt"), say=said.append)[0])
    assert (said, Path("state.pt").exists()) == ([], True)
    Path("a.txt").write_text("2")
    store.put(train(second := job("a.txt"))[0])
    write_reports(
        store,
        Path("out"),
        Terminal(quiet=True),
        [Asked(job("old.txt").settings), Asked(second.settings)],
    )
    assert pd.read_csv("out/runs.csv")["stale"].tolist() == [False, False]
    Path("more.txt").write_text("y")
    assert job("old.txt").settings.key != first.settings.key


def rows_of(text):
    Path("s.toml").write_text(text)
    (table,) = session("s.toml", quiet=True).study.tables
    return {row.name: [plan.setup for plan in row.plans] for row in table.rows}


VARIANT = '[[block]]\nsamplers = ["dns+"]\nseeds = [0, 1]\nset."dns+".m = {}\n'
LISTED = '[[table]]\nname = "t"\nrows = ["dns+"]\n'


@pytest.mark.parametrize("variant_first", [False, True])
def test_a_listed_row_never_takes_the_runs_of_a_variant(variant_first):
    blocks = ["[[block]]\n", VARIANT.format(2)][:: -1 if variant_first else 1]
    rows = rows_of('samplers = ["rns", "dns+"]\n' + "".join(blocks) + LISTED)
    assert [(setup.seed, setup.values["dns+.m"]) for setup in rows["dns+"]] == [(0, 10)]
    with pytest.raises(InputError, match=r"could be dns\+ \(m=2\) or dns\+ \(m=3\)"):
        rows_of(VARIANT.format(2) + VARIANT.format(3) + LISTED)


def test_an_option_that_is_searched_can_be_ablated_and_leaves_the_shared_trials_alone():
    Path("s.toml").write_text(
        'samplers = ["rns", "dns+"]\ntune = 4\nsearch."dns+".m = [2, 5, 10, 20]\n'
        "search.train.learning_rate = [0.0003, 0.001, 0.003, 0.01]\n"
        '[[table]]\nname = "t"\nrows = ["rns", "dns+", { sampler = "dns+", set.m = 2 }]\n'
    )
    asked = session("s.toml", quiet=True)
    assert len(asked.plans) == 3
    for plan in asked.plans:
        rates = [trial.setup.values["train.learning_rate"] for trial in trials(plan, asked.planner)]
        assert sorted(rates) == [0.0003, 0.001, 0.003, 0.01]


def test_captions_name_no_loss_that_their_runs_did_not_use(finished):
    folder = finished / "reports/local"
    assert "BCE" not in (folder / "ablation.md").read_text()
    assert "With a loss of its own: Softmax, Ours." in (folder / "main.md").read_text()
    assert set(read(finished, "sensitivity")["loss"]) == {"own"}


def test_a_misspelt_sampler_does_not_drop_a_rival(finished, capsys):
    shutil.copytree(finished / "results", "results")
    assert main(["--report-only", "--samplers", "sofmax", "ours"]) == 2
    assert "Did you mean 'softmax'" in capsys.readouterr().err


@in_one_process
def test_report_only_keeps_to_its_loss_and_a_sweep_keeps_unlike_runs_apart(monkeypatch):
    drawn = []
    monkeypatch.setattr(figures, "pictures", lambda report: drawn.append(report) or [])
    Path("s.toml").write_text(
        f'datasets = ["{small_log("log.csv")}"]\nsamplers = ["dns+"]\n'
        '[[block]]\nsamplers = ["dns+", "softmax"]\nlosses = ["bce", "bpr"]\n'
        '[[block]]\nsweep."dns+".m = [2, 10]\n'
        '[[block]]\nsweep."dns+".m = [2, 10]\nset.train.learning_rate = 0.01\n'
        '[[table]]\nname = "t"\ntitles."dns+" = "Top M"\n'
    )
    run("s.toml", epochs=1, reports="reports/local", jobs=1, quiet=True)
    assert read(".", "sensitivity").groupby("conditions").size().tolist() == [2, 2]
    plots = []
    monkeypatch.setattr(sensitivity, "save", lambda figure, *_: plots.append(figure))
    sensitivity.sweeps(drawn[0].points, "mrr", drawn[0].styles)
    assert [ax.get_title() for ax in plots[0].axes] == ["log", "log, train.learning_rate=0.01"]
    assert [text.get_text() for text in plots[0].legends[0].texts] == ["Top M"]
    assert main(["--report-only", "--losses", "bpr"]) == 0
    assert set(read(".", "t")["loss"]) == {"bpr"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_sign_that_has_a_latex_spelling_compiles():
    body = latex_text(" ".join(LATEX))
    assert "U+" not in body
    Path("t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    assert subprocess.run(command, capture_output=True).returncode == 0
