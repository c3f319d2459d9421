import numpy as np
import pandas as pd
import pytest
from helpers import all_targets, one_batch, random_lists
from hypothesis import given
from hypothesis import strategies as st

from nsbench.datasets import Sequences, load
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


@given(LENGTHS, st.integers(1, 9), st.integers(1, 40), st.booleans(), st.integers(0, 99))
def test_evaluation_skips_what_is_left_out(lengths, window, tokens, prefix, seed):
    lists = random_lists(lengths, 1000)
    every = all_targets(lists, 1000)
    left_out = np.random.default_rng(seed).random(len(every)) < 0.4
    left_out[seed % len(every)] = False
    targets = Targets(every.sequences, every.counts, every.users, left_out)
    wholes = [items[: t + 1] for items in lists for t in range(1, len(items))]
    wholes = [whole for whole, skipped in zip(wholes, left_out, strict=True) if not skipped]
    assert list(visits(Schedule(targets, window, prefix).evaluation(tokens))) == [
        (number, whole[-1], whole[:-1][-window:], whole) for number, whole in enumerate(wholes)
    ]


@pytest.mark.parametrize("prefix", [False, True])
def test_a_batch_has_the_datas_own_users_items_and_times(prefix):
    rows = [(f"u{n % 20}", f"i{n}", 1_700_000_000_000_000_001 + n) for n in range(120)]
    train = load(pd.DataFrame(rows, columns=["user", "item", "time"]), core=1).split.train
    users, items = train.sequences.user_ids, train.sequences.item_ids
    found = [
        (users[user], items[item], time.item())
        for batch in Schedule(train, 3, prefix).training(16, np.random.default_rng(0))
        for user, item, time in zip(batch.users, batch.targets, batch.times, strict=True)
    ]
    assert sorted(found) == sorted(row for row in rows[20:] if row[0] in users)
    assert len(found) == 14 * 5


def test_plain_lists_have_their_indices_as_ids_and_no_times():
    sequences = Sequences.from_lists([[2, 0], [1, 2]], 3)
    assert (sequences.user_ids, sequences.item_ids) == (["0", "1"], ["0", "1", "2"])
    assert one_batch([[2, 0]], 3).times is None


def test_cuts_move_from_epoch_to_epoch():
    schedule, rng = Schedule(all_targets([range(12)], 12), window=4), np.random.default_rng(0)
    contexts = {len(max(visits(schedule.training(99, rng)))[2]) for _ in range(40)}
    assert contexts == {1, 2, 3, 4}


def test_prefix_windows_end_at_the_last_position():
    padded = one_batch([[5, 6, 7]], 9, window=3, prefix=True, pad=True)
    assert padded.items.tolist() == [9, 9, 5, 9, 5, 6]
    assert padded.positions.tolist() == [0, 1, 2, 0, 1, 2]
    assert one_batch([[5, 6, 7]], 9, window=3, prefix=True).positions.tolist() == [2, 1, 2]
