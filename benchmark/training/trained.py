"""A run's best weights: storing them, and scoring with them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ...backbones import Backbone
from ...core.component import construct
from ...core.errors import InputError
from ...core.files import replacing
from ...datasets.batches import Schedule
from ...datasets.sequences import Sequences, Targets
from ..plugins.registry import Plugin, Registry
from ..storage.store import Store

ITEM_IDS = "item ids"


def save_weights(path: Path, weights: Mapping[str, Any], item_ids: Sequence[str]) -> None:
    with replacing(path) as file:
        np.savez(file, **{**weights, ITEM_IDS: np.array(item_ids)})


@dataclass(frozen=True)
class TrainedModel:
    backbone: Backbone
    item_ids: "pd.Index[str]"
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
            rows.append([*items, 0])  # The last stands for the item to come.
        if not rows:
            return pd.DataFrame(columns=self.item_ids, dtype="float32")
        model, ones = self.backbone, np.ones(len(rows), np.int64)
        targets = Targets(Sequences.from_lists(rows, len(self.item_ids)), ones, ones)
        schedule = Schedule(targets, model.window, self.prefix, self.prefix and model.reads_padding)
        queries = torch.cat([model.queries(batch) for batch in schedule.evaluation()])
        return pd.DataFrame((queries @ model.table.T).numpy(), columns=self.item_ids)


def load_model(
    key: str, results: str | Path = "results/local", plugins: Iterable[Plugin] = ()
) -> TrainedModel:
    """The best model of the run with this `key` (a column of `runs.csv`), if it was kept."""
    store = Store(Path(results), read_only=True)
    settings = next((record.settings for record in store.records() if record.key == key), None)
    if settings is None:
        raise InputError(f"{results} has no run with the key {key!r}.")
    if not (path := store.path("weights", settings)).exists():
        raise InputError(f"The weights of {settings.label} were not kept: use --keep-weights.")
    with np.load(path) as file:
        arrays = dict(file)
    item_ids, train = pd.Index(arrays.pop(ITEM_IDS)), settings.train
    registry = Registry(plugins)
    kind = registry.backbone(settings.backbone.name)
    if registry.versions[kind.name] != settings.backbone.version:
        raise InputError(f"{kind.__name__} has changed since {settings.label} was trained.")
    model = construct(kind, settings.backbone.options, len(item_ids), train["window"])
    model.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return TrainedModel(model.eval(), item_ids, train["schedule"] == "prefix")
