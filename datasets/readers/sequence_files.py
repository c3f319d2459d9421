"""Files of one sequence a line, and the three-file split of the MDCNS release."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...core.errors import InputError
from ..events import Events, check_size, encode, open_text, plain_name
from ..options import DataOptions
from ..sequences import Sequences, Split, Targets, offsets_of

PART = re.compile(r"(.*?)(train|val|valid|test)\.txt")
Line = tuple[str, ...]


def _lines(path: Path, encoding: str) -> list[Line]:
    lines, count = [], 0
    known: dict[str, str] = {}  # one object an id, however often it occurs
    with open_text(path, encoding) as file:
        for text in file:
            if ids := text.split():
                lines.append(tuple(map(known.setdefault, ids, ids)))
                check_size(count := count + len(ids))
    if not lines:
        raise InputError(f"{path.name} is empty.")
    return lines


def read_sequences(path: Path, options: DataOptions) -> Events:
    lines = _lines(path, options.encoding)
    if options.format == "items":
        users = [str(number) for number in range(1, len(lines) + 1)]
    else:
        users, lines = [line[0] for line in lines], [line[1:] for line in lines]
        if options.format == "auto" and not _are_users(users, lines):
            raise InputError(
                "No header names its columns, and its first column may be users or items. Set "
                "data.format=sequences (a user, then items), data.format=items (items alone), or "
                "for one event a line data.columns, such as data.columns=user,item,rating,time."
            )
    owners, user_ids = encode(pa.array(users))
    items, item_ids = encode(pa.array(chain.from_iterable(lines), pa.large_string()))
    return Events(np.repeat(owners, [len(line) for line in lines]), items, user_ids, item_ids)


def _are_users(firsts: list[str], rests: list[Line]) -> bool:
    """Only if they number lines of differing lengths, or are distinct and occur nowhere else."""
    if len(set(firsts)) < len(firsts) or len({len(rest) for rest in rests}) == 1:
        return False
    numbered = any(firsts == [str(n + start) for n in range(len(firsts))] for start in (0, 1))
    return len(firsts) >= 20 and (numbered or set(firsts).isdisjoint(chain.from_iterable(rests)))


def three_files(path: Path) -> list[Path] | None:
    """The training, validation and test files of a folder, or beside a training file."""
    groups: dict[str, dict[str, Path]] = {}
    for file in sorted((path if path.is_dir() else path.parent).iterdir()):
        if match := PART.fullmatch(plain_name(file)):
            groups.setdefault(match[1], {})[match[2].removesuffix("id")] = file
    sets = [[g["train"], g["val"], g["test"]] for g in groups.values() if len(g) == 3]
    if not path.is_dir():
        return next((files for files in sets if files[0].name == path.name), None)
    if len(sets) != 1:
        raise InputError(
            "A folder must hold one set of NAME_train.txt, NAME_val.txt and NAME_test.txt, and it "
            f"has {len(sets)}. To choose among several, give the path of the training file."
        )
    return sets[0]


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


def read_three_files(paths: list[Path], options: DataOptions) -> Split:
    files = [_whole_sequences(_lines(path, options.encoding)) for path in paths]
    for path, (lines, _) in zip(paths, files, strict=True):
        if not lines:
            raise InputError(f"No line of {path.name} has two items; separate them with spaces.")
        firsts, rests = [line[0] for line in lines], [line[1:] for line in lines]
        table = len(lines) > 1 and len(set(map(len, lines))) == 1
        if options.format != "items" and (table or _are_users(firsts, rests)):
            raise InputError(
                f"{path.name} looks like {'a table' if table else 'it has a column of users'}, but "
                "the lines of a three-file split have items alone. If they do, set "
                "data.format=items. To split one file afresh, set data.format=log or sequences."
            )
    ids = (item for lines, _ in files for line in lines for item in line)
    items, item_ids = encode(pa.array(ids, pa.large_string()))
    item_list = item_ids.to_pylist()
    parts: list[Targets] = []
    user_ids: list[str] = []
    for name, (lines, prefixes) in zip(("train", "valid", "test"), files, strict=True):
        lengths = np.array([len(line) for line in lines])
        own, items = np.split(items, [lengths.sum()])
        every = (
            name == "train" or options.targets == "all" or (prefixes and options.targets == "auto")
        )
        counts = lengths - 1 if every else np.ones_like(lengths)
        users = len(user_ids) + np.arange(len(lines))
        names = [f"{name}:{number}" for number in range(1, len(lines) + 1)]
        sequences = Sequences(own, offsets_of(lengths), len(item_list), None, item_list, names)
        parts.append(Targets(sequences, counts, users))
        user_ids += names
    return Split(parts[0], parts[1], parts[2], user_ids, item_list)
