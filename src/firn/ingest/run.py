"""`firn ingest`: lands every feed, a few at a time. One feed's failure does not stop the others."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from firn.core.errors import FirnError
from firn.ingest.feed import BrokenFeed, Feed
from firn.ingest.landing.land import Progress, explained, land, reported
from firn.ingest.log.table import Log, tables_in
from firn.ingest.report import FeedReport

if TYPE_CHECKING:
    from firn.ingest.host import Host

FEEDS_AT_ONCE = 4
_OPEN_LOGS: WeakKeyDictionary[Host, dict[tuple[str, str], Log]] = WeakKeyDictionary()
"""Kept between the cycles of one process, so that an idle feed costs only its listing."""


def ingest_feeds(
    host: Host, feeds: Iterable[Feed | BrokenFeed], on_progress: Progress | None = None
) -> tuple[FeedReport, ...]:
    feeds = list(feeds)
    with host.lock("ingest"):
        schemas = {feed.schema for feed in feeds if isinstance(feed, Feed)}
        tables = {schema: tables_in(host.spark, schema, create=True) for schema in schemas}
        logs = _OPEN_LOGS.setdefault(host, {})
        owners = {(feed.schema, feed.table.lower()): feed for feed in reversed(feeds) if isinstance(feed, Feed)}

        def one(feed: Feed | BrokenFeed) -> FeedReport:
            try:
                if isinstance(feed, BrokenFeed):
                    raise FirnError(feed.error)
                place = (feed.schema, feed.table.lower())
                if owners[place] is not feed:
                    raise FirnError(f"{owners[place].source_id} lands in the same table. Rename one of them.")
                log = logs[place] = logs.get(place) or Log(host, feed)
                log.feed = feed
                log.open(tables[feed.schema])
                return reported(log, partial(land, log, on_progress or (lambda _: None)))
            except Exception as error:
                if isinstance(feed, Feed):
                    logs.pop((feed.schema, feed.table.lower()), None)
                return FeedReport(feed.name, feed.source_id, error=explained(error))

        with ThreadPoolExecutor(FEEDS_AT_ONCE) as pool:
            try:
                return tuple(pool.map(one, feeds))
            finally:
                pool.shutdown(cancel_futures=True)
