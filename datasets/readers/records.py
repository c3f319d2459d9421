"""Logs whose values have names and types: JSON, Parquet and DataFrames."""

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
from .rows import Rows, Where, text_columns

PARQUET = (".parquet", ".pq")
HEAD_RECORDS = 100  # how many are searched for keys
LONGEST_ARRAY = 200_000_000  # characters: it is parsed whole
JSON_ADVICE = 'Save one event a line, as pandas does with to_json(orient="records", lines=True).'


def read_json_lines(path: Path, options: DataOptions) -> Rows:
    lines = array("q")
    with open_text(path, options.encoding) as file:
        objects = _objects(file, lines)
        return _read_objects("JSON lines", objects, options, lambda row: f"Line {lines[row]}")


def read_json_array(path: Path, options: DataOptions) -> Rows:
    with open_text(path, options.encoding) as file:
        text = file.read(LONGEST_ARRAY + 1)
    if len(text) > LONGEST_ARRAY:
        raise InputError(f"A JSON array may have {LONGEST_ARRAY:,} characters. {JSON_ADVICE}")
    try:
        objects = from_json(text)
    except ValueError as error:
        raise InputError(f"It is not one JSON array: {error}. {JSON_ADVICE}") from None
    if not objects or not all(isinstance(each, dict) for each in objects):
        raise InputError(f"Its JSON array does not hold an object for each event. {JSON_ADVICE}")
    return _read_objects("a JSON array", iter(objects), options, lambda row: f"Object {row + 1}")


def _read_objects(
    form: str, objects: Iterator[dict[str, object]], options: DataOptions, where: Where
) -> Rows:
    head = list(islice(objects, HEAD_RECORDS))
    keys = list(dict.fromkeys(chain.from_iterable(head)))
    if all(isinstance(value, dict | list) for value in head[0].values()):
        raise InputError(f"Its JSON holds whole columns or lists, not events. {JSON_ADVICE}")
    columns = find_columns([str(key) for key in keys], options)
    wanted = [keys[place] for place in columns.places]
    cells = text_columns(
        [None if (value := each.get(key)) is None else str(value) for key in wanted]
        for each in chain(head, objects)
    )
    return Rows.of(f"a log in {form}", columns, cells, where)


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
