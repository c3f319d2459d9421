"""A column of times, in any spelling, as numbers."""

import contextlib
import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ...core.errors import InputError
from ..events import encode
from ..sequences import Ints, Times

NUMBER = r"^[-+]?(\d{1,20}(\.\d{0,18})?|\d(\.\d+)?[eE]\+?[01]?\d)$"
ROUNDED = r"^\d([.,]\d{1,6})?[eE]\+(0?[7-9]|1\d)$"  # as a spreadsheet saves a long number
ZONED = r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$"
TEXT = pa.large_string()
Where = Callable[[int], str]


def order_times(column: pa.ChunkedArray, time_format: str | None, where: Where) -> Times:
    """`where` names the place of a row, for messages."""
    if not pa.types.is_large_string(column.type):
        if pa.types.is_integer(column.type):
            return np.asarray(column.cast(pa.int64()))
        if pa.types.is_timestamp(column.type):
            return _seconds(column.combine_chunks())
        column = column.cast(TEXT)
    if time_format is None:
        with contextlib.suppress(pa.ArrowInvalid):
            return np.asarray(column.cast(pa.int64()))
    codes, texts = encode(column)

    def refuse(bad: object, why: str) -> None:
        if np.any(flags := np.asarray(bad)):
            index = int(flags.argmax())
            place = where(int((codes == index).argmax()))
            raise InputError(f"{place}: the time {texts[index].as_py()!r} {why}.")

    numeric = pc.match_substring_regex(texts, NUMBER)
    if time_format is None and pc.mean(numeric).as_py() >= 0.5:
        refuse(pc.invert(numeric), "is not a number, as the others are")
        refuse(pc.match_substring_regex(texts, ROUNDED), "has lost digits; export it in full")
        return _numbers(texts.cast(pa.decimal128(38, 18)))[codes]

    zoned = np.asarray(pc.match_substring_regex(texts, ZONED))
    refuse(zoned != zoned[0], "and the first cannot be compared: only one has a time zone")
    readings = _readings(texts, time_format)
    if not (whole := {form: dates for form, dates in readings.items() if dates.notna().all()}):
        nearest = min(readings.values(), key=lambda dates: dates.isna().sum())
        refuse(nearest.isna(), "cannot be read. Mend it, or give its spelling as data.time_format")
    (form, order), *others = ((form, _ranks(pa.array(dates))) for form, dates in whole.items())
    for other, other_order in others:
        refuse(
            order != other_order,
            "is ambiguous: is the day or the month first? "
            f"Set data.time_format to {form!r} or {other!r}",
        )
    return _seconds(pa.array(whole[form]))[codes]


def _readings(texts: pa.Array, time_format: str | None) -> "dict[str, pd.Series[pd.Timestamp]]":
    """The texts as dates in each format that they might be in, with gaps where it fails."""
    values = texts.to_pandas()
    values = values.where(values.str.contains(r"\d"))  # pandas would read "today"

    def read(form: str) -> "pd.Series[pd.Timestamp]":
        try:
            return pd.to_datetime(values, format=form, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"data.time_format cannot be {form!r}: {error}.") from None

    first = time_format or "ISO8601"
    readings = {first: read(first)}
    if time_format or readings[first].notna().all():
        return readings
    with warnings.catch_warnings(action="ignore"):
        guesses = {
            guess_datetime_format(value, dayfirst=day_first)
            for value in values.dropna()[:: max(1, len(values) // 20)]
            for day_first in (False, True)
        }
    # A year-first date never has its day before its month.
    forms = sorted(f for f in guesses if f and not (f.startswith("%Y") and f[3:5] == "%d"))
    return readings | {form: read(form) for form in forms if "%Y" in form}


def _ranks(values: pa.Array | pa.ChunkedArray) -> Ints:
    ranks: Ints
    if pa.types.is_integer(values.type):  # NumPy sorts these several times faster.
        ranks = np.unique(np.asarray(values), return_inverse=True)[1]
    else:
        ranks = pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)
    return ranks


def _numbers(values: pa.Array) -> Times:
    """Decimals as int64 if all are whole, else as float64.

    Where float64 would make two of them equal, they count in billionths: nanoseconds, for seconds.
    """
    with contextlib.suppress(pa.ArrowInvalid):
        return np.asarray(values.cast(pa.int64()))
    floats = np.asarray(values.cast(TEXT).cast(pa.float64()))  # By way of text, it rounds exactly.
    if len(np.unique(floats)) == pc.count_distinct(values).as_py():
        return floats
    return np.asarray(values.cast(pa.decimal128(38, 9)).view(pa.decimal128(38, 0)).cast(pa.int64()))


def _seconds(dates: pa.Array) -> Times:
    """Since 1970."""
    digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[dates.type.unit]
    ticks = dates.cast(pa.int64()).cast(pa.decimal128(38, 0))
    return _numbers(ticks.view(pa.decimal128(38, digits)))
