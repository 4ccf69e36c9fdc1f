"""Whole transactions. Changes land as waiting rows, and a cut makes those of whole transactions changes in all feeds.

Each feed commits a cut by itself, and the cut names the feeds that have a part in it. So any of their logs tells that
one is unfinished: builds then read all of them as before it, and the next ingest finishes it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from firn.feeds.log.table import Log
from firn.lake.feed_doubts import Doubt, DoubtChanges
from firn.lake.feed_log import Cut

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from firn.feeds.host import Host


@dataclass(frozen=True)
class Reach:
    """How far the transactions have arrived whole."""

    until: str = ""
    name: str = ""
    at: int | None = None
    feeds: Sequence[str] = field(default_factory=list)
    """Those with waiting rows or a doubt up to there, as schema.table."""
    obstacle: str | None = None
    """What the rest waits for."""
    doubts: Mapping[str, Doubt] = field(default_factory=dict)
    """For each feed that goes on without some changes up to there."""


class Boundaries(Protocol):
    """How one format tells where transactions end."""

    def land(self) -> None:
        """Before the feeds land."""

    def reach(self, last: Cut) -> Reach: ...

    def marked(self, log: Log, waiting: DataFrame, cut: Cut) -> DataFrame:
        """With `_firn_due`: whether a row is within the cut."""


def boundaries_of(host: Host, logs: Sequence[Log]) -> Boundaries:
    from firn.feeds.transactions import files, records

    return files.ByFiles(logs) if logs[0].feed.traits.naming.has_loads else records.ByRecords(host, logs)


def last_cut(logs: Sequence[Log]) -> Cut:
    return max((Cut.of(log.head) for log in logs), key=lambda cut: cut.number)


def settle(logs: Sequence[Log], boundaries: Boundaries, apply: Callable[[list[Log], Cut], bool]) -> str | None:
    """`apply` commits a cut to some logs, and tells whether all took it. Gives what any rows still wait for."""
    cut = last_cut(logs)
    behind = [log for log in logs if Cut.of(log.head).number < cut.feeds.get(log.feed.full_name, 0)]
    if (behind and not apply(behind, cut)) or not any(log.head.waiting for log in logs):
        return None
    reach = boundaries.reach(cut)
    for log in logs:
        if doubt := reach.doubts.get(log.feed.full_name):
            log.commit_doubts(DoubtChanges([doubt]))
    if reach.feeds:
        number, names = cut.number + 1, {log.feed.full_name for log in logs}
        feeds = {name: at for name, at in cut.feeds.items() if name in names} | dict.fromkeys(reach.feeds, number)
        moved = replace(cut, until=reach.until, name=reach.name, at=reach.at) if reach.until > cut.until else cut
        apply([log for log in logs if log.feed.full_name in reach.feeds], replace(moved, number=number, feeds=feeds))
    return reach.obstacle
