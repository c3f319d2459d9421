"""Tests that every backbone must pass. Inherit them under pytest:

class TestMine(BackboneContract):
    backbone = Mine
"""

from typing import Any, ClassVar

import numpy as np
import torch

from ..core.component import construct
from ..datasets.batches import Batch, Schedule
from ..datasets.sequences import Sequences, Targets
from .base import Backbone
from .checks import leaks, mixes_windows

N_ITEMS, WINDOW = 40, 10


class BackboneContract:
    backbone: ClassVar[type[Backbone]]
    options: ClassVar[dict[str, Any]] = {}

    def model(self, seed: int = 0) -> Backbone:
        torch.manual_seed(seed)
        return construct(self.backbone, self.options, N_ITEMS, WINDOW)

    def batches(self, lengths: tuple[int, ...] = (2, 25, 7)) -> list[Batch]:
        """The same targets under each schedule that the backbone may use."""
        lists = [np.random.default_rng(n).integers(N_ITEMS, size=n) for n in lengths]
        sequences = Sequences.from_lists(lists, N_ITEMS)
        targets = Targets(sequences, sequences.lengths - 1, np.arange(len(lengths)))
        schedules = [Schedule(targets, WINDOW, prefix=True, pad=self.backbone.reads_padding)]
        schedules += [Schedule(targets, WINDOW)] if self.backbone.causal else []
        return [next(schedule.evaluation()) for schedule in schedules]

    def test_every_parameter_gets_a_finite_gradient(self) -> None:
        for batch in self.batches():
            model = self.model()
            queries = model.queries(batch)
            (queries * torch.randn_like(queries)).sum().backward()
            for name, parameter in model.named_parameters():
                if parameter.requires_grad:
                    assert parameter.grad is not None, f"{name} is not used"
                    assert parameter.grad.isfinite().all(), f"{name}'s gradient is not finite"

    def test_a_causal_backbone_reads_no_later_item(self) -> None:
        model = self.model()
        for parameter in model.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
        assert not (self.backbone.causal and leaks(model)), "set causal = False"
        assert not mixes_windows(model), "a query depends on more than its own window"

    @torch.no_grad()
    def test_a_query_does_not_depend_on_the_rest_of_the_batch(self) -> None:
        model = self.model().eval()
        for together, alone in zip(self.batches(), self.batches((7,)), strict=True):
            expected = model.queries(alone)
            torch.testing.assert_close(model.queries(together)[-6:], expected, rtol=1e-3, atol=1e-4)

    @torch.no_grad()
    def test_the_state_dict_holds_the_whole_model(self) -> None:
        model, other = self.model().eval(), self.model(seed=1).eval()
        other.load_state_dict(model.state_dict())
        for batch in self.batches():
            assert torch.equal(model.queries(batch), other.queries(batch))
