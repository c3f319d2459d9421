"""The Triton kernels against plain torch in float64: on a GPU, or else in Triton's interpreter."""

import copy
import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
import torch
from helpers import assert_law, needs_gpu, one_batch, random_lists

from nsbench import backbones, kernels
from nsbench.kernels import draws, plain_torch, scores

gpu = pytest.importorskip("nsbench.kernels.gpu")
ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The kernels that have run. Without a GPU, they serve the CPU's tensors."""
    found = []
    for name in "attention", "convolution", "draws", "gru", "scan", "scores":
        module = sys.modules[f"nsbench.kernels.gpu.{name}"]

        def launch(*arguments, real=module.launch, **constants):
            found.append(arguments[0])
            real(*arguments, **constants)

        monkeypatch.setattr(module, "launch", launch)
        if not ON_GPU:
            monkeypatch.setattr(
                sys.modules[f"nsbench.kernels.{name}"],
                "gpu_kernels",
                lambda x: None if x.dtype == torch.float64 else gpu,
            )
    with kernels.use_kernels(ON_GPU):
        yield found


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        torch.testing.assert_close(a.cpu().double(), b, rtol=1e-3, atol=1e-4 * b.abs().max().item())


def with_gradients(out, leaves):
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return out.detach(), *torch.autograd.grad(out, leaves, upstream)


@pytest.mark.parametrize(
    ("width", "states", "window"),
    [(64, 16, 50), (64, 32, 128), (20, 5, 50)] if ON_GPU else [(20, 5, 6)],
)
@pytest.mark.parametrize("kind", backbones.BUILT_IN, ids=lambda kind: kind.name)
def test_a_backbones_queries_and_gradients(kind, width, states, window, launched):
    lists = random_lists([2, 9, window + 4, 4, 20] if ON_GPU else [2, 8, 4, 3], 30)
    options = {"states": states} if kind.name == "mamba4rec" else {}
    model = kind(30, window, width=width, layers=1, dropout=0, **options)
    for weight in model.parameters():  # large enough for every non-linearity to matter
        weight.data += 0.2 * torch.randn_like(weight)
    exact = copy.deepcopy(model).double()
    expected = with_gradients(exact(one_batch(lists, 30, window=window)), [*exact.parameters()])
    assert not launched
    batch = one_batch(lists, 30, window=window, device=DEVICE)
    assert_close(with_gradients(model.to(DEVICE)(batch), [*model.parameters()]), expected)
    assert len(launched) >= 2
    with torch.no_grad():
        assert_close([model(batch)], expected[:1])


def test_attentions_dropout_has_its_rate_and_the_same_mask_both_ways():
    windows, length, rate = 200 if ON_GPU else 5, 8, 0.3
    batch = one_batch(random_lists([length + 1] * windows, 30), 30, device=DEVICE)
    # With q·k = 1 and one-hot values, the result is the mask itself.
    ones = torch.full((windows * length, 2 * length), length**-0.25)
    qkv = torch.cat([ones, torch.eye(length).repeat(windows, 1)], 1).to(DEVICE).requires_grad_()
    out = kernels.attention(qkv, None, batch, heads=1, softmax=False, rate=rate)
    masks = out.detach().cpu().view(windows, length, length) * (1 - rate)
    assert torch.allclose(masks, masks.round().tril(), atol=1e-5)
    assert_law(masks[:, *torch.tril_indices(length, length)].round().long(), [rate, 1 - rate])
    out.sum().backward()
    assert torch.allclose(qkv.grad[:, -1].cpu(), masks.sum(1).flatten() / (1 - rate), atol=1e-5)


@pytest.mark.parametrize(("count", "width"), [(2, 64), (101, 64), (37, 13)])
def test_scores_with_two_derivatives(count, width, launched):
    items, values = torch.randint(30, (5, count)), [torch.randn(5, width), torch.randn(30, width)]

    def derivatives(device, dtype):
        leaves = [value.to(device, dtype).requires_grad_() for value in values]
        out = scores.score(*leaves, items.to(device))
        (slope,) = torch.autograd.grad(out.square().sum(), leaves[0], create_graph=True)
        return *with_gradients(out + slope.sum(), leaves), slope.detach()

    assert_close(derivatives(DEVICE, torch.float32), derivatives("cpu", torch.float64))
    assert len(launched) >= 2


@needs_gpu
def test_an_item_out_of_range_is_an_error():
    script = """
import torch
from nsbench.kernels.scores import score
table = torch.ones(3, 8, device="cuda")
print(score(table, table, torch.tensor([[0], [3], [1]], device="cuda")))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode
    assert "an item id is out of range" in done.stdout + done.stderr


def test_every_list_of_distinct_allowed_items_is_equally_likely(launched):
    batch = one_batch([[5, 1, 3]] * (30_000 if ON_GPU else 100), 7, device=DEVICE)
    pairs = draws.uniform(batch.history, 7, 2, None).cpu()[1::2]
    law = np.zeros(49)
    law[[7 * a + b for a, b in permutations([0, 2, 4, 6], 2)]] = 1
    assert launched
    assert_law(7 * pairs[:, 0] + pairs[:, 1], law)


@pytest.mark.parametrize("count", [1, 100, 200] if ON_GPU else [40])
def test_draws_avoid_long_histories_and_follow_the_generator(count, launched):
    n_items, length = (1000, 500) if ON_GPU else (120, 40)
    history = one_batch(random_lists([length], n_items), n_items, device=DEVICE).history
    history = history if ON_GPU else history.of_rows(slice(-3, None))

    def draw(seed):
        return draws.uniform(history, n_items, count, torch.Generator(DEVICE).manual_seed(seed))

    items = draw(0)
    assert launched
    assert items.sort().values.diff().all()
    with plain_torch():
        assert not draws.seen(history, items, n_items).any()
    assert torch.equal(draw(0), items)
    assert not torch.equal(draw(1), items)
