"""Dates and timestamps, as days and microseconds since 1970. A value that does not fit raises ValueError."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from firn.core.types import Column
from firn.feeds.faults import Unreadable
from firn.feeds.values.style import ValueStyle

EPOCH = datetime(1970, 1, 1)
NANOS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "day": 86_400 * 10**9}
FIRST_MICROS, LAST_MICROS = -62_135_596_800_000_000, 253_402_300_799_999_999
# How Debezium spells PostgreSQL's infinity and -infinity: by time mode, and differently in a snapshot.
_INFINITIES: dict[object, int] = {
    **dict.fromkeys((9223372036825200000, 9223372036825200, "infinity", "+infinity"), LAST_MICROS),
    **dict.fromkeys((-9223372036832400000, -9223372036832400, "-infinity"), FIRST_MICROS),
    **dict.fromkeys(("+292278994-08-16z", "-5877611-06-21z", "+294247-01-10t04:00:25.2z"), LAST_MICROS),
    **dict.fromkeys(("+292269055-12-02z", "-5877611-06-22z", "-290308-12-21t19:59:27.6z"), FIRST_MICROS),
}
_INFINITE_DAYS = {
    **dict.fromkeys((-622191234, -2147472692), LAST_MICROS),
    **dict.fromkeys((-625821272, -2147472691), FIRST_MICROS),
}
_WRAP = 1 << 64
_WRAPPED_BOUNDS = (FIRST_MICROS * 1000 + 3 * _WRAP, (LAST_MICROS + 1) * 1000 - 14 * _WRAP)
"""The start of the year 1 and the end of 9999, which stand for "always" and "never", in 64 bits of nanoseconds."""
_MONTHS = "january february march april may june july august september october november december"
_SHORT_YEAR = re.compile(r"\d\d?([-/. ])(\d\d?|[a-z]{3,9})\1\d\d|[a-z]{3,9} \d\d?,? \d\d", re.IGNORECASE)
_STAMP = re.compile(
    r"(?P<date>.+?)(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?|Z)?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Moment:
    """A time as a source gave it, with the nanoseconds and the far years that a datetime cannot hold."""

    nanos: int
    """The wall clock since 1970."""
    offset: int | None = None
    """Seconds ahead of UTC, if the value says."""

    @classmethod
    def counted(cls, count: int, unit: str, offset: int | None = None) -> Moment:
        """The moment that is a count of this unit after 1970. Debezium's infinities become the years 1 and 9999."""
        if bound := (_INFINITE_DAYS.get(count) if unit == "day" else _INFINITIES.get(count)):
            return cls(bound * 1000, 0)
        return cls(count * NANOS_IN[unit], offset)

    @classmethod
    def of(cls, value: datetime) -> Moment:
        """The moment of a datetime. One with a zone is moved to UTC."""
        wall = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return cls(_nanos(wall) + getattr(value, "nanosecond", 0), 0 if value.tzinfo else None)

    def __str__(self) -> str:
        seconds, nanos = divmod(self.nanos, 10**9)
        return f"{EPOCH + timedelta(seconds=seconds)}{fraction_text(nanos)}"


WRAPPED = (
    "is a time of the year 1 or 9999 that has wrapped in 64 bits of nanoseconds: have the source send it another way, "
    "as with time.precision.mode=isostring"
)


def fraction_text(nanos: int) -> str:
    """The part of a time after its seconds, with no trailing zero: `.25`, or nothing for a whole second."""
    return f".{nanos:09}".rstrip("0").rstrip(".")


def has_wrapped(nanos: int) -> bool:
    """Whether a count of nanoseconds is the start of the year 1 or the last day of 9999, overflowed in 64 bits."""
    first, end = _WRAPPED_BOUNDS
    return nanos == first or end - NANOS_IN["day"] <= nanos < end


def unwrapped(nanos: int) -> int:
    """Restore a time of SQL Server whose nanoseconds may have overflowed 64 bits.

    SQL Server counts in steps of 100 ns, so the remainder tells how often the count has wrapped.
    """
    for wraps in range(-3, 15):
        if (whole := nanos + wraps * _WRAP) % 100 == 0:
            return whole
    raise ValueError("is not a time that SQL Server can hold")


def to_date(value: Any, column: Column, style: ValueStyle) -> int:
    """Read a value as a date, in days since 1970."""
    is_days = style.is_connect and value.__class__ is int
    moment = Moment.counted(value, "day") if is_days else _moment(value, column, style)
    days, rest = divmod(_in_range(moment.nanos // 1000) * 1000 + moment.nanos % 1000, NANOS_IN["day"])
    if rest and moment.nanos != LAST_MICROS * 1000:
        raise ValueError("has a time of day, which a date would lose")
    return days


def to_timestamp(value: Any, column: Column, style: ValueStyle) -> int:
    """Read a value as a timestamp, in microseconds since 1970. One with no offset is in the option `timezone`."""
    moment = _moment(value, column, style)
    micros, rest = divmod(moment.nanos, 1000)
    if rest and not style.options.cut_nanoseconds:
        raise ValueError("is finer than a microsecond: declare a string, or set the option cut_nanoseconds")
    offset = moment.offset or 0
    if column.type.name == "timestamp_ntz":
        if offset:
            raise ValueError("has an offset, which timestamp_ntz would lose")
    elif moment.offset is None and style.options.timezone:
        wall = EPOCH + timedelta(microseconds=_in_range(micros))
        offset = int((ZoneInfo(style.options.timezone).utcoffset(wall) or timedelta()).total_seconds())
    return _in_range(micros - offset * 10**6)


def _in_range(micros: int) -> int:
    if not FIRST_MICROS <= micros <= LAST_MICROS:
        raise ValueError("is outside the years 1 to 9999")
    return micros


def _moment(value: Any, column: Column, style: ValueStyle) -> Moment:
    if isinstance(value, Moment):
        return value
    if value.__class__ is int:
        return _from_count(value, column, style)
    if isinstance(value, datetime):
        return Moment.of(value)
    if isinstance(value, date):
        return Moment(_nanos(datetime(value.year, value.month, value.day)))
    if isinstance(value, str):
        text = value.strip()
        if bound := _INFINITIES.get(text.lower()):
            return Moment(bound * 1000, 0)
        if re.fullmatch(r"-?\d{1,20}(\.\d{1,9})?", text, re.ASCII) and not re.fullmatch(r"[12]\d{7}", text):
            return _from_count(Decimal(text), column, style)
        return _from_text(text, style)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return _from_count(Decimal(str(value)), column, style)
    raise ValueError(f"is not a {column.type}")


def _nanos(wall: datetime) -> int:
    return (wall - EPOCH) // timedelta(microseconds=1) * 1000


def _from_count(count: int | Decimal, column: Column, style: ValueStyle) -> Moment:
    if (isinstance(count, Decimal) and not count.is_finite()) or not -(10**23) < count < 10**23:
        raise ValueError("is outside the years 1 to 9999")
    if count in _INFINITIES:
        return Moment.counted(int(count), "us")
    declared = style.options.epoch_unit
    outer = column.name.split(".")[0]  # Nested fields are named after their column, with a dot.
    unit = declared.get(column.name, declared.get(outer)) if isinstance(declared, dict) else declared
    if unit is None and (count or not style.is_connect):
        unit = style.epochs.unit_of(column.name, count, style.is_connect)
    if unit == "ns" and has_wrapped(int(count)):
        raise ValueError(WRAPPED)
    return Moment(int(count * NANOS_IN[unit or "s"]), None if style.is_connect else 0)


def _from_text(text: str, style: ValueStyle) -> Moment:
    match = _STAMP.fullmatch(text) if len(text) < 64 else None
    day = _day(match["date"], style) if match else None
    if match and not day and _SHORT_YEAR.fullmatch(match["date"]):
        raise ValueError("has a year of two digits, which does not tell the century: save it with four")
    if not match or not day:
        raise ValueError("is not a date such as 2031-03-07 or 2031-03-07 14:15:02")
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["half"] and 1 <= hour <= 12:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    try:
        wall = datetime(*day, hour, minute, second)
    except ValueError:
        raise ValueError("is not a date and time that exists") from None
    return Moment(_nanos(wall) + int((match["fraction"] or "").ljust(9, "0")), _offset(match["zone"]))


def _offset(zone: str | None) -> int | None:
    if not zone or zone[0] not in "+-":
        return 0 if zone else None
    hours, minutes = int(zone[1:3]), int(zone[3:].lstrip(":") or 0)
    if hours > 18 or minutes > 59:
        raise ValueError("has an offset that does not exist")
    return (hours * 3600 + minutes * 60) * (-1 if zone[0] == "-" else 1)


def _day(text: str, style: ValueStyle) -> tuple[int, int, int] | None:
    if match := re.fullmatch(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|(\d\d)(\d\d))", text, re.ASCII):
        return int(match[1]), int(match[3] or match[5]), int(match[4] or match[6])
    if not style.is_by_hand:
        return None
    if match := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", text, re.ASCII):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        order = (style.options.date_order or "dmy") if match[2] == "." else style.date_order
        if order is None and first != second and 0 < first <= 12 and 0 < second <= 12:
            raise Unreadable(
                f"the date {text} can be day first or month first, and no other date in the file tells which. "
                "Set the option date_order to dmy or mdy."
            )
        return (year, first, second) if order == "mdy" or (order is None and second > 12) else (year, second, first)
    day, name = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
    for pattern in (rf"{day}[ -]{name},?[ -](?P<year>\d{{4}})", rf"{name} {day},? (?P<year>\d{{4}})"):
        if match := re.fullmatch(pattern, text.lower(), re.ASCII):
            for number, month in enumerate(_MONTHS.split(), 1):
                if month.startswith(match["month"]):
                    return int(match["year"]), number, int(match["day"])
    return None
