"""The runs of one setting, a seed each, and the place where they are compared."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..storage.records import Record
from ..storage.settings import Settings
from . import groups
from .metrics import LIST_METRICS, list_metric, metric
from .statistics import Estimate, Floats, estimate


class Panel(NamedTuple):
    """Where samplers are compared."""

    dataset: str
    backbone: str
    loss: str


class Cell:
    """A metric's name may end in a group of targets, as in `ndcg@10/tail`."""

    def __init__(self, records: Iterable[Record], untuned: Settings | None = None) -> None:
        self.records = sorted(records, key=lambda record: record.settings.seed)
        self.first = self.records[0]
        self.settings = untuned or self.first.settings
        """As they were asked for: what tuning chose does not show here."""
        self._by_target: dict[str, Floats] = {}

    @property
    def sampler(self) -> str:
        """Its name without options."""
        return self.settings.sampler.name

    @property
    def reached_cap(self) -> bool:
        return any(record.reached_cap for record in self.records)

    @property
    def collapsed(self) -> bool:
        return any(record.collapsed for record in self.records)

    @property
    def marks(self) -> str:
        return "†" * self.reached_cap + "‡" * self.collapsed

    @property
    def reused(self) -> str:
        return ", ".join(sorted({record.reused for record in self.records} - {""}))

    @property
    def timed(self) -> list[Record]:
        """The runs whose times can be compared."""
        return [record for record in self.records if not record.shared_gpu]

    def times(self, hardware: tuple[Any, ...]) -> tuple[float, float] | None:
        """Seconds an epoch and to the best epoch, if it has a run on this hardware.

        The pace is the fastest seed's: seeds do the same work, so a slower one shared its machine.
        """
        if not (paces := [r.epoch_seconds for r in self.timed if r.hardware == hardware]):
            return None
        return min(paces), min(paces) * float(np.mean([r.best_epoch for r in self.records]))

    def by_seed(self, name: str) -> Floats:
        if name in LIST_METRICS:
            return np.array([list_metric(name, record.top_counts) for record in self.records])
        values = self._values(name)
        return values.mean(axis=1) if values.size else np.full(len(values), np.nan)

    def mean(self, name: str) -> float:
        return float(self.by_seed(name).mean())

    def deviation(self, name: str) -> float:
        return float(self.by_seed(name).std(ddof=1)) if len(self.records) > 1 else np.nan

    def curve(self, name: str) -> Floats:
        """The mean over seeds, as far as all of them go."""
        epochs = min(record.epochs for record in self.records)
        means: Floats = np.mean([record.curve(name)[:epochs] for record in self.records], axis=0)
        return means

    def estimate(self, name: str, less: "Cell | None" = None) -> Estimate:
        """Of its mean, or of its lead over another cell on the same targets."""
        if name in LIST_METRICS or not self._values(name).size:
            return Estimate(self.mean(name) - (less.mean(name) if less else 0))
        users = self.users
        if group := name.partition("/")[2]:
            users = np.unique(
                users[groups.members(self.first.held_out, group)], return_inverse=True
            )[1]
        return estimate(self._values(name), users, less._values(name) if less else None)

    @cached_property
    def users(self) -> NDArray[np.int64]:
        """Each target's user, numbered from 0."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(u, len(numbers)) for u in self.first.held_out.users])

    @cached_property
    def _ranks(self) -> NDArray[np.int64]:
        return np.array([record.ranks for record in self.records])

    def _values(self, name: str) -> Floats:
        """[seeds, targets]."""
        if name not in self._by_target:
            bare, _, group = name.partition("/")
            targets = groups.members(self.first.held_out, group) if group else slice(None)
            self._by_target[name] = metric(bare, self._ranks[:, targets])
        return self._by_target[name]


def usual_hardware(cells: Iterable[Cell]) -> tuple[Any, ...]:
    """That of the most cells, then of the most runs; of the user's own runs if there are any."""
    records = [cell.timed for cell in cells]
    own = [[record for record in seeds if not record.reused] for seeds in records]
    records = own if any(own) else records
    kinds = [kind for seeds in records for kind in dict.fromkeys(r.hardware for r in seeds)]
    runs = Counter(record.hardware for seeds in records for record in seeds)
    return max(runs, key=lambda kind: (kinds.count(kind), runs[kind]), default=())
