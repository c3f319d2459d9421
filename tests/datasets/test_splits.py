import hashlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsbench.datasets import InputError, load
from nsbench.datasets.catalogue import SOURCES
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


@given(
    st.integers(0, 999),
    st.sampled_from(["paper", "leave-one-out", "temporal"]),
    st.sampled_from(["keep", "distinct", "first"]),
)
def test_the_order_of_a_logs_rows_changes_nothing(seed, kind, repeats):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.integers([30, 60, 12], size=(400, 3)), columns=["user", "item", "time"])
    orders = log, log.sort_values("item"), log.sample(frac=1, random_state=seed)
    options = {"split": kind, "repeats": repeats, "seen": "masked"}
    assert len({load(rows, **options).split.fingerprint for rows in orders}) == 1


def test_items_sorted_within_a_day_are_no_pattern():
    log = pd.DataFrame({"user": np.arange(3000) // 6, "item": np.arange(3000) % 6, "time": 1})
    log["item"] += 6 * (log["user"] % 2)

    def ascending(data):
        items = np.array(as_items(data.split, data.split.train, False)).reshape(-1, 6)
        return (np.diff(items) > 0).mean()

    shuffled, kept = load(log), load(log, ties="keep")
    assert ascending(shuffled) == pytest.approx(0.5, abs=0.03)
    assert ascending(kept) == 1
    assert (shuffled.summary.ties_in_file_order, kept.summary.ties_in_file_order) == (False, True)


def test_a_fingerprint_follows_what_can_change_a_result():
    log = unique_log(0, 30)

    def fingerprint(rows=log, **options):
        return load(rows, core=1, **options).split.fingerprint

    spellings = {"seen": "masked", "ties": "shuffle", "repeats": "keep", "valid_share": 0.2}
    assert fingerprint(**spellings) == fingerprint()
    later = log.assign(time=log["time"] * 2)  # A sampler can read times.
    changed = fingerprint(seen="ranked"), fingerprint(ties="keep"), fingerprint(later)
    assert len({fingerprint(), *changed}) == 4


def test_another_seed_leaves_the_papers_users_and_says_so(monkeypatch):
    lines = "".join(f"{user} 1 2 3 4 5\n{user + 1} 6 7 8 9 10\n" for user in range(1, 1091, 2))
    Path("LastFM.txt").write_text(lines)
    checksum = f"sha256:{hashlib.sha256(lines.encode()).hexdigest()}"
    downloads = [replace(SOURCES["lastfm"].downloads[0], checksum=checksum)]
    monkeypatch.setitem(SOURCES, "lastfm", replace(SOURCES["lastfm"], downloads=downloads))
    papers, drawn = (load("lastfm", ".", offline=True, seed=seed) for seed in (0, 1))
    assert papers.split.test.users.tolist() == list(range(981, 1090))
    assert drawn.split.test.users.tolist() != list(range(981, 1090))
    assert drawn.summary.targets == papers.summary.targets
    assert "not the paper's" in str(drawn.summary)
    assert "not the paper's" not in str(papers.summary)
    assert papers.summary.ties_in_file_order
    unmoved = load("lastfm", ".", offline=True, seed=1, split="leave-one-out")
    assert "data.seed changes nothing" in str(unmoved.summary)


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("beauty", "eda47456070ccfd2"),
        ("toys", "b24d342973fb4225"),
        ("sports", "857248ec46a77205"),
        ("health", "06e3d14df59d8ecc"),
        ("lastfm", "bd89a66e86b0c476"),
    ],
)
def test_the_papers_data_sets_keep_the_first_releases_fingerprints(name, fingerprint, real_data):
    assert load(name, real_data, offline=True).split.fingerprint == fingerprint


def test_refusals():
    with pytest.raises(InputError, match=r"3 users .* no test target"):
        load(unique_log(0, 3), core=1)
    with pytest.raises(InputError, match="needs times"):
        load("synthetic", split="temporal")
    with pytest.raises(InputError, match="has all 5 items"):
        load(pd.DataFrame({"user": np.arange(50) // 5, "item": np.arange(50) % 5}), time="none")
