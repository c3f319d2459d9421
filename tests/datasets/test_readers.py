"""Files as people save them give the same sequences, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsbench.datasets import InputError, events, load
from nsbench.datasets.filters import to_sequences
from nsbench.datasets.options import DataOptions
from nsbench.datasets.readers import columns, delimited, records
from nsbench.datasets.readers.cleaning import to_events
from nsbench.datasets.readers.reading import read_rows
from nsbench.datasets.readers.split_files import find_split_files

ROWS = [
    ("007", "0", "2024-01-13 10:00:00"),
    ("7", "x", "2024-02-01 09:00:00"),
    ("007", "007", "2024-01-02 23:30:00"),
    ("7", "7", "2024-01-20 08:00:00"),
    ("007", "7", "2024-01-13 10:00:00"),
]
EXPECTED = {"007": ["007", "0", "7"], "7": ["7", "x"]}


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


LINES = json_lines("user", "item", "time")


def read(name, **options):
    options = DataOptions(**options)
    return to_events(read_rows(Path(name), options), options)


def sequences(content, name="log.csv", **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    options = {"core": 1, "ties": "keep"} | options
    data, _, _ = to_sequences(read(name, **options), DataOptions(**options))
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
    "check-ins": dated("%a %b %d %H:%M:%S +0000 %Y"),
    "concatenated": text().replace("7,x", "user,item,time\n7,x"),
    "aligned": text(separator="   ", spell=seconds, end=" \n"),
    "quoted after spaces": text(separator=", ", cell=lambda cell: f'"{cell}"'),
    "Yelp": text(("user_id", "business_id", "date")),
    "decimal seconds": text(spell=lambda time: seconds(time) + ".0"),
    "thousands": text(separator=";", spell=lambda time: f"{int(seconds(time)):,}"),
    "thousands by dots": text(spell=lambda time: f"{int(seconds(time)):,}".replace(",", ".")),
    "thousands by spaces": text(spell=lambda time: f"{int(seconds(time)):,}".replace(",", "\xa0")),
    "decimal comma": text(separator=";", spell=lambda time: seconds(time) + ",25"),
    "RecBole": text(("user_id:token", "item_id:token", "timestamp:float"), "\t", seconds),
}


@pytest.mark.parametrize("name", SAME)
def test_spellings(name):
    assert sequences(SAME[name]) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("log.csv.gz", gzip.compress(text().encode(), mtime=0), {}),
        ("log.csv.bz2", bz2.compress(text().encode()), {}),
        ("a.json", json_lines("username", "product_id", "date").replace('"', "'"), {}),
        ("a.json", json.dumps([*map(json.loads, LINES.splitlines())], indent=2), {}),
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
        ("a.txt", "007 007 0 7\r\n\r\n7\t7 x\r\n", {"format": "sequences"}),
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
    "Line 3 .* takes in the rows": 'user,item,time,x\nu,a,1,"x,y"\nu,b,2,"x\nu,c,3,y"\n',
    "No row has a value for the time.*data.time=none": HEAD + "u,a,\n",
    "No item column.*data.format=sequences": 'user,films\nu,"a b"\n',
    "item column holds lists": HEAD + 'u,"[1, 2]","[5, 6]"\n',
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
    for line, message in ('{"user": "u"', "is not one JSON"), ('{"user": "u"}', "has no item"):
        with pytest.raises(InputError, match=f"Line 7 {message}"):
            sequences(f"{good}\n{line}\n", "a.jsonl")


def test_commas_inside_a_cell_do_not_become_the_delimiter():
    assert sequences("1\t2\t3\t1,707,503,150\n", "u.data") == {"1": ["2"]}


def test_a_first_column_is_never_guessed():
    for content in "1 2 3\n2 3\n", "".join(f"{n} 5 4 9783007{n}\n" for n in range(1, 30)):
        with pytest.raises(InputError, match=r"data\.format=sequences"):
            sequences(content, "a.txt")
    numbered = "".join(f"{n} 1 2{' 3' * (n % 2)}\n" for n in range(1, 30))
    assert sequences(numbered, "a.txt")["29"] == ["1", "2", "3"]


def test_a_table_is_not_taken_for_sequences():
    triples = "1 a 5\n1 b 4\n2 a 1\n"
    with pytest.raises(InputError, match=r"It is a table.*data.columns"):
        sequences(triples, "a.txt", format="sequences")
    expected = {"1": ["a", "b"], "2": ["a"]}
    assert sequences(triples, "a.txt", columns="user,item,rating") == expected
    assert sequences("1 a\n2 a\n1 b\n", "a.txt", columns="user,item") == expected
    with pytest.raises(InputError, match=r"data.time=none"):
        sequences(triples, "a.txt", columns="user,item,when")


@pytest.mark.parametrize(
    "line",
    [
        "{}:{} {} {}",
        "{}: {} {} {}",
        "{}: {},{},{}",
        "{}\t{}, {}, {}",
        "{},{},{},{},,",
        "{};{};{};{}",
        "{} {}|{}|{}",
        "{}\t[{}, {}, {}]",
        "{},\"['{}', '{}', '{}']\"",
        '{},"{} {} {}"',
    ],
)
def test_spellings_of_a_sequence(line):
    content = f"user_id,sequence\n{line.format(1, 3, 4, 5)}\n{line.format(2, 5, 3, 6)}\n"
    assert sequences(content, "a.txt", format="sequences") == {"1": list("345"), "2": list("536")}


@pytest.mark.parametrize(
    ("content", "form", "message"),
    [
        ("1 3,100 4,101\n2 3,100\n", "sequences", "Line 1 must have one id for each item"),
        ("1 3:5.0 4:2.0\n2 3:1.0\n", "sequences", "Line 1 has a colon"),
        ("1:3 4\n2:5 4 3\n", "items", "Line 1 has a colon"),
        ("1\t3 4\n\t5 4 3\n", "sequences", "Line 2 has no user"),
        ("1 3 4\n\n2 nan 4 3\n", "sequences", "Line 3 has no item, only 'nan'"),
        ("1 3 900\n" * 20, "items", "It is a table"),
        ("1 3 900\n" * 20 + "1 3\n", "sequences", "It is a table"),
        ("1/3/4\n2/4/5\n", "sequences", "No line has an item"),
        ("Our data\n" + "3 4 5\n" * 20, "items", "Line 1 starts with a word"),
        ("3 4 5 6\n0 0 4 5\n", "items", "Line 2 looks padded.*data.missing=drop"),
    ],
)
def test_sequences_that_are_refused(content, form, message):
    with pytest.raises(InputError, match=message):
        sequences(content, "a.txt", format=form)


def test_padding_is_dropped_or_kept_and_ids_may_hold_colons():
    for rule, second in ("drop", "45"), ("keep", "0045"):
        found = sequences("3 4 5 6\n0 0 4 5\n", "a.txt", format="items", missing=rule)
        assert found["2"] == list(second)
    found = sequences("u:1 a:x a:y\nu:2 a:y\n", "a.txt", format="sequences")
    assert found == {"u:1": ["a:x", "a:y"], "u:2": ["a:y"]}


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize(
    "titles", [('"Open', "x", 'Vinyl 12"'), ("x", '"Blue" (live)', "y"), ("x", '"Open', "y")]
)
@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_stray_quote_loses_no_row(separator, titles, place):
    rows = [["user", "item", "time"], *(["u1", f"i{n}", str(n)] for n in range(3))]
    for row, title in zip(rows, ["title", *titles], strict=True):
        row.insert(place, title)
    content = "".join(separator.join(row) + "\n" for row in rows)
    assert sequences(content) == {"u1": ["i0", "i1", "i2"]}


@given(
    st.lists(st.text('ab ,;\t"\n', max_size=8), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([5, 2**22]),
)
def test_any_text_that_a_csv_writer_quotes(titles, separator, quoting, block):
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerow(["user", "title", "item", "time"])
    writer.writerows(["u1", title, f"i{n}", n] for n, title in enumerate(titles))
    with mock.patch.object(delimited, "BLOCK", block):
        assert sequences(file.getvalue()) == {"u1": [f"i{n}" for n in range(len(titles))]}


@pytest.mark.parametrize("word", ["NA", "NULL", "\\N", "nan", "None", ""])
def test_a_missing_user_is_never_one_large_user(word):
    log = f"{HEAD}u,a,1\n{word},b,2\nu,{word},3\nu,c,{word}\nu,d,5\n"
    with pytest.raises(InputError, match=r"Line 3 has no user.*data.missing=drop"):
        sequences(log)
    assert sequences(log, missing="drop") == {"u": ["a", "d"]}
    assert read("log.csv", missing="drop").rows_missing == 3
    if word:
        assert sequences(f"{HEAD}{word},{word},1\n", missing="keep") == {word: [word]}


@pytest.mark.parametrize("block", [1, 2**22])
def test_ids_that_look_like_numbers_stay_text(block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    items = ["7", "007", "0", "-0", "0x7", "9" * 20, "7"]
    for count in range(1, len(items) + 1):
        rows = "".join(f"1,{item},{time}\n\n" for time, item in enumerate(items[:count]))
        assert sequences(HEAD + rows) == {"1": items[:count]}


def test_ids_that_went_through_floats():
    assert sequences(HEAD + "1,12,1\n1.0,12.0,2\n1,7.00,3\n") == {"1": ["12", "12", "7"]}
    assert sequences(HEAD + "u,1.0,1\nu,1,2\nu,1.1,3\n") == {"u": ["1.0", "1", "1.1"]}
    for long in "1.51591562535323e+18", "1.5159156253532301E18", "1515915625353230080.0":
        with pytest.raises(InputError, match=r"Line 2: the user .* rounded"):
            sequences(f"{HEAD}{long},a,1\n")
    frame = pd.DataFrame({"user": [1e10, None, 1e10], "item": [3.0, 4.0, 5.0], "time": [1, 2, 3]})
    frame.to_parquet("a.parquet")
    assert sequences(None, "a.parquet", missing="drop") == {"10000000000": ["3", "5"]}
    with pytest.raises(InputError, match=r"Row 0: the user .* rounded"):
        load(frame.assign(user=1.5e18))


@pytest.mark.parametrize("form", ["%d%m%Y", "%d%m%y", "%m%d%y", "%m%d%Y%H%M", "%d%m%y%H%M%S"])
@pytest.mark.parametrize("zeros", ["0", ""], ids=["with leading zeros", "without"])
def test_a_date_written_as_a_number_that_does_not_begin_with_its_year(form, zeros):
    late, early = (
        f"{pd.Timestamp(time):{form}}" for time in ("2021-01-02 08:05", "2020-12-30 17:45")
    )
    log = HEAD + f"u,b,{zeros}{late[1:]}\nu,a,{early}\n"
    with pytest.raises(InputError, match=f"do not begin with the year.*'{form}'"):
        sequences(log)
    assert sequences(log, time_format=form) == {"u": ["a", "b"]}
    assert sequences(log, time_format="number") == {"u": ["b", "a"]}


@pytest.mark.parametrize("odd", [0, -1, 31022015, 99999999])
def test_odd_times_do_not_hide_that_the_others_end_in_their_year(odd):
    times = [*[odd] * 20, *pd.date_range("2015-01-01", periods=60).strftime("%d%m%Y")]
    with pytest.raises(InputError, match="do not begin with the year"):
        sequences(HEAD + "".join(f"u,{item},{time}\n" for item, time in enumerate(times)))


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%s"])
def test_a_date_written_as_a_number_that_sorts_as_it_should(form):
    times = pd.date_range("2010-11-03 09:10", "2012-02-01", periods=50)
    rows = [f"u,{item},{time:{form}}\n" for item, time in enumerate(times.to_pydatetime())]
    assert sequences(HEAD + "".join(rows[::-1])) == {"u": list(map(str, range(50)))}


def test_a_spreadsheets_count_of_days_is_not_taken_for_dates():
    rows = [f"u,{item},{day}\n" for item, day in enumerate(range(40513, 40813, 6))]
    assert sequences(HEAD + "".join(rows[::-1])) == {"u": list(map(str, range(50)))}


@pytest.mark.parametrize("index", [False, True])
def test_a_header_that_numbers_the_columns_is_not_an_event(index):
    log = pd.DataFrame([[0, 7, 20], [0, 8, 10]]).to_csv(index=index)
    names = "row," * index + "user,item,time"
    with pytest.raises(InputError, match="may be a header that numbers the columns"):
        sequences(log, columns=names)
    assert sequences(log.partition("\n")[2], columns=names) == {"0": ["8", "7"]}


def test_two_units_of_time():
    log = HEAD + "u,a,1700000001000\nu,b,1700000002\nu,c,1700000000500\n"
    with pytest.raises(InputError, match=r"two units.*Line 3.*data.time_format=unix"):
        sequences(log)
    assert sequences(log, time_format="unix") == {"u": list("cab")}
    assert sequences(log, time_format="number") == {"u": list("bca")}


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("year,month,day,time", ["2020,10,1,0005", "2020,9,30,1000", "2020,9,30,939"]),
        ("time,day,month,year", ["00:05,1,10,2020", "10:00,30,9,2020", "09:39,30,9,2020"]),
        ("timeframe,eventdate", ["5,2020-10-01", "1000,2020-09-30", "939,2020-09-30"]),
        ("date,time", ["01/10/2020,00:05", "30/09/2020,10:00", "30/09/2020,09:39"]),
        ("review_date,timestamp", ["2020-10-01,5", "2020-09-30,1000", "2020-09-30,939"]),
        ("date,hour,minute", ["20201001,0,5", "20200930,10,0", "20200930,9,39"]),
    ],
)
def test_a_time_in_several_columns_is_asked_about_and_the_advice_works(header, times):
    rows = [f"u,{item},{time}\n" for item, time in zip("cba", times, strict=True)]
    log = f"user,item,{header}\n" + "".join(rows)
    with pytest.raises(InputError, match=r"several columns|times of day") as error:
        sequences(log)
    advice = re.search(r"data.time=(\S+);", str(error.value))[1]
    assert sequences(log, time=advice, ties="shuffle") == {"u": list("abc")}


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("1650812741436", 1650812741436),
        ("881250949.0", 881250949),
        ("881250949.25", 881250949.25),
        ("1970-01-02 00:00:01", 86401),
        ("1970-01-02T01:00:01.5+01:00", 86401.5),
        ("Fri Jan 02 00:00:01 +0000 1970", 86401),
    ],
)
def test_a_time_is_the_files_number_or_seconds_since_1970(time, expected):
    Path("log.csv").write_text(f"{HEAD}u,a,{time}\n")
    (found,) = read("log.csv").times.tolist()
    assert (found, type(found)) == (expected, type(expected))


def test_columns_with_one_name_are_chosen_by_number():
    log = "user,artist_id,time,artist_id\nu,a,1,b\n"
    with pytest.raises(InputError, match=r"data.item=#2 or data.item=#4"):
        sequences(log, item="artist_id")
    assert sequences(log, item="#4") == {"u": ["b"]}


def test_amazons_products_are_not_taken_for_users():
    log = "B004756YJA,A1YJEY40YUW4SE,5.0,1318896000\n"
    with pytest.raises(InputError, match="Amazon 2018 has item,user,rating,time"):
        sequences(log)
    with pytest.raises(InputError, match="Swap user and item"):
        sequences(log, columns="user,item,rating,time")
    assert sequences(log, columns="item,user,rating,time") == {"A1YJEY40YUW4SE": ["B004756YJA"]}


RATED = "user,item,time,rating,is click,event\n"
RATED += "u,a,1,5,True,view\nu,b,2,3.5,False,cart\nu,c,3,4.0,1,add to cart\nu,d,4,,0,\n"


@pytest.mark.parametrize(
    ("condition", "items"),
    [
        ("rating >= 4", "ac"),
        ("rating<4", "b"),
        ("rating != 5", "bc"),
        ("is_click == 1", "ac"),
        ("is click = false", "bd"),
        ("event != view", "bc"),
        ("event in (view, 'add to cart') and rating < 4.5", "c"),
        ("time > 1 and time <= 3", "bc"),
    ],
)
def test_row_filters(condition, items):
    assert sequences(RATED, filter=condition) == {"u": list(items)}
    pd.read_csv("log.csv").to_parquet("log.parquet")
    assert sequences(None, "log.parquet", filter=condition) == {"u": list(items)}
    assert read("log.csv", filter=condition).rows_filtered == 4 - len(items)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("rating", "conditions such as"),
        ("rating > 4 or rating < 2", "conditions such as"),
        ("rating > high", "> needs a number"),
        ("stars > 4", "No filter column 'stars'"),
        ("event == 1", "Line 2: event is 'view', which is not a number"),
        ("event == buy", "No row is left by event == 'buy'.*'view'"),
    ],
)
def test_bad_row_filters(condition, message):
    Path("log.csv").write_text(RATED)
    with pytest.raises(InputError, match=message):
        load("log.csv", filter=condition)


def test_a_filter_has_one_spelling_and_acts_as_if_the_rows_were_not_there():
    spellings = "rating>=4.0 and click=1", "click == 1 and rating >= 4"
    assert len({DataOptions(filter=text) for text in spellings}) == 1
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        rng.integers([30, 90, 9, 5], size=(900, 4)), columns=[*["user", "item", "time", "r"]]
    )
    filtered, by_hand = load(log, filter="r >= 2"), load(log[log["r"] >= 2])
    assert (
        filtered.split.fingerprint
        == by_hand.split.fingerprint
        != load(log, seen="masked").split.fingerprint
    )
    assert f"{(log['r'] < 2).sum()} rows removed by data.filter" in str(filtered.summary)
    with pytest.raises(InputError, match=r"data.filter needs a log"):
        load("synthetic", filter="r >= 2")


def test_archives_and_folders():
    Path("a.csv.xz").write_bytes(lzma.compress(text().encode()))
    assert sequences(None, "a.csv.xz") == EXPECTED
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("ml/u.data", rated("\t"))
    assert sequences(None, "a.zip") == EXPECTED
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("ml/u.item", "")
    with pytest.raises(InputError, match="holds 2 files"):
        load("a.zip")
    frame = pd.DataFrame(ROWS, columns=["user", "item", "time"])
    frame.assign(part=[0, 0, 0, 1, 1]).to_parquet("parts", partition_cols=["part"])
    Path("parts/_SUCCESS").touch()
    assert find_split_files(Path("parts")) is None
    assert sequences(None, "parts") == EXPECTED
    assert sequences(gzip.compress(frame.to_parquet()), "a.parquet.gz") == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps({"user": dict.fromkeys(range(999), 1)}), 'orient="records"'),
        ("a.json", json.dumps([[1, 2, 3]] * 999), 'orient="records"'),
        ("a.json", "[1, 2]\n" * 999, 'orient="records"'),
        ("a.csv", "x" * 9999 + ",y\n1,2\n", "No header"),
        ("a.xlsx", "PK\3\4\0", "spreadsheet"),
        ("a.tar.gz", "", "archive"),
        ("a.pkl", "", "binary format"),
        ("a.zip", "x", "cannot be read"),
    ],
    ids=range(8),
)
def test_other_files_get_a_short_message(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(InputError, match=message) as error:
        load(name)
    assert len(str(error.value)) < 500


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        ("a.csv", HEAD, "u,a,1\n"),
        ("a.csv", HEAD, "u,a,1,\n"),
        ("a.jsonl", "", '{"user": 1, "item": 2, "time": 3}\n'),
        ("a.txt", "", "1 2 3 4\n"),
    ],
)
def test_a_file_past_the_limit_is_not_read_to_its_end(name, head, line, monkeypatch):
    Path(name).write_bytes((head + line * 20_000).encode() + b"\xff")  # The end is not even text.
    monkeypatch.setattr(events, "MAX_EVENTS", 100)
    monkeypatch.setattr(delimited, "BLOCK", 1000)
    with pytest.raises(InputError, match="limit of 100 events"):
        load(name)


def test_the_account_of_a_file():
    Path("log.csv").write_text(
        "uid;business_id;date;time_ms;is_click\nu;b;x;1650812800000;1\nu;a;x;1650812741436;0\n"
    )
    assert read("log.csv").describe() == (
        "read as a log with semicolons between its columns; user = uid, item = business_id, "
        "time = time_ms; every row is an event, unless you set 'data.filter=is_click == 1'; times "
        "from 1650812741436 (2022-04-24) to 1650812800000 (2022-04-24); user u begins with a, b"
    )


def test_kuairands_clicks_need_only_a_filter(real_data):
    data = load(real_data / "raw/kuairand_part.csv.gz", filter="is_click == 1")
    assert str(data.summary.kept) == "7,065 users, 2,184 items, 61,672 events"


@pytest.mark.parametrize(
    ("origin", "stage", "counts", "targets"),
    [
        ("beauty", "kept", (22_363, 12_101, 198_502), (123_086, 4_472, 2_237)),
        ("lastfm", "kept", (1_090, 3_646, 52_551), (41_251, 4_430, 5_780)),
        ("beauty-timed", "kept", (22_363, 12_101, 198_502), None),
        ("ml-100k", "read", (943, 1_682, 100_000), None),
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


def test_a_comma_in_a_number_is_read_only_where_its_meaning_is_certain():
    def rated_above(bound, *ratings):
        rows = "".join(f"u;{item};{item};{rating}\n" for item, rating in enumerate(ratings))
        return sequences("user;item;time;rating\n" + rows, filter=f"rating > {bound}")["u"]

    assert rated_above(4, "4,5", "4", "3,125", "5") == ["0", "3"]
    assert rated_above(999, "1,125", "999", "1,000,000") == ["0", "2"]
    for ratings in ("1,125", "999"), ("4,5", "1,000,000"):
        with pytest.raises(InputError, match="may mark thousands or decimals"):
            rated_above(4, *ratings)


def test_ids_as_numpy_saves_them():
    np.savetxt("log.txt", [[10, 0, 1_700_000_002], [10, 123_456_789, 1_700_000_001]])
    assert sequences(None, "log.txt", columns="user,item,time") == {"10": ["123456789", "0"]}
    with pytest.raises(InputError, match="rounded"):
        sequences(HEAD + "u,1.2e+02,1\n")


def test_a_long_json_array_is_refused(monkeypatch):
    monkeypatch.setattr(records, "LONGEST_ARRAY", 50)
    with pytest.raises(InputError, match="may have 50 characters"):
        sequences(json.dumps([{"user": 1, "item": 2, "time": 3}] * 2), "a.json")


def test_other_spellings_of_a_whole_number_are_one_id():
    assert sequences(HEAD + "1,a,1\n1E+00,b,2\n１,c,3\n") == {"1": ["a", "b", "c"]}


def test_a_spreadsheets_error_is_no_id():
    with pytest.raises(InputError, match="Line 3 has no user, only '#REF!'"):
        sequences(HEAD + "u,a,1\n#REF!,b,2\n")


def test_a_title_above_a_file_without_a_header_is_no_event():
    with pytest.raises(InputError, match="'My report', has words"):
        sequences("My report\n1 4\n1 5\n", "pairs.txt", columns="user,item")


def test_recboles_types_in_words():
    assert columns.matches(["Item Id:Token", "Item Id List:Token Seq"], "history") == [1]


BY_USER = pd.DataFrame({"user_id": ["u", "v"], "items": [[7, 3, 5], [3, 9]], "ratings": "[5, 4]"})


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_column_of_lists(name):
    BY_USER.to_csv("a.csv")
    BY_USER.to_json("a.jsonl", orient="records", lines=True)
    BY_USER.to_parquet("a.parquet")
    assert sequences(None, name, format="sequences") == {"u": ["7", "3", "5"], "v": ["3", "9"]}
    with pytest.raises(InputError, match=r"holds lists.*data.format=sequences"):
        sequences(None, name, item="items", time="none")


def test_a_column_of_lists_before_its_users():
    content = 'items,user\n"[7, 3, 5]",1\n"[3, 9]",2\n'
    assert sequences(content, "a.csv", format="sequences") == {
        "1": ["7", "3", "5"],
        "2": ["3", "9"],
    }


@pytest.mark.parametrize("cell", ["(7, 3)", "{7,3}", "[np.int64(7), np.int64(3)]", "[7 3]"])
def test_lists_as_python_and_sql_write_them(cell):
    assert sequences(f'u,"{cell}"\n', "a.txt", format="sequences") == {"u": ["7", "3"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("u\t7 3\t100 101\n", {"format": "sequences"}, "another column"),
        ('u,"7,3","5,5"\n', {"format": "sequences"}, "another column"),
        (HEAD + "u,a,2\nu,b,1\n", {"format": "sequences"}, "its users recur"),
        (HEAD + "u,7 3,1\nu,9,2\n", {}, "holds lists, such as '7 3'"),
        ("".join(f"{n % 7} {n}\n" for n in range(30)), {"format": "items"}, "It is a table"),
        (HEAD + "u,a,1700000000\nu,b,0\n", {}, "Line 3: the time 0 seems to stand for none"),
        ("user,item,day,timestamp\nu,a,3,86000\n", {}, "data.time=day,timestamp"),
        ("user_id,username,item,time\n,u,a,1\n1,v,b,2\n", {}, "choose among .* with data.user"),
    ],
    ids=range(8),
)
def test_what_could_be_misread_is_asked_about(content, options, message):
    with pytest.raises(InputError, match=message):
        sequences(content, "a.txt", **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (text(("Kunde", "Artikel", "Zeit")), {"user": "#1", "item": "#2", "time": "#3"}),
        ("# " + text(separator=" ", spell=seconds), {}),
        (text(("UserID", "MovieID", "Timestamp"), "::", seconds), {}),
        (text(None, "\t", end='\t"Weird Al\t\n'), {"columns": "user,item,time,artist,track"}),
    ],
    ids=range(4),
)
def test_unusual_first_lines(content, options):
    assert sequences(content, **options) == EXPECTED


def test_a_song_called_time_is_no_header():
    with pytest.raises(InputError, match="No header names"):
        sequences("u\t2009-05-04\tMoney\nu\t2009-05-05\tTime\nu\t2009-05-06\tEchoes\n", "a.tsv")
