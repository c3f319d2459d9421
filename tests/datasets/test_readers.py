"""Files as people save them give the same sequences, or a message that names the cause."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from nsbench.datasets import InputError, events, load, loading
from nsbench.datasets.filters import to_sequences
from nsbench.datasets.options import DataOptions

ROWS = [
    ("007", "0", "2024-01-13 10:00:00"),
    ("7", "NA", "2024-02-01 09:00:00"),
    ("007", "007", "2024-01-02 23:30:00"),
    ("7", "7", "2024-01-20 08:00:00"),
    ("007", "7", "2024-01-13 10:00:00"),
]
EXPECTED = {"007": ["007", "0", "7"], "7": ["7", "NA"]}


def text(header=("user", "item", "time"), separator=",", spell=str, cell=str, end="\n"):
    rows = [(user, item, spell(pd.Timestamp(time))) for user, item, time in ROWS]
    rows = [header, *rows] if header else rows
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def dated(form):
    return text(spell=lambda time: time.strftime(form), separator=";")


def seconds(time):
    return str(int(time.timestamp()))


def json_lines(user, item, time, scale=1, **more):
    rows = [{user: u, item: i, time: int(seconds(pd.Timestamp(t))) * scale} for u, i, t in ROWS]
    return "".join(json.dumps(row | more) + "\n" for row in rows)


def sequences(content, name="log.csv", **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    options = DataOptions(**{"core": 1, "ties": "keep"} | options)
    data, _ = to_sequences(loading.read(Path(name), options), options)
    return {u: [data.item_ids[i] for i in data[n]] for n, u in enumerate(data.user_ids)}


def rated(separator):
    return text(None, separator, lambda time: f"5{separator}{seconds(time)}")


SAME = {
    "clean": text(),
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "spaces": text(separator=" ", spell=seconds),
    "spaces after commas": text(separator=", "),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "letter case": text(("User ID", "ITEM_ID", "Timestamp")),
    "quoted": text(cell=lambda cell: f'"{cell}"'),
    "empty rows": text(end="\n\n,,\n  \n"),
    "trailing commas": text(end=",\n"),
    "title": "Export of user and item events\n\n" + text(),
    "title with cells": "User report,,\n" + text(),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "dots": dated("%d.%m.%Y %H:%M:%S"),
    "month names": dated("%d %b %Y %H:%M"),
    "time zone": dated("%Y-%m-%dT%H:%M:%S+02:00"),
    "decimal seconds": text(spell=lambda time: seconds(time) + ".0"),
    "RecBole": text(("user_id:token", "item_id:token", "timestamp:float"), "\t", seconds),
}


@pytest.mark.parametrize("name", SAME)
def test_spellings(name):
    assert sequences(SAME[name]) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("log.csv.gz", gzip.compress(text().encode(), mtime=0), {}),
        ("u.data", rated("\t"), {}),
        ("ratings.dat", rated("::"), {}),
        ("ratings.csv", "userId,movieId,rating,timestamp\n" + rated(","), {}),
        ("a.json", json_lines("reviewerID", "asin", "unixReviewTime", reviewTime="x"), {}),
        ("a.jsonl", json_lines("user_id", "parent_asin", "timestamp", 1000, asin="x"), {}),
        ("a.csv", text(("who", "what", "when")), {"user": "who", "item": "What", "time": "when"}),
        ("a.csv", text(None), {"columns": "user,item,time"}),
        ("a.csv", text().encode("utf-16"), {"encoding": "utf-16"}),
        ("a.csv", dated("%y%d%m %H%M"), {"time_format": "%y%d%m %H%M"}),
        ("a.csv", dated("%Y-%m-%d;%H:%M").replace("time", "date;time"), {"time": "date,time"}),
        ("a.txt", "007 007 0 7\r\n\r\n7\t7 NA\r\n", {"format": "sequences"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_formats(name, content, options):
    assert sequences(content, name, **options) == EXPECTED


def test_parquet_and_dataframe_equal_csv():
    frame = pd.DataFrame(ROWS, columns=["user", "item", "time"])
    frame = frame.assign(time=pd.to_datetime(frame["time"]), item=frame["item"].astype("category"))
    frame.to_parquet("log.parquet")
    Path("log.csv").write_text(text())
    assert sequences(None, "log.parquet") == EXPECTED
    same = {
        load(o, core=1, split="leave-one-out", repeats="keep", seen="ranked").split.fingerprint
        for o in _longer(frame)
    }
    assert len(same) == 1
    with pytest.raises(InputError, match="Row 3 has no time"):
        load(frame.assign(time=frame["time"].where(frame.index != 3)))


def _longer(frame):
    frame = pd.concat([frame, frame])
    frame.to_csv("longer.csv")
    return frame, "longer.csv"


@pytest.mark.parametrize(
    "times",
    [
        ("978300761", "978300760"),
        ("1700000000000000001", "1700000000000000000"),
        ("1700000000.000000002", "1700000000.000000001"),
        ("10", "9.5"),
        ("2024-01-01T00:00:00.000000002", "2024-01-01T00:00:00.000000001"),
        ("2024-01-01T09:00:00Z", "2024-01-01T10:00:00+02:00"),
    ],
)
def test_times_keep_their_precision(times):
    assert sequences("user,item,time\nu,b,{}\nu,a,{}\n".format(*times)) == {"u": ["a", "b"]}


def test_repeats():
    log = "user,item,time\nu,a,1\nu,a,1\nu,b,2\nu,a,3\n"
    found = [sequences(log, repeats=rule)["u"] for rule in ("auto", "keep", "first")]
    assert found == [list("aba"), list("aaba"), list("ab")]
    assert sequences("a b a a\n", "a.txt", format="items") == {"1": list("abaa")}


def test_ties_keep_file_order_or_shuffle_among_themselves():
    log = "user,item,time\nu,z,9\n" + "".join(f"u,{item},5\n" for item in "fedcba") + "u,y,1\n"
    assert sequences(log)["u"] == list("yfedcbaz")
    first, *middle, last = sequences(log, ties="shuffle")["u"]
    assert (first, sorted(middle), last) == ("y", list("abcdef"), "z")
    assert middle != list("fedcba")
    assert load("log.csv", core=1, split="leave-one-out").summary.tied_share == 5 / 7


HEAD = "user,item,time\n"
REFUSED = {
    "It is empty": " \n",
    "no events": HEAD,
    "filter leaves none": text(),
    "Line 5: the time 'soon'": HEAD + 'u,"a\nb",1\n\nu,b,soon\nu,c,3\n',
    "Line 3: the time '2024-02-30'": HEAD + "u,a,2024-01-01\nu,b,2024-02-30\n",
    "the time 'today'": HEAD + "u,a,2024-01-01\nu,b,today\n",
    "day or the month first.*data.time_format": HEAD + "u,a,01/02/2024\nu,b,02/01/2024\n",
    "cannot be read.*data.time_format": HEAD + "u,a,13/02/2024\nu,b,02/13/2024\n",
    "lost digits": HEAD + "u,a,1.70001E+12\n",
    "time zone": HEAD + "u,a,2024-01-01 10:00Z\nu,b,2024-01-01 11:00\n",
    "Line 3 has no item": HEAD + "u,a,1\nu,,2\n",
    "Line 2 .* 4 cells for 3 columns": HEAD + "u,a,b,1\n",
    "Line 2 is not a row": 'user,item,time,note\nu,a,1,"x\nu,b,2,y\n',
    "data.time=none": "user,item\nu,a\n",
    "could be the item column": "user,item,product,time\nu,a,b,1\n",
    "data.columns": text(None),
    "Line 2: the item '9.78039E.12' .* rounded": HEAD + "u,9.78039E+12,1\n",
    "spread over several": "user,item,year,month,day,hour\nu,a,2024,1,2,3\n",
    "data.encoding": (HEAD + "u,caf\xe9,1\n").encode("cp1252"),
    "not utf-8": text().encode("utf-16"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    content = REFUSED[message]
    Path("log.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        load("log.csv")


def test_a_cut_off_archive_and_limits(monkeypatch):
    Path("log.csv.gz").write_bytes(gzip.compress(text().encode())[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        load("log.csv.gz")
    monkeypatch.setattr(events, "MAX_EVENTS", 4)
    with pytest.raises(InputError, match="limit of 4 events"):
        sequences(text())


def test_a_bad_json_line_is_named():
    good = json_lines("user", "item", "time", rating=float("nan"))
    assert sequences(good, "a.jsonl") == EXPECTED
    for line, message in ('{"user": "u",}', "is not one JSON"), ('{"user": "u"}', "has no item"):
        with pytest.raises(InputError, match=f"Line 7 {message}"):
            sequences(f"{good}\n{line}\n", "a.jsonl")


def test_commas_inside_a_cell_do_not_become_the_delimiter():
    with pytest.raises(InputError, match="the time '1,707,503,150'"):
        sequences("1\t2\t3\t1,707,503,150\n", "u.data")


def test_a_first_column_is_never_guessed():
    for content in "1 2 3\n2 3\n", "".join(f"{n} 5 4 9783007{n}\n" for n in range(1, 30)):
        with pytest.raises(InputError, match=r"data\.format=sequences"):
            sequences(content, "a.txt")
    numbered = "".join(f"{n} 1 2{' 3' * (n % 2)}\n" for n in range(1, 30))
    assert sequences(numbered, "a.txt")["29"] == ["1", "2", "3"]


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
    logs = write_split("logs", *[text(separator=" ", spell=seconds).splitlines()] * 3)
    with pytest.raises(InputError, match="looks like a table"):
        load(f"{logs}/x_train.txt")
    with pytest.raises(InputError, match="already filtered and split"):
        load("whole", split="temporal")


@pytest.mark.parametrize(
    ("origin", "stage", "counts", "targets"),
    [
        ("beauty", "kept", (22_363, 12_101, 198_502), (123_086, 4_472, 2_237)),
        ("lastfm", "kept", (1_090, 3_646, 52_551), (41_251, 4_430, 5_780)),
        ("toys", "kept", (19_412, 11_924, 167_597), None),
        ("sports", "kept", (35_598, 18_357, 296_337), None),
        ("health", "kept", (38_609, 18_534, 346_355), None),
        ("raw/u.data.gz", "read", (943, 1_682, 100_000), None),
        ("raw/user_taggedartists.dat.gz", "kept", (1_090, 3_646, 52_551), None),
        ("beauty-paper-split/", "kept", (22_363, 12_101, 198_502), (123_086, 4_472, 2_237)),
    ],
)
def test_real_counts(origin, stage, counts, targets, real_data):
    summary = load(real_data / origin if "/" in origin else origin, real_data, offline=True).summary
    assert tuple(vars(getattr(summary, stage)).values()) == counts
    assert targets in (None, summary.targets)


def test_beautys_prefix_lines_give_the_same_split(real_data):
    folder = real_data / "beauty-paper-split"
    train, *held = (
        (folder / f"Beauty_{part}.txt").read_text().splitlines()
        for part in ("train", "val", "test")
    )
    listed = load(write_split("listed", prefixes(train, 2), *held))
    assert listed.summary.targets == (123_086, 4_472, 2_237)
