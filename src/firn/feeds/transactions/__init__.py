"""Whole transactions. Changes land as waiting rows, and a cut makes those of whole transactions changes in all feeds.

Each feed commits a cut by itself, and the cut names the feeds that have a part in it. So any of their logs tells that
one is unfinished: builds then read all of them as before it, and the next ingest finishes it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from firn.feeds.log.table import FeedLog
from firn.feeds.transactions.cuts import TransactionBoundaries, last_cut
from firn.lake.feed_doubts import DoubtChanges
from firn.lake.feed_log import TransactionCut

if TYPE_CHECKING:
    from firn.feeds.host import Host


def boundaries_of(host: Host, logs: Sequence[FeedLog]) -> TransactionBoundaries:
    """The way to find where the transactions of these feeds end: by DMS's files, or by Debezium's records."""
    from firn.feeds.transactions import files, records

    return files.FileBoundaries(logs) if logs[0].feed.traits.has_loads else records.RecordBoundaries(host, logs)


def settle(
    logs: Sequence[FeedLog], boundaries: TransactionBoundaries, apply: Callable[[list[FeedLog], TransactionCut], bool]
) -> str | None:
    """Finish the last cut, then make the next one if more transactions are whole. Gives what rows still wait for.

    `apply` commits a cut to some logs, and tells whether all took it.
    """
    cut = last_cut(logs)
    behind = [log for log in logs if TransactionCut.of(log.head).number < cut.feeds.get(log.feed.full_name, 0)]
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
