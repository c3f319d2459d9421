from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsbench.datasets import InputError, load
from nsbench.datasets.filters import k_core


def unique_log(seed, users):
    """Every event has an item of its own, so an item names an event. Many times tie."""
    rng = np.random.default_rng(seed)
    owners = rng.permutation(np.repeat(np.arange(users), rng.integers(4, 12, users)))
    return pd.DataFrame(
        {"user": owners, "item": range(len(owners)), "time": rng.integers(30, size=len(owners))}
    )


def as_items(split, part, only_targets):
    rows = [part.sequences[row] for row in range(len(part.sequences))]
    if only_targets:
        rows = [row[-count:] for row, count in zip(rows, part.counts, strict=True)]
    return [int(split.item_ids[item]) for row in rows for item in row]


@given(
    st.integers(0, 999),
    st.integers(10, 30),
    st.sampled_from(["paper", "leave-one-out", "temporal"]),
    st.sampled_from(["keep", "shuffle"]),
    st.sampled_from(["last", "all"]),
)
def test_no_held_out_target_is_trained_on(seed, users, kind, ties, targets):
    log, targets = unique_log(seed, users), targets if kind == "paper" else "auto"
    split = load(log, core=1, split=kind, ties=ties, targets=targets, seed=seed).split
    trained = as_items(split, split.train, False)
    valid, test = as_items(split, split.valid, True), as_items(split, split.test, True)
    assert len({*trained, *valid, *test}) == len(trained) + len(valid) + len(test)
    assert set(test).isdisjoint(as_items(split, split.valid, False))
    for part in split.train, split.valid, split.test:
        events = log.loc[as_items(split, part, False)]
        owners = np.repeat(part.users, part.sequences.lengths)
        assert events["user"].astype(str).tolist() == [split.user_ids[user] for user in owners]
        assert events.groupby("user")["time"].is_monotonic_increasing.all()
        assert (part.counts < part.sequences.lengths).all()
    if kind == "temporal":
        assert log["time"][trained].max() < log["time"][valid].min()
        assert log["time"][valid].max() < log["time"][test].min()
    if kind == "paper":
        assert len({*split.train.users, *split.valid.users, *split.test.users}) == users


def test_shares_and_the_splits_own_seed():
    first, second = (load(unique_log(0, 50), core=1, seed=seed).split for seed in (0, 1))
    assert [len(part.users) for part in (first.train, first.valid, first.test)] == [35, 10, 5]
    assert first.fingerprint != second.fingerprint


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, max_size=60),
    st.integers(1, 4),
)
def test_k_core_equals_removing_one_event_at_a_time(pairs, k):
    left = dict(enumerate(pairs))
    while True:
        users, items = (Counter(pair[side] for pair in left.values()) for side in (0, 1))
        weak = [row for row, (user, item) in left.items() if min(users[user], items[item]) < k]
        if not weak:
            break
        del left[weak[0]]
    assert k_core(*np.array(pairs).T, k).tolist() == list(left)


def test_the_order_of_rows_does_not_decide_who_is_held_out():
    log = unique_log(0, 50)
    splits = [load(rows, core=1).split for rows in (log, log[::-1])]
    first, second = ({split.user_ids[user] for user in split.test.users} for split in splits)
    assert first == second


def test_refusals():
    with pytest.raises(InputError, match=r"3 users .* no test target"):
        load(unique_log(0, 3), core=1)
    with pytest.raises(InputError, match="needs times"):
        load("synthetic", split="temporal")
    with pytest.raises(InputError, match="has all 5 items"):
        load(pd.DataFrame({"user": np.arange(50) // 5, "item": np.arange(50) % 5}), time="none")
