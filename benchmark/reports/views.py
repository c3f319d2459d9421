"""Sorts stored runs into views: sets of runs that may be compared with one another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..storage.protocols import CURRENT
from ..storage.records import Record, Search
from ..storage.settings import OWN_LOSS, Settings, digest, slug
from .metrics import metric
from .paper import facts
from .statistics import Estimate, Floats, mean_over_targets

HEADLINE = "ndcg@10"
TITLES = {
    "dataset": facts.DATASET_TITLES,
    "backbone": facts.BACKBONE_TITLES,
    "sampler": facts.SAMPLER_TITLES,
}


@dataclass(frozen=True, eq=False)
class Cell:
    """One setting's runs, a seed each."""

    records: list[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def sampler(self) -> str:
        """Its name without options."""
        return self.first.settings.sampler.name

    @property
    def reached_cap(self) -> bool:
        return any(record.reached_cap for record in self.records)

    @property
    def epoch_seconds(self) -> float:
        """The fastest seed's: seeds do the same work, so a slower one shared its machine."""
        return min(record.epoch_seconds for record in self.records)

    @property
    def seconds_to_best(self) -> float:
        return self.epoch_seconds * float(np.mean([record.best_epoch for record in self.records]))

    def mean(self, name: str) -> float:
        return float(metric(name, self._ranks).mean())

    def deviation(self, name: str) -> float:
        values = metric(name, self._ranks).mean(axis=1)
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
        return pd.factorize(np.array(self.first.held_out.users, dtype=object))[0].astype(np.int64)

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


@dataclass(frozen=True)
class Tuning:
    """A finished search."""

    search: Search
    trials: list[Record]
    """Those that did not fail, the default first."""
    chosen: Record


@dataclass
class View:
    """The runs of one protocol, either untuned or tuned with one budget."""

    protocol: str
    changes: tuple[str, ...]
    budget: int | None
    records: list[Record]
    tunings: list[Tuning] = field(default_factory=list)
    panels: dict[Panel, dict[str, Cell]] = field(default_factory=dict)
    titles: dict[tuple[str, str], str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._data = {r.settings.dataset: r.settings.fingerprint for r in reversed(self.records)}
        self._untuned = {t.chosen.settings.family: t.search.trials[0].sampler for t in self.tunings}
        runs = defaultdict(list)
        for record in self.records:
            runs[self.place(record.settings)].append(record)
        for (panel, sampler), seeds in sorted(runs.items(), key=lambda r: r[0][0].loss == OWN_LOSS):
            cell = Cell(sorted(seeds, key=lambda record: record.settings.seed))
            places = [panel]
            if panel.loss == OWN_LOSS:  # It stands beside the runs of either loss.
                places = [p for p in self.panels if p[:2] == panel[:2]]
            for place in places or [panel._replace(loss="bce")]:
                self.panels.setdefault(place, {})[sampler] = cell

    def place(self, s: Settings) -> tuple[Panel, str]:
        """A run's panel and row. Other data or options make another name, so nothing is mixed."""

        def name(axis: str, bare: str, *differences: str) -> str:
            suffix = f" ({', '.join(filter(None, differences))})" if any(differences) else ""
            self.titles[axis, bare + suffix] = TITLES[axis].get(bare, bare) + suffix
            return bare + suffix

        data = "" if s.fingerprint == self._data[s.dataset] else f"other data {s.fingerprint[:6]}"
        sampler = self._untuned.get(s.family, s.sampler)  # What tuning chose is no difference.
        peer = f"peer {s.peer.changes}" if s.peer and s.peer.changed else ""
        backbone = name("backbone", s.backbone.name, s.backbone.changes)
        panel = Panel(name("dataset", s.dataset, data), backbone, s.loss)
        return panel, name("sampler", sampler.name, sampler.changes, peer)

    def title(self, axis: str, name: str) -> str:
        return self.titles.get((axis, name)) or TITLES[axis][name]

    def panel_title(self, panel: Panel) -> str:
        names = self.title("dataset", panel.dataset), self.title("backbone", panel.backbone)
        return ", ".join([*names, panel.loss.upper()])

    def cells(self, panel: Panel) -> dict[str, Cell]:
        return self.panels.get(panel, {})

    @property
    def datasets(self) -> list[str]:
        return in_order((panel.dataset for panel in self.panels), facts.DATASETS)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Its backbones with their losses."""
        backbones = in_order((panel.backbone for panel in self.panels), facts.BACKBONES)
        return sorted({p[1:] for p in self.panels}, key=lambda p: (backbones.index(p[0]), p[1]))

    @property
    def ordered(self) -> list[Panel]:
        """Its panels, in the order in which they are shown."""
        every = (Panel(dataset, *pair) for dataset in self.datasets for pair in self.pairs)
        return [panel for panel in every if panel in self.panels]

    @property
    def samplers(self) -> list[str]:
        names = (name for cells in self.panels.values() for name in cells)
        return in_order(names, list(facts.SAMPLER_TITLES))

    @property
    def schedule(self) -> str:
        return str(self.records[0].settings.train.options["schedule"])

    @property
    def split(self) -> str:
        return str(self.records[0].settings.data.options["split"])

    @property
    def label(self) -> str:
        tuned = [f"tuned, {self.budget} trials"] if self.budget else []
        return ", ".join([f"protocol {self.protocol}", *self.changes, *tuned])

    @property
    def folder(self) -> str:
        return f"{slug(self.label)}-{digest(self.label)[:4]}"


def _tunings(records: list[Record], searches: list[Search], asked: set[str]) -> list[Tuning]:
    """One for each setting and budget: the one that chose a run asked for, or else the newest."""
    by_key, found = {record.key: record for record in records}, []
    for search in searches:
        if search.chosen is not None and search.trials[0].key in by_key:
            trials = [by_key[trial.key] for trial in search.trials if trial.key in by_key]
            if chosen := by_key.get(search.trials[search.chosen].key):
                found.append(Tuning(search, trials, chosen))
    found.sort(key=lambda t: (t.chosen.key in asked, max(r.finished for r in t.trials)))
    return list({(t.search.trials[0].family, t.search.budget): t for t in found}.values())


def views(
    records: list[Record], searches: list[Search], asked: Sequence[Settings], budget: int | None
) -> list[View]:
    """The command's own view comes first, or else a protocol as it stands, or else the newest."""
    keys = {settings.key for settings in asked}
    records = sorted(records, key=lambda r: (r.key in keys, r.finished, r.key), reverse=True)
    for_tuning = {(t.family, t.seed) for search in searches for t in search.trials[1:]}
    for_tuning |= {(s.trials[s.chosen].family, n) for s in searches if s.chosen for n in s.seeds}
    # One split of the data may be spelt in several ways. All its runs take the command's
    # spelling, or else the plainest.
    plainest = sorted((r.settings for r in records), key=lambda s: -len(s.data.changed))
    data = {(s.protocol, s.dataset, s.fingerprint): s.data for s in (*plainest, *asked)}

    def group(s: Settings) -> tuple[str, tuple[str, ...]]:
        spelling = data[s.protocol, s.dataset, s.fingerprint]
        return s.protocol, (*s.train.spelt("train."), *spelling.spelt("data."))

    untuned, tuned = defaultdict(list), defaultdict(list)
    for record in records:
        s = record.settings
        if (s.family, s.seed) not in for_tuning or (s.key in keys and not budget):
            untuned[group(s)].append(record)
    for tuning in _tunings(records, searches, keys):
        tuned[group(tuning.chosen.settings), tuning.search.budget].append(tuning)

    made = [View(*protocol, None, runs) for protocol, runs in untuned.items()]
    for (protocol, trials), tunings in tuned.items():
        chosen = {tuning.chosen.settings.family for tuning in tunings}
        runs = [record for record in records if record.settings.family in chosen]
        made.append(View(*protocol, trials, runs, tunings))
    wanted = (group(asked[0]), budget) if asked else ((CURRENT, ()), None)
    age = {record.key: i for i, record in enumerate(records)}

    def order(view: View) -> tuple[bool, bool, int]:
        is_wanted = ((view.protocol, view.changes), view.budget) == wanted
        return not is_wanted, bool(view.changes or view.budget), age[view.records[0].key]

    return sorted(made, key=order)
