"""DMS's transaction files hold all tables in commit order, and no ids. A cut is a file that every feed has landed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from firn.core.sql import literal
from firn.feeds.file_names import is_transactions
from firn.feeds.log.table import FeedLog
from firn.feeds.transactions.cuts import TransactionReach
from firn.feeds.transports import listing, store_at
from firn.lake.feed_log import TransactionCut

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class FileBoundaries:
    """Finds the ends of DMS's transactions, by the files that each feed has landed."""

    def __init__(self, logs: Sequence[FeedLog]) -> None:
        self._logs = logs

    def land(self) -> None:
        """Do nothing, since the feeds read these files themselves."""

    def reach(self, last: TransactionCut) -> TransactionReach:
        """Up to the last file before one that some feed lacks."""
        landed = {log: {_base(name) for name in log.state.files if is_transactions(name)} for log in self._logs}
        first = self._logs[0].feed
        listed = {_base(e.name) for e in listing.listing(first, store_at(first.location)) if is_transactions(e.name)}
        known = listed.union(*landed.values())
        lacking = [(name, log.feed.name) for log, own in landed.items() for name in known - own if name > last.until]
        file, feed = min(lacking, default=("~", ""))
        until = max((name for name in known if name < file), default=last.until)
        due = [log for log in self._logs if log.head.waiting and not log.waiting().where(_is_due(until)).isEmpty()]
        obstacle = f"the feed {feed} to land {file}" if feed else None
        return TransactionReach(
            until, until, first.traits.made_at(until), [log.feed.full_name for log in due], obstacle
        )

    def marked(self, log: FeedLog, waiting: DataFrame, cut: TransactionCut) -> DataFrame:
        """A row is due if its file is within the cut."""
        return waiting.selectExpr("*", f"{_is_due(cut.until)} as _firn_due")


def _base(name: str) -> str:
    return name.rpartition("/")[2]


def _is_due(until: str) -> str:
    return f"substring_index(_source_file, '/', -1) <= {literal(until)}"
