"""Debezium's END record counts a transaction's changes in each table. It is whole when each feed has that many."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from firn.core import times
from firn.core.errors import Failure
from firn.core.names import counted
from firn.core.sql import literal
from firn.feeds.landing.land import land, reported
from firn.feeds.log import order
from firn.feeds.log.facts import SourceFacts
from firn.feeds.log.table import FeedLog
from firn.feeds.transactions import ends
from firn.feeds.transactions.cuts import TransactionReach, last_cut
from firn.lake.feed_doubts import Doubt, DoubtKind
from firn.lake.feed_log import WAITING, TransactionCut

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from firn.feeds.host import Host

LOOK_BACK = 3600 * 10**6
"""Commit times are only roughly in commit order."""
_IS_RECORD = "_kind = 'change'"
_IS_BINLOG_TRUNCATE = f"(_op = '?truncate' and {order.mark_sql('server')} is not null)"
"""In MySQL and MariaDB it is a transaction by itself, which gets a BEGIN and often no END."""
_SQL_SERVER_ID = re.compile(r"[0-9a-f]{8}:[0-9a-f]{8}:[0-9a-f]{4}")


class RecordBoundaries:
    """Finds the ends of Debezium's transactions, by its END records."""

    def __init__(self, host: Host, logs: Sequence[FeedLog]) -> None:
        self._logs = {log.feed.full_name: log for log in logs}
        self._ends = FeedLog.kept(
            host, ends.feed_of(host, max(logs, key=lambda log: log.feed.options.accept_gap or "").feed)
        )

    def land(self) -> None:
        """Land the transaction records. Since they are read first, an END seldom comes before its changes."""
        log = self._ends
        log.open(log.catalog.prepare_schema(log.feed.schema))
        report = reported(log, lambda tally: land(log, lambda _: None, tally))
        if report.error:
            raise Failure(f"its transactions at {log.feed.meta['path']}: {report.error}")

    def reach(self, last: TransactionCut) -> TransactionReach:
        """Up to the last transaction before one that lacks a change or its END."""
        [found] = self._ends.spark.sql(self._reach_sql(last)).collect()
        until, name, at = found.reached or ("", "", None)
        doubts = {each.feed: self._doubt(each) for each in found.passed}
        return TransactionReach(
            until, name, at, sorted({*found.feeds, *doubts}), self._obstacle(found.short, found.endless), doubts
        )

    def marked(self, log: FeedLog, waiting: DataFrame, cut: TransactionCut) -> DataFrame:
        """A row is due if its transaction has ended within the cut, or is not waited for."""
        from pyspark.sql.functions import broadcast, expr

        until = literal(cut.until)
        reached = log.spark.sql(
            f"select id as _firn_id, ended <= {until} as _firn_has_ended from {self._records_sql} "
            f"where least(begun, ended) <= {until}"
        )
        joined = waiting.join(broadcast(reached), expr(f"{order.mark_sql('of')} = _firn_id"), "left")
        is_whole = f"_firn_has_ended or (_firn_id is not null and {_IS_BINLOG_TRUNCATE})"
        is_due = f"coalesce({is_whole} or {order.MICROS} <= {_since(log)}, false)"
        return joined.withColumn("_firn_due", expr(is_due)).drop("_firn_id", "_firn_has_ended")

    @cached_property
    def _records_sql(self) -> str:
        """The recent transactions, with the places of their BEGIN and END. One that is sent again keeps its first."""
        logs, ends = list(self._logs.values()), self._ends
        last = last_cut(logs)
        oldest = min([last.at or 0, *(log.head.waiting_since or 0 for log in logs if log.head.waiting)])
        is_recent = f"_changed_at >= timestamp_micros({oldest - LOOK_BACK})"
        is_by_arrival = "!" in last.until  # In PostgreSQL it is an LSN.
        if is_by_arrival:
            # Oracle's END has the database's local time, so it is found by its place after a recent BEGIN.
            [(first,)] = ends.spark.sql(
                f"select min(_order) from {ends.name} where {_IS_RECORD} and {is_recent}"
            ).collect()
            is_recent = f"_order >= {literal(min(first or last.until, last.until))}"
        return f"""(
            select id, min(if(counts is null, _order, null)) as begun,
                min(if(counts is null, null, coalesce(lsn, _order))) as ended,
                coalesce(min(if(counts is null, {order.MICROS}, null)), min({order.MICROS})) as at,
                any_value(counts, true) as counts
            from (select /*+ coalesce(1) */ * from {ends.name} where {_IS_RECORD} and {is_recent})
            group by id
        )"""

    def _reach_sql(self, last: TransactionCut) -> str:
        """The query for how far the transactions are whole, and for the first that is `short` or `endless`.

        Changes with no END yet hold back every transaction that has a change after theirs.

        A transaction ranks by its END. One that needs none, as a truncate or by `accept_gap`, ranks by its BEGIN. So
        the END of the last cut's transaction may be yet to come, and counts changes that no longer wait.
        """
        logs = self._logs
        tables = ", ".join(
            f"({literal(name)}, {literal(_pattern(log))}, {_started(log)}L, {_since(log)}L)"
            for name, log in logs.items()
        )
        waiting = " union all ".join(
            f"select {order.mark_sql('of')} as id, {literal(name)} as feed, {order.mark_sql('number_in')} as number, "
            f"_position as position, {order.MICROS} as at, {order.MICROS} <= {_since(log)} as is_excused, "
            f"{_IS_BINLOG_TRUNCATE} as is_truncate from {log.name} where _kind = '{WAITING}'"
            for name, log in logs.items()
            if log.head.waiting
        )
        is_new = f"rank > {literal(last.until)} and id != {literal(last.name)}"
        first_waived = ", ".join(
            f"min(if(is_due and is_new, get(filter(waived, each -> each.feed = {literal(name)}), 0), null))"
            for name in logs
        )
        return f"""
            with parts as (
                select id, begun, ended, at, feed, if(at > started, wanted, 0) as wanted, at <= since as is_waived,
                    null as number, null as position, false as is_excused, false as is_truncate
                from (select id, begun, ended, at, explode_outer(counts) as (name, wanted) from {self._records_sql})
                left join (values {tables}) as feeds (feed, pattern, started, since) on name rlike pattern
                union all
                select id, null, null, at, feed, 0, false, coalesce(number, ''), position, is_excused, is_truncate
                from ({waiting})
            ), by_feed as (
                select id, feed, min(begun) as begun, min(ended) as ended, max(at) as at, min(position) as position,
                    sum(wanted) - size(collect_set(number)) as lacking, count(number) > 0 as has_rows,
                    bool_or(is_waived) as is_waived, bool_or(is_excused) as is_excused,
                    bool_or(is_truncate) as is_truncate
                from (select /*+ coalesce(1) */ * from parts) group by id, feed
            ), by_transaction as (
                select id, min(begun) as begun, min(ended) as ended, max(at) as at, min(position) as position,
                    min(if(lacking > 0 and not is_waived, struct(feed, lacking), null)) as short,
                    collect_list(if(lacking > 0 and is_waived, struct(at, id, feed, lacking), null)) as waived,
                    collect_set(if(has_rows, feed, null)) as feeds,
                    collect_set(if(is_excused, feed, null)) as excused,
                    bool_or(is_truncate) as is_truncate
                from by_feed group by id
            ), ranked as (
                select *, coalesce(ended, if(is_truncate or size(excused) = size(feeds), begun, null)) as rank
                from by_transaction where ended is not null or size(feeds) > 0
            ), judged as (
                select *, {is_new} as is_new, {is_new} and short is not null as is_short,
                    rank is null and size(excused) < size(feeds) as is_endless
                from ranked
            ), barred as (
                select *, min(if(is_short or is_endless, position, null)) over () as bar from judged
            ), stopped as (
                select *, coalesce(rank < coalesce(
                    min(if(is_short or (rank > {literal(last.until)} and position > bar), rank, null)) over (), '~'
                ), false) as is_due
                from barred
            )
            select
                max(if(is_due, struct(rank, id, at), null)) as reached,
                array_distinct(flatten(collect_set(if(is_due, feeds, excused)))) as feeds,
                min(if(is_short, struct(rank, id, at, short.feed, short.lacking), null)) as short,
                min(if(is_endless, struct(position, id, at), null)) as endless,
                array_compact(array({first_waived})) as passed
            from stopped"""

    def _doubt(self, passed: Any) -> Doubt:
        name = self._logs[passed.feed].feed.name
        cause = f"By accept_gap it went on without {counted(passed.lacking, 'change')} of transaction {passed.id}."
        fix = f"Run `firn verify {name} --repair`, or have the connector take a new snapshot of the table."
        return Doubt(DoubtKind.GAP, cause, fix, subject=passed.id)

    def _obstacle(self, short: Any, endless: Any) -> str | None:
        if not (first := min(filter(None, (short, endless)), key=lambda each: each.at, default=None)):
            return None
        time = times.moment(first.at).isoformat(timespec="microseconds").replace("+00:00", "Z")
        if first is endless:
            why = (
                "Before Debezium 3.5, and on a read-only replica, SQL Server's comes only with the next transaction: "
                "have a job update a captured table every minute. "
            ) * bool(_SQL_SERVER_ID.fullmatch(first.id))
            return (
                f"the END record of transaction {first.id}, of {time}, at {self._ends.feed.meta['path']}. {why}"
                f'If it will never come, add `accept_gap: "{time}"` to the feeds\' meta'
            )
        log = self._logs[first.feed]
        mend = f"Run `firn retry {log.feed.name}` if they are among its rejected records. " * bool(log.head.rejected)
        return (
            f"{counted(first.lacking, 'change')} of transaction {first.id}, of {time}, in {log.feed.name}. {mend}"
            f'To go on without, add `accept_gap: "{time}"` to that feed\'s meta'
        )


def _started(log: FeedLog) -> int:
    """The time up to which a feed's changes landed without waiting, or were never read."""
    since, start = SourceFacts.of(log.head).whole_since, log.feed.options.start
    landed = (log.head.newest_change or 0) if since is None else since
    return max(landed, 0 if start in ("earliest", "latest") else _micros(start), 0)


def _since(log: FeedLog) -> int:
    """The time up to which a feed's changes are not waited for, and do not wait."""
    accepted = log.feed.options.accept_gap
    return max(_started(log), _micros(accepted) if accepted else 0)


def _micros(time: str) -> int:
    return times.micros_of(datetime.fromisoformat(time))


def _pattern(log: FeedLog) -> str:
    """Matches the names, such as public.orders, that END records have for a feed's tables."""
    feed, topic = log.feed, log.feed.location.rpartition("/")[2]
    own = log.head.table or (topic if topic.count(".") > 1 else feed.name)
    endings = (".".join(name.lower().split(".")[-2:]) for name in feed.options.table or [own])
    spelt = (re.escape(ending).replace(r"\*", ".*").replace(r"\?", ".") for ending in endings)
    return rf"(^|\.)({'|'.join(spelt)})$"
