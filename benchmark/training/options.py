"""The options of training, for `--set train.NAME`."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from ...core.options import Options, option


class Training(Options):
    schedule: Literal["packed", "prefix"] = option("packed", "how targets are batched")
    epochs: PositiveInt = option(500, "the cap on epochs")
    patience: PositiveInt = option(
        50, "stop after this many epochs without a better NDCG@20, unless it is rising"
    )
    batch: PositiveInt = option(1024, "targets a step")
    learning_rate: PositiveFloat = option(0.001, "of Adam")
    window: PositiveInt = option(50, "the most items that a model reads")
