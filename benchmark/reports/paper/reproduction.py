"""The paper's figures beside ours."""

import pandas as pd
from scipy import stats

from ..statistics import percent_change
from ..table import Band, Table, entries, signed
from ..views import HEADLINE, Cell, Panel, View
from . import facts


def comparable(view: View, panel: Panel) -> dict[str, Cell]:
    """A panel's cells, if they ran with the paper's protocol."""
    return view.cells(panel) if set(view.changes) <= {"train.schedule=prefix"} else {}


def beside_paper(view: View) -> Table:
    tidy, bands, seen = [], dict[Panel, Band](), set()
    for row in facts.rows():
        panel = Panel(*row.cell[:3])
        cell = comparable(view, panel).get(row.sampler)
        for metric, value in row.values.items():
            line = {"table": row.table, **panel._asdict(), "sampler": row.sampler, "metric": metric}
            tidy.append(line := line | {"paper": value, "seeds": len(cell.records) if cell else 0})
            if not cell:
                continue
            ours = cell.estimate(metric)
            change = percent_change(ours.mean, value)
            line |= {"ours": ours.mean, "difference": ours.mean - value, "percent": change}
            line |= {"low": ours.low, "high": ours.high, "sd": cell.deviation(metric)}
            if metric == HEADLINE and row.cell not in seen:
                seen.add(row.cell)
                bands.setdefault(panel, Band(view.panel_title(panel), [])).rows.append(
                    entries(
                        facts.SAMPLER_TITLES[row.sampler], len(cell.records), f"{value:.4f}",
                        f"{ours.mean:.4f}", signed(change, "+.1f", "%"),
                        f"{ours.low:.4f} to {ours.high:.4f}",
                    )
                )  # fmt: skip
    cells = len({row.cell for row in facts.rows()})
    notes = (
        f"Test NDCG@10 for the {len(seen)} of the paper's {cells} settings that have been run; the "
        "CSV has every published cell. The 95% interval is for the choice of test users. Only "
        "Beauty and LastFM have the paper's own test users. The paper's MDCNS rows each equal one "
        "run of a sweep in its released logs, on average 5.7% above that sweep's median."
    )
    header = ["Setting", "Method", "Seeds", "Paper", "Here", "Difference", "Interval here"]
    columns = [*tidy[0], "ours", "difference", "percent", "low", "high", "sd"]
    frame = pd.DataFrame(tidy, columns=list(dict.fromkeys(columns)))
    return Table("reproduction", "Beside the paper", notes, header, list(bands.values()), frame)


def agreement(view: View) -> Table:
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
