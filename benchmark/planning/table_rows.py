"""Which runs fill the rows of a study's table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import InputError
from ...core.options import unique
from ..reports.names import backbone_name, row_name
from .grids.model import Block, Row, TableSpec
from .planner import Planner
from .plans import Plan
from .tuning import shared_space


@dataclass
class PlannedRow:
    name: str
    title: str = ""
    plans: list[Plan] = field(default_factory=list)


class TableRows:
    """`base` is what the grid says outside its `blocks`. None of them has a sweep."""

    def __init__(
        self, table: TableSpec, blocks: list[Block], base: Block, command: Block, planner: Planner
    ) -> None:
        self.table, self.blocks, self.command, self.planner = table, blocks, command, planner
        self.own = table.block().under(command)
        """What the table says of its runs."""
        self.base = base.under(self.own)
        self.rows = self._listed_rows() if table.rows else self._rows_of_blocks()
        self.left_out = self._keep_runs_that_are_alike()
        """A sentence on the runs that it cannot show, if there are any."""

    def _listed_rows(self) -> list[PlannedRow]:
        wanted = self.command.given().get("samplers")
        rows = [self._listed_row(r) for r in self.table.rows if not wanted or r.sampler in wanted]
        unique((f"In the table {self.table.name}, the row {row.name}", row.title) for row in rows)
        return rows

    def _listed_row(self, row: Row) -> PlannedRow:
        """It runs as the blocks run its sampler or, if none does, as they run the others."""
        blocks = [block for block in self.blocks if row.sampler in block.samplers] or self.blocks
        options = {f"{row.sampler}.{name}": value for name, value in row.set.items()}
        only = Block(samplers=[row.sampler], set=options)
        usual = row_name(next(self.planner.expand(self.base.under(only))).setup)
        by_place = defaultdict[object, list[Plan]](list)
        for block in blocks or [self.base]:
            for plan in self.planner.expand(block.under(self.own).under(only)):
                setup = plan.setup
                by_place[setup.dataset, backbone_name(setup), plan.loss, self._kind(plan)].append(
                    plan
                )
        plans = [plan for found in by_place.values() for plan in self._one_variant(found, usual)]
        spelt = ", ".join(
            f"{key}={Path(value).name if self._is_file(row, key) else value}"
            for key, value in row.set.items()
        )
        return PlannedRow(row.sampler + f" ({spelt})" * bool(spelt), row.title, plans)

    def _is_file(self, row: Row, option: str) -> bool:
        is_text = isinstance(row.set[option], str)
        return is_text and self.planner.registry.is_file_option(f"{row.sampler}.{option}")

    def _one_variant(self, plans: list[Plan], usual: str) -> list[Plan]:
        """A plan a seed. If blocks give the sampler other options too, the file's own count."""
        names = list(dict.fromkeys(row_name(plan.setup) for plan in plans))
        if len(names) > 1 and usual not in names:
            raise InputError(
                f"A row of the table {self.table.name} could be {' or '.join(names)}. Give the row "
                "`set` to choose."
            )
        chosen = usual if usual in names else names[0]
        return list({p.setup.seed: p for p in plans if row_name(p.setup) == chosen}.values())

    def _rows_of_blocks(self) -> list[PlannedRow]:
        rows: dict[str, PlannedRow] = {}
        named = self.table.block().given().keys() - {"tune"}
        for block in (block.under(self.command) for block in self.blocks):
            axes = {a: [v for v in getattr(self.own, a) if v in getattr(block, a)] for a in named}
            if not all(axes.values()):
                continue
            block = block.under(Block(**axes))
            # A run belongs if the table's own options would change nothing in it.
            asked = {
                plan.family
                for plan in self.planner.expand(block.under(self.own).under(Block(**axes)))
            }
            for plan in self.planner.expand(block):
                if plan.family in asked:
                    name = row_name(plan.setup)
                    rows.setdefault(name, PlannedRow(name)).plans.append(plan)
        if not rows:
            raise InputError(f"No block of the grid has runs for the table {self.table.name}.")
        return list(rows.values())

    def _keep_runs_that_are_alike(self) -> str:
        """Of several kinds, it keeps that which the file has outside its blocks."""
        plans = [plan for row in self.rows for plan in row.plans]
        if len(kinds := dict.fromkeys(map(self._kind, plans))) < 2:
            return ""
        first = plans[0].setup
        sample = Block(samplers=[first.sampler.name], backbones=[first.backbone.name])
        usual = self._kind(next(self.planner.expand(self.base.under(sample))))
        others = _described(kind for kind in kinds if kind != usual)
        why = "Unlike runs never share a table: give it `set` or `tune` to choose among them."
        for row in self.rows:
            row.plans = [plan for plan in row.plans if self._kind(plan) == usual]
        emptied = [row.name for row in self.rows if not row.plans]
        if usual not in kinds or (emptied and self.table.rows):
            raise InputError(f"The table {self.table.name} would mix in runs with {others}. {why}")
        self.rows = [row for row in self.rows if row.plans]
        return f"The table {self.table.name} leaves out the runs with {others}. {why}"

    def _kind(self, plan: Plan) -> tuple[str, ...]:
        """What the runs of one table must have in common."""
        searched = (f"search.{key}={v}" for key, v in shared_space(plan, self.planner).items())
        return (*plan.setup.changes, *([f"tune={plan.budget}", *searched] if plan.budget else []))


def _described(kinds: Iterable[tuple[str, ...]]) -> str:
    return " and with ".join(", ".join(kind) or "default options" for kind in kinds)
