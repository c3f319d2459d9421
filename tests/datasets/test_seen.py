"""Targets that repeat their history."""

import numpy as np
import pandas as pd
import pytest
import torch

from nsbench.datasets import InputError, load
from nsbench.datasets.batches import Schedule
from nsbench.kernels import draws
from nsbench.kernels.ranks import rank


def log_of(*sequences):
    rows = [(user, item) for user, items in enumerate(sequences) for item in items]
    return pd.DataFrame(rows, columns=["user", "item"]).assign(time=range(len(rows)))


def leave_one_out(*sequences, **options):
    return load(log_of(*sequences), core=1, split="leave-one-out", **options)


def test_repeated_targets_are_left_out_and_counted():
    data = leave_one_out("abca", "abcd", "bcbe", "cdeab", "deaf")  # Two of ten: just a fifth.
    test, summary = data.split.test, data.summary
    assert [data.split.item_ids[item] for item in test.target_items] == list("debf")
    assert test.target_users.tolist() == [1, 2, 3, 4]
    assert test.history_lengths.tolist() == [3, 3, 4, 3]
    assert (summary.targets, summary.left_out) == ((6, 4, 4), (1, 1))
    assert (summary.repeated_share, summary.untrained_share) == (0.2, 1 / 8)
    assert "20.0% of held-out targets repeat their history and are left out" in str(summary)


def test_many_repeats_need_a_choice():
    sequences = "abca", "abcb", "bcde", "cdef"
    with pytest.raises(InputError, match=r"25.0% .*data.seen=ranked.*data.seen=masked"):
        leave_one_out(*sequences)
    assert leave_one_out(*sequences, seen="masked").summary.targets == (4, 4, 2)
    assert leave_one_out(*sequences, seen="ranked").summary.targets == (4, 4, 4)
    with pytest.raises(InputError, match=r"Every test target .*data.seen=ranked"):
        leave_one_out("abca", "bcdb", seen="masked")


@pytest.mark.usefixtures("both_paths")
def test_knowing_a_users_favourites_does_not_give_the_target_away():
    rng = np.random.default_rng(0)
    favourites = [rng.choice(100, 10, replace=False) for _ in range(50)]
    sequences = [[*items, *rng.choice(items, 5)] for items in favourites]
    split = leave_one_out(*sequences, seen="ranked").split
    liked = np.array([np.isin(split.item_ids, items.astype(str)) for items in favourites])
    (batch,) = Schedule(split.test).evaluation()
    queries, table = torch.tensor(liked).float(), torch.eye(split.n_items)
    ranks = rank(queries, table, batch.targets, batch.history)
    assert ranks.tolist() == [10] * 50  # It ties with the nine other favourites.


@pytest.mark.usefixtures("both_paths")
def test_when_ranked_any_item_but_the_target_is_a_negative():
    split = leave_one_out("abcdab", "dcbadc", seen="ranked").split  # Both have every item.
    (batch,) = Schedule(split.train).training(99, np.random.default_rng(0))
    for history in batch.history, batch.history.whole():
        drawn = draws.uniform(history, 4, 3, None)
        every = torch.cat([drawn, batch.targets[:, None]], 1).sort().values
        assert every.tolist() == [[0, 1, 2, 3]] * 6
