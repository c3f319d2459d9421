"""Sorts stored runs into views: sets of runs that may be compared with one another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..storage.protocols import CURRENT
from ..storage.records import Record, Search
from ..storage.settings import OWN_LOSS, Settings, digest, slug
from .cells import Cell, Panel
from .names import backbone_name, in_order, loss_title, row_name, title, titled


class Asked(NamedTuple):
    """A run that a command asked for, and the search that chose its options, if one did."""

    settings: Settings
    search: Search | None = None


class Conditions(NamedTuple):
    """What all the runs of a table have in common."""

    protocol: str
    changes: tuple[str, ...]
    budget: int | None = None
    searched: tuple[str, ...] = ()
    """What every sampler searched besides its own options."""

    @property
    def tuning(self) -> str:
        also = f", also of {' and '.join(self.searched)}" if self.searched else ""
        return f"{self.budget} trials{also}" if self.budget else ""

    @property
    def label(self) -> str:
        tuned = [f"tuned, {self.tuning}"] if self.budget else []
        return ", ".join([f"protocol {self.protocol}", *self.changes, *tuned])


def conditions_of(settings: Settings, search: Search | None = None) -> Conditions:
    if search is None:
        return Conditions(settings.protocol, settings.changes)
    searched = (f"{key} in {'/'.join(map(str, values))}" for key, values in search.shared.items())
    return Conditions(settings.protocol, settings.changes, search.budget, tuple(sorted(searched)))


@dataclass(frozen=True)
class Tuning:
    """A finished search."""

    search: Search
    trials: list[Record]
    """Those that did not fail, the default first."""
    chosen: Record
    seeds: list[Record]
    """The chosen options' runs."""

    @property
    def default(self) -> Settings:
        return self.search.trials[0]


class View:
    """The runs of one protocol with the same changes, either untuned or tuned alike.

    `cells` come newest first. Other data or options make another name, so nothing is mixed.
    """

    def __init__(
        self, conditions: Conditions, cells: list[Cell], tunings: Sequence[Tuning] = ()
    ) -> None:
        self.conditions, self.tunings = conditions, tunings
        self.records = [record for cell in cells for record in cell.records]
        self.panels: dict[Panel, dict[str, Cell]] = {}
        self.titles: dict[tuple[str, str], str] = {}
        """By axis (`dataset`, `backbone` or `sampler`) and name."""
        self._data = {c.settings.dataset: c.settings.fingerprint for c in reversed(cells)}
        for cell in sorted(cells, key=lambda cell: cell.settings.loss == OWN_LOSS):
            panel, row = self.place(cell.settings)
            places = [panel]
            if panel.loss == OWN_LOSS:  # It stands beside the runs of either loss.
                places = [other for other in self.panels if other[:2] == panel[:2]]
            for place in places or [panel._replace(loss="bce")]:
                name = row
                if row in self.cells(place):  # such as two side files of one name
                    name = f"{row} [{cell.settings.family[:6]}]"
                    self.titles["sampler", name] = titled(name, cell.settings.sampler)
                self.panels.setdefault(place, {})[name] = cell

    def place(self, s: Settings) -> tuple[Panel, str]:
        """A run's panel and row."""
        other = (
            "" if s.fingerprint == self._data[s.dataset] else f" (other data {s.fingerprint[:6]})"
        )
        panel, row = Panel(s.dataset + other, backbone_name(s), s.loss), row_name(s)
        self.titles.setdefault(("dataset", panel.dataset), title(s.dataset) + other)
        self.titles.setdefault(("backbone", panel.backbone), titled(panel.backbone, s.backbone))
        self.titles.setdefault(("sampler", row), titled(row, s.sampler))
        return panel, row

    def title(self, axis: str, name: str) -> str:
        return self.titles.get((axis, name)) or title(name)

    def panel_title(self, panel: Panel) -> str:
        names = self.title("dataset", panel.dataset), self.title("backbone", panel.backbone)
        return ", ".join([*names, loss_title(panel.loss)])

    def cells(self, panel: Panel) -> dict[str, Cell]:
        return self.panels.get(panel, {})

    @property
    def datasets(self) -> list[str]:
        return in_order(panel.dataset for panel in self.panels)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Its backbones with their losses."""
        backbones = in_order(panel.backbone for panel in self.panels)
        return sorted({p[1:] for p in self.panels}, key=lambda p: (backbones.index(p[0]), p[1]))

    @property
    def ordered(self) -> list[Panel]:
        """Its panels, in the order in which they are shown."""
        pairs = self.pairs
        every = (Panel(dataset, *pair) for dataset in self.datasets for pair in pairs)
        return [panel for panel in every if panel in self.panels]

    @property
    def samplers(self) -> list[str]:
        return in_order(name for cells in self.panels.values() for name in cells)

    @property
    def folder(self) -> str:
        return f"{slug(self.conditions.label)}-{digest(self.conditions.label)[:4]}"


def newest_first(records: Iterable[Record], asked: Sequence[Asked]) -> list[Record]:
    """Those asked for count as the newest, and take the titles that their methods have now."""
    now = {each.settings.key: each.settings for each in asked}
    records = sorted(records, key=lambda r: (r.key in now, r.finished, r.key), reverse=True)
    return [r.with_settings(now.get(r.key, r.settings)) for r in records]


def by_family(records: Iterable[Record]) -> dict[str, list[Record]]:
    families = defaultdict(list)
    for record in records:
        families[record.settings.family].append(record)
    return dict(families)


def tunings_of(
    records: list[Record], searches: list[Search], asked: Sequence[Asked]
) -> list[Tuning]:
    """The finished searches: the command's own, then the others from the newest."""
    by_key, families, found = {record.key: record for record in records}, by_family(records), []
    for search in searches:
        if search.chosen is not None and (chosen := by_key.get(search.trials[search.chosen].key)):
            trials = [by_key[trial.key] for trial in search.trials if trial.key in by_key]
            found.append(Tuning(search, trials, chosen, families[chosen.settings.family]))
    own = {tuple(t.key for t in each.search.trials) for each in asked if each.search}

    def age(tuning: Tuning) -> tuple[bool, str]:
        is_own = tuple(trial.key for trial in tuning.search.trials) in own
        return is_own, max(record.finished for record in tuning.trials)

    return sorted(found, key=age, reverse=True)


def untuned(records: list[Record], searches: list[Search], asked: Sequence[Asked]) -> list[Record]:
    """Without the runs that only tuning made, unless the command asked for them untuned."""
    for_tuning = {(t.family, t.seed) for search in searches for t in search.trials[1:]}
    for_tuning |= {(s.trials[s.chosen].family, n) for s in searches if s.chosen for n in s.seeds}
    for_tuning -= {(s.family, s.seed) for s, search in asked if search is None}
    return [r for r in records if (r.settings.family, r.settings.seed) not in for_tuning]


def views(
    records: list[Record],
    tunings: Sequence[Tuning] = (),
    asked: Sequence[Asked] = (),
    budget: int | None = None,
) -> list[View]:
    """The command's own view comes first, or else the plainest with this budget, or the newest.

    `records` are the untuned runs. They and `tunings` come newest first.
    """
    # One split of the data may be spelt in several ways. All its runs take the command's
    # spelling, or else the plainest.
    stored = [*(tuning.default for tuning in tunings), *(record.settings for record in records)]
    plainest = sorted(stored, key=lambda s: -len(s.data.changed))
    data = {s.split: s.data for s in [*plainest, *(each.settings for each in asked)]}

    def conditions(s: Settings, search: Search | None = None) -> Conditions:
        spelling = data.get(s.split, s.data)
        changes = (*s.train.spelt("train."), *spelling.spelt("data."))
        return conditions_of(s, search)._replace(changes=changes)

    cells, searched = defaultdict(list), defaultdict[Conditions, dict[str, Tuning]](dict)
    for seeds in by_family(records).values():
        cells[conditions(seeds[0].settings)].append(Cell(seeds))
    for tuning in tunings:  # the first for each setting
        searched[conditions(tuning.default, tuning.search)].setdefault(
            tuning.default.family, tuning
        )
    made = [View(group, found) for group, found in cells.items()]
    for group, chosen in searched.items():
        made.append(
            View(group, [Cell(t.seeds, t.default) for t in chosen.values()], [*chosen.values()])
        )

    wanted = None
    if asked:
        settings, search = asked[0]
        wanted = conditions(search.trials[0] if search else settings, search)

    def unlikeness(view: View) -> tuple[bool, ...]:
        own = view.conditions
        return own != wanted, own.budget != budget, bool(own.changes), own.protocol != CURRENT

    made.sort(key=lambda view: max(record.finished for record in view.records), reverse=True)
    return sorted(made, key=unlikeness)
