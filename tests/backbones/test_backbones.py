"""Each backbone against a naive version that reads one history at a time, with stock torch."""

import pytest
import torch
import torch.nn.functional as F
from helpers import one_batch, random_lists
from torch import nn

from nsbench.backbones import BUILT_IN, Backbone
from nsbench.backbones.checks import leaks

N_ITEMS, WINDOW = 40, 8
LISTS = random_lists([2, 13, 5, 9], N_ITEMS)


def norm(layer, x):
    return F.layer_norm(x, (64,), layer.weight, layer.bias, 1e-12)


def heads(mix, x):
    return [part.view(len(x), 2, 32).transpose(0, 1) for part in mix.qkv(x).chunk(3, dim=1)]


def sasrec(mix, x, real, prefix):
    allowed = (torch.ones(len(x), len(x)).tril().bool() & real) | torch.eye(len(x)).bool()
    mixed = F.scaled_dot_product_attention(*heads(mix, x), attn_mask=allowed)
    return mix.out(mixed.transpose(0, 1).flatten(1))


def linrec(mix, x, real, prefix):
    q, k, v = heads(mix, x)
    q, k = F.normalize(F.elu(q), dim=-1), F.normalize(F.elu(k), dim=-1)
    ends = [len(x) if prefix else t + 1 for t in range(len(x))]
    rows = [q[:, t, None] @ (k[:, :end].mT @ v[:, :end]) / 32**0.5 for t, end in enumerate(ends)]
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
    x = norm(model.norm, x if model.name == "mamba4rec" else x + model.positions[: len(x)])
    for block in model.blocks:
        mixed = globals()[model.name](block.mix, x, torch.arange(len(x)) >= padding, prefix)
        x = norm(block.mix_norm, x + mixed)
        x = norm(block.feed_norm, x + block.down(F.gelu(block.up(x))))
    return x[-1]


@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("kind", BUILT_IN)
@torch.no_grad()
def test_batch_equals_one_history_at_a_time(kind, prefix, both_paths):
    model = kind(N_ITEMS, WINDOW).eval()
    for parameter in model.parameters():  # The initial weights are too small to show a fault.
        parameter += torch.randn_like(parameter) * 0.15
    pad = prefix and kind.reads_padding
    batch = one_batch(LISTS, N_ITEMS, window=WINDOW, prefix=prefix, pad=pad)
    expected = [naive(model, items[:t], prefix) for items in LISTS for t in range(1, len(items))]
    torch.testing.assert_close(model(batch), torch.stack(expected), rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("shift", [-1, 1], ids=["later item", "neighbouring sequence"])
def test_a_leak_is_noticed(shift):
    class Leaky(Backbone):
        def forward(self, batch):
            x = self.embed(batch)
            return batch.at_targets(x + 0.001 * x.roll(shift, 0))

    assert leaks(Leaky(N_ITEMS))
