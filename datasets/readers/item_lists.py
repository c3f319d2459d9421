"""Lists of items as text: `1 2 3`, `1,2,3` or `['a', 'b']`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import InputError
from ..sequences import Bools, Ints, offsets_of
from .files import quote
from .rows import TEXT, Rows, Where, as_text

SEPARATORS = ",;|"
WRAPPING = "[]'\" \t\n"
TWO_LISTS = r"""\][^[]*\[|[^",\s],\s*[^",\s]+"[,;\t]"|\S +\S.*\t|\t.*\S +\S"""
ENOUGH_LISTS = 10
PADDING = pa.array(["0", "-1", "[PAD]", "PAD", "<pad>"], TEXT)


def split_items(lists: pa.Array, missing: str, where: Where) -> tuple[pa.Array, Ints]:
    """The items of all the lists, and the length of each list."""
    lists = pc.replace_substring_regex(lists, r"np\.\w+\(([^)]*)\)", r"\1")  # np.int64(7)
    lists = pc.utf8_trim(lists, WRAPPING)
    lists = pc.replace_substring_regex(lists, r"^[({](.*)[)}]$", r"\1")
    if (line := pc.index(pc.match_substring_regex(lists, TWO_LISTS), True).as_py()) >= 0:
        raise InputError(
            f"{where(line)} has another column beside its items: {quote(lists[line])}. Remove it; "
            "or, under a header, set data.format=sequences and name the list with data.item."
        )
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

    if missing != "keep" and (pads := _padding(items, owners)).any():
        if missing != "drop":
            refuse(pads, "looks padded. Set data.missing=drop if so, or else data.missing=keep")
        items, owners = items.filter(~pads), owners[~pads]
    return items, np.bincount(owners, minlength=len(lists))


def one_item_a_row(rows: Rows, missing: str) -> Rows:
    """From rows that each have a user and a list of their items."""
    files = np.zeros(len(rows.users)) if rows.files is None else rows.files
    if pa.table({"user": rows.users, "file": files}).to_pandas().duplicated().any():
        raise InputError(
            "Under data.format=sequences a row is a user, but its users recur. Leave that option "
            "unset if a row is an event; if it is a session, name that column with data.user."
        )
    items, lengths = split_items(
        as_text(rows.items).fill_null("").combine_chunks(), missing, rows.where
    )
    if not len(items):
        raise InputError("It has no events.")
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return replace(
        rows,
        where=lambda row: rows.where(owners[row]),
        users=rows.users.take(owners),
        items=pa.chunked_array([items]),
        tested=[column.take(owners) for column in rows.tested],
        files=None if rows.files is None else rows.files[owners],
    )


def _padding(items: pa.Array, owners: Ints) -> Bools:
    """The entries that fill lists up to one length: runs of one id, at an end."""
    lengths = np.unique(owners, return_counts=True)[1]
    usual = np.bincount(lengths, minlength=1).argmax()
    starts = offsets_of(lengths)[:-1][lengths == usual]
    if usual < 3 or len(starts) < len(lengths) / 2:
        return np.zeros(len(items), bool)

    def in_runs(flags: Bools) -> int:
        first, last = (flags[at] & flags[at + 1] for at in (starts, starts + usual - 2))
        return int((first | last).sum())

    if len(starts) == len(lengths) and in_runs(pads := np.asarray(pc.is_in(items, PADDING))):
        return pads
    codes = items.dictionary_encode().indices.to_numpy()
    pads = codes == np.bincount(codes).argmax()  # Some pad with the number of items.
    return pads & (in_runs(pads) >= max(ENOUGH_LISTS, len(starts) / 4))
