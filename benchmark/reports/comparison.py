"""A table of samplers with its tests, from its layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..storage.studies import Columns
from .captions import caption
from .cells import Cell, Panel
from .layout import Layout
from .metrics import LOWER_IS_BETTER
from .statistics import LEVEL, Estimate, holm, percent_change
from .table import MISSING, Band, Entry, Table, signed

TIDY = [
    *("dataset", "backbone", "loss", "sampler", "protocol", "split", "schedule", "tuning_trials"),
    *("metric", "mean", "sd", "seeds", "place", "significant", "reached_cap", "collapsed"),
    *("reused", "change_percent"),
]
TESTS = [
    *("table", "dataset", "backbone", "loss", "metric", "sampler", "versus", "effect", "low"),
    *("high", "p", "p_holm", "sd", "sd_versus", "seeds", "seeds_versus", "users", "targets"),
]
AXIS_TITLES = {"dataset": "data set", "backbone": "backbone", "loss": "loss"}


def best_of(cells: dict[str, Cell], rows: tuple[str, ...], metric: str) -> str | None:
    sign = -1 if metric in LOWER_IS_BETTER else 1
    scores = {row: sign * cells[row].mean(metric) for row in rows if row in cells}
    return max(
        (row for row in scores if np.isfinite(scores[row])), key=scores.__getitem__, default=None
    )


@dataclass
class Column:
    """One metric in one panel."""

    means: dict[str, float]
    places: dict[str, int]
    """From 1. Means that print alike share a place."""
    tests: dict[tuple[str, str], Estimate]
    """By row and rival."""
    stars: set[str]
    changes: dict[str, float]
    """In per cent, from the row's best rival or from the ablated row."""


class Comparison:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.columns = {
            (panel, metric): self._column(cells, metric)
            for panel, cells in layout.cells.items()
            for metric in layout.metrics
        }
        self.tests = pd.DataFrame(self._test_rows(), columns=TESTS)
        self.tests["p_holm"] = holm(self.tests["p"])
        self.table = self.arranged(layout.columns)

    def arranged(self, columns: Columns) -> Table:
        layout = self.layout
        across = {"datasets": "dataset", "backbones": "backbone"}.get(columns)
        varying = [
            axis for axis in Panel._fields if len({getattr(p, axis) for p in layout.cells}) > 1
        ]
        down = tuple(a for a in Panel._fields if a != across and (a in varying or a == "dataset"))
        groups: dict[str, list[Panel]] = {}
        for panel in layout.cells:
            groups.setdefault(layout.title_of(panel, down), []).append(panel)
        # As few bands as fit, and those as alike in width as can be.
        most = max(map(len, groups.values()), default=1)
        width = -(-most // -(-most // layout.side_by_side))
        bands = [
            self._band(title, panels[first : first + width], across, width)
            for title, panels in groups.items()
            for first in range(0, len(panels), width)
        ]
        first = ", ".join(AXIS_TITLES[axis] for axis in down).capitalize()
        values = (
            [*layout.metrics.values()] * width if across else ["Seeds", *layout.metrics.values()]
        )
        fixed = tuple(axis for axis in ("backbone", "loss") if axis not in (*down, across))
        several = any(len(cell.records) > 1 for cell in layout.shown)
        return Table(
            name=layout.name,
            title=layout.title,
            notes=caption(layout, fixed),
            header=[first, "Method", *values],
            bands=[band for band in bands if band.rows],
            tidy=pd.DataFrame(self._tidy_rows(), columns=TIDY).astype({"place": "Int64"}),
            aside_note="After ± is the standard deviation over seeds." if several else "",
        )

    def _column(self, cells: dict[str, Cell], metric: str) -> Column:
        means = {row: mean for row, cell in cells.items() if np.isfinite(mean := cell.mean(metric))}
        levels = sorted(
            {round(m, 4) for m in means.values()}, reverse=metric not in LOWER_IS_BETTER
        )
        places = {row: 1 + levels.index(round(mean, 4)) for row, mean in means.items()}
        column = Column(means, places, tests={}, stars=set(), changes={})

        def test(row: str, rival: str) -> Estimate:
            if (row, rival) not in column.tests:
                column.tests[row, rival] = cells[row].estimate(metric, less=cells[rival])
            return column.tests[row, rival]

        for contest in self.layout.contests:
            rivals = tuple(row for row in contest.rivals if row != contest.row)
            if contest.row in means and (rival := best_of(cells, rivals, metric)):
                lead = test(contest.row, rival)
                if contest.starred:
                    change = percent_change(means[contest.row], means[rival])
                    column.changes[contest.row] = -change if metric in LOWER_IS_BETTER else change
                    if lead.p < LEVEL and lead.mean > 0:
                        column.stars.add(contest.row)
        if (whole := self.layout.ablation_of) in means:
            for row in means.keys() - {whole}:
                column.changes[row] = percent_change(means[row], means[whole])
                if (lead := test(whole, row)).p < LEVEL and lead.mean > 0:
                    column.stars.add(row)
        return column

    def _rows_of(self, panels: list[Panel]) -> list[str]:
        present = {row for panel in panels for row in self.layout.cells[panel]}
        return [row for row in self.layout.rows if row in present or row in self.layout.always]

    def _band(self, title: str, panels: list[Panel], across: str | None, width: int) -> Band:
        layout = self.layout
        places = [(panel, metric) for panel in panels for metric in layout.metrics]
        padding = [Entry("")] * (len(layout.metrics) * (width - len(panels)))

        def change_row(row: str, name: str, form: str) -> list[Entry]:
            found = []
            for column in map(self.columns.__getitem__, places):
                text = signed(column.changes.get(row, np.nan), "+.2f", "%")
                text = text if text == MISSING else form.format(text)
                found.append(Entry(text, marks="*" * (row in column.stars)))
            return [Entry(name), *([] if across else [Entry("")]), *found, *padding]

        def has_change(row: str) -> bool:
            return any(row in self.columns[place].changes for place in places)

        rows, names = [], self._rows_of(panels)
        for row in names:
            start = [Entry(layout.rows[row])]
            if not across:
                cell = layout.cells[panels[0]].get(row)
                start = [
                    Entry(layout.rows[row], marks=cell.marks if cell else ""),
                    Entry(str(len(cell.records) if cell else 0)),
                ]
            rows.append(
                [*start, *(self._entry(*place, row, bool(across)) for place in places), *padding]
            )
            if layout.ablation_of and row != layout.ablation_of and has_change(row):
                rows.append(change_row(row, "", "({})"))
        gains = [
            contest.row for contest in layout.contests if contest.gain and has_change(contest.row)
        ]
        footer = [change_row(row, f"{layout.rows[row]} gain", "{}") for row in gains]
        headings = [layout.title_of(panel, (across,)) for panel in panels] if across else []
        return Band(
            title, rows, footer, (*headings, *[""] * (width - len(panels))) if across else ()
        )

    def _entry(self, panel: Panel, metric: str, row: str, with_marks: bool) -> Entry:
        layout, column = self.layout, self.columns[panel, metric]
        if row not in column.means:
            return Entry(MISSING)
        cell, place = layout.cells[panel][row], column.places[row]
        has_own_row = layout.ablation_of or any(c.gain and c.row == row for c in layout.contests)
        deviation = cell.deviation(metric)
        return Entry(
            text=f"{column.means[row]:.4f}",
            place=place if len(column.means) > place else 0,
            marks="*" * (row in column.stars and not has_own_row) + cell.marks * with_marks,
            aside=f"±{deviation:.4f}".replace("±0.", "±.") if np.isfinite(deviation) else "",
        )

    def _tidy_rows(self) -> Iterator[dict[str, Any]]:
        layout = self.layout
        for (panel, metric), column in self.columns.items():
            settings = layout.shown[0].settings
            for row in self._rows_of([panel]):
                line = panel._asdict() | {
                    "sampler": row,
                    "protocol": settings.protocol,
                    "split": settings.data.options["split"],
                    "schedule": settings.train.options["schedule"],
                    "tuning_trials": layout.conditions.budget or 0,
                    "metric": metric,
                    "seeds": 0,
                }
                if cell := layout.cells[panel].get(row):
                    line |= {
                        "mean": column.means.get(row),
                        "sd": cell.deviation(metric),
                        "seeds": len(cell.records),
                        "place": column.places.get(row),
                        "significant": row in column.stars,
                        "reached_cap": cell.reached_cap,
                        "collapsed": cell.collapsed,
                        "reused": cell.reused,
                        "change_percent": column.changes.get(row),
                    }
                yield line

    def _test_rows(self) -> Iterator[dict[str, Any]]:
        order = list(self.layout.rows)
        for (panel, metric), column in self.columns.items():
            for row, rival in sorted(column.tests, key=lambda pair: [*map(order.index, pair)]):
                cell, other = (self.layout.cells[panel][name] for name in (row, rival))
                lead = column.tests[row, rival]
                yield panel._asdict() | {
                    "table": self.layout.name,
                    "metric": metric,
                    "sampler": row,
                    "versus": rival,
                    "effect": lead.mean,
                    "low": lead.low,
                    "high": lead.high,
                    "p": lead.p,
                    "sd": cell.deviation(metric),
                    "sd_versus": other.deviation(metric),
                    "seeds": len(cell.records),
                    "seeds_versus": len(other.records),
                    "users": int(cell.users.max()) + 1,
                    "targets": len(cell.users),
                }
