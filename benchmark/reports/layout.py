"""What a table of samplers holds, and how it is arranged."""

from dataclasses import dataclass, field

from ..storage.settings import OWN_LOSS
from ..storage.studies import Columns
from .cells import Cell, Panel
from .names import loss_title, title
from .views import Conditions


@dataclass(frozen=True)
class Contest:
    """In each column, a row is tested against the best of its rivals."""

    row: str
    rivals: tuple[str, ...]
    starred: bool = True
    """A significant lead gets a star."""
    gain: bool = False
    """Its lead has a row of its own."""


@dataclass(frozen=True)
class Layout:
    name: str
    title: str
    conditions: Conditions
    rows: dict[str, str]
    """Each row's name and title, in order."""
    cells: dict[Panel, dict[str, Cell]]
    """Each panel that is shown, in order, and its cells by row."""
    titles: dict[tuple[str, str], str]
    """Of data sets and backbones, by axis and name."""
    metrics: dict[str, str]
    """Each column's metric and title."""
    columns: Columns = "none"
    """What stands side by side."""
    side_by_side: int = 3
    """At most."""
    always: tuple[str, ...] = ()
    """The rows that every band has, with dashes if need be."""
    contests: list[Contest] = field(default_factory=list)
    rivals: str = ""
    """Says whom the contests are against."""
    ablation_of: str | None = None
    """Under each other row stands its change from this one."""
    notes: tuple[str, ...] = ()

    @property
    def shown(self) -> list[Cell]:
        return [cell for cells in self.cells.values() for cell in cells.values()]

    def title_of(self, panel: Panel, axes: tuple[str, ...] = Panel._fields) -> str:
        names = {
            axis: self.titles.get((axis, name)) or title(name)
            for axis, name in panel._asdict().items()
        }
        losses = {cell.settings.loss for cell in self.shown}
        names["loss"] = loss_title(OWN_LOSS if losses == {OWN_LOSS} else panel.loss)
        return ", ".join(names[axis] for axis in axes)
