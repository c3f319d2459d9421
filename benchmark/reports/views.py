"""Sorts stored runs into views: sets of runs that may be compared with one another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...datasets.options import Preparation
from .. import paper
from ..records import OWN_LOSS, Record, Search, Settings, Training, digest, metric, slug
from ..statistics import Estimate, Floats, mean_over_targets

HEADLINE = "ndcg@10"


@dataclass(frozen=True, eq=False)
class Cell:
    """One setting's runs, a seed each."""

    records: list[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def reached_cap(self) -> bool:
        return any(record.reached_cap for record in self.records)

    def mean(self, name: str) -> float:
        return float(np.mean([record.metrics[name] for record in self.records]))

    def deviation(self, name: str) -> float:
        values = [record.metrics[name] for record in self.records]
        return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan

    def curve(self, name: str) -> Floats:
        """The mean over seeds, as far as all of them go."""
        epochs = min(record.epochs for record in self.records)
        means: Floats = np.mean([record.curve(name)[:epochs] for record in self.records], axis=0)
        return means

    @cached_property
    def _ranks(self) -> NDArray[np.int64]:
        return np.array([record.ranks for record in self.records])

    @cached_property
    def _users(self) -> NDArray[np.int64]:
        return pd.factorize(np.array(self.first.users, dtype=object))[0].astype(np.int64)

    def estimate(self, name: str, less: "Cell | None" = None) -> Estimate:
        """Of its mean, or of its lead over another cell on the same targets."""
        values = metric(name, self._ranks).mean(axis=0)
        if less:
            values -= metric(name, less._ranks).mean(axis=0)
        return mean_over_targets(values, self._users)


class Panel(NamedTuple):
    """Where samplers are compared."""

    dataset: str
    backbone: str
    loss: str


def in_order(names: Iterable[str], usual: Sequence[str]) -> list[str]:
    return sorted(set(names), key=lambda n: (usual.index(n) if n in usual else len(usual), n))


def changes(settings: Settings) -> tuple[str, ...]:
    """How a run's protocol differs from the default."""
    return tuple(
        f"{group}.{name}={value}"
        for group, model in (("train", Training), ("data", Preparation))
        for name, value in getattr(settings, group).items()
        if name not in model.model_fields or value != model.model_fields[name].default
    )


@dataclass
class View:
    """The runs of one protocol, either untuned or tuned with one budget."""

    changes: tuple[str, ...]
    budget: int | None
    records: list[Record]
    searches: list[tuple[Search, list[Record]]] = field(default_factory=list)
    """With each one's trials."""
    panels: dict[Panel, dict[str, Cell]] = field(default_factory=dict)
    titles: dict[tuple[str, str], str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [self._names(axis) for axis in ("dataset", "backbone", "sampler")]
        runs = defaultdict(list)
        for i, record in enumerate(self.records):
            dataset, backbone, sampler = (axis[i] for axis in names)
            runs[Panel(dataset, backbone, record.settings.loss), sampler].append(record)
        for (panel, sampler), seeds in sorted(runs.items(), key=lambda r: r[0][0].loss == OWN_LOSS):
            cell = Cell(sorted(seeds, key=lambda record: record.settings.seed))
            places = [panel]
            if panel.loss == OWN_LOSS:  # It stands beside the runs of either loss.
                places = [p for p in self.panels if p[:2] == panel[:2]]
            for place in places or [panel._replace(loss="bce")]:
                self.panels.setdefault(place, {})[sampler] = cell

    def _names(self, axis: str) -> list[str]:
        """A name for each record, such that runs with other data or options never share one.

        The default, or else the foremost variant, keeps the bare name and so the paper's place.
        """
        usual = getattr(paper, f"{axis.upper()}_TITLES")
        variants = [self._variant(record.settings, axis) for record in self.records]
        bare = dict(reversed(variants)) | {name: "" for name, how in variants if not how}
        if axis == "dataset":
            variants = [(name, "" if bare[name] == how else how) for name, how in variants]
        names = []
        for name, how in variants:
            suffix = f" ({how})" if how else ""
            names.append(name if bare[name] == how else name + suffix)
            self.titles[axis, names[-1]] = usual.get(name, name) + suffix
        return names

    def _variant(self, s: Settings, axis: str) -> tuple[str, str]:
        if axis == "dataset":
            return s.dataset, f"earlier data {s.fingerprint[:6]}"
        if axis == "backbone":
            return s.backbone.name, s.backbone.changes
        method = s.sampler
        for search, _ in self.searches:  # A tuned sampler goes by the options that were fixed.
            if search.chosen is not None and _same_but_seed(search.trials[search.chosen], s):
                method = search.trials[0].sampler
        peer = f"peer {s.peer.changes}" if s.peer and s.peer.changed else ""
        return method.name, ", ".join(filter(None, (method.changes, peer)))

    def title(self, axis: str, name: str) -> str:
        return self.titles.get((axis, name)) or getattr(paper, f"{axis.upper()}_TITLES")[name]

    def panel_title(self, panel: Panel) -> str:
        names = self.title("dataset", panel.dataset), self.title("backbone", panel.backbone)
        return ", ".join([*names, panel.loss.upper()])

    def cells(self, panel: Panel) -> dict[str, Cell]:
        return self.panels.get(panel, {})

    @property
    def datasets(self) -> list[str]:
        return in_order((panel.dataset for panel in self.panels), paper.DATASETS)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Its backbones with their losses."""
        backbones = in_order((panel.backbone for panel in self.panels), paper.BACKBONES)
        return sorted({p[1:] for p in self.panels}, key=lambda p: (backbones.index(p[0]), p[1]))

    @property
    def samplers(self) -> list[str]:
        names = (name for cells in self.panels.values() for name in cells)
        return in_order(names, list(paper.SAMPLER_TITLES))

    @property
    def schedule(self) -> str:
        return str(self.records[0].settings.train["schedule"])

    @property
    def split(self) -> str:
        return str(self.records[0].settings.data["split"])

    @property
    def label(self) -> str:
        tuned = [f"tuned, {self.budget} trials"] if self.budget else []
        return ", ".join([*self.changes, *tuned]) or "default settings"

    @property
    def folder(self) -> str:
        return f"{slug(self.label)}-{digest(self.label)[:4]}"


def _same_but_seed(a: Settings, b: Settings) -> bool:
    return all(
        getattr(a, name) == getattr(b, name) for name in Settings.model_fields if name != "seed"
    )


def current(records: Iterable[Record], asked: Sequence[Settings]) -> list[Record]:
    """Without the stale ones, and with the runs asked for first, then the newest.

    A run is stale if the foremost run of one of its methods has another version of that method.
    """
    keys = {settings.key for settings in asked}
    ordered = sorted(records, key=lambda r: (r.key in keys, r.finished, r.key), reverse=True)
    foremost: dict[str, str] = {}

    def is_current(s: Settings) -> bool:
        versions = {m.name: m.version for m in (s.backbone, s.sampler, s.peer) if m}
        pairs = (versions | {"": str(s.engine)}).items()
        return all([foremost.setdefault(name, version) == version for name, version in pairs])  # noqa: C419

    for settings in asked:
        is_current(settings)
    return [record for record in ordered if is_current(record.settings)]


def views(
    records: list[Record], searches: list[Search], asked: Sequence[Settings], budget: int | None
) -> list[View]:
    """Of `current` records. The first view is the command's own, or else the default protocol's."""
    by_key, by_family = {record.key: record for record in records}, defaultdict(list)

    def family(settings: Settings) -> str:
        return settings.model_dump_json(exclude={"seed"})

    for record in records:
        by_family[family(record.settings)].append(record)
    groups: dict[tuple[tuple[str, ...], int | None], list[Record]] = defaultdict(list)
    tunings, tried, settled = defaultdict(list), set[str](), set[tuple[str, int]]()
    for search in searches:
        tried |= {family(trial) for trial in search.trials[1:]}
        trials = [by_key[trial.key] for trial in search.trials if trial.key in by_key]
        setting = family(search.trials[0]), search.budget
        if (
            search.chosen is not None
            and len(trials) == len(search.trials)
            and setting not in settled
        ):
            settled.add(setting)
            group: tuple[tuple[str, ...], int | None] = changes(search.trials[0]), search.budget
            groups[group] += by_family[family(search.trials[search.chosen])]
            tunings[group].append((search, trials))
    tried -= set() if budget else set(map(family, asked))
    for record in records:
        if family(record.settings) not in tried:
            groups[changes(record.settings), None].append(record)

    place = {record.key: i for i, record in enumerate(records)}
    made = [
        View(
            *group,
            sorted({r.key: r for r in runs}.values(), key=lambda r: place[r.key]),
            tunings[group],
        )
        for group, runs in groups.items()
    ]
    wanted = (changes(asked[0]), budget) if asked else ((), None)
    return sorted(
        made, key=lambda v: ((v.changes, v.budget) != wanted, place[v.records[0].key], v.label)
    )
