"""The later reference rows, each against a slow, literal reading of its definition."""

import math
from itertools import combinations

import numpy as np
import pytest
import torch
from helpers import assert_law, one_batch, random_lists
from scipy.special import expit, logsumexp, softmax

from nsbench import samplers as S
from nsbench.datasets import Sequences
from nsbench.samplers import Step

N, WIDTH = 12, 8
LISTS = [[0, 1, 2, 3], [4, 2, 5], [6, 7, 1, 8, 2], [9, 0]]
TRAIN = Sequences.from_lists(LISTS, N)
COUNTS = TRAIN.counts()
HISTORIES = [items[: t + 1] for items in LISTS for t in range(1, len(items))]


def softplus(x):
    return np.logaddexp(0, x)


def prepared(sampler, epoch=0, seed=0):
    """A step with a row for each of HISTORIES, and all its scores."""
    torch.manual_seed(seed)
    batch, table = one_batch(LISTS, N), torch.randn(N, WIDTH).requires_grad_()
    queries = (torch.randn(len(HISTORIES), WIDTH) / 2).requires_grad_()
    sampler.prepare(TRAIN, table.detach())
    step = Step(queries, table, batch.targets, batch.history, batch.target_ids, epoch)
    return step, (queries @ table.T).detach().double().numpy()


def allowed(history):
    return [item for item in range(N) if item not in history]


def note_draws(step):
    drawn, uniform = [], step.uniform
    step.uniform = lambda count: drawn.append(uniform(count)) or drawn[-1]
    return drawn


def test_genni_law(both_paths):
    sampler = S.GenNi(pool=3, alpha=2)
    step, scores = prepared(sampler)
    law = np.zeros(N)
    for pool in map(list, combinations(allowed(HISTORIES[0]), 3)):
        law[pool] += softmax(2 * scores[0, pool])
    assert_law(sampler.select(step.subset(torch.zeros(6000).long())), law)


def test_softmax_v_and_its_gradient():
    sampler = S.SoftmaxV(pool=5, rho=0.7)
    step, scores = prepared(sampler)
    loss, expected, pulls = sampler.loss(step), [], []
    for s, history, pool in zip(scores, HISTORIES, step.negatives.tolist(), strict=True):
        margins = s[pool] - s[history[-1]]
        weights = softmax(softplus(margins) / math.sqrt(softplus(margins).var() / 1.4))
        expected.append(weights @ softplus(margins))
        rows = (step.table[pool] - step.table[history[-1]]).detach().numpy()
        pulls.append((weights * expit(margins)) @ rows / len(step))
    assert loss.item() == pytest.approx(np.mean(expected), rel=1e-4)
    assert torch.autograd.grad(loss, step.queries)[0].numpy() == pytest.approx(
        np.array(pulls), abs=1e-4
    )


@pytest.mark.parametrize("epoch", [0, 40, 300])
@torch.no_grad()
def test_dens(epoch):
    sampler = S.DENS()
    step, scores = prepared(sampler, epoch)
    drawn = note_draws(step)
    loss, expected = sampler.loss(step), []
    for row, history in enumerate(HISTORIES):
        h, e, s, i = step.queries[row], step.table, scores[row], history[-1]
        r_i = e[i] * torch.sigmoid(sampler.item_gate(e[i]) + sampler.user_gate(h))
        gates = torch.sigmoid(sampler.negative_gate(e) + sampler.positive_gate(r_i))
        a, a_i = ((e * gates) @ h).numpy(), float(h @ r_i)
        j = max(drawn[0][row].tolist(), key=lambda j: (1 - min(1, epoch / 100)) * s[j] - a[j])
        assert step.negatives[row].tolist() == [j]
        b_i, b_j = s[i] - a_i, s[j] - a[j]
        four = softplus(np.array([b_i - a_i, a[j] - b_j, a[j] - a_i, b_i - b_j])).sum()
        expected.append(softplus(-s[i]) + softplus(s[j]) + 0.3 / 4 * four)
    assert loss.item() == pytest.approx(np.mean(expected), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_bns(seed):
    sampler = S.BNS(pool=6)
    step, scores = prepared(sampler, seed=seed)
    drawn = note_draws(step)
    chosen = sampler.select(step)[:, 0].tolist()
    for row, (s, history) in enumerate(zip(scores, HISTORIES, strict=True)):
        risks = {}
        for j in drawn[0][row].tolist():
            f, p = np.mean(s[drawn[1][row]] < s[j]), COUNTS[j] / COUNTS.sum()
            u = (1 - f) * (1 - p) / ((1 - f) * (1 - p) + f * p) if p else 1
            risks[j] = expit(s[j] - s[history[-1]]) * (1 - 6 * u)
        assert chosen[row] == min(risks, key=risks.get)


@pytest.mark.parametrize("in_batch", [3, 11])
def test_mixed(in_batch):
    sampler = S.Mixed(uniform=6, in_batch=in_batch)
    step, scores = prepared(sampler)
    items, empty = sampler.draw(step)
    sampler.draw = lambda step: (items, empty)
    drawn, targets = items[~empty].tolist(), {history[-1] for history in HISTORIES}
    assert len(set(drawn[:6])) == 6
    assert len(drawn[6:]) == len(set(drawn[6:]) & targets) == min(in_batch, len(targets))
    counts, expected, pulls = COUNTS.clip(min=1), [], []
    for s, history in zip(scores, HISTORIES, strict=True):
        i, others = history[-1], [j for j in drawn if j not in history]
        terms = np.exp(s[others]) / (counts[others] / (COUNTS.sum() - counts[i]))
        z, n = terms.sum(), len(drawn)
        w = (z / n) / (np.exp(s[i]) + z / n)
        expected.append(w * (np.log(z) - s[i]))
        rows = step.table.detach().numpy()
        pulls.append(w * (terms / z @ rows[others] - rows[i]) / len(step))
    loss = sampler.loss(step)
    assert loss.item() == pytest.approx(np.mean(expected), rel=1e-4)
    assert torch.autograd.grad(loss, step.queries)[0].numpy() == pytest.approx(
        np.array(pulls), abs=1e-4
    )


def test_mixed_takes_each_distinct_target_equally_often():
    sampler = S.Mixed(uniform=1, in_batch=1)
    step, _ = prepared(sampler)
    drawn = [sampler.draw(step)[0][0, 1] for _ in range(1500)]
    assert_law(torch.stack(drawn), np.isin(range(N), step.targets))


def test_sce():
    sampler = S.SCE(items=5)
    step, scores = prepared(sampler)
    step.generator = torch.Generator().manual_seed(1)
    count, largest = int(2 * math.sqrt(len(step))), {}
    centres = (
        torch.randn(count, len(step), generator=torch.Generator().manual_seed(1)) @ step.queries
    )
    for centre in centres:
        items = (step.table @ centre).argsort()[-5:].tolist()
        for row in (step.queries @ centre).argsort()[-count:].tolist():
            s, i = scores[row], HISTORIES[row][-1]
            loss = logsumexp(s[[i, *(j for j in items if j not in HISTORIES[row])]]) - s[i]
            largest[row] = max(loss, largest.get(row, 0))
    assert sampler.loss(step).item() == pytest.approx(np.mean([*largest.values()]), rel=1e-4)


def test_srns_release_uses_the_past_scores_of_each_place():
    sampler, past = S.SRNSRelease(pool=4), []
    step, scores = prepared(sampler)
    drawn = note_draws(step)
    for step.epoch in range(9):
        with torch.no_grad():
            chosen = sampler.select(step)[:, 0].tolist()
        pool = drawn[-1].numpy()
        now = np.take_along_axis(scores, pool, 1)
        merit = now + 5 * np.std(past[-5:], axis=0, ddof=1) if step.epoch > 2 else now
        assert chosen == pool[range(len(pool)), merit.argmax(1)].tolist()
        past.append(now)


@pytest.mark.parametrize(("sampler", "among"), [(S.DNS, 8), (S.DNSPlus, 10)])
def test_several_negatives_of_dns_are_different_items(sampler, among, both_paths):
    batch = one_batch(random_lists([2] * 2000, 1), 21)
    step = Step(torch.ones(2000, 1), torch.arange(21.0)[:, None], batch.targets, batch.history)
    chosen = sampler(pool=20, negatives=8).select(step)
    assert {len(set(row)) for row in chosen.tolist()} == {8}
    assert_law(chosen, np.arange(21) > 20 - among)
