"""Logs of one event a row: delimited text, JSON lines, Parquet and DataFrames."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pydantic_core import from_json

from ...core.errors import InputError
from ..events import Events, check_size, encode, open_text, plain_name
from ..options import DataOptions
from .columns import Columns, find_columns, roles_named
from .times import ROUNDED, Where, order_times

DELIMITERS = "\t;|, "  # least likely inside a cell first
HEAD_LINES = 30  # how far down a header is looked for
CHUNK = 2000  # rows: few enough to stay in the cache
MOVIELENS = ["user", "item", "rating", "time"]
TEXT = pa.large_string()


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    skip: int  # lines before the data


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def find_layout(path: Path, options: DataOptions) -> Layout | None:
    """The header and delimiter of a text file; None if nothing names its columns."""
    with open_text(path, options.encoding) as file:
        head = list(islice(file, HEAD_LINES))
    first = next((line.strip() for line in head if line.strip()), "")
    if "\0" in first:
        raise UnicodeError("it holds zero bytes")
    colons = re.fullmatch(r"[^:]+(::[^:]+)+", first)
    if not options.columns and not colons:
        rows = [Layout(d, _cells(line, d), n) for n, line in enumerate(head, 1) for d in DELIMITERS]

        # A title may name the columns too, but the line after it has another number of cells.
        def merit(row: Layout) -> tuple[int, bool, bool]:
            below = next((line for line in head[row.skip :] if line.strip()), "")
            fits = len(_cells(below, row.delimiter)) == len(row.header)
            return min(roles_named(row.header, options), 2), fits, row.delimiter != " "

        best = max((row for row in rows if len(row.header) > 1), key=merit, default=None)
        if best and merit(best) >= (1, True, True):
            return best
    names = options.columns.split(",") if options.columns else MOVIELENS
    if colons and (options.columns or first.count("::") == 3):
        return Layout(":", ",,".join(names).split(","), 0)
    if options.columns or plain_name(path) == "u.data":
        for delimiter in DELIMITERS:
            if len(cells := _cells(first, delimiter)) == len(names):
                if roles_named(cells, options) > 1:
                    raise InputError("It has a header of its own: leave data.columns unset.")
                return Layout(delimiter, names, 0)
        raise InputError(f"Its first line, {first[:80]!r}, does not have the columns {names}.")
    return None


def read_delimited(path: Path, layout: Layout, options: DataOptions) -> Events:
    columns, lines = find_columns(layout.header, options), array("q")
    with open_text(path, options.encoding) as file:
        rows = _rows(islice(file, layout.skip, None), layout, lines)
        data = _text_columns(map(itemgetter(*columns.places), rows))
    return _events(data, columns, options, lambda row: f"Line {lines[row]}")


def _text_columns(rows: Iterator[Sequence[str | None]]) -> list[pa.ChunkedArray]:
    chunks = []
    while chunk := list(islice(rows, CHUNK)):
        chunks.append([pa.array(cells, TEXT) for cells in zip(*chunk, strict=True)])
        check_size((len(chunks) - 1) * CHUNK + len(chunk))
    return [pa.chunked_array(parts) for parts in zip(*chunks, strict=True)]


def _rows(text: Iterable[str], layout: Layout, lines: "array[int]") -> Iterator[list[str]]:
    """The rows that are not blank, noting the line of each."""
    reader = csv.reader(text, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    width, line = len(layout.header), layout.skip + 1
    try:
        for row in reader:
            if (len(row) == width and row[0]) or "".join(row).strip():
                # Blank cells at the end of the row, or of the header, carry nothing.
                if len(row) != width and "".join(row[width:] + layout.header[len(row) :]).strip():
                    raise csv.Error(f"it has {len(row)} cells for {width} columns")
                lines.append(line)
                yield row
            line = layout.skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line} is not a row of the table: {error}.") from None


def read_json_lines(path: Path, options: DataOptions) -> Events:
    lines = array("q")

    def objects(file: Iterable[str]) -> Iterator[dict[str, object]]:
        for number, line in enumerate(file, 1):
            if not line.isspace():
                try:
                    found = from_json(line)
                except ValueError:
                    found = None
                if not isinstance(found, dict):
                    raise InputError(f"Line {number} is not one JSON object: {line[:80]!r}.")
                lines.append(number)
                yield found

    with open_text(path, options.encoding) as file:
        first = next(records := objects(file))
        columns = find_columns(list(first), options)
        names = [list(first)[place] for place in columns.places]
        data = _text_columns(
            [None if v is None or v != v else str(v) for v in map(record.get, names)]
            for record in chain([first], records)
        )
    return _events(data, columns, options, lambda row: f"Line {lines[row]}")


def read_parquet(path: Path, options: DataOptions) -> Events:
    with pa.input_stream(path) as stream:
        file = pyarrow.parquet.ParquetFile(
            stream if stream.seekable() else pa.BufferReader(stream.read())
        )
        check_size(file.metadata.num_rows)
        header = file.schema_arrow.names
        columns = find_columns(header, options)
        names = [header[place] for place in columns.places]
        table = file.read(names)
    return _events([table[name] for name in names], columns, options, lambda row: f"Row {row + 1}")


def read_frame(frame: pd.DataFrame, options: DataOptions) -> Events:
    columns = find_columns([str(name) for name in frame.columns], options)
    series = [frame.iloc[:, place] for place in columns.places]
    series[:2] = [ids.astype("string") for ids in series[:2]]
    data = [pa.chunked_array(pa.table({"x": column})["x"]) for column in series]
    return _events(data, columns, options, lambda row: f"Row {frame.index[row]}")


def _events(
    data: Sequence[pa.ChunkedArray], columns: Columns, options: DataOptions, where: Where
) -> Events:
    if not data or not len(data[0]):
        raise InputError("It has no events.")
    check_size(len(data[0]))

    def filled(column: pa.ChunkedArray, role: str, as_text: bool = True) -> pa.ChunkedArray:
        missing = pc.is_null(column, nan_is_null=True)
        if as_text:
            column = pc.utf8_trim_whitespace(column.cast(TEXT))
            missing = pc.or_kleene(missing, pc.equal(column, ""))
        if pc.any(missing).as_py():
            raise InputError(f"{where(int(np.asarray(missing).argmax()))} has no {role}.")
        return column

    users, user_ids = encode(filled(data[0], "user"))
    items, item_ids = encode(filled(data[1], "item"))
    for role, codes, ids in ("user", users, user_ids), ("item", items, item_ids):
        if (rounded := np.asarray(pc.match_substring_regex(ids, ROUNDED))[codes]).any():
            raise InputError(
                f"{where(row := int(rounded.argmax()))}: the {role} {ids[codes[row]].as_py()!r} "
                "looks like a long id that a spreadsheet rounded. Export the column as text."
            )
    times = None
    if parts := data[2:]:
        kind = parts[0].type
        typed = (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)) and len(parts) == 1
        parts = [filled(part, "time", not typed or bool(options.time_format)) for part in parts]
        if len(parts) > 1:
            parts = [pc.binary_join_element_wise(*parts, pa.scalar(columns.joiner, TEXT))]
        times = order_times(parts[0], options.time_format, where)
    return Events(users, items, user_ids, item_ids, times, columns.tags)
