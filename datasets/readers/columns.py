"""Which columns of a log hold the user, the item and the time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.errors import InputError
from ..options import DataOptions

USUAL = {
    "user": "user userid uid reviewerid customer customerid visitorid sessionid",
    "item": "item itemid iid movieid artistid videoid product productid trackid asin parentasin",
    "time": "time timestamp ts date datetime unixreviewtime timems createdat eventtime",
}
DATE_PARTS = ("year", "month", "day")
CLOCK_PARTS = ("hour", "minute", "second")


@dataclass(frozen=True)
class Columns:
    places: list[int]
    """The user's, the item's, then those that make up the time, if any."""
    joiner: str
    tags: bool


def _bare(name: str) -> str:
    """Without case, punctuation or RecBole's type."""
    return re.sub(r":(token|float)$|[\W_]", "", name.strip().lower())


def _matches(header: Sequence[str], role: str, given: str | None) -> list[int]:
    if given is not None and given in header:
        return [i for i, name in enumerate(header) if name == given]
    wanted = set(USUAL[role].split()) if given is None else {_bare(given)}
    names = [_bare(name) for name in header]
    if given is None and "parentasin" in names:  # Amazon 2023: `asin` is a colour or size of it
        wanted.discard("asin")
    return [i for i, name in enumerate(names) if name in wanted]


def roles_named(header: Sequence[str], options: DataOptions) -> int:
    """How many of user, item and time this row names."""
    return sum(bool(_matches(header, role, getattr(options, role))) for role in USUAL)


def find_columns(header: Sequence[str], options: DataOptions) -> Columns:
    def one(role: str, given: str | None) -> int:
        found = _matches(header, role, given)
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"Any of {[header[i] for i in found]} could be the {role} column"
        else:
            problem = f"No {role} column{f' {given!r}' if given else ''} is among {list(header)}"
        more = ", or data.time=none to keep the file's order" if role == "time" else ""
        raise InputError(f"{problem}. Name it with --set data.{role}=NAME{more}.")

    names, joiner = [_bare(name) for name in header], " "
    places = [one("user", options.user), one("item", options.item)]
    if places[0] == places[1]:
        raise InputError(f"The column {header[places[0]]!r} cannot be both user and item.")
    by_parts = set(DATE_PARTS) <= set(names) and not _matches(header, "time", None)
    if options.time is None and (by_parts or "date" in names) and set(CLOCK_PARTS) & set(names):
        raise InputError(
            f"The time is spread over several of {list(header)}. List them, such as "
            "data.time=date,hour, with their spelling, such as 'data.time_format=%Y-%m-%d %H'."
        )
    if options.time is None and by_parts:
        places, joiner = places + [names.index(part) for part in DATE_PARTS], "-"
    elif options.time is None:
        places.append(one("time", None))
    elif options.time.lower() != "none":
        places += [one("time", part) for part in options.time.split(",")]
    return Columns(places, joiner, tags={"artistid", "tagid"} <= set(names))
