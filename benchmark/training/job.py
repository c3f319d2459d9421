"""A run, ready to train."""

from dataclasses import dataclass

from ...backbones import Backbone
from ...datasets.sequences import Split
from ...datasets.summary import Summary
from ...samplers import Sampler
from ..storage.records import HeldOut
from ..storage.settings import Settings
from .options import Training


@dataclass(frozen=True)
class Job:
    """A run's settings, with the data and classes that they name."""

    settings: Settings
    split: Split
    summary: Summary
    sampler: type[Sampler]
    backbones: tuple[type[Backbone], ...]
    """The model, then its peer if it has one."""
    folders: tuple[str, ...] = ()
    """Where a plug-in finds the files that it imports while it trains."""

    @property
    def options(self) -> Training:
        return Training(**self.settings.train.options)

    def held_out(self) -> HeldOut:
        test, counts = self.split.test, self.split.train.sequences.counts()
        return HeldOut(
            users=[self.split.user_ids[user] for user in test.target_users],
            history_lengths=test.history_lengths.tolist(),
            popularity=counts[test.target_items].tolist(),
            item_counts=counts.tolist(),
        )
