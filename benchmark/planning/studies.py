"""A grid's tables and sweeps, as the runs that fill them."""

from collections.abc import Iterable

from ...core.errors import InputError, unknown
from ...core.options import unique
from ..reports.metrics import checked_metrics
from ..reports.names import backbone_name, row_name
from ..storage.records import now
from ..storage.studies import Slot, Study, StudyTable
from .grids import Grid
from .grids.model import Block, Row, TableSpec
from .planner import Planner
from .plans import Plan

RESERVED_NAMES = {
    *("runs", "significance", "tables", "sensitivity", "table2", "tuning", "settings"),
    *("popularity", "history", "variety"),
}


class StudyPlan:
    """`command` is what the command line says, which overrides the grid."""

    def __init__(self, grid: Grid, command: Block, planner: Planner) -> None:
        self.grid, self.command, self.planner = grid, command, planner
        self.blocks = [block.under(command) for block in grid.blocks]
        if grid.tables and command.sweep:  # The tables still need their own runs.
            self.blocks += [block.under(self._unswept(command)) for block in grid.blocks]
        unique((f"The name of the table {t.name.lower()}", t.name) for t in grid.tables)
        for table in grid.tables:
            if table.name.lower() in RESERVED_NAMES:
                raise InputError(f"A table cannot be called {table.name}: another report is.")
        self.rows = {table.name: self._rows(table) for table in grid.tables}
        for table in grid.tables:
            self.blocks += self._row_blocks(table)
        self.plans = planner.plans(self.blocks)

    def study(self, with_data: bool) -> Study | None:
        """`with_data` reads the data, and ties each slot to its fingerprint."""
        sweeps: dict[str, list[Slot]] = {}
        for block in self.blocks:
            for key, values in block.sweep.items():
                plans = self.planner.expand(block.model_copy(update={"sweep": {key: values}}))
                sweeps.setdefault(key, []).extend(self._slots(plans, with_data, key))
        tables = [self._table(table, with_data) for table in self.grid.tables]
        if not tables and not sweeps:
            return None
        name, description = self.grid.name, self.grid.description
        return Study(name=name, description=description, time=now(), tables=tables, sweeps=sweeps)

    @staticmethod
    def _unswept(block: Block) -> Block:
        return block.model_copy(update={"sweep": {}})

    def _scope(self, table: TableSpec) -> Block:
        return self._unswept(self.grid.base.under(table.block()).under(self._unswept(self.command)))

    def _row_blocks(self, table: TableSpec) -> list[Block]:
        """The runs of the rows that it lists. It takes any axis that it lacks from the blocks."""
        scope, blocks = self._scope(table), []
        axes = {
            axis: list(dict.fromkeys(v for block in self.grid.blocks for v in getattr(block, axis)))
            for axis in ("datasets", "backbones", "losses", "seeds")
        }
        scope = Block(**axes).under(scope) if self.grid.blocks else scope
        for row in self._listed(table):
            options = {f"{row.sampler}.{name}": value for name, value in row.set.items()}
            blocks.append(scope.under(Block(samplers=[row.sampler], set=options)))
        return blocks

    def _listed(self, table: TableSpec) -> list[Row]:
        wanted = self.command.given().get("samplers")
        return [row for row in table.rows if not wanted or row.sampler in wanted]

    def _rows(self, table: TableSpec) -> list[tuple[str, str, list[Plan]]]:
        """Each row's name, its title if it is given one, and its plans."""
        rows = []
        if table.rows:
            for row, block in zip(self._listed(table), self._row_blocks(table), strict=True):
                options = ", ".join(f"{name}={value}" for name, value in row.set.items())
                name = f"{row.sampler} ({options})" if options else row.sampler
                rows.append((name, row.title, list(self.planner.expand(block))))
            unique((f"In the table {table.name}, the row {row[0]}", row[1]) for row in rows)
            return rows
        scope, found = self._scope(table), dict[str, list[Plan]]()
        named = scope.given().keys() & table.block().given().keys() - {"tune"}
        for block in (block for block in self.blocks if not block.sweep):
            axes = {a: [v for v in getattr(scope, a) if v in getattr(block, a)] for a in named}
            if block.tune == scope.tune and all(axes.values()):
                for plan in self.planner.expand(block.under(Block(**axes))):
                    if self._has_the_options(plan, table):
                        found.setdefault(row_name(plan.setup), []).append(plan)
        if not found:
            raise InputError(f"No block of the grid has runs for the table {table.name}.")
        return [(name, "", plans) for name, plans in found.items()]

    def _has_the_options(self, plan: Plan, table: TableSpec) -> bool:
        """Its training and data must be the table's, and so must any option that the table sets."""
        setup, scope, shared = plan.setup, self._scope(table), ("train.", "data.")
        options = {k: v for k, v in plan.given.items() if not k.startswith(shared)}
        options |= {k: v for k, v in scope.set.items() if k.startswith(shared) or k in table.set}
        names = setup.dataset, setup.backbone.name, setup.sampler.name, plan.loss
        wanted = self.planner.plan(*names, options).setup
        return (setup.treatment, setup.data) == (wanted.treatment, wanted.data)

    def _table(self, table: TableSpec, with_data: bool) -> StudyTable:
        rows = self.rows[table.name]
        slots = [
            slot.model_copy(update={"row": name})
            for name, _, plans in rows
            for slot in self._slots(plans, with_data)
        ]
        titles = {name: title or table.titles.get(name, "") for name, title, _ in rows}
        narrowed = bool(self.command.given())  # It may have removed what the table names.
        known = {*titles, *(name for slot in slots for name in (slot.dataset, slot.backbone))}
        for name in table.titles.keys() - known - self.planner.registry.versions.keys():
            if not narrowed:
                raise unknown(f"name in the titles of the table {table.name}:", name, known)
        focus = None
        if table.focus:
            # By its name or title, or else the first row of that sampler.
            matches = [name for name, title in titles.items() if table.focus in (name, title)]
            matches += [
                name for name, _, plans in rows if plans[0].setup.sampler.name == table.focus
            ]
            if not matches and not narrowed:
                raise unknown(f"focus of the table {table.name}:", table.focus, titles)
            focus = next(iter(matches), None)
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
            try:
                value = setup.value(swept)
            except KeyError:
                value = None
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
                value=value,
            )
        return list(slots.values())
