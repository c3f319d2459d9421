"""The options of reading, filtering and splitting data."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt, field_validator

from ..core.options import Options, option
from .conditions import parse_filter

Share = Annotated[float, Field(gt=0, lt=0.5)]


class Preparation(Options):
    """What is done to the events once they are read. Runs that differ here are not compared."""

    filter: str | None = option(
        None, "keep only a log's rows with, say, rating >= 4 and click == 1"
    )
    missing: Literal["ask", "drop", "keep"] = option(
        "ask", "rows whose user, item or time is blank, NA or the like; keep takes NA as an id"
    )
    core: PositiveInt = option(5, "keep users and items with at least this many events")
    repeats: Literal["auto", "keep", "distinct", "first"] = option(
        "auto", "keep every row, one a user, item and time (distinct), or one a user and item"
    )
    ties: Literal["auto", "keep", "shuffle"] = option(
        "auto", "the order of a user's events at one time; auto shuffles data that has times"
    )
    seen: Literal["auto", "masked", "ranked"] = option(
        "auto",
        "whether a user's history is masked, or ranked like any item; auto masks, but asks if over "
        "a fifth of the held-out targets are repeats",
    )
    split: Literal["paper", "leave-one-out", "temporal"] = option("paper", "how targets divide")
    valid_share: Share | None = option(
        None, "validation's share of users, or of time-ordered events"
    )
    test_share: Share | None = option(None, "the same for the test")
    targets: Literal["auto", "last", "all"] = option("auto", "a held-out user's evaluated items")
    seed: Annotated[int, Field(ge=0)] = option(0, "seeds the split and the shuffle of ties")

    @field_validator("filter")
    @classmethod
    def _one_spelling(cls, text: str | None) -> str | None:
        return " and ".join(sorted(map(str, parse_filter(text)))) or None


class DataOptions(Preparation):
    """`Preparation`, and how to read a file of one's own."""

    format: Literal["auto", "log", "sequences", "items"] = option(
        "auto", "a line is an event (log), a user and items (sequences), or items alone"
    )
    user: str | None = option(None, "the user column's name, or its number such as #2")
    item: str | None = option(None, "the item column's name")
    time: str | None = option(None, "the time column's name, or none for file order")
    history: str | None = option(None, "in a given split, the column of earlier items, or none")
    columns: str | None = option(None, "names for a file without a header: user,item,rating,time")
    time_format: str | None = option(
        None, "how times are written: such as %d/%m/%Y %H:%M, or number, or unix"
    )
    encoding: str = option("utf-8-sig", "the text encoding")

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError as error:
            raise ValueError(error) from None
        return encoding
