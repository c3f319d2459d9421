"""A stored study's tables and sweeps, filled with runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..storage.records import Record
from ..storage.settings import digest
from ..storage.studies import Slot, Study, StudyTable
from .captions import listed
from .cells import Cell, Panel
from .layout import Contest, Layout
from .metrics import metric_title
from .names import title, titled
from .views import Conditions, Tuning, by_family, conditions_of

MOST_COLUMNS = 12


class Runs:
    """Finds the runs of a slot. `records` and `tunings` come newest first."""

    def __init__(self, records: list[Record], tunings: list[Tuning]) -> None:
        self._found: dict[str, list[tuple[Conditions, Cell]]] = {}
        self._data: dict[tuple[str, ...], str] = {}
        untuned = [(Cell(seeds), None) for seeds in by_family(records).values()]
        for cell, search in [*untuned, *((Cell(t.seeds, t.default), t.search) for t in tunings)]:
            s = cell.settings
            key = digest(
                [s.treatment, search.budget, search.space] if search else [s.treatment, None, {}]
            )
            self._found.setdefault(key, []).append((conditions_of(s, search), cell))
            self._data.setdefault((s.protocol, s.dataset, *s.data.spelt()), s.fingerprint)

    def of(self, slot: Slot) -> tuple[Conditions, Cell] | None:
        for conditions, cell in self._found.get(
            digest([slot.treatment, slot.budget, slot.space]), []
        ):
            newest = self._data.get((conditions.protocol, slot.dataset, *slot.data))
            seeds = [record for record in cell.records if record.settings.seed in slot.seeds]
            if seeds and cell.settings.fingerprint == (slot.fingerprint or newest):
                changes = (*cell.settings.train.spelt("train."), *(f"data.{c}" for c in slot.data))
                return conditions._replace(changes=changes), Cell(seeds, cell.settings)
        return None


def study_layout(
    table: StudyTable, runs: Runs, metrics: Sequence[str], narrowed: bool
) -> Layout | None:
    """`narrowed` leaves out, without a word, what has no runs. None if nothing has."""
    cells: dict[Panel, dict[str, Cell]] = {}
    rows, titles, conditions = dict(table.rows), {}, None
    for slot in table.slots:
        panel = Panel(slot.dataset, slot.backbone, slot.loss)
        cells.setdefault(panel, {})
        titles["dataset", slot.dataset] = table.titles.get(slot.dataset) or title(slot.dataset)
        if found := runs.of(slot):
            conditions, cells[panel][slot.row] = found
            settings = found[1].settings
            rows[slot.row] = rows[slot.row] or titled(slot.row, settings.sampler)
            backbone = table.titles.get(slot.backbone) or titled(slot.backbone, settings.backbone)
            titles["backbone", slot.backbone] = backbone
    if conditions is None:
        return None
    datasets = dict.fromkeys(panel.dataset for panel, found in cells.items() if found)
    absent = [titles["dataset", panel.dataset] for panel in cells if panel.dataset not in datasets]
    run = {row for found in cells.values() for row in found}
    rows = {row: name or title(row) for row, name in rows.items() if row in run or not narrowed}
    focus, contests, notes = table.focus if table.focus in rows else None, [], []
    if focus and not table.ablation:
        contests = [Contest(focus, tuple(rows), gain=True)]
    if absent and not narrowed:
        notes.append(f"Not run: {listed(absent)}.")
    metrics = metrics or table.metrics
    return Layout(
        name=table.name,
        title=table.caption or ("Ablations" if table.ablation else "Negative samplers compared"),
        conditions=conditions,
        rows=rows,
        cells={panel: found for panel, found in cells.items() if panel.dataset in datasets},
        titles=titles,
        metrics={name: metric_title(name) for name in metrics},
        columns=table.columns,
        side_by_side=max(1, MOST_COLUMNS // len(metrics)),
        always=tuple(rows),
        contests=contests,
        rivals="The gain is over the best other row.",
        ablation_of=focus if table.ablation else None,
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class Point:
    """One run of a sweep, over its seeds. `value` is None for a row that lacks the option."""

    option: str
    value: Any
    panel: Panel
    row: str
    cell: Cell


def sweep_points(study: Study, runs: Runs) -> list[Point]:
    return [
        Point(option, slot.value, Panel(slot.dataset, slot.backbone, slot.loss), slot.row, found[1])
        for option, slots in study.sweeps.items()
        for slot in slots
        if (found := runs.of(slot))
    ]


def sweep_frame(points: list[Point], metric: str) -> pd.DataFrame:
    rows = [
        {
            "option": point.option,
            "value": point.value,
            **point.panel._asdict(),
            "sampler": point.row,
        }
        | {"metric": metric, "mean": point.cell.mean(metric), "sd": point.cell.deviation(metric)}
        | {"seeds": len(point.cell.records), "collapsed": point.cell.collapsed}
        for point in points
    ]
    return pd.DataFrame(rows)
