"""`runs.csv`: a row a run."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ..storage.records import METRICS, Record

COLUMNS = (
    "dataset", "backbone", "loss", "sampler", "seed", "schedule", "split",
    "epochs", "best_epoch", "reached_cap",
    "train_targets", "train_seconds_per_epoch", "valid_seconds_per_epoch",
    *METRICS, "valid_ndcg@20", "options", "device", "threads", "stale", "fingerprint", "key",
)  # fmt: skip


def runs_frame(records: Iterable[Record], stale: Collection[str] = ()) -> pd.DataFrame:
    rows = []
    for r in records:
        s = r.settings
        options = [f"{m.name}.{name}={m.options[name]}" for m in s.methods for name in m.changed]
        rows.append((
            s.dataset, s.backbone.name, s.loss, s.sampler.name, s.seed,
            s.train["schedule"], s.data["split"], r.epochs, r.best_epoch, r.reached_cap,
            r.data.targets[0], r.epoch_seconds, float(np.median(r.curve("valid_seconds"))),
            *r.metrics.values(), r.validation, " ".join([*s.changes, *options]),
            r.environment.get("device"), r.environment.get("threads"), r.key in stale,
            s.fingerprint, r.key,
        ))  # fmt: skip
    frame = pd.DataFrame(rows, columns=COLUMNS)
    order = ["dataset", "backbone", "loss", "sampler", "options", "seed", "key"]
    return frame.sort_values(order, ignore_index=True)
