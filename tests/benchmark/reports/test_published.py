"""The committed tables are what the committed records give."""

from pathlib import Path

from helpers import ROOT

from nsbench.benchmark.reports import figures
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.storage.store import Store
from nsbench.core.terminal import Terminal

RESULTS, REPORTS = ROOT / "results/published", ROOT / "reports/published"


def tables(folder):
    paths = [path for path in folder.iterdir() if path.suffix in (".csv", ".tex", ".md")]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def test_the_published_tables_follow_from_the_published_records(monkeypatch):
    monkeypatch.setattr(figures, "pictures", lambda *_: [])
    store = Store(RESULTS, read_only=True)
    assert len(store.records()) == len(list(RESULTS.glob("runs/*"))) > 0
    write_reports(store, Path("out"), Terminal(quiet=True))
    assert tables(Path("out")) == tables(REPORTS)
