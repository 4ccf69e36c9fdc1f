"""What the two ways of finding the ends of transactions, by files and by records, have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from firn.feeds.log.table import FeedLog
from firn.lake.feed_doubts import Doubt
from firn.lake.feed_log import TransactionCut

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class TransactionReach:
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


class TransactionBoundaries(Protocol):
    """How one format tells where transactions end."""

    def land(self) -> None:
        """Land what tells of the transactions' ends. It is called before the feeds land."""

    def reach(self, last: TransactionCut) -> TransactionReach:
        """How far the transactions after the last cut have arrived whole."""

    def marked(self, log: FeedLog, waiting: DataFrame, cut: TransactionCut) -> DataFrame:
        """A log's waiting rows, each with `_firn_due`: whether it is within the cut."""


def last_cut(logs: Sequence[FeedLog]) -> TransactionCut:
    """The latest cut that any of the logs has."""
    return max((TransactionCut.of(log.head) for log in logs), key=lambda cut: cut.number)
