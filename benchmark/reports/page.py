"""One self-contained page for a report."""

import math
from base64 import b64encode
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from .captions import setting
from .comparison import best_of
from .layout import Layout
from .metrics import metric_title
from .paper.claims import RULE
from .report import Report
from .statistics import LEVEL, percent_change

if TYPE_CHECKING:
    from .figures.canvas import Picture

LEADING_FIGURES = ("sensitivity", "logs")


def headlines(layout: Layout, own_rows: list[str], metric: str) -> list[str]:
    """For each data set, the user's row or else the best, against the best other."""
    lines, done = [], set()
    for panel, cells in layout.cells.items():
        if not (best := best_of(cells, tuple(cells), metric)) or panel.dataset in done:
            continue
        done.add(panel.dataset)
        focus = [contest.row for contest in layout.contests if contest.row in own_rows]
        row = best_of(cells, tuple(focus), metric) or best
        score, name = cells[row].mean(metric), f"{layout.rows[row]} {cells[row].marks}".strip()
        line = f"{layout.title_of(panel)}: {name} has {metric_title(metric)} {score:.4f}"
        if rival := best_of(cells, tuple(other for other in cells if other != row), metric):
            place = 1 + sum(cell.mean(metric) > score for cell in cells.values())
            change = percent_change(score, theirs := cells[rival].mean(metric))
            p = cells[row].estimate(metric, less=cells[rival]).p
            line += f", which is number {place} of {len(cells)}. That is {abs(change):.1f}% "
            line += (
                f"{'above' if score >= theirs else 'below'} {layout.rows[rival]} ({theirs:.4f}); "
            )
            line += _verdict(p)
        lines.append(f"{line}.")
    return lines


def _verdict(p: float) -> str:
    if math.isnan(p):
        return "a test needs two seeds of each"
    level = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    return f"the difference is {'' if p < LEVEL else 'not '}significant ({level})"


def page(report: Report, pictures: "list[Picture]", links: dict[str, str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    lead, layouts = report.lead, [comparison.layout for comparison in report.comparisons]
    own = bool(report.own_rows or report.points)
    leading = [picture for picture in pictures if own and picture.name in LEADING_FIGURES]
    return templates.get_template("page.html.jinja").render(
        heading=report.request.description or "Negative samplers for sequential recommendation",
        runs=len({r.key for each in layouts for cell in each.shown for r in cell.records}),
        setting=setting(lead.conditions, lead.shown[0]) if lead else report.view.conditions.label,
        synthetic="synthetic" in report.view.datasets,
        headlines=headlines(lead, report.own_rows, report.metric) if lead else [],
        paper=report.paper,
        rule=RULE,
        tables=[comparison.table for comparison in report.comparisons],
        leading=leading,
        more_tables=[*report.tables[len(layouts) :], report.paper.data],
        pictures=[picture for picture in pictures if picture not in leading],
        numbered=not report.study_tables,
        links=links,
        failures=report.request.failures,
        colours={t: report.styles[row].colour for each in layouts for row, t in each.rows.items()},
        base64=lambda data: b64encode(data).decode(),
    )
