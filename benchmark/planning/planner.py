"""From what a user asks for to the runs that answer it, checked before any of them trains."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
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
from ..plugins.side_files import with_files
from ..reports.paper import facts
from ..storage import protocols
from ..storage.settings import OWN_LOSS, Group, Method, Settings, Setup
from ..training.job import Job
from ..training.options import Training
from .grids.model import Block
from .plans import Plan

FEW_TARGETS = 500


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

    def expand(self, block: Block) -> Iterator[Plan]:
        if block.search and not block.tune:
            raise InputError(f"To search {next(iter(block.search))}, give a budget: --tune N.")
        for key, values in block.search.items():
            if key.startswith("data."):
                raise InputError(f"{key} cannot be searched, since it changes what is validated.")
            for value in values if key != "loss" else ():
                self._sections({key: value})
        swept = [{key: value} for key, values in block.sweep.items() for value in values]
        names = map(self._name, block.datasets), block.backbones, block.samplers, block.losses
        for (dataset, backbone, sampler, loss), more in product(product(*names), swept or [{}]):
            plan = self.plan(dataset, backbone, sampler, loss, block.set | more)
            plan = replace(plan, budget=block.tune, search=block.search)
            yield from (with_seed(plan, seed) for seed in block.seeds)

    def plan(
        self, dataset: str, backbone: str, sampler: str, loss: str, options: dict[str, Any]
    ) -> Plan:
        """With seed 0."""
        if loss not in LOSSES:
            raise unknown("loss", loss, LOSSES)
        sections, kind = self._sections(options), self.registry.sampler(sampler)
        data = checked(DataOptions, "data", sections["data"])
        train = checked(Training, "train", sections["train"])

        def method(name: str) -> Method:
            conditions = f"dataset={dataset}", f"schedule={train.schedule}"
            found = self.registry.method(name, sections[name], conditions)
            return with_files(found, self.registry.kind(name))

        def model(name: str) -> Method:
            model_kind: Any = self.registry.backbone(name)
            _check_backbone(model_kind, train, json.dumps((found := method(name)).options))
            return found

        chosen = method(sampler)
        with blame(kind, InputError):
            peer = construct(kind, chosen.options).peer(backbone)
        setup = Setup(
            protocol=protocols.CURRENT,
            dataset=dataset,
            backbone=model(backbone),
            sampler=chosen,
            peer=model(peer) if peer else None,
            loss=OWN_LOSS if kind.own_loss else loss,
            seed=0,
            data=_group("data", Preparation, data),
            train=_group("train", Training, train),
        )
        return Plan(setup, data, loss, options)

    def jobs(self, plans: Iterable[Plan]) -> list[Job]:
        """Those of the plans whose data can be had."""
        jobs = {job.settings.key: job for plan in plans if (job := self.job(plan))}
        return list(jobs.values())

    def job(self, plan: Plan) -> Job | None:
        if not (data := self._load(plan.setup.dataset, plan.data)):
            return None
        settings = Settings(**plan.setup.fields(), fingerprint=data.split.fingerprint)
        sampler = self.registry.sampler(settings.sampler.name)
        models = tuple(self.registry.backbone(model.name) for model in settings.models)
        return Job(settings, data.split, data.summary, sampler, models, self.registry.folders)

    def _load(self, name: str, options: DataOptions) -> Dataset | None:
        if (name, options) not in self._loaded and name not in self.unavailable:
            try:
                origin = self.origins.get(name, name)  # A stored run may name a built-in.
                data = load(origin, self.data_dir, self.offline, **vars(options))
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


def in_running_order(plans: Iterable[Plan]) -> list[Plan]:
    """The distinct plans: the paper's first, and among those the first seeds first."""
    published, turns = {row.cell for row in facts.rows()}, Counter[str]()
    found: dict[tuple[str, int], tuple[tuple[bool, int], Plan]] = {}
    for plan in plans:
        s = plan.setup
        if (plan.family, s.seed) not in found:
            cell = s.dataset, s.backbone.name, s.loss, s.sampler.name
            found[plan.family, s.seed] = (cell not in published, turns[plan.family]), plan
            turns[plan.family] += 1
    return [plan for _, plan in sorted(found.values(), key=lambda entry: entry[0])]


def with_seed(plan: Plan, seed: int) -> Plan:
    return replace(plan, setup=plan.setup.with_seed(seed))


@cache
def _check_backbone(kind: Any, train: Training, options: str) -> None:
    """Options that do not fit together are refused now, not once for each run."""
    if not kind.causal and train.schedule == "packed":
        raise InputError(
            f"{kind.__name__} is not causal, so the packed schedule would show it its "
            "targets. Use --set train.schedule=prefix."
        )
    with blame(kind, InputError), torch.random.fork_rng([]):
        construct(kind, json.loads(options), 10, train.window)
