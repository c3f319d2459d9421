"""The paper's figures beside ours, and its claims judged from the runs."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd
from scipy import stats

from .. import paper
from ..statistics import LEVEL
from .comparisons import best_baseline, percent_change, stand_in_note
from .table import MISSING, Block, Entry, Table, entries
from .views import HEADLINE, Cell, Panel, View

YES, NO, UNCLEAR, NOT_RUN = "reproduced", "not reproduced", "inconclusive", "not yet run"


def follows_paper(view: View) -> bool:
    return set(view.changes) <= {"train.schedule=prefix"}


def comparable(view: View, panel: Panel) -> dict[str, Cell]:
    """The cells that ran as the paper's did: its protocol, and options untouched or tuned."""
    if not follows_paper(view):
        return {}
    return {
        name: cell
        for name, cell in view.cells(panel).items()
        if view.title("sampler", name) == paper.SAMPLER_TITLES.get(name)
        and not cell.first.settings.backbone.changed
    }


def _signed(value: float, form: str) -> str:
    return format(value, form).replace("-", "−")


def beside_paper(view: View) -> Table:
    tidy, blocks, seen = [], dict[Panel, Block](), set()
    for row in paper.rows():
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
                blocks.setdefault(panel, Block(view.panel_title(panel), [])).rows.append(
                    entries(
                        paper.SAMPLER_TITLES[row.sampler], len(cell.records), f"{value:.4f}",
                        f"{ours.mean:.4f}", _signed(change, "+.1f") + "%",
                        f"{ours.low:.4f} to {ours.high:.4f}",
                    )
                )  # fmt: skip
    cells = len({row.cell for row in paper.rows()})
    notes = (
        f"Test NDCG@10 for the {len(seen)} of the paper's {cells} settings that have been run; the "
        "CSV has every published cell. The 95% interval is for the choice of test users. Only "
        "Beauty and LastFM have the paper's own test users. The paper's MDCNS rows each equal one "
        "run of a sweep in its released logs, on average 5.7% above that sweep's median."
    )
    header = ["Setting", "Method", "Seeds", "Paper", "Here", "Difference", "Interval here"]
    columns = [*tidy[0], "ours", "difference", "percent", "low", "high", "sd"]
    frame = pd.DataFrame(tidy, columns=list(dict.fromkeys(columns)))
    return Table("reproduction", "Beside the paper", notes, header, list(blocks.values()), frame)


def agreement(view: View) -> Table:
    tidy, blocks = [], []
    for dataset in paper.DATASETS:
        cells = comparable(view, Panel(dataset, "sasrec", "bce"))
        rows = [
            r for r in paper.rows() if (r.table, r.dataset) == (3, dataset) and r.sampler in cells
        ]
        theirs = {row.sampler: row.values[HEADLINE] for row in rows}
        ours = {name: cells[name].mean(HEADLINE) for name in theirs}
        if len(rows) >= 3 and len(set(ours.values())) > 1:
            scores = list(theirs.values()), list(ours.values())
            tau, rho = stats.kendalltau(*scores).statistic, stats.spearmanr(*scores).statistic
            best = [max(side, key=side.__getitem__) for side in (theirs, ours)]
            tidy.append((dataset, *best, len(rows), tau, rho))
            names = [paper.SAMPLER_TITLES[name] for name in best]
            shown = entries(*names, len(rows), _signed(tau, ".2f"), _signed(rho, ".2f"))
            blocks.append(Block(paper.DATASET_TITLES[dataset], [shown]))
    header = ["Data set", "Paper's best", "Best here", "Samplers", "Kendall", "Spearman"]
    columns = ["dataset", "paper_best", "our_best", "samplers", "kendall_tau", "spearman_rho"]
    notes = "Rank correlation of the samplers' NDCG@10 with the paper's Table 3."
    frame = pd.DataFrame(tidy, columns=columns)
    return Table("agreement", "Agreement on the order", notes, header, blocks, frame, 3)


@dataclass(frozen=True)
class Claim:
    text: str
    tables: tuple[int, ...]
    sampler: str
    rivals: tuple[str, ...]
    """It must beat the best of these."""


CLAIMS = (
    Claim("MDCNS beats the best baseline", (3,), "mdcns", paper.BASELINES),
    Claim("It does so for each backbone and loss", (4, 5), "mdcns", ("rns", "dns+")),
    Claim("Consensus distillation helps", (6,), "mdcns", ("mdcns-no-cd",)),
    Claim("Divergence re-ranking helps", (6,), "mdcns-no-cd", ("mdcns-no-cd-dr",)),
    Claim("Multi-source scoring helps", (6,), "mdcns-no-cd-dr", ("dns+",)),
    Claim("A weak peer suffices to beat the baselines", (7,), "mdcns-weak-peer", ("rns", "dns+")),
)
RULE = (
    f"Judged on test NDCG@10 in each of the paper's settings: reproduced by a lead with "
    f"p < {LEVEL} over the best rival, once every rival has run; not reproduced by such a deficit; "
    "otherwise inconclusive. A claim is reproduced when all its settings are, and not reproduced "
    "when any is."
)


@dataclass(frozen=True)
class Finding:
    claim: str
    verdict: str
    evidence: str


def judge(view: View) -> tuple[list[Finding], Table]:
    findings, blocks, tidy = [], [], []
    for claim in CLAIMS:
        panels = dict.fromkeys(Panel(*r.cell[:3]) for r in paper.rows() if r.table in claim.tables)
        verdicts, rows, used = Counter[str](), [], []
        for panel in panels:
            cells = comparable(view, panel)
            rivals = {name: cells[name] for name in claim.rivals if name in cells}
            line = {"claim": claim.text, **panel._asdict(), "verdict": NOT_RUN}
            if (cell := cells.get(claim.sampler)) and rivals:
                versus = best_baseline(rivals, HEADLINE) or claim.rivals[0]
                lead = cell.estimate(HEADLINE, less=rivals[versus])
                verdict, whole = UNCLEAR, len(rivals) == len(claim.rivals)
                if lead.p < LEVEL:
                    verdict = NO if lead.mean < 0 else YES if whole else UNCLEAR
                change = percent_change(cell.mean(HEADLINE), rivals[versus].mean(HEADLINE))
                line |= {"verdict": verdict, "versus": versus, "percent": change, "p": lead.p}
                against = paper.SAMPLER_TITLES[versus]
                against += "" if whole else f" ({len(rivals)} of {len(claim.rivals)} rivals run)"
                shown = (
                    _signed(change, "+.1f") + "%",
                    f"{lead.p:.3f}" if lead.p >= 0.001 else "<0.001",
                )
                rows.append(entries(view.panel_title(panel), verdict, against, *shown))
                used.append(cell)
                line["note"] = stand_in_note(view, [cell])
            verdicts[line["verdict"]] += 1
            tidy.append(line)
        overall = NO if verdicts[NO] else next(iter(verdicts)) if len(verdicts) == 1 else UNCLEAR
        counts = ", ".join(f"{verdicts[v]} {v}" for v in (YES, NO, UNCLEAR, NOT_RUN) if verdicts[v])
        note = stand_in_note(view, used)
        findings.append(
            Finding(claim.text, overall, f"Of {len(panels)} settings: {counts}. {note}".strip())
        )
        tidy.append(
            {
                "claim": claim.text,
                "dataset": "all",
                "verdict": overall,
                "note": findings[-1].evidence,
            }
        )
        footer = [Entry(f"All {len(panels)} settings"), Entry(overall, 1), *entries("", "", "")]
        blocks.append(Block(claim.text, rows or [entries(MISSING, "", "", "", "")], footer))
    header = ["Claim", "Setting", "Verdict", "Against", "Lead", "p"]
    columns = ["claim", "dataset", "backbone", "loss", "verdict", "versus", "percent", "p", "note"]
    notes = " ".join(
        [RULE, stand_in_note(view, [c for p in view.panels for c in comparable(view, p).values()])]
    )
    frame = pd.DataFrame(tidy, columns=columns)
    return findings, Table("claims", "The paper's claims", notes.strip(), header, blocks, frame, 4)
