"""A replayed backbone against the same one run directly. Without a GPU, replaying is calling."""

import numpy as np
import pytest
import torch
from helpers import all_targets, needs_gpu, random_lists

from nsbench import backbones
from nsbench.benchmark.training import replay
from nsbench.benchmark.training.optimiser import FlatAdam
from nsbench.datasets.batches import Schedule
from nsbench.kernels import use_kernels
from nsbench.kernels.tape import final_backward

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
TARGETS = all_targets(random_lists([2, 9, 30, 4, 12, 3, 3, 2, 7, 5] * 4, 40), 40)


@pytest.fixture(autouse=True)
def _without_a_gpu(monkeypatch):
    if not ON_GPU:
        monkeypatch.setattr(replay, "record", lambda functions: map(torch.enable_grad(), functions))
    with use_kernels(ON_GPU):
        yield


def batches(size, **options):
    schedule = Schedule(TARGETS, window=10, device=DEVICE, **options)
    return list(schedule.training(size, np.random.default_rng(0)))


@pytest.mark.parametrize("prefix", [False, True], ids=["packed", "prefix"])
@pytest.mark.parametrize("kind", backbones.BUILT_IN, ids=lambda kind: kind.name)
def test_queries_and_gradients_as_weights_and_batches_change(kind, prefix):
    model = kind(40, 10, dropout=0).to(DEVICE)
    optimiser, replayed = FlatAdam(model.parameters(), 0.01), replay.Replayed(model)
    options, recordings = {"prefix": prefix, "pad": prefix and kind.reads_padding}, set()
    for batch in batches(20, **options)[:4] + batches(90, **options) + batches(5, **options)[:2]:
        upstream = torch.randn(len(batch.targets), 64, device=DEVICE)
        final_backward(((expected := model(batch)) * upstream).sum())
        gradient, scale = optimiser.gradient.clone(), optimiser.gradient.abs().max().item()
        optimiser.gradient.zero_()
        loss = ((found := replayed(batch)) * upstream).sum()
        (asked,) = torch.autograd.grad(loss, model.table, retain_graph=True)
        final_backward(loss)
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(optimiser.gradient, gradient, rtol=1e-3, atol=1e-4 * scale)
        torch.testing.assert_close(asked, model.table.grad, rtol=1e-3, atol=1e-4 * scale)
        optimiser.step()
        recordings.add(replayed.recording)
    assert 2 <= len(recordings) <= 4


def test_dropout_is_drawn_at_each_replay_from_the_seed():
    replayed, batch = replay.Replayed(backbones.SASRec(40, 10).to(DEVICE)), batches(90)[0]
    replayed(batch)
    torch.manual_seed(1)
    first, second = replayed(batch), replayed(batch)
    torch.manual_seed(1)
    assert torch.equal(replayed(batch), first)
    assert not torch.allclose(first, second, atol=0.1)


def test_gradients_that_a_replay_cannot_give_are_errors():
    model, batch = backbones.SASRec(40, 10).to(DEVICE), batches(90)[0]
    replayed = replay.Replayed(model)
    earlier, later = replayed(batch), replayed(batch)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        earlier.sum().backward()
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(later.sum(), model.table, create_graph=True)


@needs_gpu
def test_a_subclass_is_not_replayed_unasked():
    class Changed(backbones.SASRec):
        pass

    assert isinstance(replay.training_pass(backbones.SASRec(40).cuda()), replay.Replayed)
    assert not isinstance(replay.training_pass(Changed(40).cuda()), replay.Replayed)
