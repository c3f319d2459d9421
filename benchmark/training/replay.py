"""A backbone's training pass as two CUDA graphs, forward and backward.

A step is hundreds of small kernels, and launching each from Python takes longer than running it. A
graph launches them at once, but only for fixed shapes, so each batch is filled up with idle
windows. The sampler is not recorded: it runs as plain Python, whatever it does.
"""

import copy
import gc
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ...backbones import Backbone
from ...datasets.batches import Batch
from ...kernels.jit import gpu_kernels
from ...kernels.tape import in_final_pass


def training_pass(model: Any) -> Callable[[Batch], Tensor]:
    """The backbone's `queries`, replayed where that is possible."""
    # A subclass may have added what a graph cannot hold, so it must say so itself.
    allowed = vars(type(model)).get("cuda_graph", False)
    return Replayed(model) if allowed and gpu_kernels(model.table) else model.queries


class Replayed:
    """`model.queries` in training mode, for one batch at a time. A larger batch records anew."""

    def __init__(self, model: Backbone) -> None:
        self.model = model
        self.recording: Recording | None = None

    def __call__(self, batch: Batch) -> Tensor:
        if not (self.recording and self.recording.frame.fits(batch)):
            self.recording = Recording(self.model, Frame(batch, self.model.window))
        self.recording.frame.fill(batch)
        return _Replay.apply(self.recording, len(batch.targets), *self.recording.weights)


class Frame:
    """A batch of fixed shapes, with room for batches a little larger than `like`."""

    def __init__(self, like: Batch, window: int) -> None:
        tokens, windows, targets = (n + n // 8 + 8 for n in _counts(like))
        if like.padded:
            tokens = windows * window
        else:
            windows += tokens // window + 1  # enough for any number of idle tokens
        zeros = like.items.new_zeros
        not_copied: dict[str, Any] = dict.fromkeys(["target_ids", "history", "users", "times"])
        self.batch = Batch(
            items=zeros(tokens),
            positions=zeros(tokens),
            offsets=zeros(windows + 1),
            longest=window,
            padded=like.padded,
            reads=None if like.reads is None else zeros(targets),
            targets=zeros(tokens if like.reads is None else targets),  # for their number
            **not_copied,
        )
        self.ends = torch.arange(tokens + (windows + 1) * window).clamp(max=tokens).to(like.items)
        self.fill(like)

    def fits(self, batch: Batch) -> bool:
        tokens, windows, targets = _counts(batch)
        most_tokens, most_windows, most_targets = _counts(self.batch)
        return (
            (batch.reads is None) == (self.batch.reads is None)
            and targets <= most_targets
            and 0 <= most_tokens - tokens <= (most_windows - windows) * self.batch.longest
        )

    def fill(self, batch: Batch) -> None:
        """Idle tokens keep their old items. They form full windows, which empty ones follow."""
        own, window = self.batch, self.batch.longest
        tokens, windows, targets = _counts(batch)
        own.items[:tokens] = batch.items
        own.positions[:tokens] = batch.positions
        if own.reads is not None and batch.reads is not None:
            own.reads[:targets] = batch.reads
        idle_ends = self.ends[tokens + window :: window][: len(own.offsets) - 1 - windows]
        torch.cat([batch.offsets, idle_ends], out=own.offsets)


def _counts(batch: Batch) -> tuple[int, int, int]:
    """Tokens, windows and targets."""
    return len(batch.items), len(batch.offsets) - 1, len(batch.targets)


class Recording:
    """`forward` fills `queries`. `backward` turns `dqueries` into the `gradients` of `weights`."""

    def __init__(self, model: Backbone, frame: Frame) -> None:
        self.frame = frame
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        # Autograd ties a weight to the stream that first used it, and a graph is recorded on
        # another stream. So it is recorded with a twin, whose weights share the model's memory.
        twins = {id(w): nn.Parameter(w.detach(), w.requires_grad) for w in model.parameters()}
        twin_weights = [twins[id(weight)] for weight in self.weights]
        twin = copy.deepcopy(model, twins | {id(buffer): buffer for buffer in model.buffers()})
        self.dqueries = model.table.new_zeros(len(frame.batch.targets), model.table.shape[1])

        def forward() -> None:
            self.queries = twin.queries(replace(frame.batch))  # a copy, with nothing cached

        def backward() -> None:
            found = torch.autograd.grad(
                self.queries, twin_weights, self.dqueries, retain_graph=True, materialize_grads=True
            )
            self.gradients = [gradient.contiguous() for gradient in found]

        self.forward, self.backward = record([forward, backward])


def record(functions: list[Callable[[], None]]) -> list[Callable[[], None]]:
    """For each function, one that launches the same kernels on the same memory."""
    gc.collect()  # An old graph must not be destroyed during the recording.
    stream, replays = torch.cuda.Stream(), []
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for function in functions:  # Libraries compile and make plans at their first call.
            function()
    for function in functions:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
            function()
        replays.append(graph.replay)
    return replays


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: Recording, targets: int, *weights: Tensor) -> Tensor:
        ctx.recording = recording
        ctx.save_for_backward(recording.frame.batch.items)
        recording.forward()
        return recording.queries[:targets].clone()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "A CUDA graph has no second derivative. For create_graph=True, take the queries "
                "from step.encode inside `with plain_torch():`, or set NSBENCH_KERNELS=off."
            )
        _ = ctx.saved_tensors  # Autograd raises here if the frame has a later batch by now.
        recording, (grad,) = ctx.recording, grads
        recording.dqueries.zero_()[: len(grad)] = grad
        recording.backward()
        weights = recording.weights
        if in_final_pass() and all(w.grad is not None and not w._backward_hooks for w in weights):
            # One launch, where autograd would make one for each weight.
            torch._foreach_add_([weight.grad for weight in weights], recording.gradients)
            return (None,) * (2 + len(weights))
        return None, None, *(gradient.clone() for gradient in recording.gradients)
