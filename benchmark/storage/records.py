"""The kinds of file in a results folder, in today's format."""

from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, model_validator

from ...datasets.summary import Summary
from .settings import Group, Settings

FORMAT = 2
SELECTION = "ndcg@20"
"""The validation metric that chooses epochs and trials."""
OWN_CURVES = (
    *("valid_ndcg@10", "valid_ndcg@20", "train_seconds", "valid_seconds", "score_size"),
    *("hardness", "coverage", "later_item_share"),
)
"""Those that nsbench records beside the loss, as against what a sampler logs."""
TOP = 10
"""The length of the lists whose items a record counts."""


class Stored(BaseModel, frozen=True):
    format: int = Field(FORMAT, ge=FORMAT, le=FORMAT)


class HeldOut(Stored, frozen=True):
    """What the runs on one split share. The first three lists have an entry a test target.

    Runs stored in format 1 have only `users`.
    """

    users: list[str]
    history_lengths: list[PositiveInt] | None = None
    popularity: list[NonNegativeInt] | None = None
    """How often the target's item occurs in training."""
    item_counts: list[NonNegativeInt] | None = None
    """The same for every item of the catalogue."""


class Record(Stored, frozen=True):
    """A finished run."""

    stored_key: str
    """Its key when it was stored, which names its files. Format 1 had other keys."""
    settings: Settings
    data: Summary
    environment: dict[str, Any]
    finished: str
    best_epoch: PositiveInt
    reached_cap: bool
    collapsed: bool = False
    """Training drove its scores to zero. Format 1 did not test for this."""
    shared_gpu: bool = False
    """Other workers had its card too, so its times depend on what they ran."""
    reused: str = ""
    """The folder that it was taken from, if it was not trained for this one."""
    curves: dict[str, list[float | None]]
    """One value an epoch."""
    ranks: list[PositiveInt] = Field(repr=False)
    """Of each test target."""
    top_counts: list[NonNegativeInt] | None = Field(None, repr=False)
    """For each item, how many test targets have it in their top 10."""
    held_out: HeldOut = Field(default_factory=lambda: HeldOut(users=[]), exclude=True, repr=False)
    """It has a file of its own, and the store joins the two."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len(self.ranks) != self.data.targets[2]:
            raise ValueError("it does not have one rank for each test target")
        needed = {"loss", "train_seconds", "valid_seconds", f"valid_{SELECTION}"}
        if needed - set(self.curves) or {len(c) for c in self.curves.values()} != {self.epochs}:
            raise ValueError("its curves are incomplete")
        if self.best_epoch > self.epochs:
            raise ValueError("its best epoch is after its last")
        return self

    def curve(self, name: str) -> NDArray[np.float64]:
        return np.array(self.curves.get(name, [None] * self.epochs), dtype=np.float64)

    def with_settings(self, settings: Settings) -> Self:
        """The same run, described by other settings that have its key."""
        return self if settings is self.settings else self.model_copy(update={"settings": settings})

    @property
    def key(self) -> str:
        return self.settings.key

    @property
    def epochs(self) -> int:
        return len(self.curves["loss"])

    @property
    def validation(self) -> float:
        return float(self.curve(f"valid_{SELECTION}")[self.best_epoch - 1])

    @property
    def epoch_seconds(self) -> float:
        return float(np.median(self.curve("train_seconds")))

    @property
    def hardware(self) -> tuple[Any, ...]:
        return hardware(self.environment, self.reused)


def hardware(environment: dict[str, Any], reused: str = "") -> tuple[Any, ...]:
    """What must be the same for two runs' times to be compared."""
    names = "processor", "instructions", "device", "threads", "kernels"
    return (*(environment.get(name) for name in names), reused)


class Failure(Stored, frozen=True):
    settings: Settings
    cause: str
    details: str = ""


class Search(Stored, frozen=True):
    """One sampler's tuning: its trials, the default first, and the one chosen on validation."""

    budget: int
    space: dict[str, list[Any]]
    """The values that each option may take, by keys such as `dns+.m`."""
    shared: dict[str, list[Any]] = {}
    """The space that the command asked every sampler to search besides its own."""
    trials: list[Settings]
    seeds: list[int]
    chosen: int | None = None


class Use(Stored, frozen=True):
    """When a version of a method was last asked for. A run that is found stored does not say."""

    protocol: str
    name: str
    version: str
    time: str


class Spelling(Stored, frozen=True):
    """The options with which a command got a split. Its stored runs may have had others."""

    split: tuple[str, str, str]
    data: Group


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
