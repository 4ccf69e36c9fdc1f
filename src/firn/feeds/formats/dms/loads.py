"""What the times of DMS's messages tell of a table's loads. DMS builds a table's changes only after its load."""

from __future__ import annotations

import math
from enum import StrEnum

from firn.feeds.feed import Feed
from firn.feeds.records.findings import LoadVerdict, MessageTimes, merged_times
from firn.lake.feed_doubts import Doubt, DoubtChanges, DoubtKind

_LONGEST_PAUSE = 3600 * 10**6
"""Microseconds between two messages of one load."""
_LOAD_OVERLAP = 10**6
"""Microseconds by which the threads that load a table may end after its first change."""


class MessageKind(StrEnum):
    """The kinds of message whose first and last times are kept."""

    LOAD = "load"
    CHANGE = "change"
    TRUNCATE = "truncate"
    DROP = "drop"
    CREATE = "create"

    def of(self, table: str, feed: Feed) -> str:
        """The key of this kind's times in `MessageTimes`."""
        return f"{self} {table}" if feed.takes_several_tables else str(self)


def loads_of(feed: Feed, earlier: MessageTimes, new: MessageTimes) -> LoadVerdict:
    """Find whether DMS started the table again, or raise a doubt if it dropped or loaded it with no clean start."""
    times, doubts, restart = merged_times(earlier, new), DoubtChanges(), None
    # A truncate has no place in order_by, and one table's era would outrank the rows of the others.
    if not (feed.order_by or feed.takes_several_tables) and (restart := _restart_in(times)):
        times, earlier, new = (_after(each, restart) for each in (times, earlier, new))
        doubts.end(DoubtKind.DROPPED_TABLE)
        doubts.end(DoubtKind.SECOND_LOAD)
    for table in sorted({key.partition(" ")[2] for key in new}):
        own = (
            {kind: span for key, span in each.items() for kind, _, name in [key.partition(" ")] if name == table}
            for each in (times, earlier, new)
        )
        doubts.add(*_doubts_of(feed, table, *own))
    return LoadVerdict(times, restart, doubts)


def _restart_in(times: MessageTimes) -> int | None:
    """The last truncate that a load has followed, or the last drop with rows on both sides."""
    truncated, dropped = (_last(times, kind) for kind in (MessageKind.TRUNCATE, MessageKind.DROP))
    found = [truncated] if 0 < truncated < _last(times, MessageKind.LOAD) else []
    if (
        _first(times, MessageKind.LOAD, MessageKind.CHANGE)
        < dropped
        < _last(times, MessageKind.LOAD, MessageKind.CHANGE)
    ):
        found.append(dropped)
    return max(found, default=None)


def _after(times: MessageTimes, restart: int) -> MessageTimes:
    """The times after a restart. Of a span across it, only the end is known to lie after it."""
    return {kind: [first if first > restart else last, last] for kind, (first, last) in times.items() if last > restart}


def _doubts_of(feed: Feed, table: str, times: MessageTimes, earlier: MessageTimes, new: MessageTimes) -> list[Doubt]:
    fix = f"Run `firn reload {feed.name}`, and then reload the table in DMS."
    if not feed.is_stream:
        fix = f"Reload the table in DMS, and run `firn reload {feed.name} --since TIME` with the time that it began."
    first_row, dropped = _first(times, MessageKind.LOAD, MessageKind.CHANGE), _last(times, MessageKind.DROP)
    if MessageKind.DROP in new and max(first_row, _last(times, MessageKind.TRUNCATE)) < dropped:
        cause = f"DMS dropped {table or 'the table'}, and its rows stay here."
        return [Doubt(DoubtKind.DROPPED_TABLE, cause, fix, table)]
    if MessageKind.LOAD not in new or _last(times, MessageKind.TRUNCATE) > _last(times, MessageKind.LOAD):
        return []
    began, ended = new[MessageKind.LOAD]
    is_after_changes = _first(times, MessageKind.CHANGE) < ended - _LOAD_OVERLAP
    is_after_pause = 0 < _last(earlier, MessageKind.LOAD) < began - _LONGEST_PAUSE
    is_outranked = _first(times, MessageKind.TRUNCATE) < ended
    if is_after_changes or is_after_pause or is_outranked or first_row < _last(times, MessageKind.CREATE) < ended:
        cause = f"A second full load of {table or 'the table'} has arrived. Earlier changes outrank it, and rows that "
        return [Doubt(DoubtKind.SECOND_LOAD, f"{cause}it lacks stay.", fix, table)]
    return []


def _first(times: MessageTimes, *kinds: MessageKind) -> float:
    return min((times[kind][0] for kind in kinds if kind in times), default=math.inf)


def _last(times: MessageTimes, *kinds: MessageKind) -> int:
    return max((times[kind][-1] for kind in kinds if kind in times), default=0)
