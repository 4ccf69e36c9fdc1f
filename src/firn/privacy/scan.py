"""Looks for what an erasure left, in the tables themselves. It uses nothing that the search worked out."""

from collections.abc import Iterable, Sequence

from firn.core.sql import identifier, table_sql
from firn.feeds.feed import Feed
from firn.feeds.log.erased import erase_from_feed
from firn.privacy.rows import Match
from firn.privacy.subjects import Trace, links_of
from firn.project.context import Project


def parents_now(project: Project, traces: Sequence[Trace]) -> list[tuple[Feed, int]]:
    """Those of the feeds that have an `erase_also`, each with its log's snapshot."""
    parents = [feed for feed in {each.feed.source_id: each.feed for each in traces}.values() if links_of(project, feed)]
    with project.lakehouse() as lake:
        return [(feed, at) for feed in parents if (at := lake.catalog.current_snapshot(feed.full_name))]


def left_in_children(project: Project, parents: Iterable[tuple[Feed, int]]) -> list[str]:
    """A key that has left a log since its snapshot must be in none of the feeds that hold that log's keys."""
    found = []
    with project.lakehouse() as lake:
        for parent, snapshot in parents:
            keys = f"select {', '.join(map(identifier, parent.key))} from {table_sql(parent.full_name)}"
            gone = f"{keys} version as of {snapshot} where _kind = 'change' except {keys} where _kind = 'change'"
            for child, columns in links_of(project, parent):
                pairs = zip(map(identifier, columns), map(identifier, parent.key), strict=True)
                same = " and ".join(f"string(child.{held}) = string(gone.{key})" for held, key in pairs)
                rows = f"{table_sql(child.full_name)} as child left semi join ({gone}) as gone on {same}"
                if lake.catalog.exists(child.full_name) and lake.connection.fetch(
                    f"select 1 as one from {rows} limit 1"
                ):
                    found.append(f"{child.full_name} still has rows of what was erased from {parent.full_name}")
    return found


def remaining(project: Project, traces: Sequence[Trace], checks: Sequence[Match]) -> list[str]:
    """By the subjects' values, in the logs and in the tables built from them. Then in the rejected records."""
    in_logs = [Match(trace.table, *identity) for trace in traces for identity in trace.identities() if identity[1]]
    found = [
        f"{match.table} still has rows with their {', '.join(match.columns)}"
        for match in (*in_logs, *checks)
        if match.count(project)
    ]
    for trace in traces:
        if (
            trace.found.rejected
            and erase_from_feed(project, trace.feed, trace.columns, trace.values, dry_run=True).rejected
        ):
            found.append(f"{trace.table} still has rejected records of theirs")
    return found
