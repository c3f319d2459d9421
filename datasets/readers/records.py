"""Logs whose values have names and types: JSON lines, Parquet and DataFrames."""

import ast
import contextlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from pydantic_core import from_json

from ...core.errors import InputError
from ..events import check_size
from ..options import DataOptions
from .columns import find_columns
from .files import COMPRESSED, arrow_copy, open_bytes, open_text, quote
from .rows import Rows, text_columns

PARQUET = (".parquet", ".pq")
HEAD_RECORDS = 100  # how many are searched for keys
JSON_ADVICE = 'Save one event a line, as pandas does with to_json(orient="records", lines=True).'


def read_json_lines(path: Path, options: DataOptions) -> Rows:
    lines = array("q")
    with open_text(path, options.encoding) as file:
        records = _objects(file, lines)
        head = list(islice(records, HEAD_RECORDS))
        keys = list(dict.fromkeys(chain.from_iterable(head)))
        if all(isinstance(value, dict | list) for value in head[0].values()):
            raise InputError(f"Its JSON holds whole columns or lists, not events. {JSON_ADVICE}")
        columns = find_columns([str(key) for key in keys], options)
        wanted = [keys[place] for place in columns.places]
        cells = text_columns(
            [None if (value := record.get(key)) is None else str(value) for key in wanted]
            for record in chain(head, records)
        )
    return Rows.of("a log of JSON lines", columns, cells, lambda row: f"Line {lines[row]}")


def _objects(file: Iterable[str], lines: "array[int]") -> Iterator[dict[str, object]]:
    """Each line's object. Its number is added to `lines`."""
    for number, line in enumerate(file, 1):
        if line.isspace():
            continue
        record = None
        try:
            record = from_json(line)
        except ValueError:  # Steam and Amazon 2014 publish Python's literals as JSON.
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
                record = ast.literal_eval(line.strip())
        if not isinstance(record, dict):
            raise InputError(f"Line {number} is not one JSON object: {quote(line)}. {JSON_ADVICE}")
        lines.append(number)
        yield record


def read_parquet(path: Path, options: DataOptions) -> Rows:
    """A file, or a folder of parts."""
    if path.suffix.lower() in COMPRESSED:
        with open_bytes(path) as file:
            data = pyarrow.dataset.ParquetFileFormat().make_fragment(arrow_copy(file.read()))
        header = data.physical_schema.names
    else:
        data = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        header = data.schema.names
    check_size(data.count_rows())
    columns = find_columns(header, options)
    table = data.to_table(columns=[header[place] for place in columns.places])
    return Rows.of("a log in Parquet", columns, table.columns, lambda row: f"Row {row + 1}")


def read_frame(frame: pd.DataFrame, options: DataOptions) -> Rows:
    check_size(len(frame))
    columns = find_columns([str(name) for name in frame.columns], options)
    cells = []
    for place in columns.places:
        column = frame.iloc[:, place]
        if column.dtype == object:  # Its values may have several types.
            column = column.astype("string")
        cells.append(pa.table({"cells": column})["cells"])
    return Rows.of("a DataFrame", columns, cells, lambda row: f"Row {frame.index[row]}")
