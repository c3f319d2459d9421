"""What a sampler can reach, in nsbench's loop and in someone else's."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_law, make_job, one_batch, small_log
from torch import nn

from nsbench import samplers as S
from nsbench.benchmark.training.trainer import Trainer, train
from nsbench.core.errors import ComponentError, InputError
from nsbench.datasets import Sequences
from nsbench.samplers import Step
from nsbench.samplers.contract import SamplerContract

PAD, START = 0, 9
INPUTS = torch.tensor([[PAD, START, 1, 2], [START, 3, 4, 5]])
TARGETS = torch.tensor([[PAD, 1, 2, 6], [3, 4, 5, PAD]])


def plain_step(lists, n_items):
    batch, table = one_batch(lists, n_items), torch.randn(n_items, 8).requires_grad_()
    return Step(torch.randn(len(batch.targets), 8), table, batch.targets, batch.history)


def test_draws_weighted_row_by_row(both_paths):
    step, weights = (
        plain_step([[0, 1]] * 4000, 6),
        torch.tensor([[9.0, 9, 1, 2, 3, 0], [9, 9, 0, 0, 1, 4]]),
    )
    drawn, columns = step.weighted(weights.repeat(2000, 1), 2), step.choose(weights.repeat(2000, 1))
    for row in 0, 1:
        assert_law(drawn[row::2], weights[row] * (torch.arange(6) > 1))
        assert_law(columns[row::2], weights[row])


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -1.0])
def test_weights_that_are_no_law_are_refused(bad):
    with pytest.raises(InputError, match="finite, and not negative"):
        plain_step([[0, 1]], 3).weighted(torch.tensor([[1, 1, bad]]))


def test_shared_negatives_leave_out_each_targets_history(both_paths):
    step = plain_step([[0, 1, 2], [3, 4]], 6)
    items = step.shared(6)
    assert sorted(items[0].tolist()) == list(range(6))
    terms = nn.functional.softplus(scores := step.queries @ step.table.T)
    expected = terms[0, 2:].sum() + terms[1, 3:].sum() + terms[2, [0, 1, 2, 5]].sum()
    expected += nn.functional.softplus(-scores[range(3), [1, 2, 4]]).sum()
    found, expected = step.loss(items), expected / 3
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, step.table) for loss in (found, expected))
    )
    assert_law(step.shared(3000, torch.arange(6)), np.arange(6))


def test_a_batch_of_sequences_with_two_special_ids():
    queries, table = torch.randn(2, 4, 8), torch.randn(10, 8)
    step = Step.from_tensors(
        queries, table, TARGETS, INPUTS, padding=[PAD, START], users=torch.tensor([7, 8])
    )
    assert step.targets.tolist() == [1, 2, 6, 3, 4, 5]
    assert step.users.tolist() == [7, 7, 7, 8, 8, 8]
    assert torch.equal(step.queries, torch.cat([queries[0, 1:], queries[1, :3]]))
    barred = [{1}, {1, 2}, {1, 2, 6}, {3}, {3, 4}, {3, 4, 5}]
    assert [set(range(1, 9)) - set(row) for row in step.uniform(10).tolist()] == barred
    assert step.seen(torch.tensor([[6]]), later=True)[:, 0].tolist() == [True] * 3 + [False] * 3
    masked = Step.from_tensors(queries, table, TARGETS, INPUTS, padding=PAD, mask=TARGETS > 4)
    assert masked.targets.tolist() == [6, 5]


def test_the_padding_id_is_refused_as_a_target():
    tensors = torch.randn(2, 8), torch.randn(10, 8), TARGETS[:, -1], INPUTS
    with pytest.raises(InputError, match="A target is the padding id 0"):
        Step.from_tensors(*tensors, padding=PAD)
    assert Step.from_tensors(*tensors, padding=PAD, mask=torch.tensor([1, 0])).targets.tolist() == [
        6
    ]


@pytest.mark.parametrize("stored_as", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", S.BUILT_IN)
def test_every_sampler_serves_under_mixed_precision(kind, stored_as):
    sampler, layer = kind(), nn.Linear(64, 64)
    table = nn.Parameter(torch.randn(10, 64, dtype=stored_as))
    sampler.prepare(Sequences.from_lists([[START, 1, 2, 6], [START, 3, 4, 5]], 10), table.detach())
    ids = torch.tensor([[0, 0, 1, 2], [3, 4, 5, 0]])
    for epoch in range(4):
        with torch.autocast("cpu", torch.bfloat16):
            model = layer(table[INPUTS]), table
            assert model[0].dtype == torch.bfloat16
            more = {"padding": [PAD, START], "target_ids": ids, "epoch": epoch, "peer": model}
            loss = sampler.loss(step := Step.from_tensors(*model, TARGETS, INPUTS, **more))
        loss.backward()
        sampler.end_epoch(epoch, table)
        assert step.negatives is None or not step.seen(step.negatives).any()
    assert layer.weight.grad.isfinite().all()
    assert layer.weight.grad.any()


class Learning(S.RNS):
    name = "learning"

    def prepare(self, train, table):
        self.scale = nn.Parameter(torch.ones(()))
        self.maps = {"query": nn.Linear(64, 64)}

    def loss(self, step):
        queries = self.maps["query"](step.queries) * self.scale
        return super().loss(replace(step, queries=queries))


def test_a_samplers_weights_are_trained_and_resumed(tmp_path):
    job = make_job(Learning, dataset=small_log("log.csv"), epochs=4)
    trainer = Trainer(job, torch.device("cpu"))
    before = [weight.detach().clone() for weight in trainer.sampler.parameters()]
    trainer.run_epoch()
    assert len(before) == 3
    assert not any(map(torch.equal, before, trainer.sampler.parameters()))

    def stop(epoch, best_epoch):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(job, "cpu", tmp_path / "state.pt", on_epoch=stop)
    resumed, _ = train(job, "cpu", tmp_path / "state.pt", say=(said := []).append)
    assert said == ["going on from epoch 2"]
    assert resumed.curves["loss"] == train(job)[0].curves["loss"]


class Clearing(Learning):
    name = "clearing"

    def prepare(self, train, table):
        super().prepare(train, table)
        self.own = torch.optim.SGD([self.scale], lr=0)

    def loss(self, step):
        self.maps["query"].zero_grad()
        step.log["coverage"] = torch.tensor(7.0)
        return super().loss(step)


def test_a_sampler_may_clear_its_gradients_keep_an_optimiser_and_log_any_name():
    trainer = Trainer(make_job(Clearing, dataset=small_log("log.csv")), torch.device("cpu"))
    before = trainer.sampler.maps["query"].weight.clone()
    trainer.run_epoch()
    assert not torch.equal(before, trainer.sampler.maps["query"].weight)
    assert trainer.sampler.scale == 1
    assert trainer.curve("own_coverage") == [7]


class Late(S.RNS):
    name, scale = "late", None

    def loss(self, step):
        self.scale = nn.Parameter(torch.ones(())) if self.scale is None else self.scale
        return self.scale * super().loss(step)


class Unused(Learning):
    loss = S.RNS.loss


def test_weights_that_would_never_move_fail_the_run_or_the_contract():
    with pytest.raises(ComponentError, match=r"self\.scale gets a gradient, but would never"):
        train(make_job(Late, dataset=small_log("log.csv"), epochs=1))
    for kind, message in (Late, "would never be trained"), (Unused, "gets no gradient"):
        contract = type("Contract", (SamplerContract,), {"sampler": kind})()
        with pytest.raises((InputError, AssertionError), match=message):
            contract.test_its_own_weights_are_trained()


class Hidden(S.RNS):
    name = "hidden"

    def prepare(self, train, table):
        self.helper = SimpleNamespace(scale=nn.Parameter(torch.ones(())))

    def loss(self, step):
        return self.helper.scale * super().loss(step)


class HiddenButTrained(Hidden):
    name = "hidden-but-trained"

    def end_epoch(self, epoch, table):
        self.helper.scale *= 0.9


def test_a_weight_that_no_optimiser_can_find_fails_the_run_and_the_contract():
    with pytest.raises(ComponentError, match="would never be trained"):
        train(make_job(Hidden, dataset=small_log("log.csv"), epochs=2))
    with pytest.raises(InputError, match="would never be trained"):
        type(
            "Contract", (SamplerContract,), {"sampler": Hidden}
        )().test_its_own_weights_are_trained()
    assert train(make_job(HiddenButTrained, dataset="log.csv", epochs=2))[0].epochs == 2


class Everyday(S.RNS):
    name = "everyday"

    def prepare(self, train, table):
        self.teacher = nn.Dropout().eval()

    def loss(self, step):
        step.negatives = step.shared(5)
        step.log["teaching"] = torch.tensor([float(self.teacher.training)])
        return step.loss(step.negatives)


def test_a_frozen_module_shared_negatives_and_a_log_of_one_element():
    record, _ = train(make_job(Everyday, dataset=small_log("log.csv"), epochs=1))
    assert record.curves["teaching"] == [0]


def test_shared_items_are_scored_in_full_precision_under_autocast():
    queries, table = torch.randn(*TARGETS.shape, 64), torch.randn(10, 64)
    step = Step.from_tensors(queries, table, TARGETS, INPUTS, padding=[PAD, START])
    items = step.shared(3)
    with torch.autocast("cpu", torch.bfloat16):
        inside = step.score(items)
    assert torch.equal(inside, step.score(items))


@pytest.mark.parametrize("schedule", ["packed", "prefix"])
def test_ids_users_times_and_encoding(schedule):
    log, visited = pd.read_csv(small_log("log.csv")), []
    log = log.assign(user="u" + log["user"].astype(str), item="i" + log["item"].astype(str))

    class Watching(S.RNS):
        name = "watching"

        def prepare(self, train, table):
            self.train = train

        def loss(self, step):
            columns = step.users.tolist(), step.targets.tolist(), step.times.tolist()
            for user, item, time in zip(*columns, strict=True):
                visited.append((self.train.user_ids[user], self.train.item_ids[item], time))
            torch.testing.assert_close(step.encode(step.batch), step.queries)
            other = step.encode(replace(step.batch, items=step.batch.items.flip(0)))
            assert other.requires_grad
            assert not torch.allclose(other, step.queries)
            with pytest.raises(InputError, match="out of range"):
                step.encode(replace(step.batch, items=step.batch.items + 99))
            return super().loss(step) + (other - step.queries).square().mean()

    options = {"train.schedule": schedule, "sasrec.dropout": 0}
    job = make_job(Watching, dataset=log, epochs=1, options=options)
    train(job)
    assert len(set(visited)) == len(job.split.train)
    assert set(visited) <= set(log.itertuples(index=False, name=None))
