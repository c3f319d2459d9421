"""Lists of items as text: `1 2 3`, `1,2,3` or `['a', 'b']`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import InputError
from ..sequences import Ints, offsets_of
from .files import quote
from .rows import TEXT, Where

SEPARATORS = ",;|"
WRAPPING = "[]'\" \t\n"
PADDING = pa.array(["0", "-1", "[PAD]", "PAD", "<pad>"], TEXT)


def split_items(lists: pa.Array, missing: str, where: Where) -> tuple[pa.Array, Ints]:
    """The items of all the lists, and the length of each list."""
    lists = pc.utf8_trim(lists, WRAPPING)
    uses = {mark: pc.sum(pc.match_substring(lists, mark)).as_py() or 0 for mark in SEPARATORS}
    separator = max(uses, key=uses.__getitem__)
    if uses[separator]:
        split = pc.split_pattern(lists, separator)
    else:
        split = pc.utf8_split_whitespace(lists)
    items = pc.utf8_trim(split.flatten(), WRAPPING)
    owners = np.asarray(split.value_parent_indices())
    filled = np.asarray(pc.not_equal(items, ""))
    items, owners = items.filter(filled), owners[filled]

    def refuse(flags: pa.Array, why: str) -> None:
        if (bad := np.asarray(flags)).any():
            owner = owners[bad.argmax()]
            raise InputError(f"{where(owner)} {why}: {quote(lists[owner])}.")

    if uses[separator]:
        mixed = pc.match_substring_regex(items, rf"[\s{SEPARATORS}]")
        refuse(mixed, "must have one id for each item, and one kind of separator between them")
    if pc.any(pc.match_substring(items, ":")).as_py():
        paired = pc.match_substring_regex(items, r"^[^:]*\d:[\d.]*$")
        refuse(paired, "has a colon among its items, which must be ids alone")

    lengths = np.bincount(owners, minlength=len(lists))
    if missing != "keep" and len(set(lengths[lengths > 0])) == 1 and lengths.max() > 2:
        pads = np.asarray(pc.is_in(items, PADDING))
        starts = offsets_of(lengths[lengths > 0])
        ends = (pads[starts[:-1]] & pads[starts[:-1] + 1]) | (
            pads[starts[1:] - 1] & pads[starts[1:] - 2]
        )
        if ends.any() and missing != "drop":
            refuse(pads, "looks padded. Set data.missing=drop if so, or else data.missing=keep")
        if ends.any():
            items, lengths = items.filter(~pads), np.bincount(owners[~pads], minlength=len(lists))
    return items, lengths
