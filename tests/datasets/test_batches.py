import numpy as np
from helpers import all_targets, one_batch, random_lists
from hypothesis import given
from hypothesis import strategies as st

from nsbench.datasets.batches import Schedule
from nsbench.datasets.sequences import Targets

LENGTHS = st.lists(st.integers(2, 30), min_size=1, max_size=8)


def visits(batches):
    """For each target: its id, itself, the tokens that it may read, and its history."""
    for batch in batches:
        tokens = batch.at_targets(batch.items.new_tensor(range(len(batch.items)))).tolist()
        seen = batch.history
        for row, token in enumerate(tokens):
            first = batch.offsets[batch.offsets <= token].max()
            read = batch.items[first : token + 1].tolist()
            history = seen.events[seen.start[row] : seen.stop[row]].tolist()
            yield batch.target_ids[row].item(), batch.targets[row].item(), read, history


@given(LENGTHS, st.integers(1, 9), st.integers(1, 40), st.booleans())
def test_an_epoch_has_each_target_once_after_its_own_history(lengths, window, size, prefix):
    lists = random_lists(lengths, 1000)
    expected = [items[: t + 1] for items in lists for t in range(1, len(items))]
    schedule = Schedule(all_targets(lists, 1000), window, prefix)
    found = sorted(visits(schedule.training(size, np.random.default_rng(0))))
    assert [visit[0] for visit in found] == list(range(len(expected)))
    for (_, target, read, history), whole in zip(found, expected, strict=True):
        assert history == whole
        assert [*read, target] == whole[-len(read) - 1 :]
        assert len(read) == min(window, len(whole) - 1) if prefix else len(read) <= window


@given(LENGTHS, st.integers(1, 9), st.integers(1, 40), st.integers(1, 30))
def test_evaluation_reads_each_targets_own_last_items(lengths, window, tokens, most):
    lists = random_lists(lengths, 1000)
    every = all_targets(lists, 1000)
    targets = Targets(every.sequences, every.counts.clip(max=most), every.users)
    found = [visit[1:3] for visit in visits(Schedule(targets, window).evaluation(tokens))]
    assert found == [
        (items[t], items[:t][-window:]) for items in lists for t in range(1, len(items))[-most:]
    ]


def test_cuts_move_from_epoch_to_epoch():
    schedule, rng = Schedule(all_targets([range(12)], 12), window=4), np.random.default_rng(0)
    contexts = {len(max(visits(schedule.training(99, rng)))[2]) for _ in range(40)}
    assert contexts == {1, 2, 3, 4}


def test_prefix_windows_end_at_the_last_position():
    padded = one_batch([[5, 6, 7]], 9, window=3, prefix=True, pad=True)
    assert padded.items.tolist() == [9, 9, 5, 9, 5, 6]
    assert padded.positions.tolist() == [0, 1, 2, 0, 1, 2]
    assert one_batch([[5, 6, 7]], 9, window=3, prefix=True).positions.tolist() == [2, 1, 2]
