"""Finding and reading the training, validation and test files of a published split."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...core.errors import InputError
from ..options import DataOptions
from ..sequences import offsets_of
from ..windows import join_windows
from .delimited import COLUMNS_ADVICE
from .files import COMPRESSED, quote
from .item_lists import split_items
from .reading import read_log
from .records import PARQUET
from .rows import TEXT, Rows, join_files
from .sequence_files import ENOUGH_LINES, Lines, are_users, read_sequences

PART = r"(train|val|dev|test)(?:ing|id|idation)?((?:set|data)?(?:[\W_].*)?)"
SHARD = re.compile(r"-\d+-of-0*([2-9]|[1-9]\d)|^part-\d{5}")
PLACES = {"train": 0, "val": 1, "dev": 1, "test": 2}
THREE_NAMES = "a split has three names that differ only in train, valid (or val, or dev) and test"
Line = tuple[str, ...]


def _as_part(name: str) -> re.Match[str] | None:
    """A word of its own comes first: `train_latest` is no test file."""
    name = name.lower()
    return re.fullmatch(rf"(.*[\W_]|){PART}", name) or re.fullmatch(f"(.*){PART}", name)


def _refuse_shard(path: Path) -> None:
    """Hugging Face and Spark spread one table over numbered files."""
    shards = (file for file in path.parent.iterdir() if file != path and SHARD.search(file.name))
    if SHARD.search(path.name) and any(shards):
        raise InputError(
            f"{path.name} is one piece of a table. Join the pieces, or rename it to use it alone. "
            "For Parquet, give their folder; or, for a split, folders train, valid and test."
        )


def _parts(folder: Path) -> Iterator[tuple[Path, str, int, str]]:
    """Each file that is named as a part, with what precedes the part, its place, and the rest."""
    for file in sorted(folder.iterdir()):
        name = file.stem if file.suffix.lower() in COMPRESSED else file.name
        if not name.startswith(".") and (match := _as_part(name)):
            yield file, match[1], PLACES[match[2]], match[3]


def find_split_files(path: Path) -> list[Path] | None:
    """The three files of the split that this folder holds, or that this file belongs to."""
    _refuse_shard(path)
    if not path.is_dir() and not _as_part(path.name):
        return None
    groups: dict[tuple[str, str], dict[int, Path]] = {}
    for file, before, place, after in _parts(path if path.is_dir() else path.parent):
        group = groups.setdefault((before, after), {})
        if place not in group or file == path:
            group[place] = file
    splits = [[group[0], group[1], group[2]] for group in groups.values() if len(group) == 3]
    if not path.is_dir():
        return next((files for files in splits if path in files), None)
    for files in splits:
        _refuse_shard(files[0])
    if len(splits) > 1:
        raise InputError(f"It holds {len(splits)} splits. Give the training file of one of them.")
    if splits:
        return splits[0]
    endings = {file.suffix.lower() for file in path.rglob("[!._]*") if file.is_file()}
    if endings and endings <= set(PARQUET) and len({p for _, _, p, _ in _parts(path)}) < 2:
        return None
    raise InputError(
        f"A folder must hold the parts of one Parquet file, or a split; and {THREE_NAMES}. To have "
        "one file split afresh, give its own path."
    )


def unread_partner(path: Path) -> str | None:
    """The name of a file beside this one that looks like another part of the same data."""
    if own := _as_part(path.name):
        for file, before, place, _ in _parts(path.parent):
            if before == own[1] and place != PLACES[own[2]]:
                return file.name
    return None


def read_split_files(paths: list[Path], options: DataOptions) -> tuple[Rows, list[bool]]:
    """The rows of all three; and for each, whether a line's only target is its last item."""
    logs = {}
    for path in paths:
        with _naming(path.name):
            logs[path.name] = read_log(path, options)
    if all(logs.values()):
        last_only = [options.format == "sequences"] * 3
        return join_files({name: rows for name, rows in logs.items() if rows}), last_only
    if any(logs.values()):
        raise InputError("Only some of its three files have a header. Give each the same form.")
    files = {}
    for path in paths:
        with _naming(path.name):
            files[path.name] = Lines.read(path, options.encoding)
    form: str = options.format
    if form == "auto":
        form = _form(paths[0].name, files[paths[0].name], options)
    rows, last_only = {}, []
    for part, (name, lines) in zip(("train", "valid", "test"), files.items(), strict=True):
        with _naming(name):
            if form == "items":
                rows[name], listed = _read_items(lines, part, options)
            else:
                rows[name], listed = _read_users(lines, options), False
        last_only.append(not listed)
    return join_files(rows), last_only


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _form(name: str, lines: Lines, options: DataOptions) -> str:
    """Whether the lines of this training file start with a user, if that is certain."""
    firsts, rests = lines.first_and_rest
    items, lengths = split_items(rests, options.missing, lines.where)
    if are_users(firsts, items, lengths):
        return "sequences"
    if len(lengths) > 1 and len(set(lengths)) == 1:
        raise InputError(
            f"{name} looks like a table: every line has {lengths[0] + 1} values, as "
            f"{quote(lines.texts[0])} has. For one event a line, set {COLUMNS_ADVICE}. If they are "
            "sequences, set data.format=sequences (a user, then items) or data.format=items."
        )
    whole, _ = _whole_sequences(_as_lines(lines, options))
    starts = [line[0] for line in whole]
    in_order = starts == sorted(starts, key=lambda word: (len(word), word))
    elsewhere = set(starts).intersection(item for line in whole for item in line[1:])
    if (
        len(set(starts)) == len(starts)
        or not elsewhere
        or (in_order and len(starts) >= ENOUGH_LINES)
    ):
        raise InputError(
            f"The lines of {name} may start with a user or an item: {quote(lines.texts[0])}. Set "
            "data.format=sequences (a user, then items) or data.format=items (items alone)."
        )
    return "items"


def _read_users(lines: Lines, options: DataOptions) -> Rows:
    rows = read_sequences(lines, options.model_copy(update={"format": "sequences"}))
    user, count = Counter(lines.first_and_rest[0].to_pylist()).most_common(1)[0]
    if count > 1 and len(rows.items) > len(lines.texts):
        raise InputError(f"User {quote(user)} has {count} lines. Give each one whole sequence.")
    return rows


def _read_items(lines: Lines, part: str, options: DataOptions) -> tuple[Rows, bool]:
    """Each whole sequence is a user of its own."""
    whole, listed = _whole_sequences(_as_lines(lines, options))
    if part == "train" and not listed:
        whole = _from_cut_prefixes(whole)
    if not whole:
        raise InputError("No line has two items.")
    owners = np.repeat(np.arange(len(whole)), [len(line) for line in whole])
    users = pa.array([f"{part}:{number}" for number in range(1, len(whole) + 1)], TEXT)
    rows = Rows(
        form="items alone on each line",
        where=lambda row: f"Sequence {owners[row] + 1}",
        users=pa.chunked_array([users.take(owners)]),
        items=pa.chunked_array([pa.array([item for line in whole for item in line], TEXT)]),
    )
    return rows, listed


def _as_lines(lines: Lines, options: DataOptions) -> list[Line]:
    items, lengths = split_items(lines.texts, options.missing, lines.where)
    encoded = items.dictionary_encode()  # one object an id, however often it occurs
    words = np.array(encoded.dictionary.to_pylist(), dtype=object)[encoded.indices.to_numpy()]
    return [tuple(line) for line in np.split(words, offsets_of(lengths)[1:-1])]


def _whole_sequences(lines: list[Line]) -> tuple[list[Line], bool]:
    """The sequences, and whether the file lists each of their prefixes on a line of its own."""
    lines = [line for line in lines if len(line) > 1]
    ending = Counter(lines)
    ending.subtract(line[:-1] for line in lines if len(line) > 2)
    if min(ending.values(), default=-1) < 0 or ending.total() == len(lines):
        return lines, False
    whole = []
    for line in reversed(lines):
        if ending[line]:
            ending[line] -= 1
            whole.append(line)
    return whole[::-1], True


def _from_cut_prefixes(lines: list[Line]) -> list[Line]:
    """Whole sequences, if the lines are all their prefixes, each cut to some length."""
    joined = [line for _, line in join_windows([0] * len(lines), lines)]
    return joined if sum(len(line) - 1 for line in joined) == len(lines) else lines
