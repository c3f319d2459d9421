"""`runs.csv`: a row a run."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ..storage.records import Record
from .metrics import LIST_METRICS, METRICS, list_metric, mean_metric

COLUMNS = [
    *("dataset", "backbone", "loss", "sampler", "seed", "protocol", "schedule", "split"),
    *("epochs", "best_epoch", "reached_cap", "collapsed"),
    *("train_targets", "train_seconds_per_epoch", "valid_seconds_per_epoch"),
    *(*METRICS, "mrr", *LIST_METRICS, "valid_ndcg@20", "options"),
    *("device", "threads", "kernels", "shared_gpu", "reused", "stale", "fingerprint", "key"),
]


def runs_frame(
    records: Iterable[Record], stale: Collection[str] = (), metrics: Iterable[str] = ()
) -> pd.DataFrame:
    """`metrics` are further columns."""
    more = [name for name in dict.fromkeys(metrics) if name not in COLUMNS]
    rows = [_row(record, more) | {"stale": record.key in stale} for record in records]
    order = ["dataset", "backbone", "loss", "sampler", "protocol", "options", "seed", "key"]
    return pd.DataFrame(rows, columns=COLUMNS + more).sort_values(order, ignore_index=True)


def _row(record: Record, more: list[str]) -> dict[str, object]:
    settings, ranks = record.settings, np.array(record.ranks, dtype=np.float64)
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
        **{name: mean_metric(name, ranks) for name in (*METRICS, "mrr", *more)},
        **{name: list_metric(name, record.top_counts) for name in LIST_METRICS},
        "collapsed": record.collapsed,
        "shared_gpu": record.shared_gpu,
        "reused": record.reused,
        "valid_ndcg@20": record.validation,
        "options": " ".join([*settings.changes, *options]),
        **{name: record.environment.get(name) for name in ("device", "threads", "kernels")},
        "fingerprint": settings.fingerprint,
        "key": record.stored_key,
    }
