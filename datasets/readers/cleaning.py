"""Rows into events: the row filter, missing values, and the spellings of an id."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import InputError
from ..conditions import COMPARISONS, Condition, parse_filter
from ..events import Events, Histories
from ..options import DataOptions
from ..sequences import Bools, Ints, Times, offsets_of
from .columns import Columns, bare, matches
from .files import quote
from .item_lists import one_item_a_row, split_items
from .numbers import without_exponents, without_marks
from .rows import LISTS_ADVICE, TEXT, Rows, Where, as_text
from .times import read_times

NO_VALUE = pa.array(
    [
        *["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)"],
        *["None", "undefined", "\\N", "?", "-"],
        *["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"],
    ],
    TEXT,
)
# A long whole number that went through a float: 9.78039E+12, 1.5159156253532E18, 16 digits and .0
ROUNDED = (
    r"^(\d[.,]\d+[eE]\+\d+|\d[eE]\+(0?[7-9]|[1-9]\d)|\d\.\d+E(1[5-9]|2\d)|(9|\d{2,})\d{15}\.0+)$"
)
ASIN, REVIEWER = r"^(B0[0-9A-Z]{8}|\d{9}[\dX])$", r"^A[0-9A-Z]{9,}$"
SEVERAL_IDS = r"^\[.*\]$|^\S*\d\S*( \S*\d\S*)+$"
MILLISECONDS_A_DAY = 86_400_000
FEEDBACK = ("isclick", "click", "clicked", "label")


@dataclass(frozen=True)
class Texts:
    """A column as its distinct texts, so that each is looked at once."""

    indices: Ints
    distinct: pa.Array

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Texts":
        if not pa.types.is_integer(column.type):
            column = as_text(column)
        encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
        distinct = pc.utf8_trim_whitespace(encoded.dictionary.cast(TEXT)).fill_null("")
        return cls(encoded.indices.to_numpy(), distinct)

    def each(self, flags: pa.Array) -> Bools:
        """A flag for each row, from one for each distinct text."""
        return np.asarray(flags)[self.indices]


def to_events(rows: Rows, options: DataOptions) -> Events:
    if rows.columns and rows.columns.lists:
        rows = one_item_a_row(rows, options.missing)
    if options.filter and not rows.columns:
        raise InputError("data.filter needs a log with columns, and this has sequences.")
    if rows.histories is not None and rows.files is None:
        raise InputError(
            "It has a column of histories, as one file of a split has. Put it beside the other "
            "two, with names that differ in train, valid and test; or set data.history=none to "
            "take each row as one event and split afresh."
        )
    with ThreadPoolExecutor() as pool:  # Arrow releases the GIL.
        users, items = pool.map(Texts.of, [rows.users, rows.items])
    kept = ~_blank_rows(rows, users, items)
    if not (written := int(kept.sum())):
        raise InputError("It has no events.")
    for condition, column in zip(parse_filter(options.filter), rows.tested, strict=True):
        kept &= _passes(condition, Texts.of(column), kept, rows.where)
    passed = int(kept.sum())
    kept &= ~_missing(rows, users, items, kept, options.missing)
    if not len(chosen := np.flatnonzero(kept)):
        raise InputError("Every row lacks a user, an item or a time.")

    def where(event: int) -> str:
        return rows.where(int(chosen[event]))

    def of_events(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return column if len(chosen) == len(kept) else column.filter(kept)

    user_indices, user_ids = _ids(users.indices[chosen], users.distinct, "user", where)
    histories = None
    if rows.histories is None:
        item_indices, item_ids = _ids(items.indices[chosen], items.distinct, "item", where)
    else:
        item_indices, item_ids, histories = _items_with_histories(
            of_events(rows.items), of_events(rows.histories), options, where
        )
    if pc.mean(several := pc.match_substring_regex(item_ids, SEVERAL_IDS)).as_py() > 0.25:
        example = quote(item_ids.filter(several)[-1])
        raise InputError(f"Its item column holds lists, such as {example}. {LISTS_ADVICE}")
    if options.columns and _mostly(user_ids, ASIN) and _mostly(item_ids, REVIEWER):
        raise InputError(
            "Its users look like Amazon's products, and its items like reviewers. Swap user and "
            "item in data.columns."
        )
    times, clock = read_times([of_events(part) for part in rows.times], options.time_format, where)
    header = rows.columns.header if rows.columns else []
    form, names = rows.form, {bare(name): name.strip() for name in header}
    if rows.columns and times is not None and not options.time:
        _refuse_time_of_day(rows.columns, times)
    if (feedback := [names[name] for name in FEEDBACK if name in names]) and not options.filter:
        form += f"; every row is an event, unless you set 'data.filter={feedback[0]} == 1'"
    if "split" in names and rows.files is None and not options.filter:
        form += "; its column split is not used: to keep that split, save a file for each part"
    return Events(
        users=user_indices,
        items=item_indices,
        user_ids=user_ids,
        item_ids=item_ids,
        times=times,
        clock=clock,
        tags="artistid" in names and "tagid" in names,
        form=form,
        rows_filtered=written - passed,
        rows_missing=passed - len(chosen),
        files=None if rows.files is None else rows.files[chosen],
        histories=histories,
    )


def _refuse_time_of_day(columns: Columns, times: Times) -> None:
    own = columns.header[columns.time[0]].strip()
    dates = [name.strip() for name in columns.header if bare(name).endswith(("date", "day"))]
    if dates and own not in dates and len(columns.time) == 1 and times.max() <= MILLISECONDS_A_DAY:
        raise InputError(
            f"The values of {own} are small enough to be times of day. If they are, set "
            f"data.time={dates[0]},{own}; if not, data.time={own}."
        )


def _blank_rows(rows: Rows, users: Texts, items: Texts) -> Bools:
    """Those that are empty, or are the header again, as where files were concatenated."""
    blank = users.each(pc.equal(users.distinct, "")) & items.each(pc.equal(items.distinct, ""))
    for part in rows.times:
        times = Texts.of(part.filter(blank))
        blank[blank] = times.each(pc.equal(times.distinct, ""))
    if columns := rows.columns:
        user, item = (columns.header[place].strip() for place in (columns.user, columns.item))
        if (is_title := np.asarray(pc.equal(users.distinct, user))).any():
            blank |= users.each(is_title) & items.each(pc.equal(items.distinct, item))
    return blank


def _passes(condition: Condition, cells: Texts, kept: Bools, where: Where) -> Bools:
    """An empty cell passes no condition."""
    texts = values = cells.distinct.to_pandas()
    if any(isinstance(value, str) for value in condition.values):
        present = texts != ""
        passing = texts.isin([str(value) for value in condition.values])
    else:
        present = ~texts.isin(["", *NO_VALUE.to_pylist()])
        values = without_marks(cells.distinct).to_pandas().str.lower()
        values = values.replace({"true": "1", "false": "0"}).where(present, "0")
        values = pd.to_numeric(values, errors="coerce")
        if (bad := cells.each(values.isna()) & kept).any():
            text = quote(texts[cells.indices[row := int(bad.argmax())]])
            raise InputError(
                f"{where(row)}: {condition.column} is {text}, which is not a number. Mend it or, "
                "to compare text, put the value of data.filter in quotes."
            )
        passing = values.isin(condition.values)
    if compare := COMPARISONS.get(condition.sign):
        passing = compare(values, condition.values[0])
    passes = cells.each(present & (~passing if condition.sign == "!=" else passing))
    if not (passes & kept).any():
        examples = ", ".join(map(quote, texts[:5]))
        raise InputError(f"No row is left by {condition}. That column has values like {examples}.")
    return passes


def _missing(rows: Rows, users: Texts, items: Texts, kept: Bools, rule: str) -> Bools:
    """The rows to drop for want of a user, an item or a time."""

    def lacking(texts: pa.Array, words: bool) -> pa.Array:
        blank = pc.equal(texts, "").fill_null(True)
        return pc.or_(blank, pc.is_in(texts, NO_VALUE)) if words else blank

    gaps = [
        ("user", rows.users, users.each(lacking(users.distinct, rule != "keep"))),
        ("item", rows.items, items.each(lacking(items.distinct, rule != "keep"))),
    ]
    for part in rows.times:
        gap = pc.is_null(part, nan_is_null=True)
        if part.type == TEXT:
            gap = lacking(pc.utf8_trim_whitespace(part), True)
        gaps.append(("time", part, np.asarray(gap)))
    for role, column, gap in gaps:
        if gap[kept].all():
            more = ", or set data.time=none to keep the file's order" * (role == "time")
            raise InputError(f"No row has a value for the {role}. Check its column{more}.")
        if rule != "drop" and (gap := gap & kept).any():
            text = str(column[row := int(gap.argmax())].as_py() or "").strip()
            keep = f", or data.missing=keep if {text!r} is an id" * (bool(text) and role != "time")
            header = rows.columns.header if rows.columns and role != "time" else []
            if len(usual := [name for name in header if matches([name], role)]) > 1:
                keep += f"; or choose among {usual} with data.{role}"
            raise InputError(
                f"{rows.where(row)} has no {role}{f', only {text!r}' * bool(text)}; "
                f"{gap.sum():,} in all. Set data.missing=drop to leave such rows out{keep}."
            )
    return np.logical_or.reduce([gap for _, _, gap in gaps])


def _ids(indices: Ints, texts: pa.Array, role: str, where: Where) -> tuple[Ints, pa.Array]:
    """Numbered by first appearance, with the spellings of one id made one."""
    indices, used = pd.factorize(indices)
    texts = pc.utf8_normalize(texts.take(used), "NFC")
    texts = pc.if_else(
        pc.utf8_is_decimal(texts), pc.utf8_normalize(texts, "NFKC"), texts
    )  # １ is 1
    texts = without_exponents(texts)
    if (rounded := np.asarray(pc.match_substring_regex(texts, ROUNDED))).any():
        first = int(rounded.argmax())
        raise InputError(
            f"{where(int((indices == first).argmax()))}: the {role} {quote(texts[first])} looks "
            "like a long id that was rounded to a float. Export the column again, as text."
        )
    if not pc.any(pc.match_substring_regex(texts, r"^-?\d+\.\d*[1-9]")).as_py():
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")  # 12.0 is 12
    merged = texts.dictionary_encode()
    return merged.indices.to_numpy().astype(np.int64)[indices], merged.dictionary


def _items_with_histories(
    items: pa.ChunkedArray, cells: pa.ChunkedArray, options: DataOptions, where: Where
) -> tuple[Ints, pa.Array, Histories]:
    lists = cells.fill_null("").combine_chunks()
    if options.missing != "keep":
        lists = pc.if_else(pc.is_in(lists, NO_VALUE), "", lists)
    earlier, lengths = split_items(lists, options.missing, where)
    both = Texts.of(pa.chunked_array([*as_text(items).chunks, earlier]))
    events = np.append(np.arange(len(items)), np.repeat(np.arange(len(items)), lengths))
    indices, ids = _ids(both.indices, both.distinct, "item", lambda at: where(events[at]))
    given = np.asarray(cells.is_valid())
    histories = Histories(indices[len(items) :], offsets_of(lengths), given)
    return indices[: len(items)], ids, histories


def _mostly(ids: pa.Array, pattern: str) -> bool:
    return sum(bool(re.match(pattern, text)) for text in ids[:100].to_pylist()) > len(ids[:100]) / 2
