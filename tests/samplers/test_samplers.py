"""Each sampler's law, against hand-worked values or a slow, literal reading of its definition."""

import math
from itertools import combinations

import numpy as np
import pytest
import torch
from helpers import assert_law, assert_same_law, one_batch, random_lists
from hypothesis import given
from hypothesis import strategies as st

from nsbench import samplers as S
from nsbench.datasets import InputError, Sequences
from nsbench.kernels import plain_torch
from nsbench.kernels.graph import Graph
from nsbench.samplers import Step
from nsbench.samplers.losses import bce, bpr

N, VISITS = 16, 6000
HISTORY, TARGET = [0, 1], 2
ALLOWED = np.arange(3, N)
SCORES = np.random.default_rng(0).normal(size=N)
TRAIN = Sequences.from_lists([[0, 1, 2]] * (VISITS // 2), N)


def step_with(scores=SCORES, visits=VISITS, epoch=0, peer=None, loss="bce"):
    """Many visits to one target, where item j has the score `scores[j]`."""

    def model(values):
        table = torch.zeros(len(values), 64)
        table[:, 0] = torch.tensor(values)
        return torch.eye(64)[:1].repeat(visits, 1), table.requires_grad_()

    return Step.from_tensors(
        *model(scores), torch.full((visits,), TARGET), torch.tensor([HISTORY] * visits),
        target_ids=torch.arange(visits), epoch=epoch, loss=loss,
        peer=None if peer is None else model(peer), generator=torch.Generator().manual_seed(epoch),
    )  # fmt: skip


def negatives(sampler, epochs=1, train=TRAIN):
    sampler.prepare(train, step_with().table.detach())
    for epoch in range(epochs):
        sampler.loss(step := step_with(epoch=epoch))
        sampler.end_epoch(epoch, step.table)
    return step.negatives


def softplus(x):
    return np.log1p(np.exp(x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def test_losses_by_hand():
    positive, negative = torch.tensor([[0.0], [math.log(3)]]), torch.tensor([[0.0, 0.0]] * 2)
    assert bce(positive, negative) == pytest.approx((5 * math.log(2) + math.log(4 / 3)) / 2)
    assert bpr(positive, negative) == pytest.approx((math.log(2) + math.log(4 / 3)) / 2)


@given(st.lists(st.integers(2, 40), min_size=1, max_size=4), st.integers(1, 70), st.booleans())
def test_uniform_is_distinct_and_outside_the_uncut_history(lengths, count, prefix):
    lists = random_lists(lengths, 45)
    batch = one_batch(lists, 45, window=5, prefix=prefix)
    step = Step(
        torch.zeros(len(batch.targets), 1), torch.zeros(45, 1), batch.targets, batch.history
    )
    with plain_torch():
        plain = step.uniform(count)
    for drawn in plain, step.uniform(count):
        histories = [set(items[: t + 1]) for items in lists for t in range(1, len(items))]
        for row, history in zip(drawn.tolist(), histories, strict=True):
            assert history.isdisjoint(row)
            assert len(set(row)) == min(count, 45 - len(history))


@pytest.mark.parametrize("count", [1, 4, 10], ids=["one", "by rejection", "by listing"])
def test_uniform_law(count, both_paths):
    drawn = step_with().uniform(count)
    for column in {0, count - 1}:
        assert_law(drawn[:, column], np.isin(np.arange(N), ALLOWED))


def test_a_user_with_every_item_is_refused():
    with pytest.raises(InputError, match="every item"):
        step_with(scores=[0.0] * 3).uniform(1)


def test_padding_is_never_drawn():
    for padding in 9, -1:
        history = torch.tensor([[1, 2], [padding, 1]] * 200)
        step = Step.from_tensors(
            torch.zeros(400, 4),
            torch.zeros(10, 4),
            torch.zeros(400).long(),
            history,
            padding=padding,
        )
        assert set(step.uniform(3)[::2].flatten().tolist()) == set(range(3, 10)) - {padding}


@pytest.mark.parametrize("heavy", [1, 10**6], ids=["by rejection", "history holds the mass"])
def test_pns_law(heavy, both_paths):
    counts = np.array([heavy, 1, 1, *range(N - 3)])
    train = Sequences.from_lists([np.repeat(np.arange(N), counts)], N)
    assert_law(negatives(S.PNS(), train=train), counts**0.75 * np.isin(np.arange(N), ALLOWED))


@pytest.mark.parametrize("m", [1, 3])
def test_top_m_law(m, both_paths):
    law = np.zeros(N)
    for pool in combinations(ALLOWED, 5):
        law[sorted(pool, key=lambda j: -SCORES[j])[:m]] += 1
    assert_law(negatives(S.DNSPlus(pool=5, m=m)), law)
    assert_law(negatives(S.MixGCFPlus(pool=5, m=m)), law)
    assert_law(negatives(S.DNSPlusThree(pool=5, m=m))[:, 2], law)


def test_dns_plus_at_one_is_dns():
    assert torch.equal(negatives(S.DNSPlus(pool=5, m=1)), negatives(S.DNS(pool=5)))


def test_mixgcf_shrinks_the_margin_of_dns_by_a_uniform_share():
    def margins(sampler):
        step = step_with(np.where(np.arange(N) == TARGET, 9, SCORES))
        step.ranking_loss = lambda positive, negative, weights=None: positive - negative
        return sampler.loss(step), step

    (mixed, step), (plain, _) = margins(S.MixGCF(pool=5)), margins(S.DNS(pool=5))
    kept = (mixed / plain).detach()[:, 0]  # 1 - a
    assert_law((kept * 10).long().clamp(max=9), np.ones(10))
    (gradient,) = torch.autograd.grad(mixed[0, 0], step.table)
    assert gradient[[TARGET, step.negatives[0, 0]], 0].tolist() == pytest.approx(
        [kept[0].item(), -kept[0].item()], abs=1e-4
    )


def test_adasir_law(both_paths):
    rng = np.random.default_rng(1)
    scores = [3 * SCORES, -3 * SCORES, -3 * SCORES]  # The store must lag behind the model.

    def resample(epoch):
        pool = rng.choice(ALLOWED, 6, replace=False)
        return rng.choice(pool, 3, p=softmax(scores[epoch][pool]))

    def literal():
        store, drawn = resample(0), []
        for epoch in range(3):
            drawn.append(rng.choice(store))
            store = rng.choice([*store, *resample(epoch)], 3)
        return drawn

    expected, sampler = np.array([literal() for _ in range(2000)]), S.AdaSIR(store=3, candidates=6)
    sampler.prepare(TRAIN, torch.zeros(N, 64))
    for epoch in range(3):
        sampler.loss(step := step_with(scores[epoch], epoch=epoch))
        assert_same_law(step.negatives, expected[:, epoch], N)


def test_adasir_weights_by_hand():
    sampler, step = S.AdaSIR(store=2, negatives=12), step_with(visits=1, epoch=1)
    sampler.prepare(TRAIN, step.table.detach())
    sampler.items[0], sampler.chances[0] = torch.tensor([5, 9]), torch.tensor([0.1, 0.4])
    loss, drawn = sampler.loss(step), step.negatives[0].numpy()
    assert set(drawn) == {5, 9}
    weights = np.exp(SCORES[drawn]) / np.where(drawn == 5, 0.1, 0.4)
    expected = softplus(-SCORES[TARGET]) + weights @ softplus(SCORES[drawn]) / weights.sum()
    assert loss.item() == pytest.approx(expected, rel=1e-5)


GRAPH_LISTS = random_lists([5] * 9, N, seed=3)


def overlaps():
    near = [set() for _ in range(N)]
    for items in GRAPH_LISTS:
        for (s, a), (t, b) in combinations(enumerate(items), 2):
            if t - s <= 3 and a != b:
                near[a].add(b)
                near[b].add(a)
    return np.array([len(near[TARGET] & other) / len(near[TARGET] | other) for other in near])


@pytest.mark.parametrize("cap", [1 / 3, 0.5, 1.0, -1])
def test_gnno_draw_law(cap, both_paths):
    graph, step = Graph.of(Sequences.from_lists(GRAPH_LISTS, N), 3, "cpu"), step_with()
    law = np.exp(overlaps()) * (overlaps() <= cap) if cap > 0 else np.ones(N)
    drawn = graph.draw(step.targets, step.history, cap, 10, step.generator)
    assert_law(drawn, law * np.isin(np.arange(N), ALLOWED))


@pytest.mark.parametrize(("epochs", "limit"), [(2, 0.25), (5, 0.4)])
def test_gnno_law_follows_its_curriculum(epochs, limit):
    rng, weights = np.random.default_rng(2), (np.exp(overlaps()) * (overlaps() <= limit))[ALLOWED]

    def literal():
        pool = [*rng.choice(ALLOWED, 4, p=weights / weights.sum()), *rng.choice(ALLOWED, 2, False)]
        return rng.choice(sorted(pool, key=lambda j: -SCORES[j])[:2])

    sampler = S.GNNO(from_graph=4, uniform=2, m=2, growth=0.2)
    ours = negatives(sampler, epochs, Sequences.from_lists(GRAPH_LISTS, N))
    assert_same_law(ours, [literal() for _ in range(3000)], N)


def test_gnno_memory_follows_edges():
    graph = Graph.of(Sequences.from_lists([[0, 999_999, 5]], 10**6), 3, "cpu")
    assert graph.neighbours.tolist() == [5, 999_999, 0, 999_999, 0, 5]


def test_srns_chooses_by_chance_and_the_deviation_of_a_stored_history(both_paths):
    rng, sampler, past = np.random.default_rng(3), S.SRNS(store=4, fresh=3, warmup=10), []
    sampler.prepare(TRAIN, torch.zeros(N, 64))
    for epoch in range(8):
        step = step_with(rng.normal(size=N), visits=50, epoch=epoch)
        step.queries = step.queries * torch.rand(50, 1) * 3
        scores = (step.queries @ step.table.T).detach()
        chances, store = torch.sigmoid(scores - scores[:, TARGET, None]), sampler.items[:50].clone()
        if epoch:
            deviation = torch.stack(past[-5:]).std(0, correction=0).gather(1, store)
            torch.testing.assert_close(sampler.deviation(step, store), deviation)
        sampler.loss(step)
        if epoch:
            merit = chances.gather(1, store) + 10 * epoch / 10 * deviation
            assert torch.equal(step.negatives, store.gather(1, merit.argmax(1, keepdim=True)))
        sampler.end_epoch(epoch, step.table)
        past.append(chances)


def test_srns_store_law(both_paths):
    rng = np.random.default_rng(4)

    def literal():
        store = rng.choice(ALLOWED, 3, replace=False)
        for _ in range(2):
            both = np.array([*store, *rng.choice(ALLOWED, 4, replace=False)])
            store = both[rng.choice(7, 3, replace=False, p=softmax(SCORES[both] / 0.5))]
        return max(store, key=SCORES.__getitem__)

    ours = negatives(S.SRNS(store=3, fresh=4, tau=0.5), epochs=3)
    assert_same_law(ours, [literal() for _ in range(2500)], N)


def test_mdcns_by_hand(both_paths):
    # Items 3, 4, 5 are the pool. d = (2, 2, 0), so self + d = (5, 3, 2), peer + d = (3, 5.5, 2)...
    own, peer = np.array([0, 0, 1, 3, 1.5, 2]), np.array([0, 0, 2, 1, 3.5, 2])
    sampler = S.MDCNS(pool=3, alpha=1, beta=2, gamma=3, mu=0.5, tau=2)
    loss = sampler.loss(step := step_with(own, visits=2, peer=peer))
    assert step.negatives.tolist() == [[3, 4, 4]] * 2  # ... and teacher + d = (4, 4.5, 2).
    ranking = 6 * softplus(-1) + softplus(3) + (2 + 3) * softplus(1.5)
    ranking += 6 * softplus(-2) + (1 + 3) * softplus(3.5) + 2 * softplus(1)
    teacher = softmax(np.array([1.5, 2, 2.5, 2]) / 2)
    divergences = [teacher @ np.log(teacher / softmax(s[2:] / 2)) for s in (own, peer)]
    assert step.log["ranking_loss"].item() == pytest.approx(ranking)
    assert loss.item() == pytest.approx(ranking + 0.5 * 4 * sum(divergences))
    # The teacher is a constant: the distillation's gradient is μ τ (model - teacher).
    (gradient,) = torch.autograd.grad(loss - step.log["ranking_loss"], step.table)
    assert gradient[2:, 0].tolist() == pytest.approx(softmax(own[2:] / 2) - teacher, abs=1e-5)


def test_mdcns_variants_by_hand():
    own, peer = np.array([0, 0, 1, 3, -1, 2.5]), np.array([0, 0, 2, 1, 2, 2.5])

    def result(sampler):
        loss = sampler.loss(step := step_with(own, visits=1, peer=peer))
        return step.negatives[0].tolist(), (loss - step.log["ranking_loss"]).item()

    teacher = softmax((own + peer)[3:])
    distillation = sum(teacher @ np.log(teacher / softmax(s[3:])) for s in (own, peer))
    assert result(S.MDCNSText(pool=3)) == ([3, 4, 3], pytest.approx(distillation, rel=1e-4))
    assert result(S.MDCNSNoCD(pool=3)) == ([3, 4, 3], 0)
    assert result(S.MDCNSNoCDDR(pool=3)) == ([3, 5, 5], 0)
    peers = [s().peer("mamba4rec") for s in (S.MDCNS, S.MDCNSWeakPeer, S.MDCNSTwin)]
    assert peers == ["sasrec", "gru4rec", "mamba4rec"]


def test_reference_losses_by_hand():
    def loss(sampler, kind="bce"):
        return pytest.approx(sampler.loss(step_with(visits=2, loss=kind)).item(), rel=1e-5)

    own, others = SCORES[TARGET], SCORES[ALLOWED]
    assert loss(S.Softmax(pool=13)) == -np.log(softmax(SCORES[2:])[0])
    assert loss(S.FullSoftmax()) == -np.log(softmax(SCORES[2:])[0])
    assert loss(S.RNS100(negatives=13)) == softplus(-own) + softplus(others).sum()
    assert loss(S.RNS100(negatives=13), "bpr") == softplus(others - own).mean()
    beta = 1 - 0.75 * (1 - 13 / 15)
    assert loss(S.GBCE(negatives=13)) == (beta * softplus(-own) + softplus(others).sum()) / 14


def test_in_batch_masks_the_whole_user_and_corrects_for_frequency():
    lists = [[0, 1, 2], [3, 2], [4, 5]]
    batch, sampler, table = one_batch(lists, 6), S.InBatch(), torch.tensor(SCORES[:6, None]).float()
    sampler.prepare(Sequences.from_lists(lists, 6), table)
    loss = sampler.loss(Step(torch.ones(4, 1), table, batch.targets, batch.history))
    logits = SCORES[:6] - np.log([1, 1, 2, 1, 1, 1])
    rows = [1, 5], [2, 5], [2, 1, 5], [5, 1, 2, 2]  # each target, then its negatives
    assert loss.item() == pytest.approx(np.mean([-np.log(softmax(logits[r])[0]) for r in rows]))


@pytest.mark.parametrize(("own", "chosen"), [(0, 4), (-0.9, 5), (-1, 6), (-1.1, 3)])
def test_ahns_by_hand(own, chosen):
    step = step_with([0, 0, own, -1, 0.12, 0.9, 4], visits=1)
    assert S.AHNS(pool=4).select(step).item() == chosen
