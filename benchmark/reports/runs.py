"""`runs.csv`: a row a run."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ..storage.records import Record
from .metrics import METRICS, mean_metric

COLUMNS = [
    *("dataset", "backbone", "loss", "sampler", "seed", "protocol", "schedule", "split"),
    *("epochs", "best_epoch", "reached_cap"),
    *("train_targets", "train_seconds_per_epoch", "valid_seconds_per_epoch"),
    *(*METRICS, "valid_ndcg@20", "options"),
    *("device", "threads", "kernels", "stale", "fingerprint", "key"),
]


def runs_frame(records: Iterable[Record], stale: Collection[str] = ()) -> pd.DataFrame:
    rows = [_row(record) | {"stale": record.key in stale} for record in records]
    order = ["dataset", "backbone", "loss", "sampler", "protocol", "options", "seed", "key"]
    return pd.DataFrame(rows, columns=COLUMNS).sort_values(order, ignore_index=True)


def _row(record: Record) -> dict[str, object]:
    settings, ranks = record.settings, np.array(record.ranks)
    options = [text for method in settings.methods for text in method.spelt(f"{method.name}.")]
    return {
        "dataset": settings.dataset,
        "backbone": settings.backbone.name,
        "loss": settings.loss,
        "sampler": settings.sampler.name,
        "seed": settings.seed,
        "protocol": settings.protocol,
        "schedule": settings.train.options["schedule"],
        "split": settings.data.options["split"],
        "epochs": record.epochs,
        "best_epoch": record.best_epoch,
        "reached_cap": record.reached_cap,
        "train_targets": record.data.targets[0],
        "train_seconds_per_epoch": record.epoch_seconds,
        "valid_seconds_per_epoch": float(np.median(record.curve("valid_seconds"))),
        **{name: mean_metric(name, ranks) for name in METRICS},
        "valid_ndcg@20": record.validation,
        "options": " ".join([*settings.changes, *options]),
        **{name: record.environment.get(name) for name in ("device", "threads", "kernels")},
        "fingerprint": settings.fingerprint,
        "key": record.stored_key,
    }
