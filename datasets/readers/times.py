"""Columns of times, in any spelling, as numbers."""

import re
import time
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ...core.errors import InputError
from ..sequences import Ints, Times
from .files import quote
from .numbers import MARKED, without_marks
from .rows import Where, as_text, joined, try_cast

NUMBER = r"^[-+]?(\d{1,19}(\.\d{0,18})?|\d(\.\d+)?[eE][-+]?[01]?\d)$"
ROUNDED = r"^\d([.,]\d{1,6})?[eE]\+(0?[7-9]|1\d)$"  # as a spreadsheet saves a long number
ZONED = r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$"
UNGUESSED = "%a %b %d %H:%M:%S %z %Y"  # Foursquare's, Twitter's and Goodreads' dates
NUMERIC_FORMATS = ("number", "unix")
YEAR_LAST = {
    start + year + clock: len(time.strftime(start + year + clock))
    for clock in ("", "%H", "%H%M", "%H%M%S")
    for year in ("%Y", "%y")
    for start in ("%d%m", "%m%d")
}
"""Dates that look like numbers and do not sort as them, each with its digits."""
BILLION = 10**9


def read_times(
    parts: Sequence[pa.ChunkedArray], time_format: str | None, where: Where
) -> tuple[Times | None, Ints | None]:
    """Each event's time; and, if further columns count within a time, its place by those."""
    if not parts:
        return None, None
    spelled = time_format and time_format not in NUMERIC_FORMATS
    if len(parts) > 1 and (spelled or ":" in str(parts[1][0])):
        parts = [joined([as_text(part) for part in parts], " ")]
    times = _read_column(parts[0], time_format, where)
    if len(parts) == 1:
        return times, None
    within = np.stack([_read_column(part, "number", where) for part in parts[1:]])
    order = np.lexsort(within[::-1])
    clock = np.empty(len(times), np.int64)
    clock[order] = np.cumsum(np.append(False, np.diff(within[:, order]).any(axis=0)))
    return times, clock


def _read_column(column: pa.ChunkedArray, time_format: str | None, where: Where) -> Times:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _seconds(
            column if pa.types.is_timestamp(column.type) else column.cast("timestamp[s]")
        )
    if time_format and time_format not in NUMERIC_FORMATS:
        texts = pc.utf8_trim_whitespace(as_text(column))
        if time_format in YEAR_LAST:  # As a number, it may have lost its leading zero.
            texts = pc.utf8_lpad(texts, YEAR_LAST[time_format], "0")
        return _dates(texts, time_format, where)
    if pa.types.is_integer(column.type) or pa.types.is_duration(column.type):
        return _checked(np.asarray(column.cast(pa.int64())), time_format, where)
    typed, texts = pa.types.is_floating(column.type), pc.utf8_trim_whitespace(as_text(column))
    numeric = pc.match_substring_regex(texts[:1000], f"{NUMBER}|{MARKED}")
    if not time_format and pc.mean(numeric).as_py() < 0.5:
        return _dates(texts, None, where)
    return _checked(_numbers(texts, typed, where), time_format, where)


def _refuse(texts: pa.ChunkedArray, flags: object, why: str, where: Where) -> None:
    if (bad := np.asarray(flags)).any():
        row = int(bad.argmax())
        raise InputError(f"{where(row)}: the time {quote(texts[row])} {why}.")


def _numbers(texts: pa.ChunkedArray, typed: bool, where: Where) -> Times:
    if (whole := try_cast(texts, pa.int64())) is not None:
        return np.asarray(whole)
    if not typed:
        texts = without_marks(texts)
        numeric = pc.match_substring_regex(texts, NUMBER)
        _refuse(texts, pc.invert(numeric), "is not a number, as the others are", where)
        rounded = pc.match_substring_regex(texts, ROUNDED)
        _refuse(texts, rounded, "has lost digits; export it in full", where)
    floats = np.asarray(texts.cast(pa.float64()))
    exact = texts.cast(pa.decimal128(38, 9), safe=False).combine_chunks()
    if (floats == np.floor(floats)).all() and (whole := try_cast(exact, pa.int64())) is not None:
        return np.asarray(whole)
    if np.abs(floats).max() * BILLION >= 2**63:
        return floats
    return _without_loss(floats, np.asarray(exact.view(pa.decimal128(38, 0)).cast(pa.int64())))


def _seconds(dates: pa.Array | pa.ChunkedArray) -> Times:
    """Since 1970."""
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": BILLION}[dates.type.unit]
    seconds, rest = np.divmod(np.asarray(dates.cast(pa.int64())), per_second)
    if not rest.any():
        return seconds
    floats = seconds + rest / per_second
    return _without_loss(floats, seconds * per_second + rest) if per_second == BILLION else floats


def _without_loss(floats: Times, billionths: Ints) -> Times:
    """The floats, unless they make two times equal."""
    steps = [np.count_nonzero(np.diff(np.sort(times))) for times in (floats, billionths)]
    return floats if steps[0] >= steps[1] else billionths


def _checked(times: Times, time_format: str | None, where: Where) -> Times:
    """Numbers that are in the order of time, or else refused."""
    if time_format == "number":
        return times
    if not time_format and (forms := _year_last_forms(times)):
        raise InputError(
            f"Its times, such as {times[0]}, may be dates that do not begin with the year. If so, "
            f"set data.time_format to {' or '.join(map(repr, forms))}. If they begin with the "
            "year, or are no dates, set data.time_format=number."
        )
    if times.min() <= 0 < times.max() and times[times > 0].min() > 10**8 and times.min() >= -1:
        raise InputError(
            f"{where(int(times.argmin()))}: the time {times.min()} seems to stand for none. Leave "
            "such rows out with data.filter, as in 'timestamp > 0', or set data.time_format=number."
        )
    return _in_one_unit(times, time_format, where)


def _year_last_forms(times: Times) -> list[str]:
    """Those in which the numbers seem to be dates, and in another order than as numbers."""

    def as_dates(numbers: np.ndarray, form: str) -> "pd.Series[pd.Timestamp]":
        digits = YEAR_LAST[form]
        fitting = numbers[(numbers > 10 ** (digits - 2)) & (numbers < 10**digits)]
        texts = pd.Series(fitting.astype(np.int64)).astype(str).str.zfill(digits)
        dates = pd.to_datetime(texts, format=form, errors="coerce")
        return dates[dates.dt.year.between(1900, 2099)]

    sample = times[:: len(times) // 1000 + 1]
    sample = sample[sample > 0]  # 0 and -1 stand for no time.

    def is_likely(form: str) -> bool:
        dates = len(as_dates(sample, form))
        if "%Y" in form:
            return dates > len(sample) / 2
        # Any two digits are a year, and with a zero before them counts of days look like dates.
        return dates > 0.95 * len(sample) and sample.max() >= 10 ** (YEAR_LAST[form] - 1)

    likely = filter(is_likely, YEAR_LAST)
    return [form for form in likely if not as_dates(np.unique(times), form).is_monotonic_increasing]


def _in_one_unit(times: Times, time_format: str | None, where: Where) -> Times:
    """Seconds among milliseconds show as a gap in the lengths of the large numbers."""
    if times.max() / 10 < max(times.min(), 10**7):
        return times
    digits = np.searchsorted(10 ** np.arange(19), times, side="right")
    if time_format == "unix":
        thousands = np.clip((digits - 9) // 3, 0, 3)  # 0 for seconds, 1 for milliseconds, ...
        return times * 1000 ** (thousands.max() - thousands)
    lengths = np.flatnonzero(np.bincount(digits)[8:]) + 8
    if len(gaps := np.flatnonzero(np.diff(lengths) > 1)):
        short, long = (int((digits == lengths[at]).argmax()) for at in (gaps[0], gaps[0] + 1))
        raise InputError(
            f"Its times seem to have two units, such as {times[short]} ({where(short)}) and "
            f"{times[long]} ({where(long)}). Set data.time_format=unix if they are seconds and "
            "milliseconds since 1970, or data.time_format=number to take them as they are."
        )
    return times


def _dates(column: pa.ChunkedArray, time_format: str | None, where: Where) -> Times:
    for zone in [] if time_format else [None, "UTC"]:
        if (stamps := try_cast(column, pa.timestamp("ns", zone))) is not None:
            return _seconds(stamps)
    encoded = column.dictionary_encode().combine_chunks()
    rows, texts = encoded.indices.to_numpy(), encoded.dictionary

    def refuse(flags: object, why: str) -> None:
        _refuse(column, np.asarray(flags)[rows], why, where)

    zoned = np.asarray(pc.match_substring_regex(texts, ZONED))
    refuse(zoned != zoned[0], "and the first cannot be compared: only one has a time zone")
    readings = _readings(texts, time_format)
    if not (whole := {form: dates for form, dates in readings.items() if dates.notna().all()}):
        nearest = min(readings.values(), key=lambda dates: dates.isna().sum())
        refuse(
            nearest.isna(),
            "cannot be read. Mend it or, if it is a date, give its spelling as data.time_format",
        )
    (form, dates), *others = whole.items()
    for other, other_dates in others:
        refuse(
            dates != other_dates,
            "is ambiguous: is the day or the month first? "
            f"Set data.time_format to {form!r} or {other!r}",
        )
    return _seconds(pa.array(dates))[rows]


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
            guess_datetime_format(value, dayfirst=day_first) or UNGUESSED
            for value in values.dropna()[:: max(1, len(values) // 20)]
            for day_first in (False, True)
        }
    # A year-first date never has its day before its month.
    forms = sorted(form for form in guesses if not (form.startswith("%Y") and form[3:5] == "%d"))
    return readings | {form: read(form) for form in forms if "%Y" in form}
