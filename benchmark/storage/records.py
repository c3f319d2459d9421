"""The stored form of a run. Nothing here imports torch."""

import hashlib
import json
import re
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, model_validator

from ...core.options import Options, option
from ...datasets.options import Preparation
from ...datasets.summary import Summary

FORMAT = 1
ENGINE = 1
"""Raised when a change to training or evaluation alters every run's result."""
OWN_LOSS = "own"
METRICS = tuple(f"{name}@{k}" for name in ("recall", "ndcg") for k in (5, 10, 20))
SELECTION = "ndcg@20"


def metric(name: str, ranks: ArrayLike) -> NDArray[np.float64]:
    """Each target's Recall@k or NDCG@k, from its rank (1 is the top)."""
    kind, k = name.split("@")
    places = np.asarray(ranks, dtype=np.float64)
    return np.where(places <= int(k), 1 / np.log2(places + 1) if kind == "ndcg" else 1.0, 0.0)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(text: str) -> str:
    """A part of a file name that is safe on any system."""
    return re.sub(r"[^a-z0-9+]+", "-", text.lower()).strip("-")[:40] or "x"


class Training(Options):
    schedule: Literal["packed", "prefix"] = option("packed", "how targets are batched")
    epochs: PositiveInt = option(300, "the cap on epochs")
    patience: PositiveInt = option(30, "stop after this many epochs without a better NDCG@20")
    batch: PositiveInt = option(1024, "targets a step")
    learning_rate: PositiveFloat = option(0.001, "of Adam")
    window: PositiveInt = option(50, "the most items that a model reads")


class Method(BaseModel, frozen=True):
    """A sampler or backbone as it ran."""

    name: str
    version: str
    """A built-in's revision number, or a hash of a plug-in's source."""
    options: dict[str, Any]
    changed: list[str]
    """The options that are not at their defaults."""

    @property
    def changes(self) -> str:
        return ", ".join(f"{name}={self.options[name]}" for name in self.changed)


class Axes(BaseModel, frozen=True):
    """A run's place in a grid."""

    dataset: str
    backbone: Method
    sampler: Method
    peer: Method | None
    loss: str
    seed: int

    @property
    def models(self) -> list[Method]:
        return [self.backbone, self.peer] if self.peer else [self.backbone]

    @property
    def methods(self) -> list[Method]:
        return [method for method in (self.backbone, self.sampler, self.peer) if method]

    @property
    def label(self) -> str:
        changes = f" ({self.sampler.changes})" if self.sampler.changed else ""
        names = self.dataset, self.backbone.name, self.loss, self.sampler.name + changes
        return f"{' '.join(names)} seed {self.seed}"


class Settings(Axes, frozen=True):
    """All that decides a run's result."""

    fingerprint: str
    data: dict[str, Any]
    train: dict[str, Any]
    engine: int = ENGINE

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump(mode="json"))

    @cached_property
    def family(self) -> str:
        """The same for runs that differ only in their seed."""
        return digest(self.model_dump(mode="json", exclude={"seed"}))

    @property
    def changes(self) -> tuple[str, ...]:
        """How its protocol differs from the default."""
        return tuple(
            f"{group}.{name}={value}"
            for group, model in (("train", Training), ("data", Preparation))
            for name, value in getattr(self, group).items()
            if name not in model.model_fields or value != model.model_fields[name].default
        )

    @property
    def versions(self) -> dict[str, str]:
        """Of its methods, and under the empty name of the trainer."""
        return {method.name: method.version for method in self.methods} | {"": str(self.engine)}

    @property
    def stem(self) -> str:
        names = self.dataset, self.backbone.name, self.loss, self.sampler.name, str(self.seed)
        return "_".join([*map(slug, names), self.key])


class Stored(BaseModel, frozen=True):
    format: int = Field(FORMAT, ge=1, le=FORMAT)


class Record(Stored, frozen=True):
    """A finished run."""

    key: str
    settings: Settings
    data: Summary
    environment: dict[str, Any]
    finished: str
    best_epoch: PositiveInt
    curves: dict[str, list[float | None]]
    """One value an epoch."""
    users: list[str] = Field(repr=False)
    ranks: list[PositiveInt] = Field(repr=False)
    """Of each test target, whose user stands at the same place in `users`."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.key != self.settings.key:
            raise ValueError("its key does not match its settings")
        if not len(self.users) == len(self.ranks) == self.data.targets[2]:
            raise ValueError("it does not have one rank for each test target")
        needed = {"loss", "train_seconds", "valid_seconds", f"valid_{SELECTION}"}
        if needed - set(self.curves) or {len(c) for c in self.curves.values()} != {self.epochs}:
            raise ValueError("its curves are incomplete")
        if self.best_epoch > self.epochs:
            raise ValueError("its best epoch is after its last")
        return self

    def curve(self, name: str) -> NDArray[np.float64]:
        return np.array(self.curves.get(name, [None] * self.epochs), dtype=np.float64)

    @cached_property
    def metrics(self) -> dict[str, float]:
        ranks = np.array(self.ranks)
        return {name: float(metric(name, ranks).mean()) for name in METRICS}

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
    def reached_cap(self) -> bool:
        return bool(self.epochs - self.best_epoch < self.settings.train["patience"])


class Failure(Stored, frozen=True):
    settings: Settings
    cause: str
    details: str = ""


class Search(Stored, frozen=True):
    """One sampler's tuning: its trials, the default first, and the one chosen on validation."""

    budget: int
    space: dict[str, list[Any]]
    trials: list[Settings]
    seeds: list[int]
    chosen: int | None = None


class Use(Stored, frozen=True):
    """When a version of a method was last asked for. A run that is found stored does not say."""

    name: str
    version: str
    time: str


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
