"""Published splits are evaluated as they are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsbench.datasets import InputError, load

USERS = {"u1": "abcde", "u2": "bdfa", "u3": "fecbad"}
LEAVE_ONE_OUT = (
    ["ab", "abc", "bd", "fe", "fec", "fecb"],
    ["abcd", "bdf", "fecba"],
    ["abcde", "bdfa", "fecbad"],
)
OWN = [slice(None, -2), slice(-2, -1), slice(-1, None)]
WITH_EARLIER = [slice(None, -2), slice(None, -1), slice(None)]


def examples(data):
    """For each part, each target after its history, as text."""
    return tuple(
        sorted(
            "".join(data.split.item_ids[i] for i in part.sequences.events[end - length : end + 1])
            for end, length in zip(part.target_events, part.history_lengths, strict=True)
        )
        for part in (data.split.train, data.split.valid, data.split.test)
    )


def events(part):
    rows = [
        (user, item, time, " ".join(items[:time]))
        for user, items in USERS.items()
        for time, item in list(enumerate(items))[part]
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time", "item_id_list"])


def write_logs(names, parts=OWN, columns=("user_id", "item_id", "time"), **form):
    Path("split").mkdir()
    for name, part in zip(names.split(), parts, strict=True):
        events(part).to_csv(f"split/{name}", columns=list(columns), index=False, **form)


@pytest.mark.parametrize(
    "names",
    [
        "train.csv dev.csv test.csv",
        "toy.train.inter toy.valid.inter toy.test.inter",
        "Train_data.tsv.gz Validation_data.tsv.gz Test_data.tsv",
        "latest_train.txt latest_val.txt latest_test.txt",
    ],
)
def test_logs_by_their_folder_or_any_of_their_files(names):
    write_logs(names, sep="\t")
    for path in "", *names.split():
        assert examples(load(f"split/{path}")) == LEAVE_ONE_OUT
    assert "a split as given" in load("split", core=1).reading


@pytest.mark.parametrize("parts", [OWN, WITH_EARLIER])
@pytest.mark.parametrize("columns", ["user_id,item_id,time", "user_id,item_id"])
def test_logs_without_a_header(columns, parts):
    write_logs("train.txt valid.txt test.txt", parts, columns.split(","), header=False, sep=" ")
    with pytest.raises(InputError, match=r"looks like a table.*data.columns"):
        load("split/train.txt")
    assert examples(load("split/train.txt", columns=columns)) == LEAVE_ONE_OUT


@pytest.mark.parametrize("parts", [OWN, WITH_EARLIER])
def test_sequences_with_users(parts):
    lines = [[f"{user} {' '.join(items[part])}" for user, items in USERS.items()] for part in parts]
    write_split("split", *lines)
    with pytest.raises(InputError, match=r"user or an item.*data.format=sequences"):
        load("split")
    assert examples(load("split", format="sequences")) == LEAVE_ONE_OUT


def test_new_users_in_sequence_files_have_their_last_item_as_target():
    write_split("split", ["1 a b c"], ["2 c b d"], ["3 b a c"])
    assert examples(load("split", format="sequences")) == (["ab", "abc"], ["cbd"], ["bac"])
    assert examples(load("split", format="sequences", targets="all"))[2] == ["ba", "bac"]


@pytest.mark.parametrize("first", [0, 1], ids=["from an empty history", "from one item"])
@pytest.mark.parametrize("form", ["spaces", "lists", "parquet"])
def test_a_history_column(first, form):
    Path("split").mkdir()
    for name, part in zip(("train", "valid", "test"), [slice(first, -2), *OWN[1:]], strict=True):
        rows = events(part)[::-1]
        if form != "spaces":
            rows["item_id_list"] = rows["item_id_list"].str.split()
        if form == "parquet":
            rows.to_parquet(f"split/{name}.parquet")
        else:
            rows.to_csv(f"split/{name}.csv")
    data = load("split")
    assert examples(data) == LEAVE_ONE_OUT
    assert str(data.summary.read) == "3 users, 6 items, 15 events"
    assert data.reading.endswith("user u3 begins with f, e, c, b, a")


def test_only_the_held_out_files_have_histories_and_those_are_used():
    write_logs("train.csv valid.csv test.csv")
    events(OWN[2]).assign(item_id_list=["c", "f d", ""]).to_csv("split/test.csv")
    data = load("split")
    assert examples(data) == (*LEAVE_ONE_OUT[:2], ["ce", "fda"])
    assert "1 test events have no history" in str(data.summary)


def test_histories_that_hold_their_own_target_are_refused():
    for name in "train", "valid", "test":
        rows = "".join(f"{user},a {name},{name}\n" for user in range(20))
        Path(f"{name}.csv").write_text("user,history,item\n" + rows)
    with pytest.raises(InputError, match="ends with its row's own item"):
        load("train.csv")


@given(st.lists(st.integers(4, 12), min_size=1, max_size=4), st.integers(1, 6), st.integers(0, 99))
def test_histories_cut_to_a_length_train_each_row_once(lengths, cut, seed):
    rng = np.random.default_rng(seed)
    lists = [list(map(chr, 97 + rng.integers(4, size=length))) for length in lengths]
    lists[0][:2] = "xy"
    rows = pd.DataFrame(
        [
            (user, items[t], t, " ".join(items[:t][-cut:]), max(0, t + 3 - len(items)))
            for user, items in enumerate(lists)
            for t in range(1, len(items))
        ],
        columns=["user", "item", "time", "history", "part"],
    ).sample(frac=1, random_state=seed)
    for part, name in enumerate(["train", "valid", "test"]):
        rows[rows["part"] == part].to_csv(f"{name}.csv")
    train, _, test = examples(load("train.csv", seen="ranked"))
    assert train == sorted("".join(items[:t]) for items in lists for t in range(2, len(items) - 1))
    assert test == sorted("".join(items[-cut - 1 :]) for items in lists)


def test_the_order_of_rows_changes_nothing():
    rng = np.random.default_rng(0)
    logs = {
        name: pd.DataFrame(
            rng.integers([9, 500, 3], size=(60, 3)), columns=["user", "item", "time"]
        )
        for name in ("train", "valid", "test")
    }
    found = set()
    for seed in range(3):
        for name, log in logs.items():
            log.sample(frac=1, random_state=seed).to_csv(f"{name}.csv")
        found.add((data := load("train.csv")).split.fingerprint)
    assert len(found) == 1
    assert "9 users' held-out events are not their latest" in str(data.summary)


def test_nothing_is_split_afresh_in_silence():
    write_logs("train.csv valid.csv test.csv")
    for option in {"split": "leave-one-out"}, {"core": 2}, {"test_share": 0.3}:
        with pytest.raises(InputError, match="already filtered and split"):
            load("split/train.csv", **option)
    Path("split/valid.csv").unlink()
    with pytest.raises(InputError, match="three names"):
        load("split")
    afresh = load("split/train.csv", core=1, split="leave-one-out")
    assert "split afresh, and test.csv is not read" in afresh.reading


def test_a_lone_file_with_histories_is_asked_about():
    events(slice(1, None)).to_csv("log.csv")
    with pytest.raises(InputError, match=r"data.history=none"):
        load("log.csv")
    assert load("log.csv", history="none", core=1, split="leave-one-out").summary.read.events == 12


def test_a_bad_row_is_named_with_its_file():
    write_logs("train.csv valid.csv test.csv")
    events(OWN[1]).assign(item_id=["d", "", "a"]).to_csv(
        "split/valid.csv", columns=["user_id", "item_id", "time"]
    )
    with pytest.raises(InputError, match=r"Line 3 of valid.csv has no item"):
        load("split")
    assert load("split", missing="drop").summary.targets == (6, 2, 3)


def prefixes(lines, shortest):
    rows = [line.split() for line in lines]
    return [" ".join(row[:end]) for row in rows for end in range(shortest, len(row) + 1)]


def write_split(folder, train, valid, test):
    Path(folder).mkdir()
    for part, lines in {"train": train, "val": valid, "test": test}.items():
        Path(folder, f"x_{part}.txt").write_text("\n".join(lines))
    return folder


def test_three_files_with_or_without_prefix_lines():
    train, held = ["a b c", "a b c d", "a b", "e a b"], ["a b c", "f e d a"]
    whole = load(write_split("whole", train, held, held))
    assert whole.summary.targets == (8, 2, 2)
    for shortest in 1, 2:
        listed = write_split(
            f"p{shortest}", prefixes(train, shortest), prefixes(held, shortest), held
        )
        assert load(f"{listed}/x_train.txt").summary.targets == (8, 5, 2)
        assert load(listed, targets="last").split.fingerprint == whole.split.fingerprint
    with pytest.raises(InputError, match="already filtered and split"):
        load("whole", split="temporal")


def test_beautys_prefix_lines_give_the_same_split(real_data):
    folder = real_data / "beauty-paper-split"
    train, *held = (
        (folder / f"Beauty_{part}.txt").read_text().splitlines()
        for part in ("train", "val", "test")
    )
    listed = load(write_split("listed", prefixes(train, 2), *held))
    assert listed.summary.targets == (123_086, 4_472, 2_237)


RNG = np.random.default_rng(0)
MANY = {user: (100 + RNG.permutation(40)[: 5 + user % 8]).tolist() for user in range(1, 31)}
TARGETS = (sum(len(items) - 3 for items in MANY.values()), 30, 30)


def spaced(items):
    return " ".join(map(str, items))


def write_rows(row, header="user,history,item", first=1):
    """`row(user, history, item)` for each target of a leave-one-out split."""
    parts = [
        [
            row(user, items[:place], items[place])
            for user, items in MANY.items()
            for place in range(len(items))[part]
        ]
        for part in (slice(first, -2), *OWN[1:])
    ]
    RNG.shuffle(parts[0])
    return write_split("split", *([header, *rows] for rows in parts))


def test_rows_with_an_id_of_their_own_train_once():
    write_rows(lambda user, history, item: f"{user}-{item},{spaced(history)},{item}")
    assert load("split").summary.targets == TARGETS


def test_prefix_lines_cut_to_a_length_train_once():
    write_rows(lambda user, history, item: spaced([*history[-4:], item]), header="")
    assert load("split", format="items").summary.targets == TARGETS


def test_windows_of_one_length_in_any_order_train_once():
    write_rows(lambda user, history, item: f"{user},{spaced(history[-2:])},{item}", first=2)
    summary = load("split").summary
    assert summary.targets == TARGETS
    assert "first history are targets too" in str(summary)


def test_rows_that_would_train_twice_are_refused():
    write_rows(lambda user, history, item: f"{user},{spaced(history)},{item}" * (len(history) != 4))
    with pytest.raises(InputError, match=r"do not go on from one another.*data.history=none"):
        load("split")


def test_a_filter_cannot_reach_into_histories():
    write_rows(lambda user, history, item: f"{user},{spaced(history)},{item}")
    with pytest.raises(InputError, match=r"data.filter cannot.*data.history=none"):
        load("split", filter="item > 104")


def test_padding_with_any_id_and_an_empty_history_called_na():
    def row(user, history, item):
        return f"{user},{spaced([*history, *[140] * 12][:12]) if history else 'NA'},{item}"

    write_rows(row, first=0)
    with pytest.raises(InputError, match="looks padded"):
        load("split")
    summary = load("split", missing="drop").summary
    assert (summary.targets, summary.kept.items) == (TARGETS, 40)


def lines_of(part):
    return [f"{user} {spaced(part(items))}" for user, items in MANY.items()]


def test_held_out_lines_that_are_cut_to_a_length():
    write_split("split", *(lines_of(lambda items, p=p: items[p][-10:]) for p in WITH_EARLIER))
    data = load("split")
    assert data.summary.targets == TARGETS
    assert [int(data.split.item_ids[i]) for i in data.split.test.target_items] == [
        items[-1] for items in MANY.values()
    ]
    assert data.reading.endswith(f"begins with {', '.join(map(str, MANY[1][:4]))}")


def test_sampled_negatives_are_no_targets():
    valid, test = (lines_of(lambda items, n=n: range(n, n + 10)) for n in (500, 600))
    write_split("split", lines_of(list), valid, test)
    with pytest.raises(InputError, match=r"sampled negatives.*data.targets=all"):
        load("split")
    assert load("split", targets="all").summary.targets[1:] == (300, 300)


def test_sessions_that_each_file_numbers_afresh_are_not_joined():
    lines = lines_of(list)
    write_split("split", lines, *([f"{n} 7{k}{n} 8{k}{n}" for n in range(1, 6)] for k in (1, 2)))
    with pytest.raises(InputError, match="numbers its users from the start"):
        load("split")


@pytest.mark.parametrize("form", ["{}set.csv", "{}_latest.csv"])
def test_more_names_of_parts(form):
    write_logs(" ".join(map(form.format, ["train", "valid", "test"])))
    assert examples(load("split/" + form.format("train"))) == LEAVE_ONE_OUT


def test_pieces_of_a_table_are_not_taken_for_the_whole():
    Path("split").mkdir()
    for name, part in zip(("train", "valid", "test"), OWN, strict=True):
        rows = events(part).drop(columns="item_id_list")
        for piece in 0, 1:
            rows[piece::2].to_parquet(f"split/{name}-0000{piece}-of-00002.parquet")
    for path in "split", "split/train-00000-of-00002.parquet":
        with pytest.raises(InputError, match="one piece of a table"):
            load(path)
    for file in list(Path("split").iterdir()):
        (folder := Path("split", file.name.partition("-")[0])).mkdir(exist_ok=True)
        file.rename(folder / file.name)
    assert examples(load("split")) == LEAVE_ONE_OUT
