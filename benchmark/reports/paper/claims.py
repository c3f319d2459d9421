"""The paper's claims, judged from the runs."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..captions import listed
from ..cells import Panel
from ..comparison import best_of
from ..metrics import HEADLINE
from ..statistics import LEVEL, percent_change
from ..table import Band, Entry, Table, entries, p_value, signed
from ..views import View
from . import facts
from .reproduction import comparable
from .tables import stand_in_note

YES, NO, UNCLEAR, NOT_RUN = "reproduced", "not reproduced", "inconclusive", "not yet run"
ONE_SEED = "only one seed"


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
    "Judged on test NDCG@10 in each of the paper's settings: reproduced by a lead with "
    f"p < {LEVEL} over the best rival, once every rival has run; not reproduced by such a deficit; "
    "otherwise inconclusive. A test needs two seeds. A claim is reproduced when all its settings "
    "are, and not reproduced when any is. KuaiRand gives no verdict, since the paper's recipe for "
    "it is not known."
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
    versus = best_of(rivals, claim.rivals, HEADLINE) or claim.rivals[0]
    lead, whole = cell.estimate(HEADLINE, less=rivals[versus]), len(rivals) == len(claim.rivals)
    verdict = ONE_SEED if math.isnan(lead.p) else UNCLEAR
    if lead.p < LEVEL:
        verdict = NO if lead.mean < 0 else YES if whole else UNCLEAR
    change = percent_change(cell.mean(HEADLINE), rivals[versus].mean(HEADLINE))
    line |= {"verdict": verdict, "versus": versus, "percent": change, "p": lead.p}
    against = f"{facts.TITLES[versus]} {rivals[versus].marks}".strip()
    against += "" if whole else f" ({len(rivals)} of {len(claim.rivals)} rivals run)"
    shown = signed(change, "+.1f", "%"), p_value(lead.p)
    row = entries(view.panel_title(panel), verdict, against, *shown)
    return line | {"note": stand_in_note([cell])}, row


def _notes(lines: list[dict[str, Any]]) -> list[str]:
    return sorted({line["note"] for line in lines} - {""})


def judge(view: View) -> tuple[list[Finding], Table]:
    findings, bands, tidy = [], [], []
    for claim in CLAIMS:
        every = dict.fromkeys(Panel(*r.cell[:3]) for r in facts.rows() if r.table in claim.tables)
        panels = [panel for panel in every if panel.dataset not in facts.NOT_THE_PAPERS]
        judged = [_in_setting(claim, view, panel) for panel in panels]
        lines = [line for line, _ in judged]
        verdicts = Counter(line["verdict"] for line in lines)
        overall = NO if verdicts[NO] else lines[0]["verdict"] if len(verdicts) == 1 else UNCLEAR
        kinds = YES, NO, UNCLEAR, ONE_SEED, NOT_RUN
        parts = [f"{kind} in {verdicts[kind]}" for kind in kinds if verdicts[kind]]
        parts[0] += f" of {len(panels)}"
        if others := [facts.TITLES[panel.dataset] for panel in every if panel not in panels]:
            parts.append(f"{listed(others)} not run")
        counts = "; ".join(parts)
        evidence = " ".join([f"{counts[0].upper()}{counts[1:]}.", *_notes(lines)])
        findings.append(Finding(claim.text, overall, evidence))
        tidy += [
            *lines,
            {"claim": claim.text, "dataset": "all", "verdict": overall, "note": counts},
        ]
        total = [Entry("All"), Entry(overall, 1), *entries(counts, "", "")]
        bands.append(Band(claim.text, [*(row for _, row in judged if row), total]))
    header = ["Claim", "Setting", "Verdict", "Against", "Lead", "p"]
    columns = ["claim", "dataset", "backbone", "loss", "verdict", "versus", "percent", "p", "note"]
    notes, frame = (
        " ".join([RULE, *_notes([line for line in tidy if line["dataset"] != "all"])]),
        pd.DataFrame(tidy, columns=columns),
    )
    return findings, Table("claims", "The paper's claims", notes, header, bands, frame, 4)
