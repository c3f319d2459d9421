"""The committed tables, and the manual's, are what the committed records give."""

import re
from pathlib import Path

import pandas as pd
from helpers import ROOT, no_figures

from nsbench.benchmark.api import session
from nsbench.benchmark.plugins.registry import Registry
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.running.verification import stored_plans
from nsbench.benchmark.storage.protocols import CURRENT
from nsbench.benchmark.storage.store import Store
from nsbench.core.terminal import Terminal

RESULTS, REPORTS = ROOT / "results/published", ROOT / "reports/published"


def tables(folder):
    paths = [path for path in folder.iterdir() if path.suffix in (".csv", ".tex", ".md")]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


@no_figures
def test_the_published_tables_follow_from_the_published_records():
    store = Store(RESULTS, read_only=True)
    assert len(store.records()) == len(list(RESULTS.glob("runs/*"))) > 0
    write_reports(store, Path("out"), Terminal(quiet=True))
    assert tables(Path("out")) == tables(REPORTS)


def manual_table(page, heading):
    """The header and rows of the table under this heading, without their markup."""
    section = (ROOT / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return header, rows


def headline(name):
    return pd.read_csv(REPORTS / f"{name}.csv").query("metric == 'ndcg@10' and seeds > 0")


def setting(row):
    """As the manual names it, in which SASRec and BCE go without saying."""
    return ", ".join(n for n in (row.dataset, row.backbone, row.loss) if n not in ("sasrec", "bce"))


def test_the_readme_has_the_figures_of_table_3():
    (_, *datasets), rows = manual_table("README.md", "Results")
    table = headline("table3").set_index(["sampler", "dataset"])
    assert len(rows) >= 9
    for sampler, *cells in rows:
        for dataset, cell in zip(datasets, cells, strict=True):
            run = table.loc[sampler, dataset.lower()]
            assert cell.strip("*").startswith(f"{run['mean']:.4f}"[1:])
            assert (run.seeds, run.reached_cap, run.collapsed) == (3, "†" in cell, "‡" in cell)


def test_the_manual_lists_every_large_gap_to_the_paper():
    _, rows = manual_table("docs/results.md", "Gaps to the paper")
    listed = {(where.lower(), sampler, gap.replace("−", "-")) for where, sampler, gap, _ in rows}
    large = headline("reproduction").query("abs(percent) > 15").itertuples()
    assert listed == {(setting(row), row.sampler, f"{row.percent:+.0f}%") for row in large}


def test_the_manual_has_the_figures_of_the_other_backbones_and_losses():
    (_, *samplers, _), rows = manual_table("docs/results.md", "Other backbones and losses")
    shown = {
        (where.lower(), sampler): cell.replace(" †", "")
        for where, *cells, _ in rows
        for sampler, cell in zip(samplers, cells, strict=True)
        if cell != "–"
    }
    runs = headline("reproduction").query("backbone != 'sasrec' or loss != 'bce'")
    by_setting = runs.groupby(["dataset", "backbone", "loss"])
    runs = by_setting.filter(lambda rows: rows.sampler.tolist() != ["rns"])  # RNS has no rival yet.
    assert shown == {
        (setting(row), row.sampler): f"{row.ours:.4f} ({row.paper:.4f})".replace("0.", ".")
        for row in runs.itertuples()
    }


def current_records():
    records = Store(RESULTS, read_only=True).records()
    return [record for record in records if record.settings.protocol == CURRENT]


def test_the_runs_of_todays_protocol_are_not_stale_and_come_with_the_package():
    versions, installed = (
        Registry().versions,
        Store(Path("none"), read_only=True, reuse=["published"]),
    )
    records = current_records()
    assert records
    for record in records:
        assert all(method.version == versions[method.name] for method in record.settings.methods)
        assert installed.get(record.settings).ranks == record.ranks


def test_their_keys_are_those_that_the_real_data_gives(real_data):
    planner, records = session(data_dir=real_data, quiet=True).planner, current_records()
    jobs = planner.jobs(stored_plans(records, planner))
    assert {job.settings.key for job in jobs} == {record.key for record in records}
