import csv
import os
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fake_record
from scipy import stats

from nsbench.benchmark.cli import main
from nsbench.benchmark.reports import figures
from nsbench.benchmark.reports.metrics import metric
from nsbench.benchmark.reports.paper import facts
from nsbench.benchmark.reports.paper.claims import judge
from nsbench.benchmark.reports.report import Report, Request
from nsbench.benchmark.reports.statistics import estimate
from nsbench.benchmark.reports.views import Asked, views
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.storage.records import HeldOut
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
            write_reports(store, OUT, Terminal(quiet=True), [Asked(r.settings) for r in asked])
        return table("table3").query("metric == 'ndcg@10'").set_index("sampler")

    return build


def seeded(ranks, *names, **settings):
    """Two seeds that agree."""
    return [fake_record(ranks, *names, seed=seed, **settings) for seed in (0, 1)]


def markdown(name):
    """Its caption, and its rows' cells."""
    caption, _, _, _, *lines = (OUT / f"{name}.md").read_text().splitlines()
    return caption, [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def table(name):
    return pd.read_csv(OUT / f"{name}.csv")


def test_the_papers_own_figures_give_its_gain(report):
    rows = [row for row in facts.rows() if (row.table, row.dataset) == (3, "beauty")]
    report([r for row in rows for r in seeded(hits(row.values["recall@10"], 10_000), row.sampler)])
    column = {cells[0]: cells[2].removesuffix(" ±.0000") for cells in markdown("table3")[1]}
    assert column["MDCNS gain"] == r"+33.96%\*"
    assert (column["MDCNS"], column["GNNO"]) == ("**0.1144**", "<ins>0.0854</ins>")
    assert table("reproduction").query("metric == 'recall@10'")["difference"].abs().max() < 1e-9


def test_each_row_has_its_tests_and_a_worse_method_gets_no_star(report):
    rng = np.random.default_rng(0)
    ranks = {name: rng.integers(1, top, (5, 300)) for name, top in
             {"rns": 90, "dns+": 40, "mdcns": 99, "mine": 15}.items()}  # fmt: skip
    found = report([fake_record(r[s], name, seed=s) for name, r in ranks.items() for s in range(5)])
    tests = table("significance").query("table == 'table3' and metric == 'ndcg@10'")
    assert tests[["sampler", "versus"]].values.tolist() == [
        ["mdcns", "dns+"], ["mine", "dns+"], ["mine", "mdcns"],
    ]  # fmt: skip
    for row in tests.itertuples():
        a, b = (metric("ndcg@10", ranks[name]) for name in (row.sampler, row.versus))
        assert row.p == pytest.approx(estimate(a, np.arange(300), less=b).p, rel=1e-5)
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
        *seeded(hits(0.2)),
        *seeded(hits(0.25), schedule="prefix"),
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
    report([r for (data, name), share in shares.items() for r in seeded(hits(share), name, data)])
    caption, rows = markdown("table3")
    assert [
        [cell.removesuffix(" ±.0000") for cell in (row[0], row[1], row[7])] for row in rows
    ] == [
        ["", "**a**", "**b**"],
        ["RNS", "<ins>0.2000</ins>", "0.2000"],
        ["DNS+", "0.1000", "–"],
        ["mine", "**0.3000**", "–"],
        ["mine gain", r"+50.00%\*", "–"],
    ]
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
    records = [r for name in names for r in seeded(hits(0.2), "mdcns-no-cd", name)]
    records += [r for s, n in zip(shares, names, strict=False) for r in seeded(hits(s), "mdcns", n)]
    (view,) = views(records, [])
    assert {f.claim: f.verdict for f in judge(view)[0]}["Consensus distillation helps"] == verdict


def test_a_verdict_needs_every_rival_and_the_papers_protocol_and_names_stand_ins():
    def judged(**settings):
        records = seeded(hits(0.1), "rns", **settings) + seeded(hits(0.4), "mdcns", **settings)
        findings, claims = judge(views(records, [])[0])
        return findings, set(claims.tidy["verdict"])

    assert judged()[1] == {"inconclusive", "not yet run"}
    assert judged(epochs=2)[1] == {"not yet run"}
    assert "causal stand-in" in judged(backbone="linrec")[0][1].evidence
    assert "stand-in" not in judged(backbone="linrec", schedule="prefix")[0][1].evidence


def test_one_seed_gives_an_effect_but_no_star_and_no_verdict(report):
    found = report(
        [
            fake_record(hits(0.1), "mdcns-no-cd"),
            fake_record(hits(0.1)),
            fake_record(hits(0.9), "mdcns"),
        ]
    )
    assert (found["change_percent"]["mdcns"], found["significant"]["mdcns"]) == (800, False)
    assert table("significance")["p"].isna().all()
    assert not {"reproduced", "not reproduced"} & set(table("claims")["verdict"])


def test_a_verdict_covers_the_settings_that_can_be_run(report):
    shares = dict.fromkeys(facts.BASELINES, 0.1) | {"mdcns": 0.3}
    report(
        [
            r
            for data in facts.DATASETS[:5]
            for n, s in shares.items()
            for r in seeded(hits(s), n, data)
        ]
    )
    overall = table("claims").query("dataset == 'all'").iloc[0]
    assert (overall["verdict"], overall["note"]) == (
        "reproduced",
        "reproduced in 5 of 5; KuaiRand not run",
    )


def test_a_plugins_gain_is_over_the_best_other_row_and_it_is_no_ablation(report):
    shares = {"rns": 0.2, "mine": 0.3, "softmax": 0.4, "mdcns": 0.35, "dns+": 0.1}
    found = report([r for name, share in shares.items() for r in seeded(hits(share), name)])
    assert (found["change_percent"]["mine"], found["significant"]["mine"]) == (-25, False)
    assert found["change_percent"]["mdcns"] == 75
    assert "mine" not in set(table("table6")["sampler"])
    page = (OUT / "index.html").read_text()
    assert "mine has NDCG@10 0.3000, which is number 3 of 5" in page
    assert "5.7%" not in page
    assert "claims" not in page.partition("</style>")[2]
    report([], asked=seeded(hits(0.2), "rns"))
    assert "5.7%" in (OUT / "index.html").read_text()


def test_the_run_that_follows_the_release_stands_beside_the_papers_cell(report):
    found = report(
        [
            fake_record(hits(0.1), "mixgcf+"),
            fake_record(hits(0.2), "mixgcf+", loss="bpr"),
            fake_record(hits(0.3), "srns-release"),
            fake_record(hits(0.4), "dns+", "lastfm", options={"m": 20}),
            fake_record(hits(0.5), "dns+", "lastfm", options={"m": 30}),
        ]
    )
    beside = table("reproduction").query("metric == 'ndcg@10' and table == 3 and released > 0")
    assert beside[["sampler", "ours", "released", "release_differs_in"]].fillna(
        0
    ).values.tolist() == [
        ["mixgcf+", 0.1, 0.2, "BPR"],
        ["srns", 0, 0.3, "its own SRNS"],
        ["dns+", 0, 0.4, "m=20"],
    ]
    assert found["mean"].dropna().to_dict() == {"mixgcf+": 0.1, "dns+ (m=30)": 0.5}


def test_a_collapsed_run_is_marked_wherever_it_shows(report):
    dead = fake_record(hits(0.1), "dns").model_copy(update={"collapsed": True})
    found = report([dead, fake_record(hits(0.2))])
    assert (found["collapsed"]["dns"], found["collapsed"]["rns"]) == (True, False)
    assert table("runs")["collapsed"].tolist() == [True, False]
    for name in "table3.md", "reproduction.md", "index.html":
        assert "‡ A run collapsed" in (OUT / name).read_text()
    assert r"0.1000\rlap{$^{\ddagger}$}" in (OUT / "table3.tex").read_text()


def test_two_versions_of_one_file_are_one_data_set_to_friedmans_test(report):
    def runs(dataset, fingerprint):
        names = enumerate(["rns", "dns", "mine"], 1)
        return [
            fake_record(hits(n / 10), name, dataset, fingerprint=fingerprint) for n, name in names
        ]

    report([*runs("log", "old"), *runs("log", "new")], drawn=True)
    assert not (OUT / "critical-difference.pdf").exists()
    report(runs("other", "new"), drawn=True)
    assert "on 2 data sets" in (OUT / "index.html").read_text()


def test_report_only_obeys_its_axes_and_metrics(report, capsys):
    ranks = [1, 4, 40, 100]
    runs = product(["rns", "dns+", "mine"], ["beauty", "toys"], [0, 1])
    report([fake_record(ranks, name, data, seed=seed) for name, data, seed in runs])
    report([fake_record(ranks, schedule="prefix")])
    command = ["--report-only", "--results", "results", "--reports", "out"]
    narrow = "--samplers rns mine --datasets toys --seeds 1 --metrics mrr recall@50"
    assert main([*command, *narrow.split()]) == 0
    assert table("table3")[["dataset", "sampler", "seeds", "metric", "mean"]].values.tolist() == [
        ["toys", name, 1, *pair]
        for pair in (["mrr", 0.32125], ["recall@50", 0.75])
        for name in ("rns", "mine")
    ]
    assert table("runs")["recall@50"].tolist() == [0.75, 0.75]
    assert main([*command, "--set", "train.schedule=prefix"]) == 0
    assert table("runs")["schedule"].tolist() == ["prefix"]
    assert main([*command, "--samplers", "gnno"]) == 2
    assert "is among those named" in capsys.readouterr().err


def test_accuracy_by_popularity_and_history_and_variety_by_hand(report):
    held_out = HeldOut(
        users=list("abcdef"),
        history_lengths=[1, 2, 3, 4, 5, 60],
        popularity=[6, 3, 3, 1, 0, 1],
        item_counts=[6, 3, 3, 1, 1, 1, 1, 1, 1, 0],
    )
    more = {"held_out": held_out, "top_counts": [0] * 8 + [2, 6]}
    report([fake_record([1, 3, 99, 1, 1, 99]).model_copy(update=more)])
    found = {
        row.metric: row.mean
        for name in ("popularity", "history", "variety")
        for row in table(name).dropna(subset="mean").itertuples()
    }
    assert found == pytest.approx(
        {
            "ndcg@10/head": 1,
            "ndcg@10/middle": 0.25,
            "ndcg@10/tail": 2 / 3,
            "ndcg@10/short": 0.75,
            "ndcg@10/medium": 0.5,
            "ndcg@10/long": 0.5,
            "coverage@10": 0.2,
            "gini@10": (8 * 2 + 8 * 6 + 4) / (10 * 8),  # each pair's difference, over items × total
        },
        rel=1e-5,
    )


def test_figures_show_the_users_rows_and_no_more_than_twelve():
    records = [fake_record(hits(0.1), name) for name in [*facts.NINE, *facts.REFERENCES, "mine"]]
    (view,) = views(records, [])
    rows = Report(view, Request(keys=frozenset([records[-2].key]))).figure_rows
    assert (len(rows), rows[-2:]) == (12, ["sce", "mine"])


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


def test_times_on_a_data_set_are_those_of_the_machine_that_ran_most_of_it(report):
    def timed(sampler, dataset, seed, processor, seconds):
        record = fake_record(hits(0.5), sampler, dataset, seed=seed)
        curves = record.curves | {"train_seconds": [seconds] * 32}
        how = {"environment": {"processor": processor}, "shared_gpu": processor == "shared"}
        return record.model_copy(update=how | {"curves": curves})

    report([timed(name, on, 0, "a", 1) for name in ("dns+", "mdcns") for on in ("beauty", "toys")])
    assert "differ in machine" not in markdown("cost")[0]
    runs = [
        ("beauty", 0, "a", 1),
        ("beauty", 1, "b", 3),
        ("beauty", 2, "b", 2),
        ("toys", 0, "a", 4),
        ("toys", 1, "shared", 1),
        ("toys", 2, "shared", 1),
    ]
    report(
        [
            timed(sampler, dataset, seed, processor, seconds * factor)
            for dataset, seed, processor, seconds in runs
            for sampler, factor in (("dns+", 1.0), ("mdcns", 5.0))
        ],
        drawn=True,
    )
    # Machine b has the most runs in all, and none on Toys.
    cost = table("cost").set_index("dataset")["mdcns_epoch_seconds"]
    assert cost.to_dict() == {"beauty": 10, "toys": 20}
    page = (OUT / "index.html").read_text()
    assert "Accuracy against training time" in page
    assert "leaves out" not in page
    assert "differ in machine" in markdown("cost")[0]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits(odd_report):
    odd_report(drawn=False)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    log = subprocess.run(command, cwd=OUT, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout
    assert "Overfull" not in log.stdout
    assert "too large" not in log.stdout
    assert r"a\_b\&c\%" in (OUT / "table3.tex").read_text()
