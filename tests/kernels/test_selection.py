"""The kernels that choose, rank and draw items."""

import numpy as np
import pytest
import torch
from helpers import assert_law, one_batch, random_lists

from nsbench.datasets.sequences import Sequences
from nsbench.kernels import draws, ranks, scores, use_kernels
from nsbench.kernels.graph import Graph

N_ITEMS = 1700  # more than the ranking kernel takes at once
LISTS = random_lists([2, 9, 151, 4, 20], N_ITEMS)
BATCH = one_batch(LISTS, N_ITEMS)
TARGETS = len(BATCH.targets)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [1, 10, 30])
def test_highest(count, threads):
    torch.set_num_threads(threads)
    values = torch.randn(TARGETS, 30)
    values[::2] = values[::2].round().masked_fill(values[::2] < -0.5, -torch.inf)
    found = scores.highest(values, count)
    assert torch.equal(values.gather(1, found), values.topk(count).values)
    assert found.sort().values.diff().all()


@pytest.mark.parametrize("way", ["tiles", "three threads", "torch's product", "plain"])
def test_ranks_leave_out_the_history_and_count_ties_against_the_target(way, monkeypatch):
    torch.set_num_threads(3 if way == "three threads" else 1)
    if way == "torch's product":
        monkeypatch.setattr(ranks, "OWN_PRODUCTS", False)
    queries, table = torch.randn(TARGETS, 13).round(), torch.randn(N_ITEMS, 13).round()
    expected, rows = [], iter((queries @ table.T).numpy())  # exact, and with many ties
    for items in LISTS:
        for t in range(1, len(items)):
            row = next(rows)
            expected.append(1 + (np.delete(row, items[: t + 1]) >= row[items[t]]).sum())
    with use_kernels(way != "plain"):
        assert ranks.rank(queries, table, BATCH.targets, BATCH.history).tolist() == expected


def test_equal_embeddings_tie_whatever_the_rounding():
    queries, table = torch.randn(TARGETS, 64), torch.randn(64).repeat(N_ITEMS, 1)
    unseen = (~BATCH.history.mask(N_ITEMS)).sum(1)
    assert torch.equal(ranks.rank(queries, table, BATCH.targets, BATCH.history), 1 + unseen)


@pytest.mark.parametrize("threads", [1, 3])
def test_seen(threads):
    torch.set_num_threads(threads)
    items = torch.tensor(LISTS[2])[torch.randint(151, (TARGETS, 9))]
    for history in BATCH.history, BATCH.history.whole():
        expected = history.mask(N_ITEMS).gather(1, items)
        assert torch.equal(draws.seen(history, items, N_ITEMS), expected)


def test_columns_are_those_that_bisection_finds():
    weights, found = torch.rand(50, 203) * (torch.rand(50, 203) < 0.5), []
    for compiled in True, False:
        with use_kernels(compiled):
            found.append(draws.columns(weights, 40, torch.Generator().manual_seed(0)))
    assert torch.equal(*found)


def test_draws_do_not_depend_on_the_thread_count():
    def draw(threads):
        torch.set_num_threads(threads)
        return draws.uniform(BATCH.history, N_ITEMS, 100, torch.Generator().manual_seed(1))

    assert torch.equal(draw(1), draw(3))


@pytest.mark.parametrize(
    ("allowed", "room"), [(0, True), (4, True), (2, False), (40, True), (250, True)]
)
def test_draws_by_overlap_on_a_dense_graph_with_a_few_lonely_items(allowed, room, monkeypatch):
    n_items, lonely = 300, [[item, item - 290] for item in range(298, 300)]
    lists = random_lists([12] * 300, 298) + lonely
    near = [set() for _ in range(n_items)]
    for items in lists:
        for s, a in enumerate(items):
            near[a] |= set(items[max(s - 3, 0) : s + 4]) - {a}
    overlap = np.array([len(near[7] & other) / len(near[7] | other) for other in near])
    cap = np.sort(overlap)[allowed] if allowed else -1
    law = np.exp(overlap) * (overlap <= cap) if allowed else np.ones(n_items)
    law[[7, 299]] = 0  # the target and its history
    if not room:  # for the crowded items' bits
        none = np.full(n_items, -1, np.int32), np.zeros((0, 5), np.uint64)
        monkeypatch.setattr("nsbench.kernels.graph.allowed_bits", lambda *_: none)
    batch, graph = one_batch([[299, 7]] * 3000, n_items), Sequences.from_lists(lists, n_items)
    drawn = Graph.of(graph, 3, "cpu").draw(batch.targets, batch.history, cap, 10, None)
    assert_law(drawn, law)
