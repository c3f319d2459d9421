"""All that decides a run's result, and the key that stands for it."""

import hashlib
import json
import re
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any, Self

from pydantic import BaseModel, Field

OWN_LOSS = "own"
"""The loss of a sampler that ignores the axis of losses."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def slug(text: str) -> str:
    """A part of a file name that is safe on any system."""
    return re.sub(r"[^a-z0-9+]+", "-", text.lower()).strip("-")[:40] or "x"


class Group(BaseModel, frozen=True):
    """A group of options as they ran."""

    options: dict[str, Any]
    changed: list[str]
    """Those that differ from the protocol's values or, for a plug-in, from its own defaults."""

    @property
    def differences(self) -> dict[str, Any]:
        return {name: self.options[name] for name in self.changed}

    def spelt(self, prefix: str = "") -> list[str]:
        """Its differences as NAME=VALUE."""
        return [f"{prefix}{name}={value}" for name, value in self.differences.items()]


Spellings = dict[tuple[str, str, str], list[Group]]
"""By `Settings.split`, the options of data that are known to give that split."""


class Method(Group, frozen=True):
    """A sampler or backbone as it ran."""

    name: str
    version: str
    """A built-in's revision number, or a hash of a plug-in's code."""
    title: str = ""
    files: dict[str, str] = Field(default_factory=dict)
    """For each option that names a file, a hash of the file's content."""

    @property
    def changes(self) -> str:
        files = {name: ", ".join(PurePath(p).name for p in self.paths(name)) for name in self.files}
        return ", ".join(f"{name}={files.get(name, self.options[name])}" for name in self.changed)

    def paths(self, option: str) -> list[str]:
        """Of an option that names one file, several or none."""
        value = self.options[option]
        return [] if value is None else [value] if isinstance(value, str) else list(value)

    @property
    def identity(self) -> tuple[str, dict[str, Any]]:
        """A file counts by its content, wherever it lies."""
        return self.name, self.differences | self.files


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


class Setup(Axes, frozen=True):
    """A run's settings, as far as they are known before its data is read."""

    protocol: str
    data: Group
    train: Group

    @cached_property
    def treatment(self) -> str:
        """A hash of how it trains, without its seed, its data's options or its methods' versions.

        Only differences from the protocol count, so an option that is added later leaves it alone.
        """
        methods = [method.identity for method in self.methods]
        return digest([self.protocol, self.dataset, self.train.differences, methods, self.loss])

    @property
    def changes(self) -> tuple[str, ...]:
        """How its training and data differ from its protocol."""
        return (*self.train.spelt("train."), *self.data.spelt("data."))

    def fields(self) -> dict[str, Any]:
        """Without the hashes that it has cached, which a copy must not inherit."""
        return {name: getattr(self, name) for name in type(self).model_fields}

    def with_seed(self, seed: int) -> Self:
        return type(self)(**self.fields() | {"seed": seed})

    @property
    def values(self) -> dict[str, Any]:
        """Its `loss`, and each of its options by keys such as `train.epochs`."""
        groups = {m.name: m for m in self.methods} | {"train": self.train, "data": self.data}
        options = {
            f"{name}.{k}": v for name, group in groups.items() for k, v in group.options.items()
        }
        return options | {"loss": self.loss}


class Settings(Setup, frozen=True):
    fingerprint: str
    """Of the split data. It stands for the data's options in the key, however they were spelt."""

    @property
    def split(self) -> tuple[str, str, str]:
        """The same for runs on the same split, however its options were spelt."""
        return self.protocol, self.dataset, self.fingerprint

    @cached_property
    def family(self) -> str:
        """The same for runs that differ only in their seed."""
        versions = [method.version for method in self.methods]
        return digest([self.treatment, self.fingerprint, versions])

    @cached_property
    def key(self) -> str:
        return digest([self.family, self.seed])

    @property
    def versions(self) -> dict[tuple[str, str], str]:
        """The version of each of its methods and files, by protocol and name."""
        versions = {method.name: method.version for method in self.methods}
        for method in self.methods:
            versions |= {
                ", ".join(method.paths(name)): hashed for name, hashed in method.files.items()
            }
        return {(self.protocol, name): version for name, version in versions.items()}

    def file_stem(self, key: str | None = None) -> str:
        names = self.dataset, self.backbone.name, self.loss, self.sampler.name, str(self.seed)
        return "_".join([*map(slug, names), key or self.key])
