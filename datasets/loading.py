"""A name, a path or a DataFrame into a split data set."""

import csv
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import InputError, unknown
from ..core.options import checked
from .catalogue import SOURCES, SYNTHETIC, Source
from .events import MAX_FILE_BYTES, MAX_ITEMS, Events, open_text, plain_name
from .filters import tied_share, to_sequences
from .options import DataOptions, Preparation
from .readers import logs, sequence_files
from .seen import apply_seen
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
            return prepare(source.read(path), settings, source)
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


def prepare(events: Events, options: Preparation, source: Source | None = None) -> Dataset:
    """Filter and split."""
    sequences, repeats = to_sequences(events, options)
    rule = source.rule if source else UserSplit()
    ties = tied_share(sequences)
    shuffled = bool(ties) and options.ties != "keep"
    notes = []
    if options.split == "paper" and rule.held_out and not rule.has_papers_users(options):
        notes.append("the held-out users are drawn afresh, and are not the paper's")
    if options.split != "paper" and options.seed and not shuffled:
        notes.append("data.seed changes nothing, since neither this split nor any tie is drawn")
    return _dataset(
        split(sequences, options, rule),
        options,
        read=Counts(
            users=len(events.user_ids), items=len(events.item_ids), events=len(events.items)
        ),
        kept=Counts(users=len(sequences), items=sequences.n_items, events=len(sequences.events)),
        repeats_removed=repeats,
        tied_share=ties,
        ties_in_file_order=source is not None if ties is None else bool(ties) and not shuffled,
        notes=notes,
    )


def _already_split(files: list[Path], options: DataOptions) -> Dataset:
    for name, field in Preparation.model_fields.items():
        if name not in ("targets", "seen", "ties") and getattr(options, name) != field.default:
            raise InputError(f"It is already filtered and split, so data.{name} cannot apply.")
    if options.ties == "shuffle":
        raise InputError("data.ties=shuffle needs times, and it has none.")
    parts = sequence_files.read_three_files(files, options)
    events = sum(len(part.sequences.events) for part in (parts.train, parts.valid, parts.test))
    counts = Counts(users=len(parts.user_ids), items=parts.n_items, events=events)
    return _dataset(parts, options, read=counts, kept=counts, repeats_removed=0, tied_share=None)


def _dataset(whole: Split, options: Preparation, **facts: Any) -> Dataset:
    """`facts` are the fields of the summary that the split does not tell."""
    if whole.n_items > MAX_ITEMS:
        raise InputError(f"It has {whole.n_items:,} items, and the limit is {MAX_ITEMS:,}.")
    parts, repeated_share = apply_seen(whole, options.seen)
    held_out = np.concatenate([parts.valid.target_items, parts.test.target_items])
    summary = Summary(
        targets=(len(parts.train), len(parts.valid), len(parts.test)),
        repeated_share=repeated_share,
        left_out=(len(whole.valid) - len(parts.valid), len(whole.test) - len(parts.test)),
        untrained_share=float((parts.train.sequences.counts()[held_out] == 0).mean()),
        **facts,
    )
    return Dataset(parts, summary)
