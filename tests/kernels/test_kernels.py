"""Each kernel's values and gradients against its plain torch version."""

import pytest
import torch
from helpers import one_batch, random_lists
from torch import nn

from nsbench import kernels
from nsbench.kernels import draws, plain_torch, scores
from nsbench.kernels.jit import accumulate_in_place

BATCH = one_batch(random_lists([2, 9, 51, 4, 20], 30), 30)
TOKENS = len(BATCH.items)


def leaf(*shape, scale=1.0):
    return (torch.randn(shape) * scale).requires_grad_()


def attention(softmax):
    qkv, noise = leaf(TOKENS, 3, 2, 32), torch.rand(TOKENS, 2, BATCH.longest).round() * 2
    bias = leaf(2, 50)
    return lambda: kernels.attention(qkv, bias, noise, BATCH, softmax), [qkv, bias]


def convolution(lags, channels):
    x, taps = leaf(TOKENS, channels), leaf(lags, channels)
    return lambda: kernels.causal_convolution(x, taps, BATCH), [x, taps]


def gru():
    x, weight = leaf(TOKENS, 192, scale=3), leaf(192, 64, scale=0.2)
    return lambda: kernels.gru(x, weight, BATCH), [x, weight]


def scan(channels):
    u, gate, selection = leaf(TOKENS, channels), leaf(TOKENS, channels), leaf(TOKENS, 36, scale=4)
    to_delta, log_rates, skip = nn.Linear(4, channels), leaf(16, channels), leaf(channels)
    return (
        lambda: kernels.selective_scan(u, selection, gate, to_delta, -log_rates.exp(), skip, BATCH),
        [u, gate, selection, log_rates, skip, *to_delta.parameters()],
    )


def add_norm(width):
    x, y, weight, bias = leaf(TOKENS, width), leaf(TOKENS, width), leaf(width), leaf(width)
    noise = torch.rand(TOKENS, width)
    return lambda: kernels.add_norm(x, y, noise, weight, bias), [x, y, weight, bias]


def feed_forward(noisy):
    x, up, down = leaf(TOKENS, 64, scale=5), nn.Linear(64, 256), nn.Linear(256, 64)
    noise = torch.rand(TOKENS, 256) if noisy else None
    return lambda: kernels.feed_forward(x, up, noise, down), [
        x,
        *up.parameters(),
        *down.parameters(),
    ]


def look_up():
    table = leaf(30, 64)
    return lambda: kernels.look_up(table, BATCH.items), [table]


def score():
    queries, table, items = leaf(TOKENS, 64), leaf(30, 64), torch.randint(30, (TOKENS, 7))
    return lambda: scores.score(queries, table, items), [queries, table]


CASES = {
    "softmax attention": lambda: attention(True),
    "linear attention": lambda: attention(False),
    "short convolution": lambda: convolution(4, 128),
    "long convolution": lambda: convolution(50, 64),
    "gru": gru,
    "scan": lambda: scan(128),
    "scan, odd width": lambda: scan(12),
    "add_norm": lambda: add_norm(64),
    "add_norm, odd width": lambda: add_norm(13),
    "feed_forward": lambda: feed_forward(False),
    "feed_forward with dropout": lambda: feed_forward(True),
    "look_up": look_up,
    "score": score,
}


@pytest.mark.parametrize(
    ("case", "threads"),
    [(case, 1) for case in CASES] + [(case, 3) for case in CASES if "odd" not in case],
)
def test_values_and_gradients(case, threads):
    torch.set_num_threads(threads)
    function, leaves = CASES[case]()
    ours = function()
    with plain_torch():
        plain = function()
    assert type(ours.grad_fn) is not type(plain.grad_fn)
    upstream = torch.randn_like(plain)
    found = ours, *torch.autograd.grad(ours, leaves, upstream)
    expected = plain, *torch.autograd.grad(plain, leaves, upstream)
    for a, b in zip(found, expected, strict=True):
        torch.testing.assert_close(a, b, rtol=1e-4, atol=1e-5 * b.abs().max().item())


def test_gradients_added_in_place_equal_autograds():
    table, queries, items = leaf(30, 64), leaf(TOKENS, 64), torch.randint(30, (TOKENS, 5))

    def loss():
        return scores.score(queries + kernels.look_up(table, BATCH.items), table, items).sin().sum()

    (expected,) = torch.autograd.grad(loss() + table.sum(), table)
    table.grad = buffer = torch.zeros(30, 64)
    accumulate_in_place(table)
    (loss() + table.sum()).backward()
    torch.testing.assert_close(buffer, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_dropout_noise_is_independent_and_unbiased(rate, threads):
    torch.set_num_threads(threads)
    first, second = (kernels.dropout_noise(torch.ones(1), (1001, 333), rate) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    for a, b in (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]):
        assert (a * b).mean().item() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("threads", [1, 3])
def test_selection_kernels(threads):
    torch.set_num_threads(threads)
    values, items = torch.randn(TOKENS, 30), torch.randint(30, (TOKENS, 9))

    def results():
        tied = values.round()
        return (
            *(scores.highest(values, count) for count in (1, 10, 30)),
            scores.rank(tied, BATCH.targets, BATCH.history),
            draws.seen(BATCH.history, items, 30),
            draws.seen(BATCH.history.whole(), items, 30),
        )

    with plain_torch():
        expected = results()
    torch.testing.assert_close(results(), expected)


def test_draws_do_not_depend_on_the_thread_count():
    def draw(threads):
        torch.set_num_threads(threads)
        return draws.uniform(BATCH.history, 300, 100, torch.Generator().manual_seed(1))

    assert torch.equal(draw(1), draw(3))
