"""Each backbone against a naive version that reads one history at a time, with stock torch."""

from dataclasses import replace
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from helpers import one_batch, random_lists
from torch import nn

from nsbench.backbones import BUILT_IN, Backbone, FMLP4Rec, GRU4Rec, LinRec, SASRec
from nsbench.backbones.checks import leaks

N_ITEMS, WINDOW = 40, 8
LISTS = random_lists([2, 13, 5, 9], N_ITEMS)


def norm(layer, x):
    return F.layer_norm(x, (64,), layer.weight, layer.bias, 1e-12)


def heads(mix, x):
    return [part.view(len(x), 2, 32).transpose(0, 1) for part in mix.qkv(x).chunk(3, dim=1)]


def distance_bias(mix, length):
    bias = torch.zeros(2, length, length)
    if mix.distance_bias is not None:
        for t, u in product(range(length), repeat=2):
            bias[:, t, u] = mix.distance_bias[:, abs(t - u)]
    return bias


def sasrec(mix, x, real, prefix):
    allowed = (torch.ones(len(x), len(x)).tril().bool() & real) | torch.eye(len(x)).bool()
    mask = distance_bias(mix, len(x)).masked_fill(~allowed, -torch.inf)
    mixed = F.scaled_dot_product_attention(*heads(mix, x), attn_mask=mask)
    return mix.out(mixed.transpose(0, 1).flatten(1))


def linrec(mix, x, real, prefix):
    q, k, v = heads(mix, x)
    q, k = F.normalize(F.elu(q), dim=-1), F.normalize(F.elu(k), dim=-1)
    ends = [len(x) if prefix else t + 1 for t in range(len(x))]
    weights = q @ k.mT / 32**0.5 + distance_bias(mix, len(x))
    rows = [weights[:, t, None, :end] @ v[:, :end] for t, end in enumerate(ends)]
    return mix.out(torch.stack(rows).flatten(1))


def fmlp4rec(mix, x, real, prefix):
    taps = torch.fft.irfft(torch.view_as_complex(mix.spectrum), WINDOW, dim=0)
    lags = [range(WINDOW if prefix else t + 1) for t in range(len(x))]
    return torch.stack([sum(taps[k] * x[t - k] for k in ks) for t, ks in enumerate(lags)])


def mamba4rec(mix, x, real, prefix):
    weight = mix.taps.flip(0).T[:, None]
    u = F.conv1d(mix.to_x(x).T, weight, mix.taps_bias, padding=3, groups=128)[:, : len(x)]
    state, ys = torch.zeros(128, 16), []
    for ut in F.silu(u.T):
        low, b, c = mix.select(ut).split([4, 16, 16])
        delta = F.softplus(mix.to_delta(low))[:, None]
        state = torch.exp(delta * -mix.log_rates.T.exp()) * state + delta * ut[:, None] * b
        ys.append(state @ c + mix.skip * ut)
    return mix.out(torch.stack(ys) * F.silu(mix.to_gate(x)))


def naive(model, history, prefix):
    x = model.table[history[-WINDOW:]]
    padding = WINDOW - len(x) if prefix else 0
    x = torch.cat([model.padding.expand(padding, -1), x])
    if model.name == "gru4rec":
        gru = nn.GRU(64, 64, 2, bias=False)
        for layer in range(2):
            getattr(gru, f"weight_ih_l{layer}").copy_(model.input_weights[layer])
            getattr(gru, f"weight_hh_l{layer}").copy_(model.state_weights[layer])
        return model.out(gru(x)[0][-1])
    if model.name != "mamba4rec":
        x = x + model.state_dict()["positions"][: len(x)]
    x = norm(model.norm, x)
    for block in model.blocks:
        mixed = globals()[model.name](block.mix, x, torch.arange(len(x)) >= padding, prefix)
        x = norm(block.mix_norm, x + mixed)
        x = norm(block.feed_norm, x + block.down(F.gelu(block.up(x))))
    return x[-1]


@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in BUILT_IN]
    + [(kind, {"positions": "absolute"}) for kind in (SASRec, LinRec, FMLP4Rec)],
)
@torch.no_grad()
def test_batch_equals_one_history_at_a_time(kind, options, prefix, both_paths):
    model = kind(N_ITEMS, WINDOW, **options).eval()
    for parameter in model.parameters():  # The initial weights are too small to show a fault.
        parameter += torch.randn_like(parameter) * 0.15
    pad = prefix and kind.reads_padding
    batch = one_batch(LISTS, N_ITEMS, window=WINDOW, prefix=prefix, pad=pad)
    expected = [naive(model, items[:t], prefix) for items in LISTS for t in range(1, len(items))]
    torch.testing.assert_close(model(batch), torch.stack(expected), rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("kind", [SASRec, LinRec, FMLP4Rec])
@torch.no_grad()
def test_by_default_a_query_does_not_depend_on_where_its_window_starts(kind):
    batch = one_batch(random_lists([5], N_ITEMS), N_ITEMS, window=WINDOW)
    moved = replace(batch, positions=batch.positions + 3)
    model, absolute = (kind(N_ITEMS, WINDOW, **o).eval() for o in ({}, {"positions": "absolute"}))
    assert torch.equal(model(batch), model(moved))
    assert not torch.allclose(absolute(batch), absolute(moved), atol=0.1)


def test_gru4rec_starts_as_released():
    model, xavier = GRU4Rec(5000), (6 / (64 + 192)) ** 0.5
    for first, second in model.input_weights, model.state_weights:
        assert first.abs().max().item() == pytest.approx(xavier, rel=0.01)
        assert second.abs().max().item() == pytest.approx(1 / 8, rel=0.01)
    for parameter in model.out.parameters():
        assert 0.1 < parameter.abs().max() <= 1 / 8
    assert model.table.std().item() == pytest.approx((2 / (5000 + 64)) ** 0.5, rel=0.02)


@pytest.mark.parametrize("shift", [-1, 1], ids=["later item", "neighbouring sequence"])
def test_a_leak_is_noticed(shift):
    class Leaky(Backbone):
        def forward(self, batch):
            x = self.embed(batch)
            return batch.at_targets(x + 0.001 * x.roll(shift, 0))

    assert leaks(Leaky(N_ITEMS))
