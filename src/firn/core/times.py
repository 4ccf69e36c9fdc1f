"""Times, which Firn keeps as microseconds since 1970 in UTC."""

import time
from datetime import UTC, datetime, timedelta

from firn.core.errors import Failure

DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


def moment(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def micros_of(when: datetime) -> int:
    """A time with no offset is UTC."""
    return (when.replace(tzinfo=when.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def time_text(micros: int) -> str:
    return f"{moment(micros):%Y-%m-%d %H:%M:%S.%f}"


def timestamp_sql(micros: int) -> str:
    return f"timestamp '{time_text(micros)}Z'"


def parse_time(subject: str, value: object) -> int:
    text = str(value).strip()
    try:
        return micros_of(datetime.fromisoformat(text))
    except ValueError:
        raise Failure(f'{subject}: "{text}" is not a time. Write it in UTC, as 2031-03-07 14:00:00.') from None
