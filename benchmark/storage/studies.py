"""A study's tables and sweeps, stored so that its results folder alone can rebuild them."""

from typing import Any, Literal

from pydantic import BaseModel

from .records import Stored

Columns = Literal["datasets", "backbones", "none"]


class Slot(BaseModel, frozen=True):
    """A place in a table or figure, and what identifies the runs that fill it."""

    dataset: str
    backbone: str
    loss: str
    row: str
    treatment: str
    data: list[str]
    """Its data's options, as they differ from the protocol."""
    fingerprint: str | None = None
    """Known once the data has been read."""
    seeds: list[int]
    budget: int | None = None
    space: dict[str, list[Any]] = {}
    """That of its search."""
    value: Any = None
    """In a sweep, that of the option, if the row has it."""


class StudyTable(BaseModel, frozen=True):
    name: str
    caption: str
    rows: dict[str, str]
    """Each row's name, and its title if the study gives one."""
    titles: dict[str, str]
    """Of data sets and backbones."""
    metrics: list[str]
    columns: Columns
    focus: str | None
    ablation: bool
    slots: list[Slot]


class Study(Stored, frozen=True):
    name: str
    description: str = ""
    time: str
    tables: list[StudyTable] = []
    sweeps: dict[str, list[Slot]] = {}
    narrowed: bool = False
    """The command replaced some of its axes."""

    @property
    def runs(self) -> set[tuple[object, ...]]:
        slots = [slot for table in self.tables for slot in table.slots]
        slots += [slot for swept in self.sweeps.values() for slot in swept]
        return {(slot.treatment, slot.fingerprint, seed) for slot in slots for seed in slot.seeds}
