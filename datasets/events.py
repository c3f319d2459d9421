"""What every reader gives: who had which item, and when."""

import gzip
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import InputError
from .sequences import Ints, Times

MAX_FILE_BYTES = 8 * 2**30
MAX_EVENTS = 50_000_000
MAX_ITEMS = 2_000_000


@dataclass(frozen=True)
class Events:
    """One entry an event, in file order. `users` and `items` index the id arrays."""

    users: Ints
    items: Ints
    user_ids: pa.Array
    item_ids: pa.Array
    times: Times | None = None
    tags: bool = False
    """A row is one of several tags on an item, so repeats are not visits."""

    def numbered_by_id(self) -> "Events":
        """The same events, with indices that do not depend on the order of the rows."""
        users, user_ids = _by_id(self.users, self.user_ids)
        items, item_ids = _by_id(self.items, self.item_ids)
        return replace(self, users=users, items=items, user_ids=user_ids, item_ids=item_ids)


def _by_id(indices: Ints, ids: pa.Array) -> tuple[Ints, pa.Array]:
    """Shorter ids come first, so that 9 is before 10."""
    keys = pa.table({"length": pc.binary_length(ids), "id": ids})
    order = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")]).to_numpy()
    return np.argsort(order)[indices], ids.take(order)


def encode(ids: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Number texts by first appearance."""
    whole = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
    encoded = whole.dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary


def check_size(events: int) -> None:
    if events > MAX_EVENTS:
        raise InputError(f"It has more than the limit of {MAX_EVENTS:,} events.")


def open_text(path: Path, encoding: str) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")


def plain_name(path: Path) -> str:
    """The file's name in lower case, without `.gz`."""
    return path.name.lower().removesuffix(".gz")
