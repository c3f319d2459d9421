"""A name, a path or a DataFrame into a split data set."""

import csv
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import InputError, unknown
from ..core.options import checked
from .catalogue import SOURCES, SYNTHETIC
from .events import MAX_FILE_BYTES, MAX_ITEMS, Events, open_text, plain_name
from .filters import to_sequences
from .options import DataOptions, Preparation
from .readers import logs, sequence_files
from .sequences import Split
from .splits import UserSplit, split
from .summary import Counts, Summary
from .synthetic import generate

BUILT_IN = (*SOURCES, SYNTHETIC)
Origin: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Dataset:
    split: Split
    summary: Summary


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
    name = re.sub(
        r"(?i)(?<=.)\.(csv|tsv|txt|dat|inter|jsonl?|parquet)(\.gz)?$|\.gz$", "", path.name
    )
    return f"{name} (file)" if name.lower() in BUILT_IN else name


def load(
    origin: Origin, data_dir: str | Path | None = None, offline: bool = False, **options: object
) -> Dataset:
    """Read, filter and split a data set. `options` are those that `--set data.NAME` takes."""
    settings, name = checked(DataOptions, "data", options), dataset_name(origin)
    label = name if isinstance(origin, pd.DataFrame) else origin
    try:
        if isinstance(origin, pd.DataFrame):
            return prepare(logs.read_frame(origin, settings), settings)
        if name == SYNTHETIC:
            return prepare(generate(), settings)
        if source := SOURCES.get(name):
            path = source.fetch(Path(data_dir) if data_dir else None, offline)
            return prepare(source.read(path), settings, source.rule)
        path = Path(origin).expanduser()
        as_one_file = settings.format in ("log", "sequences") or settings.columns
        if as_one_file and path.is_dir():
            raise InputError("A folder is a three-file split, whose lines have items alone.")
        if not as_one_file and (files := sequence_files.three_files(path)):
            return _already_split(files, settings)
        return prepare(read(path, settings), settings)
    except InputError as error:
        raise type(error)(f"{label}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{label} is not {settings.encoding.removesuffix('-sig')} text ({error}). Save it as "
            "UTF-8 CSV, or set data.encoding, such as data.encoding=utf-16 or cp1252."
        ) from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        raise InputError(f"{label} cannot be read: {error}") from None


def read(path: Path, options: DataOptions) -> Events:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    ending = Path(plain_name(path)).suffix
    if ending in (".parquet", ".pq"):
        return logs.read_parquet(path, options)
    with open_text(path, options.encoding) as file:
        first = next((line.strip() for line in file if line.strip()), None)
    if first is None:
        raise InputError("It is empty.")
    if ending in (".json", ".jsonl", ".ndjson"):
        return logs.read_json_lines(path, options)
    if options.format in ("auto", "log"):
        if layout := logs.find_layout(path, options):
            return logs.read_delimited(path, layout, options)
        if options.format == "log" or ending in (".csv", ".tsv", ".inter"):
            raise InputError(
                f"No header names a user and an item column; it begins {first[:80]!r}. Set "
                "data.user and data.item to their names or, if it has no header, data.columns, "
                "such as data.columns=user,item,rating,time."
            )
    return sequence_files.read_sequences(path, options)


def prepare(events: Events, options: Preparation, rule: UserSplit | None = None) -> Dataset:
    data = to_sequences(events, options)
    parts = split(data, options, rule or UserSplit())
    before = Counts(
        users=len(events.user_ids), items=len(events.item_ids), events=len(events.items)
    )
    return _dataset(
        parts, len(data.sequences.events), before, data.repeats_removed, data.tied_share
    )


def _already_split(files: list[Path], options: DataOptions) -> Dataset:
    for name, field in Preparation.model_fields.items():
        if name != "targets" and getattr(options, name) != field.default:
            raise InputError(f"It is already filtered and split, so data.{name} cannot apply.")
    parts = sequence_files.read_three_files(files, options)
    events = sum(len(part.sequences.events) for part in (parts.train, parts.valid, parts.test))
    return _dataset(parts, events)


def _dataset(
    parts: Split,
    events: int,
    read: Counts | None = None,
    repeats: int = 0,
    ties: float | None = None,
) -> Dataset:
    if parts.n_items > MAX_ITEMS:
        raise InputError(f"It has {parts.n_items:,} items, and the limit is {MAX_ITEMS:,}.")
    train = parts.train.sequences
    for row in np.flatnonzero(train.lengths >= parts.n_items).tolist():
        if len(np.unique(train[row])) == parts.n_items:
            user = parts.user_ids[parts.train.users[row]]
            raise InputError(
                f"User {user!r} has all {parts.n_items} items, which leaves no negative to draw."
            )
    kept = Counts(users=len(parts.user_ids), items=parts.n_items, events=events)
    targets = len(parts.train), len(parts.valid), len(parts.test)
    summary = Summary(
        read=read or kept, repeats_removed=repeats, kept=kept, tied_share=ties, targets=targets
    )
    return Dataset(parts, summary)
