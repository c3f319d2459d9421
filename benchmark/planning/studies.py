"""A grid's tables and sweeps, as the runs that fill them."""

from collections.abc import Iterable

from ...core.errors import InputError, unknown
from ...core.options import unique
from ..reports.metrics import checked_metrics
from ..reports.names import backbone_name, row_name
from ..storage.records import now
from ..storage.studies import Slot, Study, StudyTable
from .grids import Grid
from .grids.model import Block
from .planner import Planner, in_running_order
from .plans import Plan
from .table_rows import TableRows
from .tuning import space_of

RESERVED_NAMES = {
    *("runs", "significance", "tables", "sensitivity", "table2", "tuning", "settings"),
    *("popularity", "history", "variety"),
}


class StudyPlan:
    """`command` is what the command line says, which overrides the grid."""

    def __init__(self, grid: Grid, command: Block, planner: Planner) -> None:
        self.grid, self.command, self.planner = grid, command, planner
        self.blocks = [block.under(command) for block in grid.blocks]
        unique((f"The name of the table {t.name.lower()}", t.name) for t in grid.tables)
        # A block with a sweep of its own is there for the figure, and gives a table no rows.
        plain = [block for block in grid.blocks if block.sweep == grid.base.sweep] or grid.blocks
        base, command, *plain = map(_without_sweep, [grid.base, command, *plain])
        self.tables = [TableRows(table, plain, base, command, planner) for table in grid.tables]
        for table in self.tables:
            if table.table.name.lower() in RESERVED_NAMES:
                raise InputError(f"A table cannot be called {table.table.name}: another report is.")
            if table.left_out:
                planner.say(table.left_out)
        of_blocks = [plan for block in self.blocks for plan in planner.expand(block)]
        of_tables = [plan for table in self.tables for row in table.rows for plan in row.plans]
        self.plans = in_running_order(of_blocks + of_tables)

    def study(self, with_data: bool) -> Study | None:
        """`with_data` reads the data, and ties each slot to its fingerprint."""
        sweeps: dict[str, list[Slot]] = {}
        for block in self.blocks:
            for key, values in block.sweep.items():
                plans = self.planner.expand(block.model_copy(update={"sweep": {key: values}}))
                sweeps.setdefault(key, []).extend(self._slots(plans, with_data, key))
        tables = [self._table(table, with_data) for table in self.tables]
        if not tables and not sweeps:
            return None
        name, description = self.grid.name, self.grid.description
        return Study(
            name=name,
            description=description,
            time=now(),
            tables=tables,
            sweeps=sweeps,
            narrowed=bool(self.command.given()),
        )

    def _table(self, planned: TableRows, with_data: bool) -> StudyTable:
        table, rows = planned.table, planned.rows
        slots = [
            slot.model_copy(update={"row": row.name})
            for row in rows
            for slot in self._slots(row.plans, with_data)
        ]
        # A sampler's name stands for its first row, whatever options that has.
        by_name = {row.plans[0].setup.sampler.name: row.name for row in reversed(rows)}
        by_name |= {name: row.name for row in rows for name in (row.title, row.name) if name}
        given = {by_name[name]: title for name, title in table.titles.items() if name in by_name}
        titles = {row.name: row.title or given.get(row.name, "") for row in rows}
        by_name |= {title: name for name, title in titles.items() if title}
        if not self.command.given():  # Its axes may have removed what the table names.
            known = {*by_name, *(name for slot in slots for name in (slot.dataset, slot.backbone))}
            for name in table.titles.keys() - known - self.planner.registry.versions.keys():
                raise unknown(f"name in the titles of the table {table.name}:", name, known)
            if table.focus and table.focus not in by_name:
                error = unknown(f"focus of the table {table.name}:", table.focus, titles)
                raise InputError(f"{error} {planned.left_out}".strip())
        focus = by_name.get(table.focus or "")
        return StudyTable(
            name=table.name,
            caption=table.caption,
            rows=titles,
            titles=table.titles,
            metrics=checked_metrics(table.metrics),
            columns=table.columns,
            focus=focus or (next(iter(titles), None) if table.ablation else None),
            ablation=table.ablation,
            slots=slots,
        )

    def _slots(self, plans: Iterable[Plan], with_data: bool, swept: str = "") -> list[Slot]:
        slots: dict[tuple[str, str], Slot] = {}
        for plan in plans:
            setup = plan.setup
            if known := slots.get((plan.family, plan.loss)):
                known.seeds.append(setup.seed)
                continue
            job = self.planner.job(plan) if with_data else None
            slots[plan.family, plan.loss] = Slot(
                dataset=setup.dataset,
                backbone=backbone_name(setup, without=swept),
                loss=plan.loss,
                row=row_name(setup, without=swept),
                treatment=setup.treatment,
                data=setup.data.spelt(),
                fingerprint=job.settings.fingerprint if job else None,
                seeds=[setup.seed],
                budget=plan.budget,
                space=space_of(plan, self.planner) if plan.budget else {},
                value=setup.values.get(swept),
            )
        return list(slots.values())


def _without_sweep(block: Block) -> Block:
    return block.model_copy(update={"sweep": {}})
