import math
import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import all_targets, make_job, one_batch, small_log
from torch.utils._python_dispatch import TorchDispatchMode

from nsbench import samplers
from nsbench.backbones import Backbone
from nsbench.benchmark.reports.metrics import metric
from nsbench.benchmark.reports.paper import facts
from nsbench.benchmark.running.workers import worker_environment
from nsbench.benchmark.training.diagnostics import Diagnostics
from nsbench.benchmark.training.evaluation import rank_targets
from nsbench.benchmark.training.optimiser import FlatAdam
from nsbench.benchmark.training.trained import TrainedModel, weights_to_keep
from nsbench.benchmark.training.trainer import Trainer, train
from nsbench.datasets import Sequences
from nsbench.datasets.batches import Schedule
from nsbench.datasets.synthetic import generate
from nsbench.kernels import plain_torch

ALL_SAMPLERS = [kind.name for kind in samplers.BUILT_IN]
EACH = [(name, "sasrec") for name in ALL_SAMPLERS] + [("rns", name) for name in facts.BACKBONES[1:]]


def test_metrics_by_hand():
    ranks = [1, 3, 5, 6, 21]
    assert metric("recall@5", ranks).tolist() == [1, 1, 1, 0, 0]
    assert metric("ndcg@20", ranks) == pytest.approx(
        [1, 0.5, 1 / math.log2(6), 1 / math.log2(7), 0]
    )


def ranks_under(scores, lists):
    class Fixed(Backbone):
        def forward(self, batch):
            return torch.ones(len(batch.targets), 1)

    model = Fixed(len(scores), width=1)
    model.table.data = torch.tensor(scores)[:, None]
    return rank_targets(model, Schedule(all_targets(lists, len(scores)), window=1)).tolist()


def test_ranking_masks_all_history_but_never_the_target(both_paths):
    assert ranks_under([2.0, 5.0, 4.0, 3.0, 1.0], [[0, 1, 2, 0]]) == [1, 1, 2]
    assert ranks_under([-2.0, -5.0, -4.0, -3.0], [[0, 1], [3, 2]]) == [3, 2]


def test_ties_count_against_the_target(both_paths):
    assert ranks_under([0.0] * 30, [[0, 1, 2]]) == [29, 28]


def test_scores_that_are_not_finite_fail_the_run(both_paths):
    with pytest.raises(FloatingPointError):
        ranks_under([0.0, 1.0, math.nan], [[0, 1]])


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_evaluations_memory_does_not_follow_users_times_items():
    script = """
import resource, numpy as np
from nsbench.backbones import GRU4Rec
from nsbench.benchmark.training.evaluation import rank_targets
from nsbench.datasets.batches import Schedule
from nsbench.datasets.sequences import Sequences, Targets

model = GRU4Rec(100_000)
for users in 500, 8000:
    sequences = Sequences(np.arange(users * 2), np.arange(users + 1) * 2, 100_000)
    rank_targets(model, Schedule(Targets(sequences, np.ones(users, int), np.arange(users))))
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    environment = os.environ | worker_environment(1)
    few, many = map(
        int, subprocess.check_output([sys.executable, "-c", script], env=environment).split()
    )
    assert many - few < 200_000  # kB; all the scores together would take 3,200,000


def test_flat_adam_is_adam():
    ours, theirs = torch.nn.Linear(5, 3), torch.nn.Linear(5, 3)
    theirs.load_state_dict(ours.state_dict())
    flat, stock = FlatAdam(ours.parameters(), 0.01), torch.optim.Adam(theirs.parameters(), 0.01)
    for x in torch.randn(10, 4, 5):
        stock.zero_grad()
        for model, optimiser in (ours, flat), (theirs, stock):
            model(x).sin().sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("backbone", facts.BACKBONES)
def test_every_combination_trains(backbone):
    log = small_log("log.csv")
    for sampler, loss in product(facts.NINE, ("bce", "bpr")):
        trainer = Trainer(make_job(sampler, backbone, loss, log), torch.device("cpu"))
        before = [model.table.detach().clone() for model in trainer.models]
        for _ in range(3):
            trainer.run_epoch()
        assert len(before) == (2 if sampler == "mdcns" else 1)
        assert not any(map(torch.equal, before, [model.table for model in trainer.models]))
        assert len(trainer.test().ranks) == len(trainer.job.split.test)


@pytest.mark.parametrize("sampler", ["mdcns", "srns", "in-batch"])
def test_samplers_train_under_prefix(sampler):
    options = {"train.schedule": "prefix", "train.window": 6}
    record, _ = train(make_job(sampler, dataset=small_log("log.csv"), epochs=2, options=options))
    assert np.isfinite(record.curve("loss")).all()
    assert record.settings.train.options["schedule"] == "prefix"


def planted_recall(backbone, schedule="packed", shuffle=False):
    events = generate(users=400, items=100, mean_length=9, follow=0.9)
    items = np.random.default_rng(0).permutation(events.items) if shuffle else events.items
    frame = pd.DataFrame({"user": events.users, "item": items, "time": range(len(items))})
    options = {"schedule": schedule, "window": 4, "batch": 128, "learning_rate": 0.004}
    options = {"train": options, "data": {"targets": "all"}}
    record, _ = train(make_job("rns", backbone, dataset=frame, epochs=12, options=options))
    return metric("recall@5", record.ranks).mean()


@pytest.mark.parametrize("schedule", ["packed", "prefix"])
@pytest.mark.parametrize("backbone", facts.BACKBONES)
def test_the_planted_structure_is_learnt(backbone, schedule):
    assert planted_recall(backbone, schedule) > 0.5


def test_shuffled_data_is_not():
    assert planted_recall("sasrec", shuffle=True) < 0.2


def test_it_stops_after_its_patience_and_tests_the_best_epoch():
    log = small_log("log.csv", users=200)
    stopped, _ = train(
        make_job(dataset=log, options={"train.patience": 3, "train.learning_rate": 0.02})
    )
    assert stopped.best_epoch + 3 <= stopped.epochs < 100
    assert stopped.best_epoch == stopped.curve("valid_ndcg@20").argmax() + 1
    assert not stopped.reached_cap
    options = {"train.learning_rate": 0.02}
    capped, _ = train(make_job(dataset=log, epochs=stopped.best_epoch, options=options))
    assert capped.ranks == stopped.ranks
    assert capped.reached_cap


def test_test_targets_steer_nothing():
    job = make_job(dataset=small_log("log.csv"), epochs=4)
    other = replace(job, split=replace(job.split, test=job.split.valid))
    other = replace(
        other, summary=job.summary.model_copy(update={"targets": (1, 1, len(job.split.valid))})
    )
    torch.testing.assert_close(train(job)[1], train(other)[1], rtol=0, atol=0)


class Counting(samplers.Sampler):
    """A plug-in with state of its own, and no hooks to save it."""

    name, calls = "counting", 0

    def select(self, step):
        self.calls += 1
        return step.uniform(self.calls + np.random.randint(3))  # noqa: NPY002


class Opaque(Counting):
    name = "opaque"

    def prepare(self, train, table):
        self.rng = np.random.default_rng(0)

    def select(self, step):
        return step.uniform(int(self.rng.integers(1, 9)))


class Watching(Counting):
    name = "watching"

    def prepare(self, train, table):
        self.table = table

    def select(self, step):
        return (pool := step.uniform(9)).gather(1, step.top(self.table[pool, 0]))


@pytest.mark.parametrize("sampler", ["srns", "adasir", "gnno", "mdcns", Counting, Opaque, Watching])
def test_four_epochs_equal_two_a_stop_and_two(sampler, tmp_path):
    job, path = make_job(sampler, dataset=small_log("log.csv"), epochs=4), tmp_path / "state.pt"

    def stop(epoch, best_epoch):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(job, "cpu", path, 0, stop)
    epochs, said = [], []
    resumed, weights = train(job, "cpu", path, 0, lambda n, _: epochs.append(n), said.append)
    unbroken, expected = train(job)
    assert epochs == ([1, 2, 3, 4] if sampler in (Opaque, Watching) else [3, 4])
    (message,) = said
    assert {Opaque: "rng (Generator)", Watching: "its table"}.get(sampler, "epoch 2") in message
    assert (resumed.ranks, resumed.curves["loss"]) == (unbroken.ranks, unbroken.curves["loss"])
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)


def test_a_damaged_checkpoint_starts_the_run_again(tmp_path):
    job, path = make_job(dataset=small_log("log.csv"), epochs=2), tmp_path / "state.pt"
    record, _ = train(job, "cpu", path)
    whole = path.read_bytes()
    holes = [whole[:at] + bytes(4096) + whole[at + 4096 :] for at in (0, 2**15, len(whole) // 2)]
    for damage in whole[:5000], b"", b"text", *holes:
        path.write_bytes(damage)
        said = []
        assert train(job, "cpu", path, say=said.append)[0].ranks == record.ranks
        assert not said


def test_a_record_describes_its_targets_and_counts_its_top_lists():
    job = make_job(dataset=small_log("log.csv"), epochs=2)
    record, weights = train(job)
    split, kept = job.split, weights_to_keep(job, weights)
    lists = [split.test.sequences[row].tolist() for row in range(len(split.test.sequences))]
    lists = [
        items for items in lists if items[-1] not in items[:-1] or len(lists) == len(split.test)
    ]
    trained = split.train.sequences.events.tolist()
    assert record.held_out.history_lengths == [len(items) - 1 for items in lists]
    assert record.held_out.popularity == [trained.count(items[-1]) for items in lists]
    model = TrainedModel(job.backbones[0](split.n_items).eval(), pd.Index(kept.item_ids), False)
    model.backbone.load_state_dict(weights)
    counts = np.zeros(split.n_items, int)
    for *history, target in lists:
        scores = model.score([[split.item_ids[item] for item in history]]).to_numpy()[0]
        candidates = set(range(split.n_items)) - set(history) | {target}
        counts[sorted(candidates, key=lambda item: -scores[item])[:10]] += 1
    assert record.top_counts == counts.tolist()


def test_another_seed_gives_other_weights_and_negatives():
    log = small_log("log.csv")
    trainers = [Trainer(make_job(dataset=log, seed=s), torch.device("cpu")) for s in (0, 1)]
    assert not torch.equal(*(trainer.model.table for trainer in trainers))
    picked = []
    for trainer in trainers:
        trainer.diagnostics.finish_epoch = dict  # which would clear what it noted
        trainer.train_epoch(0)
        picked.append(trainer.diagnostics.picked)
    assert (picked[0] == picked[1]).float().mean() < 0.1


def test_diagnostics_by_hand():
    lists = [[0, 1, 2, 3], [4, 3]]
    batch, diagnostics = one_batch(lists, 8), Diagnostics(Sequences.from_lists(lists, 8), "cpu")
    table = torch.arange(8.0)[:, None]
    step = samplers.Step(torch.ones(4, 1), table, batch.targets, batch.history, batch.target_ids)
    step.negatives = torch.tensor([[3], [7], [7], [2]])  # Only the first comes later for its user.
    diagnostics.watch(step, 0)
    expected = {"hardness": (3 + 7 + 7 + 2) / 32, "coverage": 3 / 8, "later_item_share": 1 / 4}
    assert diagnostics.finish_epoch() == expected


class HostReads(TorchDispatchMode):
    """Notes the operations that would make the host wait for a GPU."""

    WAITING = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "equal", "multinomial")

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.__name__
        masked = name.startswith("index.") and any(
            i is not None and i.dtype == torch.bool for i in args[1]
        )
        if masked or any(word in name for word in self.WAITING):
            self.found.add(name)
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(("sampler", "backbone"), EACH)
def test_a_step_of_the_device_neutral_path_never_reads_a_value(sampler, backbone):
    with plain_torch():
        trainer = Trainer(
            make_job(sampler, backbone, dataset=small_log("log.csv")), torch.device("cpu")
        )
        trainer.run_epoch()
        with HostReads() as reads:
            for batches in trainer.batches(1):
                trainer.diagnostics.watch(trainer.step(batches, 1, torch.Generator()), 0)
                trainer.optimiser.step()
        assert not reads.found
        with reads:
            trainer.model.table.sum().item()
        assert reads.found
