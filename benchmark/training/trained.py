"""Keeping a run's best model, and scoring with it later."""

__lazy_modules__ = ["pandas"]  # A worker has no use for it, and starts sooner without.

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...backbones import Backbone
from ...core.component import construct
from ...core.errors import InputError
from ...datasets.batches import Schedule
from ...datasets.sequences import Sequences, Targets
from ..plugins.registry import Plugin, Registry
from ..plugins.versions import BUILT_IN
from ..storage.protocols import frozen_values
from ..storage.settings import Settings
from ..storage.store import Store
from ..storage.weights import Weights
from .job import Job

type Ids = pd.Index[str]


@dataclass(frozen=True)
class TrainedModel:
    backbone: Backbone
    item_ids: Ids
    prefix: bool

    @torch.no_grad()
    def score(self, histories: Iterable[Iterable[object]]) -> pd.DataFrame:
        """A row a history (item ids as in the data, oldest first) and a column an item."""
        rows = []
        for history in histories:
            ids = [] if isinstance(history, str) else [str(item) for item in history]
            if not ids:
                raise InputError("Each history must be a list of at least one item id.")
            if (items := self.item_ids.get_indexer(pd.Index(ids))).min() < 0:
                raise InputError(f"The model has no item {ids[items.argmin()]!r}.")
            rows.append(items.tolist())
        if not rows:
            return pd.DataFrame(columns=self.item_ids, dtype="float32")
        scores = self._queries(rows) @ self.backbone.table.T
        return pd.DataFrame(scores.numpy(), columns=self.item_ids)

    def probe(self) -> Tensor:
        """Its queries for a short and a long history of the catalogue's first items."""
        items = [place % len(self.item_ids) for place in range(self.backbone.window)]
        return self._queries([items[:2], items])

    @torch.no_grad()
    def _queries(self, histories: list[list[int]]) -> Tensor:
        model, ones = self.backbone, np.ones(len(histories), np.int64)
        rows = [[*items, 0] for items in histories]  # The last stands for the item to come.
        targets = Targets(Sequences.from_lists(rows, len(self.item_ids)), ones, ones)
        schedule = Schedule(targets, model.window, self.prefix, self.prefix and model.reads_padding)
        return torch.cat([model.queries(batch) for batch in schedule.evaluation()])


def _rebuild(
    kind: type[Backbone], settings: Settings, parameters: dict[str, Tensor], item_ids: list[str]
) -> TrainedModel:
    train = settings.train.options
    # An option that was added since the run has the value that the run's protocol gives it.
    options = frozen_values(settings.protocol, kind.name) | settings.backbone.options
    model = construct(kind, options, len(item_ids), train["window"])
    model.load_state_dict(parameters)
    return TrainedModel(model.eval(), pd.Index(item_ids), train["schedule"] == "prefix")


def weights_to_keep(job: Job, parameters: dict[str, Tensor]) -> Weights:
    item_ids = list(job.split.item_ids)
    probe = _rebuild(job.backbones[0], job.settings, parameters, item_ids).probe()
    arrays = {name: tensor.cpu().numpy() for name, tensor in parameters.items()}
    return Weights(arrays, item_ids, probe.numpy())


def load_model(
    key: str, results: str | Path = "results/local", plugins: Iterable[Plugin] = ()
) -> TrainedModel:
    """The best model of the run with this `key` (a column of `runs.csv`), if it was kept."""
    store = Store(Path(results), read_only=True)
    record = next((record for record in store.records() if record.stored_key == key), None)
    if record is None:
        raise InputError(f"{results} has no run with the key {key!r}.")
    settings, registry = record.settings, Registry(plugins)
    if not (path := store.weights_path(record)).exists():
        raise InputError(f"The weights of {settings.label} were not kept: use --keep-weights.")
    weights, kind = Weights.load(path), registry.backbone(settings.backbone.name)
    changed = f"{kind.__name__} has changed since {settings.label} was trained"
    parameters = {name: torch.from_numpy(array) for name, array in weights.parameters.items()}
    try:
        model = _rebuild(kind, settings, parameters, weights.item_ids)
    except (RuntimeError, InputError) as error:
        raise InputError(f"{changed}: {error}") from None
    if weights.probe is None:
        if kind not in BUILT_IN:
            message = f"nsbench 0.1 stored these weights, and left no way to tell if {changed}."
            warnings.warn(message, stacklevel=2)
    elif registry.versions[kind.name] != settings.backbone.version:
        tolerance = 1e-4 * np.abs(weights.probe).max()
        if not np.allclose(model.probe(), weights.probe, rtol=0, atol=tolerance):
            raise InputError(f"{changed}: it gives other scores with the same weights.")
    return model
