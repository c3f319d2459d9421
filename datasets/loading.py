"""A name, a path or a DataFrame into a split data set."""

import csv
import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import InputError, unknown
from ..core.options import checked
from . import given_splits
from .catalogue import SOURCES, SYNTHETIC, Source
from .events import MAX_ITEMS, Events
from .filters import to_sequences
from .options import DataOptions, Preparation
from .readers.cleaning import to_events
from .readers.reading import read_rows
from .readers.records import read_frame
from .readers.split_files import THREE_NAMES, find_split_files, read_split_files, unread_partner
from .seen import apply_seen
from .sequences import Split
from .splits import Prepared, UserSplit, split
from .summary import Counts, Summary
from .synthetic import generate

BUILT_IN = (*SOURCES, SYNTHETIC)
ENDINGS = r"(?i)(?<=.)(\.(csv|tsv|txt|dat|inter|jsonl?|parquet))?(\.(gz|bz2|xz|zst|lz4|zip))?$"
UNREADABLE = (
    *(OSError, EOFError, csv.Error, pa.ArrowException),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
type Origin = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Dataset:
    split: Split
    summary: Summary
    reading: str
    """What the file was taken to be. It quotes a user's events, so records do not store it."""
    divides_users: bool
    """It has the `paper` split, so another split may have more test targets."""


def dataset_name(origin: Origin) -> str:
    """A built-in's name, or a file's without its ending. A file never passes for a built-in."""
    if isinstance(origin, pd.DataFrame):
        return "dataframe"
    if isinstance(origin, str) and origin in BUILT_IN:
        return origin
    path = Path(origin).expanduser().absolute()
    if not path.exists():
        if isinstance(origin, str) and not re.search(r"[./\\]", origin):
            raise unknown("data set", origin, BUILT_IN)
        raise InputError(f"There is no file or folder {origin}.")
    name = re.sub(ENDINGS, "", path.name)
    return f"{name} (file)" if name.lower() in BUILT_IN else name


def load(
    origin: Origin, data_dir: str | Path | None = None, offline: bool = False, **options: object
) -> Dataset:
    """Read, filter and split a data set. `options` are those that `--set data.NAME` takes."""
    settings, name = checked(DataOptions, "data", options), dataset_name(origin)
    label = name if isinstance(origin, pd.DataFrame) else origin
    try:
        if isinstance(origin, pd.DataFrame):
            return prepare(to_events(read_frame(origin, settings), settings), settings)
        if name == SYNTHETIC:
            if settings.filter:
                raise InputError("data.filter needs a log with columns, and this has sequences.")
            return prepare(generate(), settings)
        if source := SOURCES.get(name):
            events = source.events(Path(data_dir) if data_dir else None, offline, settings)
            return prepare(events, settings, source)
        return _load_path(Path(origin).expanduser(), settings)
    except InputError as error:
        raise type(error)(f"{label}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{label} is not {settings.encoding.removesuffix('-sig')} text ({error}). Save it as "
            "UTF-8 CSV, or set data.encoding, such as data.encoding=utf-16 or cp1252."
        ) from None
    except UNREADABLE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{label} cannot be read: {cause}") from None


def _load_path(path: Path, options: DataOptions) -> Dataset:
    if files := find_split_files(path):
        given_splits.check_options(options)
        rows, last_only = read_split_files(files, options)
        events = to_events(rows, options)
        names = ", ".join(file.name for file in files)
        reading = f"{names} are a split as given, {events.describe()}"
        return _dataset(given_splits.as_given(events, options, last_only), events, options, reading)
    dataset = prepare(to_events(read_rows(path, options), options), options)
    if partner := unread_partner(path):
        warning = f"it is split afresh, and {partner} is not read, since {THREE_NAMES}"
        return replace(dataset, reading=f"{dataset.reading}; {warning}")
    return dataset


def prepare(events: Events, options: Preparation, source: Source | None = None) -> Dataset:
    """Filter and split."""
    pa.default_memory_pool().release_unused()  # The file's text is no longer needed.
    sequences, repeats, ties = to_sequences(events, options)
    rule = source.rule if source else UserSplit()
    notes = []
    if options.split == "paper" and rule.held_out and not rule.has_papers_users(options):
        notes.append("the held-out users are drawn afresh, and are not the paper's")
    prepared = Prepared(
        split=split(sequences, options, rule),
        events=len(sequences.events),
        repeats_removed=repeats,
        tied_share=ties,
        divides_users=options.split == "paper",
        notes=notes,
    )
    return _dataset(prepared, events, options, events.describe(), built_in=source is not None)


def _dataset(
    prepared: Prepared, events: Events, options: Preparation, reading: str, built_in: bool = False
) -> Dataset:
    """Apply `data.seen`, and sum up."""
    whole, ties, notes = prepared.split, prepared.tied_share, list(prepared.notes)
    if whole.n_items > MAX_ITEMS:
        raise InputError(f"It has {whole.n_items:,} items, and the limit is {MAX_ITEMS:,}.")
    if options.ties == "shuffle" and ties is None:
        raise InputError("data.ties=shuffle needs times, and it has none.")
    shuffled = bool(ties) and options.ties != "keep"
    if options.seed and not prepared.divides_users and not shuffled:
        notes.append("data.seed changes nothing, since neither this split nor any tie is drawn")
    parts, repeated_share = apply_seen(whole, options.seen)
    held_out = np.concatenate([parts.valid.target_items, parts.test.target_items])
    summary = Summary(
        rows_filtered=events.rows_filtered,
        rows_missing=events.rows_missing,
        read=Counts(users=len(events.user_ids), items=len(events.item_ids), events=events.count),
        repeats_removed=prepared.repeats_removed,
        kept=Counts(users=len(whole.user_ids), items=whole.n_items, events=prepared.events),
        tied_share=ties,
        # The built-in files without times were made from logs that had many ties.
        ties_in_file_order=built_in if ties is None else bool(ties) and not shuffled,
        targets=(len(parts.train), len(parts.valid), len(parts.test)),
        repeated_share=repeated_share,
        left_out=(len(whole.valid) - len(parts.valid), len(whole.test) - len(parts.test)),
        untrained_share=float((parts.train.sequences.counts()[held_out] == 0).mean()),
        notes=tuple(notes),
    )
    return Dataset(parts, summary, reading, prepared.divides_users)
