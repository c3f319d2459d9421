"""Which columns of a log hold the user, the item and the time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.errors import InputError
from ..conditions import parse_filter
from ..options import DataOptions

# For each role, groups of names. A later group counts only if no column has an earlier one's name.
USUAL = {
    "user": [
        "user userid uid reviewerid customer customerid visitorid sessionid",
        "username session memberid clientid useridx",
    ],
    "item": [
        "item itemid iid movieid artistid videoid product productid trackid songid parentasin",
        "asin businessid venueid bookid appid gmapid articleid newsid poiid locationid animeid "
        "recipeid gameid itemidx sku isbn",
    ],
    "time": [
        "time timestamp ts datetime unixreviewtime timems createdat eventtime",
        "utctimestamp unixtimestamp unixtime timestampms",
        "date",
    ],
    "history": [
        "history itemidlist itemlist itemseq itemhistory historyitemid historyitems",
        "historyitemids hist histseq itemsequence",
    ],
    "list": ["items itemids itemidlist itemlist itemseq seq sequence sequenceitemids history"],
}
DATE_PARTS = ["year", "month", "day"]
CLOCK_PARTS = ["hour", "hourmin", "minute", "second", "time", "timeframe", "timeofday"]
OTHER_WAYS = {
    "item": "; and set data.format=sequences if it lists all of a user's items",
    "time": (
        ", or set data.time=none to keep the file's order. If a column lists each row's earlier "
        "items, name that with data.history instead"
    ),
}
NOT_TIMES = {"", "rating", "label", "score", "weight"}


@dataclass(frozen=True)
class Columns:
    """Places in the header."""

    header: Sequence[str]
    user: int
    item: int
    time: list[int]
    """Empty for the file's order."""
    history: int | None
    tested: list[int]
    """The column of each condition of `data.filter`."""
    lists: bool = False
    """A row is a user, and its item column has all their items."""

    @property
    def places(self) -> list[int]:
        history = [] if self.history is None else [self.history]
        return sorted({self.user, self.item, *self.time, *history, *self.tested})

    def __str__(self) -> str:
        roles = {"user": [self.user], "item": [self.item], "time": self.time}
        if self.history is not None:
            roles["history"] = [self.history]
        return ", ".join(
            f"{role} = {' + '.join(self.header[at].strip() for at in places) or 'file order'}"
            for role, places in roles.items()
        )


def bare(name: str) -> str:
    """Without case, punctuation or RecBole's type."""
    return re.sub(r":(token|float)([_ ]seq)?$|[\W_]", "", name.strip().lower())


def matches(header: Sequence[str], role: str, given: str | None = None) -> list[int]:
    """The columns that have the `given` name or number, or else a usual name for this role."""
    if given is not None and given in header:
        return [place for place, name in enumerate(header) if name == given]
    if given is not None and re.fullmatch(r"#\d+", given):
        return [place for place in range(len(header)) if place + 1 == int(given[1:])]
    for group in USUAL[role] if given is None else [bare(given)]:
        if found := [place for place, name in enumerate(header) if bare(name) in group.split()]:
            return found
    return []


def roles_named(header: Sequence[str], options: DataOptions) -> int:
    """How many of user, item and time this row names."""
    roles = {"user": options.user, "item": options.item, "time": options.time}
    return sum(
        bool(matches(header, role, None if (given or "").startswith("#") else given))
        for role, given in roles.items()
    )


def find_columns(header: Sequence[str], options: DataOptions) -> Columns:
    user, lists = _one(header, "user", options.user), options.format == "sequences"
    named = matches(header, "list") if lists and not options.item else []
    item = named[0] if len(named) == 1 else _one(header, "item", options.item)
    if user == item:
        raise InputError(f"The column {header[user]!r} cannot be both user and item.")
    tested = [_one(header, "filter", test.column) for test in parse_filter(options.filter)]
    if lists:
        return Columns(header, user, item, [], None, tested, lists=True)
    history = None
    if (options.history or "").lower() != "none" and (
        options.history or matches(header, "history")
    ):
        history = _one(header, "history", options.history)
    needs_time = history is None or options.time or matches(header, "time")
    time = _time(header, {user, item}, options) if needs_time else []
    return Columns(header, user, item, time, history, tested)


def _one(header: Sequence[str], role: str, given: str | None) -> int:
    found = matches(header, role, given)
    if len(found) == 1:
        return found[0]
    option = "it in data.filter" if role == "filter" else f"it with data.{role}=NAME"
    if not found:
        listed = ", ".join(name[:30] for name in header[:25]) + ", ..." * (len(header) > 25)
        more = OTHER_WAYS.get(role, "")
        named = f" {given!r}" if given else ""
        raise InputError(f"No {role} column{named} is among {listed}. Name {option}{more}.")
    names = [header[place].strip() for place in found]
    if len(set(names)) < len(names):
        choices = " or ".join(f"data.{role}=#{place + 1}" for place in found)
        raise InputError(f"Several columns are called {names[0]!r}. Choose by number: {choices}.")
    raise InputError(f"Any of {names} could be the {role} column. Name {option}.")


def _time(header: Sequence[str], taken: set[int], options: DataOptions) -> list[int]:
    if options.time is not None:
        parts = [] if options.time.lower() == "none" else options.time.split(",")
        return [_one(header, "time", part.strip()) for part in parts]
    names = [bare(name) for name in header]
    others = {name for place, name in enumerate(names) if place not in taken}
    if options.columns and others <= NOT_TIMES:
        return []
    found = {names[place] for place in matches(header, "time")}
    if found <= {"time", "date"}:  # Each may be the whole time, or half of it.
        days = [place for place, name in enumerate(names) if name.endswith(("date", "day"))][:1]
        if by_parts := set(DATE_PARTS) <= others and "date" not in others:
            days = [names.index(part) for part in DATE_PARTS]
        clock = [names.index(part) for part in CLOCK_PARTS if part in others]
        if days and clock:
            listed = ",".join(header[place].strip() for place in days + clock)
            raise InputError(
                f"The time may be spread over several columns. If so, set data.time={listed}; "
                "if one column has all of it, give its name alone."
            )
        if by_parts:
            return days
    return [_one(header, "time", None)]
