"""Tests that every sampler must pass. Inherit them under pytest:

class TestMine(SamplerContract):
    sampler = Mine
"""

import copy
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch

from ..core.component import construct
from ..datasets.batches import Batch, Schedule
from ..datasets.sequences import Sequences, Targets
from .base import Sampler, why_not_saved
from .losses import LOSSES
from .step import Step, logged_number
from .weights import (
    own_weights,
    refuse_unmoved,
    refuse_untrained,
    state_to_save,
    stray_weights,
    weights_to_train,
)

WIDTH = 64


class Trial:
    """A sampler on random data, with a table of item embeddings for a model."""

    def __init__(self, sampler: Sampler, n_items: int = 300, longest: int = 70) -> None:
        torch.manual_seed(0)
        rng = np.random.default_rng(0)
        lists = [rng.choice(n_items, length, replace=False) for length in range(2, longest, 5)]
        train = Sequences.from_lists(lists, n_items)
        train = replace(train, times=np.arange(len(train.events)))
        self.schedule = Schedule(Targets(train, train.lengths - 1, np.arange(len(train))))
        self.tables = (torch.randn(2, n_items, WIDTH) * 0.3).requires_grad_()
        self.sampler, self.has_peer = sampler, sampler.peer("sasrec") is not None
        sampler.prepare(train, self.tables[0].detach())

    def epoch(self, epoch: int, loss: str = "bce", seed: int = 0) -> list[Step]:
        torch.manual_seed(seed + epoch)
        generator, steps = torch.Generator().manual_seed(seed + epoch), []
        for batch in self.schedule.training(128, np.random.default_rng(epoch)):
            step, peer = (
                Step.from_batch(batch, partial(_last_items, table), table, epoch, loss, generator)
                for table in self.tables
            )
            step.peer_step = peer if self.has_peer else None
            step.log["loss"] = self.sampler.loss(step)
            for name, value in step.log.items():
                logged_number(name, value)
            steps.append(step)
        with torch.no_grad():
            self.sampler.end_epoch(epoch, self.tables[0].detach())
        return steps

    def losses(self, *epochs: int, seed: int = 0) -> list[float]:
        return [s.log["loss"].item() for epoch in epochs for s in self.epoch(epoch, seed=seed)]


def _last_items(table: torch.Tensor, batch: Batch) -> torch.Tensor:
    return table[batch.at_targets(batch.items)]


class SamplerContract:
    sampler: ClassVar[type[Sampler]]
    options: ClassVar[dict[str, Any]] = {}

    def trial(self, **sizes: int) -> Trial:
        return Trial(construct(self.sampler, self.options), **sizes)

    def test_the_loss_is_a_finite_scalar_that_trains_the_model(self) -> None:
        for loss in LOSSES:
            trial = self.trial()
            for step in trial.epoch(0, loss):
                value = step.log["loss"]
                assert value.shape == (), "the loss must be a scalar"
                assert value.isfinite(), "the loss must be finite"
                (gradient,) = torch.autograd.grad(value, trial.tables)
                assert gradient.isfinite().all(), "the gradient must be finite"
                assert gradient[0].any(), "the gradient must reach the model"

    def test_its_own_weights_are_trained(self) -> None:
        trial = self.trial()
        weights = own_weights(trial.sampler)
        steps, strays = [], []
        for epoch in 0, 1:
            steps += trial.epoch(epoch)
            strays.append(stray_weights(steps[-1].log["loss"], weights.parameters()))
        refuse_unmoved(*strays)
        torch.stack([step.log["loss"] for step in steps]).sum().backward()
        refuse_untrained(trial.sampler, [*weights.parameters(), trial.tables])
        for weight in weights_to_train(trial.sampler):
            gets_gradient = weight.grad is not None and weight.grad.any()
            assert gets_gradient, (
                f"a weight of the shape {list(weight.shape)} gets no gradient, so it never moves. "
                "select() runs without gradients: use it in loss(), or freeze it with "
                "requires_grad_(False)"
            )

    def test_no_negative_is_the_target_or_its_history(self) -> None:
        self._check_exclusions(self.trial())

    def test_a_catalogue_smaller_than_the_pool(self) -> None:
        self._check_exclusions(self.trial(n_items=13, longest=13))

    def _check_exclusions(self, trial: Trial) -> None:
        for step in (step for epoch in range(3) for step in trial.epoch(epoch)):
            assert step.log["loss"].isfinite(), "the loss must be finite"
            if step.negatives is not None and len(step.negatives) == len(step):  # not shared
                assert not step.seen(step.negatives).any(), (
                    "a negative is the target or its history"
                )

    def test_one_seed_gives_one_result(self) -> None:
        assert self.trial().losses(0, 1) == self.trial().losses(0, 1), "it has chance of its own"

    def test_saved_state_resumes_exactly(self) -> None:
        unbroken, resumed = self.trial(), self.trial()
        unbroken.losses(0, 1)
        state = copy.deepcopy(state_to_save(unbroken.sampler))
        own_weights(resumed.sampler).load_state_dict(own_weights(unbroken.sampler).state_dict())
        resumed.sampler.restore(state)
        assert resumed.losses(2, 3) == unbroken.losses(2, 3), "state() leaves something out"
        if why := why_not_saved(state_to_save(unbroken.sampler), unbroken.tables):
            warnings.warn(why, stacklevel=1)

    def test_every_value_of_the_search_space_runs(self) -> None:
        for option, values in self.sampler.space.items():
            for value in values:
                losses = Trial(construct(self.sampler, self.options | {option: value})).losses(0)
                assert np.isfinite(losses).all(), (
                    f"{option}={value} gives a loss that is not finite"
                )
