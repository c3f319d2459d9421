"""Which reader a file needs."""

from pathlib import Path

from ...core.errors import InputError
from ..events import MAX_FILE_BYTES
from ..options import DataOptions
from .delimited import COLUMNS_ADVICE, find_layout, read_delimited
from .files import open_text, plain_name, quote
from .records import PARQUET, read_json_array, read_json_lines, read_parquet
from .rows import Rows
from .sequence_files import Lines, read_sequences

JSON = (".json", ".jsonl", ".ndjson")
TABLES = (".csv", ".tsv", ".inter")
NOT_READ = {
    (".xlsx", ".xlsm", ".xls", ".ods"): "It is a spreadsheet. Save its events as CSV.",
    (".tar", ".tgz", ".7z", ".rar"): "It is an archive. Unpack it, and give the file of events.",
    (".pkl", ".pickle", ".df", ".npy", ".npz", ".pt", ".h5", ".mat", ".feather", ".arrow", ".db"): (
        "Its binary format is not read. Save its events as CSV or Parquet, or pass a DataFrame."
    ),
}


def read_rows(path: Path, options: DataOptions) -> Rows:
    return read_log(path, options) or read_sequences(Lines.read(path, options.encoding), options)


def read_log(path: Path, options: DataOptions) -> Rows | None:
    """None if the file has to be read as sequences."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    if path.is_dir() or (ending := plain_name(path).suffix) in PARQUET:
        return read_parquet(path, options)
    for endings, message in NOT_READ.items():
        if ending in endings:
            raise InputError(message)
    with open_text(path, options.encoding) as file:
        first = next((line.strip() for line in file if line.strip()), None)
    if first is None:
        raise InputError("It is empty.")
    if "\0" in first:
        raise UnicodeError("it holds zero bytes")
    if ending in JSON and first.startswith("["):
        return read_json_array(path, options)
    if ending in JSON or first.startswith("{"):
        return read_json_lines(path, options)
    if options.format == "items":
        return None
    layout = find_layout(path, options)
    if options.format == "sequences" and (not layout or layout.is_user_then_items):
        return None
    if layout:
        return read_delimited(path, layout, options)
    if options.format == "log" or ending in TABLES:
        raise InputError(
            f"No header names a user and an item column; it begins {quote(first)}. If that is a "
            f"header, set data.user and data.item. If it is an event, set {COLUMNS_ADVICE}. If it "
            "is a sequence, set data.format=sequences (a user, then items) or data.format=items."
        )
    return None
