"""The doubt that a stream raises when it goes on without some records. Times are milliseconds since 1970."""

from datetime import datetime

from firn.core import times
from firn.feeds.options import FeedOptions
from firn.lake.feed_doubts import Doubt, DoubtKind


def gap(feed_name: str, cause: str, read_at: int) -> Doubt:
    """The doubt about records that a stream lost. `read_at` is when it was last read before that."""
    fix = (
        f"Run `firn verify {feed_name} --repair`; or `firn reload {feed_name}`, and have the producer send the whole "
        "table again."
    )
    return Doubt(DoubtKind.GAP, cause, fix, subject=shown(read_at))


def is_accepted(options: FeedOptions, read_at: int) -> bool:
    """Whether the option `accept_gap` lets the feed leave the positions that it stored at this time."""
    return options.accept_gap is not None and millis_of(options.accept_gap) >= read_at


def how_to_accept(read_at: int) -> str:
    """The step that an error advises for leaving the positions that were stored at this time."""
    return f'add `accept_gap: "{shown(read_at)}"` to the feed\'s meta'


def shown(millis: int) -> str:
    """A time as messages show it and as `accept_gap` takes it."""
    return times.moment(millis * 1000).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def millis_of(time: str) -> int:
    """Read the time in an option such as `start`."""
    return round(times.micros_of(datetime.fromisoformat(time)) / 1000)
