"""The padded tensors of someone else's training loop, as rows of one target each."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from ..core.errors import InputError
from ..datasets.batches import History


def full_precision(values: Tensor) -> Tensor:
    """Half-precision scores tie too often to choose negatives by."""
    return values.float() if values.dtype in (torch.float16, torch.bfloat16) else values


def without_autocast(like: Tensor) -> AbstractContextManager[object]:
    """In a loop with mixed precision, matrix products of full-precision tensors would be halved."""
    return torch.autocast(like.device.type, enabled=False)


def kept_targets(targets: Tensor, mask: Tensor | None, special: Sequence[int]) -> Tensor:
    """Which of `targets` count: those in `mask`, or else in a batch of sequences all real ones."""
    is_special = torch.isin(targets, targets.new_tensor(special))
    if mask is None:
        mask = ~is_special if targets.ndim == 2 else torch.ones_like(is_special)
    elif mask.shape != targets.shape:
        raise InputError(f"mask must have the shape of targets, {list(targets.shape)}.")
    mask = mask.bool()
    if (wrong := targets[mask & is_special]).numel():
        raise InputError(f"A target is the padding id {int(wrong[0])}. Leave it out with `mask`.")
    if not mask.any():
        raise InputError("The step has no target.")
    return mask


def kept_queries(queries: Tensor, mask: Tensor) -> Tensor:
    """`queries[mask]` in full precision. Indexing by a mask has a much slower gradient."""
    rows = mask.flatten().nonzero()[:, 0]
    return full_precision(queries.flatten(0, -2).index_select(0, rows))


def histories(
    inputs: Tensor, targets: Tensor, mask: Tensor, special: Sequence[int], n_items: int
) -> tuple[History, Tensor]:
    """Each kept target's history, which also bars the special ids; and its items as rows."""
    own = targets[mask][:, None]
    before, later = inputs.index_select(0, mask.nonzero()[:, 0]), own[:, :0]
    if targets.ndim == 2:  # Target t follows the input at t, counted from the end.
        sequence, place = mask.nonzero().unbind(1)
        later = targets[sequence].where(mask[sequence], own)
        columns = torch.arange(inputs.shape[1], device=inputs.device)
        last = place + inputs.shape[1] - targets.shape[1]
        before = before.where(columns <= last[:, None], own)
    for item in special:
        before = before.where(before != item, own)
    barred = own.new_tensor([item for item in special if 0 <= item < n_items])
    rows = torch.cat([barred.expand(len(own), -1), before, own, later], 1)
    length = rows.shape[1]
    start = torch.arange(len(rows), device=rows.device) * length
    end = start + length
    return History(rows.flatten(), start, end - later.shape[1], end, length), rows
