"""Each feed's state at a glance, for `firn status`. It takes no lock, changes nothing and reads no landing file."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from firn.core.errors import FirnError
from firn.core.times import moment
from firn.ingest.feed import BrokenFeed, Feed
from firn.ingest.landing import arrivals
from firn.ingest.log.table import Log, tables_in
from firn.ingest.transports import store_at

if TYPE_CHECKING:
    from firn.ingest.host import Host


@dataclass(frozen=True)
class FeedSummary:
    feed: str
    source_id: str
    batch: int = 0
    landed_at: datetime | None = None
    newest_change: datetime | None = None
    rejected: int = 0
    files_waiting: int | None = None
    """None for a stream."""
    waiting_since: datetime | None = None
    """When the oldest waiting file was written."""
    error: str | None = None


def summarize_feeds(host: Host, feeds: Sequence[Feed | BrokenFeed]) -> tuple[FeedSummary, ...]:
    schemas = {feed.schema for feed in feeds if isinstance(feed, Feed)}
    tables = {schema: tables_in(host.spark, schema, create=False) for schema in schemas}

    def one(feed: Feed | BrokenFeed) -> FeedSummary:
        if isinstance(feed, BrokenFeed):
            return FeedSummary(feed.name, feed.source_id, error=feed.error)
        log, waiting, error = Log(host, feed), None, None
        try:
            if feed.table.lower() in tables[feed.schema]:
                log.peek()
            if not feed.is_stream:
                waiting = arrivals.unknown(arrivals.listing(feed, store_at(feed.location)), log.state, log.stamps)
        except FirnError as failure:
            error = str(failure)
        return FeedSummary(
            feed.name,
            feed.source_id,
            log.head.batch,
            _moment(log.head.landed_at),
            _moment(log.head.newest_change),
            log.head.rejected,
            None if waiting is None else len(waiting),
            datetime.fromtimestamp(min(entry.modified for entry in waiting), UTC) if waiting else None,
            error,
        )

    with ThreadPoolExecutor(4) as pool:
        return tuple(pool.map(one, feeds))


def _moment(micros: int | None) -> datetime | None:
    return None if micros is None else moment(micros)
