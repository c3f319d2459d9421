"""The committed tables are what the committed records give."""

from pathlib import Path

from helpers import ROOT

from nsbench.benchmark.api import session
from nsbench.benchmark.reports import figures
from nsbench.benchmark.reports.writing import write_reports
from nsbench.benchmark.running.verification import stored_cells
from nsbench.benchmark.storage.store import Store
from nsbench.core.terminal import new_console

RESULTS, REPORTS = ROOT / "results/published", ROOT / "reports/published"


def tables(folder):
    paths = [path for path in folder.rglob("*") if path.suffix in (".csv", ".tex", ".md")]
    return {path.relative_to(folder): path.read_text(encoding="utf-8") for path in paths}


def test_the_published_tables_follow_from_the_published_records(monkeypatch):
    monkeypatch.setattr(figures, "pictures", lambda *_: [])
    store = Store(RESULTS, read_only=True)
    assert len(store.records()) == len(list(RESULTS.glob("runs/*"))) > 0
    write_reports(store, Path("out"), new_console(quiet=True))
    assert tables(Path("out")) == tables(REPORTS)


def test_the_published_records_are_not_stale(real_data):
    records = Store(RESULTS, read_only=True).records()
    planner = session(data_dir=real_data, quiet=True).planner
    cells = stored_cells(records, planner)
    raw = {
        "datasets": [str(real_data / "raw/user_taggedartists.dat.gz")],
        "samplers": ["rns", "dns+", "mdcns"],
    }
    for ties in "keep", "shuffle":
        data = {"targets": "all", "valid_share": 0.1, "ties": ties}
        cells += planner.cells(None, raw, {"data": data})
    jobs = planner.jobs(cells)
    assert {job.settings.key for job in jobs} == {record.key for record in records}
