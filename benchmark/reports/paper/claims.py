"""The paper's claims, judged from the runs."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..comparisons import best_baseline, stand_in_note
from ..statistics import LEVEL, percent_change
from ..table import Band, Entry, Table, entries, p_value, signed
from ..views import HEADLINE, Panel, View
from . import facts
from .reproduction import comparable

YES, NO, UNCLEAR, NOT_RUN = "reproduced", "not reproduced", "inconclusive", "not yet run"


@dataclass(frozen=True)
class Claim:
    text: str
    tables: tuple[int, ...]
    sampler: str
    rivals: tuple[str, ...]
    """It must beat the best of these."""


CLAIMS = (
    Claim("MDCNS beats the best baseline", (3,), "mdcns", facts.BASELINES),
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


def _in_setting(claim: Claim, view: View, panel: Panel) -> tuple[dict[str, Any], list[Entry]]:
    """The verdict as a CSV row and, if there are runs for it, as a table's row."""
    cells = comparable(view, panel)
    rivals = {name: cells[name] for name in claim.rivals if name in cells}
    line = {"claim": claim.text, **panel._asdict(), "verdict": NOT_RUN, "note": ""}
    if not (cell := cells.get(claim.sampler)) or not rivals:
        return line, []
    versus = best_baseline(rivals, HEADLINE) or claim.rivals[0]
    lead, whole = cell.estimate(HEADLINE, less=rivals[versus]), len(rivals) == len(claim.rivals)
    verdict = UNCLEAR
    if lead.p < LEVEL:
        verdict = NO if lead.mean < 0 else YES if whole else UNCLEAR
    change = percent_change(cell.mean(HEADLINE), rivals[versus].mean(HEADLINE))
    line |= {"verdict": verdict, "versus": versus, "percent": change, "p": lead.p}
    against = facts.SAMPLER_TITLES[versus]
    against += "" if whole else f" ({len(rivals)} of {len(claim.rivals)} rivals run)"
    shown = signed(change, "+.1f", "%"), p_value(lead.p)
    row = entries(view.panel_title(panel), verdict, against, *shown)
    return line | {"note": stand_in_note(view, [cell])}, row


def _notes(lines: list[dict[str, Any]]) -> list[str]:
    return sorted({line["note"] for line in lines} - {""})


def judge(view: View) -> tuple[list[Finding], Table]:
    findings, bands, tidy = [], [], []
    for claim in CLAIMS:
        panels = dict.fromkeys(Panel(*r.cell[:3]) for r in facts.rows() if r.table in claim.tables)
        judged = [_in_setting(claim, view, panel) for panel in panels]
        lines = [line for line, _ in judged]
        verdicts = Counter(line["verdict"] for line in lines)
        overall = NO if verdicts[NO] else lines[0]["verdict"] if len(verdicts) == 1 else UNCLEAR
        counts = ", ".join(f"{verdicts[v]} {v}" for v in (YES, NO, UNCLEAR, NOT_RUN) if verdicts[v])
        evidence = " ".join([f"Of {len(panels)} settings: {counts}.", *_notes(lines)])
        findings.append(Finding(claim.text, overall, evidence))
        tidy += [*lines, {"claim": claim.text, "dataset": "all", "verdict": overall, "note": ""}]
        total = [Entry(f"All {len(panels)} settings"), Entry(overall, 1), *entries("", "", "")]
        bands.append(Band(claim.text, [*(row for _, row in judged if row), total]))
    header = ["Claim", "Setting", "Verdict", "Against", "Lead", "p"]
    columns = ["claim", "dataset", "backbone", "loss", "verdict", "versus", "percent", "p", "note"]
    notes, frame = " ".join([RULE, *_notes(tidy)]), pd.DataFrame(tidy, columns=columns)
    return findings, Table("claims", "The paper's claims", notes, header, bands, frame, 4)
