"""From what a user asks for to the runs that answer it, checked before any of them trains."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import torch

from ..datasets.catalogue import SOURCES
from ..datasets.errors import InputError, UnavailableError, unknown
from ..datasets.loading import Dataset, Origin, dataset_name, load
from ..datasets.options import DataOptions, Preparation, checked
from ..samplers.losses import LOSSES
from . import grids, paper
from .costs import step_cost
from .records import OWN_LOSS, Method, Settings, Training
from .registry import Registry
from .training import Job, blame


@dataclass(frozen=True)
class Cell:
    """A run, before its data is read."""

    dataset: str
    data: DataOptions
    train: Training
    backbone: Method
    sampler: Method
    peer: Method | None
    loss: str
    seed: int
    fixed: tuple[str, ...] = ()
    """The sampler's options that the user set, which tuning leaves alone."""

    @property
    def family(self) -> str:
        """The same for cells that differ only in their seed."""
        methods = [m and (m.name, m.options) for m in (self.backbone, self.sampler, self.peer)]
        return json.dumps([self.dataset, vars(self.data), vars(self.train), methods, self.loss])


@dataclass
class Planner:
    registry: Registry
    data_dir: Path | None = None
    offline: bool = False
    say: Callable[[str], object] = print
    origins: dict[str, Origin] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    """Why each data set that cannot be had cannot."""
    _loaded: dict[tuple[str, DataOptions], Dataset] = field(default_factory=dict)

    def cells(
        self, grid: str | Path | None, axes: Mapping[str, Sequence[Any]], options: Mapping[str, Any]
    ) -> list[Cell]:
        """The distinct cells: the paper's first, and among those the first seeds first."""
        grid = grid or (None if axes else "demo")
        replaced = checked(grids.Block, "grid", axes).given()
        published = {row.cell for row in paper.rows()}
        found: dict[tuple[str, int], tuple[tuple[bool, int], Cell]] = {}
        for block in grids.blocks(grid) if grid else [grids.Block()]:
            block = block.model_copy(update=replaced)
            sections = self._sections(block.set | grids.flatten(options))
            data = checked(DataOptions, "data", sections["data"])
            train = checked(Training, "train", sections["train"])
            for loss in block.losses:
                if loss not in LOSSES:
                    raise unknown("loss", loss, LOSSES)
            for dataset, backbone, sampler in product(
                map(self._name, block.datasets), block.backbones, block.samplers
            ):
                methods = self._methods(dataset, backbone, sampler, sections, train)
                for loss, (turn, seed) in product(block.losses, enumerate(block.seeds)):
                    loss = OWN_LOSS if self.registry.sampler(sampler).own_loss else loss
                    cell = Cell(dataset, data, train, *methods, loss, seed, (*sections[sampler],))
                    order = (dataset, backbone, loss, sampler) not in published, turn
                    found.setdefault((cell.family, seed), (order, cell))
        cells = [cell for _, cell in sorted(found.values(), key=lambda entry: entry[0])]
        used = {m.name for c in cells for m in (c.backbone, c.sampler, c.peer) if m}
        for key in grids.flatten(options):
            if (name := key.rpartition(".")[0]) not in {*used, "train", "data"}:
                self.say(f"{key} changes nothing, since no run here uses {name}.")
        return cells

    def jobs(self, cells: Iterable[Cell]) -> list[Job]:
        """Those of the cells whose data can be had."""
        jobs = {job.settings.key: job for cell in cells if (job := self.job(cell))}
        return list(jobs.values())

    def job(self, cell: Cell) -> Job | None:
        if not (data := self._load(cell.dataset, cell.data)):
            return None
        settings = Settings(
            dataset=cell.dataset,
            fingerprint=data.split.fingerprint,
            data={name: getattr(cell.data, name) for name in Preparation.model_fields},
            train=cell.train.model_dump(),
            backbone=cell.backbone,
            sampler=cell.sampler,
            peer=cell.peer,
            loss=cell.loss,
            seed=cell.seed,
        )
        models = tuple(self.registry.backbone(m.name) for m in (cell.backbone, cell.peer) if m)
        return Job(
            settings, data.split, data.summary, self.registry.sampler(cell.sampler.name), models
        )

    def _load(self, name: str, options: DataOptions) -> Dataset | None:
        if (name, options) not in self._loaded and name not in self.unavailable:
            try:
                data = load(self.origins[name], self.data_dir, self.offline, **vars(options))
            except UnavailableError as error:
                self.unavailable[name] = str(error)
                self.say(str(error))
                return None
            self._loaded[name, options] = data
            self.say(f"{name}: {data.summary}")
            if name == "kuairand":
                counts = "{:,} users, {:,} items, {:,} events".format(*paper.TABLE2[name])
                self.say(f"{SOURCES[name].about}. The paper has {counts}.")
        return self._loaded.get((name, options))

    def _name(self, given: str) -> str:
        if given in self.origins and not isinstance(self.origins[given], str):
            return given  # a DataFrame
        name = dataset_name(given)
        other = self.origins.setdefault(name, given)
        if not isinstance(other, str) or Path(other).resolve() != Path(given).resolve():
            raise InputError(f"Two data sets would be called {name!r}: rename {given}.")
        return name

    def _sections(self, options: Mapping[str, Any]) -> defaultdict[str, dict[str, Any]]:
        sections: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        known = ["train", "data", *self.registry.versions]
        for key, value in options.items():
            section, _, name = key.rpartition(".")
            if not section:
                raise InputError(f"An option is GROUP.NAME, such as train.epochs, not {key!r}.")
            if section not in known:
                raise unknown("group of options", section, known)
            sections[section][name] = value
        for section in sections.keys() - {"train", "data"}:
            self.registry.method(section, sections[section])
        return sections

    def _methods(
        self,
        dataset: str,
        backbone: str,
        sampler: str,
        sections: Mapping[str, Any],
        train: Training,
    ) -> tuple[Method, Method, Method | None]:
        kind = self.registry.sampler(sampler)
        method = self.registry.method(sampler, sections[sampler], dataset)
        with blame(kind, InputError):
            peer = kind(**method.options).peer(backbone)
        models = []
        for name in filter(None, (backbone, peer)):
            if not self.registry.backbone(name).causal and train.schedule == "packed":
                raise InputError(
                    f"{self.registry.backbone(name).__name__} is not causal, so the packed "
                    "schedule would show it its targets. Use --set train.schedule=prefix."
                )
            models.append(model := self.registry.method(name, sections[name]))
            built: Any = self.registry.backbone(name)
            _try_building(built, train.window, json.dumps(model.options))
        return models[0], method, models[1] if peer else None


@cache
def _try_building(kind: Any, window: int, options: str) -> None:
    """Options that do not fit together are refused now, not once for each run."""
    with blame(kind, InputError), torch.random.fork_rng([]):
        kind(10, window, **json.loads(options))


def targets_of(cell: Cell) -> int:
    """A guess that needs no data, and so is the same on every machine."""
    return SOURCES[cell.dataset].train_targets if cell.dataset in SOURCES else 100_000


def shard(cells: list[Cell], index: int, count: int, keep_seeds_together: bool) -> list[Cell]:
    """Share `index` (from 1) of `count` shares of like cost."""
    if not 1 <= index <= count:
        raise InputError(f"A shard is I/N with I from 1 to N, not {index}/{count}.")
    loads, owners, mine = [0.0] * min(count, len(cells)), dict[object, int](), []
    for number, cell in enumerate(cells):
        lightest = loads.index(min(loads))
        owner = owners.setdefault(cell.family if keep_seeds_together else number, lightest)
        loads[owner] += targets_of(cell) * step_cost(cell.backbone, cell.sampler, cell.peer)
        if owner == index - 1:
            mine.append(cell)
    return mine
