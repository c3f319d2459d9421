"""Each kernel's values and gradients against its plain torch version."""

from functools import partial

import pytest
import torch
from helpers import one_batch, random_lists
from torch import nn

from nsbench import kernels
from nsbench.kernels import plain_torch, products, scores
from nsbench.kernels.activations import gelu
from nsbench.kernels.adam import adam_step
from nsbench.kernels.distillation import divergence
from nsbench.kernels.softmax import full_cross_entropy
from nsbench.kernels.softplus import softplus_loss

# The sequence of 54 has windows that hold one target each, as in evaluation.
BATCH = one_batch(random_lists([2, 9, 54, 4, 20, 3], 200), 200)
PADDED = one_batch(random_lists([6], 200), 200, window=7, prefix=True, pad=True)
TOKENS, TARGETS = len(BATCH.items), len(BATCH.targets)


def leaf(*shape, scale=1.0):
    return (torch.randn(shape) * scale).requires_grad_()


def attention(width=64, heads=2, **options):
    qkv, bias = leaf(TOKENS, 3 * width), leaf(heads, 50)
    return lambda: kernels.attention(qkv, bias, BATCH, heads=heads, **options), [qkv, bias]


def convolution(lags, channels):
    x, taps = leaf(TOKENS, channels), leaf(lags, channels)
    return lambda: kernels.convolution(x, taps, BATCH), [x, taps]


def gru(width):
    x, weight = leaf(TOKENS, 3 * width, scale=3), leaf(3 * width, width, scale=0.2)
    return lambda: kernels.gru(x, weight, BATCH), [x, weight]


def scan(channels):
    u, gate, selection = leaf(TOKENS, channels), leaf(TOKENS, channels), leaf(TOKENS, 36, scale=4)
    to_delta, log_rates, skip = nn.Linear(4, channels), leaf(16, channels), leaf(channels)
    return (
        lambda: kernels.selective_scan(u, selection, gate, to_delta, -log_rates.exp(), skip, BATCH),
        [u, gate, selection, log_rates, skip, *to_delta.parameters()],
    )


def feed_forward(width):
    x, mixed = leaf(TOKENS, width), leaf(TOKENS, width)
    layers = {
        "first_norm": (leaf(width), leaf(width)),
        "up": (leaf(4 * width, width, scale=0.3), leaf(4 * width)),
        "down": (leaf(width, 4 * width, scale=0.1), leaf(width)),
        "last_norm": (leaf(width), leaf(width)),
    }
    leaves = [x, mixed, *(tensor for layer in layers.values() for tensor in layer)]
    return lambda: kernels.feed_forward(x, mixed, **layers, rate=0, inner_rate=0), leaves


def of(function, *shapes, scale=1.0):
    leaves = [leaf(*shape, scale=scale) for shape in shapes]
    return lambda: function(*leaves), leaves


def linear(rows, inputs, outputs):
    return of(kernels.linear, (rows, inputs), (outputs, inputs), (outputs,))


def add_norm(width):
    shapes = (TOKENS, width), (TOKENS, width), (width,), (width,)
    return of(lambda *leaves: kernels.add_norm(*leaves, 0), *shapes)


def distil(pool):
    teacher, shape = torch.randn(TOKENS, pool) * 9, (TOKENS, pool)
    return of(lambda *both: divergence(teacher, *both, tau=0.7), shape, shape, scale=9)


def two_uses(x, weight):
    with kernels.one_node() as as_tensor:
        y = kernels.linear(x, weight, None)
        z = kernels.linear(kernels.linear(y, weight, None), weight, None)
        return as_tensor(kernels.add_norm(y, z, torch.ones(64), torch.zeros(64), 0))


ITEMS = torch.randint(30, (TOKENS, 7), generator=torch.Generator().manual_seed(0))
CASES = {
    "softmax attention": lambda: attention(softmax=True),
    "linear attention": lambda: attention(softmax=False),
    "attention at the targets": lambda: attention(softmax=True, only_targets=True),
    "short convolution": lambda: convolution(4, 128),
    "long convolution": lambda: convolution(50, 128),
    "circular convolution": lambda: of(
        lambda *both: kernels.convolution(*both, PADDED, circular=True), (5 * 7, 128), (7, 128)
    ),
    "gru": lambda: gru(64),
    "scan": lambda: scan(128),
    "add_norm": lambda: add_norm(64),
    "feed_forward": lambda: feed_forward(64),
    "linear": lambda: linear(TOKENS, 64, 192),
    "linear, one row": lambda: linear(1, 128, 64),
    "linear, odd outputs": lambda: linear(TOKENS, 128, 36),
    "linear, odd inputs": lambda: linear(TOKENS, 13, 64),
    "a value and a weight used twice": lambda: of(two_uses, (TOKENS, 64), (64, 64), scale=0.2),
    "gelu": lambda: of(lambda x: gelu(x, 0), (TOKENS, 13), scale=4),
    "silu": lambda: of(kernels.silu, (TOKENS, 128), (128,), scale=3),
    "unit_elu": lambda: of(lambda qkv: kernels.unit_elu(qkv, 2), (TOKENS, 192)),
    "look_up": lambda: of(lambda table: kernels.look_up(table, BATCH.items), (200, 64)),
    "score": lambda: of(lambda *both: scores.score(*both, ITEMS), (TOKENS, 64), (30, 64)),
    "bce": lambda: of(partial(softplus_loss, pairwise=False), (TOKENS, 1), (TOKENS, 3), scale=9),
    "bpr": lambda: of(partial(softplus_loss, pairwise=True), (TOKENS, 1), (TOKENS, 3), scale=9),
    "divergence": lambda: distil(101),
    "divergence, odd pool": lambda: distil(2),
    "full cross-entropy": lambda: of(
        lambda *both: full_cross_entropy(*both, BATCH.targets, BATCH.history),
        (TARGETS, 64),
        (200, 64),
    ),
    "attention, odd width": lambda: attention(13, 1, softmax=True),
    "gru, odd width": lambda: gru(13),
    "scan, odd width": lambda: scan(12),
    "feed_forward, odd width": lambda: feed_forward(13),
}


def assert_close_with_gradients(ours, plain, leaves):
    upstream = torch.randn_like(plain)
    found = ours, *torch.autograd.grad(ours, leaves, upstream)
    expected = plain, *torch.autograd.grad(plain, leaves, upstream)
    for a, b in zip(found, expected, strict=True):
        torch.testing.assert_close(a, b, rtol=1e-4, atol=2e-5 * b.abs().max().item())


@pytest.mark.parametrize(
    ("case", "threads"),
    [(case, 1) for case in CASES] + [(case, 3) for case in CASES if "odd" not in case],
)
def test_values_and_gradients(case, threads):
    torch.set_num_threads(threads)
    function, leaves = CASES[case]()
    ours = function()
    with torch.no_grad():
        assert torch.equal(function(), ours)
    with plain_torch():
        plain = function()
    assert type(ours.grad_fn) is not type(plain.grad_fn)
    assert_close_with_gradients(ours, plain, leaves)


@pytest.mark.parametrize("case", ["feed_forward", "gru", "full cross-entropy"])
def test_a_processor_without_tiles(case, monkeypatch):
    monkeypatch.setattr(products, "OWN_PRODUCTS", False)
    test_values_and_gradients(case, 1)


def test_dropout_in_a_block_is_the_same_fused_apart_and_in_plain_torch(monkeypatch):
    _, (x, mixed, *weights) = feed_forward(64)
    pairs = zip(weights[::2], weights[1::2], strict=True)
    layers = dict(zip(("first_norm", "up", "down", "last_norm"), pairs, strict=True))

    def block():
        torch.manual_seed(1)
        return kernels.feed_forward(x, mixed, **layers, rate=0.5, inner_rate=0.2)

    fused = block()
    monkeypatch.setattr(products, "OWN_PRODUCTS", False)
    apart = block()

    def same_noise(x, rate):
        with kernels.use_kernels(True):
            return x * kernels.dropout(torch.ones_like(x), rate)

    monkeypatch.setattr(torch.nn.functional, "dropout", same_noise)
    for ours in fused, apart:
        with plain_torch():
            assert_close_with_gradients(ours, block(), [x, mixed, *weights])


def assert_independent_and_unbiased(first, second, rate, spread):
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert first.mean().item() == pytest.approx(1, abs=spread)
    for a, b in (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]):
        assert (a * b).mean().item() == pytest.approx(1, abs=1.5 * spread)


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_dropout_is_independent_and_unbiased(rate):
    x = torch.ones(1001, 320, requires_grad=True)
    first, second = kernels.dropout(x, rate), kernels.dropout(x, rate)
    assert_independent_and_unbiased(first.detach(), second.detach(), rate, 0.01)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


def test_dropout_in_attention(monkeypatch):
    batch, bias = one_batch([list(range(33))] * 200, 33), torch.ones(2, 32)

    def noise(seed):
        """With every weight 1 and one-hot values, the result is the factors themselves."""
        torch.manual_seed(seed)
        qkv = torch.zeros(200, 32, 3, 2, 32)
        qkv[:, :, 2] = torch.eye(32)[:, None]
        out = kernels.attention(qkv.view(-1, 192), bias, batch, heads=2, softmax=False, rate=0.3)
        return out.view(200, 32, 2, 32).transpose(1, 2)  # [windows, heads, t, u]

    first, second = noise(1), noise(2)
    visible = [factors[:, :, 16:, :16] for factors in (first, second)]
    for order in (0, 1, 2, 3), (2, 3, 0, 1):
        assert_independent_and_unbiased(*(v.permute(order) for v in visible), 0.3, 0.015)

    qkv = leaf(6400, 192)
    torch.manual_seed(1)
    ours = kernels.attention(qkv, None, batch, heads=2, softmax=True, rate=0.3)
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda weights, rate: weights * first)
    with plain_torch():
        plain = kernels.attention(qkv, None, batch, heads=2, softmax=True, rate=0.3)
    assert_close_with_gradients(ours, plain, [qkv])


def test_an_index_outside_the_table_is_an_error():
    for index in -1, 5:
        with pytest.raises(IndexError):
            kernels.look_up(torch.zeros(5, 64), torch.tensor([0, index]))


@pytest.mark.parametrize("threads", [1, 3])
def test_adam_is_torchs_and_clears_the_gradient(threads, both_paths):
    torch.set_num_threads(threads)
    values, state = torch.randn(320), [torch.zeros(320), torch.zeros(320), torch.zeros(())]
    expected = nn.Parameter(values.clone())
    optimiser = torch.optim.Adam([expected], lr=0.01)
    for _ in range(30):
        gradient = torch.randn(320) * torch.logspace(-10, 2, 320) * (torch.rand(320) < 0.3)
        expected.grad = gradient.clone()
        optimiser.step()
        adam_step(values, gradient, *state, 0.01)
        assert not gradient.any()
    torch.testing.assert_close(values, expected.detach(), rtol=0, atol=2e-6)
