"""A researcher's own study, from its files to its tables."""

import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, make_job, small_log

from nsbench.benchmark import run
from nsbench.benchmark.api import session
from nsbench.benchmark.cli import main
from nsbench.benchmark.reports import figures
from nsbench.benchmark.storage.store import Store
from nsbench.benchmark.training.trainer import train
from nsbench.core.errors import ComponentError, InputError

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


def test_the_results_folder_alone_rebuilds_it_and_an_edited_file_needs_no_training(
    finished, monkeypatch
):
    monkeypatch.setattr(figures, "pictures", lambda *_: [])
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


def test_a_table_of_samplers_by_backbones_runs_what_it_lists(monkeypatch):
    monkeypatch.setattr(figures, "pictures", lambda *_: [])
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


def test_reused_runs_are_not_trained_and_are_named_and_their_times_stand_apart(capsys):
    request = {"datasets": small_log("log.csv"), "epochs": 1}
    run(**request, samplers=["rns", "dns+"], results="theirs", quiet=True)
    before = {path: path.read_bytes() for path in Path("theirs").rglob("*.xz")}
    found = run(**request, samplers=["rns", "dns+", "mdcns"], reuse="theirs", reports="out")
    assert "3 runs: 2 done, 1 left" in capsys.readouterr().out
    assert found["reused"].tolist() == ["theirs", "", "theirs"]
    assert "Reused from theirs: RNS, DNS+." in Path("out/table3.tex").read_text()
    assert "timed on another machine: MDCNS" in Path("out/index.html").read_text()
    assert not Path("out/cost.csv").exists()
    assert {path: path.read_bytes() for path in Path("theirs").rglob("*.xz")} == before
    assert len(Store(Path("results/local")).records()) == 3


def test_rows_tuned_in_training_options_share_a_table():
    search = {"train.learning_rate": [1e-6, 0.02], "loss": ["bce", "bpr"]}
    request = {"samplers": ["rns", "dns+", "softmax"], "seeds": [0, 1], "epochs": 2, "quiet": True}
    found = run(**request, tune=2, search=search, reports="out")
    assert found["options"].str.contains("learning_rate=0.02").any()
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
