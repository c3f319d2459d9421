"""A stored study's tables and sweeps, filled with runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..storage.records import Record
from ..storage.settings import OWN_LOSS, Spellings, digest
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

    def __init__(self, records: list[Record], tunings: list[Tuning], spellings: Spellings) -> None:
        self._found: dict[str, list[tuple[Conditions, Cell]]] = {}
        self._data: dict[tuple[str, ...], str] = {}
        untuned = [(Cell(seeds), None) for seeds in by_family(records).values()]
        for cell, search in [*untuned, *((Cell(t.seeds, t.default), t.search) for t in tunings)]:
            s = cell.settings
            key = digest(
                [s.treatment, search.budget, search.space] if search else [s.treatment, None, {}]
            )
            self._found.setdefault(key, []).append((conditions_of(s, search), cell))
            for data in spellings.get(s.split, [s.data]):
                self._data.setdefault((s.protocol, s.dataset, *data.spelt()), s.fingerprint)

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
    if narrowed:
        cells = _with_runs(cells)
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


def _with_runs(cells: dict[Panel, dict[str, Cell]]) -> dict[Panel, dict[str, Cell]]:
    """A run with a loss of its own stands under every loss, and so keeps none in the table."""
    losses = {cell.settings.loss for found in cells.values() for cell in found.values()}
    losses = losses - {OWN_LOSS} or {next(iter(cells)).loss}
    return {panel: found for panel, found in cells.items() if found and panel.loss in losses}


@dataclass(frozen=True)
class Point:
    """One run of a sweep, over its seeds."""

    option: str
    has_option: bool
    value: Any
    panel: Panel
    row: str
    cell: Cell
    conditions: Conditions
    """Without the swept option."""
    titles: dict[str, str]
    """What the study's tables call rows, data sets and backbones."""


def sweep_points(study: Study, runs: Runs) -> list[Point]:
    titles: dict[str, str] = {}
    for table in reversed(study.tables):
        titles |= table.titles
    points = []
    for option, slots in study.sweeps.items():
        for slot in slots:
            if found := runs.of(slot):
                conditions, cell = found
                others = tuple(c for c in conditions.changes if not c.startswith(f"{option}="))
                point = Point(
                    option=option,
                    has_option=option in cell.settings.values,
                    value=slot.value,
                    panel=Panel(slot.dataset, slot.backbone, slot.loss),
                    row=slot.row,
                    cell=cell,
                    conditions=conditions._replace(changes=others),
                    titles=titles,
                )
                points.append(point)
    return points


def sweep_frame(points: list[Point], metric: str) -> pd.DataFrame:
    rows = [
        {
            "option": point.option,
            "value": point.value,
            **point.panel._asdict(),
            "loss": point.cell.settings.loss,
            "sampler": point.row,
            "metric": metric,
            "mean": point.cell.mean(metric),
            "sd": point.cell.deviation(metric),
            "seeds": len(point.cell.records),
            "collapsed": point.cell.collapsed,
            "conditions": point.conditions.label,
        }
        for point in points
    ]
    return pd.DataFrame(rows)
