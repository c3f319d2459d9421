"""Files of one sequence a line."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import InputError
from ..events import check_size
from ..options import DataOptions
from ..sequences import Ints
from .columns import matches
from .delimited import COLUMNS_ADVICE
from .files import open_text, quote
from .item_lists import SEPARATORS, WRAPPING, split_items
from .rows import TEXT, Rows

ENOUGH_LINES = 20  # to tell users from items
AS_SPACES = str.maketrans(SEPARATORS, " " * len(SEPARATORS))


@dataclass(frozen=True)
class Lines:
    """The lines of a file that are not blank."""

    texts: pa.Array
    numbers: list[int]

    @classmethod
    def read(cls, path: Path, encoding: str) -> "Lines":
        texts: list[str] = []
        numbers, count = [], 0
        with open_text(path, encoding) as file:
            for number, text in enumerate(file, 1):
                words = text.translate(AS_SPACES).split()
                if words and (texts or not matches(words[:1], "user")):  # not a header
                    check_size(count := count + max(1, len(words) - 1))
                    texts.append(text.rstrip().lstrip(" "))  # After a tab, a user is missing.
                    numbers.append(number)
        if not texts:
            raise InputError("It has no events.")
        lines = cls(pa.array(texts, TEXT), numbers)
        if pc.mean(pc.match_substring_regex(lines.texts, r"\pL")).as_py() < 0.1:
            title = pc.index(pc.match_substring_regex(lines.texts, r"^\W*\pL+(\W|$)"), True).as_py()
            if title >= 0:
                raise InputError(
                    f"{lines.where(title)} starts with a word, where the other lines have numbers "
                    f"alone: {quote(texts[title])}. Remove it."
                )
        return lines

    def where(self, line: int) -> str:
        return f"Line {self.numbers[line]}"

    @cached_property
    def first_and_rest(self) -> tuple[pa.Array, pa.Array]:
        """Each line's first word, which a colon may end if that leaves all of them distinct."""
        by_colon = pc.extract_regex(self.texts, r"^(?P<first>[^\s:]+)\s*:(?P<rest>[^:]*)$")
        parts = pc.extract_regex(self.texts, rf"^(?P<first>[^\s{SEPARATORS}]*).?(?P<rest>.*)$")
        if not by_colon.null_count and _distinct(by_colon.field("first")):
            parts = by_colon
        return pc.utf8_trim(parts.field("first"), WRAPPING), parts.field("rest")


def read_sequences(lines: Lines, options: DataOptions) -> Rows:
    if options.format == "items":
        form, lists = "items alone on each line", lines.texts
        users = pa.array(np.arange(1, len(lists) + 1)).cast(TEXT)
    else:
        form = "a user and their items on each line"
        users, lists = lines.first_and_rest
    items, lengths = split_items(lists, options.missing, lines.where)
    if not len(items):
        raise InputError("No line has an item after its user. Separate them with spaces or commas.")
    if options.format != "auto":
        _check_format(lines, lengths, options.format)
    if options.format == "auto" and not are_users(users, items, lengths):
        raise InputError(
            f"No header names its columns, and it begins {quote(lines.texts[0])}. Set "
            "data.format=sequences (a user, then items) or data.format=items (items alone); or, "
            f"for one event a line, set {COLUMNS_ADVICE}."
        )
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return Rows(
        form=form,
        where=lambda row: lines.where(owners[row]),
        users=pa.chunked_array([users.take(owners)]),
        items=pa.chunked_array([items]),
    )


def _check_format(lines: Lines, lengths: Ints, form: str) -> None:
    """Refuse a file that is plainly not what `data.format` says."""
    firsts, _ = lines.first_and_rest
    usual = np.bincount(lengths).argmax()
    if form == "items":
        in_runs = pc.mean(pc.equal(firsts[1:], firsts[:-1])).as_py() or 0
        recurring = len(firsts) >= ENOUGH_LINES and (in_runs > 0.5 or set(lengths) == {2})
    else:
        recurring = usual > 1 and not _distinct(firsts)
    if recurring and (lengths == usual).mean() >= 0.9:
        raise InputError(
            f"It is a table: its lines have one length, as in {quote(lines.texts[0])}, and their "
            f"first values recur. Leave data.format unset, and set {COLUMNS_ADVICE}."
        )


def are_users(firsts: pa.Array, items: pa.Array, lengths: Ints) -> bool:
    """Only if they number lines of differing lengths, or are distinct and occur nowhere else."""
    if len(firsts) < ENOUGH_LINES or not _distinct(firsts) or len(set(lengths)) == 1:
        return False
    counting = [pa.array(np.arange(len(firsts)) + start).cast(TEXT) for start in (0, 1)]
    return firsts in counting or not pc.any(pc.is_in(items, firsts)).as_py()


def _distinct(texts: pa.Array) -> bool:
    return bool(pc.count_distinct(texts).as_py() == len(texts))
