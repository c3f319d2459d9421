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

from ...core.component import construct
from ...core.errors import InputError, UnavailableError, unknown
from ...core.options import Options, checked
from ...datasets.catalogue import SOURCES
from ...datasets.loading import BUILT_IN, Dataset, Origin, dataset_name, load
from ...datasets.options import DataOptions, Preparation
from ...samplers.losses import LOSSES
from ..plugins.blame import blame
from ..plugins.registry import Registry
from ..reports.paper import facts
from ..storage import protocols
from ..storage.settings import OWN_LOSS, Axes, Group, Method, Settings
from ..training.job import Job
from ..training.options import Training
from . import grids

FEW_TARGETS = 500


class Plan(Axes, frozen=True):
    """A run, before its data is read."""

    data: DataOptions
    train: Training
    fixed: tuple[str, ...]
    """The sampler's options that the user set, which tuning leaves alone."""

    @property
    def family(self) -> str:
        """The same for plans that differ only in their seed."""
        methods = [(method.name, method.options) for method in self.methods]
        return json.dumps([self.dataset, vars(self.data), vars(self.train), methods, self.loss])

    @property
    def conditions(self) -> tuple[str, ...]:
        return _conditions(self.dataset, self.train)


def _conditions(dataset: str, train: Training) -> tuple[str, ...]:
    """What a method's defaults may depend on."""
    return f"dataset={dataset}", f"schedule={train.schedule}"


def _group(name: str, model: type[Options], options: Options) -> Group:
    """The options of training or data, with their differences from the protocol."""
    values = options.model_dump(mode="json", include=set(model.model_fields))
    base = model().model_dump(mode="json") | protocols.frozen_values(protocols.CURRENT, name)
    return Group(options=values, changed=protocols.differing(values, base))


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

    def plans(
        self, grid: str | Path | None, axes: Mapping[str, Sequence[Any]], options: Mapping[str, Any]
    ) -> list[Plan]:
        """The distinct plans: the paper's first, and among those the first seeds first."""
        grid = grid or (None if axes else "demo")
        replaced = checked(grids.Block, "grid", axes).given()
        published = {row.cell for row in facts.rows()}
        found: dict[tuple[str, int], tuple[tuple[bool, int], Plan]] = {}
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
                kind, conditions = self.registry.sampler(sampler), _conditions(dataset, train)
                method = self.registry.method(sampler, sections[sampler], conditions)
                peer = self._peer(method, backbone)
                shared: dict[str, Any] = {
                    "backbone": self._model(backbone, sections[backbone], dataset, train),
                    "peer": self._model(peer, sections[peer], dataset, train) if peer else None,
                    "sampler": method,
                    "fixed": tuple(sections[sampler]),
                }
                for loss, (turn, seed) in product(block.losses, enumerate(block.seeds)):
                    loss = OWN_LOSS if kind.own_loss else loss
                    plan = Plan(
                        dataset=dataset, data=data, train=train, loss=loss, seed=seed, **shared
                    )
                    order = (dataset, backbone, loss, sampler) not in published, turn
                    found.setdefault((plan.family, seed), (order, plan))
        plans = [plan for _, plan in sorted(found.values(), key=lambda entry: entry[0])]
        used = {method.name for plan in plans for method in plan.methods}
        for key in grids.flatten(options):
            if (name := key.rpartition(".")[0]) not in {*used, "train", "data"}:
                self.say(f"{key} changes nothing, since no run here uses {name}.")
        return plans

    def jobs(self, plans: Iterable[Plan]) -> list[Job]:
        """Those of the plans whose data can be had."""
        jobs = {job.settings.key: job for plan in plans if (job := self.job(plan))}
        return list(jobs.values())

    def job(self, plan: Plan) -> Job | None:
        if not (data := self._load(plan.dataset, plan.data)):
            return None
        settings = Settings(
            **{axis: getattr(plan, axis) for axis in Axes.model_fields},
            fingerprint=data.split.fingerprint,
            protocol=protocols.CURRENT,
            data=_group("data", Preparation, plan.data),
            train=_group("train", Training, plan.train),
        )
        sampler = self.registry.sampler(plan.sampler.name)
        models = tuple(self.registry.backbone(model.name) for model in plan.models)
        return Job(settings, data.split, data.summary, sampler, models)

    def _load(self, name: str, options: DataOptions) -> Dataset | None:
        if (name, options) not in self._loaded and name not in self.unavailable:
            try:
                data = load(self.origins[name], self.data_dir, self.offline, **vars(options))
            except UnavailableError as error:
                self.unavailable[name] = str(error)
                self.say(str(error))
                return None
            self._loaded[name, options] = data
            self.say(f"{name}: {data.reading}")
            self.say(f"{name}: {data.summary}")
            if name == "kuairand":
                counts = "{:,} users, {:,} items, {:,} events".format(*facts.TABLE2[name])
                self.say(f"{SOURCES[name].about}. The paper has {counts}.")
            if name not in BUILT_IN and len(data.split.test) < FEW_TARGETS:
                more = " data.split=leave-one-out tests every user." * data.divides_users
                self.say(f"{name}: so few test targets show only large differences.{more}")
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

    def _peer(self, sampler: Method, backbone: str) -> str | None:
        kind = self.registry.sampler(sampler.name)
        with blame(kind, InputError):
            return construct(kind, sampler.options).peer(backbone)

    def _model(
        self, name: str, options: Mapping[str, Any], dataset: str, train: Training
    ) -> Method:
        kind: Any = self.registry.backbone(name)
        if not kind.causal and train.schedule == "packed":
            raise InputError(
                f"{kind.__name__} is not causal, so the packed schedule would show it its "
                "targets. Use --set train.schedule=prefix."
            )
        model = self.registry.method(name, options, _conditions(dataset, train))
        _try_building(kind, train.window, json.dumps(model.options))
        return model


@cache
def _try_building(kind: Any, window: int, options: str) -> None:
    """Options that do not fit together are refused now, not once for each run."""
    with blame(kind, InputError), torch.random.fork_rng([]):
        construct(kind, json.loads(options), 10, window)
