"""What every reader gives: the cells that matter, as the file has them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import InputError
from ..events import check_size
from ..sequences import Ints, offsets_of
from .columns import DATE_PARTS, Columns, bare

TEXT = pa.large_string()
CHUNK = 2000  # rows: few enough to stay in the cache
LISTS_ADVICE = "If a row is a user, set data.format=sequences; if not, save one event a row."
Where = Callable[[int], str]
"""Names the place of a row, for messages."""


@dataclass(frozen=True)
class Rows:
    """One entry a row in each column."""

    form: str
    """What the file was taken to be."""
    where: Where
    users: pa.ChunkedArray
    items: pa.ChunkedArray
    times: Sequence[pa.ChunkedArray] = ()
    tested: Sequence[pa.ChunkedArray] = ()
    """The column of each condition of `data.filter`."""
    histories: pa.ChunkedArray | None = None
    columns: Columns | None = None
    """None for a file of sequences."""
    files: Ints | None = None
    """The file of each row, where several were joined."""

    @classmethod
    def of(
        cls, form: str, columns: Columns, cells: Sequence[pa.ChunkedArray], where: Where
    ) -> "Rows":
        """A log's rows. `cells` has a column for each of `columns.places`."""
        if not cells or not len(cells[0]):
            raise InputError("It has no events.")
        at = dict(zip(columns.places, cells, strict=True))
        first = at[columns.item][0].as_py()
        if isinstance(first, list) and not columns.lists:
            raise InputError(f"Its item column holds lists. {LISTS_ADVICE}")
        times = [at[place] for place in columns.time]
        names = [bare(columns.header[place]) for place in columns.time]
        return cls(
            form=f"{form}; {columns}",
            where=where,
            users=at[columns.user],
            items=at[columns.item],
            times=_with_one_date(times, names),
            tested=[at[place] for place in columns.tested],
            histories=None if columns.history is None else as_text(at[columns.history]),
            columns=columns,
        )


def _with_one_date(times: list[pa.ChunkedArray], names: list[str]) -> list[pa.ChunkedArray]:
    """Leading columns of year, month and day become one."""
    if sorted(names[:3]) != sorted(DATE_PARTS):
        return times
    parts = [as_text(times[names.index(part)]) for part in DATE_PARTS]
    return [joined(parts, "-"), *times[3:]]


def joined(parts: Sequence[pa.ChunkedArray], separator: str) -> pa.ChunkedArray:
    """Null where any part is blank."""
    parts = [pc.utf8_trim_whitespace(part) for part in parts]
    parts = [pc.if_else(pc.equal(part, ""), None, part) for part in parts]
    return pc.binary_join_element_wise(*parts, pa.scalar(separator, TEXT))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return pc.binary_join(column.cast(pa.large_list(TEXT)), pa.scalar(",", TEXT))
    if pa.types.is_floating(column.type):  # As far as they are exact, whole numbers stay whole.
        exact = 2 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), float(exact)))
        numbers = pc.if_else(whole, column, None).cast(pa.int64())
        return pc.coalesce(numbers.cast(TEXT), column.cast(TEXT))
    return column.cast(TEXT)


def try_cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        column[:1].cast(kind)  # A long column is slow to fail.
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def text_columns(rows: Iterator[Sequence[str | None]]) -> list[pa.ChunkedArray]:
    chunks, count = [], 0
    while chunk := list(islice(rows, CHUNK)):
        check_size(count := count + len(chunk))
        chunks.append([pa.array(cells, TEXT) for cells in zip(*chunk, strict=True)])
    return [pa.chunked_array(parts) for parts in zip(*chunks, strict=True)]


def join_files(files: Mapping[str, Rows]) -> Rows:
    """The rows of these named files, one after another."""
    names, parts = list(files), list(files.values())
    sizes = np.array([len(part.users) for part in parts])
    starts = offsets_of(sizes)
    check_size(starts[-1])
    if len({len(part.times) for part in parts}) > 1:
        raise InputError("Its files have different time columns. Set data.time=none to use none.")

    def where(row: int) -> str:
        file = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{parts[file].where(row - starts[file])} of {names[file]}"

    histories = None
    if any(part.histories is not None for part in parts):
        blanks = [pa.chunked_array([pa.nulls(size, TEXT)]) for size in sizes]
        histories = stacked([p.histories or blank for p, blank in zip(parts, blanks, strict=True)])
    return replace(
        parts[-1],
        where=where,
        users=stacked([part.users for part in parts]),
        items=stacked([part.items for part in parts]),
        times=[stacked(same) for same in zip(*(part.times for part in parts), strict=True)],
        tested=[stacked(same) for same in zip(*(part.tested for part in parts), strict=True)],
        histories=histories,
        files=np.repeat(np.arange(len(parts)), sizes),
    )


def stacked(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({column.type for column in columns}) > 1:
        columns = [as_text(column) for column in columns]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks])
