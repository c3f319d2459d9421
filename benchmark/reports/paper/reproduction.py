"""The paper's figures beside ours."""

from typing import Any

import numpy as np
import pandas as pd

from ..captions import mark_notes
from ..cells import Cell, Panel
from ..metrics import HEADLINE
from ..statistics import percent_change
from ..table import MISSING, Band, Entry, Table, entries, signed
from ..views import View
from . import facts
from .released import as_released

COLUMNS = [
    *("table", "dataset", "backbone", "loss", "sampler", "metric", "paper", "seeds", "ours"),
    *("difference", "percent", "low", "high", "sd", "collapsed", "release_differs_in"),
    *("released_seeds", "released", "released_percent"),
]


def follows_the_paper(view: View) -> bool:
    return set(view.conditions.changes) <= {"train.schedule=prefix"}


def comparable(view: View, panel: Panel) -> dict[str, Cell]:
    """A panel's cells, if they ran with the paper's protocol on its data."""
    its_data = panel.dataset not in facts.NOT_THE_PAPERS
    return view.cells(panel) if follows_the_paper(view) and its_data else {}


def released_cells(view: View) -> dict[tuple[str, str, str, str], Cell]:
    """The runs that follow the release, by the paper's cell."""
    wanted = as_released().items() if follows_the_paper(view) else ()
    return {key: cell for key, run in wanted if (cell := run.cell(view, *key[:2]))}


def _line(row: facts.Row, metric: str, cell: Cell | None, released: Cell | None) -> dict[str, Any]:
    printed, run = row.values[metric], as_released().get(row.cell)
    line = {"table": row.table, **Panel(*row.cell[:3])._asdict(), "sampler": row.sampler}
    line |= {"metric": metric, "paper": printed, "seeds": len(cell.records) if cell else 0}
    line["release_differs_in"] = run.difference if run else ""
    if cell:
        ours = cell.estimate(metric)
        line |= {"ours": ours.mean, "difference": ours.mean - printed}
        line |= {"percent": percent_change(ours.mean, printed), "low": ours.low, "high": ours.high}
        line |= {"sd": cell.deviation(metric), "collapsed": cell.collapsed}
    if released:
        line |= {"released_seeds": len(released.records), "released": released.mean(metric)}
        line["released_percent"] = percent_change(released.mean(metric), printed)
    return line


def _beside(cell: Cell | None, printed: float) -> list[Entry]:
    """Its seeds, its score and how far that is from the paper's."""
    if cell is None:
        return entries(0, MISSING, MISSING)
    change = signed(percent_change(cell.mean(HEADLINE), printed), "+.1f", "%")
    score = Entry(f"{cell.mean(HEADLINE):.4f}", marks=cell.marks)
    return [Entry(str(len(cell.records))), score, Entry(change)]


def beside_paper(view: View) -> Table:
    tidy, bands, gaps, shown = [], dict[Panel, Band](), {}, dict[object, list[Cell]]()
    followed = released_cells(view)
    for row in facts.rows():
        panel, printed = Panel(*row.cell[:3]), row.values[HEADLINE]
        cell = view.cells(panel).get(row.sampler) if follows_the_paper(view) else None
        released = followed.get(row.cell)
        tidy += [_line(row, metric, cell, released) for metric in row.values]
        if row.cell in shown or not (cell or released):
            continue
        shown[row.cell] = list(filter(None, [cell, released]))
        if cell and panel.dataset not in facts.NOT_THE_PAPERS:
            gaps[row.cell] = abs(percent_change(cell.mean(HEADLINE), printed))
        line = [*entries(facts.TITLES[row.sampler], f"{printed:.4f}"), *_beside(cell, printed)]
        run = as_released().get(row.cell)
        line += [Entry(run.difference), *_beside(released, printed)] if run else entries(*[""] * 4)
        bands.setdefault(panel, Band(view.panel_title(panel), [])).rows.append(line)
    published = {row.cell for row in facts.rows()}
    notes = [
        f"Test NDCG@10 for {len(shown)} of the paper's {len(published)} settings.",
        *([f"The median gap is {np.median(list(gaps.values())):.1f}%."] if gaps else []),
        "Where the paper's released scripts differ from its text, the last columns have the run "
        "that follows them. The CSV has every published cell, with 95% intervals. Only Beauty and "
        "LastFM have the paper's own test users, and KuaiRand is not the paper's data. The paper's "
        "MDCNS rows each equal one run of a sweep in its released logs, on average 5.7% above that "
        "sweep's median.",
        *mark_notes(cell for cells in shown.values() for cell in cells),
    ]
    header = ["Setting", "Method", "Paper", "Seeds", "Here", "Gap"]
    header += ["The release has", "Seeds", "As released", "Gap"]
    frame = pd.DataFrame(tidy, columns=COLUMNS).astype({"released_seeds": "Int64"})
    return Table(
        "reproduction", "Beside the paper", " ".join(notes), header, [*bands.values()], frame
    )


def agreement(view: View) -> Table:
    from scipy import stats  # slow to import

    tidy, bands = [], []
    for dataset in facts.DATASETS:
        cells = comparable(view, Panel(dataset, "sasrec", "bce"))
        rows = [
            r for r in facts.rows() if (r.table, r.dataset) == (3, dataset) and r.sampler in cells
        ]
        theirs = {row.sampler: row.values[HEADLINE] for row in rows}
        ours = {name: cells[name].mean(HEADLINE) for name in theirs}
        if len(rows) >= 3 and len(set(ours.values())) > 1:
            scores = list(theirs.values()), list(ours.values())
            tau, rho = stats.kendalltau(*scores).statistic, stats.spearmanr(*scores).statistic
            best = [max(side, key=side.__getitem__) for side in (theirs, ours)]
            tidy.append((dataset, *best, len(rows), tau, rho))
            names = [facts.SAMPLER_TITLES[name] for name in best]
            shown = entries(*names, len(rows), signed(tau, ".2f"), signed(rho, ".2f"))
            bands.append(Band(facts.DATASET_TITLES[dataset], [shown]))
    header = ["Data set", "Paper's best", "Best here", "Samplers", "Kendall", "Spearman"]
    columns = ["dataset", "paper_best", "our_best", "samplers", "kendall_tau", "spearman_rho"]
    notes = "Rank correlation of the samplers' NDCG@10 with the paper's Table 3."
    frame = pd.DataFrame(tidy, columns=columns)
    return Table("agreement", "Agreement on the order", notes, header, bands, frame, 3)
