"""Logs as delimited text: CSV, TSV and their like."""

import csv
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...core.errors import InputError
from ..events import check_size
from ..options import DataOptions
from .columns import Columns, find_columns, matches, roles_named
from .files import arrow_copy, open_text, plain_name, quote
from .rows import TEXT, Rows, stacked, text_columns, try_cast

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""Least likely inside a cell first."""
HEAD_LINES = 30  # how far down a header is looked for
BLOCK = 2**22  # characters parsed at a time
MOVIELENS = ["user", "item", "rating", "time"]
COLUMNS_ADVICE = (
    "data.columns to their names in the file's order: MovieLens and Amazon 2014 have "
    "user,item,rating,time, but Amazon 2018 has item,user,rating,time"
)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    skip: int  # lines before the data

    @property
    def is_user_then_items(self) -> bool:
        """And nothing else. The items may be spread over `item1`, `item2` and so on."""
        names = {re.sub(r"\d", "", name) for name in self.header}
        return self.skip == 0 or (len(names) <= 2 and not matches(self.header[1:], "user"))


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def find_layout(path: Path, options: DataOptions) -> Layout | None:
    """The header and delimiter of a text file; None if nothing names its columns."""
    with open_text(path, options.encoding) as file:
        head = list(islice(file, HEAD_LINES))
    first = next((line.strip() for line in head if line.strip()), "")
    names = options.columns.split(",") if options.columns else MOVIELENS
    titled = roles_named(first.split("::"), options) > 1
    named = titled or options.columns or first.count("::") == 3
    if named and re.fullmatch(r"[^:]+(::[^:]+)+", first):
        names = first.split("::") if titled else names
        # `::` has an empty column inside.
        return Layout(":", ",,".join(names).split(","), int(titled))
    if not options.columns and (layout := _find_header(head, options)):
        return layout
    if not options.columns and plain_name(path).name != "u.data":
        return None
    below = "".join(head).strip().removeprefix(first)
    if below and not re.search(r"\d", first) and not any(map(str.isalpha, below)):
        raise InputError(
            f"Its first line, {quote(first)}, has words where the others have numbers. Remove it "
            "or, if it is a header, name its columns with data.user and data.item instead."
        )
    whole = next((line for line in head if line.strip()), "").strip(" \r\n")
    for delimiter in DELIMITERS:
        cells = _cells(first.rstrip(delimiter), delimiter)
        # A tab is never inside a cell, where a quote may stand alone and the last be empty.
        if len(cells) == len(names) or (delimiter == "\t" and whole.count("\t") == len(names) - 1):
            if roles_named(cells, options) > 1:
                raise InputError("It has a header of its own: leave data.columns unset.")
            if _counts_columns(cells):
                raise InputError(
                    f"Its first line, {quote(first)}, may be a header that numbers the columns. If "
                    "so, remove it. If it is an event, put the columns' names above it, and leave "
                    "data.columns unset."
                )
            return Layout(delimiter, names, 0)
    raise InputError(f"Its first line, {quote(first)}, does not have the columns {names}.")


def _counts_columns(cells: list[str]) -> bool:
    """As pandas heads a frame without names: 0, 1, 2, perhaps after the index's blank."""
    named = cells if cells[0] else cells[1:]
    return named == [str(place) for place in range(len(named))]


def _find_header(head: list[str], options: DataOptions) -> Layout | None:
    # A title may name the columns too, but the line after it has another number of cells.
    def merit(row: Layout) -> tuple[int, bool, bool]:
        below = next((line for line in head[row.skip :] if line.strip()), "")
        fits = len(_cells(below, row.delimiter)) == len(row.header)
        roles = roles_named(row.header, options)
        if roles < 2 and any(re.match(r"\d{4}", cell) for cell in row.header):
            roles = 0  # an event, such as one with a song called Time
        elif by_number and row.skip == 1 and not any(_digits(row.header)) and any(_digits([below])):
            roles = 2
        return min(roles, 2), fits, row.delimiter != " "

    by_number = all((given or "").startswith("#") for given in (options.user, options.item))
    lines = enumerate((line.removeprefix("# ") for line in head), 1)
    rows = [Layout(d, _cells(line, d), n) for n, line in lines for d in DELIMITERS]
    best = max((row for row in rows if len(row.header) > 1), key=merit, default=None)
    return best if best and merit(best) >= (1, True, True) else None


def read_delimited(path: Path, layout: Layout, options: DataOptions) -> Rows:
    is_pair = len(layout.header) == 2 and options.format != "sequences"
    if is_pair and not matches(layout.header, "item", options.item):
        raise InputError(
            f"No item column is among {layout.header}. Name it with data.item=NAME, or set "
            "data.format=sequences if each row has a user and all their items."
        )
    columns = find_columns(layout.header, options)
    form = f"a log with {DELIMITERS.get(layout.delimiter, '::')} between its columns"
    if cells := _read_regular(path, layout, columns, options.encoding):
        return Rows.of(form, columns, cells, lambda row: f"Line {layout.skip + row + 1}")
    # Many programs write a quote in a title as it is. Such a file fits its header only if quotes
    # mean nothing.
    errors = []
    for quoting in csv.QUOTE_MINIMAL, csv.QUOTE_NONE:
        lines = array("q")
        try:
            cells = text_columns(_irregular_rows(path, layout, columns, options, quoting, lines))
            return Rows.of(form, columns, cells, lambda row: f"Line {lines[row]}")  # noqa: B023
        except csv.Error as error:
            errors.append(error)
    raise InputError(str(errors[0]))


def _read_regular(
    path: Path, layout: Layout, columns: Columns, encoding: str
) -> list[pa.ChunkedArray] | None:
    """The wanted columns, quickly; None unless each line is one row of the header's width."""
    names = [str(place) for place in range(len(layout.header))]
    wanted = [names[place] for place in columns.places]
    settings = (
        pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK // 4),
        pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(names, TEXT)),
    )
    blocks, count = [], 0
    with open_text(path, encoding) as file:
        for _ in range(layout.skip):
            file.readline()
        while block := file.read(BLOCK) + file.readline():
            if layout.delimiter != " " and '"' in block and f'{layout.delimiter} "' in block:
                return None  # Arrow would keep the quotes that follow a space.
            try:
                table = pyarrow.csv.read_csv(pa.BufferReader(arrow_copy(block.encode())), *settings)
            except pa.ArrowInvalid:
                return None
            if len(table) != block.count("\n") + (not block.endswith("\n")):
                return None
            check_size(count := count + len(table))
            blocks.append([_compact(column) for column in table.columns])
    return [stacked(parts) for parts in zip(*blocks, strict=True)]


def _compact(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """As integers, if those spell the same texts. They take less memory, and less time later."""
    if pc.any(blank := pc.equal(texts, "")).as_py():
        texts = pc.if_else(blank, None, texts)
    padded = pc.and_(pc.starts_with(texts, "0"), pc.not_equal(texts, "0"))
    if not pc.all(pc.and_not(pc.ascii_is_decimal(texts), padded)).as_py():
        return texts
    return try_cast(texts, pa.int64()) or texts


def _irregular_rows(
    path: Path,
    layout: Layout,
    columns: Columns,
    options: DataOptions,
    quoting: int,
    lines: "array[int]",
) -> Iterator[tuple[str, ...]]:
    """The wanted cells of each row that is not blank. Its line is added to `lines`."""
    width, line, wanted = len(layout.header), layout.skip + 1, itemgetter(*columns.places)
    taken: list[str] = []  # the lines of the current row

    def remembered(file: Iterator[str]) -> Iterator[str]:
        for text in file:
            taken.append(text)
            yield text

    def looks_like(text: str, row: list[str]) -> bool:
        """A line that splits as a row does, with digits in the same wanted cells."""
        cells = text.split(layout.delimiter)
        return len(cells) == width and _digits(wanted(cells)) == _digits(wanted(row))

    with open_text(path, options.encoding) as file:
        text = remembered(islice(file, layout.skip, None))
        dialect = {"delimiter": layout.delimiter, "quoting": quoting, "skipinitialspace": True}
        try:
            for row in csv.reader(text, strict=True, **dialect):  # type: ignore[arg-type]
                if (len(row) == width and row[0]) or "".join(row).strip():
                    # Blank cells at the end of the row, or of the header, carry nothing.
                    if "".join(row[width:] + layout.header[len(row) :]).strip():
                        raise csv.Error(f"it has {len(row)} cells for {width} columns")
                    if len(taken) > 1 and sum(looks_like(text, row) for text in taken) > 1:
                        raise csv.Error("a quote in it takes in the rows below. Remove the quote")
                    lines.append(line)
                    yield wanted(row)
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            raise csv.Error(f"Line {line} is not a row of the table: {error}.") from None


def _digits(cells: Sequence[str]) -> list[bool]:
    return [bool(re.search(r"\d", cell)) for cell in cells]
