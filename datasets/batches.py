"""The batch type, and the two schedules that fill it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from .sequences import Ints, Targets, offsets_of, ranges

TOKENS_AT_ONCE = 2**15  # for which batches are built together


@dataclass(frozen=True)
class History:
    """The items that are neither a negative of each target nor ranked against it.

    `events[start:stop]` is all that precedes the target in the uncut sequence, then the target.
    The sequence goes on to `end`. No sequence is longer than `longest`. Under `data.seen=ranked`
    the sequence is the target alone.
    """

    events: Tensor
    start: Tensor
    stop: Tensor
    end: Tensor
    longest: int

    def whole(self) -> "History":
        """The same users, with their later items too."""
        return History(self.events, self.start, self.end, self.end, self.longest)

    def of_rows(self, rows: Tensor | slice) -> "History":
        return History(self.events, self.start[rows], self.stop[rows], self.end[rows], self.longest)

    def items(self) -> Tensor:
        """[targets, longest]: each history, filled up with its target."""
        index = self.start[:, None] + torch.arange(self.longest, device=self.start.device)
        return self.events[index.minimum(self.stop[:, None] - 1)]

    def mask(self, n_items: int) -> Tensor:
        """[targets, n_items]: true for the target and its history."""
        items = self.items()
        blank = torch.zeros(len(items), n_items, dtype=torch.bool, device=items.device)
        return blank.scatter_(1, items, True)


@dataclass(frozen=True)
class Batch:
    """A flat run of tokens, cut into windows, and the tokens after which a target follows."""

    items: Tensor  # [tokens]; the id n_items is padding
    positions: Tensor  # [tokens], below the window size
    offsets: Tensor  # [windows + 1]: where each window starts
    longest: int
    padded: bool  # every window is left-padded to the full size, and has one target
    reads: Tensor | None  # [targets]: the token before each target; None if every token is
    targets: Tensor  # [targets]
    target_ids: Tensor  # [targets]: the same in every epoch and schedule
    history: History
    users: Tensor  # [targets]: each target's sequence; in training, an index into `train.user_ids`
    times: Tensor | None  # [targets]: each target's time, as int64 or float64; None without times

    @cached_property
    def windows(self) -> Tensor:
        """[tokens]: each token's window."""
        tokens = torch.arange(len(self.items), device=self.offsets.device)
        return torch.searchsorted(self.offsets[1:], tokens, right=True)

    @cached_property
    def places(self) -> Tensor:
        """[tokens]: each token's place in its window, from 0."""
        tokens = torch.arange(len(self.items), device=self.offsets.device)
        return tokens - self.offsets[self.windows]

    @cached_property
    def slots(self) -> Tensor:
        """[tokens]: each token's place in a [windows, longest] grid."""
        return self.windows * self.longest + self.places

    def at_targets(self, x: Tensor) -> Tensor:
        """[tokens, ...] -> [targets, ...]."""
        return x if self.reads is None else x.index_select(0, self.reads)

    def to_grid(self, x: Tensor) -> Tensor:
        """[tokens, ...] -> [windows, longest, ...], with zeros after each window's end."""
        windows = len(self.offsets) - 1
        grid = x.new_zeros(windows * self.longest, *x.shape[1:]).index_copy(0, self.slots, x)
        return grid.unflatten(0, (windows, self.longest))

    def from_grid(self, grid: Tensor) -> Tensor:
        """The inverse of `to_grid`."""
        return grid.flatten(0, 1).index_select(0, self.slots)


@dataclass(frozen=True)
class Schedule:
    """Turns targets into batches.

    By default whole sequences are packed. With `prefix` each target has a window of its own, whose
    positions count from its end; `pad` then writes out the padding on its left.
    """

    targets: Targets
    window: int = 50
    prefix: bool = False
    pad: bool = False
    device: torch.device | str = "cpu"

    def training(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch in random order: every target once, about `size` a batch."""
        windows = self._own_windows() if self.prefix else self._cut_windows(rng)
        windows = windows[:, rng.permutation(windows.shape[1])]
        return self._batches(windows, _even_cuts(windows[3], size))

    def evaluation(self, tokens: int = 2048) -> Iterator[Batch]:
        """Every target in order, each encoded from its own last `window` items."""
        windows = self._own_windows()
        if not self.prefix:
            # To a causal model, the windows that begin a sequence are parts of the longest one.
            owner, last, length, _ = windows
            shared = (owner[:-1] == owner[1:]) & (np.diff(last - length) == 0)
            shared &= np.diff(last) == 1  # A window's targets are its last tokens', without gaps.
            kept = np.flatnonzero(~np.append(shared, False))
            windows = windows[:, kept]
            windows[3] = np.diff(kept, prepend=-1)
        return self._batches(windows, _even_cuts(windows[2], tokens))

    # A window is a column: its sequence, its last target's event, its tokens, its targets.

    def _own_windows(self) -> Ints:
        owner, last = self.targets.target_sequences, self.targets.target_events
        length = np.minimum(self.targets.history_lengths, self.window)
        if self.pad:
            length = np.full_like(last, self.window)
        return np.stack([owner, last, length, np.ones_like(last)])

    def _cut_windows(self, rng: np.random.Generator) -> Ints:
        counts, window = self.targets.counts, self.window
        head = np.where(counts > window, rng.integers(1, window + 1, len(counts)), counts)
        pieces = 1 + -((head - counts) // window)
        owner = np.repeat(np.arange(len(counts)), pieces)
        end = head[owner] + window * ranges(np.zeros_like(pieces), pieces)
        begin, end = np.maximum(end - window, 0), np.minimum(end, counts[owner])
        last = self.targets.sequences.offsets[owner] + end
        return np.stack([owner, last, end - begin, end - begin])

    @cached_property
    def _arrays(self) -> list[Tensor]:
        sequences = self.targets.sequences
        target_ids = np.zeros_like(sequences.events)  # of the events that are targets
        target_ids[self.targets.target_events] = np.arange(len(self.targets))
        arrays = sequences.events, sequences.offsets, target_ids
        return [torch.tensor(array, device=self.device) for array in arrays]

    @cached_property
    def _times(self) -> Tensor | None:
        times = self.targets.sequences.times
        return None if times is None else torch.tensor(times, device=self.device)

    def _batches(self, windows: Ints, cuts: Ints) -> Iterator[Batch]:
        """Several are built as one and then cut apart, which takes far fewer calls.

        Sizes come from the host's copy of `windows`, so that nothing waits for the device.
        """
        on_device = torch.tensor(windows, device=self.device)
        tokens, targets = offsets_of(windows[2]), offsets_of(windows[3])
        spans = self.targets.sequences.lengths[windows[0]]
        for first, last in pairwise(cuts[_even_cuts(np.diff(tokens[cuts]), TOKENS_AT_ONCE)]):
            whole = self._batch(windows[:, first:last], on_device[:, first:last])
            for low, high in pairwise(cuts[(first <= cuts) & (cuts <= last)].tolist()):
                yield _part(
                    whole,
                    windows=slice(low - first, high - first + 1),
                    tokens=slice(*(tokens[[low, high]] - tokens[first]).tolist()),
                    targets=slice(*(targets[[low, high]] - targets[first]).tolist()),
                    longest=int(windows[2, low:high].max()),
                    span=int(spans[low:high].max()),
                )

    def _batch(self, windows: Ints, on_device: Tensor) -> Batch:
        events, bounds, target_ids = self._arrays
        sequences = self.targets.sequences
        owner, last, length, count = on_device
        n_tokens, n_targets = windows[2:].sum(axis=1).tolist()
        offsets = torch.nn.functional.pad(length.cumsum(0), (1, 0))
        row = torch.repeat_interleave(length, output_size=n_tokens)
        column = torch.arange(n_tokens, device=self.device) - offsets[row]
        source, user = (last - length)[row] + column, owner[row]
        items = events[source.clamp(min=0)]
        if self.pad:
            items = items.masked_fill(source < bounds[user], sequences.n_items)
        reads = None
        if n_targets < n_tokens:
            skipped = (length - count).cumsum(0).repeat_interleave(count, output_size=n_targets)
            reads = torch.arange(n_targets, device=self.device) + skipped
            source, user = source[reads], user[reads]
        target, stop = source + 1, source + 2
        if self.targets.mask_history:
            span = int(sequences.lengths[windows[0]].max())
            history = History(events, bounds[user], stop, bounds[user + 1], span)
        else:
            history = History(events, target, stop, stop, 1)
        return Batch(
            items=items,
            positions=column + (self.window - length[row]) if self.prefix else column,
            offsets=offsets,
            longest=int(windows[2].max()),
            padded=self.pad,
            reads=reads,
            targets=events[target],
            target_ids=target_ids[target],
            history=history,
            users=user,
            times=None if self._times is None else self._times[target],
        )


def _part(
    whole: Batch, windows: slice, tokens: slice, targets: slice, longest: int, span: int
) -> Batch:
    """Neighbouring windows of a batch, of which no sequence is longer than `span`."""
    reads = None
    if whole.reads is not None and targets.stop - targets.start < tokens.stop - tokens.start:
        reads = whole.reads[targets] - tokens.start
    history = whole.history.of_rows(targets)
    return Batch(
        items=whole.items[tokens],
        positions=whole.positions[tokens],
        offsets=whole.offsets[windows] - tokens.start,
        longest=longest,
        padded=whole.padded,
        reads=reads,
        targets=whole.targets[targets],
        target_ids=whole.target_ids[targets],
        history=replace(history, longest=min(history.longest, span)),
        users=whole.users[targets],
        times=None if whole.times is None else whole.times[targets],
    )


def _even_cuts(weights: Ints, size: int) -> Ints:
    """Boundaries of runs of near-equal weight, about `size` each."""
    total = offsets_of(weights)
    marks = np.linspace(0, total[-1], max(1, round(total[-1] / size)) + 1)
    return np.unique(np.searchsorted(total, marks))
