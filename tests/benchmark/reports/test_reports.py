import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fake_record
from scipy import stats

from nsbench.benchmark.reports import figures
from nsbench.benchmark.reports.metrics import metric
from nsbench.benchmark.reports.paper import facts
from nsbench.benchmark.reports.paper.claims import judge
from nsbench.benchmark.reports.views import views
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.storage.store import Store
from nsbench.core.terminal import Terminal
from nsbench.datasets import InputError

OUT = Path("out")


def hits(share, targets=200):
    """Ranks with this Recall and NDCG at every cut-off."""
    return np.where(np.arange(targets) < round(share * targets), 1, 99)


@pytest.fixture
def report(monkeypatch):
    def build(records, asked=(), drawn=False):
        store = Store(Path("results"))
        for record in records:
            store.put(record)
        with monkeypatch.context() as patch:
            if not drawn:
                patch.setattr(figures, "pictures", lambda *_: [])
            write_reports(store, OUT, Terminal(quiet=True), [r.settings for r in asked])
        return table("table3").query("metric == 'ndcg@10'").set_index("sampler")

    return build


def table(name):
    return pd.read_csv(OUT / f"{name}.csv")


def test_the_papers_own_figures_give_its_gain(report):
    rows = [row for row in facts.rows() if (row.table, row.dataset) == (3, "beauty")]
    report([fake_record(hits(row.values["recall@10"], 10_000), row.sampler) for row in rows])
    lines = (OUT / "table3.md").read_text().splitlines()
    column = {line.split("|")[2].strip(): line.split("|")[5].strip() for line in lines[4:]}
    assert column["MDCNS gain"] == r"+33.96%\*"
    assert (column["MDCNS"], column["GNNO"]) == ("**0.1144**", "<ins>0.0854</ins>")
    assert table("reproduction").query("metric == 'recall@10'")["difference"].abs().max() < 1e-9


def test_tests_agree_with_scipy_and_a_worse_method_gets_no_star(report):
    rng = np.random.default_rng(0)
    ranks = {name: rng.integers(1, top, (2, 300)) for name, top in
             {"rns": 90, "dns+": 40, "mdcns": 99, "mine": 15}.items()}  # fmt: skip
    found = report([fake_record(r[s], name, seed=s) for name, r in ranks.items() for s in (0, 1)])
    tests = table("significance").query("table == 'table3' and metric == 'ndcg@10'")
    assert tests[["sampler", "versus"]].values.tolist() == [
        ["mdcns", "dns+"], ["mine", "dns+"], ["mine", "mdcns"],
    ]  # fmt: skip
    for row in tests.itertuples():
        a, b = (metric("ndcg@10", ranks[name]).mean(0) for name in (row.sampler, row.versus))
        assert row.p == pytest.approx(stats.ttest_rel(a, b).pvalue, rel=1e-5)
        assert row.p < row.p_holm < 0.05
    assert (found["significant"]["mdcns"], found["significant"]["mine"]) == (False, True)
    assert found["sd"]["rns"] == pytest.approx(
        metric("ndcg@10", ranks["rns"]).mean(1).std(ddof=1), rel=1e-5
    )
    assert (found["seeds"]["gnno"], np.isnan(found["mean"]["gnno"])) == (0, True)
    assert "paired two-sided t-test" in (OUT / "table3.tex").read_text()


def test_unlike_runs_never_share_a_cell(report):
    found = report([
        fake_record(hits(0.1)),
        prefix := fake_record(hits(0.2), schedule="prefix", finished="2028"),
        fake_record(hits(0.3), seed=1, data={"split": "temporal"}),
        fake_record(hits(0.4), seed=1, options={"negatives": 2}),
        fake_record(hits(0.5), seed=1, fingerprint="older", finished="2020"),
    ])  # fmt: skip
    assert found["mean"].dropna().tolist() == [0.1, 0.4, 0.5]
    assert found["dataset"].nunique() == 2
    assert len(table("runs")) == 5
    assert len(list(OUT.glob("other/*/table3.csv"))) == 2
    assert report([], asked=[prefix])["mean"].dropna().tolist() == [0.2]
    assert not list(OUT.glob("other/*prefix*"))


def test_other_settings_stand_beside_the_nearest_that_has_the_same_cell(report):
    every, shuffled = {"targets": "all"}, {"targets": "all", "ties": "shuffle"}
    report([
        fake_record(hits(0.2)),
        fake_record(hits(0.25), schedule="prefix"),
        fake_record(hits(0.1), dataset="raw", data=shuffled, fingerprint="s", finished="2028"),
        fake_record(hits(0.4), dataset="raw", data=every),
        fake_record(hits(0.8), dataset="raw", data={"core": 2}, fingerprint="c"),
    ])  # fmt: skip
    found = table("settings").replace(r"protocol [\d.]+(, )?", "", regex=True)
    assert found[["main", "other", "percent"]].values.tolist() == [
        ["data.core=2", "data.targets=all", -50],
        ["", "train.schedule=prefix", 25],
        ["data.targets=all", "data.ties=shuffle, data.targets=all", -75],
    ]
    expected = stats.ttest_rel(*(metric("ndcg@10", hits(share)) for share in (0.2, 0.25))).pvalue
    assert found["p"].tolist() == pytest.approx([np.nan, expected, np.nan], rel=1e-5, nan_ok=True)


def test_changed_options_are_named_wherever_they_show(report):
    changed = fake_record(hits(0.1), "dns+", options={"m": 2})
    found = report([changed, fake_record(hits(0.2), "dns+", epochs=9)])
    assert found["mean"].dropna().to_dict() == {"dns+ (m=2)": 0.1}
    assert not (OUT / "settings.csv").exists()


def test_a_study_on_ones_own_data_shows_its_own_holes_and_gains(report):
    shares = {("a", "rns"): 0.2, ("a", "dns+"): 0.1, ("a", "mine"): 0.3, ("b", "rns"): 0.2}
    report([fake_record(hits(share), name, data) for (data, name), share in shares.items()])
    caption, _, _, _, *lines = (OUT / "table3.md").read_text().splitlines()
    assert [tuple(cell.strip() for cell in line.split("|")[2:5:2]) for line in lines] == [
        ("RNS", "<ins>0.2000</ins>"), ("DNS+", "0.1000"), ("mine", r"**0.3000**\*"),
        ("mine gain", r"+50.00%\*"), ("RNS", "0.2000"), ("DNS+", "–"),
    ]  # fmt: skip
    assert "Not run: DNS, MixGCF," in caption
    assert table("table2")["dataset"].tolist() == ["a", "b"]
    assert (
        "{table3}\\clearpage\n" + "\\stepcounter{table}\n" * 4 in (OUT / "tables.tex").read_text()
    )


def test_a_users_own_file_is_never_replaced(report):
    OUT.mkdir()
    (OUT / "tables.tex").write_text("mine")
    with pytest.raises(InputError, match=r"would replace out/tables\.tex"):
        report([fake_record(hits(0.1))])
    assert (OUT / "tables.tex").read_text() == "mine"


def test_an_edited_report_stays_and_a_killed_one_leaves_nothing(report):
    report([fake_record(hits(0.1))])
    (OUT / "table3.tex").write_text("mine")
    (OUT / "table3.csv.0123abcd.partial").touch()
    for share in 0.2, 0.3:
        report([fake_record(hits(share))])
        assert (OUT / "table3.tex").read_text() == "mine"
        assert f"{share:.4f}" in (OUT / "table3.new.tex").read_text()
    assert not list(OUT.glob("*.partial"))
    (OUT / "table3.tex").unlink()
    report([])
    assert [path.name for path in OUT.glob("table3*.tex")] == ["table3.tex"]


def test_a_report_of_the_first_release_is_replaced_unless_it_was_edited_since(report):
    OUT.mkdir()
    for age, name in enumerate(["table3.tex", ".generated", "table3.md"]):
        (OUT / name).write_text("table3.md\ntable3.tex\n")
        os.utime(OUT / name, (1e9 - age, 1e9 - age))
    report([fake_record(hits(0.1))])
    assert "0.1000" in (OUT / "table3.md").read_text()
    assert "0.1000" not in (OUT / "table3.tex").read_text()


def test_stale_runs_leave_the_tables_but_not_the_list(report):
    old = fake_record(hits(0.1), "mine", version="a")
    new = fake_record(hits(0.2), "mine", version="b", seed=1, finished="2028")
    assert report([old, new])["mean"]["mine"] == 0.2
    assert table("runs")["stale"].tolist() == [True, False]
    assert report([], asked=[old])["mean"]["mine"] == 0.1


def test_no_finished_run_goes_unshown(report):
    records = [
        fake_record(
            hits((n + 1) / 200), sampler, "mine", backbone, "own" if sampler == "gbce" else loss
        )
        for n, sampler in enumerate([*facts.SAMPLER_TITLES, "own"])
        for backbone in ("sasrec", "gru4rec", "custom")
        for loss in ("bce", "bpr")
    ]
    report(records)
    names = [
        path.stem
        for path in OUT.glob("*.csv")
        if path.stem[:6] in ("table3", "table6", "table7", "matrix")
    ]
    shown = pd.concat(map(table, names)).dropna(subset="mean")
    assert len(shown.groupby(["backbone", "loss", "sampler"])) == len(records)


@pytest.mark.parametrize(
    ("shares", "verdict"),
    [
        ((0.3, 0.3, 0.3), "reproduced"),
        ((0.3, 0.3, 0.1), "not reproduced"),
        ((0.3, 0.3, 0.205), "inconclusive"),
        ((0.3, 0.3), "inconclusive"),
        ((), "not yet run"),
    ],
)
def test_verdicts(shares, verdict):
    names = "beauty", "toys", "sports"
    records = [fake_record(hits(0.2), "mdcns-no-cd", name) for name in names]
    records += [fake_record(hits(s), "mdcns", name) for s, name in zip(shares, names, strict=False)]
    (view,) = views(records, [], (), None)
    assert {f.claim: f.verdict for f in judge(view)[0]}["Consensus distillation helps"] == verdict


def test_a_verdict_needs_every_rival_and_the_papers_protocol_and_names_stand_ins():
    def judged(**settings):
        records = [fake_record(hits(s), n, **settings) for n, s in (("rns", 0.1), ("mdcns", 0.4))]
        findings, claims = judge(views(records, [], (), None)[0])
        return findings, set(claims.tidy["verdict"])

    assert judged()[1] == {"inconclusive", "not yet run"}
    assert judged(epochs=2)[1] == {"not yet run"}
    assert "causal stand-in" in judged(backbone="linrec")[0][1].evidence
    assert "stand-in" not in judged(backbone="linrec", schedule="prefix")[0][1].evidence


ODD_SAMPLERS = "a_b&c%", "[x]$y^{", "=SUM(1)", "\\input{z}#~ é 中", "long" * 40
ODD_DATA = "<b>=1+1"


@pytest.fixture
def odd_report(report):
    names = [*facts.NINE, *ODD_SAMPLERS]
    rng, datasets = np.random.default_rng(0), (ODD_DATA, *facts.DATASETS[:3])
    records = [
        fake_record(rng.integers(1, 50, 99), name, dataset, seed=seed)
        for name in names
        for dataset in datasets
        for seed in (0, 1)
    ]
    return lambda drawn: report(records, drawn=drawn)


def test_names_stay_text_and_reports_need_no_torch_and_repeat_exactly(odd_report):
    odd_report(drawn=True)
    page = (OUT / "index.html").read_text()
    assert "&lt;b&gt;=1+1" in page
    assert ODD_DATA not in page
    assert "://" not in page
    for path in OUT.glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(path.open()) for cell in row)
    assert {"'=SUM(1)", "a_b&c%"} < set(table("runs")["sampler"])
    assert (OUT / "critical-difference.pdf").read_bytes().startswith(b"%PDF")

    script = "import sys; from nsbench.benchmark.cli import main; "
    script += "main('--report-only --results results --reports again'.split()); "
    subprocess.run([sys.executable, "-c", script + "assert 'torch' not in sys.modules"], check=True)
    for path in (*OUT.glob("*.csv"), *OUT.glob("*.tex")):
        assert path.read_bytes() == Path("again", path.name).read_bytes()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits(odd_report):
    odd_report(drawn=False)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    log = subprocess.run(command, cwd=OUT, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout
    assert "Overfull" not in log.stdout
    assert "too large" not in log.stdout
    assert r"a\_b\&c\%" in (OUT / "table3.tex").read_text()
